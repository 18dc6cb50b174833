//! What a tool is given: its datasource, its deadline, and the only way to run a query.

use std::future::Future;
use std::sync::Arc;

use datagate_core::catalog::{Details, Name, Object, ObjectKind};
use datagate_core::driver::{Bounds, Driver, Request, RowSink, Wanted};
use datagate_core::error::{self, Error, Fault};
use futures_util::FutureExt;
use tokio::time::{Instant, timeout_at};

use super::audit::Record;
use super::{Access, Caller, Freshness, Snapshot};
use crate::bind::Bound;
use crate::policy::{ExposedTable, Limits, Masking, Schema, Sealed};
use crate::reply::{Answer, Format, Heading, Page, Refusal, Result, TableWriter};

pub struct Call<'c, 'r> {
    pub caller: &'c Caller,
    pub access: &'c Access,
    pub format: Format,
    pub request_id: Option<&'r str>,
    deadline: Instant,
    record: &'r mut Record<'c>,
}

impl<'c, 'r> Call<'c, 'r> {
    pub(super) fn new(
        caller: &'c Caller,
        access: &'c Access,
        format: Format,
        request_id: Option<&'r str>,
        record: &'r mut Record<'c>,
    ) -> Self {
        record.datasource = Some(access.name());
        Self {
            caller,
            access,
            format,
            request_id,
            deadline: Instant::from_std(record.started) + access.rules.limits.timeout,
            record,
        }
    }

    pub fn limits(&self) -> &'c Limits {
        &self.access.rules.limits
    }

    fn driver(&self) -> Result<&'c Arc<dyn Driver>> {
        self.access
            .upstream
            .backend
            .sql()
            .ok_or_else(|| Refusal::denied("The datasource is not available for this tool."))
    }

    pub fn table<'t>(&self, headings: &'t [Heading], page: Page) -> TableWriter<'t>
    where
        'r: 't,
    {
        TableWriter::new(self.format, headings, page, self.limits(), self.request_id)
    }

    /// Names a table or a command in the audit log.
    pub fn note(&mut self, table: Option<&str>, statement: Option<&str>) {
        self.record.tables.extend(table.map(Into::into));
        if let Some(statement) = statement {
            self.record.set_statement(statement);
        }
    }

    /// Names a query in the audit log.
    pub fn note_query(&mut self, sealed: &Sealed, schema: &Schema) {
        self.record.describe(sealed, schema);
    }

    /// When time runs out the work is dropped, which stops it on the server.
    pub fn in_time<T, F: Future<Output = error::Result<T>>>(
        &self,
        work: F,
    ) -> impl Future<Output = F::Output> + use<T, F> {
        let ran_out = |_| Err(Error::new(Fault::Timeout, "timeout_secs ran out"));
        timeout_at(self.deadline, work).map(move |outcome| outcome.unwrap_or_else(ran_out))
    }

    pub async fn snapshot(&self, freshness: Freshness) -> Result<Arc<Snapshot>> {
        let snapshot = timeout_at(self.deadline, self.access.snapshot(freshness)).await;
        snapshot.map_err(|_| Error::unavailable("the catalog was not read within timeout_secs"))?
    }

    /// Resolves names, and once more against a fresh catalog if one of them misses.
    pub async fn resolve<T>(
        &self,
        freshness: Freshness,
        resolve: impl Fn(&Schema) -> Result<T>,
    ) -> Result<(Arc<Snapshot>, T)> {
        let snapshot = self.snapshot(freshness).await?;
        let refusal = match resolve(&snapshot.schema) {
            Ok(found) => return Ok((snapshot, found)),
            Err(refusal) if refusal.missed.is_none() => return Err(refusal),
            Err(refusal) => refusal,
        };
        let fresh = self.snapshot(Freshness::AfterMiss).await?;
        let found = if Arc::ptr_eq(&fresh, &snapshot) { Err(refusal) } else { resolve(&fresh.schema) };
        let explain = |refusal: Refusal| match refusal.missed.as_ref().and_then(|missed| fresh.exposure.explain(missed))
        {
            Some(reason) => refusal.because(reason),
            None => refusal,
        };
        Ok((Arc::clone(&fresh), found.map_err(explain)?))
    }

    /// Binds and seals a query.
    pub async fn compile(
        &self,
        freshness: Freshness,
        masking: Masking,
        bind: impl Fn(&Schema) -> Result<Bound>,
    ) -> Result<(Arc<Snapshot>, Sealed, Vec<Heading>, Page)> {
        let (snapshot, Bound { query, headings, page }) = self.resolve(freshness, bind).await?;
        let sealed = Sealed::new(query, snapshot.schema.tables.dialect, masking);
        Ok((snapshot, sealed, headings, page))
    }

    pub async fn explain(&self, sealed: &Sealed, bounds: Bounds, sink: &mut dyn RowSink) -> Result<error::Result<()>> {
        Ok(self.in_time(self.driver()?.run(Request { query: sealed.query(), explain: true, bounds }, sink)).await)
    }

    pub async fn details(&self, entry: &ExposedTable) -> Result<Details> {
        Ok(self.in_time(self.driver()?.details(&entry.table)).await?)
    }

    /// The visible objects with their labels, in order.
    pub async fn objects(
        &self,
        snapshot: &Snapshot,
        kind: ObjectKind,
        owner: Option<&Name>,
    ) -> Result<Vec<(String, Object)>> {
        let all = self.in_time(self.driver()?.objects(Wanted { kind, owner })).await?;
        let visible = all.into_iter().filter(|object| snapshot.objects().shows(object));
        let mut found: Vec<_> = visible.map(|object| (snapshot.schema.tables.label(&object.name), object)).collect();
        found.sort_by(|(one, first), (other, second)| {
            (one, &first.owner, &first.signature).cmp(&(other, &second.owner, &second.signature))
        });
        Ok(found)
    }

    pub async fn rows(&mut self, bind: impl Fn(&Schema) -> Result<Bound>) -> Result<Answer> {
        let (mut freshness, mut masking) = (Freshness::Usual, Masking::AsPlanned);
        loop {
            let (snapshot, sealed, headings, page) = self.compile(freshness, masking, &bind).await?;
            let mut table = self.table(&headings, page);
            let request = Request { query: sealed.query(), explain: false, bounds: table.bounds() };
            let running = self.in_time(self.driver()?.run(request, &mut table));
            // In this order the audit's text is made while the database works, and still before anything can cancel.
            let (outcome, ()) = tokio::join!(biased; running, async { self.note_query(&sealed, &snapshot.schema) });
            if sealed.may_sort_unmasked() && outcome.as_ref().is_err_and(|error| error.fault == Fault::TooComplex) {
                masking = Masking::First;
                continue;
            }
            match table.finish(outcome) {
                Err(refusal) if refusal.missed.is_some() && freshness == Freshness::Usual => {
                    freshness = Freshness::AfterMiss
                }
                result => return result,
            }
        }
    }
}
