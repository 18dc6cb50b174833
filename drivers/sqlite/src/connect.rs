//! Opening a file read-only, and noticing when it has been replaced.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use datagate_core::address::Address;
use datagate_core::error::{Error, Fault, Result};
use datagate_core::pool::Connector;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, InterruptHandle, OpenFlags};

const BUSY_TIME: Duration = Duration::from_secs(5);
/// SQLite works inside the gateway's own memory. The limit is for all its connections together.
const SETTINGS: &str = "PRAGMA query_only = ON; PRAGMA hard_heap_limit = 268435456";
const READING_PRAGMAS: [&str; 8] = [
    "table_list",
    "table_xinfo",
    "index_list",
    "index_info",
    "foreign_key_list",
    "data_version",
    "page_size",
    "busy_timeout",
];

pub struct Sqlite {
    path: PathBuf,
}

impl Sqlite {
    pub fn new(address: &Address) -> Result<Self> {
        let file = address
            .database
            .as_ref()
            .ok_or_else(|| Error::unavailable("a SQLite datasource needs the path of its file"))?;
        Ok(Self { path: address.folder.join(file) })
    }
}

/// When SQLite's progress handler stops the running statement.
pub struct Alarm {
    origin: Instant,
    /// Microseconds after `origin`. Zero means cancelled, and stays.
    due: AtomicU64,
}

impl Alarm {
    fn now(&self) -> u64 {
        u64::try_from(self.origin.elapsed().as_micros()).unwrap_or(u64::MAX)
    }

    pub fn set(&self, after: Duration) {
        let after = u64::try_from(after.as_micros()).unwrap_or(u64::MAX);
        self.due.store(self.now().saturating_add(after), Ordering::Relaxed);
    }

    pub fn is_due(&self) -> bool {
        self.now() >= self.due.load(Ordering::Relaxed)
    }
}

pub struct SqliteSession {
    /// Absent while a worker thread has it, and once the file has been replaced.
    pub(crate) connection: Option<Connection>,
    pub(crate) alarm: Arc<Alarm>,
    interrupter: InterruptHandle,
    path: PathBuf,
    frozen: bool,
    identity: Option<Identity>,
}

impl Connector for Sqlite {
    type Connection = SqliteSession;

    async fn connect(&self) -> Result<SqliteSession> {
        let path = self.path.clone();
        let opening = tokio::task::spawn_blocking(move || SqliteSession::open(path));
        opening.await.map_err(Error::unavailable)?
    }

    fn is_usable(&self, session: &SqliteSession) -> bool {
        session.connection.is_some()
    }

    async fn interrupt(&self, session: SqliteSession) {
        session.alarm.due.store(0, Ordering::Relaxed);
        // Some long steps heed only this, and it alone would be lost on a statement that has not started.
        session.interrupter.interrupt();
    }
}

