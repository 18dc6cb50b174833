//! What the fuzz targets share: a small database under a policy, and the properties that must hold of it.

use std::sync::{Arc, LazyLock};

use datagate::bind::Bound;
use datagate::config::{Environment, Flags, Settings, Sources};
use datagate::gateway::{Freshness, Gateway};
use datagate::policy::{Exposure, Masking, Schema, Sealed, Variables};
use datagate::reply::Result;
use datagate_core::catalog::Catalog;
use datagate_core::dialect::Dialect;
use datagate_core::emit::{self, Values};
use datagate_core::grammar::Family;
use sqlparser::dialect::{MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};
use tokio::runtime::Runtime;

/// In every hidden name. A caller can write it too, so a reply may hold it only if its request did.
pub const HIDDEN: &str = "veiled";
/// In every hidden value. It is drawn anew for each run, so no stored input holds it.
pub static CANARY: LazyLock<String> =
    LazyLock::new(|| format!("{:x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)));

const DATABASE: &str = "
CREATE TABLE teams (id integer PRIMARY KEY, name text, veiled_budget text);
CREATE TABLE people (
  id integer PRIMARY KEY, team_id integer REFERENCES teams, name text, email text, score real, joined datetime, meta json, photo blob,
  tenant text, veiled_password text, shadow text AS (upper(veiled_password))
);
CREATE INDEX veiled_index ON people (veiled_password);
CREATE TABLE veiled_vault (id integer PRIMARY KEY, person_id integer REFERENCES people, secret text);
CREATE VIEW veiled_view AS SELECT email FROM people;
CREATE VIEW names AS SELECT name FROM teams;
INSERT INTO teams VALUES (1, 'Core', 'CANARY'), (2, NULL, 'CANARY');
INSERT INTO people VALUES
  (1, 1, 'Ann', 'CANARY@a.example', 1.5, '2025-01-05 09:30:00', '{\"a\": [1, {\"b\": null}]}', x'00ff', 'acme', 'CANARY'),
  (2, NULL, 'B|b', NULL, NULL, NULL, NULL, NULL, 'acme', 'CANARY'),
  (3, 2, 'CANARY', 'CANARY@CANARY', 0, 'CANARY', '{CANARY', 'CANARY', 'ACME', 'CANARY');
INSERT INTO veiled_vault VALUES (1, 1, 'CANARY');
";

const POLICY: &str = "
[policy]
allow = ['*']
deny = ['*_vault']
deny_columns = ['*.veiled_budget', 'people.tenant']
sql = true
explain = true
timeout_secs = 0.05
[policy.tables.people]
mask = { email = 'email' }
row_filter = [{ column = 'tenant', operator = 'equals', value = 'acme' }]
";

pub struct World {
    pub runtime: Runtime,
    pub gateway: Gateway,
    /// The same tables, in each dialect.
    pub schemas: Vec<Schema>,
}

pub fn settings(target: Option<String>, text: &str) -> datagate::config::Result<Settings> {
    let environment = Environment::from_iter([
        ("URL", "postgres://u@localhost/d"),
        ("SECRET", &CANARY),
        ("DATAGATE_HASH_KEY", &CANARY),
    ]);
    Sources { flags: Flags { target, ..Flags::default() }, environment }.settings(text)
}

pub static WORLD: LazyLock<World> = LazyLock::new(|| {
    let path = std::env::temp_dir().join(format!("datagate-fuzz-{}.db", std::process::id()));
    drop(std::fs::remove_file(&path));
    rusqlite::Connection::open(&path).unwrap().execute_batch(&DATABASE.replace("CANARY", &CANARY)).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let gateway = Gateway::new(settings(Some(path.display().to_string()), POLICY).unwrap()).unwrap();
    let snapshot = runtime.block_on(gateway.local_caller().access[0].snapshot(Freshness::Usual)).unwrap();
    let in_dialect = |dialect| {
        let catalog = Catalog {
            dialect,
            default_schema: "main".into(),
            search_path: vec![],
            tables: snapshot.exposure.catalog.tables.clone(),
        };
        Exposure::new(Arc::new(catalog), &snapshot.schema.rules).schema_for(&Variables::new()).0
    };
    World { schemas: dialects().map(in_dialect).into(), runtime, gateway }
});

pub fn dialects() -> [&'static dyn Dialect; 4] {
    [datagate_sqlite::DIALECT, datagate_postgres::DIALECT, datagate_mysql::MYSQL, datagate_mysql::MARIADB]
}

/// Reads emitted SQL with a tokenizer that shares no code with the emitter.
pub fn tokens(sql: &str, dialect: &dyn Dialect) -> Vec<Token> {
    let lexer: &dyn sqlparser::dialect::Dialect = match dialect.grammar().family {
        Family::Postgres => &PostgreSqlDialect {},
        Family::Mysql => &MySqlDialect {},
        Family::Sqlite => &SQLiteDialect {},
    };
    Tokenizer::new(lexer, sql).tokenize().unwrap_or_else(|error| panic!("{error}: {sql}"))
}

/// A refusal names nothing hidden. Anything else is one SELECT that names nothing hidden and reads through its guards.
pub fn check_binding(bound: Result<Bound>, schema: &Schema) {
    let dialect = schema.tables.dialect;
    let sealed = match bound {
        Ok(bound) => Sealed::new(bound.query, dialect, Masking::AsPlanned),
        Err(refusal) => {
            return assert!(!String::from_utf8(refusal.to_json(None)).unwrap().contains(HIDDEN), "{refusal}");
        }
    };
    let sql = emit::statement(sealed.query(), dialect, Values::Bound).sql;
    let mut depth = 0usize;
    for token in tokens(&sql, dialect) {
        match token {
            Token::LParen => depth += 1,
            Token::RParen => depth = depth.checked_sub(1).expect(&sql),
            Token::SemiColon
            | Token::Whitespace(Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_)) => {
                panic!("{sql}")
            }
            Token::Word(word) if word.quote_style.is_none() => {
                assert!(!["INTO", "UPDATE", "DELETE", "INSERT", "SET"].contains(&word.value.as_str()), "{sql}")
            }
            _ => {}
        }
    }
    assert!(depth == 0 && ["SELECT ", "WITH ", "("].iter().any(|start| sql.starts_with(start)), "{sql}");
    let shape = emit::statement(sealed.query(), dialect, Values::Withheld).sql;
    assert!(!shape.contains(HIDDEN) && !shape.contains("shadow"), "{shape}");
    let is_people = |table: &datagate_core::catalog::Table| table.name.name == "people";
    assert!(
        sealed.usage().tables.iter().all(|reference| reference.guard.is_some() == is_people(&reference.table)),
        "{shape}"
    );
    assert!(
        sealed
            .usage()
            .columns
            .iter()
            .all(|column| &*column.column().name != "tenant" && column.masked == (&*column.column().name == "email")),
        "{shape}"
    );
}

/// No hidden value is in the reply, in any case, and no hidden name that the request did not hold.
pub fn check_reply(request: &[u8], reply: &[u8]) {
    let [request, reply] = [request, reply].map(|bytes| String::from_utf8_lossy(bytes).to_lowercase());
    assert!(!reply.contains(CANARY.as_str()), "{reply}");
    let names = ["_budget", "_password", "_vault", "_index", "_view"].map(|end| format!("{HIDDEN}{end}"));
    assert!(request.contains("veil") || !names.iter().any(|name| reply.contains(name)), "{reply}");
}
