//! How PostgreSQL reads names, joins and values.

use datagate_core::catalog::{DataType, Kind};
use datagate_core::semantics::{
    AliasReach, Case, Construct, DoubleQuotes, GroupRules, JoinRules, NameRules, PlannerRules, Semantics,
    SharedColumns, ValueRules,
};

pub static SEMANTICS: Semantics = Semantics {
    names: NameRules {
        case: Case::Lowered,
        double_quotes: DoubleQuotes::Name,
        output_aliases: AliasReach::Nowhere,
        windows_see_aliases: false,
        first_match_wins: false,
        table_aliases_keep_case: true,
        qualifiers_fall_through: false,
        ctes_see_themselves: false,
        matches_sort_keys_loosely: false,
        renames_function_columns: true,
        values_columns: ("column", 1),
    },
    joins: JoinRules {
        comma_is_join: false,
        on_is_resolved_late: false,
        shared_columns: SharedColumns::FirstAsWritten,
    },
    groups: GroupRules {
        key_stands_for_row: true,
        outputs_settle_keys: false,
        having_needs_alias: false,
        literals_fix_columns: false,
        lacks_equality,
        without_extremes: &[Kind::Uuid, Kind::Boolean],
    },
    values: ValueRules {
        special_dates: &["infinity", "-infinity"],
        special_numbers: &["NaN", "Infinity", "-Infinity"],
        can_test_for_json: false,
        search_vector_type: Some("tsvector"),
        take_any_type: &[
            "concat",
            "concat_ws",
            "format",
            "json_build_array",
            "json_build_object",
            "jsonb_build_array",
            "jsonb_build_object",
            "to_json",
            "to_jsonb",
        ],
        ..ValueRules::STANDARD
    },
    planner: PlannerRules {
        reruns_subqueries: true,
        tests_statistics: true,
        harmless_operators: &[
            "+",
            "-",
            "*",
            "/",
            "%",
            "^",
            "||",
            "->",
            "->>",
            "#>",
            "#>>",
            "AT TIME ZONE",
            "IS DISTINCT FROM",
            "IS NOT DISTINCT FROM",
        ],
        ..PlannerRules::STANDARD
    },
    constructs: &[
        Construct::Arrays,
        Construct::CastToUserType,
        Construct::Extract,
        Construct::GroupingTuple,
        Construct::Interval,
        Construct::NamedArgument,
        Construct::TypedString,
        Construct::WholeRow,
    ],
};

/// A domain over JSON counts as one over `json`, since its name does not say which it is.
fn lacks_equality(data_type: &DataType) -> bool {
    const BUILT_IN: [&str; 10] =
        ["json", "jsonpath", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle"];
    BUILT_IN.contains(&data_type.name.trim_end_matches("[]"))
        || (data_type.kind == Kind::Json && data_type.name != "jsonb")
}
