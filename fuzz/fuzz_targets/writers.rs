//! Any text as a literal, an identifier and a cell: each is one token that reads back as it was.

#![no_main]

use std::sync::{LazyLock, Mutex};

use datagate_core::cell::Cell;
use datagate_core::emit::{write_identifier, write_string};
use datagate_core::tree::Digits;
use datagate_fuzz::{dialects, tokens};
use sqlparser::tokenizer::Token;

static SQLITE: LazyLock<Mutex<rusqlite::Connection>> =
    LazyLock::new(|| rusqlite::Connection::open_in_memory().unwrap().into());

libfuzzer_sys::fuzz_target!(|text: &str| {
    for cell in [Cell::Text(text), Cell::Decimal(text), Cell::Json(text), Cell::Bytes(text.as_bytes())] {
        let mut json = vec![];
        cell.write_json(&mut json);
        let written: &serde_json::value::RawValue = serde_json::from_slice(&json).unwrap();
        if matches!(cell, Cell::Text(_) | Cell::Decimal(_)) {
            assert!(written.get() == text || serde_json::from_str::<String>(written.get()).unwrap() == text);
        }
    }
    // Both front ends refuse NUL.
    if text.contains('\0') {
        return;
    }
    for dialect in dialects() {
        let (mut literal, mut name) = (String::new(), String::new());
        write_string(&mut literal, text, dialect.spelling());
        write_identifier(&mut name, text, dialect.spelling());
        assert!(
            matches!(&tokens(&literal, dialect)[..], [Token::SingleQuotedString(read) | Token::EscapedStringLiteral(read)] if read == text),
            "{literal}"
        );
        assert!(
            text.is_empty() || matches!(&tokens(&name, dialect)[..], [Token::Word(read)] if read.value == text),
            "{name}"
        );
        if let Some(digits) = Digits::parse(text) {
            assert!(
                matches!(
                    &tokens(digits.as_str(), dialect)[..],
                    [Token::Number(..)] | [Token::Minus, Token::Number(..)]
                ),
                "{text}"
            );
        }
        if dialect.spelling().engine == "sqlite" {
            let read =
                |row: &rusqlite::Row<'_>| Ok((row.get::<_, String>(0)?, row.as_ref().column_name(0)?.to_owned()));
            assert_eq!(
                SQLITE.lock().unwrap().query_row(&format!("SELECT {literal} AS {name}"), [], read).unwrap(),
                (text.to_owned(), text.to_owned())
            );
        }
    }
});
