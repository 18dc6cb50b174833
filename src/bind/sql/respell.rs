//! Valid SQL that sqlparser lacks or misreads, respelt as tokens that mean the same and that it does read.

use datagate_core::grammar::Family;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Word};

use super::tokens::keyword;

/// Stands for BINARY as the type of a cast, which the parser would not tell from the prefix operator.
pub const BINARY_TYPE: &str = "datagate_binary";
/// Stands for EXTRACT with a unit such as YEAR_MONTH, as a call with the unit first.
pub const COMPOUND_EXTRACT: &str = "datagate_extract";

/// The parser reserves these for other dialects. They are names here, unless that other syntax plainly follows.
const FOREIGN_KEYWORDS: [Keyword; 17] = [
    Keyword::ANTI,
    Keyword::ASOF,
    Keyword::CLUSTER,
    Keyword::CONNECT,
    Keyword::DISTRIBUTE,
    Keyword::FORMAT,
    Keyword::GLOBAL,
    Keyword::MINUS,
    Keyword::OPEN,
    Keyword::OUTPUT,
    Keyword::SAMPLE,
    Keyword::SEMI,
    Keyword::SETTINGS,
    Keyword::SORT,
    Keyword::START,
    Keyword::TOP,
    Keyword::VIEW,
];
/// Names, unless a parenthesis follows.
const CALL_KEYWORDS: [Keyword; 10] = [
    Keyword::PIVOT,
    Keyword::UNPIVOT,
    Keyword::TRIM,
    Keyword::EXTRACT,
    Keyword::POSITION,
    Keyword::SUBSTRING,
    Keyword::CEIL,
    Keyword::FLOOR,
    Keyword::OVERLAY,
    Keyword::CONVERT,
];

fn is_word(token: Option<&TokenWithSpan>, text: &str) -> bool {
    let Some(TokenWithSpan { token: Token::Word(word), .. }) = token else { return false };
    word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text)
}

/// Whether the join that these tokens start with has an ON or a USING.
fn has_constraint(tokens: &[TokenWithSpan]) -> bool {
    let mut depth = 0i32;
    let mut outside = tokens.iter().skip(1).filter(|token| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth <= 0
    });
    let end = outside.find(|token| {
        matches!(keyword(token), Keyword::ON | Keyword::USING | Keyword::JOIN | Keyword::SELECT | Keyword::WHERE)
    });
    end.is_some_and(|token| matches!(keyword(token), Keyword::ON | Keyword::USING))
}

/// Whether an INTERVAL before the token is the start of a value, and not a column's name.
fn starts_amount(next: &TokenWithSpan) -> bool {
    matches!(
        next.token,
        Token::SingleQuotedString(_)
            | Token::EscapedStringLiteral(_)
            | Token::DollarQuotedString(_)
            | Token::Number(..)
            | Token::Placeholder(_)
            | Token::LParen
    )
}

/// PostgreSQL ends an operator before its trailing signs, as in `>-1`, unless it holds one of a few characters.
fn without_signs(operator: &str) -> Option<(usize, Vec<Token>)> {
    let head = operator.trim_end_matches(['+', '-']);
    if head.len() == operator.len() || operator.contains(['~', '!', '@', '#', '%', '^', '&', '|', '`', '?']) {
        return None;
    }
    // Two hyphens start a comment. A long run of signs would escape the count of operators.
    if operator.contains("--") || operator.len() - head.len() > 2 {
        return None;
    }
    let signs = operator[head.len()..].chars().map(|sign| if sign == '+' { Token::Plus } else { Token::Minus });
    let head = Tokenizer::new(&PostgreSqlDialect {}, head).tokenize().ok()?;
    Some((1, head.into_iter().chain(signs).collect()))
}

