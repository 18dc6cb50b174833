//! Black-box tests of the binary, on every engine that is available.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod cases;
mod commands;
mod configuration;
mod connections;
mod datasources;
mod differential;
mod faults;
mod fences;
mod http;
mod manual;
mod memory;
mod operations;
mod protocol;
mod redis;
#[path = "../support/mod.rs"]
mod support;
mod twins;

use serde_json::Value;

/// The schema and rows that most tests use.
const SHOP: &str = include_str!("../cases/shop.sql");

/// A thousand rows, and a query over them that does not end in any test's lifetime.
fn slow_database(engine: support::Engine) -> (support::Database, &'static str) {
    let script = format!("CREATE TABLE slow (n integer); INSERT INTO slow SELECT n FROM {}", engine.numbers(3));
    (
        support::Database::new(engine, &script),
        "SELECT count(*) FROM slow a, slow b, slow c, slow d WHERE a.n + b.n + c.n + d.n > 5",
    )
}

#[track_caller]
fn assert_refused(reply: &Value, code: &str) {
    assert_eq!(reply["error"]["code"], code, "{reply}");
}

#[track_caller]
fn assert_holds(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in: {text}");
}

#[track_caller]
fn assert_outcome(url: &str, policy: &str, expected: Option<&str>) {
    let url = url.replace("HOME", &support::test_home().unwrap().display().to_string());
    match (support::gateway::trouble(support::Launch::on(&url, policy)), expected) {
        (Some(text), Some(wanted)) => assert_holds(&text, wanted),
        (found, _) => assert_eq!(found.as_deref(), expected, "{url}"),
    }
}
