//! Queries and their clauses.

use super::stalls;
use super::writer::Writer;
use crate::tree::{Body, Cte, Distinct, Expr, List, Ordering, Output, Query, Select, SetOperator};

impl<'q> Writer<'q> {
    pub fn query(&mut self, query: &'q Query) {
        if !query.with.is_empty() {
            self.words(if query.recursive { "WITH RECURSIVE " } else { "WITH " });
            self.separated(&query.with, ", ", Self::cte);
            self.words(" ");
        }
        self.body(&query.body);
        self.order_by(" ORDER BY ", &query.order_by, query.body.outputs());
        if query.with_ties {
            self.clause(" OFFSET ", &query.offset);
            self.words_if(query.offset.is_some(), " ROWS");
            self.clause(" FETCH FIRST ", &query.limit);
            return self.words(" ROWS WITH TIES");
        }
        self.clause(" LIMIT ", &query.limit);
        if query.limit.is_none() && query.offset.is_some() {
            self.words(" LIMIT ");
            self.words(self.spelling.no_limit);
        }
        self.clause(" OFFSET ", &query.offset);
    }

    pub fn subquery(&mut self, query: &'q Query) {
        self.words("(");
        self.query(query);
        self.words(")");
    }

    pub fn clause(&mut self, keyword: &'static str, expr: &'q Option<Expr>) {
        if let Some(expr) = expr {
            self.words(keyword);
            self.expr(expr);
        }
    }

    fn cte(&mut self, cte: &'q Cte) {
        self.source_id(cte.id);
        self.words(match cte.materialized {
            None => " AS ",
            Some(true) => " AS MATERIALIZED ",
            Some(false) => " AS NOT MATERIALIZED ",
        });
        self.subquery(&cte.query);
    }

    fn body(&mut self, body: &'q Body) {
        match body {
            Body::Select(select) => self.select(select),
            Body::Nested(query) => self.subquery(query),
            Body::Chain(first, rest) => {
                let compares = |at: usize| {
                    rest.get(at).is_some_and(|(operator, _)| !matches!(operator, SetOperator::Union { .. }))
                };
                self.operand(first, compares(0));
                for (at, (operator, body)) in rest.iter().enumerate() {
                    let (words, all) = match *operator {
                        SetOperator::Union { all } => (" UNION ", all),
                        SetOperator::Intersect { all } => (" INTERSECT ", all),
                        SetOperator::Except { all } => (" EXCEPT ", all),
                    };
                    self.words(words);
                    self.words_if(all, "ALL ");
                    self.operand(body, compares(at) || compares(at + 1));
                }
            }
        }
    }

    fn operand(&mut self, body: &'q Body, is_compared: bool) {
        if !(is_compared && self.spelling.compares_only_nullable_sets) {
            return self.body(body);
        }
        self.words("(");
        self.body(body);
        self.words(" UNION ALL SELECT ");
        self.separated(body.outputs(), ", ", |writer, _| writer.words("NULL"));
        self.words(self.spelling.empty_from);
        self.words(" WHERE FALSE)");
    }

    fn select(&mut self, select: &'q Select) {
        self.has_grouping_sets |= select
            .group_by
            .iter()
            .any(|key| matches!(key, Expr::List(List::Rollup | List::Cube | List::GroupingSets, _)));
        self.words("SELECT ");
        self.words_if(select.is_never_joined, self.spelling.never_joined);
        match &select.distinct {
            Distinct::No => {}
            Distinct::Rows => self.words("DISTINCT "),
            Distinct::On(keys) => self.enclosed("DISTINCT ON (", keys, ") "),
        }
        self.separated(&select.outputs, ", ", |writer, output| {
            writer.expr(&output.expr);
            writer.words(" AS ");
            writer.field(output.field);
        });
        self.may_stall |= stalls::in_select(select);
        self.words(if select.from.is_empty() { self.spelling.empty_from } else { " FROM " });
        self.separated(&select.from, ", ", Self::source);
        self.clause(" WHERE ", &select.filter);
        if !select.group_by.is_empty() {
            self.enclosed(" GROUP BY ", &select.group_by, if select.with_rollup { " WITH ROLLUP" } else { "" });
        }
        self.clause(" HAVING ", &select.having);
    }

    pub fn order_by(&mut self, keyword: &'static str, orderings: &'q [Ordering], outputs: &'q [Output]) {
        self.words_if(!orderings.is_empty(), keyword);
        self.separated(orderings, ", ", |writer, ordering| writer.ordering(ordering, outputs));
    }

    fn ordering(&mut self, ordering: &'q Ordering, outputs: &'q [Output]) {
        let native = self.spelling.has_nulls_ordering;
        // An engine without NULLS FIRST sorts NULL lowest, which is already right in half of the cases.
        if let Some(first) = ordering.nulls_first.filter(|first| !native && *first == ordering.descending) {
            self.words("(");
            match ordering.key {
                Expr::Ordinal(at) => self.output_in_expression(&outputs[at]),
                _ => self.expr(&ordering.key),
            }
            self.words(if first { " IS NOT NULL), " } else { " IS NULL), " });
        }
        self.expr(&ordering.key);
        self.words_if(ordering.descending, " DESC");
        if let Some(first) = ordering.nulls_first.filter(|_| native) {
            self.words(if first { " NULLS FIRST" } else { " NULLS LAST" });
        }
    }

    /// MariaDB refuses an aggregate's alias inside an expression, and both it and MySQL refuse a repeated group key
    /// that is computed.
    fn output_in_expression(&mut self, output: &'q Output) {
        let is_repeated = output.expr.is_bare_column() || output.expr.holds_aggregate();
        if is_repeated { self.expr(&output.expr) } else { self.field(output.field) }
    }
}
