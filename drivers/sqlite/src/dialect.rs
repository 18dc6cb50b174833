//! How SQLite spells what the shared emitter cannot.

use datagate_core::dialect::{Dialect, Idiom, NEVER_EMITTED, Period, Spelling};
use datagate_core::grammar::Grammar;
use datagate_core::semantics::Semantics;

pub static DIALECT: &dyn Dialect = &SqliteDialect;

struct SqliteDialect;

impl Dialect for SqliteDialect {
    fn spelling(&self) -> &'static Spelling {
        &Spelling {
            engine: "sqlite",
            quote: '"',
            escaped_string: None,
            bytes: ("x'", "'"),
            function_schema: "",
            numbered_parameters: false,
            no_limit: "-1",
            fence: " LIMIT -1 OFFSET 0",
            never_joined: "",
            empty_from: "",
            compares_only_nullable_sets: false,
            has_nulls_ordering: true,
            has_full_text: false,
            row_keyword: "",
        }
    }

    fn grammar(&self) -> &'static Grammar {
        &crate::grammar::GRAMMAR
    }

    fn semantics(&self) -> &'static Semantics {
        &crate::semantics::SEMANTICS
    }

    // The 'auto' modifier reads a number as a Julian day or a Unix time, by its size.
    fn idiom(&self, idiom: Idiom) -> &'static str {
        match idiom {
            Idiom::AsText | Idiom::StoredText => "CAST({0} AS TEXT)",
            Idiom::CollatedAs | Idiom::AsDated(_) => "{0}",
            Idiom::Exact => "({0} COLLATE BINARY)",
            Idiom::BytesAsText => "(CASE WHEN {0} IS NOT NULL THEN lower(hex({0})) END)",
            Idiom::Instant => "datagate_microseconds({0}, unixepoch({0}, 'auto', 'subsec'))",
            Idiom::IsInstant => {
                "((typeof({0}) <> 'text' OR {0} GLOB '[0-9][0-9][0-9][0-9]-*') AND unixepoch({0}, 'auto') IS NOT NULL)"
            }
            Idiom::Like => r"({0} LIKE {1} ESCAPE '\')",
            Idiom::LikeExactly => "({0} GLOB datagate_glob({1}))",
            Idiom::HasWord => "(instr(datagate_words({0}), datagate_words({1})) > 0)",
            Idiom::LikeIgnoringCase => r"(datagate_fold({0}) LIKE datagate_fold({1}) ESCAPE '\')",
            Idiom::JsonContains => {
                // The atom of `true` is 1.
                "(EXISTS (SELECT 1 FROM json_each({0}) AS dgj WHERE dgj.atom = {1} ->> '$' \
                 AND (dgj.type IN ('true', 'false')) = ({1} IN ('true', 'false'))))"
            }
            Idiom::IsJsonArray => "(json_type({0}) = 'array')",
            Idiom::NumberAsJson => "CAST({0} AS TEXT)",
            Idiom::TextAsJson => "nullif(json_quote({0}), 'null')",
            Idiom::ValidJson => "(CASE WHEN json_valid({0}, 6) THEN {0} END)",
            Idiom::Bucket(Period::Hour) => "strftime('%Y-%m-%dT%H:00:00', {0}, 'auto')",
            Idiom::Bucket(Period::Day) => "date({0}, 'auto')",
            Idiom::Bucket(Period::Week) => "date({0}, 'auto', '-6 days', 'weekday 1')",
            Idiom::Bucket(Period::Month) => "date({0}, 'auto', 'start of month')",
            Idiom::Bucket(Period::Quarter) => {
                "date({0}, 'auto', 'start of month', '-' || ((strftime('%m', {0}, 'auto') - 1) % 3) || ' months')"
            }
            Idiom::Bucket(Period::Year) => "date({0}, 'auto', 'start of year')",
            Idiom::InUtc | Idiom::FromUtc | Idiom::ComparableJson => "{0}",
            Idiom::JsonValue => "({0} -> {1})",
            Idiom::JsonText => {
                "(CASE WHEN json_type({0}, {1}) IN ('true', 'false') THEN json_type({0}, {1}) ELSE CAST({0} ->> {1} AS TEXT) END)"
            }
            Idiom::JsonNumber => {
                "CAST(CASE WHEN json_type({0}, {1}) IN ('integer', 'real') THEN {0} ->> {1} END AS NUMERIC)"
            }
            Idiom::AsLooseNumber => "CAST({0} AS numeric)",
            Idiom::TextOrNumberLike => "(CASE typeof({0}) WHEN 'text' THEN {1} ELSE {2} END)",
            Idiom::MaskRedact => "CAST('***' AS TEXT)",
            Idiom::MaskLast4 => "CAST('***' || CASE WHEN length({0}) < 8 THEN '' ELSE substr({0}, -4) END AS TEXT)",
            Idiom::MaskEmail => "CAST('***' || datagate_domain({0}) AS TEXT)",
            Idiom::MaskHash => "CAST(substr(datagate_sha256({1} || {0}), 1, 20) AS TEXT)",
            Idiom::FullText | Idiom::VectorMatches | Idiom::ArrayContains | Idiom::WithoutStatistics => NEVER_EMITTED,
        }
    }
}
