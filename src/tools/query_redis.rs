//! `query_redis`: one read command, on keys that the policy shows.

use std::collections::BTreeSet;

use datagate_redis::{Command, NAMES, Unparsed};
use serde_json::json;

use super::json_schema::{Definition, choice, list, text};
use super::read_page;
use crate::bind::input::{LONGEST_LIST, Object, scalar};
use crate::bind::values;
use crate::gateway::{Backend, Call};
use crate::policy::Limits;
use crate::reply::{Answer, Heading, Refusal, Result};

const NO_KEY_EXPOSED: &str =
    "The policy exposes nothing. The operator can add `allow_keys` under [policy], or pass --allow.";

pub fn definition() -> Definition {
    let description = r"Run one Redis read command. Find keys with SCAN 0 MATCH pattern; next_offset is its next cursor. Binary data is written \x00ff.";
    Definition::new(description, json!({ "command": choice(NAMES), "args": list(text()) }), &["command"]).paged()
}

fn parse(name: String, arguments: &[Vec<u8>]) -> Result<(String, Command)> {
    let command = Command::parse(&name, arguments).map_err(|unparsed| match unparsed {
        Unparsed::UnknownCommand => Refusal::denied("The command is not available.")
            .at("command")
            .hint(format!("Use one of: {}.", NAMES.join(", "))),
        Unparsed::Usage(usage) => {
            Refusal::invalid("The arguments do not fit the command.").at("args").hint(format!("It takes: {usage}"))
        }
    })?;
    Ok((name, command))
}

pub async fn run(call: &mut Call<'_, '_>, mut arguments: Object) -> Result<Answer> {
    let (name, rules) = (arguments.required_text("command"), &call.access.rules);
    let given = arguments.list("args", LONGEST_LIST, |item| {
        scalar(item).map(|text| values::bytes(&text).unwrap_or_else(|| text.into_bytes()))
    })?;
    let parsed = name.and_then(|name| parse(name.trim().to_ascii_uppercase(), &given));
    let count = if let Ok((_, Command::Scan { count, .. })) = &parsed { *count } else { None };
    let mut page = read_page(&mut arguments, &Limits { default_rows: rules.limits.rows(count), ..rules.limits })?;
    arguments.finish()?;
    let (name, command) = parsed?;
    call.note(None, Some(&name));
    if !rules.exposes_anything() {
        return Err(Refusal::denied("The key is not available.").hint(NO_KEY_EXPOSED));
    }
    // The verdict comes from the name alone, so it says nothing of whether the key exists.
    let mut patterns = BTreeSet::new();
    for (at, key) in command.keys().iter().enumerate() {
        let pattern = rules.pattern_showing(key).map_err(|denial| {
            let reason =
                denial.map_or("no allow_keys pattern matches".to_owned(), |rule| format!("deny_keys `{rule}`"));
            Refusal::denied("The key is not available.")
                .at(format!("args[{at}]"))
                .hint("SCAN lists the keys that are.")
                .because(reason)
        })?;
        patterns.insert(pattern.to_string());
    }
    // A key is a caller's value, so the audit log gets the pattern that shows it.
    patterns.iter().for_each(|pattern| call.note(Some(pattern), None));
    match command {
        Command::Scan { cursor, .. } => page.offset = page.offset.max(Some(cursor)),
        Command::RandomMembers { .. } if page.offset > Some(0) => {
            return Err(Refusal::invalid("A random sample has no later pages.").at("offset").hint("Raise the limit."));
        }
        Command::RandomMembers { .. } => page.offset = None,
        _ => {}
    }
    let Backend::Redis(store) = &call.access.upstream.backend else {
        return Err(Refusal::denied("The datasource is not available for this tool."));
    };
    let headings = Heading::all(command.columns());
    let mut table = call.table(&headings, page);
    let wanted = datagate_redis::Page {
        reader: &call.caller.name,
        offset: page.offset.unwrap_or(0),
        bounds: table.bounds(),
        is_visible: &|key| rules.pattern_showing(key).is_ok(),
    };
    let outcome = call.in_time(store.run(&command, wanted, &mut table)).await;
    table.finish(outcome)
}
