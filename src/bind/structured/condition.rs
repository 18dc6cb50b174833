//! One operator applied to one column, aggregate or JSON value.

use datagate_core::catalog::Kind;
use datagate_core::dialect::Idiom;
use datagate_core::tree::{Comparison, Expr, Value};

use super::Operator;
use super::operand::Operand;
use crate::bind::input::LONGEST_LIST;
use crate::bind::values::{Target, bare_date, is_date, plain_number};
use crate::policy::Schema;
use crate::reply::{Refusal, Result};

/// The place of a refusal that a value caused, and not the column or the operator.
pub const AT_VALUE: &str = "value";
const MOST_WORDS: usize = 64;
/// Each whole day becomes a range, and SQLite nests a chain of ORs.
const MOST_DAYS: usize = LONGEST_LIST / 2;

pub struct Tester<'s> {
    pub schema: &'s Schema,
    /// Text is compared byte by byte, as a row filter needs.
    pub exact: bool,
}

/// A pattern that finds the text anywhere, taking its wildcards literally.
fn substring_pattern(text: &str) -> Expr {
    let escaped = text
        .chars()
        .flat_map(|character| matches!(character, '%' | '_' | '\\').then_some('\\').into_iter().chain([character]));
    Expr::Bound(Value::Text(format!("%{}%", escaped.collect::<String>())))
}

pub fn exactly(text: Expr) -> Expr {
    Expr::Idiom(Idiom::Exact, vec![text])
}

pub fn contains_ignoring_case(operand: &Operand<'_>, text: &str) -> Expr {
    Expr::Idiom(Idiom::LikeIgnoringCase, vec![operand.scalar(false).text(), substring_pattern(text)])
}

pub fn check_allowed(operand: &Operand<'_>, operator: Operator) -> Result<()> {
    let Some(allowed) = operand.operators.filter(|_| !operand.allows(operator)) else { return Ok(()) };
    let names: Vec<_> = allowed.iter().map(|operator| operator.name()).collect();
    let hint = if names.is_empty() {
        "It cannot be filtered on.".to_owned()
    } else {
        format!("It allows: {}.", names.join(", "))
    };
    Err(Refusal::denied("The policy does not allow this operator on this column.").hint(hint))
}

