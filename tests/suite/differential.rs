//! Generated SELECTs, through the gateway and straight to the engine.

use fastrand::Rng;

use crate::support::rows::{as_engine_rows, as_reply_rows};
use crate::support::{Database, Engine, Gateway, one_of, setting};

const SCHEMA: &str = "
CREATE TABLE a (id integer PRIMARY KEY, n integer, m integer, s varchar(9));
CREATE TABLE b (id integer PRIMARY KEY, a_id integer, n integer, t varchar(9));
INSERT INTO a VALUES (1, 3, 2, 'ab'), (2, -4, NULL, 'b''c'), (3, NULL, 7, NULL), (4, 0, 2, '10'), (5, 3, 1, 'ab');
INSERT INTO b VALUES (1, 1, 3, 'ab'), (2, 1, 5, 'x'), (3, NULL, NULL, ''), (6, 4, -1, NULL), (7, 9, 3, '2');
";
const OPEN: &str = "[policy]\nallow = ['*']\nsql = true\ndefault_row_limit = 1000\nmax_query_complexity = 9999\n";
/// Hides no row, so the answers must not change; but every table is then read through a guard.
const GUARDS: &str = "
[policy.tables.a]
row_filter = [{ column = 'id', operator = '>', value = 0 }]
[policy.tables.b]
row_filter = [{ column = 'id', operator = 'is_not_null' }]
";

struct Generator {
    dice: Rng,
    engine: Engine,
    /// The number columns and the text columns in scope.
    numbers: Vec<String>,
    texts: Vec<String>,
    aliases: usize,
}

impl Generator {
    fn one_of(&mut self, words: &str) -> String {
        one_of(&mut self.dice, words)
    }

    /// Operators are strung together without parentheses, so that the engine's precedence decides.
    fn number(&mut self, depth: u8) -> String {
        let operators = self.engine.pick(
            "+;-;*;/;%;&;|;<<;||;=;<;IS;AND;OR",
            "+;-;*;/;%;&;|;#;^",
            "+;-;*;%;DIV;&;|;^;>>;=;<;<=>;AND;XOR;OR",
        );
        match self.dice.u8(..if depth == 0 { 2 } else { 12 }) {
            0 => self.dice.i8(0..5).to_string(),
            1 => self.dice.choice(&self.numbers).cloned().unwrap_or("2".into()),
            2..=5 => format!("{} {} {}", self.number(depth - 1), self.one_of(operators), self.number(depth - 1)),
            6 => format!("{} {}", self.one_of("-;+;~"), self.number(depth - 1)),
            7 => format!("({})", self.number(depth - 1)),
            8 => format!(
                "CASE WHEN {} THEN {} ELSE {} END",
                self.condition(depth - 1),
                self.number(depth - 1),
                self.number(0)
            ),
            9 => format!("{}({}, {})", self.one_of("coalesce;nullif"), self.number(depth - 1), self.number(0)),
            10 => format!("length({})", self.text()),
            _ => self.subquery(depth, |generator| {
                format!("max({1} + {0})", generator.number(0), generator.numbers.last().unwrap())
            }),
        }
    }

    fn text(&mut self) -> String {
        let column = self.dice.choice(&self.texts).cloned().unwrap_or("'ab'".into());
        self.one_of(r"@;@;lower(@);'ab';'b''c';'a\\b';substr(@, 2);trim(@);replace(@, 'a', '--')").replace('@', &column)
    }

    fn condition(&mut self, depth: u8) -> String {
        let (not, below) = (self.one_of(";NOT "), depth.saturating_sub(1));
        match self.dice.u8(..if depth == 0 { 3 } else { 11 }) {
            0 => format!("{} {} {}", self.number(below), self.one_of("=;<>;<;>="), self.number(below)),
            1 => format!("{} IS {not}NULL", self.number(below)),
            2 => format!("{} {} {}", self.text(), self.one_of("=;<>;LIKE;NOT LIKE"), self.one_of("'ab';'a%';'_';'10'")),
            3..=5 => format!("{} {} {}", self.condition(below), self.one_of("AND;OR"), self.condition(below)),
            6 => format!("NOT {}", self.condition(below)),
            7 => format!("{} {not}BETWEEN {} AND {}", self.number(below), self.number(0), self.number(below)),
            8 => format!("{} {not}IN ({}, 3)", self.number(below), self.number(0)),
            9 => format!("{} {not}IN {}", self.number(0), self.subquery(depth, |generator| generator.number(0))),
            _ => format!("{not}EXISTS {}", self.subquery(depth, |_| "1".into())),
        }
    }

    fn subquery(&mut self, depth: u8, output: impl FnOnce(&mut Self) -> String) -> String {
        let outer = (self.numbers.clone(), self.texts.clone());
        let sql = format!("(SELECT {1} FROM {0} WHERE {2})", self.table(), output(self), self.condition(depth - 1));
        (self.numbers, self.texts) = outer;
        sql
    }

    fn table(&mut self) -> String {
        self.aliases += 1;
        let alias = format!("x{}", self.aliases);
        let (table, own, text) = if self.dice.bool() { ("a", "m", "s") } else { ("b", "a_id", "t") };
        self.numbers.extend(["id", own, "n"].map(|column| format!("{alias}.{column}")));
        self.texts.push(format!("{alias}.{text}"));
        self.one_of("@;@;@;(SELECT * FROM @);(SELECT DISTINCT * FROM @ WHERE id <> 2)").replace('@', table)
            + " "
            + &alias
    }

