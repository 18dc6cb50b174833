//! What a caller may write in the SQL of MySQL and MariaDB.
//!
//! Left out: whatever reads files, settings or the session, sleeps, locks or changes state. Each engine has its own
//! list, because a name that an engine lacks resolves there to a stored function.

use std::sync::OnceLock;

use datagate_core::grammar::{Family, FunctionLists, Grammar, Level};

macro_rules! scalar {
    ($own:literal) => {
        concat!(
            "abs acos asin atan atan2 bit_count ceil ceiling conv cos cot crc32 degrees exp floor ln log log10 log2 mod pi
            pow power radians rand round sign sin sqrt tan truncate
            ascii bin bit_length char char_length character_length concat concat_ws elt export_set field find_in_set
            format from_base64 hex insert instr lcase left length locate lower lpad ltrim make_set mid oct octet_length
            ord quote regexp_instr regexp_replace regexp_substr repeat replace reverse right rpad rtrim sha2 soundex
            space strcmp substr substring substring_index to_base64 trim ucase unhex upper
            adddate addtime convert_tz curdate curtime date date_add date_format date_sub datediff day dayname
            dayofmonth dayofweek dayofyear from_days from_unixtime hour last_day makedate maketime microsecond minute
            month monthname now period_add period_diff quarter sec_to_time second str_to_date subdate subtime sysdate
            time time_format time_to_sec timediff timestamp to_days to_seconds unix_timestamp week weekday weekofyear
            year yearweek
            json_array json_array_append json_array_insert json_contains json_contains_path json_depth json_extract
            json_insert json_keys json_length json_merge_patch json_merge_preserve json_object json_overlaps json_pretty
            json_quote json_remove json_replace json_search json_set json_type json_unquote json_valid json_value
            greatest if ifnull interval isnull least nullif md5 sha1
            inet6_aton inet6_ntoa inet_aton inet_ntoa is_ipv4 is_ipv4_compat is_ipv4_mapped is_ipv6 ",
            $own
        )
    };
}

pub static MYSQL: Grammar = grammar(
    scalar!(
        "any_value bin_to_uuid format_bytes grouping is_uuid json_schema_valid json_storage_size regexp_like uuid_to_bin"
    ),
    "cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number",
);

pub static MARIADB: Grammar = grammar(
    scalar!(
        "add_months chr crc32c json_compact json_detailed json_equals json_exists json_loose json_normalize json_query
        lengthb natural_sort_key nvl nvl2 sformat to_char"
    ),
    "cume_dist dense_rank first_value lag last_value lead median nth_value ntile percent_rank percentile_cont
    percentile_disc rank row_number",
);

const fn grammar(scalar: &'static str, window: &'static str) -> Grammar {
    Grammar {
        family: Family::Mysql,
        functions: FunctionLists {
            scalar,
            aggregate: "avg bit_and bit_or bit_xor count group_concat json_arrayagg json_objectagg max min std stddev
                stddev_pop stddev_samp sum var_pop var_samp variance",
            window,
            special: "coalesce row",
            niladic: "current_date current_time current_timestamp localtime localtimestamp utc_date utc_time utc_timestamp",
            keyword_first: "get_format timestampadd timestampdiff",
            table: &[],
        },
        types:
            "bigint binary char date datetime decimal double float int integer json nchar real signed smallint text time
            timestamp tinyint unsigned varchar year",
        type_aliases: &[
            ("character", "char"),
            ("dec", "decimal"),
            ("double precision", "double"),
            ("signed int", "signed"),
            ("signed integer", "signed"),
            ("unsigned int", "unsigned"),
            ("unsigned integer", "unsigned"),
        ],
        collations: "binary ascii_bin ascii_general_ci latin1_bin latin1_general_ci latin1_general_cs latin1_swedish_ci
            utf8_bin utf8_general_ci utf8_unicode_ci utf8mb3_bin utf8mb3_general_ci utf8mb3_unicode_ci utf8mb4_bin
            utf8mb4_general_ci utf8mb4_unicode_ci utf8mb4_unicode_520_ci utf8mb4_0900_ai_ci utf8mb4_0900_as_ci
            utf8mb4_0900_as_cs utf8mb4_0900_bin utf8mb4_nopad_bin utf8mb4_uca1400_ai_ci utf8mb4_uca1400_as_cs",
        keywords: "microsecond second minute hour day week month quarter year second_microsecond minute_microsecond
            minute_second hour_microsecond hour_second hour_minute day_microsecond day_second day_minute day_hour
            year_month date time datetime ascii binary latin1 utf8 utf8mb3 utf8mb4",
        precedence: PRECEDENCE,
        index: OnceLock::new(),
    }
}

/// `||` is absent: it means OR or concatenation, by a server setting.
const PRECEDENCE: &[Level] = &[
    Level::infix(&["OR"]),
    Level::infix(&["XOR"]),
    Level::infix(&["AND", "&&"]),
    Level::prefix(&["NOT"]),
    Level::infix(&["=", "<>", "<", "<=", ">", ">=", "<=>", "IS"]),
    Level::infix(&["BETWEEN", "IN", "LIKE", "REGEXP", "MEMBER OF"]),
    Level::infix(&["|"]),
    Level::infix(&["&"]),
    Level::infix(&["<<", ">>"]),
    Level::infix(&["+", "-"]),
    Level::infix(&["*", "/", "%", "DIV"]),
    Level::infix(&["^"]),
    Level::prefix(&["-", "+", "~", "BINARY"]),
    Level::infix(&["COLLATE"]),
    Level::infix(&["->", "->>"]),
];
