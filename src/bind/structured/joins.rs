//! The joins and subqueries that paths need.

use datagate_core::catalog::Kind;
use datagate_core::dialect::Idiom;
use datagate_core::tree::{Body, Comparison, Expr, Join, JoinKind, Output, Query, Select, Source, SourceId};

use super::condition::exactly;
use super::operand::Operand;
use super::path::Path;
use crate::bind::Ids;
use crate::policy::{Link, Schema};
use crate::reply::{Refusal, Result};

/// A table in the statement.
#[derive(Clone, Copy)]
pub struct Place {
    pub table: usize,
    pub source: SourceId,
}

/// One SELECT's FROM clause, which grows a left join for each key that is followed.
pub struct FromClause<'s> {
    schema: &'s Schema,
    pub root: Place,
    joins: Vec<(Place, &'s Link, Place)>,
    /// A row filter has no FROM clause of its own to add to, and compares text keys byte by byte.
    is_row_filter: bool,
}

impl<'s> FromClause<'s> {
    pub fn new(schema: &'s Schema, root: Place, is_row_filter: bool) -> Self {
        Self { schema, root, joins: vec![], is_row_filter }
    }

    pub fn source(&self) -> Source {
        let reference = |place: Place| self.schema.reference(place.table, place.source);
        self.joins.iter().fold(reference(self.root), |left, &(from, link, to)| {
            Source::Join(Box::new(Join {
                kind: JoinKind::Left,
                left,
                right: reference(to),
                on: Expr::all(self.key_equalities(from, link, to)),
            }))
        })
    }

    fn key_equalities(&self, from: Place, link: &Link, to: Place) -> Vec<Expr> {
        let read = |place: Place, position: &usize| {
            let table = self.schema.table(place.table);
            table.at(*position).map(|column| Operand::column(table, place.source, column))
        };
        let equalities = |(theirs, ours)| {
            let Some((theirs, ours)) = read(to, theirs).zip(read(from, ours)) else { return vec![Expr::never()] };
            let exact = (self.is_row_filter && ours.kind == Kind::Text)
                .then(|| exactly(theirs.text()).compare(Comparison::Equal, exactly(ours.text())));
            std::iter::once(theirs.expr.compare(Comparison::Equal, ours.expr)).chain(exact).collect()
        };
        link.other_columns.iter().zip(&link.columns).flat_map(equalities).collect()
    }

    fn join(&mut self, from: Place, link: &'s Link, ids: &mut Ids) -> Place {
        let known =
            self.joins.iter().find(|(start, known, _)| start.source == from.source && std::ptr::eq(*known, link));
        known.map(|(.., to)| *to).unwrap_or_else(|| {
            let to = Place { table: link.other, source: ids.source() };
            self.joins.push((from, link, to));
            to
        })
    }

    /// The value at the end of a path of keys that each lead to one row.
    pub fn value(&mut self, path: &Path<'s>, ids: &mut Ids) -> Result<Operand<'s>> {
        let place = path.steps.iter().fold(self.root, |place, link| self.join(place, link, ids));
        self.operand(place, path)
    }

    fn operand(&self, place: Place, path: &Path<'s>) -> Result<Operand<'s>> {
        let column = path.column.ok_or_else(|| Refusal::invalid("The path must end at a column."))?;
        let mut operand = Operand::column(self.schema.table(place.table), place.source, column);
        operand.nullable |= !path.steps.is_empty();
        if !path.json_keys.is_empty() {
            let dialect = self.schema.tables.dialect;
            // A row filter reads hidden rows, so it must not fail on one that is not JSON.
            let document = match self.is_row_filter {
                true if operand.kind != Kind::Json && !dialect.semantics().values.can_test_for_json => {
                    return Err(Refusal::invalid("The column does not hold JSON.").at("column"));
                }
                true => Expr::Idiom(Idiom::ValidJson, vec![operand.expr]),
                false => operand.expr,
            };
            let inside =
                |idiom| Expr::Idiom(idiom, vec![document.clone(), Expr::text(dialect.json_path(&path.json_keys))]);
            let inside_json = Some([Idiom::JsonNumber, Idiom::JsonText].map(inside));
            operand =
                Operand { expr: inside(Idiom::JsonValue), kind: Kind::Json, nullable: true, inside_json, ..operand };
        }
        Ok(operand)
    }

    /// A test at the end of a path. Without one, whether the path leads to any row.
    pub fn condition(
        &mut self,
        path: &Path<'s>,
        ids: &mut Ids,
        test: Option<&dyn Fn(Operand<'s>) -> Result<Expr>>,
    ) -> Result<Expr> {
        Ok(self.follow(self.root, &path.steps, path, ids, test)?.unwrap_or_else(Expr::never))
    }

    fn follow(
        &mut self,
        place: Place,
        steps: &[&'s Link],
        path: &Path<'s>,
        ids: &mut Ids,
        test: Option<&dyn Fn(Operand<'s>) -> Result<Expr>>,
    ) -> Result<Option<Expr>> {
        let Some((link, rest)) = steps.split_first() else {
            return test.map(|test| test(self.operand(place, path)?)).transpose();
        };
        if link.is_unique && !self.is_row_filter && test.is_some() {
            let next = self.join(place, link, ids);
            return self.follow(next, rest, path, ids, test);
        }
        let mut inner = Self::new(self.schema, Place { table: link.other, source: ids.source() }, self.is_row_filter);
        let mut conditions = self.key_equalities(place, link, inner.root);
        let further = inner.follow(inner.root, rest, path, ids, test)?;
        let mut from = vec![inner.source()];
        // MariaDB turns only one level of EXISTS into a join.
        if let Some(Expr::Exists(query)) = &further
            && let Body::Select(select) = &query.body
        {
            from.extend(select.from.clone());
            conditions.extend(select.filter.clone());
        } else {
            conditions.extend(further);
        }
        let outputs = vec![Output { expr: Expr::integer(1), field: ids.field() }];
        let select = Select { outputs, from, filter: Expr::all(conditions), ..Select::default() };
        Ok(Some(Expr::Exists(Box::new(Query::from(select)))))
    }
}
