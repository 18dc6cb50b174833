//! Reads the CREATE statements that SQLite keeps, for what its pragmas do not report.

use datagate_core::catalog::{Definition, Table};

/// A word, a quoted name or string, a parenthesised group, or a sign.
#[derive(Clone, Copy)]
pub struct Token<'s> {
    pub text: &'s str,
    /// The statement from this token on.
    pub onward: &'s str,
}

impl<'s> Token<'s> {
    pub fn is(self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    /// What a group holds.
    pub fn inside(self) -> Option<&'s str> {
        self.text.strip_prefix('(')?.strip_suffix(')')
    }

    pub fn unquoted(self) -> String {
        match self.text.chars().next() {
            Some('[') => self.text.trim_matches(['[', ']']).to_owned(),
            Some(quote @ ('"' | '\'' | '`')) => {
                let inside = self.text[1..].strip_suffix(quote).unwrap_or_default();
                inside.replace(&format!("{quote}{quote}"), &quote.to_string())
            }
            _ => self.text.to_owned(),
        }
    }
}

/// The length of the comment, quoted text, word or sign that `sql` starts with.
fn lexeme_length(sql: &str) -> usize {
    let through = |from: usize, end: &str| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
    let is_word =
        |character: char| character.is_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii();
    match sql.as_bytes() {
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'[', ..] => through(1, "]"),
        [b'"' | b'\'' | b'`', ..] => {
            let mut end = through(1, &sql[..1]);
            while sql[end..].starts_with(&sql[..1]) {
                end = through(end + 1, &sql[..1]);
            }
            end
        }
        _ => sql.find(|character| !is_word(character)).unwrap_or(sql.len()).max(1),
    }
}

/// Every lexeme but space and comments.
fn lexemes(mut sql: &str) -> impl Iterator<Item = Token<'_>> {
    let all = std::iter::from_fn(move || {
        let onward = sql.trim_ascii_start();
        let text;
        (text, sql) = onward.split_at_checked(lexeme_length(onward))?;
        Some(Token { text, onward })
    });
    all.filter(|token| !token.text.starts_with("--") && !token.text.starts_with("/*"))
}

/// The outermost tokens, each parenthesised group being one.
pub fn tokens(sql: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut depth) = (Vec::<Token<'_>>::new(), 0usize);
    for lexeme in lexemes(sql) {
        match tokens.last_mut() {
            Some(group) if depth > 0 => {
                group.text = &group.onward[..group.onward.len() - lexeme.onward.len() + lexeme.text.len()]
            }
            _ => tokens.push(lexeme),
        }
        depth = (depth + usize::from(lexeme.text == "(")).saturating_sub(usize::from(lexeme.text == ")"));
    }
    tokens
}

/// The comma-separated items in the first parentheses: a table's columns and constraints, or a module's arguments.
pub fn items(sql: &str) -> Vec<Vec<Token<'_>>> {
    let body = tokens(sql).into_iter().find_map(Token::inside).unwrap_or_default();
    tokens(body).split(|token| token.text == ",").map(<[_]>::to_vec).collect()
}

/// The token after a keyword.
pub fn after<'s>(tokens: &[Token<'s>], keyword: &str) -> Option<Token<'s>> {
    tokens.windows(2).find(|pair| pair[0].is(keyword)).map(|pair| pair[1])
}

/// Every word of an expression that could be a column: all but strings and the names of functions.
pub fn names(expression: &str) -> Vec<String> {
    let lexemes: Vec<_> = lexemes(expression).collect();
    let is_name = |at: usize| {
        (!lexemes[at].text.starts_with('\'') || (at > 0 && lexemes[at - 1].text == "."))
            && lexemes.get(at + 1).is_none_or(|next| next.text != "(")
    };
    (0..lexemes.len()).filter(|at| is_name(*at)).map(|at| lexemes[at].unquoted()).collect()
}

pub fn columns_named(expression: &str, table: &Table) -> Vec<usize> {
    let names = names(expression);
    let is_named =
        |position: &usize| names.iter().any(|name| name.eq_ignore_ascii_case(&table.columns[*position].name));
    (0..table.columns.len()).filter(is_named).collect()
}

/// Comments could speak of anything.
pub fn without_comments(expression: &str) -> String {
    let mut text = String::new();
    let mut previous_end = expression.len();
    for token in lexemes(expression) {
        if token.onward.len() < previous_end {
            text.push(' ');
        }
        text.push_str(token.text);
        previous_end = token.onward.len() - token.text.len();
    }
    text
}

pub fn describe(prefix: &str, expression: &str, table: &Table) -> Definition {
    let text = prefix.to_owned() + &without_comments(expression);
    let columns = columns_named(expression, table).into_iter().map(|position| table.columns[position].name.to_string());
    Definition { text, columns: columns.collect(), objects: vec![] }
}
