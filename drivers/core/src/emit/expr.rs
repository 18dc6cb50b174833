//! Expressions. Each is written as one term, so no engine's precedence can regroup it.

use super::stalls;
use super::writer::Writer;
use crate::grammar::Class;
use crate::tree::{Call, Callee, CastType, ColumnRef, Expr, FrameBound, List, SourceId, Window};

impl<'q> Writer<'q> {
    pub fn expr(&mut self, expr: &'q Expr) {
        self.may_stall |= stalls::in_expr(expr);
        match expr {
            Expr::Column(reference) => self.column(reference.source, &reference.column().name),
            Expr::Field(source, field) => {
                self.source_id(*source);
                self.words(".");
                self.field(*field);
            }
            Expr::Alias(field) => self.field(*field),
            Expr::Ordinal(at) => self.number(at + 1),
            Expr::Bound(value) => self.bound(value),
            Expr::Parameter(key, value) => self.parameter(*key, value),
            Expr::Literal(value) => self.literal(value),
            Expr::Hexadecimal(bytes) => self.bytes(bytes, ("0x", "")),
            Expr::Keyword(word) => self.words(word),
            Expr::And(conditions) => self.chain(conditions, " AND "),
            Expr::Or(conditions) => self.chain(conditions, " OR "),
            Expr::Not(operand) => self.template("(NOT {0})", &[operand]),
            Expr::IsNull(operand) => self.template("({0} IS NULL)", &[operand]),
            Expr::Compare(left, comparison, right) => self.operation(Some(left), comparison.symbol(), Some(right)),
            Expr::Between(operands) => self.template("({0} BETWEEN {1} AND {2})", &operands.each_ref()),
            Expr::InList(operand, items) => {
                self.template("({0}", &[operand]);
                self.enclosed(" IN (", items, "))");
            }
            Expr::InQuery(operand, query) => {
                self.template("({0} IN ", &[operand]);
                self.subquery(query);
                self.words(")");
            }
            Expr::Prefix(operator, operand) => self.operation(None, operator, Some(operand)),
            Expr::Infix(left, operator, right) => self.operation(Some(left), operator, Some(right)),
            Expr::Postfix(operand, operator) => self.operation(Some(operand), operator, None),
            Expr::Quantified { left, operator, all, right } => {
                self.template("({0} ", &[left]);
                self.words(operator);
                self.words(if *all { " ALL " } else { " ANY " });
                self.template(if matches!(**right, Expr::Subquery(_)) { "{0})" } else { "({0}))" }, &[right]);
            }
            Expr::Exists(query) => {
                self.words("(EXISTS ");
                self.subquery(query);
                self.words(")");
            }
            Expr::Subquery(query) => self.subquery(query),
            Expr::Case { operand, arms, otherwise } => {
                self.words("(CASE");
                operand.iter().for_each(|operand| self.template(" {0}", &[operand]));
                arms.iter().for_each(|(condition, result)| self.template(" WHEN {0} THEN {1}", &[condition, result]));
                otherwise.iter().for_each(|otherwise| self.template(" ELSE {0}", &[otherwise]));
                self.words(" END)");
            }
            Expr::Cast(operand, cast) => {
                self.template("CAST({0} AS ", &[operand]);
                self.cast_type(cast);
                self.words(")");
            }
            Expr::Typed(cast, text) => {
                self.cast_type(cast);
                self.words(" ");
                self.string(text);
            }
            Expr::Interval(amount, unit) => {
                self.template(if unit.is_some() { "INTERVAL {0} " } else { "INTERVAL {0}" }, &[amount]);
                self.words(unit.unwrap_or_default());
            }
            Expr::Collate(operand, collation) => {
                self.template("({0} COLLATE ", &[operand]);
                self.identifier(collation);
                self.words(")");
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list, items) => match list {
                List::Tuple => self.enclosed("(", items, ")"),
                List::Array => self.enclosed("ARRAY[", items, "]"),
                List::Rollup => self.enclosed("ROLLUP (", items, ")"),
                List::Cube => self.enclosed("CUBE (", items, ")"),
                List::GroupingSets => self.enclosed("GROUPING SETS (", items, ")"),
            },
            Expr::Index(array, subscripts) => {
                self.template("(({0})", &[array]);
                self.separated(subscripts, "", Self::expr);
                self.words(")");
            }
            Expr::Record(source, fields) => self.record(*source, fields),
            Expr::Form(form, operands) => self.template(form.template(), &operands.iter().collect::<Vec<_>>()),
            Expr::Idiom(idiom, operands) => {
                self.template(self.dialect.idiom(*idiom), &operands.iter().collect::<Vec<_>>())
            }
        }
    }

    pub fn column(&mut self, source: SourceId, name: &str) {
        self.source_id(source);
        self.words(".");
        self.identifier(name);
    }

