//! Which columns look like secrets.

use datagate_core::catalog::{Column, Kind};

use super::words::words;

const SECRET_WORDS: [&str; 15] = [
    "passwords",
    "passphrase",
    "pwd",
    "secrets",
    "credential",
    "credentials",
    "encrypted",
    "otp",
    "totp",
    "jwt",
    "salt",
    "dsn",
    "authorization",
    "apikey",
    "privatekey",
];
/// These also count at the end of a word, as in `accesstoken`.
const SECRET_ENDINGS: [&str; 8] =
    ["password", "passwd", "passwordhash", "passwordsalt", "secret", "token", "secretkey", "accesskey"];
const WORDS_BEFORE_SECRET_KEY: [&str; 7] =
    ["api", "access", "private", "secret", "signing", "encryption", "activation"];
/// By itself, `tokens` is as often the words of a text.
const WORDS_BEFORE_SECRET_TOKENS: [&str; 6] = ["api", "access", "auth", "oauth", "refresh", "session"];

pub fn looks_secret(column: &Column) -> bool {
    let kind = column.data_type.kind;
    if kind.is_number() || kind.is_dated() || matches!(kind, Kind::Boolean | Kind::Time | Kind::Enum) {
        return false;
    }
    let words = words(&column.name);
    let is_secret_pair = |pair: &[String]| match pair[1].as_str() {
        "key" | "keys" => WORDS_BEFORE_SECRET_KEY.contains(&pair[0].as_str()),
        "tokens" => WORDS_BEFORE_SECRET_TOKENS.contains(&pair[0].as_str()),
        "code" | "codes" => matches!(pair[0].as_str(), "recovery" | "backup"),
        "hash" => matches!(pair[0].as_str(), "pass" | "pw"),
        "pass" => pair[0] == "user",
        // `PassWord` splits in two.
        "word" => pair[0] == "pass",
        _ => false,
    };
    words
        .iter()
        .any(|word| SECRET_WORDS.contains(&word.as_str()) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end)))
        || words.windows(2).any(is_secret_pair)
}
