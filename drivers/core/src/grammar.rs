//! What a dialect lets a caller write, as data: functions, types and operators.
//!
//! Word lists are separated by white space. Functions are in lower case.

use std::collections::HashMap;
use std::sync::OnceLock;

/// Picks the parser, the corrections that it needs, and the way that outputs are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Postgres,
    Mysql,
    Sqlite,
}

pub struct Grammar {
    pub family: Family,
    pub functions: FunctionLists,
    /// Types that are emitted as they are written.
    pub types: &'static str,
    /// Other ways to write a type, each with the name that it is emitted under.
    pub type_aliases: &'static [(&'static str, &'static str)],
    pub collations: &'static str,
    /// Date fields, interval units, character sets and the names of arguments.
    pub keywords: &'static str,
    /// Infix and postfix operators, loosest first. One that is not here is refused.
    pub precedence: &'static [Level],
    pub index: OnceLock<HashMap<&'static str, Function>>,
}

/// Operators that bind equally tightly.
pub struct Level {
    pub infix: &'static [&'static str],
    pub prefix: &'static [&'static str],
}

impl Level {
    pub const fn infix(infix: &'static [&'static str]) -> Self {
        Self { infix, prefix: &[] }
    }

    pub const fn prefix(prefix: &'static [&'static str]) -> Self {
        Self { infix: &[], prefix }
    }
}

pub struct FunctionLists {
    pub scalar: &'static str,
    pub aggregate: &'static str,
    pub window: &'static str,
    /// Part of the grammar rather than the catalog, so never qualified.
    pub special: &'static str,
    /// Written without parentheses.
    pub niladic: &'static str,
    /// Their first argument is a keyword.
    pub keyword_first: &'static str,
    /// Functions for FROM, with their columns. With none, the one column takes the function's name.
    pub table: &'static [(&'static str, &'static [&'static str])],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: &'static str,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Scalar,
    Aggregate,
    Window,
    Special,
    Niladic,
    KeywordFirst,
    Table(&'static [&'static str]),
}

impl Function {
    pub const COUNT: Self = Self::aggregate("count");
    pub const SUM: Self = Self::aggregate("sum");
    pub const AVG: Self = Self::aggregate("avg");
    pub const MIN: Self = Self::aggregate("min");
    pub const MAX: Self = Self::aggregate("max");
    pub const COALESCE: Self = Self { name: "coalesce", class: Class::Special };

    const fn aggregate(name: &'static str) -> Self {
        Self { name, class: Class::Aggregate }
    }

    /// SQLite's `min` and `max` are scalar when given several arguments.
    pub fn is_aggregate(self, arguments: usize) -> bool {
        self.class == Class::Aggregate && (arguments < 2 || (self != Self::MIN && self != Self::MAX))
    }
}

fn listed(list: &'static str, word: &str) -> Option<&'static str> {
    list.split_whitespace().find(|known| known.eq_ignore_ascii_case(word))
}

impl Grammar {
    pub fn function(&self, name: &str) -> Option<Function> {
        self.all_functions().get(name).copied()
    }

    pub fn all_functions(&self) -> &HashMap<&'static str, Function> {
        self.index.get_or_init(|| {
            let lists = &self.functions;
            let classes = [
                (lists.scalar, Class::Scalar),
                (lists.window, Class::Window),
                (lists.aggregate, Class::Aggregate),
                (lists.special, Class::Special),
                (lists.niladic, Class::Niladic),
                (lists.keyword_first, Class::KeywordFirst),
            ];
            let words =
                classes.into_iter().flat_map(|(list, class)| list.split_whitespace().map(move |name| (name, class)));
            let tables = lists.table.iter().map(|&(name, columns)| (name, Class::Table(columns)));
            words.chain(tables).map(|(name, class)| (name, Function { name, class })).collect()
        })
    }

    pub fn keyword(&self, word: &str) -> Option<&'static str> {
        listed(self.keywords, word)
    }

    pub fn collation(&self, name: &str) -> Option<&'static str> {
        listed(self.collations, name)
    }

    pub fn type_name(&self, name: &str) -> Option<&'static str> {
        let alias = self.type_aliases.iter().find(|(written, _)| written.eq_ignore_ascii_case(name));
        alias.map(|(_, emitted)| *emitted).or_else(|| listed(self.types, name))
    }

    /// The listed spelling of an infix or postfix operator, and how tightly it binds.
    pub fn infix(&self, symbol: &str) -> Option<(&'static str, usize)> {
        self.operator(symbol, |level| level.infix)
    }

    pub fn prefix(&self, symbol: &str) -> Option<(&'static str, usize)> {
        self.operator(symbol, |level| level.prefix)
    }

    fn operator(&self, symbol: &str, list: fn(&Level) -> &'static [&'static str]) -> Option<(&'static str, usize)> {
        let mut levels = self.precedence.iter().enumerate();
        levels.find_map(|(power, level)| {
            list(level).iter().find(|known| **known == symbol).map(|known| (*known, power + 1))
        })
    }
}
