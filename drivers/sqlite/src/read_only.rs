//! A connection that can only read.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};

use crate::alarm::Alarm;

/// SQLite works inside the gateway's own memory. The limit is for all its connections together.
const SETTINGS: &str = "PRAGMA query_only = ON; PRAGMA hard_heap_limit = 268435456";
const READING_PRAGMAS: [&str; 7] =
    ["table_xinfo", "index_list", "index_info", "foreign_key_list", "data_version", "page_size", "busy_timeout"];

/// Double-quoted strings stay on for the sake of old views: the emitter qualifies every name, so it never meets them.
pub fn open_read_only(path: &Path, frozen: bool, alarm: &Arc<Alarm>) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = if frozen {
        let escaped = path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
        Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags | OpenFlags::SQLITE_OPEN_URI)?
    } else {
        Connection::open_with_flags(path, flags)?
    };
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_prepared_statement_cache_capacity(64);
    crate::functions::register(&connection)?;
    connection.execute_batch(SETTINGS)?;
    connection.query_row("SELECT count(*) FROM sqlite_schema WHERE 0", [], |_| Ok(()))?;
    connection.busy_timeout(Duration::ZERO)?;
    connection.authorizer(Some(authorize))?;
    let alarm = Arc::clone(alarm);
    connection.progress_handler(500, Some(move || alarm.is_due()))?;
    Ok(connection)
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    // Virtual tables prepare writes to the schema and to R-tree storage when first opened, and never run them.
    let is_storage =
        |table: &str| table == "sqlite_master" || ["_node", "_rowid", "_parent"].iter().any(|end| table.ends_with(end));
    let allowed = match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => function_name != "load_extension",
        AuthAction::Pragma { pragma_name, .. } => READING_PRAGMAS.contains(&pragma_name),
        AuthAction::Insert { table_name }
        | AuthAction::Delete { table_name }
        | AuthAction::Update { table_name, .. } => is_storage(table_name),
        _ => false,
    };
    if allowed { Authorization::Allow } else { Authorization::Deny }
}
