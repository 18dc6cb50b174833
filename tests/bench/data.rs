//! The tables that are timed.

use crate::support::{Database, Engine};

pub const ORDERS: u32 = 100_000;
pub const CUSTOMERS: u32 = 10_000;
pub const WIDE_COLUMNS: usize = 200;
pub const POLICY: &str =
    "[policy]\nallow = ['*']\nsql = true\nexplain = true\nmax_output_bytes = 8000000\nmax_query_complexity = 100000\n";

pub fn shop(engine: Engine) -> Database {
    let wide = |column: fn(usize) -> String| (0..WIDE_COLUMNS).map(column).collect::<Vec<_>>().join(", ");
    let script = format!(
        "CREATE TABLE customers (id integer PRIMARY KEY, tenant integer, name varchar(40), email varchar(60));
         INSERT INTO customers SELECT n, n % 200, concat('Customer ', n), concat('c', n, '@shop.example') FROM {};
         CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, status varchar(9), total numeric(10,2), placed DATETIME, note text,
           FOREIGN KEY (customer_id) REFERENCES customers (id));
         INSERT INTO orders SELECT n, n % {CUSTOMERS} + 1, concat('state ', n % 4), n * 0.37, '2025-03-01 10:30:00', concat('Parcel ', n, ' goes to the \"side\" door') FROM {};
         CREATE INDEX orders_by_customer ON orders (customer_id);
         CREATE TABLE wide (id integer PRIMARY KEY, {});
         INSERT INTO wide SELECT n, {} FROM {};
         {}",
        engine.numbers(CUSTOMERS.ilog10()),
        engine.numbers(ORDERS.ilog10()),
        wide(|at| format!("c{at} varchar(9)")),
        wide(|at| format!("concat('value ', n + {at})")),
        engine.numbers(2),
        engine.pick("ANALYZE", "ANALYZE", "ANALYZE TABLE customers, orders, wide"),
    );
    Database::new(engine, &script)
}
