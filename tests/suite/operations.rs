//! The audit log, the rate limit, metrics, reloading and logs.

use serde_json::{Value, json};

use crate::support::gateway::{OPEN, audit_lines, modern, reply_of};
use crate::support::{Database, Engine, Gateway, Launch, eventually};
use crate::{SHOP, assert_holds, assert_refused};

#[test]
fn every_call_is_audited_with_its_true_reason_and_without_its_values() {
    for engine in Engine::direct() {
        let database = Database::new(engine, SHOP);
        let policy = format!(
            "{OPEN}deny = ['stores']\n[policy.tables.orders]\nrow_filter = [{{ column = 'status', operator = '!=', value = 'Needle' }}]"
        );
        let mut gateway =
            Launch::on(&database.url, &policy).env("AUDIT_LOG_PATH", "audit").env("LOG_LEVEL", "trace").start();
        let filters = json!([{ "column": "name", "operator": "equals", "value": "Needle" }]);
        let first = gateway.text(
            "select",
            json!({ "table": "customers", "columns": ["id"], "filters": filters, "request_id": "r:1" }),
        );
        assert_holds(&first, r#""request_id":"r:1""#);
        gateway.rows("SELECT 'Needle', 424242 AS Needle FROM orders WHERE status <> 'Needle' /* Needle */");
        for sql in [
            "SELECT * FROM stores",
            "SELECT * FROM Needle",
            "SELECT password_hash FROM customers",
            "SELECT abs('Needle', 'Needle')",
        ] {
            gateway.sql(sql);
        }
        gateway.request("tools/call", json!({ "name": "Needle" }));

        let lines = audit_lines(&gateway);
        let column = |key: &str| lines.iter().map(|line| line[key].clone()).collect::<Value>();
        assert_eq!(
            column("outcome"),
            json!([
                "ok",
                "ok",
                "policy_denied",
                "policy_denied",
                "policy_denied",
                "invalid_request",
                "invalid_request"
            ])
        );
        assert_eq!(
            (&lines[0]["tables"], &lines[0]["columns"]),
            (&json!(["customers"]), &json!(["customers.id", "customers.name"]))
        );
        assert_eq!(
            (&lines[0]["request_id"], &lines[0]["caller"], &lines[0]["datasource"]),
            (&json!("r:1"), &json!("default"), &json!("main"))
        );
        assert_eq!(
            (&lines[1]["rows"], &lines[0]["bytes"], &lines[0]["version"]),
            (&json!(5), &json!(first.len()), &json!(1))
        );
        assert_eq!(
            (&lines[2]["reason"], &lines[3]["reason"]),
            (&json!("table stores is hidden: deny `stores`"), &json!("no such table"))
        );
        assert_holds(lines[4]["reason"].as_str().unwrap(), "looks like a secret");
        let written = json!(lines).to_string() + &gateway.log();
        assert!(
            !written.to_lowercase().contains("needle") && !written.contains("424242") && !written.contains("test-only"),
            "{written}"
        );
    }
}

#[cfg(unix)]
#[test]
fn the_audit_log_is_private_and_is_reopened_on_sighup_or_deletion() {
    use std::os::unix::fs::PermissionsExt;
    let database = Database::new(Engine::Sqlite, SHOP);
    let mut gateway = Launch::on(&database.url, OPEN).env("AUDIT_LOG_PATH", "audit").start();
    gateway.rows("SELECT 1");
    let path = gateway.launch.path("audit");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::rename(&path, gateway.launch.path("rotated")).unwrap();
    gateway.signal("HUP");
    eventually("a new log is open", || path.exists());
    gateway.rows("SELECT 2");
    assert_eq!(audit_lines(&gateway).len(), 1);
    std::fs::remove_file(&path).unwrap();
    eventually("the deleted log is replaced", || path.exists());
    gateway.rows("SELECT 3");
    assert_eq!(audit_lines(&gateway).len(), 1);
}

#[cfg(unix)]
#[test]
fn a_configuration_in_a_named_pipe_is_read_once() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let launch = Launch::new().env("URL", &database.url).args(&["--config", "pipe"]);
    assert!(std::process::Command::new("mkfifo").arg(launch.path("pipe")).status().unwrap().success());
    let mut gateway = launch.start();
    std::fs::write(gateway.launch.path("pipe"), Launch::config_text(OPEN)).unwrap();
    gateway.rows("SELECT 1");
    gateway.signal("HUP");
    eventually("the signal is handled", || gateway.log().contains("was reloaded"));
    assert_eq!(gateway.rows("SELECT count(*) FROM stores"), json!([[3]]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_audit_disk_withholds_the_answer() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let mut gateway = Launch::on(&database.url, OPEN).env("AUDIT_LOG_PATH", "/dev/full").start();
    let reply = gateway.sql("SELECT name FROM stores");
    assert_refused(&reply, "internal_error");
    assert_holds(&gateway.log(), "No space left");
    assert_eq!(Launch::on(&database.url, OPEN).env("AUDIT_LOG_PATH", "no/such/folder").finish().0, 2);
}

#[test]
fn the_rate_limit_comes_first_and_metrics_count_everything() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let mut gateway =
        Launch::on(&database.url, OPEN).env("RATE_LIMIT_REQUESTS", "2").env("RATE_LIMIT_WINDOW_SECS", "3600").start();
    gateway.rows("SELECT 1");
    assert_refused(&gateway.sql("SELECT * FROM absent"), "policy_denied");
    let reply = gateway.call("select", json!({ "table": "absent", "request_id": "fresh" }));
    assert_refused(&reply, "rate_limited");
    assert!(reply["error"]["retry_after_secs"].as_u64().unwrap() > 3000);

    let metrics = gateway.request("resources/read", json!({ "uri": "datagate://metrics" }));
    let metrics: Value = serde_json::from_str(metrics["result"]["contents"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(metrics["calls"], json!({ "total": 3, "accepted": 1, "refused": 2, "backend_errors": 0 }));
    assert!(
        ["min", "mean", "p50", "p95", "p99", "max"]
            .iter()
            .all(|figure| metrics["tools"]["query"]["latency_ms"][figure].is_number())
    );
    assert!(metrics["pools"]["main"]["size"].as_u64().unwrap() >= 1);
}

#[test]
fn the_rate_limit_lifts_after_its_window() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let mut gateway =
        Launch::on(&database.url, OPEN).env("RATE_LIMIT_REQUESTS", "1").env("RATE_LIMIT_WINDOW_SECS", "1").start();
    eventually("a call is limited", || gateway.sql("SELECT 1")["error"]["code"] == "rate_limited");
    eventually("a call is let through", || gateway.sql("SELECT 1")["rows"].is_array());
}

#[test]
fn a_changed_file_swaps_the_policy_and_a_broken_one_does_not() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let mut gateway = Gateway::on(&database.url, OPEN);
    gateway.request("initialize", json!({ "protocolVersion": "2025-06-18" }));
    gateway.send(json!({ "jsonrpc": "2.0", "id": "watch", "method": "subscriptions/listen", "params": modern(json!({ "notifications": { "toolsListChanged": true } })) }).to_string());
    assert_eq!(gateway.receive()["method"], "notifications/subscriptions/acknowledged");

    gateway.set_policy("[policy]\nallow = ['stores']");
    let told = [gateway.receive(), gateway.receive()];
    assert!(told.iter().all(|message| message["method"] == "notifications/tools/list_changed"));
    assert_eq!(told[1]["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], "watch");
    assert!(!gateway.tool_names().contains(&"query".to_owned()));

    gateway.set_policy("[policy]\nallow = ['*']\nsurprise = 1");
    eventually("the bad file is logged", || gateway.log().contains("stays in force"));
    assert_refused(&gateway.call("select", json!({ "table": "orders" })), "policy_denied");
    assert!(gateway.call("select", json!({ "table": "stores" }))["rows"].is_array());
}

#[cfg(unix)]
#[test]
fn a_call_runs_wholly_under_one_policy() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let policy = |store: u8| {
        let filter =
            |column: &str| format!("row_filter = [{{ column = '{column}', operator = '=', value = {store} }}]\n");
        format!(
            "[policy]\nsql = true\n[policy.tables.stores]\n{}[policy.tables.customers]\n{}",
            filter("id"),
            filter("store_id")
        )
    };
    let mut gateway = Gateway::on(&database.url, &policy(1));
    let both = "SELECT (SELECT max(id) FROM stores), (SELECT max(store_id) FROM customers)";
    gateway.rows(both);
    for store in [2, 1, 2, 1] {
        gateway.set_policy(&policy(store));
        (0..20).for_each(|_| _ = gateway.begin("query", json!({ "sql": both })));
        gateway.signal("HUP");
        for _ in 0..20 {
            let rows = reply_of(&gateway.receive())["rows"].take();
            assert!(rows == json!([[1, 1]]) || rows == json!([[2, 2]]), "{rows}");
        }
        eventually("the new policy is in force", || gateway.rows(both) == json!([[store, store]]));
    }
}

#[test]
fn the_json_log_tells_the_operator_what_the_caller_is_not_told() {
    let mut gateway = Launch::on("postgres://someone:hunter2@127.0.0.1:1/shop", OPEN).env("LOG_FORMAT", "json").start();
    let reply = gateway.sql("SELECT 1");
    assert_refused(&reply, "backend_unavailable");
    assert!(!reply.to_string().contains("127.0.0.1"));
    let line: Value = serde_json::from_str(gateway.log().lines().next().unwrap()).unwrap();
    assert_eq!(line["level"], "warn");
    assert_holds(line["message"].as_str().unwrap(), "cannot reach 127.0.0.1 on port 1");
    assert!(!gateway.log().contains("hunter2"));
}
