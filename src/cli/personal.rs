//! Guesses, from names and types alone, at which columns hold personal data. `init` writes them down for a person to check.

use datagate_core::catalog::{Catalog, Column, Kind};

use crate::policy::words::{stem, words};
use crate::policy::{Mask, looks_secret};

pub enum Guess {
    Plain,
    Masked(Mask),
    LeftOut(&'static str),
    Doubtful(&'static str),
}

const EMAIL: &str = "email mail emailaddress";
const PHONE: &str = "phone telephone tel mobile cellphone fax msisdn phonenumber";
const SENSITIVE: &str =
    "ssn passport iban cvv cvc pin salary wage dob birthdate birthday birth taxid licence ethnicity religion diagnosis";
const SENSITIVE_PAIRS: [[&str; 2]; 7] = [
    ["card", "number"],
    ["credit", "card"],
    ["account", "number"],
    ["tax", "id"],
    ["national", "id"],
    ["social", "security"],
    ["license", "number"],
];
const EXACT_PLACE: &str = "address addr street ip latitude longitude lat lon lng coordinate gps";
const ROUGH_PLACE: &str = "postal postcode zip zipcode location";
const LOGIN: &str = "username login";
const PERSON_NAMES: &str = "firstname lastname surname fullname username";
const FREE_TEXT: &str = "note comment description message body content bio remark feedback detail payload";
const SECRET_TABLES: &str = "session token secret credential password migration apikey";

fn mentions(words: &[String], list: &str) -> bool {
    words.iter().any(|word| list.split(' ').any(|listed| stem(listed) == stem(word)))
}

pub fn is_secret_table(name: &str) -> bool {
    let words = words(name);
    mentions(&words[words.len().saturating_sub(1)..], SECRET_TABLES)
        || words.windows(2).any(|pair| pair[0] == "api" && stem(&pair[1]) == stem("key"))
}

pub fn guess(column: &Column, catalog: &Catalog) -> Guess {
    let (words, kind) = (words(&column.name), column.data_type.kind);
    let has_pair = |[first, second]: [&str; 2]| words.windows(2).any(|pair| pair[0] == first && pair[1] == second);
    let is_key_or_flag =
        words.last().is_some_and(|word| word == "id") || matches!(kind, Kind::Boolean | Kind::Flag | Kind::Enum);
    let is_person_name = ["first", "last", "middle", "full", "user"].iter().any(|first| has_pair([first, "name"]))
        || mentions(&words, PERSON_NAMES);
    let is_spatial =
        ["geometry", "geography", "point"].iter().any(|name| column.data_type.name.to_ascii_lowercase().contains(name));
    // In `address_city`, the last word says what it is.
    let last_word = words.iter().rposition(|word| word != "line" && word.parse::<u8>().is_err());
    let ends_in = |list: &str| last_word.is_some_and(|at| mentions(&words[at..=at], list));
    let is_exact_place = ends_in(EXACT_PLACE) || mentions(&words, "street");
    let is_login = kind.is_text() && (ends_in(LOGIN) || has_pair(["user", "name"]));
    let is_search_vector = catalog.dialect.semantics().values.search_vector_type == Some(&column.data_type.name);
    match kind {
        _ if looks_secret(column) => Guess::LeftOut("looks like a secret"),
        _ if SENSITIVE_PAIRS.into_iter().any(has_pair) || (mentions(&words, SENSITIVE) && !is_key_or_flag) => {
            Guess::LeftOut("looks sensitive")
        }
        Kind::Bytes => Guess::LeftOut("binary"),
        _ if is_search_vector => Guess::LeftOut("a search index, which repeats other columns"),
        _ if is_key_or_flag || kind.is_dated() => Guess::Plain,
        _ if mentions(&words, EMAIL) && !kind.is_number() => {
            Guess::Masked(if kind.is_text() { Mask::Email } else { Mask::Redact })
        }
        _ if mentions(&words, PHONE) => {
            Guess::Masked(if kind.is_text() || kind.is_number() { Mask::Last4 } else { Mask::Redact })
        }
        _ if mentions(&words, ROUGH_PLACE) || is_spatial => Guess::Doubtful("may locate a person"),
        _ if is_exact_place || is_login => Guess::Masked(Mask::Redact),
        _ if mentions(&words, EXACT_PLACE) => Guess::Doubtful("may locate a person"),
        _ if is_person_name => Guess::Doubtful("may name a person, and so give a masked email away"),
        Kind::Json => Guess::Doubtful("JSON can hold anything"),
        _ if kind.is_text() && mentions(&words, FREE_TEXT) => Guess::Doubtful("free text can hold anything"),
        _ => Guess::Plain,
    }
}
