//! Hidden is the same as absent: two databases that differ only in what a policy hides must give identical replies.
//!
//! Visible rows are harmless to every generated expression, and hidden rows are built to make them fail. So an error
//! cannot depend on the plan, unless a hidden row raised it.

mod caller;
mod world;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Database, Engine, Gateway, setting};
use caller::Caller;
use world::World;

const CALLS_A_WORLD: u64 = 400;

/// SQL without ORDER BY leaves the order of rows open.
fn in_any_order(text: &str) -> String {
    let mut reply: Value = serde_json::from_str(text).unwrap();
    reply["rows"].as_array_mut().into_iter().for_each(|rows| rows.sort_by_key(Value::to_string));
    reply.to_string()
}

#[test]
fn twins_give_identical_replies() {
    for engine in Engine::direct() {
        let (mut calls, mut answered) = (0, 0);
        for seed in (setting("SEED", 1)..).take(setting("CALLS", 1200).div_ceil(CALLS_A_WORLD) as usize) {
            let world = World::new(engine, seed);
            let databases = [false, true].map(|is_loaded| Database::new(engine, &world.script(is_loaded)));
            let mut gateways = databases.each_ref().map(|database| Gateway::on(&database.url, &world.policy(true)));
            // No row of the bare twin is hidden, so its filters, fences and what is copied into them must change nothing.
            let mut unfiltered = Gateway::on(&databases[0].url, &world.policy(false));
            let mut caller = Caller { world: &world, dice: Rng::with_seed(seed) };
            for _ in 0..CALLS_A_WORLD {
                let (tool, arguments) =
                    if caller.dice.bool() { ("query", json!({ "sql": caller.sql() })) } else { caller.structured() };
                let replies = gateways.each_mut().map(|gateway| gateway.text(tool, arguments.clone()));
                let settled = |text: String| if tool == "query" { in_any_order(&text) } else { text };
                let [bare, loaded] = replies.map(settled);
                assert_eq!(
                    bare,
                    loaded,
                    "the twins differ on {engine:?}, seed {seed}: {tool} {arguments}\n{}",
                    world.policy(true)
                );
                if tool != "describe_table" && tool != "list_tables" {
                    let plain = settled(unfiltered.text(tool, arguments.clone()));
                    assert_eq!(
                        bare, plain,
                        "a filter changed an answer on {engine:?}, seed {seed}: {tool} {arguments}"
                    );
                }
                calls += 1;
                answered += u64::from(!bare.contains(r#"{"error""#));
            }
        }
        println!("{engine:?}: {calls} calls to each twin, {answered} of them answered, no difference");
        assert!(answered * 2 > calls, "too few calls were answered to show anything");
    }
}
