//! One JSON line for each call, written before its reply.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use datagate_core::cell::write_json_string;
use datagate_core::emit::{self, Values};
use serde::Serialize;

use crate::policy::{Schema, Sealed, Usage};
use crate::reply::{Answer, Code, Refusal, Result};
use crate::{config, lock};

const FORMAT_VERSION: u8 = 1;

pub struct Audit {
    path: PathBuf,
    log: Mutex<Log>,
}

struct Log {
    /// Absent after a failed reopening; each call then tries again.
    file: Option<File>,
    /// The last line was cut short, so the next must start a new one.
    is_torn: bool,
}

impl Audit {
    pub fn open(path: PathBuf) -> config::Result<Self> {
        let audit = Self { path, log: Mutex::new(Log { file: None, is_torn: false }) };
        let file = audit
            .open_file()
            .map_err(|error| format!("cannot open AUDIT_LOG_PATH {}: {error}", audit.path.display()))?;
        lock(&audit.log).file = Some(file);
        Ok(audit)
    }

    fn open_file(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.create(true).append(true).open(&self.path)
    }

    /// For log rotation.
    pub fn reopen(&self) {
        lock(&self.log).file =
            self.open_file().inspect_err(|error| log::error!("cannot reopen the audit log: {error}")).ok();
    }

    /// Lines would otherwise go on into a file that no one can open.
    pub fn replace_if_deleted(&self) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let metadata = lock(&self.log).file.as_ref().and_then(|file| file.metadata().ok());
            if metadata.is_some_and(|metadata| metadata.is_file() && metadata.nlink() == 0) {
                log::warn!("the audit log was deleted; starting a new one");
                self.reopen();
            }
        }
    }

    /// `statement` is JSON already, and goes inside the line's closing brace.
    fn append(&self, line: &Line<'_>, statement: &[u8]) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(500 + statement.len());
        bytes.push(b'\n');
        serde_json::to_writer(&mut bytes, line)?;
        bytes.pop();
        [br#","statement":"#, statement, b"}\n"].into_iter().for_each(|part| bytes.extend_from_slice(part));
        let mut log = lock(&self.log);
        let bytes = &bytes[usize::from(!log.is_torn)..];
        let file = log.file.take().map_or_else(|| self.open_file(), Ok)?;
        let file = log.file.insert(file);
        let written = file.write(bytes)?;
        let rest = file.write_all(&bytes[written..]);
        log.is_torn = rest.is_err();
        rest
    }
}

#[derive(Serialize)]
struct Line<'l> {
    version: u8,
    time: String,
    request_id: Option<&'l str>,
    caller: &'l str,
    datasource: Option<&'l str>,
    tool: &'l str,
    tables: &'l [String],
    columns: &'l [String],
    outcome: &'l str,
    reason: Option<&'l str>,
    rows: usize,
    bytes: usize,
    duration_ms: f64,
}

/// What is known of a call so far. If it is dropped unwritten, the call was cancelled.
pub struct Record<'c> {
    audit: Option<&'c Audit>,
    caller: &'c str,
    pub tool: &'c str,
    pub started: Instant,
    pub request_id: Option<String>,
    pub datasource: Option<&'c str>,
    pub tables: Vec<String>,
    columns: Vec<String>,
    /// Already as JSON, since it is the longest part of a line and is known before the answer is.
    statement: Option<Vec<u8>>,
}

impl<'c> Record<'c> {
    pub fn new(audit: Option<&'c Audit>, caller: &'c str, tool: &'c str, started: Instant) -> Self {
        Self {
            audit,
            caller,
            tool,
            started,
            request_id: None,
            datasource: None,
            tables: vec![],
            columns: vec![],
            statement: None,
        }
    }

    pub fn describe(&mut self, sealed: &Sealed, schema: &Schema) {
        if self.audit.is_none() {
            return;
        }
        let Usage { tables, columns } = sealed.usage();
        self.tables = tables.iter().map(|reference| schema.tables.label(&reference.table.name)).collect();
        self.columns.clear();
        for reads in columns.chunk_by(|one, next| one.source == next.source) {
            let label = schema.tables.label(&reads[0].table.name);
            self.columns.extend(reads.iter().map(|read| [&label, ".", &read.column().name].concat()));
        }
        for names in [&mut self.tables, &mut self.columns] {
            names.sort_unstable();
            names.dedup();
        }
        self.set_statement(&emit::statement(sealed.query(), schema.tables.dialect, Values::Withheld).sql);
    }

    pub fn set_statement(&mut self, statement: &str) {
        write_json_string(self.statement.insert(Vec::with_capacity(2 * statement.len())), statement);
    }

    fn append(&mut self, outcome: &str, reason: Option<&str>, answer: Option<&Answer>) -> io::Result<()> {
        let Some(audit) = self.audit.take() else { return Ok(()) };
        let line = Line {
            version: FORMAT_VERSION,
            time: format!("{:.3}", jiff::Timestamp::now()),
            request_id: self.request_id.as_deref(),
            caller: self.caller,
            datasource: self.datasource,
            tool: self.tool,
            tables: &self.tables,
            columns: &self.columns,
            outcome,
            reason,
            rows: answer.map_or(0, |answer| answer.rows),
            bytes: answer.map_or(0, |answer| answer.text.len()),
            duration_ms: self.started.elapsed().as_micros() as f64 / 1000.0,
        };
        audit.append(&line, self.statement.as_deref().unwrap_or(b"null"))
    }

    /// Withholds the result if the line cannot be written.
    pub fn write(&mut self, result: Result<Answer>) -> Result<Answer> {
        let written = match &result {
            Ok(answer) => self.append("ok", None, Some(answer)),
            Err(refusal) => self.append(refusal.code.name(), refusal.reason.as_deref().or(Some(refusal.message)), None),
        };
        written.map_err(|error| {
            log::error!("cannot write the audit log, so the call fails: {error}");
            Refusal::new(
                Code::InternalError,
                "The call could not be recorded in the audit log, so its answer is withheld.",
            )
        })?;
        result
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.append("cancelled", None, None) {
            log::error!("cannot write the audit log: {error}");
        }
    }
}
