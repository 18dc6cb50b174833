//! Text to a syntax tree: exactly one query, and nothing after it.

use std::sync::OnceLock;

use datagate_core::grammar::Family;
use sqlparser::ast;
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::tokens::{self, keyword};
use super::{place, too_large, unsupported};
use crate::reply::{Refusal, Result};

const LONGEST_SQL: usize = 64 << 10;
const PARSER_DEPTH: usize = 150;

/// A query that has been parsed, and can be bound any number of times.
pub struct Statement {
    pub(super) query: Box<ast::Query>,
    pub(super) text: Text,
}

/// The query as it was written, for the names of its outputs and the spelling of its literals.
pub struct Text {
    sql: Box<str>,
    pub tokens: Vec<TokenWithSpan>,
    /// For each line, the number of characters before it; and for each character, its offset in bytes.
    index: OnceLock<(Vec<usize>, Vec<usize>)>,
}

impl Text {
    fn offset(&self, location: Location) -> usize {
        let (lines, characters) = self.index.get_or_init(|| {
            let breaks = self.sql.chars().enumerate().filter(|(_, character)| *character == '\n').map(|(at, _)| at + 1);
            (std::iter::once(0).chain(breaks).collect(), self.sql.char_indices().map(|(offset, _)| offset).collect())
        });
        let line = lines.get((location.line as usize).wrapping_sub(1));
        line.and_then(|line| characters.get(line + (location.column as usize).saturating_sub(1)))
            .copied()
            .unwrap_or(self.sql.len())
    }

    pub fn between(&self, start: Location, end: Location) -> &str {
        self.sql.get(self.offset(start)..self.offset(end)).unwrap_or_default()
    }
}

pub fn parse(sql: &str, family: Family, arguments: usize) -> Result<Statement> {
    if sql.len() > LONGEST_SQL {
        return Err(Refusal::invalid("The SQL is longer than 64 KiB.").at("sql"));
    }
    // The tokenizer gives bell and form feed for MySQL's `\a` and `\f`, which are mapped back later.
    if sql.bytes().any(|byte| byte == 0 || (family == Family::Mysql && matches!(byte, 0x07 | 0x0c))) {
        return Err(Refusal::invalid("The SQL holds a control character.").at("sql"));
    }
    let sql = sql.trim_start_matches('\u{feff}');
    let dialect: &dyn Dialect = match family {
        Family::Postgres => &PostgreSqlDialect {},
        Family::Mysql => &MySqlDialect {},
        Family::Sqlite => &SQLiteDialect {},
    };
    let tokenize = |sql: &str| {
        let mut found = Vec::with_capacity(sql.len() / 3);
        let outcome = Tokenizer::new(dialect, sql).tokenize_with_location_into_buf(&mut found);
        outcome.map_err(|error| {
            Refusal::invalid("The SQL has an unclosed quote or comment, or a malformed literal.")
                .at(place(error.location))
        })?;
        tokens::prepare(found, family, arguments)
    };
    if family == Family::Mysql && sql.contains("/*!") {
        // The tokenizer turns such a comment into live tokens. In this spelling it stays a comment and can be seen.
        tokenize(&sql.replace("/*!", "/*M!"))?;
    }
    let found = tokenize(sql)?;
    check_first_word(found.iter().find(|token| token.token != Token::LParen))?;
    let mut parser = Parser::new(dialect).with_recursion_limit(PARSER_DEPTH).with_tokens_with_locations(found);
    let query = match parser.parse_query() {
        Ok(query) => query,
        Err(error) => {
            let refusal = syntax_error(&error, parser.peek_token_ref().span.start);
            return Err(unreadable_construct(&parser.into_tokens(), family).unwrap_or(refusal));
        }
    };
    let mut ended = false;
    while parser.consume_token(&Token::SemiColon) {
        ended = true;
    }
    match parser.peek_token_ref() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(Statement {
            query,
            text: Text { sql: sql.into(), tokens: parser.into_tokens(), index: OnceLock::new() },
        }),
        next if ended => Err(Refusal::invalid("Only one statement can be run at a time.").at(place(next.span.start))),
        next => Err(Refusal::invalid("The SQL has a syntax error.")
            .hint("Expected the end of the query.")
            .at(place(next.span.start))),
    }
}

