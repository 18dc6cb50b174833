//! How SQLite reads names, joins and values.

use datagate_core::semantics::{
    AliasReach, Case, Construct, DoubleQuotes, GroupRules, JoinRules, NameRules, PlannerRules, Semantics,
    SharedColumns, ValueRules,
};

pub static SEMANTICS: Semantics = Semantics {
    names: NameRules {
        case: Case::IgnoredInAscii,
        double_quotes: DoubleQuotes::NameOrString,
        output_aliases: AliasReach::EveryClause,
        windows_see_aliases: false,
        first_match_wins: true,
        table_aliases_keep_case: false,
        qualifiers_fall_through: true,
        ctes_see_themselves: true,
        matches_sort_keys_loosely: true,
        renames_function_columns: false,
        values_columns: ("column", 1),
    },
    joins: JoinRules { comma_is_join: true, on_is_resolved_late: true, shared_columns: SharedColumns::InPlace },
    groups: GroupRules {
        key_stands_for_row: false,
        outputs_settle_keys: false,
        having_needs_alias: false,
        literals_fix_columns: false,
        lacks_equality: |_| false,
        without_extremes: &[],
    },
    values: ValueRules { has_untyped_dates: true, compares_text_to_numbers: false, ..ValueRules::STANDARD },
    planner: PlannerRules::STANDARD,
    constructs: &[Construct::StringAlias],
};
