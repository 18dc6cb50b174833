//! Whole calls, run on SQLite: `TOOL {arguments}`, or else SQL. No reply holds a canary or is over its budget.

#![no_main]

use datagate::gateway::Outcome;
use datagate_fuzz::{WORLD, check_reply};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let as_sql = serde_json::json!({ "sql": text }).to_string();
    let (tool, arguments) =
        text.split_once(' ').filter(|(_, arguments)| arguments.starts_with('{')).unwrap_or(("query", &as_sql));
    let outcome = WORLD.runtime.block_on(WORLD.gateway.call(&WORLD.gateway.local_caller(), tool, Ok(arguments)));
    let (Outcome::Answered(reply) | Outcome::Refused(reply)) = outcome else { return };
    assert!(reply.len() <= 65536 && std::str::from_utf8(&reply).is_ok());
    assert!(!reply.starts_with(b"{") || serde_json::from_slice::<&serde_json::value::RawValue>(&reply).is_ok());
    check_reply(text.as_bytes(), &reply);
});
