//! The file, the environment and the flags.

use serde_json::json;

use crate::support::gateway::OPEN;
use crate::support::{Database, Engine, Launch};
use crate::{SHOP, assert_holds};

const COUNT: [&str; 3] = ["call", "aggregate", r#"{"table":"customers","operations":["count"]}"#];

#[test]
fn mistakes_in_the_file_exit_2_and_name_their_place() {
    let source = "[datasources.a]\nurl = 'sqlite:a.db'\n";
    let two = "[datasources.a]\nurl = 'sqlite:a.db'\n[datasources.b]\nurl = 'redis://localhost'\n";
    for (text, expected) in [
        (format!("{source}[policy.tables.t]\ncolums = ['id']"), "line 4, at `colums`: unknown field"),
        (format!("{source}[policy]\nsql = 'yes'"), "line 4, at `sql`"),
        (format!("{source}[policy]\nmax_row_limit = 0"), "line 4, at `max_row_limit`"),
        (format!("{source}[policy]\ndefault_row_limit = 5\nmax_row_limit = 2"), "above max_row_limit"),
        (format!("{source}[policy]\ndeny_columns = [\n  'ssn',\n]"), "line 4, at `deny_columns`"),
        (format!("{source}[policy]\ndeny = [' t']"), "space around"),
        (format!("{source}[policy]\nallow_keys = ['a']"), "key rules are for Redis"),
        (format!("{source}[policy]\nmask_columns = {{ '*.a' = 'hash' }}"), "DATAGATE_HASH_KEY"),
        (format!("{source}[policy.tables.'t*']"), "without `*`"),
        (format!("{source}[policy.tables.t]\nmask = {{ a = 'blur' }}"), "line 4, at `mask`"),
        (
            format!("{source}[policy.tables.t]\nrow_filter = [{{ column = 'a', operator = 'equals' }}]"),
            "line 4, at `row_filter`",
        ),
        (
            format!(
                "{source}[policy.tables.t]\nrow_filter = [{{ column = 'a', operator = 'equals', value = 1, vra = 'x' }}]"
            ),
            "unknown key",
        ),
        (format!("{source}[policy.queries.q]\ndescription = ''\nsql = 'DELETE FROM t'"), "line 5, at `sql`"),
        (format!("{source}[policy.queries.q]\ndescription = ''\nsql = 'SELECT $1'"), "has no value"),
        (format!("{source}[policy.queries.select]\ndescription = ''\nsql = 'SELECT 1'"), "built-in"),
        (format!("{source}[policy]\n[profiles.p.policy]"), "ambiguous"),
        (format!("{source}[clients.c]\ntoken_env = 'UNSET'"), "UNSET is not set"),
        (format!("{source}host = 'x'"), "either `url`"),
        (format!("{source}password = 'hunter2'"), "does not belong in this file"),
        (format!("output_format = 'hunter2'\n{source}"), "expected `json` or `markdown`"),
        (format!("{source}password = hunter2"), "line 3, at `password`"),
        ("[datasources.a]\nurl = 'postgres://u:hunter2@h/d'".to_owned(), "does not belong in this file"),
        ("[datasources]\na = 'postgres://u:hunter2@h/d'".to_owned(), "expected a table"),
        (format!("{source}[policy.tables.t]\nrow_filter = 'a = 1'"), "expected a list"),
        ("[datasources.a]\nurl = 'postgress://u:hunter2@h/d'".to_owned(), "expected the path"),
        ("[datasources.a]\nurl = '${UNSET}'".to_owned(), "UNSET is not set"),
        (format!("{two}[policy]\nallow = ['*']"), "belong under [policy.datasources.NAME]"),
        (format!("{two}[policy.datasources.c]\nallow = ['*']"), "no datasource of this name"),
        (format!("{two}[policy.datasources.b]\ndeny_keys = ['a?']"), "only wildcard"),
    ] {
        let (code, output) = Launch::with_config(&text).finish();
        assert_eq!(code, 2, "{text}");
        assert!(
            output.contains("datagate.toml, line") && output.contains(expected) && !output.contains("hunter2"),
            "{text}\n{output}"
        );
    }
}

#[test]
fn mistakes_in_flags_and_variables_exit_2() {
    let on_file = || Launch::new().args(&["a.db"]);
    for (mut launch, expected) in [
        (Launch::new(), "no database is named"),
        (Launch::new().env("DATAGATE_BACKEND", "mysql").env("DB_URL", "postgres://h/d"), "MYSQL_URL"),
        (Launch::new().env("DB_HOST", "h").env("DB_PORT", "x"), "DB_PORT"),
        (Launch::new().args(&["--config", "absent.toml"]), "absent.toml"),
        (Launch::with_config(b"\xff\xfe[\0"), "UTF-8"),
        (Launch::with_config(OPEN).args(&["a.db", "--allow", "t"]), "ambiguous"),
        (on_file().args(&["--var", "x"]), "KEY=VALUE"),
        (on_file().args(&["--transport", "ftp"]), "transport"),
        (on_file().env("RATE_LIMIT_REQUESTS", "many"), "RATE_LIMIT_REQUESTS"),
        (on_file().env("LOG_FORMAT", "xml"), "LOG_FORMAT"),
        (on_file().env("MCP_TRANSPORT", "sse").env("MCP_HOST", "0.0.0.0"), "a token is required"),
        (on_file().env("DATAGATE_API_TOKEN", "short"), "at least 16"),
    ] {
        let (code, output) = launch.finish();
        assert_eq!(code, 2, "{output}");
        assert_holds(&output, expected);
    }
}

#[test]
fn the_environment_alone_is_enough() {
    for engine in Engine::direct() {
        let database = Database::new(engine, SHOP);
        let prefix = engine.pick("SQLITE", "DB", "MYSQL");
        let mut in_parts =
            Launch::new().env("DATAGATE_BACKEND", engine.name()).env(&format!("{prefix}_MAX_CONNECTIONS"), "2");
        let parts: Vec<_> = database.url.split_once("://").unwrap().1.split([':', '@', '/']).collect();
        in_parts = match engine {
            Engine::Sqlite => in_parts.env("SQLITE_PATH", database.folder.path().join("test.db")),
            _ => ["USER", "PASSWORD", "HOST", "PORT", engine.pick("", "NAME", "DATABASE")]
                .iter()
                .zip(parts)
                .fold(in_parts, |launch, (name, value)| launch.env(&format!("{prefix}_{name}"), value)),
        };
        for launch in [Launch::new().env(&format!("{prefix}_URL"), &database.url), in_parts] {
            assert_holds(&launch.args(&COUNT).args(&["--allow", "customers"]).finish().1, "[[5]]");
        }
    }
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let profile = |name: &str, most: u8| {
        format!(
            "[profiles.{name}.policy.tables.customers]\nrow_filter = [{{ column = 'id', operator = '<=', value = {most} }}]\n"
        )
    };
    let config = format!("profile = 'a'\n{}{}{}", profile("a", 1), profile("b", 2), profile("c", 3));
    let launch = || Launch::on(&database.url, &config).args(&COUNT);
    assert_holds(&launch().finish().1, "[[1]]");
    assert_holds(&launch().env("DATAGATE_PROFILE", "b").finish().1, "[[2]]");
    assert_holds(&launch().env("DATAGATE_PROFILE", "b").args(&["--profile", "c"]).finish().1, "[[3]]");
    assert_holds(&launch().args(&["--profile", "d"]).finish().1, "`d` is not defined");
}

#[test]
fn variables_fill_row_filters() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let policy = "[policy.tables.customers]\nrow_filter = [{ column = 'store_id', operator = 'in', var = 's' }]";
    for (variables, count) in [
        (&["--var", "s=1"][..], 2),
        (&["--var", "s=1", "--var", "s=2"], 4),
        (&["--var", "s=1 OR 1=1"], 0),
        (&["--var", "s="], 0),
        (&[], 0),
    ] {
        assert_holds(
            &Launch::on(&database.url, policy).args(&COUNT).args(variables).finish().1,
            &format!("[[{count}]]"),
        );
    }
}

#[test]
fn a_file_is_read_as_people_save_it_and_never_picked_up_unasked() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let path = database.folder.path().join("my policy.toml");
    std::fs::write(&path, "\u{feff}output_format = 'markdown'\r\n[datasources.a]\r\ntype = 'sqlite'\r\npath = 'test.db'\r\n[policy]\r\nallow = ['*']\r\n").unwrap();
    assert_holds(&Launch::new().args(&COUNT).args(&["--config", path.to_str().unwrap()]).finish().1, "| 5 |");

    let launch = Launch::new().args(&[&database.url]);
    std::fs::write(launch.path("datagate.toml"), OPEN).unwrap();
    let mut gateway = launch.start();
    assert_eq!(gateway.call("list_tables", json!({}))["rows"], json!([]));
}
