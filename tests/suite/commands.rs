//! `demo`, `init`, `check`, `call` and `completions`.

use serde_json::{Value, json};

use crate::support::gateway::OPEN;
use crate::support::{Database, Engine, Launch};
use crate::{SHOP, assert_holds};

#[test]
fn the_demo_runs_twice_and_keeps_its_files() {
    let mut launch = Launch::new().args(&["demo", "my demo"]);
    for _ in 0..2 {
        let (code, output) = launch.finish();
        assert_eq!(code, 0, "{output}");
        [
            "***@alder.example",
            r#"[["EU",3]]"#,
            "policy_denied",
            "mcpServers",
            launch.path("my demo/datagate.toml").to_str().unwrap(),
        ]
        .iter()
        .for_each(|wanted| assert_holds(&output, wanted));
        assert!(!output.contains("Cedar") && !output.contains("not-a-real-hash"));
    }
}

#[test]
fn init_writes_a_careful_policy_that_check_accepts() {
    for engine in Engine::direct() {
        let extra = "CREATE TABLE reviews (id integer PRIMARY KEY, customer_id integer, body text, ssn varchar(11),
            address_line2 text, address_city text, login text, username_lower text); CREATE TABLE user_sessions (id integer);
            CREATE VIEW everyone AS SELECT email FROM customers";
        let database = Database::new(engine, &format!("{SHOP}{extra}"));
        let mut launch = Launch::new().args(&["init", &database.url]);
        let (code, output) = launch.finish();
        assert_eq!(code, 0, "{output}");
        let path = launch.path("datagate.toml");
        ["claude mcp add", "Claude Desktop", "Cursor", "VS Code", path.to_str().unwrap()]
            .iter()
            .for_each(|wanted| assert_holds(&output, wanted));
        let written = std::fs::read_to_string(&path).unwrap();
        [
            r#"email = "email", phone = "last4""#,
            r#"customer_id = "customers.id""#,
            r#"mask = { address_line2 = "redact", login = "redact" }"#,
            "REVIEW, may locate a person: address_city",
            "REVIEW, may name a person, and so give a masked email away: username_lower",
            "REVIEW, free text can hold anything: body",
        ]
        .iter()
        .for_each(|wanted| assert_holds(&written, wanted));
        let password = database.url.split([':', '@']).nth(2).unwrap_or("no password");
        assert!(!written.contains(password) && !output.contains(password));

        let variable = format!("DATAGATE_{}__MAIN__PASSWORD", engine.dialect().to_uppercase());
        let (code, report) = Launch::new()
            .env(&variable, password)
            .args(&["check", "--json", "--config", path.to_str().unwrap()])
            .finish();
        assert_eq!(code, 0, "{report}");
        let section = serde_json::from_str::<Value>(&report).unwrap()["datasources"][0].take();
        assert_eq!(section["hidden"].as_object().unwrap().keys().collect::<Vec<_>>(), ["everyone", "user_sessions"]);
        assert_eq!(
            (&section["exposed"][0]["hidden_columns"], &section["exposed"][2]["columns"]),
            (
                &json!({ "password_hash": "not in columns" }),
                &json!(["id", "customer_id", "body", "address_line2", "address_city", "login", "username_lower"])
            )
        );

        assert_eq!(launch.finish().0, 2);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), written);
    }
}

#[test]
fn init_sees_through_generated_columns_and_vague_names() {
    let database = Database::new(
        Engine::Mysql,
        "CREATE TABLE wp_users (id binary(16) PRIMARY KEY, user_pass text, reset_digest text, email_id text, name text,
           trimmed text AS (trim(email_id)), lowered text AS (lower(trimmed)), religion enum('none'), passport_id int);
         CREATE TABLE phone_numbers (wp_user_id binary(16), number text);
         CREATE TABLE salaries (id int, amount int);
         CREATE TABLE mobile_payments (amount int, pay_method text, ssn binary(9) PRIMARY KEY, face_id blob);
         CREATE TABLE password_resets (code text)",
    );
    let mut launch = Launch::new().env("DATAGATE_MYSQL__MAIN__PASSWORD", "stale").args(&["init", &database.url]);
    let (code, output) = launch.finish();
    assert_eq!(code, 0, "{output}");
    let written = std::fs::read_to_string(launch.path("datagate.toml")).unwrap();
    for wanted in [
        "columns = [\"id\", \"email_id\", \"name\", \"passport_id\"]\nmask = { email_id = \"email\" }",
        "REVIEW, may name a person, and so give a masked email away: name",
        r#"mask = { number = "last4" }"#,
        r#"references = { wp_user_id = "wp_users.id" }"#,
        "Left out, looks sensitive: amount",
        "columns = [\"amount\", \"pay_method\"]\n# Left out",
        "password_resets (looks like secrets",
    ] {
        assert_holds(&written, wanted);
    }
    let bookkeeping = Database::new(Engine::Sqlite, "CREATE TABLE sessions (id integer)");
    assert_eq!(Launch::new().args(&["init", &bookkeeping.url]).finish().0, 2);
}