    pub fn enclosed(&mut self, open: &'static str, items: &'q [Expr], close: &'static str) {
        self.words(open);
        self.separated(items, ", ", Self::expr);
        self.words(close);
    }

    fn chain(&mut self, conditions: &'q [Expr], operator: &'static str) {
        self.words("(");
        self.separated(conditions, operator, Self::expr);
        self.words(")");
    }

    fn operation(&mut self, left: Option<&'q Expr>, operator: &'static str, right: Option<&'q Expr>) {
        self.words("(");
        left.into_iter().for_each(|left| self.template("{0} ", &[left]));
        self.words(operator);
        right.into_iter().for_each(|right| self.template(" {0}", &[right]));
        self.words(")");
    }

    fn template(&mut self, mut template: &'static str, operands: &[&'q Expr]) {
        while let Some(open) = memchr::memchr(b'{', template.as_bytes()) {
            let operand = match template.as_bytes()[open + 1..] {
                [digit @ b'0'..=b'9', b'}', ..] => operands.get(usize::from(digit - b'0')),
                _ => None,
            };
            let (before, after) = if operand.is_some() { (open, open + 3) } else { (open + 1, open + 1) };
            self.words(&template[..before]);
            operand.into_iter().for_each(|operand| self.expr(operand));
            template = &template[after..];
        }
        self.words(template);
    }

    pub fn cast_type(&mut self, cast: &CastType) {
        match cast {
            CastType::Listed { name, modifiers, .. } => {
                self.words(name);
                self.words_if(!modifiers.is_empty(), "(");
                self.separated(modifiers, ", ", |writer, modifier| writer.number(*modifier));
                self.words_if(!modifiers.is_empty(), ")");
            }
            CastType::OfColumn { data_type, .. } => self.catalog_type(data_type),
        }
        let (CastType::Listed { dimensions, .. } | CastType::OfColumn { dimensions, .. }) = cast;
        (0..*dimensions).for_each(|_| self.words("[]"));
    }

    /// The test keeps the record NULL on the empty side of an outer join, as the source's own row would be.
    fn record(&mut self, source: SourceId, fields: &'q [(String, Expr)]) {
        let is_key = |ColumnRef { source: own, table, position, masked }: &ColumnRef| {
            *own == source && !masked && table.primary_key.contains(position) && table.key_binds_every_row()
        };
        self.words("(CASE WHEN ");
        // Unlike the row of a guard's subquery, a key can be what the query is grouped by. Grouping sets would then blank
        // some of the fields, so there the engine is left to refuse.
        let key = fields.iter().find(|(_, field)| matches!(field, Expr::Column(column) if is_key(column)));
        match key.filter(|_| !self.has_grouping_sets) {
            Some((_, key)) => self.expr(key),
            None => {
                self.source_id(source);
                self.words(".*");
            }
        }
        self.words(" IS DISTINCT FROM NULL THEN (SELECT (dgr.*)::record FROM (SELECT ");
        self.separated(fields, ", ", |writer, (name, value)| {
            writer.template("{0} AS ", &[value]);
            writer.label(name);
        });
        self.words(") AS dgr) END)");
    }

    fn call(&mut self, call: &'q Call) {
        match &call.callee {
            Callee::Listed(function) => {
                self.words_if(
                    !matches!(function.class, Class::Special | Class::Niladic),
                    self.spelling.function_schema,
                );
                self.words(function.name);
            }
            Callee::Allowed(parts) => self.separated(parts.iter(), ".", |writer, part| writer.identifier(part)),
        }
        self.enclosed(if call.distinct { "(DISTINCT " } else { "(" }, &call.arguments, "");
        self.order_by(" ORDER BY ", &call.order_by, &[]);
        if let Some(separator) = &call.separator {
            self.words(" SEPARATOR ");
            self.string(separator);
        }
        self.words(")");
        self.order_by(" WITHIN GROUP (ORDER BY ", &call.within_group, &[]);
        self.words_if(!call.within_group.is_empty(), ")");
        call.filter.iter().for_each(|filter| self.template(" FILTER (WHERE {0})", &[filter]));
        call.over.iter().for_each(|window| self.window(window));
    }

    fn window(&mut self, window: &'q Window) {
        self.words(" OVER (");
        self.enclosed(if window.partition_by.is_empty() { "" } else { "PARTITION BY " }, &window.partition_by, "");
        self.order_by(" ORDER BY ", &window.order_by, &[]);
        if let Some(frame) = &window.frame {
            self.words(" ");
            self.words(frame.units);
            self.words_if(frame.end.is_some(), " BETWEEN");
            self.separated(std::iter::once(&frame.start).chain(&frame.end), " AND", Self::frame_bound);
        }
        self.words(")");
    }

    fn frame_bound(&mut self, bound: &'q FrameBound) {
        self.clause(" ", &bound.distance);
        self.words(" ");
        self.words(bound.words);
    }
}
