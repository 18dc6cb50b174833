//! `datagate check`: the policy against the live databases.

mod report;
mod saved;

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::path::Path;
use std::process::ExitCode;

use datagate_core::password::Password;

use super::{Exit, print};
use crate::config::Sources;
use crate::gateway::{Access, Freshness, Gateway, Snapshot};
use crate::policy::{ExposedTable, Finding, Severity};
use crate::reply::Refusal;
use report::{Exposed, Report, Section};

pub async fn run(sources: &Sources, as_json: bool) -> Exit {
    let mut settings = sources.load()?;
    let mut warnings = std::mem::take(&mut settings.warnings);
    warnings.extend(settings.audit_path.take().and_then(|path| audit_trouble(&path)));
    let gateway = Gateway::new(settings)?;
    let mut callers = gateway.callers();
    if callers.len() > 1 && !callers[0].access.iter().any(|access| access.rules.exposes_anything()) {
        callers.remove(0);
    }
    let sections = callers.iter().flat_map(|caller| caller.datasources().map(|access| section(access, &caller.name)));
    let datasources = futures_util::future::join_all(sections).await;
    gateway.close().await;
    let report = Report { ok: datasources.iter().all(|section| section.errors.is_empty()), warnings, datasources };
    print(if as_json {
        serde_json::to_string_pretty(&report).map_err(|error| error.to_string())?
    } else {
        report.to_text(callers.len() > 1)
    });
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Checking must not create the audit log, and may run as another user or on another machine than the server.
fn audit_trouble(path: &Path) -> Option<String> {
    // Opening a named pipe would wait for its reader.
    if path.exists() && !path.is_file() && !path.is_dir() {
        return None;
    }
    let error = OpenOptions::new().append(true).open(path).err()?;
    let has_folder = std::path::absolute(path).is_ok_and(|path| path.parent().is_some_and(Path::is_dir));
    (error.kind() != ErrorKind::NotFound || !has_folder)
        .then(|| format!("a server run like this cannot open AUDIT_LOG_PATH {}: {error}", path.display()))
}

async fn section(access: &Access, caller: &str) -> Section {
    let mut section = Section { datasource: access.name().to_owned(), caller: caller.to_owned(), ..Section::default() };
    if let Err(refusal) = section.fill(access).await {
        let (datasource, mut cause) =
            (&access.upstream.datasource, refusal.reason.clone().unwrap_or_else(|| refusal.to_string()));
        if datasource.address.password == Password::None && cause.to_lowercase().contains("password") {
            cause += &format!("; set {}", datasource.password_variables().remove(0));
        }
        section.errors.push(cause);
    }
    section.engine = access.upstream.engine_name();
    section
}

impl Section {
    async fn fill(&mut self, access: &Access) -> Result<(), Refusal> {
        if !access.rules.exposes_anything() {
            return Err(Refusal::denied(
                "no rule exposes anything: add `allow` or a [policy.tables.NAME] entry (for Redis, `allow_keys`), or choose a profile",
            ));
        }
        [self.allow_keys, self.deny_keys] = [&access.rules.allow_keys, &access.rules.deny_keys]
            .map(|patterns| patterns.iter().map(ToString::to_string).collect());
        let Some(driver) = access.upstream.backend.sql() else { return Ok(access.upstream.backend.ping().await?) };
        let snapshot = access.snapshot(Freshness::Usual).await?;
        let tables = &snapshot.schema.tables;
        self.exposed = tables.all().iter().map(|entry| exposed(entry, &snapshot)).collect();
        self.hidden =
            snapshot.exposure.hidden_tables.iter().map(|(name, why)| (tables.label(name), why.clone())).collect();
        let mut findings = [snapshot.exposure.findings.as_slice(), &snapshot.findings].concat();
        for query in &access.rules.queries {
            findings.extend(saved::try_out(query, &snapshot.schema, driver.as_ref()).await);
        }
        for Finding { severity, text } in findings {
            if severity == Severity::Error { &mut self.errors } else { &mut self.warnings }.push(text);
        }
        if self.exposed.is_empty() && self.errors.is_empty() {
            self.errors.push("the policy exposes nothing".to_owned());
        }
        self.warnings.extend(driver.writable_object().await?.map(|object| {
            format!(
                "the account can write, to {object} for one. datagate never does, but SELECT alone is a second lock"
            )
        }));
        Ok(())
    }
}

fn exposed(entry: &ExposedTable, snapshot: &Snapshot) -> Exposed {
    let hidden = snapshot.exposure.hidden_columns.get(&entry.table.name).into_iter().flatten();
    Exposed {
        table: entry.label.clone(),
        columns: entry.column_names().map(Into::into).collect(),
        masked: entry
            .columns
            .iter()
            .filter_map(|column| Some((entry.stored(column).name.to_string(), column.mask?.name())))
            .collect(),
        hidden_columns: hidden.map(|(name, why)| (name.to_string(), *why)).collect(),
        row_filter: entry.has_row_filter(),
    }
}
