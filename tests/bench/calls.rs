//! The time of one call: for each tool, each interface, and each part of a policy.

use serde_json::{Value, json};

use crate::bare::Bare;
use crate::data::{self, CUSTOMERS, ORDERS, POLICY};
use crate::support::gateway::tool_call;
use crate::support::http::{Client, serve};
use crate::support::{Engine, Gateway, Launch, server_variable};
use crate::{header, medians};

/// Stands for the key in a call's arguments. A new key is drawn for each call.
const KEY: &str = "@key";
const LAST: &str = "@last";
const JOIN: &str = "SELECT c.name, count(*), round(sum(o.total), 1) FROM orders f JOIN customers c ON c.id = f.customer_id JOIN orders o ON o.customer_id = c.id WHERE f.id = ? GROUP BY c.name";

struct Workload {
    name: &'static str,
    tool: &'static str,
    arguments: Value,
    /// What the bare driver runs, with the key and then the last key, or with a list.
    sql: String,
    /// How many keys it covers.
    span: i32,
}

fn workloads(engine: Engine) -> Vec<Workload> {
    let workload =
        |name, tool, arguments, sql: &str, span| Workload { name, tool, arguments, sql: sql.to_owned(), span };
    let range = json!([{ "column": "id", "operator": "between", "value": KEY, "value_to": LAST }]);
    let one = json!([{ "column": "id", "operator": "equals", "value": KEY }]);
    let between = "SELECT * FROM orders WHERE id BETWEEN ? AND ? ORDER BY id";
    let rows = |name, span: i32, format: &str| {
        workload(
            name,
            "select",
            json!({ "table": "orders", "filters": range, "limit": span, "format": format }),
            between,
            span,
        )
    };
    let list = |name, count: usize| {
        let values: Vec<_> = (1..=count).map(|at| at * 7).collect();
        let sql = format!(
            "SELECT id FROM orders WHERE id IN ({}) ORDER BY id",
            json!(values).to_string().trim_matches(['[', ']'])
        );
        workload(
            name,
            "select",
            json!({ "table": "orders", "columns": ["id"], "filters": [{ "column": "id", "operator": "in", "values": values }], "limit": count }),
            &sql,
            1,
        )
    };
    let as_sql = |name, tool, sql: &str| {
        workload(
            name,
            tool,
            json!({ "sql": sql.replace('?', KEY) }),
            &if tool == "explain" {
                format!("{} {sql}", engine.pick("EXPLAIN QUERY PLAN", "EXPLAIN", "EXPLAIN"))
            } else {
                sql.to_owned()
            },
            1,
        )
    };
    let long = |bytes: usize| {
        let arms: String = (0..bytes / 64)
            .map(|at| format!("WHEN {at:5} THEN 'A label of some length for number {at:12}' "))
            .collect();
        format!("SELECT CASE customer_id {arms}END AS label FROM orders WHERE id = ?")
    };
    let sums = json!([{ "function": "sum", "column": "total" }]);
    vec![
        workload(
            "select, 1 row",
            "select",
            json!({ "table": "orders", "filters": one }),
            "SELECT * FROM orders WHERE id = ?",
            1,
        ),
        rows("select, 100 rows", 100, "json"),
        rows("select, 1,000 rows", 1000, "json"),
        rows("select, 1,000 rows as Markdown", 1000, "markdown"),
        workload(
            "select, 100 rows of 201 columns",
            "select",
            json!({ "table": "wide" }),
            "SELECT * FROM wide ORDER BY id",
            1,
        ),
        list("select, list of 100", 100),
        list("select, list of 1,000", 1000),
        workload(
            "select, through a key",
            "select",
            json!({ "table": "orders", "columns": ["total", "customer_id.name"], "filters": one }),
            "SELECT total, name FROM orders o LEFT JOIN customers c ON c.id = customer_id WHERE o.id = ?",
            1,
        ),
        workload(
            "search, 100,000 rows",
            "search",
            json!({ "table": "orders", "text": "PARCEL 77777 ", "searchable_columns": ["note"] }),
            &format!(
                "SELECT * FROM orders WHERE note {} '%PARCEL 77777 %' ORDER BY id LIMIT 101",
                engine.pick("LIKE", "ILIKE", "LIKE")
            ),
            1,
        ),
        workload(
            "aggregate, 100 rows",
            "aggregate",
            json!({ "table": "orders", "operations": sums, "group_by": ["status"], "filters": range }),
            "SELECT status, sum(total) FROM orders WHERE id BETWEEN ? AND ? GROUP BY 1 ORDER BY 1",
            100,
        ),
        workload(
            "aggregate, 100,000 rows",
            "aggregate",
            json!({ "table": "orders", "operations": sums, "group_by": ["status"] }),
            "SELECT status, sum(total) FROM orders GROUP BY 1 ORDER BY 1",
            1,
        ),
        as_sql("query, 1 row", "query", "SELECT * FROM orders WHERE id = ?"),
        as_sql("query, join", "query", JOIN),
        workload("saved query, join", "spent", json!({ "order": KEY }), JOIN, 1),
        as_sql("query, 6 KiB of SQL", "query", &long(6_400)),
        as_sql("query, 64 KiB of SQL", "query", &long(64_000)),
        as_sql("explain", "explain", "SELECT * FROM orders WHERE id = ?"),
    ]
}

