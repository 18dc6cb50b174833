//! The FROM clause.

use super::stalls;
use super::writer::Writer;
use crate::catalog::Table;
use crate::tree::{CastType, Expr, Field, Guarded, Join, JoinKind, JsonColumn, Source, SourceId};

impl<'q> Writer<'q> {
    pub fn source(&mut self, source: &'q Source) {
        match source {
            Source::Table(reference) => {
                match &reference.guard {
                    Some(guarded) => self.guarded(&reference.table, guarded),
                    None => self.table_name(&reference.table),
                }
                self.aliased(reference.id);
            }
            Source::Cte { cte, id } => {
                self.source_id(*cte);
                self.aliased(*id);
            }
            Source::Derived { query, lateral, id } => {
                self.words_if(*lateral, "LATERAL ");
                self.subquery(query);
                self.aliased(*id);
            }
            Source::Values { rows, fields, id } => {
                self.values(rows, fields);
                self.aliased(*id);
            }
            Source::Function { calls, record, fields, ordinality, id } => {
                self.table_function(calls, record);
                self.words_if(*ordinality, " WITH ORDINALITY");
                self.aliased(*id);
                if matches!(fields.first(), Some(Field::Generated(_))) {
                    self.field_list(fields);
                }
            }
            Source::JsonTable { document, path, columns, id } => {
                self.json_table(document, path, columns);
                self.aliased(*id);
            }
            Source::Join(join) => self.join(join),
        }
    }

    fn aliased(&mut self, id: SourceId) {
        self.words(" AS ");
        self.source_id(id);
    }

    fn table_name(&mut self, table: &Table) {
        self.may_stall |= stalls::in_table(table);
        self.identifier(&table.name.schema);
        self.words(".");
        self.identifier(&table.name.name);
    }

    fn guarded(&mut self, table: &Table, guarded: &'q Guarded) {
        self.is_guarded = true;
        self.words("(SELECT ");
        self.words_if(guarded.columns.is_empty(), "1 AS dgc0");
        self.separated(&guarded.columns, ", ", |writer, &position| {
            let name = &table.columns[position].name;
            match guarded.guard.mask(position) {
                Some(mask) => writer.expr(mask),
                None => writer.column(SourceId::GUARDED, name),
            }
            writer.words(" AS ");
            writer.identifier(name);
        });
        self.words(" FROM ");
        self.table_name(table);
        self.aliased(SourceId::GUARDED);
        for (at, condition) in guarded.guard.row_filter.iter().chain(&guarded.copied).enumerate() {
            self.words(if at == 0 { " WHERE " } else { " AND " });
            self.expr(condition);
        }
        self.words_if(guarded.fenced, self.spelling.fence);
        self.words(")");
    }

    /// A CTE is the one way to name the columns of VALUES that every engine has.
    fn values(&mut self, rows: &'q [Vec<Expr>], fields: &[Field]) {
        self.words("(WITH dgv");
        self.field_list(fields);
        self.words(" AS (VALUES ");
        self.separated(rows, ", ", |writer, row| {
            writer.words(writer.spelling.row_keyword);
            writer.enclosed("(", row, ")");
        });
        self.words(") SELECT * FROM dgv)");
    }

    fn field_list(&mut self, fields: &[Field]) {
        self.words(" (");
        self.separated(fields, ", ", |writer, field| writer.field(*field));
        self.words(")");
    }

    fn table_function(&mut self, calls: &'q [Expr], record: &[(String, CastType)]) {
        match (calls, record) {
            ([call], []) => self.expr(call),
            (_, []) => self.enclosed("ROWS FROM (", calls, ")"),
            _ => {
                self.enclosed("ROWS FROM (", calls, " AS (");
                self.separated(record, ", ", |writer, (name, cast)| {
                    writer.label(name);
                    writer.words(" ");
                    writer.cast_type(cast);
                });
                self.words("))");
            }
        }
    }

    fn json_table(&mut self, document: &'q Expr, path: &str, columns: &'q [JsonColumn]) {
        self.words("JSON_TABLE(");
        self.expr(document);
        self.words(", ");
        self.string(path);
        self.words(" COLUMNS (");
        self.separated(columns, ", ", |writer, column| {
            writer.field(column.field);
            let Some((cast, path)) = &column.value else { return writer.words(" FOR ORDINALITY") };
            writer.words(" ");
            writer.cast_type(cast);
            writer.words(" PATH ");
            writer.string(path);
        });
        self.words("))");
    }

    fn join(&mut self, join: &'q Join) {
        self.source(&join.left);
        self.words(match join.kind {
            JoinKind::Inner => " JOIN ",
            JoinKind::Left => " LEFT JOIN ",
            JoinKind::Right => " RIGHT JOIN ",
            JoinKind::Full => " FULL JOIN ",
            JoinKind::Cross => " CROSS JOIN ",
        });
        let nested = matches!(join.right, Source::Join(_));
        self.words_if(nested, "(");
        self.source(&join.right);
        self.words_if(nested, ")");
        self.clause(" ON ", &join.on);
    }
}
