//! Where a row filter is fenced, and what is copied inside for indexes to serve. The twin test shows that this is safe.

use serde_json::json;

use crate::support::gateway::{OPEN, audit_lines};
use crate::support::{Database, Engine, Launch};
use crate::{SHOP, assert_holds};

const POLICY: &str = "[policy]
sql = true
[policy.tables.customers]
[policy.tables.orders]
row_filter = [{ column = 'quantity', operator = '>', value = 0 }]";

#[test]
fn a_plain_look_up_needs_no_subquery() {
    for engine in Engine::direct() {
        let database = Database::new(engine, SHOP);
        let policy = format!("{POLICY}\nmask = {{ status = 'redact' }}");
        let mut gateway = Launch::on(&database.url, &policy).env("AUDIT_LOG_PATH", "audit").start();
        assert_eq!(gateway.rows("SELECT status FROM orders WHERE id = 1 ORDER BY placed"), json!([["***"]]));
        let statement = audit_lines(&gateway).pop().unwrap()["statement"].as_str().unwrap().replace(['`', '"'], "");
        assert_holds(&statement, "WHERE ((dgt0.quantity >");
        assert_eq!(statement.matches("SELECT").count(), 1, "{statement}");
    }
}

#[test]
fn a_masked_table_is_fenced_only_for_a_sort_that_a_caller_can_pad() {
    for engine in Engine::direct().into_iter().filter(|engine| *engine == Engine::Mysql) {
        let database = Database::new(engine, &format!("{SHOP}CREATE TABLE essays (body text)"));
        let policy = format!("{OPEN}mask_columns = {{ 'customers.email' = 'email' }}");
        let mut gateway = Launch::on(&database.url, &policy).env("AUDIT_LOG_PATH", "audit").start();
        for (rest, is_fenced) in [
            ("FROM customers ORDER BY lower(name), store_id IS NULL", false),
            (", round(sum(id), 2) FROM customers GROUP BY id HAVING count(*) > 0 ORDER BY 2", false),
            ("FROM customers WHERE id IN (SELECT customer_id FROM orders GROUP BY 1, concat(status, id))", false),
            ("FROM customers ORDER BY lower(concat(name, id))", true),
            ("FROM customers, essays ORDER BY body", false),
            ("FROM customers, essays ORDER BY coalesce(body, 1), coalesce(body, 2)", true),
            (", max(repeat(name, 9)) FROM customers GROUP BY id", true),
            ("FROM (SELECT email, repeat(name, 9) AS pad FROM customers) c ORDER BY pad", true),
            (&format!("FROM customers ORDER BY {}", ["id IS NULL"; 150].join(", ")), true),
        ] {
            gateway.rows(&format!("SELECT email {rest}"));
            let statement = audit_lines(&gateway).pop().unwrap()["statement"].to_string();
            assert_eq!(statement.contains("LIMIT 18446744073709551615"), is_fenced, "{statement}");
        }
    }
}

#[test]
fn a_fence_stands_only_where_something_can_fail_and_holds_the_tests_that_cannot() {
    for engine in Engine::direct() {
        let database = Database::new(engine, SHOP);
        let mut gateway = Launch::on(&database.url, POLICY).env("AUDIT_LOG_PATH", "audit").start();
        let mut inside_fence = |sql: &str| {
            gateway.rows(sql);
            let statement = audit_lines(&gateway).pop().unwrap()["statement"].as_str().unwrap().replace(['`', '"'], "");
            let fence = engine.pick(" LIMIT -1", " OFFSET 0", " LIMIT 18446744073709551615");
            statement.split_once(fence).map(|(before, _)| before.split_once("dgt0.quantity >").unwrap().1.to_owned())
        };
        let last_week =
            engine.pick("date('now', '-7 days')", "now() - interval '7 days'", "date_sub(now(), INTERVAL 7 DAY)");
        for sql in [
            "SELECT id, quantity * 2 FROM orders ORDER BY placed DESC LIMIT 3",
            &format!("SELECT count(*) FROM orders WHERE placed > {last_week}"),
            "SELECT id FROM orders WHERE customer_id IN (SELECT id FROM customers WHERE store_id = 1)",
            "SELECT id FROM orders WHERE placed = (SELECT max(placed) FROM orders)",
            "SELECT (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) FROM customers c",
        ] {
            assert_eq!(inside_fence(sql), None, "{engine:?} {sql}");
        }
        for sql in [
            "SELECT quantity * 2 FROM orders ORDER BY 1",
            "SELECT DISTINCT quantity * 2 FROM orders",
            "SELECT id FROM (SELECT id, quantity * 2 FROM orders) doubled",
            "WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n FROM r) SELECT id FROM orders, r",
        ] {
            assert!(inside_fence(sql).is_some(), "{engine:?} {sql}");
        }
        if engine.pick(false, false, true) {
            for sql in [
                "SELECT count(*), quantity FROM orders WHERE id = 1",
                "SELECT count(*), (SELECT o.quantity) FROM orders o WHERE id = 1",
                "SELECT quantity, (SELECT count(o.id)) FROM orders o WHERE id = 1",
            ] {
                assert!(inside_fence(sql).is_some(), "{engine:?} {sql}");
            }
        }
        let sum = "SELECT sum(o.quantity * 2) FROM orders o";
        for (sql, copied) in [
            (format!("{sum} WHERE placed > {last_week}"), "dgt0.placed >"),
            (format!("{sum} WHERE id = 1 OR customer_id = '2'"), "OR (dgt0.customer_id ="),
            (
                format!("{sum} LEFT JOIN customers c ON c.id = o.customer_id WHERE c.store_id = 1"),
                "dgt0.customer_id IN (SELECT",
            ),
            (
                format!("SELECT ({sum} WHERE o.customer_id = c.id) FROM customers c WHERE c.id < 3"),
                engine.pick("dgt0.customer_id <", "dgt0.customer_id = dgt", "dgt0.customer_id <"),
            ),
        ] {
            assert_holds(&inside_fence(&sql).unwrap(), copied);
        }
    }
}