impl SqliteSession {
    fn open(path: PathBuf) -> Result<Self> {
        let failed =
            |cause: &dyn std::fmt::Display| Error::unavailable(format!("cannot open {}: {cause}", path.display()));
        let alarm = Arc::new(Alarm { origin: Instant::now(), due: AtomicU64::new(u64::MAX) });
        path.metadata().map_err(|error| failed(&error))?;
        let mut frozen = false;
        let mut identity = Identity::of(&path, frozen);
        let connection = match open_read_only(&path, frozen, &alarm) {
            // A WAL database in a read-only folder cannot make its side files. With no WAL there, no writer is active,
            // so the file is read without locks and checked for change around every query.
            Err(error)
                if matches!(error.sqlite_error_code(), Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly))
                    && is_settled_wal_database(&path) =>
            {
                frozen = true;
                identity = Identity::of(&path, frozen);
                open_read_only(&path, frozen, &alarm)
            }
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) && has_side_file(&path, "-journal") =>
            {
                return Err(failed(
                    &"a writer stopped in mid-transaction; open the file once with write access to recover it",
                ));
            }
            opened => opened,
        };
        let connection = connection.map_err(|error| failed(&error))?;
        Ok(Self {
            interrupter: connection.get_interrupt_handle(),
            connection: Some(connection),
            alarm,
            path,
            frozen,
            identity,
        })
    }

    pub(crate) fn check_file(&mut self) -> Result<()> {
        if Identity::of(&self.path, self.frozen) == self.identity {
            return Ok(());
        }
        self.connection = None;
        Err(Error::new(Fault::ConnectionLost, "the SQLite file was replaced"))
    }

    pub(crate) fn check_unlocked_file(&mut self) -> Result<()> {
        if self.frozen { self.check_file() } else { Ok(()) }
    }

    /// Runs slow work off the event loop, where it may also wait for a writer's lock.
    pub(crate) async fn on_worker<T: Send + 'static>(
        &mut self,
        time: Duration,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_file()?;
        let connection = self.connection.take().ok_or_else(|| Error::new(Fault::ConnectionLost, "closed"))?;
        self.alarm.set(time);
        let worker = tokio::task::spawn_blocking(move || {
            let result = connection.busy_timeout(BUSY_TIME).and_then(|()| work(&connection));
            let result = connection.busy_timeout(Duration::ZERO).and(result);
            (connection, result)
        });
        let (connection, result) = worker.await.map_err(|error| Error::new(Fault::Other, error))?;
        self.connection = Some(connection);
        self.check_unlocked_file()?;
        result.map_err(crate::errors::classify)
    }
}

#[derive(PartialEq)]
struct Identity {
    file: (u64, u64, Option<SystemTime>),
    /// Only for a file that is read without locks.
    contents: Option<(u64, Option<SystemTime>, bool)>,
}

impl Identity {
    fn of(path: &Path, frozen: bool) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        #[cfg(unix)]
        let file =
            (std::os::unix::fs::MetadataExt::dev(&metadata), std::os::unix::fs::MetadataExt::ino(&metadata), None);
        #[cfg(not(unix))]
        let file = (0, 0, metadata.created().ok());
        Some(Self {
            file,
            contents: frozen.then(|| (metadata.len(), metadata.modified().ok(), has_side_file(path, "-wal"))),
        })
    }
}

fn has_side_file(path: &Path, suffix: &str) -> bool {
    let mut side = path.as_os_str().to_owned();
    side.push(suffix);
    Path::new(&side).metadata().is_ok_and(|side| side.len() > 0)
}

/// A crashed writer's journal gives the same errors, and reading past it would show uncommitted rows.
fn is_settled_wal_database(path: &Path) -> bool {
    const WAL_VERSIONS: [u8; 2] = [2, 2];
    let mut header = [0; 20];
    let is_read =
        std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut header)).is_ok();
    is_read && header[18..] == WAL_VERSIONS && !has_side_file(path, "-wal") && !has_side_file(path, "-journal")
}

/// Double-quoted strings stay on for the sake of old views: the emitter qualifies every name, so it never meets them.
fn open_read_only(path: &Path, frozen: bool, alarm: &Arc<Alarm>) -> rusqlite::Result<Connection> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_connection_itself_refuses_writes() {
        let path = std::env::temp_dir().join(format!("datagate-read-only-{}.db", std::process::id()));
        Connection::open(&path).unwrap().execute_batch("CREATE TABLE t (n); CREATE TABLE r_node (n)").unwrap();
        let connection = SqliteSession::open(path.clone()).unwrap().connection.unwrap();
        let copy = format!("VACUUM INTO '{}.copy'", path.display());
        let writes = [
            "INSERT INTO t VALUES (1)",
            "INSERT INTO r_node VALUES (1)",
            "CREATE TEMP TABLE u (n)",
            "PRAGMA query_only = OFF",
            "ATTACH ':memory:' AS m",
            &copy,
        ];
        for write in writes {
            assert!(connection.execute_batch(write).is_err(), "{write}");
        }
        assert_eq!(connection.query_row("SELECT count(*) FROM t", [], |row| row.get::<_, i64>(0)), Ok(0));
        std::fs::remove_file(path).unwrap();
    }
}
