//! Any text as a configuration file and as a URL: no error holds a secret, and an accepted policy obeys its own `deny`.

#![no_main]

use std::sync::Arc;

use datagate::config::parse_url;
use datagate::gateway::Freshness;
use datagate::policy::{Exposure, Variables};
use datagate_core::password::Password;
use datagate_fuzz::{CANARY, WORLD, settings};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The fuzzer can learn the canary from comparisons, and an error may quote a key of the file.
    if text.contains(CANARY.as_str()) {
        return;
    }
    drop(parse_url(text));
    if let Err(message) = parse_url(&format!("postgres://user:{}{text}", *CANARY)) {
        assert!(!message.contains(CANARY.as_str()), "{message}");
    }
    let encoded: String = text.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let (_, address) = parse_url(&format!("postgres://user:{encoded}x@host:1/name?key=a@b")).unwrap();
    assert!(address.password == Password::Fixed(format!("{text}x")) && address.host() == "host");

    let found = match settings(None, text) {
        Ok(found) => found,
        Err(message) => return assert!(!message.contains(CANARY.as_str()), "{message}"),
    };
    let snapshot = WORLD.runtime.block_on(WORLD.gateway.local_caller().access[0].snapshot(Freshness::Usual)).unwrap();
    for rules in found.callers.iter().flat_map(|caller| &caller.rules) {
        let (schema, _) = Exposure::new(Arc::clone(&snapshot.exposure.catalog), rules).schema_for(&Variables::new());
        assert!(rules.exposes_anything() || schema.tables.all().is_empty());
        for entry in schema.tables.all() {
            assert!(!rules.deny.iter().any(|pattern| pattern.covers(&entry.table.name)));
            let denied = rules.deny_columns.iter().filter(|pattern| pattern.table.covers(&entry.table.name));
            denied.for_each(|pattern| assert!(!entry.column_names().any(|name| pattern.covers_column(name))));
        }
    }
});
