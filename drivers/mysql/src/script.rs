//! The gateway's own statements, sent as a script in one round trip.

use datagate_core::driver::CATALOG_TIME;
use datagate_core::emit::write_string;
use datagate_core::error::Result;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};

use crate::connect::MysqlSession;
use crate::errors::classify;

pub const SYSTEM_SCHEMAS: [&str; 4] = ["mysql", "information_schema", "performance_schema", "sys"];

pub fn literal(text: &str) -> String {
    let mut sql = String::new();
    write_string(&mut sql, text, crate::MYSQL.spelling());
    sql
}

pub fn in_user_schemas(column: &str) -> String {
    format!("{column} NOT IN ({})", SYSTEM_SCHEMAS.map(literal).join(", "))
}

/// Each engine skips the comment that is meant for the other.
pub fn timeout_setting(milliseconds: u128) -> String {
    format!("/*M! max_statement_time = {milliseconds} / 1000 */ /*!50708 max_execution_time = {milliseconds} */")
}

/// Gives each row with the number of its statement.
pub async fn run_script(
    connection: &mut Conn,
    statements: &[&str],
    mut take: impl FnMut(usize, Fields<'_>) + Send,
) -> mysql_async::Result<()> {
    let mut results = connection.query_iter(statements.join(";")).await?;
    // `for_each` would skip the error of a later statement, and leave a part of the answer looking whole.
    for statement in 0..statements.len() {
        while let Some(row) = results.next().await? {
            take(statement, Fields(&row));
        }
    }
    results.drop_result().await
}

impl MysqlSession {
    /// Runs questions about the schema, under their own time limit.
    pub(crate) async fn ask(
        &mut self,
        statements: &[String],
        mut take: impl FnMut(usize, Fields<'_>) + Send,
    ) -> Result<()> {
        let [raise, restore] =
            [CATALOG_TIME.as_millis(), self.timeout_ms].map(|time| format!("SET {}", timeout_setting(time)));
        let script: Vec<_> = [&raise].into_iter().chain(statements).chain([&restore]).map(String::as_str).collect();
        self.busy = true;
        run_script(&mut self.connection, &script, |statement, row| take(statement - 1, row)).await.map_err(classify)?;
        self.busy = false;
        Ok(())
    }
}

/// A row in the text protocol.
#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r Row);

impl<'r> Fields<'r> {
    /// Empty for NULL.
    pub fn text(self, at: usize) -> &'r str {
        match self.0.as_ref(at) {
            Some(Value::Bytes(bytes)) => std::str::from_utf8(bytes).unwrap_or_default(),
            _ => "",
        }
    }

    pub fn non_empty(self, at: usize) -> Option<&'r str> {
        Some(self.text(at)).filter(|text| !text.is_empty())
    }

    pub fn number(self, at: usize) -> u32 {
        self.text(at).parse().unwrap_or_default()
    }
}
