//! The entries of a FROM clause: tables, CTEs and subqueries.

use std::rc::Rc;

use datagate_core::catalog::Name;
use datagate_core::semantics::Case;
use datagate_core::tree::{Source, SourceId};
use sqlparser::ast::{self, Ident, TableFactor};

use super::join::Late;
use super::scope::{Item, Names, Relation};
use super::{Binder, refuse_if, unsupported};
use crate::reply::{Refusal, Result, suggest};

pub type Entry<'a> = (Source, Names<'a>);

impl<'a> Binder<'a> {
    /// The scope holds the entries to the left, which only LATERAL and functions may see.
    pub(super) fn factor(&mut self, factor: &'a TableFactor, late: &mut Late<'a>) -> Result<Entry<'a>> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                let parts = self.parts(name)?;
                refuse_if(sample.is_some(), "TABLESAMPLE", "Use ORDER BY random() with a LIMIT.")?;
                refuse_if(!index_directives.is_empty() || !with_hints.is_empty(), "index hints", "Leave them out.")?;
                refuse_if(
                    !partitions.is_empty() || inheritance.is_some(),
                    "PARTITION and ONLY",
                    "Filter on the partition key.",
                )?;
                refuse_if(version.is_some() || json_path.is_some(), "versions and paths after a table", "")?;
                match args {
                    None if !with_ordinality => self.table(&parts, alias.as_ref()),
                    Some(ast::TableFunctionArgs { args, settings: None }) => {
                        self.table_function(name, args, *with_ordinality, alias.as_ref())
                    }
                    _ => Err(unsupported("these options after a table", "")),
                }
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse_if(sample.is_some(), "TABLESAMPLE", "Use ORDER BY random() with a LIMIT.")?;
                let to_the_left = (!lateral).then(|| std::mem::take(&mut self.scope().names));
                let (query, columns) = self.query(subquery, None)?;
                if let Some(names) = to_the_left {
                    self.scope().names = names;
                }
                let id = self.ids.source();
                let names = self.derived_names(id, &columns, alias.as_ref(), None)?;
                Ok((Source::Derived { query: Box::new(query), lateral: *lateral, id }, names))
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                refuse_if(alias.is_some(), "an alias for a join in parentheses", "Use a subquery.")?;
                self.nested(|binder| binder.joined(None, table_with_joins, late))
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                self.table_function(name, args, *with_ordinality, alias.as_ref())
            }
            TableFactor::UNNEST { alias, array_exprs, with_offset, with_offset_alias, with_ordinality } => {
                refuse_if(*with_offset || with_offset_alias.is_some(), "WITH OFFSET", "Use WITH ORDINALITY.")?;
                self.unnest(array_exprs, *with_ordinality, alias.as_ref())
            }
            TableFactor::JsonTable { json_expr, json_path, columns, alias } => {
                self.json_table(json_expr, json_path, columns, alias.as_ref())
            }
            TableFactor::Pivot { .. } | TableFactor::Unpivot { .. } | TableFactor::UnpivotExpr { .. } => {
                Err(unsupported("PIVOT and UNPIVOT", "Use CASE in aggregates."))
            }
            TableFactor::TableFunction { .. }
            | TableFactor::OpenJsonTable { .. }
            | TableFactor::MatchRecognize { .. }
            | TableFactor::XmlTable { .. }
            | TableFactor::SemanticView { .. } => Err(unsupported("this kind of table expression", "")),
        }
    }

    pub(super) fn table(&mut self, parts: &[&'a Ident], alias: Option<&'a ast::TableAlias>) -> Result<Entry<'a>> {
        let (schema, ident) = match parts {
            [name] => (None, *name),
            [schema, name] => (Some(self.fold(schema)), *name),
            _ => return Err(unsupported("a database's name before a table", "Write schema.table.")),
        };
        let (name, id) = (self.fold(ident), self.ids.source());
        if let Some(cte) = self.ctes.iter().rev().find(|cte| schema.is_none() && self.same(&cte.name, &name)) {
            let hint =
                "Define it before it is used; a recursive one needs a first SELECT that does not use it, then UNION.";
            let columns = cte
                .columns
                .clone()
                .ok_or_else(|| Refusal::invalid("A CTE is used before its columns are known.").hint(hint))?;
            let source = Source::Cte { cte: cte.id, id };
            return Ok((source, self.derived_names(id, &columns, alias, Some(ident))?));
        }
        let tables = &self.schema.tables;
        let Some(at) = tables.resolve(schema.as_deref(), &name, self.semantics.names.case == Case::Lowered) else {
            let label = schema.map_or_else(|| name.to_string(), |schema| format!("{schema}.{name}"));
            return Err(Refusal::no_table(
                &label,
                self.with_quoting_advice(suggest(&label, tables.all().iter().map(|entry| entry.label.as_str()))),
            ));
        };
        let entry = self.schema.table(at);
        let columns = entry.sql_columns().map(|column| {
            let stored = entry.stored(column);
            Item { in_star: !stored.outside_star, ..Item::new((&*stored.name).into(), entry.read(id, column)) }
        });
        let names = self.names(id, columns.collect(), alias, Some(ident), Some(&entry.table.name))?;
        Ok((self.schema.reference(at, id), names))
    }

    fn derived_names(
        &mut self,
        id: SourceId,
        outputs: &[Item<'a>],
        alias: Option<&'a ast::TableAlias>,
        name: Option<&'a Ident>,
    ) -> Result<Names<'a>> {
        let mut columns: Vec<_> = outputs.iter().map(|output| output.seen_through(id)).collect();
        if self.semantics.names.first_match_wins {
            // The engine renames a subquery's repeated columns, so the name means the first.
            let mut seen = std::collections::HashMap::new();
            for column in &mut columns {
                let repeats =
                    *seen.entry(column.name.to_ascii_lowercase()).and_modify(|count| *count += 1).or_insert(0);
                if repeats > 0 {
                    column.name = format!("{}:{repeats}", column.name).into();
                }
            }
        }
        self.names(id, columns, alias, name, None)
    }

    /// Without an alias, a source goes by `name`.
    pub(super) fn names(
        &mut self,
        id: SourceId,
        mut columns: Vec<Item<'a>>,
        alias: Option<&'a ast::TableAlias>,
        name: Option<&'a Ident>,
        table: Option<&'a Name>,
    ) -> Result<Names<'a>> {
        self.spend(columns.iter().map(Item::weight).sum())?;
        if let Some(ast::TableAlias { explicit: _, name: _, columns: renamed, at }) = alias {
            refuse_if(at.is_some(), "AT after an alias", "")?;
            self.rename(&mut columns, renamed)?;
        }
        let alias = alias.map(|alias| &alias.name).or(name).map(|name| self.fold(name));
        Ok(Names::of(Relation {
            alias,
            table,
            id,
            columns: columns.into_iter().map(Rc::new).collect(),
            is_scalar: false,
        }))
    }
}
