//! A filter as it is written, in a call or in a policy's `row_filter`.

use serde_json::Value;

use super::path::Reach;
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

    pub fn arity(self) -> Arity {
        match self {
            Self::IsNull | Self::IsNotNull | Self::Exists | Self::NotExists => Arity::None,
            Self::Between => Arity::Two,
            Self::In | Self::NotIn => Arity::List,
            _ => Arity::One,
        }
    }
}

/// How many values an operator takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    None,
    One,
    Two,
    List,
}

impl Arity {
    pub fn admits(self, count: usize) -> bool {
        match self {
            Self::None => count == 0,
            Self::One => count == 1,
            Self::Two => count == 2,
            Self::List => (1..=LONGEST_LIST).contains(&count),
        }
    }

    fn hint(self) -> &'static str {
        match self {
            Self::None => "It takes no value.",
            Self::One => "It takes `value`.",
            Self::Two => "It takes `value` and `value_to`.",
            Self::List => "It takes `values`, a list that is not empty.",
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
    pub(super) fn reach(&self) -> Reach {
        if matches!(self.operator, Operator::Exists | Operator::NotExists) { Reach::Rows } else { Reach::Filter }
    }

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
        let arity = operator.arity();
        let values = operands(arity, given)?;
        let is_right =
            if variable.is_some() { values.is_empty() && arity != Arity::None } else { arity.admits(values.len()) };
        if !is_right {
            let refusal = Refusal::invalid("The operator is given too few or too many values.");
            return Err(refusal.hint(arity.hint()).at("value"));
        }
        Ok(Self { column, operator, values, variable, any: any? })
    }
}

/// An empty text is a real operand where the operator needs one, and filler anywhere else.
fn operands(arity: Arity, [value, value_to, values]: [Option<Value>; 3]) -> Result<Vec<String>> {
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
        one("value_to", value_to.filter(|end| !is_blank(end) || (arity == Arity::Two && end == "null")))?,
    );
    let has_list = !operands.is_empty();
    let (from_value, is_surplus) = match arity {
        Arity::None => (one("value", filled(value).filter(|value| value != true && value != "true"))?, false),
        Arity::One => (one("value", if has_list { filled(value) } else { value })?, value_to.is_some()),
        Arity::Two if value_to.is_some() => (one("value", value)?, has_list),
        Arity::Two | Arity::List => {
            let more = list("value", filled(value))?;
            let is_surplus = (has_list && !more.is_empty()) || value_to.is_some();
            operands.extend(more);
            (None, is_surplus)
        }
    };
    if is_surplus {
        return Err(Refusal::invalid("The filter holds a value that its operator does not use."));
    }
    operands.extend(from_value.into_iter().chain(value_to));
    Ok(operands)
}