/// How many tokens to replace, starting with the word, and with what.
fn replacement(
    word: &Word,
    before: &[TokenWithSpan],
    after: &[TokenWithSpan],
    family: Family,
) -> Option<(usize, Vec<Token>)> {
    let (previous, next) = (before.last(), after.first());
    let is = |token: Option<&TokenWithSpan>, wanted: &Token| token.is_some_and(|token| token.token == *wanted);
    let (previous_word, next_word) =
        (previous.map_or(Keyword::NoKeyword, keyword), next.map_or(Keyword::NoKeyword, keyword));
    let one = |token: Token| Some((1, vec![token]));
    let as_name = || one(Token::Word(Word { keyword: Keyword::NoKeyword, ..word.clone() }));
    let is_call = is(next, &Token::LParen);
    let is_foreign_join =
        next_word == Keyword::JOIN && matches!(word.keyword, Keyword::SEMI | Keyword::ANTI | Keyword::ASOF);
    let is_foreign_syntax = is_foreign_join
        || matches!(next_word, Keyword::BY | Keyword::SELECT)
        || matches!(next.map(|next| &next.token), Some(Token::Number(..)));
    let named = |text: &str| word.value.eq_ignore_ascii_case(text);
    match (family, word.keyword) {
        (_, found)
            if (FOREIGN_KEYWORDS.contains(&found) && !is_foreign_syntax)
                || (CALL_KEYWORDS.contains(&found) && !is_call) =>
        {
            as_name()
        }
        _ if is(previous, &Token::Period) => None,
        (Family::Postgres | Family::Sqlite, Keyword::INTERVAL)
            if !is(previous, &Token::DoubleColon)
                && previous_word != Keyword::AS
                && !next.is_some_and(starts_amount) =>
        {
            as_name()
        }
        (Family::Mysql, Keyword::BINARY) if previous_word == Keyword::AS && is(next, &Token::RParen) => {
            one(Token::make_word(BINARY_TYPE, None))
        }
        (Family::Mysql, Keyword::FROM) if is_word(next, "dual") && !is(after.get(1), &Token::Period) => {
            Some((2, vec![]))
        }
        (Family::Mysql, Keyword::MOD) => {
            let follows_operand = previous.is_some_and(|token| {
                matches!(
                    token.token,
                    Token::Number(..) | Token::RParen | Token::Word(Word { keyword: Keyword::NoKeyword, .. })
                )
            });
            (follows_operand || !is_call).then(|| (1, vec![Token::Mod]))
        }
        (Family::Mysql, Keyword::EXTRACT) => match after {
            [_, TokenWithSpan { token: unit @ Token::Word(name), .. }, from, ..]
                if name.value.contains('_') && keyword(from) == Keyword::FROM =>
            {
                Some((4, vec![Token::make_word(COMPOUND_EXTRACT, None), Token::LParen, unit.clone(), Token::Comma]))
            }
            _ => None,
        },
        (Family::Mysql, _) => None,
        _ if (named("isnull") || named("notnull")) && !is_call && previous_word != Keyword::AS => {
            let words: &[&str] = if named("isnull") { &["IS", "NULL"] } else { &["IS", "NOT", "NULL"] };
            Some((1, words.iter().map(|word| Token::make_keyword(word)).collect()))
        }
        // CROSS only fixes the order of the plan.
        (Family::Sqlite, Keyword::CROSS) if has_constraint(after) => Some((1, vec![])),
        // SQLite has no RLIKE of its own, so that is free to stand for a negated GLOB.
        (Family::Sqlite, Keyword::GLOB)
            if previous_word == Keyword::NOT
                && (!is_call || before.len() > 1 && keyword(&before[before.len() - 2]) == Keyword::NoKeyword) =>
        {
            one(Token::make_keyword("RLIKE"))
        }
        (Family::Sqlite, Keyword::RLIKE) => one(Token::make_keyword("REGEXP")),
        (Family::Postgres, Keyword::SELECT)
            if next_word == Keyword::FROM
                && before.len() > 1
                && keyword(&before[before.len() - 2]) == Keyword::EXISTS =>
        {
            Some((1, vec![Token::Word(word.clone()), Token::Number("1".to_owned(), false)]))
        }
        (Family::Postgres, Keyword::LIKE) if next_word == Keyword::ALL => one(Token::DoubleTilde),
        (Family::Postgres, Keyword::ILIKE) if next_word == Keyword::ALL => one(Token::DoubleTildeAsterisk),
        (Family::Postgres, Keyword::NOT) if is_word(after.get(1), "all") => match next_word {
            Keyword::LIKE => Some((2, vec![Token::ExclamationMarkDoubleTilde])),
            Keyword::ILIKE => Some((2, vec![Token::ExclamationMarkDoubleTildeAsterisk])),
            _ => None,
        },
        _ => None,
    }
}

pub fn respell(tokens: Vec<TokenWithSpan>, family: Family) -> Vec<TokenWithSpan> {
    let (mut done, mut rest) = (Vec::with_capacity(tokens.len()), tokens.into_iter());
    while let Some(current) = rest.next() {
        let found = match &current.token {
            Token::Word(word) if word.quote_style.is_none() => replacement(word, &done, rest.as_slice(), family),
            Token::CustomBinaryOperator(operator) if family == Family::Postgres => without_signs(operator),
            _ => None,
        };
        let Some((length, replacement)) = found else {
            done.push(current);
            continue;
        };
        let span = rest.by_ref().take(length - 1).fold(current.span, |span, token| span.union(&token.span));
        done.extend(replacement.into_iter().map(|token| TokenWithSpan::new(token, span)));
    }
    done
}