fn fill(template: &str, key: i32, span: i32) -> String {
    template.replace(KEY, &key.to_string()).replace(LAST, &(key + span - 1).to_string())
}

fn any_key(span: i32) -> i32 {
    fastrand::i32(1..ORDERS as i32 - span)
}

/// The reply is checked, but not parsed: that would be the client's time.
pub fn exchange(gateway: &mut Gateway, line: &str) {
    gateway.send(line);
    let reply = gateway.receive_line();
    assert!(reply.contains(r#""content""#) && !reply.ends_with("\"isError\":true}}\n"), "{reply:.400}");
}

fn print_against_bare(name: &str, cells: impl Iterator<Item = [f64; 2]>) {
    println!("| {name} |{}", cells.map(|[ours, bare]| format!(" {ours:.0} / {bare:.0} |")).collect::<String>());
}

fn engine_header(first: &str, engines: &[Engine]) {
    let names: Vec<_> = engines.iter().map(|engine| engine.name()).collect();
    header(&std::iter::once(first).chain(names.iter().map(String::as_str)).collect::<Vec<_>>());
}

pub fn tools() {
    let engines = Engine::all();
    let policy = format!(
        "{POLICY}[policy.queries.spent]\ndescription = 'Spent'\nsql = '{}'\nparams = [{{ name = 'order', type = 'integer' }}]",
        JOIN.replace('?', "$1")
    );
    let measure = |engine: &Engine| {
        let database = data::shop(*engine);
        let (mut gateway, mut bare) = (Gateway::on(&database.url, &policy), Bare::new(&database));
        let time = |Workload { tool, arguments, sql, span, .. }| {
            let (template, parameters) = (tool_call(1, tool, &arguments), sql.matches('?').count());
            let mut through = || exchange(&mut gateway, &fill(&template, any_key(span), span));
            let mut direct = || {
                let key = any_key(span);
                assert!(bare.rows(&sql, &[key, key + span - 1][..parameters]) > 0);
            };
            medians([&mut through, &mut direct])
        };
        workloads(*engine).into_iter().map(time).collect::<Vec<_>>()
    };
    let columns: Vec<_> = engines.iter().map(measure).collect();
    engine_header("µs on stdio / bare driver", &engines);
    for (at, workload) in workloads(Engine::Sqlite).iter().enumerate() {
        print_against_bare(workload.name, columns.iter().map(|column| column[at]));
    }
}

pub fn interfaces() {
    header(&["µs", "stdio", "HTTP", "`datagate call`"]);
    for engine in Engine::direct() {
        let database = data::shop(engine);
        let (mut gateway, (_server, port)) =
            (Gateway::on(&database.url, POLICY), serve(Launch::on(&database.url, POLICY)));
        let mut client = Client::new(port, "");
        for Workload { name, tool, arguments, span, .. } in workloads(engine).into_iter().take(3).step_by(2) {
            let template = tool_call(1, tool, &arguments);
            let mut command =
                Launch::on(&database.url, POLICY).args(&["call", tool, &fill(&arguments.to_string(), 5, span)]);
            let [stdio, http, call] = medians([
                &mut || exchange(&mut gateway, &fill(&template, any_key(span), span)),
                &mut || assert!(client.ask("POST /mcp", &fill(&template, any_key(span), span)).body.contains("Parcel")),
                &mut || assert_eq!(command.finish().0, 0),
            ]);
            println!("| {}: {name} | {stdio:.0} | {http:.0} | {call:.0} |", engine.name());
        }
    }
}

pub fn policy() {
    const GUARDED: &str = "[policy.tables.customers]\nmask = { email = 'email' }\nrow_filter = [{ column = 'tenant', operator = '<', value = 200 }]\n";
    header(&[
        "µs for a key look-up",
        "plain",
        "masked, row-filtered and audited",
        "more",
        "the same in SQL with a function: plain",
        "fenced",
    ]);
    for engine in Engine::direct() {
        let database = data::shop(engine);
        let guarded =
            || Launch::on(&database.url, &format!("{POLICY}{GUARDED}")).env("AUDIT_LOG_PATH", "audit").start();
        let structured = tool_call(
            1,
            "select",
            &json!({ "table": "customers", "filters": [{ "column": "id", "operator": "equals", "value": KEY }] }),
        );
        let with_function = tool_call(
            1,
            "query",
            &json!({ "sql": format!("SELECT upper(name), email FROM customers WHERE id = {KEY}") }),
        );
        let [[plain, careful], [open, fenced]] = [structured, with_function].map(|template| {
            let look_up = |mut gateway: Gateway| {
                let template = &template;
                move || exchange(&mut gateway, &fill(template, fastrand::i32(1..=CUSTOMERS as i32), 1))
            };
            // Two alike processes can differ by a fifth for as long as they live, so several pairs are timed.
            let mut pairs: [_; 9] = std::array::from_fn(|_| {
                medians([&mut look_up(Gateway::on(&database.url, POLICY)), &mut look_up(guarded())])
            });
            pairs.sort_by(|one, other| (one[1] / one[0]).total_cmp(&(other[1] / other[0])));
            pairs[pairs.len() / 2]
        });
        println!(
            "| {} | {plain:.0} | {careful:.0} | {:.0}% | {open:.0} | {fenced:.0} |",
            engine.name(),
            (careful / plain - 1.0) * 100.0
        );
    }
}

pub fn redis() {
    let Some(url) = server_variable("REDIS_URL").map(|url| format!("{url}/9")) else { return };
    let mut bare = redis::Client::open(url.as_str()).unwrap().get_connection().unwrap();
    let script = "redis.call('FLUSHDB') redis.call('SET', 'name', 'Corner') for n = 1, 100000 do
        redis.call('RPUSH', 'list', 'item ' .. n) redis.call('SADD', 'set', 'member ' .. n) redis.call('HSET', 'hash', n % 20, n) end";
    redis::cmd("EVAL").arg(script).arg(0).exec(&mut bare).unwrap();
    let mut gateway = Gateway::on(&url, "[policy]\nallow_keys = ['*']\ndefault_row_limit = 1000");
    header(&["µs on stdio / bare driver", "redis"]);
    for (ours, theirs) in [
        ("GET name", None),
        ("HGETALL hash", None),
        ("LRANGE list 0 99", None),
        ("LRANGE list 0 999", None),
        ("SMEMBERS set", Some("SSCAN set 0 COUNT 1000")),
    ] {
        let [ours_words, their_words] = [ours, theirs.unwrap_or(ours)].map(|line| line.split(' ').collect::<Vec<_>>());
        let line = tool_call(1, "query_redis", &json!({ "command": ours_words[0], "args": ours_words[1..] }));
        let mut direct =
            || _ = redis::cmd(their_words[0]).arg(&their_words[1..]).query::<redis::Value>(&mut bare).unwrap();
        print_against_bare(ours, std::iter::once(medians([&mut || exchange(&mut gateway, &line), &mut direct])));
    }
}
