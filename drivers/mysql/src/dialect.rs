//! How MySQL and MariaDB spell what the shared emitter cannot.

use datagate_core::catalog::Kind;
use datagate_core::dialect::{Dialect, Idiom, NEVER_EMITTED, Period, Spelling};
use datagate_core::grammar::Grammar;
use datagate_core::semantics::Semantics;
use datagate_core::tree::Value;

use crate::{grammar, semantics};

const SPELLING: Spelling = Spelling {
    engine: "mysql",
    quote: '`',
    escaped_string: Some("'"),
    bytes: ("x'", "'"),
    function_schema: "",
    numbered_parameters: false,
    no_limit: "18446744073709551615",
    fence: " LIMIT 18446744073709551615",
    never_joined: "/*+ NO_SEMIJOIN() */ ",
    empty_from: " FROM DUAL",
    compares_only_nullable_sets: true,
    has_nulls_ordering: false,
    has_full_text: false,
    row_keyword: "ROW",
};

/// The pattern sees only what follows the last `@`, so that no masked character can upset it, and gives an empty text
/// without a match. The space rules out a text that has no `@`. It is compiled on every run, so optimising it is turned off.
const MARIADB_EMAIL: &str = concat!(
    "CONCAT('***', REGEXP_SUBSTR(CONCAT('@', SUBSTRING_INDEX(CONCAT(' ', {0}), '@', -1)), ",
    r#"'(*NO_START_OPT)(*NO_AUTO_POSSESS)(?-i)^@[^\\s<>,;:()"]*+\\z'))"#
);

/// MySQL compiles a pattern on every run, which costs a fifth of a key look-up, so the usual domain is passed without:
/// one of letters, digits, dots and hyphens decodes whole as base64.
const MYSQL_EMAIL: &str = concat!(
    "CONCAT('***', IF(LENGTH(FROM_BASE64(RPAD(REPLACE(REPLACE(",
    "SUBSTRING_INDEX(CONCAT(' ', RIGHT({0}, 64)), '@', -1), '.', 'A'), '-', 'A'), 64, 'A'))) = 48 OR ",
    r#"SUBSTRING_INDEX(CONCAT(' ', {0}), '@', -1) NOT REGEXP '(?-i)[\\s<>,;:()"]', "#,
    "CONCAT('@', SUBSTRING_INDEX({0}, '@', -1)), LEFT({0}, 0)))"
);

pub static MYSQL: &dyn Dialect = &MysqlDialect {
    spelling: &SPELLING,
    grammar: &grammar::MYSQL,
    semantics: &semantics::MYSQL,
    mask_email: MYSQL_EMAIL,
    json_contains: "JSON_OVERLAPS({0}, {1})",
};
pub static MARIADB: &dyn Dialect = &MysqlDialect {
    spelling: &Spelling { engine: "mariadb", row_keyword: "", compares_only_nullable_sets: false, ..SPELLING },
    grammar: &grammar::MARIADB,
    semantics: &semantics::MARIADB,
    mask_email: MARIADB_EMAIL,
    // It looks inside nested arrays too, but JSON_OVERLAPS came only in 10.9.
    json_contains: "JSON_CONTAINS({0}, {1})",
};

struct MysqlDialect {
    spelling: &'static Spelling,
    grammar: &'static Grammar,
    semantics: &'static Semantics,
    mask_email: &'static str,
    json_contains: &'static str,
}

