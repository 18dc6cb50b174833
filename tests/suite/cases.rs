//! Runs the files of `tests/cases` on every engine.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::gateway::OPEN;
use crate::support::rows::{as_engine_rows, as_reply_rows};
use crate::support::{Database, Engine, Gateway, Launch};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    /// Scripts to run after the shop's: `all`, then the one for the dialect, then the one for the engine.
    #[serde(default)]
    setup: BTreeMap<String, String>,
    policy: Option<String>,
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// Dialects or engines; all by default. `mysql_only` is MySQL without MariaDB.
    on: Option<Vec<String>>,
    /// The first major version of PostgreSQL that has the syntax.
    #[serde(default)]
    postgres_since: u32,
    policy: Option<String>,
    /// Each is `TOOL {arguments}` or SQL, and each must meet every expectation.
    calls: Vec<String>,
    rows: Option<String>,
    /// The first column alone.
    first: Option<String>,
    refused: Option<String>,
    #[serde(default)]
    has: Vec<String>,
    #[serde(default)]
    lacks: Vec<String>,
    /// The engine itself gives the same column names and rows.
    #[serde(default)]
    as_engine: bool,
    /// All the replies are the same, byte for byte.
    #[serde(default)]
    identical: bool,
}

fn tags(engine: Engine) -> Vec<String> {
    let own = match engine {
        Engine::Mysql => Some("mysql_only"),
        Engine::Mariadb => Some("mariadb"),
        _ => None,
    };
    ["all", engine.dialect()].into_iter().chain(own).map(Into::into).collect()
}

fn fault(case: &Case, call: &str, text: &str, database: &mut Database) -> Option<String> {
    let reply: Value = serde_json::from_str(text).unwrap_or_default();
    // As text, so that 12.30 is not taken for 12.3.
    let is = |actual: &Value, expected: &str| *actual == serde_json::from_str::<Value>(expected).unwrap();
    let first: Value = reply["rows"].as_array().into_iter().flatten().map(|row| row[0].clone()).collect();
    if reply["error"]["code"].as_str() != case.refused.as_deref() {
        return Some(format!("expected the error {:?}", case.refused));
    }
    if case.as_engine {
        let (names, rows) = database
            .connection
            .query(call)
            .unwrap_or_else(|error| panic!("{:?} refuses {call}: {error}", database.engine));
        if reply["columns"] != json!(names) || as_reply_rows(&reply) != as_engine_rows(&rows) {
            return Some(format!("the engine gives {names:?} {rows:?}"));
        }
    }
    (case.rows.iter().find(|rows| !is(&reply["rows"], rows)).or(case.first.iter().find(|column| !is(&first, column))))
        .or(case.has.iter().find(|wanted| !text.contains(*wanted)))
        .map(|expected| format!("expected {expected}"))
        .or(case
            .lacks
            .iter()
            .find(|unwanted| text.contains(*unwanted))
            .map(|unwanted| format!("did not expect {unwanted}")))
}

fn run(text: &str) {
    let file: File = toml::from_str(text).unwrap();
    let mut faults = vec![];
    for engine in Engine::all() {
        let mut database = Database::new(engine, crate::SHOP);
        tags(engine).iter().filter_map(|tag| file.setup.get(tag)).for_each(|script| database.run(script));
        let mut gateways = HashMap::<&str, Gateway>::new();
        let postgres_version = (engine.dialect() == "postgres")
            .then(|| database.connection.value("SHOW server_version_num").parse::<u32>().unwrap() / 10_000);
        let applies = |case: &&Case| {
            case.on.as_ref().is_none_or(|on| on.iter().any(|tag| tags(engine).contains(tag)))
                && postgres_version.is_none_or(|version| version >= case.postgres_since)
        };
        for case in file.case.iter().filter(applies) {
            let policy = case.policy.as_deref().or(file.policy.as_deref()).unwrap_or(OPEN);
            let gateway = gateways
                .entry(policy)
                .or_insert_with(|| Launch::on(&database.url, policy).env("TZ", "Asia/Shanghai").start());
            let mut previous = None;
            for call in &case.calls {
                let structured = call
                    .split_once(" {")
                    .filter(|(tool, _)| tool.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'));
                let text = match structured {
                    Some((tool, _)) => gateway.text(
                        tool,
                        serde_json::from_str(&call[tool.len()..]).unwrap_or_else(|error| panic!("{error}: {call}")),
                    ),
                    None => gateway.text("query", json!({ "sql": call })),
                };
                let differs = previous
                    .replace(text.clone())
                    .filter(|previous| case.identical && *previous != text)
                    .map(|previous| format!("expected {previous}"));
                let found = fault(case, call, &text, &mut database).or(differs);
                faults.extend(found.map(|found| {
                    format!("{engine:?}: {}\n  {call:.300}\n  {found:.700}\n  got {text:.700}", case.name)
                }));
            }
        }
        assert_eq!(database.connection.value("SELECT count(*) FROM orders"), "6", "something wrote");
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

macro_rules! files {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            run(include_str!(concat!("../cases/", stringify!($name), ".toml")));
        }
    )*};
}

files!(aggregate back_doors catalog documents filters guards limits masks names paths planners row_filters rules saved sql sqlite values);
