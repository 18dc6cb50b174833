//! Memory stays bounded, whatever the database holds and the client sends. These read /proc.

#![cfg(target_os = "linux")]

use std::io::Write;

use serde_json::json;

use crate::assert_refused;
use crate::support::gateway::{OPEN, audit_lines, reply_of, tool_call};
use crate::support::{Database, Engine, Gateway, Launch};

/// With the release binary's own pages, this stays under 40 MiB.
const MOST_MIB: f64 = 30.0;

#[track_caller]
fn assert_bounded(gateway: &Gateway) {
    assert!(gateway.peak_data_mib() < MOST_MIB, "{} MiB", gateway.peak_data_mib());
}

#[test]
fn a_huge_value_is_refused_without_being_loaded() {
    for engine in Engine::all() {
        let huge = engine.pick("printf('%.100000000c', 'x')", "repeat('x', 100000000)", "repeat('x', 100000000)");
        let text = engine.pick("text", "text", "longtext");
        let database = Database::new(
            engine,
            &format!(
                "CREATE TABLE t (id integer PRIMARY KEY, v {text}); INSERT INTO t VALUES (0, 'first'), (1, {huge}), (2, 'small')"
            ),
        );
        let mut gateway = Gateway::on(&database.url, OPEN);
        assert_eq!(
            gateway.call("select", json!({ "table": "t" }))["error"]["code"],
            "policy_denied",
            "{engine:?} {}",
            gateway.log()
        );
        assert_eq!(
            gateway.call("select", json!({ "table": "t", "limit": 1 }))["rows"],
            json!([[0, "first"]]),
            "{engine:?}"
        );
        let by_pattern = json!([{ "column": "id", "operator": "like", "value": "%" }]);
        let page = gateway.call("select", json!({ "table": "t", "filters": by_pattern, "limit": 1 }));
        assert_eq!(page["rows"], json!([[0, "first"]]), "{engine:?}");
        assert_eq!(gateway.rows("SELECT v FROM t WHERE id = 2"), json!([["small"]]));
        assert_bounded(&gateway);
    }
}

/// Also shows, by the engine's own plan, that a key look-up inside a fence uses the index.
#[test]
fn a_million_rows_are_paged_and_looked_up_under_a_row_filter() {
    for engine in Engine::direct() {
        let script = format!(
            "CREATE TABLE big (id integer PRIMARY KEY, tenant integer); INSERT INTO big SELECT n, n % 10 FROM {}",
            engine.numbers(6)
        );
        let mut database = Database::new(engine, &script);
        let policy = "[policy]\nsql = true\n[policy.tables.big]\nrow_filter = [{ column = 'tenant', operator = '=', value = 7 }]";
        let mut gateway = Launch::on(&database.url, policy).env("AUDIT_LOG_PATH", "audit").start();
        assert_eq!(gateway.call("select", json!({ "table": "big", "limit": 1_000_000 }))["next_offset"], 1000);
        assert_eq!(gateway.sql("SELECT * FROM big LIMIT 1000000")["truncated"], true);
        assert_eq!(gateway.rows("SELECT id FROM big WHERE id = 7 AND abs(id) >= 7"), json!([[7]]));
        assert_bounded(&gateway);

        let statement = audit_lines(&gateway).pop().unwrap()["statement"].as_str().unwrap().replace('?', "7");
        crate::assert_holds(&statement, engine.pick("LIMIT -1", "OFFSET 0", "LIMIT 18446744073709551615"));
        let explain = if engine == Engine::Mysql {
            "EXPLAIN FORMAT=TRADITIONAL"
        } else {
            engine.pick("EXPLAIN QUERY PLAN", "EXPLAIN", "EXPLAIN")
        };
        let plan = format!("{:?}", database.connection.query(&format!("{explain} {statement}")).unwrap().1);
        crate::assert_holds(&plan, engine.pick("USING INTEGER PRIMARY KEY", "big_pkey", r#"Some("const")"#));
    }
}

#[test]
fn a_huge_line_is_answered_by_its_id() {
    let database = Database::new(Engine::Sqlite, crate::SHOP);
    let mut gateway = Gateway::on(&database.url, OPEN);
    gateway.send(format!(
        r#"{{"method":"tools/call","params":{{"name":"query","arguments":{{"sql":"{}"}}}},"jsonrpc":"2.0","id":77}}"#,
        "x".repeat(50 << 20)
    ));
    let response = gateway.receive();
    assert_eq!(response["id"], 77);
    assert_refused(&reply_of(&response), "invalid_request");
    assert_refused(
        &gateway.call("select", json!({ "table": "orders", "columns": vec![1; 400_000] })),
        "invalid_request",
    );
    for sql in [
        format!("SELECT 1{}", "+1".repeat(32_000)),
        format!("SELECT 1{}", " UNION SELECT 1".repeat(4000)),
        format!("SELECT {}1", "NOT ".repeat(7000)),
    ] {
        assert_refused(&gateway.sql(&sql), "invalid_request");
    }
    assert_eq!(gateway.rows("SELECT 1"), json!([[1]]));
    assert_bounded(&gateway);
}

#[test]
fn a_flood_from_a_client_that_has_stopped_reading_is_held_back_and_then_answered() {
    const CALLS: u64 = 6000;
    let database =
        Database::new(Engine::Sqlite, "CREATE TABLE t (v text); INSERT INTO t VALUES (printf('%.10000c', 'x'))");
    let mut gateway = Gateway::on(&database.url, OPEN);
    let mut input = gateway.input.take().unwrap();
    let writer = std::thread::spawn(move || {
        (0..CALLS).for_each(|id| {
            input.write_all((tool_call(id, "select", &json!({ "table": "t" })) + "\n").as_bytes()).unwrap()
        });
        input
    });
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(!writer.is_finished(), "the gateway read on while its replies piled up");
    (0..CALLS).for_each(|_| assert!(gateway.receive_line().len() > 10_000));
    assert_bounded(&gateway);
}

#[test]
fn a_repeated_group_position_does_not_copy_its_output() {
    let database = Database::new(Engine::Mysql, "CREATE TABLE t (n integer); INSERT INTO t VALUES (1)");
    let mut gateway = Gateway::on(&database.url, OPEN);
    let sql = format!("SELECT n IN ({}) FROM t GROUP BY {}", ["1"; 3000].join(","), ["1"; 3000].join(","));
    assert_eq!(gateway.rows(&sql), json!([[1]]));
    assert_bounded(&gateway);
}

#[test]
fn a_small_query_that_unfolds_is_refused() {
    let database = Database::new(Engine::Sqlite, "CREATE TABLE t (n integer)");
    let mut gateway = Gateway::on(&database.url, OPEN);
    let long = "x".repeat(20_000);
    let many = |item: &str, count| vec![item; count].join(", ");
    for sql in [
        format!("SELECT {} FROM t WINDOW w AS (ORDER BY '{long}')", many("rank() OVER w", 1500)),
        format!("SELECT 1 FROM t {} WHERE 1 IN ({})", "FULL JOIN t USING (n) ".repeat(99), many("n", 6000)),
        format!("SELECT {} FROM (SELECT 1 AS {long})", many("*", 2000)),
    ] {
        assert_refused(&gateway.call("query", json!({ "sql": sql })), "invalid_request");
        assert_bounded(&gateway);
    }
}