impl Tester<'_> {
    /// There are as many values as the operator takes.
    pub fn test(&self, operand: &Operand<'_>, operator: Operator, values: &[String]) -> Result<Expr> {
        check_allowed(operand, operator).map_err(|refusal| refusal.at("operator"))?;
        // SQLite has no date type, so in a text column that is compared with dates, what looks like one is one.
        let compares_values = match operator {
            Operator::Like | Operator::Ilike | Operator::Contains | Operator::FullText => false,
            Operator::Equals | Operator::NotEquals | Operator::In | Operator::NotIn => !self.exact,
            _ => true,
        };
        let holds_dates =
            compares_values && self.has_untyped_dates() && matches!(operand.kind, Kind::Text | Kind::Untyped);
        let test =
            |operand: &Operand<'_>| self.apply(operand, operator, values).map_err(|refusal| refusal.at(AT_VALUE));
        if !holds_dates || values.is_empty() || !values.iter().all(|value| is_date(value)) {
            return test(operand);
        }
        let as_date = test(&Operand { kind: Kind::Timestamp, ..operand.clone() })?;
        let arms = vec![(Expr::Idiom(Idiom::IsInstant, vec![operand.expr.clone()]), as_date)];
        Ok(Expr::Case { operand: None, arms, otherwise: Some(Box::new(test(operand)?)) })
    }

    fn has_untyped_dates(&self) -> bool {
        self.schema.semantics().values.has_untyped_dates
    }

    fn apply(&self, operand: &Operand<'_>, operator: Operator, values: &[String]) -> Result<Expr> {
        let comparison = match operator {
            Operator::IsNull | Operator::IsNotNull => {
                return Ok(
                    Expr::IsNull(Box::new(operand.scalar(false).expr)).negated_if(operator == Operator::IsNotNull)
                );
            }
            Operator::Exists | Operator::NotExists => {
                return Err(Refusal::invalid("exists and not_exists take a related table.").at("operator"));
            }
            Operator::Contains if operand.kind == Kind::Json => return self.json_contains(operand, &values[0]),
            Operator::Like | Operator::Ilike | Operator::Contains | Operator::FullText => {
                return self.matches(&operand.scalar(false), operator, &values[0]);
            }
            _ if operand.kind == Kind::Json && operand.inside_json.is_none() => {
                return Err(Refusal::invalid("A whole JSON value cannot be compared.")
                    .hint("Compare a value inside it: column->key.")
                    .at("column"));
            }
            Operator::Equals | Operator::In => return self.one_of(operand, values),
            Operator::NotEquals | Operator::NotIn => return Ok(self.one_of(operand, values)?.negated_if(true)),
            Operator::Between => {
                let operand = operand.scalar(values.iter().all(|value| plain_number(value).is_some()));
                let ends = [
                    self.compare(&operand, Comparison::GreaterOrEqual, &values[0])?,
                    self.compare(&operand, Comparison::LessOrEqual, &values[1])?,
                ];
                return Ok(Expr::And(ends.into()));
            }
            Operator::LessThan => Comparison::Less,
            Operator::LessThanOrEqual => Comparison::LessOrEqual,
            Operator::GreaterThan => Comparison::Greater,
            Operator::GreaterThanOrEqual => Comparison::GreaterOrEqual,
        };
        self.compare(&operand.scalar(plain_number(&values[0]).is_some()), comparison, &values[0])
    }

    fn value(&self, operand: &Operand<'_>, text: &str) -> Result<Expr> {
        let value =
            Target { kind: operand.kind, enum_values: operand.enum_values, rules: &self.schema.semantics().values }
                .convert(text)?;
        Ok(self.comparable(operand.kind, Expr::Bound(value)))
    }

    fn comparable(&self, kind: Kind, expr: Expr) -> Expr {
        if (kind.is_dated() || kind == Kind::Time) && self.has_untyped_dates() {
            Expr::Idiom(Idiom::Instant, vec![expr])
        } else {
            expr
        }
    }

    /// The day that a bare date means, when the column can hold times of day.
    fn whole_day(&self, operand: &Operand<'_>, text: &str) -> Option<jiff::civil::Date> {
        let holds_times = operand.kind.is_dated() && (operand.kind != Kind::Date || self.has_untyped_dates());
        bare_date(text).filter(|_| holds_times)
    }

    fn compare(&self, operand: &Operand<'_>, comparison: Comparison, text: &str) -> Result<Expr> {
        if self.exact && operand.kind == Kind::Text {
            return Ok(exactly(operand.text()).compare(comparison, exactly(self.value(operand, text)?)));
        }
        if let Some(number) = plain_number(text).filter(|_| operand.kind == Kind::Untyped) {
            return Ok(operand
                .expr
                .clone()
                .compare(comparison, Expr::Idiom(Idiom::AsLooseNumber, vec![Expr::Bound(number)])));
        }
        let left = self.comparable(operand.kind, operand.expr.clone());
        let (comparison, text) = match (self.whole_day(operand, text).map(|day| day.tomorrow()), comparison) {
            (Some(Ok(next)), Comparison::LessOrEqual) => (Comparison::Less, next.to_string()),
            (Some(Ok(next)), Comparison::Greater) => (Comparison::GreaterOrEqual, next.to_string()),
            (Some(Err(_)), Comparison::LessOrEqual | Comparison::Greater) => {
                (comparison, format!("{text} 23:59:59.999999"))
            }
            _ => (comparison, text.to_owned()),
        };
        Ok(left.compare(comparison, self.value(operand, &text)?))
    }

    fn one_of(&self, operand: &Operand<'_>, values: &[String]) -> Result<Expr> {
        let list = |left: Expr, mut items: Vec<Expr>| match items.len() {
            1 => left.compare(Comparison::Equal, items.remove(0)),
            _ => Expr::InList(Box::new(left), items),
        };
        let (scalar, mut options) = (operand.scalar(false), vec![]);
        let (days, points): (Vec<_>, Vec<_>) =
            values.iter().partition(|value| self.whole_day(operand, value).is_some());
        if days.len() > MOST_DAYS {
            return Err(Refusal::invalid("The list holds more than 500 dates.").hint("Use between."));
        }
        for day in days {
            options.push(Expr::And(vec![
                self.compare(operand, Comparison::GreaterOrEqual, day)?,
                self.compare(operand, Comparison::LessOrEqual, day)?,
            ]));
        }
        let as_written = || points.iter().map(|text| Expr::Bound(Value::Text((*text).clone())));
        let mut items = points.iter().map(|text| self.value(&scalar, text)).collect::<Result<Vec<_>>>()?;
        if operand.kind == Kind::Untyped {
            // Such a column can hold 7 or '7'.
            items.extend(
                as_written().zip(&points).filter(|(_, text)| plain_number(text).is_some()).map(|(item, _)| item),
            );
        }
        if !items.is_empty() {
            let mut found = list(self.comparable(operand.kind, scalar.expr.clone()), items);
            if self.exact && scalar.kind.is_text() {
                // The plain comparison stays, because an index can serve it.
                found = Expr::And(vec![found, list(exactly(scalar.text()), as_written().map(exactly).collect())]);
            }
            options.push(found);
        }
        let numbers: Vec<_> = operand
            .inside_json
            .iter()
            .flat_map(|_| values)
            .filter_map(|text| plain_number(text))
            .map(Expr::Bound)
            .collect();
        if !numbers.is_empty() {
            // 5 and 5.0 are one number. For any other value this must be false, not NULL, or negating it would lose rows.
            options.push(Expr::Postfix(Box::new(list(operand.scalar(true).expr, numbers)), "IS TRUE"));
        }
        Ok(Expr::any(options).unwrap_or_else(Expr::never))
    }

    /// An item of an array; in any other JSON, a substring.
    fn json_contains(&self, operand: &Operand<'_>, text: &str) -> Result<Expr> {
        let is_bare = plain_number(text).is_some() || matches!(text, "true" | "false");
        let spellings = [Some(serde_json::Value::from(text).to_string()), is_bare.then(|| text.to_owned())];
        let has =
            |item: String| Expr::Idiom(Idiom::JsonContains, vec![operand.expr.clone(), Expr::Bound(Value::Text(item))]);
        let arms = Expr::any(spellings.into_iter().flatten().map(has).collect())
            .map(|found| (Expr::Idiom(Idiom::IsJsonArray, vec![operand.expr.clone()]), found));
        let otherwise = Some(Box::new(self.matches(&operand.scalar(false), Operator::Contains, text)?));
        Ok(Expr::Case { operand: None, arms: Vec::from_iter(arms), otherwise })
    }

    fn matches(&self, operand: &Operand<'_>, operator: Operator, text: &str) -> Result<Expr> {
        let like = if self.exact { Idiom::LikeExactly } else { Idiom::Like };
        let bound = |text: &str| Expr::Bound(Value::Text(text.to_owned()));
        Ok(match operator {
            _ if operand.kind == Kind::Bytes => {
                return Err(Refusal::invalid("A binary column cannot be matched as text.").at("operator"));
            }
            Operator::Contains if operand.kind == Kind::Array => {
                // The engine would drop the time of a date or the offset of a timestamp, and take its own zone for UTC.
                let item = if let Expr::Column(read) = &operand.expr { read.column().data_type.item } else { None };
                let dated = item
                    .filter(|item| item.is_dated())
                    .map(|kind| self.value(&Operand { kind, ..operand.clone() }, text));
                Expr::Idiom(Idiom::ArrayContains, vec![operand.expr.clone(), dated.unwrap_or_else(|| Ok(bound(text)))?])
            }
            Operator::Contains => Expr::Idiom(like, vec![operand.text(), substring_pattern(text)]),
            Operator::FullText => {
                let words: Vec<_> = text
                    .split(|character: char| !character.is_alphanumeric())
                    .filter(|word| !word.is_empty())
                    .collect();
                if words.is_empty() || words.len() > MOST_WORDS {
                    return Err(Refusal::invalid("full_text takes from 1 to 64 words."));
                }
                if !self.schema.tables.dialect.spelling().has_full_text {
                    return Ok(Expr::And(
                        words
                            .into_iter()
                            .map(|word| Expr::Idiom(Idiom::HasWord, vec![operand.text(), bound(word)]))
                            .collect(),
                    ));
                }
                let configured = self.schema.rules.text_search_config.as_deref();
                if let Expr::Column(read) = &operand.expr
                    && !read.masked
                    && self.schema.semantics().values.search_vector_type == Some(&read.column().data_type.name)
                {
                    let configuration = configured.map_or(Expr::Literal(Value::Null), Expr::text);
                    return Ok(Expr::Idiom(
                        Idiom::VectorMatches,
                        vec![operand.expr.clone(), bound(text), configuration],
                    ));
                }
                Expr::Idiom(
                    Idiom::FullText,
                    vec![operand.text(), bound(text), Expr::text(configured.unwrap_or("simple"))],
                )
            }
            _ if (text.len() - text.trim_end_matches('\\').len()) % 2 == 1 => {
                return Err(Refusal::invalid("The pattern ends in a backslash, which escapes nothing.")
                    .hint(r"Write \\ for a backslash."));
            }
            Operator::Ilike => Expr::Idiom(Idiom::LikeIgnoringCase, vec![operand.text(), bound(text)]),
            _ => Expr::Idiom(like, vec![operand.text(), bound(text)]),
        })
    }
}

/// All the conditions must hold, except that of those marked `any` one is enough.
pub fn combine(conditions: impl IntoIterator<Item = (Expr, bool)>) -> Vec<Expr> {
    let (any, all): (Vec<_>, Vec<_>) = conditions.into_iter().partition(|(_, any)| *any);
    let any = Expr::any(any.into_iter().map(|(condition, _)| condition).collect());
    all.into_iter().map(|(condition, _)| condition).chain(any).collect()
}
