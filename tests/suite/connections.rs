//! Connection strings as people paste them, against servers with a test CA. These need `tests/run`.

use serde_json::json;

use crate::support::gateway::{OPEN, trouble};
use crate::support::{Database, Engine, Gateway, Launch, has_ipv6, test_home};
use crate::{SHOP, assert_holds, assert_outcome, assert_refused};

const AWKWARD: &str = "k@9#z/q?x:y";

fn servers() -> Vec<Engine> {
    test_home().map_or(vec![], |_| vec![Engine::Postgres, Engine::Mysql, Engine::Mariadb])
}

/// Returns the URL for a new account that may read `orders`. `how` ends its CREATE USER.
fn account(database: &mut Database, user: &str, how: &str, password: &str) -> String {
    database.run(&format!("DROP USER IF EXISTS {user}; CREATE USER {user} {how}; GRANT SELECT ON orders TO {user}"));
    format!("{}://{user}:{password}@{}", database.engine.dialect(), database.url.split_once('@').unwrap().1)
}

fn by_password(engine: Engine, password: &str) -> String {
    format!("{} '{password}'", engine.pick("", "PASSWORD", "IDENTIFIED BY"))
}

#[test]
fn every_tls_mode_has_its_engines_meaning() {
    for engine in servers() {
        let mut database = Database::new(engine, SHOP);
        let by_address = account(
            &mut database,
            "tls_only",
            &(by_password(engine, "pw") + engine.pick("", "", " REQUIRE SSL")),
            "pw",
        );
        let by_name = by_address.replace("127.0.0.1", "localhost");
        let [disable, prefer, require, verify_ca, verify_full, ca] = engine.pick(
            [""; 6],
            [
                "sslmode=disable",
                "sslmode=prefer",
                "sslmode=require",
                "sslmode=verify-ca",
                "sslmode=verify-full",
                "sslrootcert",
            ],
            [
                "ssl-mode=DISABLED",
                "ssl-mode=PREFERRED",
                "ssl-mode=REQUIRED",
                "ssl-mode=VERIFY_CA",
                "ssl-mode=VERIFY_IDENTITY",
                "ssl-ca",
            ],
        );
        for (url, expected) in [
            (by_address.clone(), None),
            (format!("{by_address}?{disable}"), Some(engine.pick("", "pg_hba.conf", "Access denied"))),
            (format!("{by_address}?{prefer}"), None),
            (format!("{by_address}?{require}&requireSSL=false"), None),
            (format!("{by_address}?{require}&connect_timeout=9&pgbouncer=true&charset=utf8&supa=base-pooler.x"), None),
            (format!("{by_address}?{verify_ca}&{ca}=HOME/ca.pem"), None),
            (format!("{by_address}?{verify_ca}&{ca}=HOME/other-ca.pem"), Some("UnknownIssuer")),
            (format!("{by_address}?{require}&{ca}=HOME/other-ca.pem"), Some("UnknownIssuer")),
            (format!("{by_address}?{verify_full}&{ca}=HOME/ca.pem"), Some("not valid for name")),
            (format!("{by_name}?{verify_full}&{ca}=HOME/ca.pem"), None),
            (format!("{by_name}?{verify_full}&{ca}=HOME/absent.pem"), Some("absent.pem")),
            (format!("{by_name}?{verify_full}"), Some("ERROR")),
            (format!("{by_name}?sslmode=strictest"), Some("sslmode must be")),
        ] {
            assert_outcome(&url, OPEN, expected);
        }
        let system_roots = Launch::on(&format!("{by_name}?{verify_full}"), OPEN)
            .env("SSL_CERT_FILE", test_home().unwrap().join("ca.pem"));
        assert_eq!(trouble(system_roots), None);
    }
}

#[test]
fn beyond_loopback_tls_is_verified_and_the_error_says_what_to_add() {
    for engine in servers() {
        // The short form reaches this machine, but is not known for loopback.
        let database = Database::new(engine, SHOP);
        let url = database.url.replace("127.0.0.1", "127.1");
        assert_outcome(&url, OPEN, Some("sslmode=require"));
        assert_outcome(&format!("{url}?sslmode=disable"), OPEN, None);
    }
}

#[test]
fn client_certificates_and_channel_binding() {
    for engine in servers() {
        let mut database = Database::new(engine, SHOP);
        let url = account(&mut database, "by_certificate", engine.pick("", "", "REQUIRE X509"), "");
        assert_outcome(&format!("{url}?sslmode=require&sslcert=HOME/client.pem&sslkey=HOME/client.key"), OPEN, None);
        assert_outcome(
            &format!("{url}?sslmode=require"),
            OPEN,
            Some(engine.pick("", "client certificate", "Access denied")),
        );
        if engine == Engine::Postgres {
            assert_outcome(&format!("{}?sslmode=require&channel_binding=require", database.url), OPEN, None);
            assert_outcome(
                &format!("{}?sslmode=disable&channel_binding=require", database.url),
                OPEN,
                Some("channel binding"),
            );
        }
    }
}

