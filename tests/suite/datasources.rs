//! Several datasources behind one server.

use serde_json::json;

use crate::support::{Database, Engine, Launch};
use crate::{SHOP, assert_holds, assert_refused};

#[test]
fn each_has_its_own_rules_and_a_hung_one_delays_no_other() {
    let databases: Vec<_> = Engine::direct().into_iter().map(|engine| Database::new(engine, SHOP)).collect();
    // It accepts connections and never says a word.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut config = format!(
        "[datasources.hung]\nurl = 'postgres://u@{}/d'\nacquire_timeout_secs = 3600\n[datasources.unruled]\nurl = 'sqlite:absent.db'\n
         [policy]\nsql = true\ndefault_row_limit = 2\n[policy.datasources.hung]\nallow = ['*']\nsql = false\n",
        silent.local_addr().unwrap()
    );
    for name in databases.iter().map(|database| database.engine.name()) {
        let table = if name == "sqlite" { "stores" } else { "orders" };
        config += &format!(
            "[datasources.{name}]\nurl = '${{{name}}}'\ndescription = 'On {name}'\n[policy.datasources.{name}]\nallow = ['{table}']\n"
        );
    }
    let mut gateway = databases
        .iter()
        .fold(Launch::with_config(config), |launch, database| launch.env(&database.engine.name(), &database.url))
        .start();
    for name in databases.iter().map(|database| database.engine.name()) {
        let (own, other) = if name == "sqlite" { ("stores", "orders") } else { ("orders", "stores") };
        assert_eq!(
            gateway.call("query", json!({ "datasource": name, "sql": format!("SELECT id FROM {own} ORDER BY id") }))["rows"],
            json!([[1], [2]])
        );
        assert_refused(&gateway.call("select", json!({ "datasource": name, "table": other })), "policy_denied");
        assert_holds(&gateway.text("list_datasources", json!({})), &format!(r#"["{name}","{name}","On {name}",true]"#));
    }
    let listed = gateway.text("list_datasources", json!({}));
    assert!(listed.contains(r#"["hung","postgres",null,false]"#) && !listed.contains("unruled"), "{listed}");
    assert_refused(&gateway.call("select", json!({ "table": "stores" })), "invalid_request");
    assert_refused(&gateway.call("query", json!({ "datasource": "hung", "sql": "SELECT 1" })), "policy_denied");
    assert_eq!(
        gateway.text("list_tables", json!({ "datasource": "unruled" })),
        gateway.text("list_tables", json!({ "datasource": "absent" }))
    );
}
