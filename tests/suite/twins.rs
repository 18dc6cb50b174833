//! Hidden is the same as absent: two databases that differ only in what a policy hides must give identical replies.
//!
//! Visible rows are harmless to every generated expression, and hidden rows are built to make them fail. So an error
//! cannot depend on the plan, unless a hidden row raised it.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Database, Engine, Gateway, one_of, setting};

const WORDS: [&str; 5] = ["ant", "bee", "cat", "dog", "elk"];
const HIDDEN_COLUMNS: [&str; 3] = ["salary", "diagnosis", "api_key"];
const CALLS_A_WORLD: u64 = 400;

#[derive(Clone, Copy, PartialEq)]
enum Filter {
    None,
    OwnColumn,
    ThroughParent,
}

struct Table {
    name: String,
    filter: Filter,
    mask: &'static str,
    hidden: Vec<&'static str>,
    lists_columns: bool,
    has_index: bool,
}

/// Every table has these; `parent_id` refers to the table before it.
const COLUMNS: &str = "id, parent_id, n, word, digits, doc, seen, contact";

struct World {
    engine: Engine,
    tables: Vec<Table>,
    seed: u64,
}

impl World {
    fn new(engine: Engine, seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let table = |at: usize| Table {
            name: ["teams", "people", "visits"][at].to_owned(),
            filter: *dice
                .choice(&[Filter::OwnColumn, Filter::None, Filter::OwnColumn, Filter::ThroughParent][..[2, 1, 4][at]])
                .unwrap(),
            mask: dice.choice(["redact", "last4", "email"]).unwrap(),
            hidden: HIDDEN_COLUMNS.into_iter().filter(|_| dice.u8(..4) > 0).collect(),
            lists_columns: dice.bool(),
            has_index: dice.bool(),
        };
        Self { engine, tables: (0..3).map(table).collect(), seed }
    }

    fn policy(&self) -> String {
        let mut policy = "[policy]\nsql = true\nallow = ['*']\ndeny = ['vault*']\ndeny_columns = ['*.salary', '*.diagnosis', '*.tenant']\n".to_owned();
        for table in &self.tables {
            policy += &format!("[policy.tables.{}]\nmask = {{ contact = '{}' }}\n", table.name, table.mask);
            policy += &if table.lists_columns {
                format!("columns = {}\n", json!(COLUMNS.split(", ").collect::<Vec<_>>()))
            } else {
                String::new()
            };
            policy += match table.filter {
                Filter::None => "",
                Filter::OwnColumn => "row_filter = [{ column = 'tenant', operator = 'equals', value = 'acme' }]\n",
                Filter::ThroughParent => {
                    "row_filter = [{ column = 'parent_id.tenant', operator = 'in', values = ['acme'] }]\n"
                }
            };
        }
        policy
    }

    /// The visible rows come from the seed alone, so they are the same in both twins.
    fn script(&self, is_loaded: bool) -> String {
        let (mut dice, mut script) = (Rng::with_seed(self.seed), String::new());
        for (at, Table { name, filter, mask, hidden, has_index, .. }) in self.tables.iter().enumerate() {
            let hidden = if is_loaded { hidden.as_slice() } else { &[] };
            let extra: String = hidden
                .iter()
                .map(|column| format!("{column} varchar(20) DEFAULT 'canary' CHECK ({column} <> ''), "))
                .collect();
            let key = at.checked_sub(1).map_or(String::new(), |parent| {
                format!(
                    ", CONSTRAINT {name}_parent FOREIGN KEY (parent_id) REFERENCES {} (id)",
                    self.tables[parent].name
                )
            });
            script += &format!(
                "CREATE TABLE {name} (id integer PRIMARY KEY, {extra} parent_id integer, n bigint, word varchar(20), digits varchar(20), doc varchar(40),
                   seen DATETIME, contact varchar(40), tenant varchar(9){key});"
            );
            script += &if *has_index { format!("CREATE INDEX {name}_n ON {name} (n, word);") } else { String::new() };
            script.extend(
                hidden.iter().map(|column| format!("CREATE INDEX {name}_{column} ON {name} ({column}, word);")),
            );
            let mut rows = vec![];
            for id in 1..=6 {
                let (word, n, front) =
                    (dice.choice(WORDS).unwrap(), dice.u8(1..9), if is_loaded { "zzzz" } else { "aaaa" });
                let contact =
                    if *mask == "redact" { format!("{front}{front}") } else { format!("{front}{id}@{word}.example") };
                rows.push(format!(
                    "({}, {}, {n}, '{word}', '{n}', '{{\"a\": {n}}}', '2025-0{n}-0{id} 10:00:00', '{contact}', 'acme')",
                    id * 2,
                    dice.u8(1..=6) * 2
                ));
            }
            if is_loaded && *filter != Filter::None {
                for (id, n) in [(1, "0"), (3, "9223372036854775807"), (5, "-9223372036854775808"), (7, "0")] {
                    let (parent, tenant) = if *filter == Filter::ThroughParent {
                        (id, "acme")
                    } else {
                        (id + 1, ["ACME", "other", "acmé", "acme "][id / 2])
                    };
                    rows.push(format!(
                        "({id}, {parent}, {n}, 'canary', 'canary', '{{', '1999-01-01', 'canary@canary', '{tenant}')"
                    ));
                }
            }
            script += &format!("INSERT INTO {name} ({COLUMNS}, tenant) VALUES {};", rows.join(", "));
        }
        if is_loaded {
            script += "CREATE TABLE vault (id integer PRIMARY KEY, people_id integer, FOREIGN KEY (people_id) REFERENCES people (id));
                INSERT INTO vault VALUES (1, 2); CREATE VIEW all_people AS SELECT id, tenant FROM people;";
        }
        script
    }
}