fn check_first_word(first: Option<&TokenWithSpan>) -> Result<()> {
    let Some(first) = first else { return Err(Refusal::invalid("The SQL is empty.").at("sql")) };
    let refusal = match keyword(first) {
        Keyword::SELECT | Keyword::WITH | Keyword::VALUES | Keyword::TABLE => return Ok(()),
        Keyword::SHOW | Keyword::PRAGMA => unsupported("SHOW and PRAGMA", "Use list_tables and describe_table."),
        Keyword::DESCRIBE | Keyword::DESC => unsupported("DESCRIBE", "Use describe_table."),
        Keyword::EXPLAIN => unsupported("EXPLAIN", "Use the explain tool, if it is offered."),
        _ => not_a_select(),
    };
    Err(refusal.at(place(first.span.start)))
}

pub fn not_a_select() -> Refusal {
    Refusal::invalid("Only a SELECT can be run; this server cannot write.")
}

/// Valid SQL that the parser cannot read, which must not be blamed on a syntax error.
fn unreadable_construct(tokens: &[TokenWithSpan], family: Family) -> Option<Refusal> {
    tokens.windows(2).find_map(|pair| {
        let [first, second] = [0, 1].map(|at| pair[at].token.to_string().to_ascii_uppercase());
        let is_compound_unit =
            ["YEAR_", "DAY_", "HOUR_", "MINUTE_", "SECOND_"].iter().any(|unit| second.starts_with(unit));
        let refusal = match (first.as_str(), second.as_str()) {
            ("EXCLUDE", "CURRENT" | "GROUP" | "TIES" | "NO") => {
                unsupported("EXCLUDE in a window frame", "Use two frames.")
            }
            ("BETWEEN", "SYMMETRIC") => unsupported("BETWEEN SYMMETRIC", "Use least and greatest."),
            ("SEARCH", "DEPTH" | "BREADTH") | (")", "CYCLE") => {
                unsupported("SEARCH and CYCLE", "Keep the path in a column.")
            }
            ("AS", "MATERIALIZED") | ("NOT", "MATERIALIZED") if family != Family::Postgres => {
                unsupported("MATERIALIZED in this dialect", "Leave it out.")
            }
            ("CHARACTER", "SET") => unsupported("CHARACTER SET", "Leave it out, or use CONVERT(x USING utf8mb4)."),
            (_, "!") => unsupported("the ! operator", "Use NOT."),
            _ if is_compound_unit && matches!(pair[0].token, Token::SingleQuotedString(_)) => {
                unsupported("compound interval units", "Add two intervals.")
            }
            _ => return None,
        };
        Some(refusal.at(place(pair[1].span.start)))
    })
}

/// The parser's message quotes the caller's text after what it expected, so only that first part is passed on.
fn syntax_error(error: &ParserError, reached: Location) -> Refusal {
    let ParserError::ParserError(message) = error else {
        return too_large().at("sql");
    };
    let located = message.rsplit_once(" at Line: ").and_then(|(_, rest)| rest.split_once(", Column: "));
    let location = located
        .and_then(|(line, column)| Some(Location::new(line.parse().ok()?, column.parse().ok()?)))
        .unwrap_or(reached);
    let refusal = Refusal::invalid("The SQL has a syntax error.");
    let refusal = if location.line == 0 { refusal.at("the end of sql") } else { refusal.at(place(location)) };
    match message.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found")) {
        Some((expected, _)) if expected.len() < 60 => refusal.hint(format!("Expected {expected}.")),
        _ => refusal,
    }
}