#[test]
fn passwords_with_punctuation_work_from_every_source_and_are_never_printed() {
    for engine in servers() {
        let mut database = Database::new(engine, SHOP);
        let raw = account(&mut database, "awkward", &by_password(engine, AWKWARD), AWKWARD);
        let bare = raw.replace(&format!(":{AWKWARD}"), "");
        let entry = |lines: &str| Launch::with_config(format!("{OPEN}[datasources.my-db]\n{lines}")).env("PW", AWKWARD);
        let from_file = entry(&format!("url = '{bare}'\npassword_file = 'secret'"));
        std::fs::write(from_file.path("secret"), format!("\u{feff}{AWKWARD}\r\n")).unwrap();
        let port = bare.rsplit(':').next().unwrap().split('/').next().unwrap();
        for launch in [
            Launch::on(&raw, OPEN),
            Launch::on(&raw.replace(AWKWARD, "k%409%23z%2Fq%3Fx%3Ay"), OPEN),
            entry(&format!("url = '{}'", raw.replace(AWKWARD, "${PW}"))),
            entry(&format!(
                "type = '{}'\nhost = '127.0.0.1'\nport = {port}\nuser = 'awkward'\ndatabase = '{}'\npassword = '${{PW}}'",
                engine.name(),
                database.name
            )),
            entry(&format!("url = '{bare}'"))
                .env(&format!("DATAGATE_{}__MY_DB__PASSWORD", engine.name().to_uppercase()), AWKWARD),
            entry(&format!("url = '{bare}'\npassword_command = 'echo \"$PW\"'")),
            entry(&format!("url = '{bare}?password=${{PW}}'")),
            Launch::with_config(OPEN)
                .args(&[&raw])
                .env(&format!("DATAGATE_{}__DEFAULT__PASSWORD", engine.name().to_uppercase()), "stale"),
            from_file,
        ] {
            assert_eq!(trouble(launch), None);
        }
        let wrong = trouble(Launch::on(&raw.replace("q?x", "q?wrong"), OPEN).env("LOG_LEVEL", "trace")).unwrap();
        assert!(wrong.contains("awkward") && !wrong.contains("9#z") && !wrong.contains("wrong"), "{wrong}");
    }
}

#[test]
fn the_password_command_runs_for_each_new_connection() {
    for engine in servers() {
        let mut database = Database::new(engine, SHOP);
        let url = account(&mut database, "rotated", &by_password(engine, "first"), "").replace(":@", "@");
        let launch = Launch::with_config(format!(
            "{OPEN}[datasources.main]\nurl = '{url}'\npassword_command = ['cat', 'token']"
        ));
        std::fs::write(launch.path("token"), "first").unwrap();
        let mut gateway = launch.start();
        gateway.rows("SELECT count(*) FROM orders");
        database.run(&format!("ALTER USER rotated {}", by_password(engine, "second")));
        std::fs::write(gateway.launch.path("token"), "second").unwrap();
        database.end_sessions();
        assert_eq!(gateway.rows("SELECT count(*) FROM orders"), json!([[6]]));
    }
}

#[test]
fn ipv6_and_unix_sockets() {
    for engine in servers() {
        let database = Database::new(engine, SHOP);
        if has_ipv6() {
            assert_outcome(&database.url.replace("127.0.0.1", "[::1]"), OPEN, None);
        }
        let socket = engine.pick(String::new(), "host=HOME".to_owned(), format!("socket=HOME/{}.sock", engine.name()));
        assert_outcome(&format!("{}?{socket}", database.url.replace("127.0.0.1", "")), OPEN, None);
    }
}

#[test]
fn authentication_plugins() {
    let plugins = [
        (Engine::Mysql, "IDENTIFIED WITH caching_sha2_password BY 'pw'"),
        (Engine::Mariadb, "IDENTIFIED VIA mysql_native_password USING PASSWORD('pw')"),
        (Engine::Mariadb, "IDENTIFIED VIA ed25519 USING PASSWORD('pw')"),
    ];
    for (engine, how) in plugins.into_iter().filter(|(engine, _)| servers().contains(engine)) {
        let mut database = Database::new(engine, SHOP);
        for mode in ["DISABLED", "REQUIRED"] {
            assert_outcome(&format!("{}?ssl-mode={mode}", account(&mut database, "plugged", how, "pw")), OPEN, None);
        }
    }
}

#[test]
fn an_account_with_select_on_some_columns_sees_those() {
    for engine in servers() {
        let mut database = Database::new(engine, SHOP);
        let url = account(&mut database, "partial", &by_password(engine, "pw"), "pw");
        database.run("GRANT SELECT (id, name) ON customers TO partial");
        let mut gateway = Gateway::on(&url, OPEN);
        assert_eq!(gateway.call("select", json!({ "table": "customers", "limit": 1 }))["rows"], json!([[1, "Ann"]]));
        assert_refused(&gateway.sql("SELECT email FROM customers"), "policy_denied");
        assert_refused(&gateway.sql("SELECT * FROM stores"), "policy_denied");
        assert!(gateway.call("describe_table", json!({ "table": "customers" }))["columns"].is_array());
        database.run(
            "CREATE TABLE pairs (n integer, zed integer, twice integer GENERATED ALWAYS AS (zed * 2) STORED,
               PRIMARY KEY (n, zed), CHECK (zed > n));
             CREATE INDEX by_both ON pairs (zed, n); GRANT SELECT (n, twice) ON pairs TO partial",
        );
        let described = Gateway::on(&url, OPEN).text("describe_table", json!({ "table": "pairs" }));
        assert_holds(&described, r#""name":"n""#);
        assert!(!["zed", "twice", "by_both", "primary_key"].iter().any(|word| described.contains(word)), "{described}");
        let filter = "[policy.tables.customers]\nrow_filter = [{ column = 'store_id', operator = '=', var = 'store' }]";
        let (code, output) = Launch::on(&url, filter).args(&["check"]).finish();
        assert_eq!(code, 1, "{output}");
        assert_holds(&output, engine.pick("", "GRANT SELECT (store_id) ON customers", "its row_filter is wrong"));
        assert!(!Launch::on(&url, OPEN).args(&["check"]).finish().1.contains("can write"));
        assert_holds(&Launch::on(&database.url, OPEN).args(&["check"]).finish().1, "can write");
    }
}