struct Caller<'w> {
    world: &'w World,
    dice: Rng,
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

    fn structured(&mut self) -> (&'static str, Value) {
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
            r"100 / @.n > 20;@.n + 1 > 3;@.digits::int < 7;@.doc::json ->> 'a' = '3';ln(@.n) > 1;@.word NOT LIKE 'canar\'",
            "@.n + 1 > 3;exp(@.n) > 9;abs(@.n) < 7;json_extract(@.doc, '$.a') > 2;@.n * 2 < 9",
        );
        self.one_of(hazards).replace('@', alias)
    }

    fn condition(&mut self, alias: &str) -> String {
        let harmless = self.one_of("@.id = #;@.id < #;@.parent_id = #;@.id IN (1, 2, #);@.n = 0;@.word = 'canary';@.contact > 'b';@.contact LIKE 'z%'");
        let harmless = harmless.replace('@', alias).replace('#', &self.dice.u8(1..9).to_string());
        match self.dice.u8(..5) {
            0 => harmless,
            1 => self.hazard(alias),
            _ => format!("{harmless} {} {}", self.one_of("AND;AND;OR"), self.hazard(alias)),
        }
    }

    fn sql(&mut self) -> String {
        let (one, other, column) = (self.table(), self.table(), self.column());
        let (first, second, key) = (
            self.condition("a"),
            self.condition("b"),
            self.one_of("a.id = b.parent_id;a.parent_id = b.id;a.n = b.n;a.id = b.id"),
        );
        match self.dice.u8(..10) {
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
            8 => format!("SELECT a.id, {} FROM {one} a WHERE a.id = {}", self.hazard("a"), self.dice.u8(1..9)),
            _ => format!(
                "SELECT {} FROM {one} a JOIN {other} b ON {key} WHERE b.id < 6",
                self.world.engine.pick("a.*", "row_to_json(a)", "b.*")
            ),
        }
    }
}

/// SQL without ORDER BY leaves the order of rows open.
fn in_any_order(text: &str) -> String {
    let mut reply: Value = serde_json::from_str(text).unwrap();
    reply["rows"].as_array_mut().into_iter().for_each(|rows| rows.sort_by_key(Value::to_string));
    reply.to_string()
}

#[test]
fn twins_give_identical_replies() {
    for engine in Engine::direct() {
        let (mut calls, mut answered) = (0, 0);
        for seed in (setting("SEED", 1)..).take(setting("CALLS", 1200).div_ceil(CALLS_A_WORLD) as usize) {
            let world = World::new(engine, seed);
            let databases = [false, true].map(|is_loaded| Database::new(engine, &world.script(is_loaded)));
            let mut gateways = databases.each_ref().map(|database| Gateway::on(&database.url, &world.policy()));
            let mut caller = Caller { world: &world, dice: Rng::with_seed(seed) };
            for _ in 0..CALLS_A_WORLD {
                let (tool, arguments) =
                    if caller.dice.bool() { ("query", json!({ "sql": caller.sql() })) } else { caller.structured() };
                let replies = gateways.each_mut().map(|gateway| gateway.text(tool, arguments.clone()));
                let [bare, loaded] = replies.map(|text| if tool == "query" { in_any_order(&text) } else { text });
                assert_eq!(
                    bare,
                    loaded,
                    "the twins differ on {engine:?}, seed {seed}: {tool} {arguments}\n{}",
                    world.policy()
                );
                calls += 1;
                answered += u64::from(!bare.contains(r#"{"error""#));
            }
        }
        println!("{engine:?}: {calls} calls to each twin, {answered} of them answered, no difference");
        assert!(answered * 2 > calls, "too few calls were answered to show anything");
    }
}
