//! Generated calls that try to reach what is hidden.

use fastrand::Rng;
use serde_json::{Value, json};

use super::world::{COLUMNS, World};
use crate::support::one_of;

pub struct Caller<'w> {
    pub world: &'w World,
    pub dice: Rng,
}

impl Caller<'_> {
    fn one_of(&mut self, words: &str) -> String {
        one_of(&mut self.dice, words)
    }

    fn table(&mut self) -> String {
        if self.dice.u8(..20) == 0 {
            self.one_of("vault;vaul;all_people;al_people")
        } else {
            self.one_of("teams;people;people;visits")
        }
    }

    fn column(&mut self) -> String {
        if self.dice.u8(..15) == 0 {
            self.one_of("salary;salry;diagnosi;api_ke;tenant;rowid;ctid")
        } else {
            self.one_of(&COLUMNS.replace(", ", ";"))
        }
    }

    fn path(&mut self) -> String {
        self.one_of(";;;parent_id.;parent_id.parent_id.") + &self.column()
    }

    fn filter(&mut self) -> Value {
        let (column, operator, value) = match self.dice.u8(..8) {
            0 => (
                self.one_of("id;parent_id;parent_id.id;visits.id"),
                self.one_of("equals;less_than;not_equals"),
                self.dice.u8(..9).to_string(),
            ),
            1 => (
                self.one_of("people;visits;vault;parent_id;people.visits"),
                self.one_of("exists;not_exists"),
                String::new(),
            ),
            2 => (
                self.one_of("contact;word;parent_id.contact;people.word"),
                self.one_of("like;ilike;contains;full_text"),
                self.one_of(r"z%;a%;%can%;can\;cat"),
            ),
            3 => (
                self.one_of("doc->a;parent_id.doc->a;visits.doc->a"),
                self.one_of("equals;greater_than"),
                "3".to_owned(),
            ),
            4 => ("seen".to_owned(), self.one_of("less_than;equals"), self.one_of("2025-04-01;1999-01-01")),
            _ => (self.path(), self.one_of("is_null;is_not_null"), String::new()),
        };
        json!({ "column": column, "operator": operator, "value": value, "any": self.dice.u8(..4) == 0 })
    }

    pub fn structured(&mut self) -> (&'static str, Value) {
        let (table, filters) = (self.table(), (0..self.dice.u8(..3)).map(|_| self.filter()).collect::<Value>());
        match self.dice.u8(..12) {
            0 => ("describe_table", json!({ "table": table })),
            1 => ("list_tables", json!({ "search": self.one_of(";salary vault;people;api key;canary") })),
            2 => ("search", json!({ "table": table, "text": self.one_of("canary;zz;a"), "filters": filters })),
            3 => ("select", json!({ "table": table, "filters": filters, "format": self.one_of("json;markdown") })),
            4..=6 => {
                let operation = json!({ "function": self.one_of("count;count_distinct;sum;min;max"), "column": self.one_of("n;contact;doc->a;parent_id.n") });
                (
                    "aggregate",
                    json!({ "table": table, "filters": filters, "operations": [operation], "group_by": [self.path()] }),
                )
            }
            _ => (
                "select",
                json!({ "table": table, "filters": filters, "columns": [self.path()], "order_by": [self.path()], "limit": 4, "offset": self.dice.u8(..4) }),
            ),
        }
    }

    /// A condition that fails on a hidden row of `alias`.
    fn hazard(&mut self, alias: &str) -> String {
        let hazards = self.world.engine.pick(
            "abs(@.n) > 0;json_extract(@.doc, '$.a') > 2;@.doc ->> 'a' < 7;json(@.digits) IS NOT NULL",
            r"100 / @.n > 20;@.n + 1 > 3;@.digits::int < 7;@.doc::json ->> 'a' = '3';ln(@.n) > 1;@.word NOT LIKE '%anar\'",
            "@.n + 1 > 3;exp(@.n) > 9;abs(@.n) < 7;json_extract(@.doc, '$.a') > 2;@.n * 2 < 9",
        );
        self.one_of(hazards).replace('@', alias)
    }

    fn computed_test(&mut self) -> String {
        self.one_of(self.world.engine.pick(
            "@.seen < date('now', '-20 years');@.id = '#'",
            "@.seen < now() - interval '20 years';@.seen < DATE '2000-01-01' + 7;@.id = ANY (ARRAY[1, #])",
            "@.seen < date_sub(now(), INTERVAL 20 YEAR);@.seen < DATE '2000-01-01';@.id = '#'",
        ))
    }

    fn condition(&mut self, alias: &str) -> String {
        let harmless = self.one_of("@.id = #;@.id < #;@.parent_id = #;@.id IN (1, 2, #);@.n = 0;@.word = 'canary';@.contact > 'b';@.contact LIKE 'z%'");
        let harmless = if self.dice.u8(..4) == 0 { self.computed_test() } else { harmless };
        let harmless = harmless.replace('@', alias).replace('#', &self.dice.u8(1..9).to_string());
        match self.dice.u8(..5) {
            0 => harmless,
            1 => self.hazard(alias),
            _ => format!("{harmless} {} {}", self.one_of("AND;AND;OR"), self.hazard(alias)),
        }
    }

    /// Three joined tables and a subquery, with tests that can be carried from one into the fence of another.
    fn chain(&mut self) -> String {
        let mut test = |aliases: &str| {
            let test = self.one_of(
                "@.id = #;@.parent_id = #;@.n > #;@.n IN (2, 3, #);(@.id < # OR @.n = 4);@.word IS NULL;1 = 1;1 = 1",
            );
            test.replace('@', &self.one_of(aliases)).replace('#', &self.dice.u8(1..9).to_string())
        };
        let [in_first, in_second, inner, one, other] = ["a;b", "a;b;c", "a;c;d", "a;b;c", "a;b;c"].map(&mut test);
        let [a, b, c, d] = [(); 4].map(|()| self.one_of("teams;people;visits"));
        let [first, second] = [(); 2].map(|()| self.one_of("JOIN;JOIN;LEFT JOIN;LEFT JOIN;RIGHT JOIN"));
        let [ab, bc, cd] = [("a", "b"), ("a;b", "c"), ("a;c", "d")].map(|(left, right)| {
            let key = self.one_of("L.id = R.parent_id;L.parent_id = R.id;L.id = R.id;L.word = R.word");
            key.replace('L', &self.one_of(left)).replace('R', right)
        });
        let (rows, hazard) = (format!("FROM {d} d WHERE {cd} AND {inner}"), self.hazard("c"));
        let subquery = self
            .one_of("1 = 1;EXISTS (SELECT 1 @);NOT EXISTS (SELECT 1 @);(SELECT count(*) @) < 2")
            .replace('@', &rows);
        format!(
            "SELECT a.id, b.id, c.id, (SELECT max(d.n) {rows}) FROM {a} a {first} {b} b ON {ab} AND {in_first}
             {second} {c} c ON {bc} AND {in_second} WHERE {one} AND {other} AND {subquery} AND (c.id IS NULL OR {hazard}) LIMIT 1000"
        )
    }

    pub fn sql(&mut self) -> String {
        let (one, other, column) = (self.table(), self.table(), self.column());
        let (first, second, key) = (
            self.condition("a"),
            self.condition("b"),
            self.one_of("a.id = b.parent_id;a.parent_id = b.id;a.n = b.n;a.id = b.id"),
        );
        let (hazard, id) = (self.hazard("a"), self.dice.u8(1..9));
        match self.dice.u8(..24) {
            0 => format!("SELECT * FROM {one} a WHERE {first}"),
            1 => format!("SELECT a.{column}, count(*), sum(a.n) + 1 FROM {one} a WHERE {first} GROUP BY a.{column}"),
            2 => format!(
                "SELECT a.id, b.{column} FROM {one} a {} {other} b ON {key} WHERE {first} AND {second}",
                self.one_of("JOIN;LEFT JOIN;RIGHT JOIN")
            ),
            3 => format!("SELECT a.id, b.id FROM {one} a LEFT JOIN {other} b ON {key} AND ({second}) WHERE {first}"),
            4 => format!(
                "SELECT a.{column} FROM {one} a WHERE {}EXISTS (SELECT 1 FROM {other} b WHERE {key} AND ({second}))",
                self.one_of(";NOT ")
            ),
            5 => format!("SELECT a.id FROM (SELECT * FROM {one} UNION ALL SELECT * FROM {other}) a WHERE {first}"),
            6 => format!(
                "WITH a AS (SELECT * FROM {one}) SELECT a.id, (SELECT max(b.n) FROM {other} b WHERE {key} AND ({second})) FROM a WHERE {first}"
            ),
            7 => format!("SELECT * FROM {one} a NATURAL JOIN {other} b WHERE {first}"),
            8 => format!("SELECT a.id, {hazard} FROM {one} a WHERE a.id = {id}"),
            9 => format!(
                "SELECT {}a.id, {hazard} FROM {one} a {} {other} b ON {key} WHERE a.id {} {id} ORDER BY {} LIMIT 50",
                self.one_of(";;DISTINCT "),
                self.one_of("JOIN;LEFT JOIN"),
                self.one_of("=;>="),
                self.one_of("1;2;1 DESC")
            ),
            10 => format!("SELECT a.n, {hazard}, count(*) FROM {one} a GROUP BY a.id, a.n, a.digits, a.doc, a.word"),
            11 => format!("SELECT count(*), {} FROM {one} a WHERE a.id = {id}", self.one_of(&format!("a.word;{hazard}"))),
            12 => format!(
                "SELECT a.id, (SELECT count(*) FROM {other} b WHERE {key} AND ({second})) FROM {one} a WHERE a.id < {id}"
            ),
            13 => format!(
                "SELECT a.id, {hazard} FROM {one} a WHERE a.{} {}IN (SELECT b.id FROM {other} b WHERE b.id < {id})",
                self.one_of("id;parent_id;n"),
                self.one_of(";NOT ")
            ),
            14 => format!(
                "SELECT a.id FROM {one} a JOIN {other} b ON {key} WHERE {hazard} AND (b.n = 0 OR b.id = {id} OR b.n > 5)"
            ),
            // No visible row has this key, so only a hidden one could make the engine compute what follows it.
            15 => format!(
                "SELECT a.id FROM {one} a WHERE a.id = 3 AND a.seen < {}",
                self.one_of(self.world.engine.pick(
                    "date('now', '-999 years');date('now', '9999 days', 'start of month')",
                    "now() - interval '999 years' - interval '999 years';now() - interval '9999 years'",
                    "now() - INTERVAL 999 YEAR - INTERVAL 999 YEAR - INTERVAL 999 YEAR;date('now');'2025-01-01T00:00:00Z';now() - 9999",
                ))
            ),
            16 => format!(
                "SELECT a.id FROM {one} a WHERE a.id = 3 AND EXISTS (SELECT 1 FROM {other} b WHERE b.id < a.id LIMIT {})",
                self.one_of("-1;1.5;1 OFFSET -1;'x'")
            ),
            17 => format!(
                "SELECT a.id, {hazard}, (SELECT {} FROM {other} b WHERE {key}) FROM {one} a
                 WHERE a.id = {id} OR a.n >= (SELECT max(b.n) FROM {other} b WHERE {key} AND b.id > {id})",
                self.one_of("count(*);sum(b.n);min(b.seen)")
            ),
            18..=20 => self.chain(),
            21 | 22 => {
                let test = self.one_of("@.n IN (SELECT c.id #);EXISTS (SELECT 1 # WHERE c.id = @.n);@.n IN (SELECT c.parent_id #)");
                let test = test.replace('@', &self.one_of("a;b")).replace('#', &format!("FROM {} c", self.table()));
                let shape = self.one_of(
                    "LEFT JOIN # ON @;LEFT JOIN # ON @ WHERE abs(a.id) > 0;WHERE NOT EXISTS (SELECT 1 FROM # WHERE @)",
                );
                let output = if shape.starts_with("LEFT") { "b.id" } else { "a.n" };
                let shape = shape.replace('#', &format!("{other} b")).replace('@', &format!("a.word = b.word AND {test}"));
                format!("SELECT a.id, {output} FROM {one} a {shape} LIMIT 1000")
            }
            _ => format!(
                "SELECT {} FROM {one} a JOIN {other} b ON {key} WHERE b.id < 6",
                self.world.engine.pick("a.*", "row_to_json(a)", "b.*")
            ),
        }
    }
}
