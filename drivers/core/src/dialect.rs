//! How one engine's SQL differs from the shared emitter's.

use crate::catalog::Kind;
use crate::grammar::Grammar;
use crate::semantics::Semantics;
use crate::tree::Value;

/// The template for an idiom that a dialect is never asked for.
pub const NEVER_EMITTED: &str = "NULL";

pub trait Dialect: Send + Sync {
    fn spelling(&self) -> &'static Spelling;

    fn grammar(&self) -> &'static Grammar;

    fn semantics(&self) -> &'static Semantics;

    /// A template in which `{0}`, `{1}` and so on stand for the operands. It must be one self-contained term.
    fn idiom(&self, idiom: Idiom) -> &'static str;

    /// Writes the placeholder of the parameter at `number`, counted from one.
    fn placeholder(&self, sql: &mut String, _number: usize, _value: &Value) {
        sql.push('?');
    }

    /// The text that the JSON idioms take as a path.
    fn json_path(&self, steps: &[JsonStep]) -> String {
        let spelt = |step: &JsonStep| match step {
            JsonStep::Index(index) => format!("[{index}]"),
            JsonStep::Key(key) => format!(".{}", serde_json::Value::from(key.as_str())),
        };
        std::iter::once("$".to_owned()).chain(steps.iter().map(spelt)).collect()
    }
}

#[derive(PartialEq)]
pub enum JsonStep {
    Key(String),
    Index(u32),
}

pub struct Spelling {
    pub engine: &'static str,
    pub quote: char,
    /// How a string that holds a backslash is opened, where a backslash can be an escape.
    pub escaped_string: Option<&'static str>,
    /// The text before and after the hexadecimal digits of a binary literal.
    pub bytes: (&'static str, &'static str),
    /// Put before a listed function, so that a user's overload is never called.
    pub function_schema: &'static str,
    pub numbered_parameters: bool,
    /// The LIMIT that lets every row through.
    pub no_limit: &'static str,
    /// Ends a subquery that the planner must neither merge nor push conditions into.
    pub fence: &'static str,
    /// Follows the SELECT of a subquery that the planner must not turn into a join.
    pub never_joined: &'static str,
    /// INTERSECT and EXCEPT can take NULL for another value, unless the columns on both sides may hold NULL.
    pub compares_only_nullable_sets: bool,
    pub has_nulls_ordering: bool,
    pub has_full_text: bool,
    /// Stands where a SELECT has no FROM.
    pub empty_from: &'static str,
    /// Put before each row of VALUES.
    pub row_keyword: &'static str,
}

/// An operation of the structured tools or the policy. Operands are listed in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idiom {
    /// Any value as text.
    AsText,
    /// A text column as the masks read it. Where it can, it keeps its collation, so that it still meets its neighbours.
    StoredText,
    /// ASCII text, and a text column whose collation it takes where `StoredText` keeps one.
    CollatedAs,
    /// Bytes as hexadecimal digits in lower case.
    BytesAsText,
    /// Text in a form that compares byte by byte.
    Exact,
    /// A date or timestamp in a form that compares by the moment that it means. Only where dates are untyped.
    Instant,
    /// Whether a value holds a date. Only where dates are untyped.
    IsInstant,
    /// A number in a form that also equals its stored text. Only where columns can be untyped.
    AsLooseNumber,
    /// Value, text, number: the one of the two that has the value's type. Only where text never equals a number.
    TextOrNumberLike,
    /// The text of a date or timestamp as a value of that kind, where the engine has one.
    AsDated(Kind),
    /// Text, pattern. A backslash escapes, and the column's collation decides on case.
    Like,
    /// As `Like`, byte by byte.
    LikeExactly,
    /// As `Like`, ignoring the case of any letter.
    LikeIgnoringCase,
    /// Array, element. Only where there are arrays.
    ArrayContains,
    /// Text, words, configuration. Only where the spelling has full text.
    FullText,
    /// As `FullText`, for a stored search vector. A NULL configuration means the server's own.
    VectorMatches,
    /// Text, a word of letters and digits: whether it stands whole in the text, in any case. Only without full text.
    HasWord,
    /// The start of the period that holds a date or timestamp.
    Bucket(Period),
    /// A zoned timestamp as a plain one in UTC.
    InUtc,
    /// A plain timestamp in UTC as a zoned one.
    FromUtc,
    /// Document, path: the JSON there.
    JsonValue,
    /// Document, path: the scalar there as text, and NULL for JSON's null.
    JsonText,
    /// Document, path: the number there, and NULL for anything else.
    JsonNumber,
    /// JSON: whether it is an array.
    IsJsonArray,
    /// JSON array, and an item written as JSON.
    JsonContains,
    /// A number that `JsonNumber` gave, as JSON.
    NumberAsJson,
    /// Text as a JSON string.
    TextAsJson,
    /// The document, or NULL if it is not JSON.
    ValidJson,
    /// Any JSON in a form that can be grouped and sorted.
    ComparableJson,
    /// A column, unchanged but for the planner's statistics. Only where it tests them.
    WithoutStatistics,
    /// Any value. The other masks keep NULL.
    MaskRedact,
    /// Text.
    MaskLast4,
    /// Text. What follows the last `@` is kept unless it holds a space or one of `<>,;:()"`.
    MaskEmail,
    /// Text, key: the first 20 hexadecimal digits of SHA-256 over the key and then the text, in UTF-8.
    MaskHash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}
