//! `query_redis`, on Redis and on Valkey. Each test has a database number of its own.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use crate::support::gateway::audit_lines;
use crate::support::{Gateway, Launch, eventually, has_ipv6, server_variable, test_home};
use crate::{assert_holds, assert_outcome, assert_refused};

const POLICY: &str = "[policy]\nallow_keys = ['shop:*']\ndeny_keys = ['shop:*cost']\n";

struct Store {
    name: &'static str,
    url: String,
    connection: redis::Connection,
}

impl Store {
    fn all(database: u8) -> impl Iterator<Item = Self> {
        ["REDIS", "VALKEY"].into_iter().filter_map(move |name| {
            let url = format!("{}/{database}", server_variable(&format!("{name}_URL"))?);
            let mut store =
                Self { name, connection: redis::Client::open(url.as_str()).unwrap().get_connection().unwrap(), url };
            store.run("FLUSHDB");
            Some(store)
        })
    }

    /// Commands are separated by semicolons, and their words by spaces.
    fn run(&mut self, script: &str) {
        for words in script.split(';').map(|command| command.split_whitespace().collect::<Vec<_>>()) {
            redis::cmd(words[0]).arg(&words[1..]).exec(&mut self.connection).unwrap();
        }
    }

    fn lua(&mut self, script: &str) {
        redis::cmd("EVAL").arg(script).arg(0).exec(&mut self.connection).unwrap();
    }
}

fn ask(gateway: &mut Gateway, line: &str) -> Value {
    let words: Vec<_> = line.split(' ').collect();
    gateway.call("query_redis", json!({ "command": words[0], "args": words[1..] }))
}

#[test]
fn every_command_gives_the_servers_answer() {
    for mut store in Store::all(1) {
        store.run(
            "MSET shop:name Corner shop:cost 7 other x; HSET shop:h a 1 b 2; RPUSH shop:l p q r; SADD shop:s m; ZADD shop:z 1.5 a 2 b inf c;
             XADD shop:x 1-1 k v; XADD shop:x 2-1 k w",
        );
        store.lua(r"redis.call('SET', 'shop:\255', '\0\255')");
        let mut gateway = Gateway::on(&store.url, POLICY);
        assert_eq!(gateway.tool_names(), ["list_datasources", "query_redis"]);
        for (line, rows) in [
            ("get shop:name", json!([["Corner"]])),
            ("GET shop:none", json!([[null]])),
            (r"GET \x73686f703aff", json!([[r"\x00ff"]])),
            ("MGET shop:name shop:h", json!([["shop:name", "Corner"], ["shop:h", null]])),
            ("STRLEN shop:name", json!([[6]])),
            ("EXISTS shop:name shop:none shop:h", json!([[2]])),
            ("TYPE shop:z", json!([["zset"]])),
            ("TTL shop:name", json!([[-1]])),
            ("HGET shop:h b", json!([["2"]])),
            ("HMGET shop:h a z", json!([["a", "1"], ["z", null]])),
            ("HGETALL shop:h", json!([["a", "1"], ["b", "2"]])),
            ("HKEYS shop:h", json!([["a"], ["b"]])),
            ("HLEN shop:h", json!([[2]])),
            ("HEXISTS shop:h a", json!([[1]])),
            ("LRANGE shop:l -2 99", json!([["q"], ["r"]])),
            ("LRANGE shop:l 2 1", json!([])),
            ("LLEN shop:l", json!([[3]])),
            ("SMEMBERS shop:s", json!([["m"]])),
            ("SISMEMBER shop:s n", json!([[0]])),
            ("SRANDMEMBER shop:s -2", json!([["m"], ["m"]])),
            ("SCARD shop:s", json!([[1]])),
            ("ZRANGE shop:z 0 -1 WITHSCORES", json!([["a", 1.5], ["b", 2], ["c", "Infinity"]])),
            ("ZRANGE shop:z +inf (1.5 BYSCORE REV LIMIT 1 5", json!([["b"]])),
            ("ZSCORE shop:z a", json!([[1.5]])),
            ("ZCARD shop:z", json!([[3]])),
            ("XRANGE shop:x - + COUNT 1", json!([["1-1", { "k": "v" }]])),
            ("XLEN shop:x", json!([[2]])),
            ("SCAN 0 MATCH *e TYPE string", json!([["shop:name"]])),
        ] {
            assert_eq!(ask(&mut gateway, line)["rows"], rows, "{line}");
        }
        for line in [
            "SET shop:name x",
            "GETDEL shop:name",
            "KEYS *",
            "EVAL x 0",
            "GET other",
            "MGET shop:name shop:cost",
            "EXISTS shop:name other",
            r"GET \x6f74686572",
        ] {
            assert_refused(&ask(&mut gateway, line), "policy_denied");
        }
        for line in
            ["GET shop:h", "HGET shop:name a", "GET", "GET shop:name other", "LRANGE shop:l a b", "XRANGE shop:x a b"]
        {
            assert_refused(&ask(&mut gateway, line), "invalid_request");
        }
        assert_eq!(ask(&mut gateway, "GET shop:cost"), ask(&mut gateway, "GET shop:absent-cost"));
        assert_holds(&ask(&mut gateway, "SCAN 0").to_string(), "x73686f703aff");
    }
}

