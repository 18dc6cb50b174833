//! Streamable HTTP and SSE, with a policy for each caller.

use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::support::gateway::{OPEN, audit_lines, modern, reply_of, tool_call};
use crate::support::http::{Client, serve};
use crate::support::{Database, Engine, Launch, eventually};
use crate::{SHOP, assert_holds, assert_refused, slow_database};

const NORTH: &str = "north-north-north";
const SOUTH: &str = "south-south-south";
const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
const TENANTS: &str = "
[profiles.own.policy]
allow = ['*']
sql = true
timeout_secs = 3600
[profiles.own.policy.tables.customers]
row_filter = [{ column = 'store_id', operator = 'equals', var = 'store' }]
[clients.north]
token_env = 'NORTH'
profile = 'own'
vars = { store = 1 }
[clients.south]
token_env = 'SOUTH'
profile = 'own'
vars = { store = 2 }
";

fn tenants(url: &str, config: &str) -> Launch {
    Launch::on(url, config).env("NORTH", NORTH).env("SOUTH", SOUTH)
}

fn own_customers(client: &mut Client) -> Value {
    client.call("query", json!({ "sql": "SELECT id FROM customers ORDER BY id" }))["rows"].take()
}

#[test]
fn tokens_origins_hosts_and_bodies_are_checked() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let (_gateway, port) = serve(
        Launch::on(&database.url, OPEN)
            .env("DATAGATE_API_TOKEN", NORTH)
            .env("MCP_ALLOWED_ORIGINS", "https://app.example"),
    );
    let client = |token: &str| Client::new(port, token);
    let replaced = |from: &str, to: &str| Client { headers: client(NORTH).headers.replace(from, to), ..client(NORTH) };
    let huge =
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"a":{{"b":"{}"}}}}}}"#, "x".repeat(2 << 20));
    for (mut client, target, body, status) in [
        (client(""), "GET /health", "", 200),
        (client(""), "POST /mcp", PING, 401),
        (client(SOUTH), "POST /mcp", PING, 401),
        (client(""), "GET /metrics", "", 401),
        (client(""), "GET /sse", "", 401),
        (client(NORTH), "POST /mcp", PING, 200),
        (client(NORTH), "POST /mcp", r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#, 202),
        (client(NORTH), "POST /mcp", "{", 400),
        (client(NORTH), "POST /mcp", &huge, 413),
        (client(NORTH), "DELETE /mcp", "", 405),
        (client(NORTH), "POST /sse", PING, 405),
        (client(NORTH), "GET /elsewhere", "", 404),
        (client(NORTH).with("Origin: http://other.example"), "POST /mcp", PING, 403),
        (client(NORTH).with("Origin: http://localhost.other.example"), "POST /mcp", PING, 403),
        (client(NORTH).with("Origin: https://app.example"), "POST /mcp", PING, 200),
        (client("").with("Origin: https://app.example"), "OPTIONS /mcp", "", 204),
        (client(NORTH).with("MCP-Protocol-Version: 1999-01-01"), "POST /mcp", PING, 400),
        (replaced("localhost", "other.example"), "POST /mcp", PING, 403),
        (replaced("application/json", "text/plain"), "POST /mcp", PING, 415),
    ] {
        assert_eq!(client.ask(target, body).status, status, "{target} {}", client.headers);
    }
    client(NORTH).call("list_tables", json!({}));
    assert_holds(
        &client(NORTH).ask("GET /metrics", "").body,
        r#"datagate_calls_total{tool="list_tables",outcome="accepted"} 1"#,
    );
}

fn modern_query(port: u16, name: &str, sql: &str) -> Client {
    let mut client = Client::new(port, NORTH)
        .with("MCP-Protocol-Version: 2026-07-28")
        .with("Mcp-Method: tools/call")
        .with(&format!("Mcp-Name: {name}"));
    let params = modern(json!({ "name": "query", "arguments": { "sql": sql } }));
    client
        .send("POST /mcp", &json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string())
        .unwrap();
    client
}

#[test]
fn modern_headers_must_agree_with_the_body() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let (_gateway, port) = serve(Launch::on(&database.url, OPEN));
    for (name, status, code) in
        [("query", 200, None), ("=?base64?cXVlcnk=?=", 200, None), ("select", 400, Some(-32020))]
    {
        let response = modern_query(port, name, "SELECT 1").receive().unwrap();
        assert_eq!((response.status, response.json()["error"]["code"].as_i64()), (status, code));
    }
}

