//! How MySQL and MariaDB read names, joins and values.

use datagate_core::catalog::DataType;
use datagate_core::semantics::{
    AliasReach, Case, Construct, DoubleQuotes, GroupRules, JoinRules, NameRules, PlannerRules, Semantics,
    SharedColumns, ValueRules,
};

pub const MYSQL: Semantics = Semantics {
    names: NameRules {
        case: Case::Ignored,
        double_quotes: DoubleQuotes::String,
        output_aliases: AliasReach::AfterWhere,
        windows_see_aliases: false,
        first_match_wins: false,
        table_aliases_keep_case: true,
        qualifiers_fall_through: true,
        ctes_see_themselves: false,
        matches_sort_keys_loosely: false,
        renames_function_columns: true,
        values_columns: ("column_", 0),
    },
    joins: JoinRules {
        comma_is_join: false,
        on_is_resolved_late: false,
        shared_columns: SharedColumns::FirstInTableOrder,
    },
    groups: GroupRules {
        key_stands_for_row: false,
        outputs_settle_keys: true,
        having_needs_alias: true,
        literals_fix_columns: true,
        lacks_equality: |_| false,
        without_extremes: &[],
    },
    values: ValueRules {
        special_dates: &["0000-00-00", "0000-00-00 00:00:00"],
        // A bound text is converted by the column's type, and a literal one by its own rules.
        binds_text_as_literal: false,
        // 24 is 2024.
        type_with_own_literals: Some("year"),
        prints_as_bytes,
        ..ValueRules::STANDARD
    },
    planner: PlannerRules {
        misreads_merged_subqueries: true,
        has_unsafe_semijoins: true,
        sorts_before_masking: true,
        never_longer: &["min", "max", "coalesce", "round", "abs", "lower", "upper", "date", "year", "month", "day"],
        ..PlannerRules::STANDARD
    },
    constructs: &[
        Construct::Extract,
        Construct::Interval,
        Construct::JsonTable,
        Construct::StringAlias,
        Construct::TypedDate,
    ],
};

pub const MARIADB: Semantics = Semantics {
    names: NameRules { windows_see_aliases: true, ..MYSQL.names },
    groups: GroupRules { literals_fix_columns: false, ..MYSQL.groups },
    planner: PlannerRules { has_unsafe_semijoins: false, sorts_before_masking: false, ..MYSQL.planner },
    ..MYSQL
};

fn prints_as_bytes(data_type: &DataType) -> bool {
    const STARTS: [&str; 7] = ["bit(", "geom", "point", "linestring", "polygon", "multi", "vector"];
    STARTS.iter().any(|start| data_type.name.starts_with(start))
}