#[test]
fn init_writes_nothing_when_no_table_can_be_read() {
    for engine in Engine::direct() {
        let database = Database::new(engine, "CREATE TABLE gone (n integer); DROP TABLE gone");
        let mut launch = Launch::new().args(&["init", &database.url]);
        let (code, output) = launch.finish();
        assert_eq!((code, launch.path("datagate.toml").exists()), (2, false), "{output}");
        assert_holds(&output, "GRANT SELECT");
    }
}

#[test]
fn check_explains_warns_and_fails_on_a_broken_policy() {
    let database = Database::new(
        Engine::Sqlite,
        &format!(
            "{SHOP}CREATE VIEW everyone AS SELECT email, phone FROM customers; CREATE VIEW again AS SELECT email AS contact FROM everyone; CREATE VIEW odd AS SELECT sqlite_version(), email FROM customers"
        ),
    );
    let view = "[policy.tables.everyone]\n";
    let filter = "[policy.tables.customers]\nrow_filter = [{ column = 'store_id', operator = '=', value = 1 }]";
    let saved = "[policy.queries.q]\ndescription = ''\nsql = 'SELECT password_hash FROM customers'";
    for (policy, code, expected) in [
        (OPEN.to_owned(), 0, "hidden: password_hash (looks like a secret"),
        (format!("{OPEN}deny = ['*_old']"), 0, "deny `*_old` matches nothing"),
        (format!("{OPEN}{filter}"), 0, "orders has no row_filter, but refers to customers"),
        (
            format!("{OPEN}mask_columns = {{ 'stores.name' = 'redact' }}\n{filter}"),
            0,
            "stores has masks but no row_filter",
        ),
        (format!("{OPEN}{view}{filter}"), 0, "the view everyone reads customers (filtered or denied)"),
        (
            format!("{OPEN}deny_columns = ['customers.email', '*.phone']\n{view}"),
            0,
            "reads customers.email, customers.phone (masked or hidden)",
        ),
        (
            "[policy]\nallow = ['again']\nmask_columns = { 'customers.email' = 'email' }".to_owned(),
            0,
            "the view again reads customers.email (masked or hidden)",
        ),
        (format!("{OPEN}[policy.tables.odd]"), 0, "the view odd reads what cannot be checked"),
        (format!("{OPEN}deny_columns = ['everyone.*']\n{view}"), 0, "everyone is named, but hidden: it has no visible"),
        (format!("{OPEN}[policy.tables.custmers]"), 0, "matches nothing. Did you mean: customers?"),
        (format!("{OPEN}{}", filter.replace("value = 1", "var = 'store'")), 0, "pass --var store=VALUE"),
        (format!("{OPEN}deny = ['custmers']"), 1, "deny `custmers` matches no table"),
        (format!("{OPEN}deny_columns = ['customers.emial']"), 1, "customers is hidden: deny_columns names `emial`"),
        (format!("{OPEN}deny_columns = ['customers.emial']"), 1, "its columns. Did you mean: email?"),
        (format!("{OPEN}{}", filter.replace("= 1", "= 'one'")), 1, "customers shows no rows"),
        (format!("{OPEN}{saved}"), 1, "saved query q cannot run"),
        (String::new(), 1, "no rule exposes anything"),
    ] {
        let (found, output) = Launch::on(&database.url, &policy).args(&["check"]).finish();
        assert_eq!(found, code, "{output}");
        assert_holds(&output, expected);
    }
    let unusable = filter.replace("'store_id', operator = '=', value = 1", "'photo', operator = 'like', var = 'v'");
    let with_photo = Database::new(Engine::Sqlite, "CREATE TABLE customers (photo blob)");
    let (code, output) = Launch::on(&with_photo.url, &unusable).args(&["check", "--var", "v=1"]).finish();
    assert_eq!(code, 1, "{output}");
    assert_holds(&output, "cannot be matched as text");
    assert_holds(&Launch::on("absent.db", OPEN).args(&["check"]).finish().1, "absent.db: No such file");
}

#[test]
fn check_warns_of_a_named_partition_or_parent_that_lacks_the_others_rules() {
    let database = Database::new(
        Engine::Postgres,
        "CREATE TABLE events (id int, email text) PARTITION BY RANGE (id);
         CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (9)",
    );
    let (mask, filter) = ("mask = { email = 'email' }", "row_filter = [{ column = 'id', operator = '=', value = 1 }]");
    for (parent, partition, expected) in [
        (mask, "", Some("early shows rows of events without its rules")),
        ("", filter, Some("events shows rows of early without its rules")),
        (mask, mask, None),
        (filter, filter, None),
    ] {
        let policy = format!("[policy.tables.events]\n{parent}\n[policy.tables.early]\n{partition}");
        let (code, output) = Launch::on(&database.url, &policy).args(&["check"]).finish();
        assert_eq!((code, output.contains("without its rules")), (0, expected.is_some()), "{output}");
        assert_holds(&output, expected.unwrap_or_default());
    }
}