#[test]
fn callers_who_share_a_pool_see_only_their_own_rows() {
    for engine in Engine::all() {
        let database = Database::new(engine, SHOP);
        let (gateway, port) = serve(tenants(&database.url, TENANTS).env("AUDIT_LOG_PATH", "audit"));
        std::thread::scope(|scope| {
            for (token, rows) in [(NORTH, json!([[1], [2]])), (SOUTH, json!([[3], [4]]))].into_iter().cycle().take(8) {
                scope.spawn(move || {
                    let mut client = Client::new(port, token);
                    (0..25).for_each(|_| assert_eq!(own_customers(&mut client), rows));
                });
            }
        });
        assert_eq!(audit_lines(&gateway).iter().filter(|line| line["caller"] == "south").count(), 100);
    }
}

#[test]
fn each_caller_has_its_own_tools_and_rate_limit() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let config = TENANTS.replace(
        "profile = 'own'\nvars = { store = 2 }",
        "profile = 'plain'\nrate_limit_requests = 1\n[profiles.plain.policy]\nallow = ['stores']",
    );
    let (_gateway, port) = serve(tenants(&database.url, &config));
    let [mut north, mut south] = [NORTH, SOUTH].map(|token| Client::new(port, token));
    let has_query = |client: &mut Client| {
        client.ask("POST /mcp", &PING.replace("ping", "tools/list")).body.contains(r#""name":"query""#)
    };
    assert_eq!((has_query(&mut north), has_query(&mut south)), (true, false));
    assert_refused(&south.call("select", json!({ "table": "customers" })), "policy_denied");
    assert_refused(&south.call("select", json!({ "table": "stores" })), "rate_limited");
    (0..3).for_each(|_| assert_eq!(own_customers(&mut north), json!([[1], [2]])));
}

#[test]
fn an_sse_stream_takes_posts_from_its_own_caller_until_its_token_is_withdrawn() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let (gateway, port) = serve(tenants(&database.url, TENANTS));
    let [mut stream, mut watcher] = [SOUTH, NORTH].map(|token| Client::new(port, token));
    assert_holds(&stream.ask("GET /sse", "").head, "text/event-stream");
    assert_eq!(watcher.ask("GET /mcp", "").status, 200);
    let (target, call) = (
        format!("POST {}", stream.event().unwrap()),
        tool_call(5, "select", &json!({ "table": "customers", "columns": ["id"] })),
    );
    assert_eq!(Client::new(port, NORTH).ask(&target, &call).status, 404);
    assert_eq!(Client::new(port, SOUTH).ask(&target, &call).status, 202);
    assert_eq!(reply_of(&serde_json::from_str(&stream.event().unwrap()).unwrap())["rows"], json!([[3], [4]]));

    gateway.set_policy(&TENANTS.split("[clients.south]").next().unwrap().replace("sql = true", ""));
    assert_eq!(stream.event(), None);
    assert_holds(&watcher.event().unwrap(), "notifications/tools/list_changed");
    assert_eq!(Client::new(port, SOUTH).ask("POST /mcp", PING).status, 401);
}

#[test]
fn withdrawing_the_last_token_shuts_a_server_beyond_loopback() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let (gateway, port) = serve(tenants(&database.url, TENANTS).env("MCP_HOST", "0.0.0.0"));
    assert_eq!(Client::new(port, NORTH).ask("POST /mcp", PING).status, 200);
    gateway.set_policy(OPEN);
    eventually("the token is refused", || Client::new(port, NORTH).ask("POST /mcp", PING).status == 401);
    assert_eq!(Client::new(port, "").ask("POST /mcp", PING).status, 401);
}

#[test]
fn a_server_that_has_had_a_token_stays_shut() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let (gateway, port) = serve(tenants(&database.url, OPEN));
    let status = |token| Client::new(port, token).ask("POST /mcp", PING).status;
    assert_eq!(status(""), 200);
    gateway.set_policy(TENANTS);
    eventually("a token is needed", || status("") == 401);
    gateway.set_policy(OPEN);
    eventually("the token is refused", || status(NORTH) == 401);
    assert_eq!(status(""), 401);
}