#[test]
fn scan_pages_through_visible_keys_alone() {
    for mut store in Store::all(2) {
        store.lua("for n = 1, 5000 do redis.call('SET', (n % 20 == 0 and 'shop:' or 'hidden:') .. n, 'v') end");
        let mut gateway = Gateway::on(&store.url, POLICY);
        let pages = ["SCAN 0", "SCAN 100", "SCAN 200"].map(|line| ask(&mut gateway, line));
        assert_eq!(pages.each_ref().map(|page| page["next_offset"].as_u64()), [Some(100), Some(200), None]);
        let keys: std::collections::BTreeSet<_> = pages
            .iter()
            .flat_map(|page| page["rows"].as_array().unwrap())
            .map(|row| row[0].as_str().unwrap())
            .collect();
        assert!(keys.len() == 250 && keys.iter().all(|key| key.starts_with("shop:")));
        for (limit, next) in [(None, 20), (Some(5), 5)] {
            let counted = json!({ "command": "SCAN", "args": [0, "COUNT", 20], "limit": limit });
            assert_eq!(gateway.call("query_redis", counted)["next_offset"], next);
        }
    }
}

#[test]
fn paging_misses_nothing_when_entries_that_it_has_passed_are_deleted() {
    for mut store in Store::all(5) {
        for (command, first, fill, remove) in [
            ("SCAN", "0", "'SET', 'shop:' .. n, 'v'", "DEL"),
            ("SMEMBERS", "shop:set", "'SADD', 'shop:set', 'm' .. n", "SREM shop:set"),
            ("HKEYS", "shop:hash", "'HSET', 'shop:hash', 'f' .. n, 'v'", "HDEL shop:hash"),
        ] {
            store.lua(&format!("for n = 1, 2500 do redis.call({fill}) end"));
            let mut gateway =
                Gateway::on(&store.url, &format!("{POLICY}max_output_bytes = 900\non_overflow = 'truncate'"));
            let (mut names, mut offset) = (vec![], json!(0));
            while !offset.is_null() {
                let mut page =
                    gateway.call("query_redis", json!({ "command": command, "args": [first], "offset": offset }));
                let rows = page["rows"].as_array().unwrap().iter().map(|row| row[0].as_str().unwrap().to_owned());
                let found: Vec<_> = rows.collect();
                store.run(&format!("{remove} {}", found[..found.len().div_ceil(2)].join(" ")));
                names.extend(found);
                offset = page["next_offset"].take();
            }
            let distinct: std::collections::BTreeSet<_> = names.iter().collect();
            assert_eq!((names.len(), distinct.len()), (2500, 2500), "{command}");
        }
    }
}

#[test]
fn a_step_back_after_paging_starts_at_its_offset() {
    for mut store in Store::all(8) {
        store.lua("for n = 1, 12 do redis.call('SADD', 'shop:numbers', n) end");
        let mut gateway = Gateway::on(&store.url, POLICY);
        for offset in [0, 5, 4] {
            let page = json!({ "command": "SMEMBERS", "args": ["shop:numbers"], "limit": 5, "offset": offset });
            assert_eq!(gateway.call("query_redis", page)["rows"][0][0], (offset + 1).to_string());
        }
    }
}

#[test]
fn long_hidden_names_do_not_stop_a_scan_and_a_binary_key_can_be_denied() {
    for mut store in Store::all(6) {
        store.lua(
            r"for n = 1, 1500 do redis.call('SET', string.rep('h', 4500) .. n, 'v') end
              redis.call('MSET', 'shop:a', 1, 'shop:\255', 2)",
        );
        store.lua(r"redis.call('SET', 'shop:\254 more', 3)");
        let policy = r"policy = { allow_keys = ['shop:*'], deny_keys = ['\x73686f703aff', '\x73686f703afe*'] }";
        let mut gateway = Launch::on(&store.url, policy).env("AUDIT_LOG_PATH", "audit").start();
        assert_eq!(ask(&mut gateway, "SCAN 0")["rows"], json!([["shop:a"]]));
        ask(&mut gateway, "GET shop:a");
        ask(&mut gateway, r"GET \x73686f703aff");
        let lines = audit_lines(&gateway);
        assert_eq!(
            (&lines[1]["tables"], &lines[2]["reason"]),
            (&json!(["shop:*"]), &json!(r"deny_keys `\x73686f703aff`"))
        );
        let later = json!({ "command": "SRANDMEMBER", "args": ["shop:s", 3], "offset": 2 });
        assert_refused(&gateway.call("query_redis", later), "invalid_request");
    }
}

