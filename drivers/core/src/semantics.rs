//! What a dialect means by a name, a join or a value, where engines disagree.

use crate::catalog::{DataType, Kind};

pub struct Semantics {
    pub names: NameRules,
    pub joins: JoinRules,
    pub groups: GroupRules,
    pub values: ValueRules,
    pub planner: PlannerRules,
    pub constructs: &'static [Construct],
}

impl Semantics {
    pub fn has(&self, construct: Construct) -> bool {
        self.constructs.contains(&construct)
    }
}

pub struct NameRules {
    pub case: Case,
    pub double_quotes: DoubleQuotes,
    pub output_aliases: AliasReach,
    /// A name in a window's ORDER BY can be an output's alias.
    pub windows_see_aliases: bool,
    /// A name that several outputs or joined columns share is not ambiguous.
    pub first_match_wins: bool,
    /// Two tables' aliases can differ in case alone.
    pub table_aliases_keep_case: bool,
    /// When a table lacks a column, an outer query's table of the same name is tried.
    pub qualifiers_fall_through: bool,
    /// Even without RECURSIVE.
    pub ctes_see_themselves: bool,
    /// A sort key is matched to an output through COLLATE, and after UNION by its expression too.
    pub matches_sort_keys_loosely: bool,
    /// A table function's columns can be given aliases.
    pub renames_function_columns: bool,
    /// The columns of VALUES are this prefix and a number, counted from this one.
    pub values_columns: (&'static str, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    /// A name that is not in quotes is lowered, and then must match exactly.
    Lowered,
    Ignored,
    IgnoredInAscii,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DoubleQuotes {
    Name,
    String,
    /// A string, if no column has the name.
    NameOrString,
}

/// Where an expression can use the alias of an output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AliasReach {
    Nowhere,
    /// In GROUP BY, HAVING and ORDER BY. In HAVING it comes before a column that is not grouped.
    AfterWhere,
    EveryClause,
}

pub struct JoinRules {
    /// A comma binds as tightly as JOIN.
    pub comma_is_join: bool,
    /// ON is resolved as WHERE is, once the whole FROM and the outputs are known.
    pub on_is_resolved_late: bool,
    pub shared_columns: SharedColumns,
}

/// Where `*` puts the columns of USING and NATURAL.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharedColumns {
    FirstAsWritten,
    /// In the order of the left table. A right join is listed as the mirrored left join.
    FirstInTableOrder,
    InPlace,
}

pub struct GroupRules {
    /// A primary key in GROUP BY stands for its whole row, but not through a subquery.
    pub key_stands_for_row: bool,
    /// An output settles a key whose name is ambiguous among the tables.
    pub outputs_settle_keys: bool,
    /// HAVING knows a computed key only by its alias. Elsewhere it takes the expression.
    pub having_needs_alias: bool,
    /// A column that a condition fixes to a literal can be read without being a key.
    pub literals_fix_columns: bool,
    /// Whether a type lacks the equality that a group key needs.
    pub lacks_equality: fn(&DataType) -> bool,
    /// Kinds without `min` and `max`, whose texts sort as they do.
    pub without_extremes: &'static [Kind],
}

pub struct ValueRules {
    /// What the engine can return for a date or a fraction, and no parser here reads.
    pub special_dates: &'static [&'static str],
    pub special_numbers: &'static [&'static str],
    /// Dates are kept as text or numbers, in any column.
    pub has_untyped_dates: bool,
    /// A text that meets a column of another type is converted alike, whether bound or literal.
    pub binds_text_as_literal: bool,
    /// A number type that reads a literal by rules of its own, and so is never given a bound one instead.
    pub type_with_own_literals: Option<&'static str>,
    /// A text meets a computed number as a number.
    pub compares_text_to_numbers: bool,
    /// Whether the text of a type is its raw bytes, which need not be valid.
    pub prints_as_bytes: fn(&DataType) -> bool,
    /// A text can be tested for being JSON without failing.
    pub can_test_for_json: bool,
    /// The type of a stored index of words, for `full_text`.
    pub search_vector_type: Option<&'static str>,
    /// Functions that take any type, and so fail on a text that has none.
    pub take_any_type: &'static [&'static str],
}

impl ValueRules {
    pub fn has_own_literals(&self, data_type: &DataType) -> bool {
        self.type_with_own_literals.is_some_and(|name| data_type.name.starts_with(name))
    }

    pub const STANDARD: Self = Self {
        special_dates: &[],
        special_numbers: &[],
        has_untyped_dates: false,
        binds_text_as_literal: true,
        type_with_own_literals: None,
        compares_text_to_numbers: true,
        prints_as_bytes: |_| false,
        can_test_for_json: true,
        search_vector_type: None,
        take_any_type: &[],
    };
}

/// What a guard must allow for in the engine's planner.
pub struct PlannerRules {
    /// A subquery that gives a value is run anew for each row, its FROM included, which may name that row's columns.
    pub reruns_subqueries: bool,
    /// A column of a subquery that it has merged can be wrong when it is read after grouping, or in a window.
    pub misreads_merged_subqueries: bool,
    /// Where it turns a subquery into a join, it can lose a condition or apply it late.
    pub has_unsafe_semijoins: bool,
    /// It sorts a table's stored values, and computes a merged subquery's outputs afterwards.
    pub sorts_before_masking: bool,
    /// If so, the functions whose result is no longer than an argument, or is a number or a date.
    pub never_longer: &'static [&'static str],
    /// It runs a condition's operator on a sample of the column's values.
    pub tests_statistics: bool,
    /// If so, the operators that give no truth value, or cannot fail.
    pub harmless_operators: &'static [&'static str],
}

impl PlannerRules {
    pub const STANDARD: Self = Self {
        reruns_subqueries: false,
        misreads_merged_subqueries: false,
        has_unsafe_semijoins: false,
        sorts_before_masking: false,
        never_longer: &[],
        tests_statistics: false,
        harmless_operators: &[],
    };
}

/// Syntax that the parser reads in every dialect, and only some engines have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Construct {
    /// Constructors and subscripts.
    Arrays,
    /// A cast to a type that a column has, such as an enum.
    CastToUserType,
    Extract,
    /// `GROUP BY (a, b)`, as a list of keys.
    GroupingTuple,
    Interval,
    JsonTable,
    NamedArgument,
    /// A string as an output's alias.
    StringAlias,
    /// `DATE '2025-01-31'`, and the same for times and timestamps.
    TypedDate,
    /// Any type's name before a string.
    TypedString,
    /// A table's name as a value.
    WholeRow,
}
