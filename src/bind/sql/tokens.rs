//! Checks on the tokens before they are parsed: size, and the places where sqlparser reads text unlike the engine.

use datagate_core::grammar::Family;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::{place, unsupported};
use crate::reply::{Refusal, Result};

/// sqlparser builds chains of operators and of UNIONs in loops, without a depth limit, and then drops and clones them
/// recursively. So they are counted first.
const MOST_TOKENS: usize = 24_000;
const MOST_OPERATORS: usize = 8_000;
const MOST_SELECTS: usize = 500;
/// For each of these the parser copies everything to its left.
const MOST_COPYING_OPERATORS: usize = 200;
const DEEPEST_BRACKETS: usize = 60;

#[derive(Default)]
struct Counts {
    operators: usize,
    selects: usize,
    copying: usize,
    depth: usize,
}

impl Counts {
    fn admit(&mut self, token: &Token) -> bool {
        match token {
            Token::LParen | Token::LBracket => self.depth += 1,
            Token::RParen | Token::RBracket => self.depth = self.depth.saturating_sub(1),
            Token::Comma | Token::Period | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => {
            }
            Token::Word(word) => match word.keyword {
                Keyword::NoKeyword => {}
                Keyword::SELECT | Keyword::VALUES | Keyword::TABLE => self.selects += 1,
                Keyword::GLOB | Keyword::REGEXP | Keyword::MATCH | Keyword::DIV => self.copying += 1,
                _ => self.operators += 1,
            },
            _ => self.operators += 1,
        }
        self.operators <= MOST_OPERATORS
            && self.selects <= MOST_SELECTS
            && self.copying <= MOST_COPYING_OPERATORS
            && self.depth <= DEEPEST_BRACKETS
    }
}

/// Drops white space, numbers the placeholders, and refuses what must not reach the parser.
pub fn prepare(mut tokens: Vec<TokenWithSpan>, family: Family, arguments: usize) -> Result<Vec<TokenWithSpan>> {
    let is_executable = |token: &&TokenWithSpan| match &token.token {
        Token::Whitespace(Whitespace::MultiLineComment(text)) => family == Family::Mysql && text.starts_with("M!"),
        _ => false,
    };
    if let Some(comment) = tokens.iter().find(is_executable) {
        return Err(
            unsupported("executable comments", "Write the SQL outside the comment.").at(place(comment.span.start))
        );
    }
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let mut counts = Counts::default();
    if tokens.len() > MOST_TOKENS || !tokens.iter().all(|token| counts.admit(&token.token)) {
        return Err(super::too_large().at("sql"));
    }
    let mut tokens = super::respell::respell(tokens, family);
    let (mut highest, mut used) = (0, vec![false; arguments]);
    for at in 0..tokens.len() {
        let here = || place(tokens[at].span.start);
        let after = tokens.get(at + 1);
        let replacement = match &tokens[at].token {
            Token::Number(..)
                if after.is_some_and(|next| next.span.start == tokens[at].span.end && is_plain_word(&next.token)) =>
            {
                return Err(unsupported(
                    "a number that runs into a word",
                    "Write it in decimal, with a space after it.",
                )
                .at(here()));
            }
            token => {
                let Some(name) = placeholder_name(token) else { continue };
                let number = if name == "?" {
                    Some(highest + 1)
                } else {
                    name.get(1..).and_then(|digits| digits.parse::<usize>().ok())
                };
                let Some((number, slot)) =
                    number.and_then(|number| Some((number, used.get_mut(number.checked_sub(1)?)?)))
                else {
                    return Err(Refusal::invalid("A placeholder has no value in params.")
                        .hint("Write ? or $1, $2 and so on.")
                        .at(here()));
                };
                (highest, *slot) = (highest.max(number), true);
                Token::Placeholder(format!("${number}"))
            }
        };
        tokens[at].token = replacement;
    }
    match used.iter().position(|used| !used) {
        Some(unused) => Err(Refusal::invalid("A value in params has no placeholder.").at(format!("params[{unused}]"))),
        None => Ok(tokens),
    }
}

fn is_plain_word(token: &Token) -> bool {
    matches!(token, Token::Word(word) if word.keyword == Keyword::NoKeyword && word.quote_style.is_none())
}

pub fn keyword(token: &TokenWithSpan) -> Keyword {
    if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword }
}

/// MySQL's tokenizer takes `$1` for a name.
fn placeholder_name(token: &Token) -> Option<&str> {
    match token {
        Token::Placeholder(name) => Some(name),
        Token::Word(word) if word.quote_style.is_none() => {
            word.value.strip_prefix('$')?.parse::<usize>().ok().map(|_| word.value.as_str())
        }
        _ => None,
    }
}
