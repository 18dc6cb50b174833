//! Things that go wrong in production. Each must give a clear error or go unseen, and never a partial answer.

use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use crate::support::database::{Connection, with_database};
use crate::support::gateway::{OPEN, audit_lines, reply_of};
use crate::support::{Database, Engine, Gateway, Launch, eventually, proxy, server_variable, test_home};
use crate::{SHOP, assert_holds, assert_refused, slow_database};

/// So long that only the gateway's own cancelling can stop a query within a test.
const PATIENT: &str = "[policy]\nallow = ['*']\nsql = true\ntimeout_secs = 3600\n";
const COUNT: &str = "SELECT count(*) FROM orders";

fn one_connection(url: &str, policy: &str, more: &str) -> Gateway {
    Launch::with_config(Launch::config_text(policy) + "max_connections = 1\n" + more).env("URL", url).start()
}

#[test]
fn a_timeout_stops_the_query_and_frees_its_connection() {
    for engine in Engine::all() {
        let (mut database, slow) = slow_database(engine);
        let mut gateway = one_connection(&database.url, &PATIENT.replace("3600", "1.5"), "");
        eventually("the catalog is read", || gateway.sql("SELECT 1")["rows"] == json!([[1]]));
        let reply = gateway.sql(slow);
        assert_refused(&reply, "policy_denied");
        assert_holds(&reply.to_string(), "time limit");
        eventually("the query is gone", || engine == Engine::Sqlite || database.queries_on("slow") == 0);
        assert_eq!(gateway.rows("SELECT count(*) FROM slow"), json!([[1000]]));
    }
}

#[test]
fn cancelling_stops_the_query_and_gets_no_reply() {
    for engine in Engine::all() {
        let (mut database, slow) = slow_database(engine);
        let mut gateway = one_connection(&database.url, PATIENT, "");
        gateway.rows("SELECT 1");
        let id = gateway.begin("query", json!({ "sql": slow }));
        gateway.request("ping", json!({}));
        eventually("the query runs", || engine == Engine::Sqlite || database.queries_on("slow") == 1);
        gateway.send(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }).to_string(),
        );
        eventually("the query is gone", || engine == Engine::Sqlite || database.queries_on("slow") == 0);
        assert_eq!(gateway.rows("SELECT 2"), json!([[2]]));
        assert!(gateway.notifications.is_empty(), "{:?}", gateway.notifications);
    }
}

#[test]
fn calls_that_never_had_their_turn_are_audited() {
    let (database, slow) = slow_database(Engine::Sqlite);
    let mut gateway = Launch::on(&database.url, PATIENT).env("AUDIT_LOG_PATH", "audit").start();
    gateway.rows("SELECT 1");
    let ids: Vec<_> = (0..40).map(|_| gateway.begin("query", json!({ "sql": slow }))).collect();
    for id in ids.iter().rev() {
        gateway.send(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }).to_string(),
        );
    }
    eventually("every call has its line", || audit_lines(&gateway).len() == 41);
}

#[test]
fn exiting_stops_the_query_and_leaves_no_session() {
    for (engine, by_signal) in Engine::servers().into_iter().flat_map(|engine| [(engine, false), (engine, true)]) {
        let (mut database, slow) = slow_database(engine);
        let mut gateway = Gateway::on(&database.url, PATIENT);
        gateway.begin("query", json!({ "sql": slow }));
        eventually("the query runs", || database.queries_on("slow") == 1);
        if by_signal {
            gateway.signal("TERM")
        } else {
            gateway.input = None
        }
        assert!(gateway.receive()["error"].is_object());
        assert!(gateway.wait().success());
        eventually("the query is gone", || database.queries_on("slow") == 0);
        eventually("the sessions are gone", || engine == Engine::Pooler || database.sessions().is_empty());
    }
}

#[test]
fn a_batch_that_is_cut_short_is_answered() {
    let (database, slow) = slow_database(Engine::Sqlite);
    let mut gateway = Gateway::on(&database.url, PATIENT);
    let calls = [7, 8].map(|id| crate::support::gateway::tool_call(id, "query", &json!({ "sql": slow })));
    gateway.send(format!("[{}]", calls.join(",")));
    gateway.input = None;
    let replies: serde_json::Value = serde_json::from_str(&gateway.receive_line()).unwrap();
    assert_eq!(
        [0, 1].map(|at| json!([replies[at]["id"], replies[at]["error"]["code"]])),
        [7, 8].map(|id| json!([id, -32603]))
    );
}

