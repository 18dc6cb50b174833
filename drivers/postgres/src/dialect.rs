//! How PostgreSQL spells what the shared emitter cannot.

use datagate_core::catalog::Kind;
use datagate_core::dialect::{Dialect, Idiom, JsonStep, NEVER_EMITTED, Period, Spelling};
use datagate_core::grammar::Grammar;
use datagate_core::semantics::Semantics;
use datagate_core::tree::Value;

pub static DIALECT: &dyn Dialect = &PostgresDialect;

struct PostgresDialect;

macro_rules! start_of {
    ($unit:literal) => {
        concat!("pg_catalog.date_trunc('", $unit, "', ({0})::timestamp)::date")
    };
}

impl Dialect for PostgresDialect {
    fn spelling(&self) -> &'static Spelling {
        &Spelling {
            engine: "postgres",
            quote: '"',
            escaped_string: Some("E'"),
            bytes: ("pg_catalog.decode('", "', 'hex')"),
            function_schema: "pg_catalog.",
            numbered_parameters: true,
            no_limit: "ALL",
            fence: " OFFSET 0",
            never_joined: "",
            empty_from: "",
            compares_only_nullable_sets: false,
            has_nulls_ordering: true,
            has_full_text: true,
            row_keyword: "",
        }
    }

    fn grammar(&self) -> &'static Grammar {
        &crate::grammar::GRAMMAR
    }

    fn semantics(&self) -> &'static Semantics {
        &crate::semantics::SEMANTICS
    }

    fn idiom(&self, idiom: Idiom) -> &'static str {
        match idiom {
            Idiom::AsText | Idiom::StoredText | Idiom::NumberAsJson => "({0})::text",
            Idiom::CollatedAs => "{0}",
            Idiom::AsDated(Kind::Date) => "({0})::date",
            Idiom::AsDated(Kind::Timestamp) => "({0})::timestamp",
            Idiom::AsDated(_) => "({0})::timestamptz",
            Idiom::Exact => r#"(({0})::text COLLATE "C")"#,
            Idiom::BytesAsText => "pg_catalog.encode({0}, 'hex')",
            Idiom::ValidJson => "{0}",
            Idiom::VectorMatches => {
                "({0} @@ pg_catalog.plainto_tsquery(COALESCE({2}::regconfig, pg_catalog.get_current_ts_config()), {1}))"
            }
            Idiom::Like => "({0} LIKE {1})",
            Idiom::LikeExactly => r#"((({0})::text COLLATE "C") LIKE {1})"#,
            Idiom::LikeIgnoringCase => r#"((({0})::text COLLATE "default") ILIKE {1})"#,
            Idiom::ArrayContains => "({1} = ANY ({0}))",
            Idiom::IsJsonArray => "(pg_catalog.jsonb_typeof(({0})::jsonb) = 'array')",
            Idiom::JsonContains => "(({0})::jsonb @> {1}::jsonb)",
            Idiom::TextAsJson => "pg_catalog.to_json({0})::text",
            Idiom::FullText => {
                "(pg_catalog.to_tsvector({2}::regconfig, {0}) @@ pg_catalog.plainto_tsquery({2}::regconfig, {1}))"
            }
            Idiom::Bucket(Period::Hour) => "pg_catalog.date_trunc('hour', ({0})::timestamp)",
            Idiom::Bucket(Period::Day) => "({0})::date",
            Idiom::Bucket(Period::Week) => start_of!("week"),
            Idiom::Bucket(Period::Month) => start_of!("month"),
            Idiom::Bucket(Period::Quarter) => start_of!("quarter"),
            Idiom::Bucket(Period::Year) => start_of!("year"),
            Idiom::InUtc | Idiom::FromUtc => "({0} AT TIME ZONE 'UTC')",
            Idiom::JsonValue => "(({0})::jsonb #> {1})",
            Idiom::JsonText => "(({0})::jsonb #>> {1})",
            Idiom::JsonNumber => {
                "(CASE WHEN pg_catalog.jsonb_typeof(({0})::jsonb #> {1}) = 'number' THEN (({0})::jsonb #>> {1})::numeric END)"
            }
            Idiom::ComparableJson => "({0})::jsonb",
            // The planner cannot fold this, and equal arms keep a domain and a length.
            Idiom::WithoutStatistics => "(CASE WHEN pg_catalog.now() IS NULL THEN {0} ELSE {0} END)",
            Idiom::MaskRedact => "'***'::text",
            Idiom::MaskLast4 => {
                "('***' || CASE WHEN pg_catalog.length({0}) < 8 THEN '' ELSE pg_catalog.right({0}, 4) END)"
            }
            // Under "C", `[:space:]` leaves out the spaces beyond ASCII.
            Idiom::MaskEmail => concat!(
                r#"(('***' || pg_catalog.substring({0} COLLATE "C", E'(?:@[^@[:space:]<>,;:()""#,
                r#"\\u0085\\u00a0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000]*)?$')) COLLATE "default")"#
            ),
            Idiom::MaskHash => {
                "pg_catalog.left(pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to({1}::text || {0}, 'UTF8')), 'hex'), 20)"
            }
            Idiom::Instant | Idiom::IsInstant | Idiom::AsLooseNumber | Idiom::TextOrNumberLike | Idiom::HasWord => {
                NEVER_EMITTED
            }
        }
    }

    fn placeholder(&self, sql: &mut String, number: usize, _value: &Value) {
        sql.push('$');
        sql.push_str(itoa::Buffer::new().format(number));
    }

    fn json_path(&self, steps: &[JsonStep]) -> String {
        let spelt = |step: &JsonStep| match step {
            JsonStep::Index(index) => index.to_string(),
            JsonStep::Key(key) => format!("\"{}\"", key.replace('\\', r"\\").replace('"', "\\\"")),
        };
        format!("{{{}}}", steps.iter().map(spelt).collect::<Vec<_>>().join(","))
    }
}
