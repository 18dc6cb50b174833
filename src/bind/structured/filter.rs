//! A filter as it is written, in a call or in a policy's `row_filter`.

use serde_json::Value;

use crate::bind::input::{self, LONGEST_LIST, Object, is_blank, scalar};
use crate::reply::{Refusal, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equals,
    NotEquals,
    LessThan,
    LessThanOrEqual,
    GreaterThan,
    GreaterThanOrEqual,
    Between,
    Like,
    Ilike,
    Contains,
    FullText,
    In,
    NotIn,
    IsNull,
    IsNotNull,
    Exists,
    NotExists,
}

impl Operator {
    pub const NAMES: [(&'static str, Self); 17] = [
        ("equals", Self::Equals),
        ("not_equals", Self::NotEquals),
        ("less_than", Self::LessThan),
        ("less_than_or_equal", Self::LessThanOrEqual),
        ("greater_than", Self::GreaterThan),
        ("greater_than_or_equal", Self::GreaterThanOrEqual),
        ("between", Self::Between),
        ("like", Self::Like),
        ("ilike", Self::Ilike),
        ("contains", Self::Contains),
        ("full_text", Self::FullText),
        ("in", Self::In),
        ("not_in", Self::NotIn),
        ("is_null", Self::IsNull),
        ("is_not_null", Self::IsNotNull),
        ("exists", Self::Exists),
        ("not_exists", Self::NotExists),
    ];

    pub fn parse(word: &str) -> Result<Self> {
        Ok(match word.trim() {
            "=" | "==" | "eq" => Self::Equals,
            "!=" | "<>" | "ne" | "neq" => Self::NotEquals,
            "<" | "lt" => Self::LessThan,
            "<=" | "lte" => Self::LessThanOrEqual,
            ">" | "gt" => Self::GreaterThan,
            ">=" | "gte" => Self::GreaterThanOrEqual,
            word => return input::choose(&word.replace(' ', "_"), &Self::NAMES),
        })
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, operator)| *operator == self).map_or("", |(name, _)| name)
    }

    /// How many values it takes.
    pub fn arity(self) -> std::ops::RangeInclusive<usize> {
        match self {
            Self::IsNull | Self::IsNotNull | Self::Exists | Self::NotExists => 0..=0,
            Self::Between => 2..=2,
            Self::In | Self::NotIn => 1..=LONGEST_LIST,
            _ => 1..=1,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Filter {
    pub column: String,
    pub operator: Operator,
    pub values: Vec<String>,
    /// In a row filter, the caller's variable that gives the values.
    pub variable: Option<String>,
    /// Of the filters marked so, one is enough.
    pub any: bool,
}

impl Filter {
    pub fn parse(value: Value) -> Result<Self> {
        Self::read(Object::new(value)?, None)
    }

    pub fn parse_rule(value: Value) -> Result<Self> {
        let mut object = Object::new(value)?;
        let variable = object.text("var")?;
        Self::read(object, variable)
    }

    fn read(mut object: Object, variable: Option<String>) -> Result<Self> {
        let given = ["value", "value_to", "values"].map(|key| object.take(key));
        let (column, operator, any) =
            (object.required_text("column"), object.required_text("operator"), object.flag("any"));
        object.finish()?;
        let (column, operator) = (column?, Operator::parse(&operator?).map_err(|refusal| refusal.within("operator"))?);
        let values = operands(operator, given)?;
        let expected = if variable.is_some() { 0..=0 } else { operator.arity() };
        if !expected.contains(&values.len()) || (variable.is_some() && operator.arity() == (0..=0)) {
            let hint = match operator.arity().end() {
                0 => "It takes no value.",
                1 => "It takes `value`.",
                2 => "It takes `value` and `value_to`.",
                _ => "It takes `values`, a list that is not empty.",
            };
            return Err(Refusal::invalid("The operator is given too few or too many values.").hint(hint).at("value"));
        }
        Ok(Self { column, operator, values, variable, any: any? })
    }
}

/// An empty text is a real operand where the operator needs one, and filler anywhere else.
fn operands(operator: Operator, [value, value_to, values]: [Option<Value>; 3]) -> Result<Vec<String>> {
    let filled = |value: Option<Value>| value.filter(|value| !is_blank(value));
    let list = |key: &'static str, value: Option<Value>| {
        let items =
            value.map(|value| input::items(value, LONGEST_LIST)).transpose().map_err(|refusal| refusal.within(key))?;
        input::each(key, items.unwrap_or_default(), scalar)
    };
    let one =
        |key: &'static str, value: Option<Value>| value.map(scalar).transpose().map_err(|refusal| refusal.within(key));
    let (mut operands, value_to) = (
        list("values", filled(values))?,
        one("value_to", value_to.filter(|end| !is_blank(end) || (operator == Operator::Between && end == "null")))?,
    );
    let is_surplus = match operator.arity().end() {
        0 => {
            operands.extend(one("value", filled(value).filter(|value| value != true && value != "true"))?);
            false
        }
        1 => {
            operands.extend(one("value", if operands.is_empty() { value } else { filled(value) })?);
            value_to.is_some()
        }
        2 if value_to.is_some() => {
            let is_surplus = !operands.is_empty();
            operands.extend(one("value", value)?);
            is_surplus
        }
        most => {
            let more = list("value", filled(value))?;
            let is_surplus = (!operands.is_empty() && !more.is_empty()) || (*most > 2 && value_to.is_some());
            operands.extend(more);
            is_surplus
        }
    };
    if is_surplus {
        return Err(Refusal::invalid("The filter holds a value that its operator does not use."));
    }
    operands.extend(value_to);
    Ok(operands)
}
