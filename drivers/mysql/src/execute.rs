//! Running a query as a prepared statement.

use datagate_core::catalog::{Catalog, Details, Object, Scope, Table};
use datagate_core::cell::Cell;
use datagate_core::driver::{Request, RowSink, Session, Wanted};
use datagate_core::emit::{self, Values};
use datagate_core::error::{Error, Fault, Result};
use mysql_async::prelude::Queryable;
use mysql_async::{Params, Row, Statement};

use crate::connect::MysqlSession;
use crate::errors::{classify, spoils_answer};
use crate::script::{Fields, timeout_setting};
use crate::{catalog, details, values};

impl Session for MysqlSession {
    async fn catalog(&mut self, scope: &Scope) -> Result<Catalog> {
        catalog::read(self, scope).await
    }

    async fn objects(&mut self, wanted: Wanted<'_>) -> Result<Vec<Object>> {
        details::objects(self, wanted).await
    }

    async fn details(&mut self, table: &Table) -> Result<Details> {
        details::read(self, table).await
    }

    async fn ping(&mut self) -> Result<()> {
        self.connection.ping().await.map_err(classify)
    }

    async fn writable_object(&mut self) -> Result<Option<String>> {
        details::writable_object(self).await
    }

    async fn run(&mut self, request: Request<'_>, sink: &mut dyn RowSink) -> Result<()> {
        self.allow_rows_of(request.bounds.row_bytes())?;
        let result = self.execute(request, sink).await;
        self.busy |= result
            .as_ref()
            .is_err_and(|error| matches!(error.fault, Fault::TooLarge | Fault::ConnectionLost | Fault::Other));
        result
    }
}

impl MysqlSession {
    async fn prepared(&mut self, sql: String) -> Result<Statement> {
        if let Some(statement) = self.statements.get(&sql) {
            return Ok(statement);
        }
        let statement = self.connection.prep(sql.as_str()).await.map_err(classify)?;
        for evicted in self.statements.insert(sql, statement.clone()) {
            self.connection.close(evicted).await.map_err(classify)?;
        }
        Ok(statement)
    }

    async fn execute(&mut self, request: Request<'_>, sink: &mut dyn RowSink) -> Result<()> {
        let timeout_ms = request.bounds.engine_timeout_ms();
        if self.timeout_ms != timeout_ms {
            self.connection.query_drop(format!("SET {}", timeout_setting(timeout_ms))).await.map_err(classify)?;
            self.timeout_ms = timeout_ms;
        }
        let emit::Statement { mut sql, parameters, is_guarded, .. } =
            emit::statement(request.query, self.dialect, Values::Bound);
        if request.explain {
            sql.insert_str(0, if self.is_mariadb { "EXPLAIN FORMAT=JSON " } else { "EXPLAIN FORMAT=TREE " });
        }
        let parameters: Vec<_> = parameters.into_iter().map(values::parameter).collect();
        let parameters = if parameters.is_empty() { Params::Empty } else { Params::Positional(parameters) };
        let mut may_cut_recursion = self.is_mariadb && sql.contains("WITH RECURSIVE ");
        // A cut is told by a warning, and whether that is lost among others can depend on what a hidden row raises.
        if may_cut_recursion && is_guarded {
            sql.insert_str(0, "SET STATEMENT max_recursive_iterations = 4294967295 FOR ");
            may_cut_recursion = false;
        }
        let statement = self.prepared(sql).await?;
        let mut rows = self.connection.exec_iter(statement, parameters).await.map_err(classify)?;
        let (mut text, mut count, mut is_wanted) = (String::new(), 0, true);
        // Rows that the sink does not want are still read, up to the query's own LIMIT, since warnings come last.
        while let Some(row) = rows.next().await.map_err(classify)? {
            count += 1;
            if count > request.bounds.rows {
                self.busy = true;
                return Ok(());
            }
            for (at, column) in row.columns_ref().iter().enumerate().filter(|_| is_wanted) {
                sink.cell(row.as_ref(at).map_or(Cell::Null, |value| values::cell(value, column, &mut text)));
            }
            is_wanted = is_wanted && sink.end_row();
        }
        self.check_warnings(may_cut_recursion).await
    }

    async fn check_warnings(&mut self, may_cut_recursion: bool) -> Result<()> {
        let raised = usize::from(self.connection.get_warnings());
        if raised == 0 {
            return Ok(());
        }
        let kept: Vec<Row> = self.connection.query("SHOW WARNINGS").await.map_err(classify)?;
        if may_cut_recursion && raised > kept.len() {
            return Err(Error::new(
                Fault::Recursion,
                "MariaDB dropped warnings, one of which may say that it cut the recursion",
            ));
        }
        kept.iter().find_map(|row| spoils_answer(Fields(row).text(1).parse().ok()?)).map_or(Ok(()), Err)
    }
}
