//! Times the release binary beside a bare driver that does the same database work.
//!
//! `tests/run --with cargo bench` runs every part; `... cargo bench -- calls schema` runs some.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a benchmark fails by panicking")]

mod bare;
mod calls;
mod data;
mod load;
mod schema;
#[path = "../support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

const PARTS: [(&str, fn()); 7] = [
    ("calls", calls::tools),
    ("interfaces", calls::interfaces),
    ("policy", calls::policy),
    ("redis", calls::redis),
    ("schema", schema::run),
    ("tenants", load::tenants),
    ("soak", load::soak),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in
        PARTS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("\n## {name}\n");
        run();
    }
}

/// The median time of each piece of work, in microseconds. They take short turns, so that drift and the scheduler's
/// choice of core touch all alike.
fn medians<const N: usize>(mut work: [&mut dyn FnMut(); N]) -> [f64; N] {
    const WARM_UP: Duration = Duration::from_millis(40);
    const TURN: Duration = Duration::from_millis(2);
    const TOTAL: Duration = Duration::from_millis(800);
    const LEAST_ROUNDS: u32 = 5;
    let turn = |work: &mut dyn FnMut(), length: Duration, times: &mut Vec<Duration>| {
        let began = Instant::now();
        while began.elapsed() < length {
            let started = Instant::now();
            work();
            times.push(started.elapsed());
        }
    };
    work.iter_mut().for_each(|work| turn(work, WARM_UP, &mut vec![]));
    let (mut times, began, mut rounds) = ([const { Vec::new() }; N], Instant::now(), 0);
    while rounds < LEAST_ROUNDS || began.elapsed() < TOTAL {
        work.iter_mut().zip(&mut times).for_each(|(work, times)| turn(work, TURN, times));
        rounds += 1;
    }
    times.map(|mut times| quantile(&mut times, 0.5))
}

fn quantile(times: &mut [Duration], share: f64) -> f64 {
    times.sort_unstable();
    times[((times.len() - 1) as f64 * share) as usize].as_secs_f64() * 1e6
}

fn header(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
