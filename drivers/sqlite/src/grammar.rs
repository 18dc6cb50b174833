//! What a caller may write in SQLite's SQL.

use std::sync::OnceLock;

use datagate_core::grammar::{Family, FunctionLists, Grammar, Level};

/// `id` and `parent` are offsets into the parsed document.
const JSON_WALK: &[&str] = &["key", "value", "type", "atom", "id", "parent", "fullkey", "path"];

pub static GRAMMAR: Grammar = Grammar {
    family: Family::Sqlite,
    functions: FunctionLists {
        scalar:
            "abs char concat concat_ws format glob hex if ifnull iif instr length like likelihood likely lower ltrim
            nullif octet_length printf quote random randomblob replace round rtrim sign soundex substr substring trim
            typeof unhex unicode unistr unistr_quote unlikely upper zeroblob
            date datetime julianday strftime time timediff unixepoch
            acos acosh asin asinh atan atan2 atanh ceil ceiling cos cosh degrees exp floor ln log log10 log2 mod pi pow
            power radians sin sinh sqrt tan tanh trunc
            json json_array json_array_insert json_array_length json_error_position json_extract json_insert json_object
            json_patch json_pretty json_quote json_remove json_replace json_set json_type json_valid
            jsonb jsonb_array jsonb_array_insert jsonb_extract jsonb_insert jsonb_object jsonb_patch jsonb_remove
            jsonb_replace jsonb_set",
        aggregate: "avg count group_concat json_group_array json_group_object jsonb_group_array jsonb_group_object max
            min string_agg sum total",
        window: "cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number",
        special: "coalesce",
        niladic: "current_date current_time current_timestamp",
        keyword_first: "",
        table: &[("json_each", JSON_WALK), ("json_tree", JSON_WALK), ("generate_series", &["value"])],
    },
    types:
        "bigint blob bool boolean char character clob date datetime dec decimal double float float4 float8 float64 int
        int2 int4 int8 integer mediumint nchar number numeric nvarchar real signed smallint string text time timestamp
        tinyint unsigned varchar",
    // A type name only picks an affinity.
    type_aliases: &[
        ("character varying", "text"),
        ("double precision", "real"),
        ("signed integer", "int"),
        ("unsigned integer", "int"),
    ],
    collations: "binary nocase rtrim",
    keywords: "",
    precedence: &[
        Level::infix(&["OR"]),
        Level::infix(&["AND"]),
        Level::prefix(&["NOT"]),
        Level::infix(&["=", "<>", "IS", "BETWEEN", "IN", "LIKE", "GLOB"]),
        Level::infix(&["<", "<=", ">", ">="]),
        Level::infix(&["&", "|", "<<", ">>"]),
        Level::infix(&["+", "-"]),
        Level::infix(&["*", "/", "%"]),
        Level::infix(&["||", "->", "->>"]),
        Level::infix(&["COLLATE"]),
        Level::prefix(&["-", "+", "~"]),
    ],
    index: OnceLock::new(),
};
