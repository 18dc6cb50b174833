//! Sustained load: many tenants at once, and a million calls in a row.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::data::{self, CUSTOMERS, POLICY};
use crate::support::gateway::{reply_of, tool_call};
use crate::support::http::{Client, serve};
use crate::support::{Engine, Gateway, Launch, setting};
use crate::{header, quantile};

const TENANTS: u32 = 200;
const PROFILE: &str = "[profiles.own.policy.tables.customers]\nrow_filter = [{ column = 'tenant', operator = 'equals', var = 'tenant' }]\n";

/// Any 200 keys in a row hold one customer of each tenant.
fn some_customers(id: u64) -> String {
    let first = fastrand::u32(1..CUSTOMERS - TENANTS);
    let filter = json!({ "column": "id", "operator": "between", "value": first, "value_to": first + TENANTS - 1 });
    tool_call(id, "select", &json!({ "table": "customers", "columns": ["tenant"], "filters": [filter] }))
}

fn assert_own_row(response: &Value, tenant: u32) {
    assert_eq!(reply_of(response)["rows"], json!([[tenant]]), "{response}");
}

fn report(name: &str, mut times: Vec<Duration>, lasting: Duration, gateway: &Gateway) {
    let rate = times.len() as f64 / lasting.as_secs_f64();
    println!(
        "| {name} | {} | {rate:.0} | {:.1} | {:.0} |",
        times.len(),
        quantile(&mut times, 0.99) / 1e3,
        gateway.memory_mib("VmHWM")
    );
}

/// Any error, or any row of another tenant, ends the run.
pub fn tenants() {
    let database = data::shop(*Engine::available(&[Engine::Sqlite, Engine::Postgres]).last().unwrap());
    let lasting = Duration::from_secs(setting("SECONDS_OF_LOAD", 60));
    header(&[
        &format!("{TENANTS} calls in flight on {}", database.engine.name()),
        "calls",
        "calls a second",
        "p99, ms",
        "peak MiB",
    ]);
    let token = |tenant: u32| format!("token-of-tenant-{tenant}");
    let clients: String = (0..TENANTS)
        .map(|tenant| {
            format!("[clients.t{tenant}]\ntoken_env = 'T{tenant}'\nprofile = 'own'\nvars = {{ tenant = {tenant} }}\n")
        })
        .collect();
    let (gateway, port) =
        serve((0..TENANTS).fold(Launch::on(&database.url, &format!("{PROFILE}{clients}")), |launch, tenant| {
            launch.env(&format!("T{tenant}"), token(tenant))
        }));
    let started = Instant::now();
    let client = |tenant: u32| {
        let (mut client, mut times) = (Client::new(port, &token(tenant)), vec![]);
        while started.elapsed() < lasting {
            let sent = Instant::now();
            assert_own_row(&client.ask("POST /mcp", &some_customers(1)).json(), tenant);
            times.push(sent.elapsed());
        }
        times
    };
    let times = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..TENANTS).map(|tenant| scope.spawn(move || client(tenant))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    report("HTTP, a tenant each", times, lasting, &gateway);

    let mut gateway = Launch::on(&database.url, PROFILE).args(&["--profile", "own", "--var", "tenant=7"]).start();
    let (started, lasting, mut sent, mut times) = (Instant::now(), lasting / 6, vec![], vec![]);
    while started.elapsed() < lasting {
        while sent.len() < times.len() + TENANTS as usize {
            gateway.send(some_customers(sent.len() as u64));
            sent.push(Instant::now());
        }
        let response = gateway.receive();
        assert_own_row(&response, 7);
        times.push(sent[response["id"].as_u64().unwrap() as usize].elapsed());
    }
    report("stdio, one tenant", times, lasting, &gateway);
}

/// Most calls have a shape that no cache has seen, and one in ten is refused.
pub fn soak() {
    const IN_FLIGHT: u64 = 16;
    let calls = setting("SOAK_CALLS", 1_000_000);
    header(&[&format!("resident MiB over {calls} calls"), "after 10%", "after 50%", "at the end"]);
    for engine in Engine::available(&[Engine::Sqlite, Engine::Postgres, Engine::Mysql]) {
        let database = data::shop(engine);
        let (mut gateway, mut resident) = (Gateway::on(&database.url, POLICY), vec![]);
        for id in 0..calls + IN_FLIGHT {
            let values: Vec<_> = (0..=id % 20).map(|at| id % 9999 + at).collect();
            let (tool, arguments) = match id % 10 {
                0 => ("select", json!({ "table": format!("absent_{id}") })),
                1..=3 => (
                    "select",
                    json!({ "table": "orders", "filters": [{ "column": "id", "operator": "in", "values": values }], "limit": id % 997 + 1 }),
                ),
                _ => (
                    "query",
                    json!({ "sql": format!("SELECT id + {id} AS a{id} FROM customers WHERE id = {}", values[0]) }),
                ),
            };
            if id < calls {
                gateway.send(tool_call(id, tool, &arguments));
            }
            if id >= IN_FLIGHT {
                let reply = gateway.receive_line();
                assert!(reply.contains("truncated") || reply.contains("not available"), "{reply}");
            }
            resident.extend(
                [calls / 10, calls / 2, calls].contains(&id).then(|| format!("{:.1}", gateway.memory_mib("VmRSS"))),
            );
        }
        println!("| {} | {} |", engine.name(), resident.join(" | "));
    }
}
