//! MCP on stdio, in both eras.

use serde_json::{Value, json};

use crate::support::gateway::{OPEN, modern, reply_of, tool_call};
use crate::support::{Database, Engine, Gateway};
use crate::{SHOP, assert_holds, assert_refused};

fn shop(policy: &str) -> (Database, Gateway) {
    let database = Database::new(Engine::Sqlite, SHOP);
    let gateway = Gateway::on(&database.url, policy);
    (database, gateway)
}

#[test]
fn legacy_revisions_are_echoed() {
    let (_database, mut gateway) = shop(OPEN);
    let same = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"].map(|version| (version, version));
    for (asked, offered) in same.into_iter().chain([("1999-01-01", "2025-11-25"), ("2026-07-28", "2025-11-25")]) {
        let result =
            gateway.request("initialize", json!({ "protocolVersion": asked, "capabilities": {} }))["result"].take();
        assert_eq!((&result["protocolVersion"], &result["serverInfo"]["name"]), (&json!(offered), &json!("datagate")));
    }
    assert_eq!(gateway.request("ping", json!({}))["result"], json!({}));
}

#[test]
fn the_modern_era_needs_no_handshake() {
    let (_database, mut gateway) = shop(OPEN);
    let called = gateway.request("tools/call", modern(json!({ "name": "query", "arguments": { "sql": "SELECT 1" } })));
    assert_eq!((&called["result"]["resultType"], &reply_of(&called)["rows"]), (&json!("complete"), &json!([[1]])));
    assert!(called["result"].get("structuredContent").is_none());
    for method in ["server/discover", "tools/list", "resources/list", "resources/templates/list"] {
        let result = gateway.request(method, modern(json!({})))["result"].take();
        assert_eq!((&result["ttlMs"], &result["cacheScope"]), (&json!(0), &json!("private")), "{method}");
    }
    assert_eq!(
        gateway.request("server/discover", modern(json!({})))["result"]["supportedVersions"].as_array().unwrap().len(),
        5
    );
    let mut unknown = modern(json!({}));
    unknown["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2099-01-01");
    for (method, params, code) in
        [("server/discover", json!({}), -32602), ("tools/list", unknown, -32022), ("ping", modern(json!({})), -32601)]
    {
        assert_eq!(gateway.request(method, params)["error"]["code"], code);
    }
}

#[test]
fn tool_schemas_suit_every_client() {
    fn walk(schema: &Value) {
        assert!(
            ["anyOf", "oneOf", "allOf", "$ref", "const", "additionalProperties", "$schema"]
                .iter()
                .all(|key| schema.get(key).is_none()),
            "{schema}"
        );
        match schema["type"].as_str().unwrap() {
            "array" => walk(&schema["items"]),
            "object" => schema["properties"].as_object().unwrap().values().for_each(walk),
            _ => {}
        }
    }
    let (_database, mut gateway) = shop(&format!("{OPEN}explain = true"));
    let tools = gateway.request("tools/list", json!({}))["result"]["tools"].take();
    for tool in tools.as_array().unwrap() {
        walk(&tool["inputSchema"]);
        assert_eq!(tool["annotations"]["readOnlyHint"], true);
    }
    assert!(tools.to_string().len() <= 7000, "{}", tools.to_string().len());
    let api = gateway.request("resources/read", json!({ "uri": "datagate://api" }));
    let api: Value = serde_json::from_str(api["result"]["contents"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!((&api["api_version"], &api["tools"]), (&json!(1), &tools));
}

#[test]
fn only_usable_tools_are_listed() {
    let (_database, mut gateway) = shop("[policy]\nallow = ['*']");
    assert_eq!(
        gateway.tool_names(),
        ["list_datasources", "list_tables", "describe_table", "select", "search", "aggregate"]
    );
    assert_refused(&gateway.sql("SELECT 1"), "policy_denied");
    assert_eq!(gateway.request("tools/call", json!({ "name": "drop_table" }))["error"]["code"], -32602);
}

#[test]
fn bad_messages_get_errors_and_the_server_carries_on() {
    let (_database, mut gateway) = shop(OPEN);
    let lines: [(&[u8], i32, Option<Value>); 9] = [
        (b"{nope", -32700, None),
        (b"\xff\xfe", -32700, None),
        (&[b'['; 100_000], -32700, None),
        (b"[]", -32600, None),
        (b"42", -32600, None),
        (br#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600, None),
        (br#"{"id":"a","method":"ping"}"#, -32600, Some(json!("a"))),
        (br#"{"jsonrpc":"2.0","id":9007199254740993,"method":"nothing"}"#, -32601, Some(json!(9007199254740993u64))),
        (br#"{"jsonrpc":"2.0","id":3,"method":"tools/call","params":[1]}"#, -32602, Some(json!(3))),
    ];
    for (line, code, id) in lines {
        gateway.send(line);
        let response = gateway.receive();
        assert_eq!((&response["error"]["code"], response.get("id")), (&json!(code), id.as_ref()));
    }
    gateway.send(format!(
        r#"{{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{{"name":"select","arguments":{{"table":{}{}}}}}}}"#,
        "[".repeat(500),
        "]".repeat(500)
    ));
    assert_refused(&reply_of(&gateway.receive()), "invalid_request");
    ["", "  \r", r#"{"jsonrpc":"2.0","method":"unknown"}"#, r#"{"jsonrpc":"2.0","id":1,"result":{}}"#]
        .iter()
        .for_each(|unanswered| gateway.send(unanswered));
    gateway.send("\u{feff}{\"jsonrpc\":\"2.0\",\"id\":5,\"method\":\"ping\"}\r");
    assert_eq!(gateway.receive()["id"], 5);
}

#[test]
fn a_batch_gets_an_array() {
    let (_database, mut gateway) = shop(OPEN);
    gateway.send(format!(
        r#"[{},{{"jsonrpc":"2.0","method":"notifications/initialized"}},7]"#,
        tool_call(1, "query", &json!({ "sql": "SELECT 1" }))
    ));
    let responses = gateway.receive();
    assert_eq!(
        (&reply_of(&responses[0])["rows"], &responses[1]["error"]["code"], responses.get(2)),
        (&json!([[1]]), &json!(-32600), None)
    );
}

#[test]
fn replies_are_written_before_it_exits_at_the_end_of_input() {
    let (database, mut gateway) = shop(OPEN);
    gateway.begin("select", json!({ "table": "stores" }));
    gateway.input = None;
    assert_holds(&gateway.receive_line(), "North");
    assert!(gateway.wait().success());

    let mut launch = crate::support::Launch::on(&database.url, OPEN);
    std::fs::write(launch.path("requests"), tool_call(1, "select", &json!({ "table": "stores" }))).unwrap();
    launch.command.stdin(std::fs::File::open(launch.path("requests")).unwrap());
    assert_holds(&launch.finish().1, "North");
}