#[test]
fn check_has_the_engine_plan_saved_queries_and_names_what_the_account_can_write() {
    for engine in Engine::direct() {
        let database = Database::new(engine, SHOP);
        let check = |sql: &str, kind: &str| {
            let saved = format!("description = ''\nsql = '{sql}'\nparams = [{{ name = 'p', type = '{kind}' }}]");
            Launch::on(&database.url, &format!("{OPEN}[policy.queries.q]\n{saved}")).args(&["check"]).finish()
        };
        let (code, output) = check("SELECT id FROM orders WHERE count(*) > $1", "integer");
        assert_eq!(code, 1, "{output}");
        assert_holds(&output, "saved query q cannot run: A column is neither grouped nor aggregated");
        let (code, output) = check("SELECT id FROM orders WHERE id = $1", "string");
        assert_eq!((code, output.contains("saved query")), (0, false), "{output}");
        assert_holds(&output, engine.pick("Warnings: 0", "can write, to public.", "can write, to *.*"));
        let (_, output) = check("SELECT id FROM orders WHERE id = $1", "date");
        assert_holds(&output, engine.pick("OK", "saved query q cannot run", "OK"));
    }
}

#[test]
fn slips_in_a_command_or_its_environment_are_named() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let audited = |path| Launch::on(&database.url, OPEN).env("AUDIT_LOG_PATH", path).args(&["check"]);
    let source = "[datasources.main]\nurl = 'mysql://reader@127.0.0.1:1/shop'\npassword_file = 'absent'\n";
    let with_client =
        Launch::on(&database.url, "profile = 'p'\nprofiles.p.policy.allow = ['*']\nclients.c.token_env = 'TOKEN'");
    let overridden = || Launch::with_config(format!("{source}{OPEN}")).env("DATAGATE_MYSQL__MAIN__PASSWORD", "other");
    for (mut launch, code, expected) in [
        (Launch::new().args(&["chek"]), 2, "Did you mean: check?"),
        (Launch::on(&database.url, OPEN).args(&["serve"]), 2, "Serving takes no command"),
        (Launch::new().args(&["init", "localhost:5432/shop"]), 2, "a URL starts with its scheme"),
        (Launch::new().args(&["call", "list_tables", &database.url]), 2, "arguments come before the database"),
        (Launch::new().args(&["check", "datagate.toml"]), 2, "goes after --config"),
        (audited("absent/audit"), 0, "cannot open AUDIT_LOG_PATH absent/audit"),
        (audited("audit"), 0, "Warnings: 0"),
        (
            with_client.env("TOKEN", "sixteen-characters").args(&["check"]),
            0,
            "client c names no profile, so it gets `p`",
        ),
        (overridden().args(&["check"]), 1, "overrides the password that the file names"),
        (overridden().args(&["check"]), 1, "cannot reach 127.0.0.1 on port 1"),
    ] {
        let (found, output) = launch.finish();
        assert_eq!((found, launch.path("audit").exists()), (code, false), "{output}");
        assert_holds(&output, expected);
    }
}

#[test]
fn call_exits_by_its_outcome() {
    let database = Database::new(Engine::Sqlite, SHOP);
    for (arguments, code, expected) in [
        (&["call", "list_tables"][..], 0, "customers"),
        (&["call", "select", r#"{"table":"absent"}"#], 1, "policy_denied"),
        (&["call", "select", "{oops"], 1, "not valid JSON"),
        (&["call", "select", r#"{"table":"stores","limit":1,"limit":2}"#], 1, "same key twice"),
        (&["call", "selec"], 2, "there are: list_datasources"),
        (&["completions", "bash"], 0, "--config"),
        (&["--help"], 0, "datagate demo"),
    ] {
        let (found, output) = Launch::on(&database.url, OPEN).args(arguments).finish();
        assert_eq!(found, code, "{output}");
        assert_holds(&output, expected);
    }
}

#[test]
fn a_repeated_flag_counts_on_both_sides_of_a_command() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let policy = "[policy.tables.stores]\nrow_filter = [{ column = 'id', operator = 'not_in', var = 'gone' }]";
    let arguments = ["--var", "gone=1", "call", "select", r#"{"table":"stores","columns":["id"]}"#, "--var", "gone=2"];
    assert_holds(&Launch::on(&database.url, policy).args(&arguments).finish().1, r#""rows":[[3]]"#);
}

#[test]
fn a_url_on_the_command_line_keeps_the_rest_of_the_datasource() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let file = "[datasources.main]\nurl = 'absent.db'\nmin_connections = 2\nmax_connections = 1";
    let (code, output) = Launch::with_config(file).args(&["check", &database.url]).finish();
    assert_eq!(code, 2, "{output}");
    assert_holds(&output, "min_connections is above max_connections");
}
