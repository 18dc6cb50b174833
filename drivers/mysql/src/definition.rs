//! Reading names and values out of the SQL that information_schema gives.

use datagate_core::catalog::{Column, Table};

/// The text between quotes, a doubled quote standing for one, for each of the quote characters in `text`.
pub fn quoted(text: &str, wanted: char) -> Vec<String> {
    let (mut found, mut characters) = (vec![], text.chars().peekable());
    while let Some(quote) = characters.find(|character| matches!(character, '`' | '\'')) {
        let mut inside = String::new();
        while let Some(character) = characters.next() {
            match character {
                '\\' if quote == '\'' => inside.extend(characters.next()),
                _ if character == quote && characters.next_if_eq(&quote).is_none() => break,
                _ => inside.push(character),
            }
        }
        found.extend((quote == wanted).then_some(inside));
    }
    found
}

/// The columns whose names stand in an expression. A column that the account may not read is unknown.
///
/// MySQL escapes an expression's quotes a second time, which defeats a lexer, so whatever stands between backticks
/// counts. It also encodes names as UTF-8 twice.
pub fn columns_named(expression: &str, table: &Table) -> Vec<usize> {
    let position =
        |name: &str| table.columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase());
    let resolve = |written: &str| {
        let name = written.replace('\0', "`");
        let unescaped = name.replace(r"\'", "'");
        let bytes: Option<Vec<u8>> = unescaped.chars().map(|character| u8::try_from(character).ok()).collect();
        let found: Vec<_> = [bytes.and_then(|bytes| String::from_utf8(bytes).ok()), Some(unescaped), Some(name)]
            .iter()
            .flatten()
            .filter_map(|name| position(name))
            .collect();
        if found.is_empty() { vec![Column::UNKNOWN_INPUT] } else { found }
    };
    expression.replace("``", "\0").split('`').skip(1).step_by(2).flat_map(resolve).collect()
}
