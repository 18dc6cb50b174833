//! A saved query: a tool of the operator's own, with typed arguments.

use datagate_core::catalog::Kind;
use datagate_core::semantics::ValueRules;

use super::json_schema::{Definition, described, plain};
use crate::bind::input::{Object, scalar};
use crate::bind::values::Target;
use crate::bind::{self, Argument};
use crate::gateway::Call;
use crate::policy::{Parameter, ParameterType, SavedQuery};
use crate::reply::{Answer, Refusal, Result};

/// Arguments are read before the dialect is known. A zero date is let through for the engines that store one.
const ANY_ENGINE: ValueRules =
    ValueRules { special_dates: &["0000-00-00", "0000-00-00 00:00:00"], ..ValueRules::STANDARD };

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
    let read = |parameter: &Parameter| {
        let given = arguments.take_named(&parameter.name).ok_or_else(|| arguments.missing());
        // These rules spell a date without a time, which is how SQL compares it on every engine.
        let target = Target { kind: traits(parameter.kind).2, enum_values: &[], rules: &ANY_ENGINE };
        let zoned =
            Target { kind: if target.kind == Kind::Timestamp { Kind::ZonedTimestamp } else { target.kind }, ..target };
        given
            .and_then(scalar)
            .and_then(|text| target.convert(&text).or_else(|_| zoned.convert(&text)))
            .map(Argument::Typed)
            .map_err(|refusal| refusal.at(&parameter.name))
    };
    let values = saved.parameters.iter().map(read).collect::<Result<Vec<_>>>()?;
    arguments.finish().map_err(|refusal| refusal.hint("The tool's schema lists its arguments."))?;
    // The caller did not write the SQL, so its places and hints mean nothing to it.
    let blame_policy = |refusal: Refusal| {
        let broken = Refusal::denied("The saved query cannot run under the policy.").because(refusal.message);
        match refusal.missed.clone() {
            Some(missed) => broken.missed(missed),
            None => broken,
        }
    };
    call.rows(|schema| bind::saved(saved, &values, schema).map_err(blame_policy)).await
}