#[test]
fn a_server_that_was_silent_at_the_start_holds_no_connection() {
    for store in Store::all(7) {
        let (url, faults) = crate::support::proxy::relay(&store.url.replace("/7", "/0"));
        faults.hangs.store(true, Relaxed);
        let source = "[datasources.main]\nurl = '${URL}'\nmax_connections = 1\nacquire_timeout_secs = 3";
        let mut gateway = Launch::with_config(format!("{POLICY}{source}")).env("URL", url).start();
        eventually("the silence is logged", || gateway.log().contains("did not answer"));
        faults.hangs.store(false, Relaxed);
        assert_eq!(ask(&mut gateway, "GET shop:none")["rows"], json!([[null]]));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn huge_values_and_collections_are_never_loaded() {
    for mut store in Store::all(3) {
        store.run("SETRANGE shop:blob 100000000 x");
        store.lua(
            "for n = 1, 1000000 do redis.call('SADD', 'shop:set', n) end for n = 1, 1000 do redis.call('RPUSH', 'shop:list', n) end
             local big = redis.call('GET', 'shop:blob') redis.call('HSET', 'shop:hash', 'big', big) redis.call('RPUSH', 'shop:big', big)",
        );
        let mut gateway = Gateway::on(&store.url, POLICY);
        for line in
            ["GET shop:blob", "MGET shop:blob", "HGET shop:hash big", "HGETALL shop:hash", "LRANGE shop:big 0 0"]
        {
            assert_refused(&ask(&mut gateway, line), "policy_denied");
        }
        for line in ["SMEMBERS shop:set", "SRANDMEMBER shop:set -999999999", "LRANGE shop:list 0 -1"] {
            let reply = ask(&mut gateway, line);
            assert_eq!((reply["rows"].as_array().unwrap().len(), &reply["truncated"]), (100, &json!(true)), "{line}");
        }
        let tail = gateway.call(
            "query_redis",
            json!({ "command": "LRANGE", "args": ["shop:list", 0, -1], "offset": 700, "limit": 300 }),
        );
        assert_eq!((&tail["rows"][299], &tail["truncated"]), (&json!(["1000"]), &json!(false)));
        store.lua("for n = 1, 200 do redis.call('HSET', 'shop:wide', n, string.rep('x', 45000)) end");
        assert_eq!(ask(&mut gateway, "HKEYS shop:wide")["rows"].as_array().unwrap().len(), 100);
        assert!(gateway.peak_data_mib() < 30.0, "{}", gateway.peak_data_mib());
        store.run("FLUSHDB");
    }
}

#[test]
fn tls_acl_users_sockets_and_reconnecting() {
    for mut store in Store::all(4).filter(|_| test_home().is_some()) {
        store.run("SET shop:a 1; ACL SETUSER reader reset on >p@ss/word ~shop:* +@read +select");
        let (port, as_reader) = (
            server_variable(&format!("{}_TLS_PORT", store.name)).unwrap(),
            store.url.replace("//", "//reader:p@ss/word@"),
        );
        assert_outcome(&format!("rediss://localhost:{port}/4?sslrootcert=HOME/ca.pem"), POLICY, None);
        assert_outcome(
            &format!("rediss://localhost:{port}/4?sslrootcert=HOME/other-ca.pem"),
            POLICY,
            Some("UnknownIssuer"),
        );
        assert_outcome(
            &format!("rediss://127.0.0.1:{port}/4?sslrootcert=HOME/ca.pem"),
            POLICY,
            Some("not valid for name"),
        );
        assert_outcome(&format!("redis:///4?socket=HOME/{}.sock", store.name.to_lowercase()), POLICY, None);
        assert_outcome(&as_reader.replace("word", "wrong"), POLICY, Some("ERROR"));
        assert_outcome(&store.url.replace("//", "//reader@"), POLICY, Some("ERROR"));
        store.run("ACL SETUSER guest reset on nopass ~* +@all");
        assert_outcome(&store.url.replace("//", "//guest@"), POLICY, None);
        let in_parts = format!("{POLICY}\n[datasources.main]\ntype = 'rediss'\nhost = '127.0.0.1'\nport = {port}");
        assert_holds(&Launch::with_config(in_parts).args(&["check"]).finish().1, "certificate");
        if has_ipv6() {
            assert_outcome(&store.url.replace("127.0.0.1", "[::1]"), POLICY, None);
        }
        let mut gateway = Gateway::on(&as_reader, POLICY);
        for _ in 0..2 {
            assert_eq!(ask(&mut gateway, "GET shop:a")["rows"], json!([["1"]]));
            store.run("CLIENT KILL USER reader");
        }
    }
}