    fn from(&mut self) -> String {
        (self.numbers, self.texts) = (vec![], vec![]);
        let first = self.table();
        let kind = self.one_of(self.engine.pick(
            "JOIN;LEFT JOIN;RIGHT JOIN;FULL JOIN",
            "JOIN;LEFT JOIN;RIGHT JOIN;FULL JOIN",
            "JOIN;LEFT JOIN;RIGHT JOIN",
        ));
        match self.dice.u8(..6) {
            0 => first,
            1 => format!("{first}, {}", self.table()),
            2 => format!("{first} NATURAL {kind} {}", self.table()),
            3 => {
                let joined = format!("{first} {kind} {} USING ({})", self.table(), self.one_of("n;n, id"));
                self.numbers.push("n".into());
                joined
            }
            _ => format!(
                "{first} {kind} {} ON {} = {} AND {}",
                self.table(),
                self.numbers[0].clone(),
                self.numbers[4].clone(),
                self.condition(1)
            ),
        }
    }

    /// Two columns, unless `*` is allowed and chosen.
    fn select(&mut self, may_star: bool) -> String {
        let from =
            format!("FROM {} WHERE {}", self.from(), if self.dice.bool() { self.condition(2) } else { "1 = 1".into() });
        let keys = self.numbers.join(", ");
        match self.dice.u8(usize::from(!may_star) as u8..5) {
            0 => format!("SELECT * {from}"),
            1 => {
                let (key, figure) = (self.one_of("k;1"), self.one_of("count;sum;min;avg"));
                format!(
                    "SELECT {} + 0 AS k, {figure}({}{}) {from} GROUP BY {key} HAVING count(*) > {}",
                    self.numbers[2].clone(),
                    self.one_of(";DISTINCT "),
                    self.number(1),
                    self.dice.u8(..2)
                )
            }
            2 => {
                let window = format!(
                    "PARTITION BY {} ORDER BY {keys}{}",
                    self.numbers[2].clone(),
                    self.one_of("; ROWS 1 PRECEDING; ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING")
                );
                format!("SELECT {}, sum({}) OVER ({window}) {from}", self.numbers[0].clone(), self.number(1))
            }
            _ => format!("SELECT {}{}, {} AS k {from}", self.one_of(";DISTINCT "), self.number(3), self.number(2)),
        }
    }

    /// With an ORDER BY, the order is total.
    fn query(&mut self) -> String {
        let order = self.one_of(" ORDER BY 1, 2; ORDER BY 2 DESC, 1 LIMIT 3; ORDER BY 1 DESC, 2 LIMIT 4 OFFSET 1");
        match self.dice.u8(..6) {
            0 => {
                let arms = [(); 2]
                    .map(|()| format!(" {} {}", self.one_of("UNION;UNION ALL;EXCEPT;INTERSECT"), self.select(false)));
                self.select(false) + &arms.concat() + &order
            }
            1 => format!(
                "WITH w (p, q) AS ({}) SELECT u.p, v.q FROM w u JOIN w v ON u.q = v.q{order}",
                self.select(false)
            ),
            2 => self.select(false) + &order,
            _ => self.select(true),
        }
    }
}

#[test]
fn generated_queries_give_the_engines_own_answers() {
    for engine in Engine::direct() {
        let mut database = Database::new(engine, SCHEMA);
        let mut gateways =
            [OPEN.to_owned(), format!("{OPEN}{GUARDS}")].map(|policy| Gateway::on(&database.url, &policy));
        let dice = Rng::with_seed(setting("SEED", 1));
        let mut generator = Generator { dice, engine, numbers: vec![], texts: vec![], aliases: 0 };
        let (wanted, mut compared, mut refused, mut faults) = (setting("QUERIES", 400), 0, vec![], vec![]);
        for round in 0..wanted as usize {
            let sql = generator.query();
            let Ok((names, rows)) = database.connection.query(&sql) else { continue };
            compared += 1;
            let reply = gateways[round % 2].sql(&sql);
            let mut both = [as_engine_rows(&rows), as_reply_rows(&reply)];
            if !sql.rsplit(')').next().unwrap().contains("ORDER BY") {
                both.iter_mut().for_each(|rows| rows.sort());
            }
            // MySQL cuts a long name that it makes from an expression.
            let names_agree = reply["columns"]
                .as_array()
                .into_iter()
                .flatten()
                .zip(&names)
                .all(|(ours, theirs)| ours == theirs || ours.as_str().unwrap().len() > 64);
            if reply["error"].is_object() {
                refused.push(format!("{sql}\n  {reply}"));
            } else if both[0] != both[1] || !names_agree {
                faults.push(format!("{sql}\n  {reply}\n  {names:?} {rows:?}"));
            }
        }
        println!("{engine:?}: {compared} compared, {} refused, {} different", refused.len(), faults.len());
        faults.sort_by_key(String::len);
        refused.sort_by_key(String::len);
        assert!(faults.is_empty(), "{engine:?} differs:\n{}", faults[..faults.len().min(4)].join("\n"));
        assert!(
            compared > wanted / 2 && refused.len() as u64 * 100 <= compared,
            "{engine:?} refuses:\n{}",
            refused[..refused.len().min(4)].join("\n")
        );
    }
}
