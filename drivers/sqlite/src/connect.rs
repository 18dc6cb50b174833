//! A pooled session: opening it, lending it to a worker thread, and noticing when its file has been replaced.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datagate_core::address::Address;
use datagate_core::error::{Error, Fault, Result};
use datagate_core::pool::Connector;
use rusqlite::{Connection, ErrorCode, InterruptHandle};
use tokio::sync::Semaphore;

use crate::alarm::Alarm;
use crate::file::{Identity, has_side_file, is_settled_wal_database};
use crate::read_only::open_read_only;

const BUSY_TIME: Duration = Duration::from_secs(5);

pub struct Sqlite {
    path: PathBuf,
    /// One call of a function cannot be interrupted, so a worker can outlive its place in the pool.
    workers: Arc<Semaphore>,
}

impl Sqlite {
    pub fn new(address: &Address, max_connections: usize) -> Result<Self> {
        let file = address
            .database
            .as_ref()
            .ok_or_else(|| Error::unavailable("a SQLite datasource needs the path of its file"))?;
        Ok(Self { path: address.folder.join(file), workers: Arc::new(Semaphore::new(max_connections)) })
    }
}

pub struct SqliteSession {
    /// Absent while a worker thread has it, and once the file has been replaced.
    pub(crate) connection: Option<Connection>,
    pub(crate) alarm: Arc<Alarm>,
    interrupter: InterruptHandle,
    workers: Arc<Semaphore>,
    path: PathBuf,
    frozen: bool,
    identity: Option<Identity>,
}

impl Connector for Sqlite {
    type Connection = SqliteSession;

    async fn connect(&self) -> Result<SqliteSession> {
        let (path, workers) = (self.path.clone(), Arc::clone(&self.workers));
        let opening = tokio::task::spawn_blocking(move || SqliteSession::open(path, workers));
        opening.await.map_err(Error::unavailable)?
    }

    fn is_usable(&self, session: &SqliteSession) -> bool {
        session.connection.is_some()
    }

    async fn interrupt(&self, session: SqliteSession) {
        session.alarm.ring();
        // Some long steps heed only this, and it alone would be lost on a statement that has not started.
        session.interrupter.interrupt();
    }
}

impl SqliteSession {
    fn open(path: PathBuf, workers: Arc<Semaphore>) -> Result<Self> {
        let failed =
            |cause: &dyn std::fmt::Display| Error::unavailable(format!("cannot open {}: {cause}", path.display()));
        let alarm = Arc::new(Alarm::never());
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
            workers,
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
        let permit = Arc::clone(&self.workers).acquire_owned().await.map_err(Error::unavailable)?;
        self.check_file()?;
        let connection = self.connection.take().ok_or_else(|| Error::new(Fault::ConnectionLost, "closed"))?;
        self.alarm.set(time);
        let worker = tokio::task::spawn_blocking(move || {
            let result = connection.busy_timeout(BUSY_TIME).and_then(|()| work(&connection));
            let result = connection.busy_timeout(Duration::ZERO).and(result);
            drop(permit);
            (connection, result)
        });
        let (connection, result) = worker.await.map_err(|error| Error::new(Fault::Other, error))?;
        self.connection = Some(connection);
        self.check_unlocked_file()?;
        result.map_err(crate::errors::classify)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_connection_itself_refuses_writes() {
        let path = std::env::temp_dir().join(format!("datagate-read-only-{}.db", std::process::id()));
        Connection::open(&path).unwrap().execute_batch("CREATE TABLE t (n); CREATE TABLE r_node (n)").unwrap();
        let connection = SqliteSession::open(path.clone(), Arc::new(Semaphore::new(1))).unwrap().connection.unwrap();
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
