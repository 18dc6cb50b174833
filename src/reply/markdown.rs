//! Markdown in which no value can end its cell or pass for markup.

use datagate_core::cell::Cell;

/// Underscores at the edge of a word are escaped in any text, so only a real NULL is ever written so.
const NULL: &[u8] = b"_NULL_";

pub fn write_text(out: &mut Vec<u8>, text: &str) {
    let bytes = text.as_bytes();
    let is_word = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
    // Emphasis needs a second run of asterisks to close it, so a mask stays readable.
    let has_one_run = !text.trim_matches(|character| character != '*').contains(|character| character != '*');
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            b'_' if at > 0 && is_word(at - 1) && is_word(at + 1) => out.push(byte),
            b'*' if has_one_run => out.push(byte),
            b'|' | b'\\' | b'`' | b'*' | b'_' | b'[' | b']' | b'<' | b'&' | b'~' => out.extend([b'\\', byte]),
            b'\n' => out.extend_from_slice(b"<br>"),
            ..b' ' | 0x7f => out.extend_from_slice(format!("&#{byte};").as_bytes()),
            _ => out.push(byte),
        }
    }
}

pub fn write_cell(out: &mut Vec<u8>, cell: Cell<'_>) {
    out.extend_from_slice(b"| ");
    match cell {
        Cell::Null => out.extend_from_slice(NULL),
        Cell::Text(text) | Cell::Decimal(text) => write_text(out, text),
        Cell::Integer(_) | Cell::Boolean(_) | Cell::Float32(_) | Cell::Float64(_) | Cell::Bytes(_) => {
            let start = out.len();
            cell.write_json(out);
            if out[start] == b'"' {
                out.remove(start);
                out.pop();
            }
        }
        Cell::Json(_) => {
            let mut json = vec![];
            cell.write_json(&mut json);
            write_text(out, &String::from_utf8_lossy(&json));
        }
    }
    out.push(b' ');
}

pub fn write_header<'h>(out: &mut Vec<u8>, names: impl Iterator<Item = &'h str>) {
    let count = names.map(|name| write_cell(out, Cell::Text(name))).count();
    out.extend_from_slice(b"|\n");
    (0..count).for_each(|_| out.extend_from_slice(b"| --- "));
    out.extend_from_slice(b"|\n");
}
