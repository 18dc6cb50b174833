//! `query_redis`: one read command, on keys that the policy shows.

use datagate_redis::{Command, NAMES, Unparsed};
use serde_json::json;

use super::json_schema::{Definition, choice, list, text};
use super::read_page;
use crate::bind::input::{LONGEST_LIST, Object, scalar};
use crate::bind::values;
use crate::gateway::{Backend, Call};
use crate::reply::{Answer, Heading, Page, Refusal, Result};

const NO_KEY_EXPOSED: &str =
    "The policy exposes nothing. The operator can add `allow_keys` under [policy], or pass --allow.";

pub fn definition() -> Definition {
    let description = r"Run one Redis read command. Find keys with SCAN 0 MATCH pattern; next_offset is its next cursor. Binary data is written \x00ff.";
    Definition::new(description, json!({ "command": choice(NAMES), "args": list(text()) }), &["command"]).paged()
}

pub async fn run(call: &mut Call<'_, '_>, mut arguments: Object) -> Result<Answer> {
    let (name, rules) = (arguments.required_text("command"), &call.access.rules);
    let given = arguments.list("args", LONGEST_LIST, |item| {
        scalar(item).map(|text| values::bytes(&text).unwrap_or_else(|| text.into_bytes()))
    })?;
    let mut page = read_page(&mut arguments, &rules.limits)?;
    arguments.finish()?;
    let name = name?.trim().to_ascii_uppercase();
    let command = Command::parse(&name, &given).map_err(|unparsed| match unparsed {
        Unparsed::UnknownCommand => Refusal::denied("The command is not available.")
            .at("command")
            .hint(format!("Use one of: {}.", NAMES.join(", "))),
        Unparsed::Usage(usage) => {
            Refusal::invalid("The arguments do not fit the command.").at("args").hint(format!("It takes: {usage}"))
        }
    })?;
    call.note(None, Some(&name));
    if !rules.exposes_anything() {
        return Err(Refusal::denied("The key is not available.").hint(NO_KEY_EXPOSED));
    }
    // The verdict comes from the name alone, so it says nothing of whether the key exists.
    if let Some(at) = command.keys().iter().position(|key| !rules.shows_key(key)) {
        return Err(Refusal::denied("The key is not available.")
            .at(format!("args[{at}]"))
            .hint("SCAN lists the keys that are.")
            .because("the key rules do not show it"));
    }
    if let Command::Scan { cursor, count, .. } = command {
        page = Page {
            limit: count.map_or(page.limit, |count| rules.limits.rows(Some(count))),
            offset: page.offset.max(Some(cursor)),
        };
    }
    let Backend::Redis(store) = &call.access.upstream.backend else {
        return Err(Refusal::denied("The datasource is not available for this tool."));
    };
    let headings = Heading::all(command.columns());
    let mut table = call.table(&headings, page);
    let wanted = datagate_redis::Page {
        offset: page.offset.unwrap_or(0),
        bounds: table.bounds(),
        is_visible: &|key| rules.shows_key(key),
    };
    let outcome = call.in_time(store.run(&command, wanted, &mut table)).await;
    table.finish(outcome)
}
