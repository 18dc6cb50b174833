//! Large schemas: the first answer, each catalog tool, and memory.

use std::time::Instant;

use serde_json::json;

use crate::calls::exchange;
use crate::data::POLICY;
use crate::support::gateway::tool_call;
use crate::support::{Database, Engine, Gateway};
use crate::{header, medians};

pub fn run() {
    header(&["tables of 12 columns", "first answer, ms", "list, ms", "search, ms", "describe, ms", "peak MiB"]);
    for engine in Engine::direct() {
        let (mut database, mut made) = (Database::new(engine, ""), 0);
        for count in [500, 5000] {
            while made < count {
                let table = |at: usize| {
                    let columns: String =
                        (0..10).map(|column| format!("field_{column}_of_{} varchar(20), ", at % 97)).collect();
                    format!(
                        "CREATE TABLE table_{at} (id integer PRIMARY KEY, {columns} parent_id integer, FOREIGN KEY (parent_id) REFERENCES table_{} (id));",
                        at / 2
                    )
                };
                database.run(&format!("BEGIN; {} COMMIT", (made..made + 100).map(table).collect::<String>()));
                made += 100;
            }
            let started = Instant::now();
            let mut gateway = Gateway::on(&database.url, POLICY);
            exchange(&mut gateway, &tool_call(1, "list_tables", &json!({})));
            let first = started.elapsed().as_secs_f64() * 1e3;
            let calls = [
                ("list_tables", json!({})),
                ("list_tables", json!({ "search": "parent 42" })),
                ("describe_table", json!({ "table": "table_77" })),
            ];
            let [list, search, describe] = calls.map(|(tool, arguments)| {
                medians([&mut || exchange(&mut gateway, &tool_call(1, tool, &arguments))])[0] / 1e3
            });
            println!(
                "| {}: {count} | {first:.0} | {list:.2} | {search:.1} | {describe:.1} | {:.0} |",
                engine.name(),
                gateway.memory_mib("VmHWM")
            );
        }
    }
}