impl Dialect for MysqlDialect {
    fn spelling(&self) -> &'static Spelling {
        self.spelling
    }

    fn grammar(&self) -> &'static Grammar {
        self.grammar
    }

    fn semantics(&self) -> &'static Semantics {
        self.semantics
    }

    fn idiom(&self, idiom: Idiom) -> &'static str {
        match idiom {
            Idiom::AsText => "CONVERT({0} USING utf8mb4)",
            Idiom::StoredText => "{0}",
            Idiom::CollatedAs => "CONCAT(IFNULL(LEFT({1}, 0), ''), CONVERT({0} USING ascii))",
            Idiom::AsDated(Kind::Date) => "CAST({0} AS DATE)",
            Idiom::AsDated(_) => "CAST({0} AS DATETIME(6))",
            Idiom::BytesAsText => "CONVERT(LOWER(HEX({0})) USING utf8mb4)",
            Idiom::Exact => "CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
            // The session's zone is UTC.
            Idiom::InUtc | Idiom::FromUtc | Idiom::ComparableJson => "{0}",
            Idiom::Like => "({0} LIKE {1})",
            Idiom::LikeExactly => "(CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin LIKE {1})",
            Idiom::HasWord => {
                "(LOWER(CONVERT({0} USING utf8mb4)) COLLATE utf8mb4_bin REGEXP CONCAT('(^|[^[:alnum:]])', LOWER({1}), '([^[:alnum:]]|$)'))"
            }
            Idiom::LikeIgnoringCase => "(LOWER(CONVERT({0} USING utf8mb4)) COLLATE utf8mb4_bin LIKE LOWER({1}))",
            Idiom::JsonContains => self.json_contains,
            Idiom::IsJsonArray => "(JSON_TYPE({0}) = 'ARRAY')",
            Idiom::NumberAsJson => "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM CONVERT({0} USING utf8mb4)))",
            Idiom::TextAsJson => "CONVERT(JSON_QUOTE({0}) USING utf8mb4)",
            Idiom::ValidJson => "(CASE WHEN JSON_VALID({0}) THEN {0} END)",
            Idiom::Bucket(Period::Hour) => "(CAST(DATE({0}) AS DATETIME) + INTERVAL HOUR({0}) HOUR)",
            Idiom::Bucket(Period::Day) => "DATE({0})",
            Idiom::Bucket(Period::Week) => "(DATE({0}) - INTERVAL WEEKDAY({0}) DAY)",
            Idiom::Bucket(Period::Month) => "(DATE({0}) - INTERVAL (DAYOFMONTH({0}) - 1) DAY)",
            Idiom::Bucket(Period::Quarter) => {
                "(DATE({0}) - INTERVAL (DAYOFYEAR({0}) - 1) DAY + INTERVAL (QUARTER({0}) - 1) QUARTER)"
            }
            Idiom::Bucket(Period::Year) => "(DATE({0}) - INTERVAL (DAYOFYEAR({0}) - 1) DAY)",
            Idiom::JsonValue => "JSON_EXTRACT({0}, {1})",
            Idiom::JsonText => {
                "(CASE WHEN JSON_TYPE(JSON_EXTRACT({0}, {1})) <> 'NULL' THEN JSON_UNQUOTE(JSON_EXTRACT({0}, {1})) END)"
            }
            Idiom::JsonNumber => {
                "(CASE WHEN JSON_TYPE(JSON_EXTRACT({0}, {1})) IN ('INTEGER', 'UNSIGNED INTEGER', 'DOUBLE', 'DECIMAL') \
                 THEN CAST(JSON_UNQUOTE(JSON_EXTRACT({0}, {1})) AS DECIMAL(65, 30)) END)"
            }
            // MySQL folds a constant even on the empty side of an outer join.
            Idiom::MaskRedact => "CONVERT(CASE WHEN {0} IS NULL THEN '***' ELSE '***' END USING utf8mb4)",
            Idiom::MaskLast4 => "CONCAT('***', CASE WHEN CHAR_LENGTH({0}) < 8 THEN '' ELSE RIGHT({0}, 4) END)",
            Idiom::MaskEmail => self.mask_email,
            Idiom::MaskHash => "LEFT(SHA2(CONCAT({1}, CONVERT({0} USING utf8mb4)), 256), 20)",
            Idiom::Instant
            | Idiom::IsInstant
            | Idiom::AsLooseNumber
            | Idiom::TextOrNumberLike
            | Idiom::FullText
            | Idiom::VectorMatches
            | Idiom::ArrayContains
            | Idiom::WithoutStatistics => NEVER_EMITTED,
        }
    }

    /// A decimal travels as text, which would otherwise be compared as a double.
    fn placeholder(&self, sql: &mut String, _number: usize, value: &Value) {
        let Value::Decimal(digits) = value else { return sql.push('?') };
        let (whole, fraction) = digits.as_str().split_once('.').unwrap_or((digits.as_str(), ""));
        sql.push_str(match (whole.len(), fraction.len()) {
            _ if digits.as_str().contains(['e', 'E']) => "(? + 0e0)",
            (..=35, scale @ ..=30) => {
                return sql.extend(["CAST(? AS DECIMAL(65, ", itoa::Buffer::new().format(scale), "))"]);
            }
            (..=65, 0) => "CAST(? AS DECIMAL(65))",
            _ => "(? + 0e0)",
        });
    }
}