#[test]
fn a_slow_call_does_not_hold_up_the_next() {
    for engine in Engine::direct() {
        let (database, slow) = slow_database(engine);
        let mut gateway = Gateway::on(&database.url, PATIENT);
        gateway.begin("query", json!({ "sql": slow }));
        assert_eq!(gateway.rows("SELECT count(*) FROM slow"), json!([[1000]]));
        gateway.input = None;
        gateway.wait();
    }
}

#[test]
fn an_exhausted_pool_gives_a_retryable_error() {
    for engine in Engine::direct() {
        let (mut database, slow) = slow_database(engine);
        let mut gateway = one_connection(&database.url, PATIENT, "acquire_timeout_secs = 2");
        eventually("the catalog is read", || gateway.sql("SELECT 1")["rows"].is_array());
        gateway.begin("query", json!({ "sql": slow }));
        eventually("the query runs", || engine == Engine::Sqlite || database.queries_on("slow") == 1);
        let reply = gateway.sql("SELECT 1");
        assert_refused(&reply, "backend_unavailable");
        assert_eq!(reply["error"]["retryable"], true);
        gateway.input = None;
        gateway.wait();
    }
}

#[test]
fn a_dropped_idle_connection_goes_unseen() {
    for engine in Engine::servers() {
        let mut database = Database::new(engine, SHOP);
        let mut gateway = Gateway::on(&database.url, OPEN);
        for _ in 0..3 {
            assert_eq!(gateway.rows(COUNT), json!([[6]]), "{engine:?}");
            database.end_sessions();
        }
    }
}

#[test]
fn it_starts_before_its_database_and_survives_a_hang_and_a_cut() {
    for engine in Engine::servers() {
        let script = format!(
            "CREATE TABLE wide (n integer, t text); INSERT INTO wide SELECT n, repeat('x', 900) FROM {}",
            engine.numbers(3)
        );
        let database = Database::new(engine, &script);
        let (url, faults) = proxy::relay(&database.url);
        faults.refuses.store(true, Relaxed);
        let mut gateway =
            Gateway::on(&url, &format!("{OPEN}timeout_secs = 3\nmax_output_bytes = 2000000\non_overflow = 'truncate'"));
        assert!(gateway.tool_names().contains(&"select".to_owned()));
        assert_refused(&gateway.sql("SELECT 1"), "backend_unavailable");
        faults.refuses.store(false, Relaxed);
        let whole = |gateway: &mut Gateway| {
            gateway.sql("SELECT * FROM wide LIMIT 1000")["rows"].as_array().is_some_and(|rows| rows.len() == 1000)
        };
        eventually("it has recovered", || whole(&mut gateway));

        faults.cuts_after.store(300_000, Relaxed);
        assert_refused(&gateway.sql("SELECT * FROM wide LIMIT 1000"), "backend_unavailable");
        faults.cuts_after.store(0, Relaxed);
        assert!(whole(&mut gateway), "{engine:?}");

        faults.hangs.store(true, Relaxed);
        assert!(gateway.sql("SELECT 1")["error"].is_object());
        faults.hangs.store(false, Relaxed);
        eventually("it has recovered", || whole(&mut gateway));
    }
}

#[test]
fn an_error_after_some_rows_is_an_error() {
    for engine in Engine::all() {
        let (database, _) = slow_database(engine);
        let failing = engine.pick("abs(-9223372036854775807 - (n > 50))", "1 / (51 - n)", "exp(n * 14)");
        assert_refused(
            &Gateway::on(&database.url, OPEN).sql(&format!("SELECT {failing} FROM slow")),
            "invalid_request",
        );
    }
}

