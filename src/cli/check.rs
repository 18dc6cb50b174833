//! `datagate check`: the policy against the live databases.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::ExitCode;

use datagate_core::password::Password;
use serde::Serialize;

use super::logging::printable;
use super::{Exit, print};
use crate::config::Sources;
use crate::gateway::{Access, Freshness, Gateway, Snapshot};
use crate::policy::{ExposedTable, Finding, Severity};
use crate::reply::Refusal;

#[derive(Serialize)]
struct Report {
    ok: bool,
    warnings: Vec<String>,
    datasources: Vec<Section>,
}

/// One datasource, as one caller sees it.
#[derive(Default, Serialize)]
struct Section {
    datasource: String,
    engine: &'static str,
    caller: String,
    exposed: Vec<Exposed>,
    /// Each table with its reason.
    hidden: BTreeMap<String, String>,
    allow_keys: Vec<String>,
    deny_keys: Vec<String>,
    errors: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Exposed {
    table: String,
    columns: Vec<String>,
    masked: BTreeMap<String, &'static str>,
    hidden_columns: BTreeMap<String, &'static str>,
    row_filter: bool,
}

pub async fn run(sources: &Sources, as_json: bool) -> Exit {
    let mut settings = sources.load()?;
    // Checking must not create the audit log, which may belong to another user.
    settings.audit_path = None;
    let warnings = std::mem::take(&mut settings.warnings);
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
        for Finding { severity, text } in snapshot.exposure.findings.iter().chain(&snapshot.findings) {
            if *severity == Severity::Error { &mut self.errors } else { &mut self.warnings }.push(text.clone());
        }
        if self.exposed.is_empty() && self.errors.is_empty() {
            self.errors.push("the policy exposes nothing".to_owned());
        }
        if driver.account_can_write().await? {
            self.warnings.push(
                "the account can write. datagate never does, but an account with SELECT alone is a second lock"
                    .to_owned(),
            );
        }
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

/// Names that share a reason go on one line.
fn by_reason<'n>(names: impl Iterator<Item = (&'n String, &'n str)>) -> impl Iterator<Item = String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    names.for_each(|(name, reason)| groups.entry(reason).or_default().push(name.as_str()));
    groups.into_iter().map(|(reason, names)| format!("{} ({reason})", names.join(", ")))
}

impl Report {
    fn to_text(&self, names_callers: bool) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let mut line = |line: String| _ = writeln!(text, "{}", printable(line.trim_end()));
        for section in &self.datasources {
            let caller = if names_callers { format!(", for {}", section.caller) } else { String::new() };
            line(format!("{} ({}){caller}", section.datasource, section.engine));
            let width = section.exposed.iter().map(|table| table.table.chars().count()).max().unwrap_or(0).min(40);
            for table in &section.exposed {
                let total = table.columns.len() + table.hidden_columns.len();
                let rows = if table.row_filter { ", rows filtered" } else { "" };
                line(format!("  exposed  {:width$}  {} of {total} columns{rows}", table.table, table.columns.len()));
                by_reason(table.masked.iter().map(|(name, mask)| (name, *mask)))
                    .for_each(|names| line(format!("{:11}  masked: {names}", "")));
                by_reason(table.hidden_columns.iter().map(|(name, why)| (name, *why)))
                    .for_each(|names| line(format!("{:11}  hidden: {names}", "")));
            }
            by_reason(section.hidden.iter().map(|(name, why)| (name, why.as_str())))
                .for_each(|names| line(format!("  hidden   {names}")));
            section.allow_keys.iter().for_each(|pattern| line(format!("  exposed  keys {pattern}")));
            section.deny_keys.iter().for_each(|pattern| line(format!("  hidden   keys {pattern}")));
            section.warnings.iter().for_each(|warning| line(format!("  warning  {warning}")));
            section.errors.iter().for_each(|error| line(format!("  ERROR    {error}")));
            line(String::new());
        }
        self.warnings.iter().for_each(|warning| line(format!("warning  {warning}")));
        let count = |read: fn(&Section) -> usize| self.datasources.iter().map(read).sum::<usize>();
        let (errors, warnings) =
            (count(|section| section.errors.len()), count(|section| section.warnings.len()) + self.warnings.len());
        line(format!("{}. Errors: {errors}. Warnings: {warnings}.", if self.ok { "OK" } else { "FAILED" }));
        text
    }
}
