//! `query`: one SELECT in the datasource's own dialect.

use datagate_core::tree;
use serde_json::{Value, json};

use super::json_schema::{Definition, described, list, text};
use crate::bind::input::{LONGEST_LIST, Object, scalar};
use crate::bind::{self, Argument, values};
use crate::config::Engine;
use crate::gateway::{Access, Call};
use crate::reply::{Answer, Refusal, Result};

pub fn properties() -> Value {
    json!({ "sql": text(), "params": described(list(text()), "Values for $1, $2, ...") })
}

pub fn definition(datasources: &[&Access]) -> Definition {
    let description = match datasources {
        [only] => {
            let dialect = match only.upstream.datasource.engine {
                Engine::Postgres => "PostgreSQL",
                Engine::Mysql => "MySQL/MariaDB",
                Engine::Sqlite | Engine::Redis => "SQLite",
            };
            let limits = &only.rules.limits;
            format!(
                "Run one {dialect} SELECT. It returns {} rows without a LIMIT, and at most {}.",
                limits.default_rows, limits.max_rows
            )
        }
        _ => "Run one SELECT in the datasource's dialect. Rows are capped; see truncated.".to_owned(),
    };
    Definition::new(description, properties(), &["sql"])
}

pub async fn run(call: &mut Call<'_, '_>, arguments: Object) -> Result<Answer> {
    let (sql, parameters) = read(arguments)?;
    call.rows(|schema| bind::query(&sql, &parameters, schema)).await
}

pub fn read(mut arguments: Object) -> Result<(String, Vec<Argument>)> {
    let (sql, parameters) = (arguments.take("sql"), arguments.list("params", LONGEST_LIST, read_parameter)?);
    arguments.finish()?;
    match sql {
        Some(Value::String(sql)) => Ok((sql, parameters)),
        Some(_) => Err(Refusal::invalid("A text is expected here.").at("sql")),
        None => Err(arguments.missing().at("sql")),
    }
}

fn read_parameter(value: Value) -> Result<Argument> {
    Ok(match value {
        Value::Null => Argument::Typed(tree::Value::Null),
        Value::Bool(value) => Argument::Typed(tree::Value::Boolean(value)),
        Value::Number(_) => Argument::Typed(
            values::number(&scalar(value)?).ok_or_else(|| Refusal::invalid("The number is out of range."))?,
        ),
        Value::Array(_) => {
            let hint = r#"Write it as text: "{1,2}" for a PostgreSQL array, "[1,2]" for JSON."#;
            return Err(Refusal::invalid("A parameter cannot be a list.").hint(hint));
        }
        Value::Object(_) => Argument::Text(scalar(value.to_string().into())?),
        Value::String(_) => Argument::Text(scalar(value)?),
    })
}
