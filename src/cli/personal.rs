//! Guesses, from names and types alone, at which columns hold personal data. `init` writes them down for a person to check.

use datagate_core::catalog::{Catalog, Column, Kind, Table};

use crate::policy::words::words;
use crate::policy::{Mask, looks_secret};

pub enum Guess {
    Plain,
    Masked(Mask),
    LeftOut(&'static str),
    Doubtful(&'static str),
}

/// An entry of these lists is a word, or two that are joined by `_`.
const EMAIL: &str = "email mail emailaddress";
const PHONE: &str = "phone telephone tel mobile cellphone fax msisdn phonenumber";
/// Too often harmless to be hidden without being asked.
const SECRET: &str = "pass pw digest auth_code verification_code reset_code session_id session_key";
const SENSITIVE: &str = "ssn passport iban cvv cvc pin salary wage dob birthdate birthday birth born taxid licence ethnicity \
    religion diagnosis diagnoses medication hiv mrn nhs gross_pay net_pay bank_account";
/// Even as the name of a key.
const SENSITIVE_NUMBERS: &str = "card_number card_no cc_number credit_card account_number account_no routing_number \
    tax_id national_id social_security license_number driver_license";
const EXACT_PLACE: &str = "address addr street ip latitude longitude lat lon lng coordinate gps";
const ROUGH_PLACE: &str = "postal postcode zip zipcode location";
const LOGIN: &str = "username login";
const PERSON_NAMES: &str = "firstname lastname surname fullname username first_name last_name middle_name full_name \
    user_name given_name family_name display_name";
const PEOPLE: &str = "user customer client patient employee person people member contact student staff";
const FREE_TEXT: &str = "note comment description message body content bio remark feedback detail payload value";
/// A column that is named with these alone holds whatever its table is named for.
const VAGUE: &str = "number no line value amount";
const SECRET_TABLES: &str = "session secret credential migration apikey";

/// Stems would take `pay` for `pass`.
fn is_form_of(word: &str, singular: &str) -> bool {
    match word.strip_prefix(singular) {
        Some(ending) => ending.is_empty() || ending == if singular.ends_with(['s', 'x']) { "es" } else { "s" },
        None => word.strip_suffix("ies").is_some_and(|start| singular.strip_suffix('y') == Some(start)),
    }
}

fn mentions(words: &[String], list: &str) -> bool {
    list.split(' ').any(|entry| match entry.split_once('_') {
        Some((first, second)) => {
            words.windows(2).any(|pair| is_form_of(&pair[0], first) && is_form_of(&pair[1], second))
        }
        None => words.iter().any(|word| is_form_of(word, entry)),
    })
}

fn is_vague(word: &str) -> bool {
    VAGUE.split(' ').any(|vague| is_form_of(word, vague)) || word.parse::<u8>().is_ok()
}

fn last(words: &[String]) -> &[String] {
    &words[words.len().saturating_sub(1)..]
}

pub fn is_secret_table(name: &str) -> bool {
    let words = words(name);
    mentions(last(&words), SECRET_TABLES)
        || mentions(&words, "api_key password otp totp")
        || words.last().is_some_and(|word| word.trim_end_matches('s').ends_with("token"))
}

impl Guess {
    pub fn is_shown_as_stored(&self) -> bool {
        matches!(self, Self::Plain | Self::Doubtful(_))
    }
}

/// One for each column. `is_referrer` says whether a column's name leads to another table's key.
pub fn guesses(table: &Table, catalog: &Catalog, is_referrer: impl Fn(usize) -> bool) -> Vec<Guess> {
    let is_declared_key = |position: &usize| {
        table.primary_key.contains(position) || table.foreign_keys.iter().any(|key| key.columns.contains(position))
    };
    let subject = words(&table.name.name).into_iter().rfind(|word| !is_vague(word));
    let guess_at = |(position, column)| {
        guess(column, is_declared_key(&position) || is_referrer(position), subject.as_slice(), catalog)
    };
    let mut guesses: Vec<_> = table.columns.iter().enumerate().map(guess_at).collect();
    let reveals = |position: &usize, guesses: &[Guess]| {
        let mut inputs = table.columns[*position].generated_from.iter().flatten();
        !matches!(guesses[*position], Guess::LeftOut(_))
            && inputs.any(|input| input != position && !guesses.get(*input).is_some_and(Guess::is_shown_as_stored))
    };
    while let Some(position) = (0..guesses.len()).find(|position| reveals(position, &guesses)) {
        guesses[position] = Guess::LeftOut("generated from a column that is masked or left out");
    }
    guesses
}

/// `subject` is the word, if any, that says what the table holds.
fn guess(column: &Column, is_known_key: bool, subject: &[String], catalog: &Catalog) -> Guess {
    let (mut words, kind) = (words(&column.name), column.data_type.kind);
    if words.iter().all(|word| is_vague(word)) {
        words.splice(..0, subject.iter().cloned());
    }
    // As text or bytes, `email_id` is an address and `passport_id` a passport's number.
    let is_opaque = matches!(kind, Kind::Text | Kind::Untyped | Kind::Bytes);
    let is_secret = is_opaque && mentions(&words, SECRET);
    let is_sensitive = mentions(&words, SENSITIVE);
    let is_key = match mentions(last(&words), "id") {
        is_named_so if is_opaque => is_known_key && !is_sensitive && (is_named_so || kind == Kind::Bytes),
        is_named_so => is_named_so,
    };
    let is_flag = matches!(kind, Kind::Boolean | Kind::Flag);
    let is_person_name = mentions(&words, PERSON_NAMES) || (words == ["name"] && mentions(subject, PEOPLE));
    let is_spatial =
        ["geometry", "geography", "point"].iter().any(|name| column.data_type.name.to_ascii_lowercase().contains(name));
    // In `address_city`, the last word says what it is.
    let last_word = words.iter().rposition(|word| word != "line" && word != "id" && word.parse::<u8>().is_err());
    let ends_in = |list: &str| last_word.is_some_and(|at| mentions(&words[at..=at], list));
    let is_exact_place = ends_in(EXACT_PLACE) || mentions(&words, "street");
    let is_login = kind.is_text() && (ends_in(LOGIN) || mentions(&words, "user_name"));
    let is_search_vector = catalog.dialect.semantics().values.search_vector_type == Some(&column.data_type.name);
    match kind {
        _ if column.unreadable => Guess::LeftOut("the account may not read it"),
        _ if looks_secret(column) || is_secret => Guess::LeftOut("looks like a secret"),
        _ if mentions(&words, SENSITIVE_NUMBERS) => Guess::LeftOut("looks sensitive"),
        _ if is_key || is_flag => Guess::Plain,
        _ if is_sensitive => Guess::LeftOut("looks sensitive"),
        Kind::Bytes => Guess::LeftOut("binary"),
        _ if is_search_vector => Guess::LeftOut("a search index, which repeats other columns"),
        _ if kind == Kind::Enum || kind.is_dated() => Guess::Plain,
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