#[test]
fn a_batch_stops_reading_when_its_token_is_withdrawn() {
    for engine in Engine::available(&[Engine::Postgres]) {
        let mut database = Database::new(engine, SHOP);
        let (gateway, port) = serve(tenants(&database.url, TENANTS));
        let mut client = Client::new(port, SOUTH);
        own_customers(&mut client);
        let mut locker = crate::support::database::Connection::open(&database.url);
        locker.run("BEGIN; LOCK TABLE stores");
        let calls = [1, 2].map(|id| tool_call(id, "select", &json!({ "table": "stores" })));
        client.send("POST /mcp", &format!("[{}]", calls.join(","))).unwrap();
        eventually("the first call waits", || database.queries_on("stores") == 1);
        gateway.set_policy(TENANTS.split("[clients.south]").next().unwrap());
        eventually("the token is refused", || Client::new(port, SOUTH).ask("POST /mcp", PING).status == 401);
        locker.run("COMMIT");
        let replies = client.receive().unwrap().json();
        assert!(replies[0]["result"].is_object());
        assert_eq!(replies[1]["error"]["message"], "The token has been withdrawn.");
    }
}

#[test]
fn a_client_that_does_not_read_holds_room_but_no_connection() {
    for engine in Engine::available(&[Engine::Postgres]) {
        let database = Database::new(engine, SHOP);
        let policy = format!("{OPEN}max_output_bytes = 1000000");
        let (gateway, port) = serve(Launch::on(&database.url, &policy).env("AUDIT_LOG_PATH", "audit"));
        let mut stream = Client::new(port, "");
        stream.ask("GET /sse", "");
        let target = format!("POST {}", stream.event().unwrap());
        let mut locker = crate::support::database::Connection::open(&database.url);
        locker.run("BEGIN; LOCK TABLE stores");
        let large = |id| tool_call(id, "query", &json!({ "sql": "SELECT repeat('x', 900000) FROM stores LIMIT 1" }));
        (0..30).for_each(|id| assert_eq!(Client::new(port, "").ask(&target, &large(id)).status, 202));
        locker.run("COMMIT");
        eventually("every call has run", || {
            audit_lines(&gateway).iter().filter(|line| line["outcome"] == "ok").count() == 30
        });

        let batch =
            format!("[{}]", vec![tool_call(1, "query", &json!({ "sql": "SELECT repeat('x', 200000)" })); 64].join(","));
        let mut idle = vec![];
        eventually("unread batches fill the server", || {
            idle.push(Client::new(port, ""));
            let client = idle.last_mut().unwrap();
            client.send("POST /mcp", &batch).unwrap();
            let mut start = [0; 12];
            client.stream.get_ref().peek(&mut start).unwrap();
            start.ends_with(b"503")
        });
        assert!(idle.len() <= 9);
    }
}

#[test]
fn only_its_own_caller_can_cancel_a_call() {
    for engine in Engine::available(&[Engine::Postgres]) {
        let (mut database, slow) = slow_database(engine);
        database.run(SHOP);
        let (_gateway, port) = serve(tenants(&database.url, TENANTS));
        let mut waiting = Client::new(port, NORTH);
        waiting.send("POST /mcp", &tool_call(9, "query", &json!({ "sql": slow }))).unwrap();
        eventually("the query runs", || database.queries_on("slow") == 1);
        let cancel = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":9}}"#;
        Client::new(port, SOUTH).ask("POST /mcp", cancel);
        Client::new(port, NORTH).with("Mcp-Session-Id: another").ask("POST /mcp", cancel);
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert_eq!(database.queries_on("slow"), 1);
        Client::new(port, NORTH).ask("POST /mcp", cancel);
        assert_eq!(waiting.receive().unwrap().body, "");
        eventually("the query is gone", || database.queries_on("slow") == 0);

        let leaving = modern_query(port, "query", slow);
        eventually("the query runs", || database.queries_on("slow") == 1);
        drop(leaving);
        eventually("hanging up has stopped it", || database.queries_on("slow") == 0);
    }
}

