//! A generated schema and policy, and its data with and without what the policy hides.

use fastrand::Rng;
use serde_json::json;

use crate::support::Engine;

const WORDS: [&str; 5] = ["ant", "bee", "cat", "dog", "elk"];
const HIDDEN_COLUMNS: [&str; 3] = ["salary", "diagnosis", "api_key"];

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
pub const COLUMNS: &str = "id, parent_id, n, word, digits, doc, seen, contact";

pub struct World {
    pub engine: Engine,
    tables: Vec<Table>,
    seed: u64,
}

impl World {
    pub fn new(engine: Engine, seed: u64) -> Self {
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

    pub fn policy(&self, filters_rows: bool) -> String {
        let mut policy = "[policy]\nsql = true\nallow = ['*']\ndeny = ['vault*']\ndeny_columns = ['*.salary', '*.diagnosis', '*.tenant']\n".to_owned();
        for table in &self.tables {
            policy += &format!("[policy.tables.{}]\nmask = {{ contact = '{}' }}\n", table.name, table.mask);
            policy += &if table.lists_columns {
                format!("columns = {}\n", json!(COLUMNS.split(", ").collect::<Vec<_>>()))
            } else {
                String::new()
            };
            policy += match table.filter {
                _ if !filters_rows => "",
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
    pub fn script(&self, is_loaded: bool) -> String {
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
            // Statistics change plans, and hold hidden values.
            if self.seed % 2 == 1 {
                script += &format!("ANALYZE {}{name};", self.engine.pick("", "", "TABLE "));
            }
        }
        if is_loaded {
            script += "CREATE TABLE vault (id integer PRIMARY KEY, people_id integer, FOREIGN KEY (people_id) REFERENCES people (id));
                INSERT INTO vault VALUES (1, 2); CREATE VIEW all_people AS SELECT id, tenant FROM people;";
        }
        script
    }
}
