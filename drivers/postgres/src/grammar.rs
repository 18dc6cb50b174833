//! What a caller may write in PostgreSQL's SQL.
//!
//! Left out: whatever reads files, settings or catalogs, sleeps, locks, runs SQL or changes state, and the `reg*`
//! types, whose input looks names up.

use std::sync::OnceLock;

use datagate_core::grammar::{Family, FunctionLists, Grammar, Level};

pub static GRAMMAR: Grammar = Grammar {
    family: Family::Postgres,
    functions: FunctionLists {
        scalar:
            "abs acos acosd acosh asin asind asinh atan atan2 atan2d atand atanh cbrt ceil ceiling cos cosd cosh cot
            cotd degrees div erf erfc exp factorial floor gamma gcd lcm lgamma ln log log10 min_scale mod pi pow power
            radians random random_normal round scale sign sin sind sinh sqrt tan tand tanh trim_scale trunc width_bucket
            ascii bit_count bit_length btrim casefold char_length character_length chr concat concat_ws convert
            convert_from convert_to crc32 crc32c decode encode format get_bit get_byte initcap is_normalized left length
            lower lpad ltrim md5 normalize octet_length overlay quote_ident quote_literal quote_nullable regexp_count
            regexp_instr regexp_like regexp_match regexp_replace regexp_split_to_array regexp_substr repeat replace
            reverse right rpad rtrim set_bit set_byte sha224 sha256 sha384 sha512 split_part starts_with string_to_array
            strpos substr substring to_ascii to_bin to_hex to_oct translate unicode_assigned unistr upper
            age clock_timestamp date date_add date_bin date_part date_subtract date_trunc isfinite justify_days
            justify_hours justify_interval make_date make_interval make_time make_timestamp make_timestamptz now
            statement_timestamp timeofday timezone to_char to_date to_number to_timestamp transaction_timestamp
            array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position
            array_positions array_prepend array_remove array_replace array_reverse array_sample array_shuffle array_sort
            array_to_json array_to_string array_upper cardinality trim_array
            json_array_length json_build_array json_build_object json_extract_path json_extract_path_text json_object
            json_strip_nulls json_typeof jsonb_array_length jsonb_build_array jsonb_build_object jsonb_exists
            jsonb_exists_all jsonb_exists_any jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object
            jsonb_path_exists jsonb_path_exists_tz jsonb_path_match jsonb_path_match_tz jsonb_path_query_array
            jsonb_path_query_array_tz jsonb_path_query_first jsonb_path_query_first_tz jsonb_pretty jsonb_set
            jsonb_set_lax jsonb_strip_nulls jsonb_typeof row_to_json to_json to_jsonb
            datemultirange daterange int4multirange int4range int8multirange int8range isempty lower_inc lower_inf
            multirange nummultirange numrange range_merge tsmultirange tsrange tstzmultirange tstzrange upper_inc
            upper_inf
            array_to_tsvector json_to_tsvector jsonb_to_tsvector numnode phraseto_tsquery plainto_tsquery querytree
            setweight strip to_tsquery to_tsvector ts_delete ts_filter ts_headline ts_rank ts_rank_cd tsquery_phrase
            tsvector_to_array websearch_to_tsquery
            abbrev broadcast family host hostmask inet_merge inet_same_family macaddr8_set7bit masklen netmask network
            set_masklen
            area bound_box box center circle diagonal diameter height isclosed isopen line lseg npoints path pclose
            point polygon popen radius slope width
            enum_first enum_last enum_range gen_random_uuid uuid_extract_timestamp uuid_extract_version uuidv4 uuidv7
            num_nonnulls num_nulls bool float4 float8 int2 int4 int8 text",
        aggregate:
            "any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp every
            json_agg json_agg_strict json_object_agg json_object_agg_strict json_object_agg_unique
            json_object_agg_unique_strict jsonb_agg jsonb_agg_strict jsonb_object_agg jsonb_object_agg_strict
            jsonb_object_agg_unique jsonb_object_agg_unique_strict max min mode percentile_cont percentile_disc
            range_agg range_intersect_agg regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx
            regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance",
        window: "cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number",
        special: "coalesce greatest grouping least nullif row",
        niladic: "current_date current_time current_timestamp localtime localtimestamp",
        keyword_first: "",
        table: &[
            ("generate_series", &[]),
            ("generate_subscripts", &[]),
            ("unnest", &[]),
            ("regexp_matches", &[]),
            ("regexp_split_to_table", &[]),
            ("string_to_table", &[]),
            ("json_object_keys", &[]),
            ("jsonb_object_keys", &[]),
            ("jsonb_path_query", &[]),
            ("jsonb_path_query_tz", &[]),
            ("json_to_record", &[]),
            ("json_to_recordset", &[]),
            ("jsonb_to_record", &[]),
            ("jsonb_to_recordset", &[]),
            ("json_array_elements", &["value"]),
            ("json_array_elements_text", &["value"]),
            ("jsonb_array_elements", &["value"]),
            ("jsonb_array_elements_text", &["value"]),
            ("json_each", &["key", "value"]),
            ("json_each_text", &["key", "value"]),
            ("jsonb_each", &["key", "value"]),
            ("jsonb_each_text", &["key", "value"]),
        ],
    },
    types: "bit bool box bpchar bytea cidr circle date datemultirange daterange float float4 float8 inet
        int2 int4 int4multirange int4range int8 int8multirange int8range interval json jsonb jsonpath line lseg macaddr
        macaddr8 money numeric nummultirange numrange path point polygon text time timestamp timestamptz timetz
        tsmultirange tsquery tsrange tstzmultirange tstzrange tsvector uuid varbit varchar",
    type_aliases: &[
        ("smallint", "int2"),
        ("int", "int4"),
        ("integer", "int4"),
        ("bigint", "int8"),
        ("real", "float4"),
        ("double precision", "float8"),
        ("decimal", "numeric"),
        ("dec", "numeric"),
        ("boolean", "bool"),
        ("char", "char"),
        ("character", "char"),
        ("char varying", "varchar"),
        ("character varying", "varchar"),
        ("bit varying", "varbit"),
        ("time without time zone", "time"),
        ("time with time zone", "timetz"),
        ("timestamp without time zone", "timestamp"),
        ("timestamp with time zone", "timestamptz"),
    ],
    collations: "C POSIX default ucs_basic unicode pg_c_utf8 pg_unicode_fast C.utf8 en_US en_US.utf8 und-x-icu en-x-icu
        en-US-x-icu de-x-icu es-x-icu fr-x-icu sv-x-icu",
    keywords: "century day decade dow doy epoch hour isodow isoyear julian microseconds millennium milliseconds minute
        month quarter second timezone timezone_hour timezone_minute week year
        years months weeks days hours minutes seconds mins secs microsecond millisecond",
    precedence: &[
        Level::infix(&["OR"]),
        Level::infix(&["AND"]),
        Level::prefix(&["NOT"]),
        Level::infix(&["IS"]),
        Level::infix(&["=", "<>", "<", "<=", ">", ">="]),
        Level::infix(&["BETWEEN", "IN", "LIKE", "ILIKE", "SIMILAR TO"]),
        Level {
            infix: &[
                "||", "&", "|", "#", "<<", ">>", "~", "~*", "!~", "!~*", "~~", "~~*", "!~~", "!~~*", "^@", "->", "->>",
                "#>", "#>>", "#-", "@>", "<@", "?", "?|", "?&", "@?", "@@", "&&", "-|-", "&<", "&>", "<->", "<<=",
                ">>=", "~=",
            ],
            prefix: &["~", "@", "|/", "||/"],
        },
        Level::infix(&["+", "-"]),
        Level::infix(&["*", "/", "%"]),
        Level::infix(&["^"]),
        Level::infix(&["AT TIME ZONE"]),
        Level::infix(&["COLLATE"]),
        Level::prefix(&["-", "+"]),
        Level::infix(&["::", "OVERLAPS"]),
    ],
    index: OnceLock::new(),
};
