//! Which columns look like secrets.

use datagate_core::catalog::{Column, Kind};

use super::words::words;

const SECRET_WORDS: [&str; 13] = [
    "passwords",
    "passphrase",
    "pwd",
    "secrets",
    "credential",
    "credentials",
    "encrypted",
    "otp",
    "salt",
    "dsn",
    "authorization",
    "apikey",
    "privatekey",
];
/// These also count at the end of a word, as in `accesstoken`.
const SECRET_ENDINGS: [&str; 8] =
    ["password", "passwd", "passwordhash", "passwordsalt", "secret", "token", "secretkey", "accesskey"];
const WORDS_BEFORE_SECRET_KEY: [&str; 5] = ["api", "access", "private", "secret", "signing"];

pub fn looks_secret(column: &Column) -> bool {
    let kind = column.data_type.kind;
    if kind.is_number() || kind.is_dated() || matches!(kind, Kind::Boolean | Kind::Time | Kind::Enum) {
        return false;
    }
    let words = words(&column.name);
    let is_secret_key = |pair: &[String]| pair[1] == "key" && WORDS_BEFORE_SECRET_KEY.contains(&pair[0].as_str());
    // `PassWord` splits in two.
    let is_split_secret = |pair: &[String]| pair[0] == "pass" && pair[1] == "word";
    words
        .iter()
        .any(|word| SECRET_WORDS.contains(&word.as_str()) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end)))
        || words.windows(2).any(|pair| is_secret_key(pair) || is_split_secret(pair))
}