#[test]
fn a_replica_serves_and_may_restart() {
    let (Some(replica), Some(_)) = (server_variable("REPLICA_URL"), test_home()) else { return };
    let database = Database::new(Engine::Postgres, SHOP);
    let mut gateway = Gateway::on(&with_database(&replica, &database.name), OPEN);
    eventually("the replica has the rows", || gateway.sql(COUNT)["rows"] == json!([[6]]));
    let control = |order: &str| {
        assert!(
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripts/servers"))
                .arg(order)
                .status()
                .unwrap()
                .success()
        )
    };
    control("stop-replica");
    assert_refused(&gateway.sql(COUNT), "backend_unavailable");
    control("start-replica");
    assert_eq!(gateway.rows(COUNT), json!([[6]]));
}

#[test]
fn columns_may_be_added_retyped_and_dropped() {
    for engine in Engine::all() {
        let mut database =
            Database::new(engine, "CREATE TABLE t (id integer, a integer, b integer); INSERT INTO t VALUES (1, 2, 3)");
        let mut gateway = Gateway::on(&database.url, OPEN);
        assert_eq!(gateway.rows("SELECT a FROM t"), json!([[2]]));
        database.run("ALTER TABLE t ADD COLUMN c integer DEFAULT 4; ALTER TABLE t ADD COLUMN new_password varchar(9) DEFAULT 'x'");
        assert_eq!(gateway.rows("SELECT c FROM t"), json!([[4]]));
        database.run(engine.pick(
            "UPDATE t SET a = 'two'",
            "ALTER TABLE t ALTER a TYPE text USING 'two'",
            "ALTER TABLE t MODIFY a text; UPDATE t SET a = 'two'",
        ));
        assert_eq!(gateway.rows("SELECT a FROM t"), json!([["two"]]), "{engine:?}");
        assert_eq!(gateway.rows("SELECT * FROM t"), json!([[1, "two", 3, 4]]));
        database.run("ALTER TABLE t DROP COLUMN b");
        eventually("the catalog is fresh", || {
            let reply = gateway.sql("SELECT * FROM t");
            assert!(
                reply["rows"] == json!([[1, "two", 4]]) || reply["error"]["retryable"] == true,
                "{engine:?} {reply}"
            );
            reply["rows"].is_array()
        });
    }
}

#[test]
fn a_pooler_is_left_as_it_was_found() {
    let [Engine::Pooler] = Engine::available(&[Engine::Pooler])[..] else { return };
    let database = Database::new(
        Engine::Pooler,
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (n int, m mood); INSERT INTO t VALUES (0, 'ok')",
    );
    let mut gateways = [(); 3].map(|()| Gateway::on(&database.url, OPEN));
    let mut application = Connection::open(&database.url);
    for round in 0..40 {
        for (at, gateway) in gateways.iter_mut().enumerate() {
            gateway.begin("query", json!({ "sql": format!("SELECT n + {at}, m FROM t WHERE m = 'ok'") }));
            gateway.begin("query", json!({ "sql": format!("SELECT n + {at}, m FROM t WHERE n = {round}") }));
        }
        for (at, gateway) in gateways.iter_mut().enumerate() {
            (0..2).for_each(|_| assert_eq!(reply_of(&gateway.receive())["rows"], json!([[round + at, "ok"]])));
        }
        application.run("UPDATE t SET n = n + 1");
        let left = "SELECT (SELECT count(*) FROM pg_prepared_statements) + count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name'";
        assert_eq!(application.value(left), "0");
    }
}

#[test]
fn sqlite_is_read_under_a_live_writer() {
    let mut database =
        Database::new(Engine::Sqlite, "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)");
    let mut gateway = Gateway::on(&database.url, OPEN);
    database.run("BEGIN EXCLUSIVE; INSERT INTO t VALUES (2)");
    assert_eq!(gateway.rows("SELECT sum(n) FROM t"), json!([[1]]));
    database.run("COMMIT");
    assert_eq!(gateway.rows("SELECT sum(n) FROM t"), json!([[3]]));
}

#[test]
fn sqlite_waits_for_a_writers_lock() {
    let mut database = Database::new(Engine::Sqlite, "CREATE TABLE t (n); INSERT INTO t VALUES (1)");
    let mut gateway = Gateway::on(&database.url, OPEN);
    gateway.rows("SELECT 1");
    database.run("BEGIN EXCLUSIVE; INSERT INTO t VALUES (2)");
    gateway.begin("query", json!({ "sql": "SELECT sum(n) FROM t" }));
    gateway.request("ping", json!({}));
    database.run("COMMIT");
    assert_eq!(reply_of(&gateway.receive())["rows"], json!([[3]]));
}

