//! The same driver crates with nothing around them: one connection, a prepared statement, and every row fetched.

use std::collections::HashMap;

use mysql_async::prelude::Queryable;
use tokio_postgres::types::Type;

use crate::support::database::Connection;
use crate::support::{Database, Engine};

pub struct Bare {
    connection: Connection,
    /// Behind a pooler a statement cannot be kept.
    is_pooled: bool,
    statements: HashMap<String, tokio_postgres::Statement>,
}

impl Bare {
    pub fn new(database: &Database) -> Self {
        Self {
            connection: Connection::open(&database.url),
            is_pooled: database.engine == Engine::Pooler,
            statements: HashMap::new(),
        }
    }

    /// `sql` has `?` for each of the values. Returns the number of rows.
    pub fn rows(&mut self, sql: &str, values: &[i32]) -> usize {
        match &mut self.connection {
            Connection::Sqlite(connection) => {
                let mut statement = connection.prepare_cached(sql).unwrap();
                let width = statement.column_count();
                let read = |row: &rusqlite::Row<'_>| {
                    (0..width).try_for_each(|at| row.get_ref(at).map(|value| _ = std::hint::black_box(value)))
                };
                statement.query_map(rusqlite::params_from_iter(values), read).unwrap().count()
            }
            Connection::Mysql(runtime, connection) => {
                runtime.block_on(connection.exec::<mysql_async::Row, _, _>(sql, values.to_vec())).unwrap().len()
            }
            Connection::Postgres(runtime, client) => {
                let numbered = || {
                    sql.split('?')
                        .enumerate()
                        .map(|(at, piece)| if at == 0 { piece.to_owned() } else { format!("${at}{piece}") })
                        .collect::<String>()
                };
                let typed: Vec<_> = values.iter().map(|value| (value as _, Type::INT4)).collect();
                if self.is_pooled {
                    return runtime.block_on(client.query_typed(&numbered(), &typed)).unwrap().len();
                }
                if !self.statements.contains_key(sql) {
                    self.statements.insert(
                        sql.to_owned(),
                        runtime.block_on(client.prepare_typed(&numbered(), &vec![Type::INT4; values.len()])).unwrap(),
                    );
                }
                runtime
                    .block_on(
                        client.query(&self.statements[sql], &typed.iter().map(|(value, _)| *value).collect::<Vec<_>>()),
                    )
                    .unwrap()
                    .len()
            }
        }
    }
}
