//! A saved query: a tool of the operator's own, with typed arguments.

use datagate_core::catalog::Kind;
use datagate_core::semantics::ValueRules;

use super::json_schema::{Definition, described, plain};
use crate::bind::input::{Object, scalar};
use crate::bind::values::Target;
use crate::bind::{self, Argument};
use crate::gateway::Call;
use crate::policy::{Parameter, ParameterType, SavedQuery, Schema};
use crate::reply::{Answer, Refusal, Result};

/// The type in JSON Schema, what to tell a model of it, and how a value is read.
fn traits(kind: ParameterType) -> (&'static str, Option<&'static str>, Kind) {
    match kind {
        ParameterType::String => ("string", None, Kind::Text),
        ParameterType::Integer => ("integer", None, Kind::Integer),
        ParameterType::Number => ("number", None, Kind::Decimal),
        ParameterType::Boolean => ("boolean", None, Kind::Boolean),
        ParameterType::Date => ("string", Some("A date, such as 2025-01-31"), Kind::Date),
        ParameterType::Timestamp => ("string", Some("A timestamp, such as 2025-01-31T09:30:00"), Kind::Timestamp),
    }
}

pub fn definition(saved: &SavedQuery) -> Definition {
    let property = |parameter: &Parameter| {
        let (kind, usual, _) = traits(parameter.kind);
        let schema = match parameter.description.as_deref().or(usual) {
            Some(description) => described(plain(kind), description),
            None => plain(kind),
        };
        (parameter.name.clone(), schema)
    };
    let required: Vec<_> = saved.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    Definition::new(&saved.description, saved.parameters.iter().map(property).collect(), &required)
}

pub async fn run(call: &mut Call<'_, '_>, saved: &SavedQuery, mut arguments: Object) -> Result<Answer> {
    let take = |parameter: &Parameter| {
        let given = arguments.take_named(&parameter.name).ok_or_else(|| arguments.missing());
        given.and_then(scalar).map_err(|refusal| refusal.at(&parameter.name))
    };
    let texts = saved.parameters.iter().map(take).collect::<Result<Vec<_>>>()?;
    arguments.finish().map_err(|refusal| refusal.hint("The tool's schema lists its arguments."))?;
    call.rows(|schema| {
        let typed = saved.parameters.iter().zip(&texts).map(|(parameter, text)| read(parameter, text, schema));
        bind::saved(saved, &typed.collect::<Result<Vec<_>>>()?, schema).map_err(|refusal| blame(refusal, saved, schema))
    })
    .await
}

fn read(parameter: &Parameter, text: &str, schema: &Schema) -> Result<Argument> {
    // The standard rules spell a date without a time, which is how SQL compares it on every engine.
    let rules = ValueRules { special_dates: schema.semantics().values.special_dates, ..ValueRules::STANDARD };
    let read_as = |kind: Kind| {
        let value = Target { kind, enum_values: &[], rules: &rules }.convert(text)?;
        Ok(if kind.is_dated() { Argument::Dated(kind, value) } else { Argument::Typed(value) })
    };
    let argument: Result<_> = match traits(parameter.kind).2 {
        Kind::Timestamp => read_as(Kind::Timestamp).or_else(|_| read_as(Kind::ZonedTimestamp)),
        kind => read_as(kind),
    };
    argument.map_err(|refusal| refusal.at(&parameter.name))
}

/// The caller did not write the SQL, so its places and hints mean nothing to it.
fn blame(refusal: Refusal, saved: &SavedQuery, schema: &Schema) -> Refusal {
    if bind::saved(saved, &bind::sample_values(saved), schema).is_ok() {
        return Refusal::invalid("An argument is out of the range that this tool takes.").because(refusal.message);
    }
    let broken = Refusal::denied("The saved query cannot run under the policy.").because(refusal.message);
    match refusal.missed.clone() {
        Some(missed) => broken.missed(missed),
        None => broken,
    }
}
