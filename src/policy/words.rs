//! The words in a name.

const IRREGULAR: [(&str, &str); 2] = [("people", "person"), ("children", "child")];

/// Splits at punctuation, at digits and where the case changes: `APIKey2` is api, key, 2.
pub fn words(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (Vec::<String>::new(), ' ');
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        let starts_capitalised = character.is_uppercase()
            && (previous.is_lowercase() || characters.peek().is_some_and(|next| next.is_lowercase()));
        let continues =
            previous.is_alphanumeric() && previous.is_numeric() == character.is_numeric() && !starts_capitalised;
        match words.last_mut() {
            _ if !character.is_alphanumeric() => {}
            Some(word) if continues => word.extend(character.to_lowercase()),
            _ => words.push(character.to_lowercase().collect()),
        }
        previous = character;
    }
    words
}

/// Gives a word and its plural the same form.
pub fn stem(word: &str) -> &str {
    let word = IRREGULAR.iter().find(|(plural, _)| *plural == word).map_or(word, |(_, singular)| singular);
    let strip = |word: &'_ str, end: &str| word.strip_suffix(end).filter(|rest| rest.len() > 1).map(str::len);
    let singular = ["ies", "ie", "es", "ys", "s", "e", "y"]
        .iter()
        .find_map(|end| strip(word, end))
        .map_or(word, |length| &word[..length]);
    singular.trim_end_matches('s')
}

pub fn stems(name: &str) -> Vec<String> {
    words(name).iter().map(|word| stem(word).to_owned()).collect()
}

/// False only if no word of the text has the stem. Splitting is slow, and most texts do not even hold its start.
pub fn could_hold(text: &str, stem: &str) -> bool {
    let holds_start = |word: &str| {
        let start = &word.as_bytes()[..word.len().min(4)];
        start.is_empty() || text.as_bytes().windows(start.len()).any(|part| part.eq_ignore_ascii_case(start))
    };
    let mut plurals = IRREGULAR.iter().filter(|(_, singular)| *singular == stem);
    !text.is_ascii() || holds_start(stem) || plurals.any(|(plural, _)| holds_start(plural))
}