#[test]
fn overload_gets_a_retryable_refusal_and_passes() {
    let database = Database::new(Engine::Sqlite, SHOP);
    let (_gateway, port) = serve(Launch::on(&database.url, OPEN));
    let unfinished = |_| {
        let mut client = Client::new(port, "");
        let request =
            format!("POST /mcp HTTP/1.1\r\n{}Content-Length: 1000000\r\n\r\n{}", client.headers, " ".repeat(16 << 15));
        // One that finds no room is cut off.
        drop(client.stream.get_mut().write_all(request.as_bytes()));
        client
    };
    // Each holds sixteen of the 512 units.
    let mut slow_clients: Vec<_> = (0..31).map(unfinished).collect();
    eventually("the server is full", || {
        slow_clients.push(unfinished(0));
        let response = Client::new(port, "").ask("POST /mcp", PING);
        response.status == 503 && response.head.contains("retry-after")
    });
    assert_eq!(Client::new(port, "").ask("GET /health", "").status, 200);
    let cancel = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":9}}"#;
    assert_eq!(Client::new(port, "").ask("POST /mcp", cancel).status, 202);
    drop(slow_clients);
    eventually("there is room again", || Client::new(port, "").ask("POST /mcp", PING).status == 200);
}

#[cfg(unix)]
#[test]
fn sigterm_lets_calls_finish() {
    for engine in Engine::available(&[Engine::Postgres]) {
        let mut database = Database::new(engine, SHOP);
        let (mut gateway, port) = serve(Launch::on(&database.url, OPEN));
        let mut client = Client::new(port, "");
        own_customers(&mut client);
        let mut locker = crate::support::database::Connection::open(&database.url);
        locker.run("BEGIN; LOCK TABLE stores");
        client.send("POST /mcp", &tool_call(1, "select", &json!({ "table": "stores" }))).unwrap();
        eventually("the query waits", || database.queries_on("stores") == 1);
        gateway.signal("TERM");
        eventually("it has stopped listening", || std::net::TcpStream::connect(("127.0.0.1", port)).is_err());
        locker.run("COMMIT");
        assert_holds(&client.receive().unwrap().body, "North");
        assert!(gateway.wait().success());
    }
}

/// Uses the upstream and location blocks that docs/deployment.md shows.
#[cfg(unix)]
#[test]
fn two_replicas_behind_nginx_survive_the_loss_of_one() {
    let Some(nginx) = std::env::var_os("TEST_NGINX") else { return };
    let database = Database::new(Engine::Sqlite, SHOP);
    let [(mut first, first_port), (_second, second_port)] = [(); 2].map(|()| serve(tenants(&database.url, TENANTS)));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let example = include_str!("../../docs/examples/nginx.conf")
        .lines()
        .filter(|line| !line.contains("ssl_"))
        .collect::<Vec<_>>()
        .join("\n");
    let example = example
        .replace("443 ssl", &format!("127.0.0.1:{port}"))
        .replace("8081", &first_port.to_string())
        .replace("8082", &second_port.to_string());
    let folder = database.folder.path();
    let paths: String =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;")).concat();
    std::fs::write(
        folder.join("nginx.conf"),
        format!("user root root; daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths} {example} }}"),
    )
    .unwrap();
    let mut proxy =
        Command::new(nginx).arg("-p").arg(folder).args(["-c", "nginx.conf", "-e", "error.log"]).spawn().unwrap();
    eventually("nginx listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let (answered, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let outcomes = std::thread::scope(|scope| {
        let work = || {
            while !is_done.load(Relaxed) {
                assert_eq!(own_customers(&mut Client::new(port, NORTH)), json!([[1], [2]]));
                answered.fetch_add(1, Relaxed);
            }
        };
        let clients = [(); 4].map(|()| scope.spawn(work));
        let wait_for = |count: usize| {
            eventually("calls are answered", || {
                answered.load(Relaxed) > count || clients.iter().any(|client| client.is_finished())
            })
        };
        wait_for(100);
        assert_holds(&Client::new(first_port, NORTH).ask("GET /metrics", "").body, r#"tool="query""#);
        first.process.kill().unwrap();
        wait_for(answered.load(Relaxed) + 200);
        is_done.store(true, Relaxed);
        clients.map(|client| client.join().is_ok())
    });
    proxy.kill().and_then(|()| proxy.wait()).unwrap();
    assert_eq!(outcomes, [true; 4]);
}
