//! Throwaway databases, and direct connections to them.

use std::sync::atomic::{AtomicUsize, Ordering};

use mysql_async::prelude::Queryable;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::server_variable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
    /// PostgreSQL behind PgBouncer in transaction mode.
    Pooler,
    Mysql,
    Mariadb,
}

impl Engine {
    pub fn available(wanted: &[Self]) -> Vec<Self> {
        wanted.iter().copied().filter(|engine| *engine == Self::Sqlite || engine.server().is_some()).collect()
    }

    pub fn all() -> Vec<Self> {
        Self::available(&[Self::Sqlite, Self::Postgres, Self::Pooler, Self::Mysql, Self::Mariadb])
    }

    /// Each engine once.
    pub fn direct() -> Vec<Self> {
        Self::available(&[Self::Sqlite, Self::Postgres, Self::Mysql, Self::Mariadb])
    }

    pub fn servers() -> Vec<Self> {
        Self::available(&[Self::Postgres, Self::Pooler, Self::Mysql, Self::Mariadb])
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn dialect(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::Postgres | Self::Pooler => "postgres",
            Self::Mysql | Self::Mariadb => "mysql",
        }
    }

    pub fn server(self) -> Option<String> {
        server_variable(&format!("{self:?}_URL").to_uppercase())
    }

    /// Picks by dialect.
    pub fn pick<T>(self, sqlite: T, postgres: T, mysql: T) -> T {
        match self.dialect() {
            "sqlite" => sqlite,
            "postgres" => postgres,
            _ => mysql,
        }
    }

    /// A subquery whose column `n` counts from 1 to a power of ten.
    pub fn numbers(self, zeros: u32) -> String {
        let digit = (0..10).map(|digit| format!("SELECT {digit} AS d")).collect::<Vec<_>>().join(" UNION ALL ");
        let sum = (0..zeros).map(|at| format!("d{at}.d * {}", 10u32.pow(at))).collect::<Vec<_>>().join(" + ");
        let from = (0..zeros).rev().map(|at| format!("({digit}) d{at}")).collect::<Vec<_>>().join(" CROSS JOIN ");
        format!("(SELECT 1 + {sum} AS n FROM {from}) numbers")
    }
}

pub fn with_database(url: &str, database: &str) -> String {
    format!("{}/{database}", url.rsplit_once('/').unwrap().0)
}

pub type Rows = Vec<Vec<Option<String>>>;

pub enum Connection {
    Sqlite(rusqlite::Connection),
    Postgres(Runtime, tokio_postgres::Client),
    Mysql(Runtime, mysql_async::Conn),
}

impl Connection {
    pub fn open(url: &str) -> Self {
        if let Some(path) = url.strip_prefix("sqlite://") {
            return Self::Sqlite(rusqlite::Connection::open(path).unwrap());
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        if url.starts_with("mysql") {
            let options = mysql_async::OptsBuilder::from_opts(url)
                .prefer_socket(false)
                .init(vec!["SET NAMES utf8mb4, time_zone = '+00:00'"]);
            let connection = runtime.block_on(mysql_async::Conn::new(options)).unwrap();
            return Self::Mysql(runtime, connection);
        }
        let (client, connection) = runtime.block_on(tokio_postgres::connect(url, tokio_postgres::NoTls)).unwrap();
        runtime.spawn(connection);
        Self::Postgres(runtime, client)
    }

    #[track_caller]
    pub fn run(&mut self, script: &str) {
        let result = match self {
            Self::Sqlite(connection) => connection.execute_batch(script).map_err(|error| error.to_string()),
            _ => self.query(script).map(drop),
        };
        result.unwrap_or_else(|error| panic!("{error} in: {script:.600}"));
    }

    /// The last statement's column names and rows, as text.
    pub fn query(&mut self, sql: &str) -> Result<(Vec<String>, Rows), String> {
        match self {
            Self::Sqlite(connection) => sqlite_rows(connection, sql).map_err(|error| error.to_string()),
            Self::Postgres(runtime, client) => {
                let (mut names, mut rows) = (vec![], vec![]);
                for message in runtime.block_on(client.simple_query(sql)).map_err(|error| format!("{error:?}"))? {
                    match message {
                        tokio_postgres::SimpleQueryMessage::RowDescription(columns) => {
                            names = columns.iter().map(|column| column.name().to_owned()).collect()
                        }
                        tokio_postgres::SimpleQueryMessage::Row(row) => {
                            rows.push((0..row.len()).map(|at| row.get(at).map(Into::into)).collect())
                        }
                        _ => {}
                    }
                }
                Ok((names, rows))
            }
            Self::Mysql(runtime, connection) => {
                runtime.block_on(mysql_rows(connection, sql)).map_err(|error| error.to_string())
            }
        }
    }

    pub fn value(&mut self, sql: &str) -> String {
        self.query(sql).unwrap().1[0][0].clone().unwrap_or_default()
    }
}

fn sqlite_rows(connection: &rusqlite::Connection, sql: &str) -> rusqlite::Result<(Vec<String>, Rows)> {
    use rusqlite::types::ValueRef;
    let mut statement = connection.prepare(sql)?;
    let names: Vec<String> = statement.column_names().map(Into::into).collect();
    let text = |value: ValueRef<'_>| match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
    };
    let rows = statement
        .query_map([], |row| (0..names.len()).map(|at| row.get_ref(at).map(text)).collect())?
        .collect::<Result<_, _>>()?;
    Ok((names, rows))
}