#[test]
fn a_replaced_sqlite_file_is_noticed() {
    let [old, new] =
        [1, 2].map(|n| Database::new(Engine::Sqlite, &format!("CREATE TABLE t (n); INSERT INTO t VALUES ({n})")));
    let mut gateway = Gateway::on(&old.url, OPEN);
    assert_eq!(gateway.rows("SELECT n FROM t"), json!([[1]]));
    std::fs::rename(new.folder.path().join("test.db"), old.folder.path().join("test.db")).unwrap();
    assert_eq!(gateway.rows("SELECT n FROM t"), json!([[2]]));
}

#[cfg(unix)]
#[test]
fn a_wal_file_in_a_read_only_folder_is_read() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;
    let folder = tempfile::tempdir().unwrap();
    let (url, copy) = (format!("sqlite://{}/test.db", folder.path().display()), folder.path().join("datagate"));
    Connection::open(&url).run("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (7)");
    // Root ignores permissions, so there the gateway runs as nobody, from a place that nobody can reach.
    assert!(Command::new("cp").arg(crate::support::gateway::binary()).arg(&copy).status().unwrap().success());
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o555)).unwrap();
    let mut command = Command::new(&copy);
    if copy.metadata().unwrap().uid() == 0 {
        command.uid(65534);
    }
    let output =
        command.env_clear().args(["call", "select", r#"{"table":"t"}"#, &url, "--allow", "t"]).output().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    assert_holds(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "[[7]]");
}

#[test]
fn a_crashed_sqlite_writers_rows_are_never_shown() {
    let mut database = Database::new(
        Engine::Sqlite,
        &format!("CREATE TABLE t AS SELECT 1 AS n, zeroblob(999) FROM {}", Engine::Sqlite.numbers(3)),
    );
    database.run("PRAGMA cache_size = 2; BEGIN; UPDATE t SET n = 2");
    let copy = |suffix: &str| {
        std::fs::copy(
            database.folder.path().join(format!("test.db{suffix}")),
            database.folder.path().join(format!("crashed.db{suffix}")),
        )
    };
    copy("").and_then(|_| copy("-journal")).unwrap();
    let mut gateway = Gateway::on(&database.url.replace("test.db", "crashed.db"), OPEN);
    assert_refused(&gateway.sql("SELECT sum(n) FROM t"), "backend_unavailable");
    assert_holds(&gateway.log(), "mid-transaction");
}

#[test]
fn a_locked_view_holds_up_nothing_else() {
    for engine in Engine::available(&[Engine::Postgres, Engine::Pooler]) {
        let mut database = Database::new(engine, SHOP);
        database.run("CREATE VIEW a AS SELECT id FROM stores; CREATE MATERIALIZED VIEW b AS SELECT 1 AS n; CREATE VIEW c AS SELECT 2 AS n");
        database.run("BEGIN; REFRESH MATERIALIZED VIEW b");
        assert_eq!(Gateway::on(&database.url, OPEN).rows("SELECT count(*) FROM a, c"), json!([[3]]));
    }
}

#[test]
fn pages_neither_skip_nor_repeat_without_a_key() {
    for engine in Engine::direct() {
        let doc = engine.pick("json_array(n)", "json_build_array(n)", "json_array(n)");
        let database = Database::new(
            engine,
            &format!(
                "CREATE TABLE t (a integer, doc json); INSERT INTO t SELECT n % 2, {doc} FROM {}",
                engine.numbers(2)
            ),
        );
        let mut gateway = Gateway::on(&database.url, OPEN);
        let mut page = |at: usize| {
            gateway.call("select", json!({ "table": "t", "order_by": ["a"], "limit": 10, "offset": at * 10 }))["rows"]
                .take()
        };
        let rows: std::collections::BTreeSet<_> =
            (0..10).flat_map(|at| page(at).as_array().unwrap().clone()).map(|row| row.to_string()).collect();
        assert_eq!(rows.len(), 100, "{engine:?}");
    }
}