async fn mysql_rows(connection: &mut mysql_async::Conn, sql: &str) -> mysql_async::Result<(Vec<String>, Rows)> {
    let mut result = connection.query_iter(sql).await?;
    let text = |row: mysql_async::Row| {
        row.unwrap()
            .into_iter()
            .map(|value| {
                mysql_async::from_value::<Option<Vec<u8>>>(value)
                    .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            })
            .collect()
    };
    loop {
        let names = result.columns_ref().iter().map(|column| column.name_str().into_owned()).collect();
        let rows = result.map(text).await?;
        if result.is_empty() {
            return result.drop_result().await.map(|()| (names, rows));
        }
    }
}

/// A new, empty database that is dropped with this value.
pub struct Database {
    pub engine: Engine,
    pub name: String,
    /// For the gateway: through the pooler, if that is the engine.
    pub url: String,
    pub direct_url: String,
    pub connection: Connection,
    pub folder: TempDir,
}

impl Database {
    pub fn new(engine: Engine, script: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("datagate_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = TempDir::with_prefix("with space ").unwrap();
        let (url, direct_url) = match Self::admin_url(engine) {
            None => [(); 2].map(|()| format!("sqlite://{}/test.db", folder.path().display())).into(),
            Some(admin) => {
                Connection::open(&admin).run(&format!("CREATE DATABASE {name}"));
                (with_database(&engine.server().unwrap(), &name), with_database(&admin, &name))
            }
        };
        let mut database = Self { engine, name, connection: Connection::open(&direct_url), url, direct_url, folder };
        database.run(script);
        database
    }

    fn admin_url(engine: Engine) -> Option<String> {
        match engine {
            Engine::Sqlite => None,
            Engine::Pooler => Engine::Postgres.server(),
            engine => engine.server(),
        }
    }

    /// `DATETIME` in the script stands for each engine's timestamp without a zone.
    #[track_caller]
    pub fn run(&mut self, script: &str) {
        if !script.trim().is_empty() {
            self.connection.run(&script.replace("DATETIME", self.engine.pick("DATETIME", "timestamp", "DATETIME")));
        }
    }

    /// How many other sessions of this database are running a statement that reads the table.
    pub fn queries_on(&mut self, table: &str) -> usize {
        let sql = match self.engine.dialect() {
            "postgres" => format!(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = '{}' AND state = 'active' AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND query LIKE '%{table}%'",
                self.name
            ),
            _ => format!(
                "SELECT count(*) FROM information_schema.processlist WHERE db = '{}' AND id <> connection_id() AND info LIKE '%{table}%'",
                self.name
            ),
        };
        self.connection.value(&sql).parse().unwrap()
    }

    /// The ids of the other sessions of this database.
    pub fn sessions(&mut self) -> Vec<String> {
        let sql = match self.engine.dialect() {
            "postgres" => format!(
                "SELECT pid FROM pg_stat_activity WHERE datname = '{}' AND backend_type = 'client backend' AND pid <> pg_backend_pid()",
                self.name
            ),
            _ => format!(
                "SELECT id FROM information_schema.processlist WHERE db = '{}' AND id <> connection_id()",
                self.name
            ),
        };
        self.connection.query(&sql).unwrap().1.into_iter().flatten().flatten().collect()
    }

    pub fn end_sessions(&mut self) {
        for id in self.sessions() {
            drop(self.connection.query(&self.engine.pick(
                String::new(),
                format!("SELECT pg_terminate_backend({id})"),
                format!("KILL {id}"),
            )));
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Some(admin) = Self::admin_url(self.engine) {
            drop(Connection::open(&admin).query(&format!(
                "DROP DATABASE {}{}",
                self.name,
                self.engine.pick("", " WITH (FORCE)", "")
            )));
        }
    }
}
