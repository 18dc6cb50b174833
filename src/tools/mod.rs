//! The tools: for each, its schema, its arguments and its handler.

mod aggregate;
mod describe_table;
mod explain;
mod json_schema;
mod list_datasources;
mod list_tables;
mod query;
#[cfg(feature = "redis")]
mod query_redis;
mod saved;
mod search;
mod select;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::bind::input::Object;
use crate::gateway::{Access, Call, Caller};
use crate::policy::SavedQuery;
use crate::reply::{Answer, Page, Refusal, Result};
use json_schema::Definition;

pub const SHARED_ARGUMENTS: [&str; 3] = ["datasource", "format", "request_id"];
pub const NOTHING_EXPOSED: &str = "The policy exposes nothing. The operator can add `allow` under [policy], pass --allow, or run `datagate init`; `datagate check` shows why a table is hidden.";

#[derive(Clone)]
pub enum Tool {
    ListDatasources,
    ListTables,
    DescribeTable,
    Select,
    Search,
    Aggregate,
    Query,
    Explain,
    #[cfg(feature = "redis")]
    QueryRedis,
    Saved(Arc<SavedQuery>),
}

const BUILT_IN: &[(&str, Tool)] = &[
    ("list_datasources", Tool::ListDatasources),
    ("list_tables", Tool::ListTables),
    ("describe_table", Tool::DescribeTable),
    ("select", Tool::Select),
    ("search", Tool::Search),
    ("aggregate", Tool::Aggregate),
    ("query", Tool::Query),
    ("explain", Tool::Explain),
    #[cfg(feature = "redis")]
    ("query_redis", Tool::QueryRedis),
];

pub fn is_built_in(name: &str) -> bool {
    BUILT_IN.iter().any(|(known, _)| *known == name)
}

fn saved_queries(caller: &Caller) -> impl Iterator<Item = &Arc<SavedQuery>> {
    caller.datasources().flat_map(|access| &access.rules.queries)
}

/// A built-in tool is found even when the policy does not offer it, so that its refusal can say so.
pub fn find(caller: &Caller, name: &str) -> Option<Tool> {
    let built_in = BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, tool)| tool.clone());
    built_in.or_else(|| saved_queries(caller).find(|saved| saved.name == name).cloned().map(Tool::Saved))
}

/// The JSON array of the tools that a caller can use.
pub fn list(caller: &Caller) -> String {
    let saved = saved_queries(caller).map(|saved| (saved.name.as_str(), Tool::Saved(Arc::clone(saved))));
    let entry = |(name, tool): (&str, Tool)| {
        let fitting: Vec<_> = caller.datasources().filter(|access| tool.works_on(access)).collect();
        let Definition { description, mut properties, required } =
            tool.definition(fitting.first().map(|_| fitting.as_slice())?);
        properties["format"] = json_schema::choice(["json", "markdown"]);
        properties["request_id"] = json_schema::plain("string");
        if caller.datasources().count() > 1 && !matches!(tool, Tool::ListDatasources | Tool::Saved(_)) {
            properties["datasource"] = json_schema::choice(fitting.iter().map(|access| access.name()));
        }
        let input = json_schema::object(properties, &required);
        let annotations = json!({ "readOnlyHint": true });
        Some(json!({ "name": name, "description": description, "inputSchema": input, "annotations": annotations }))
    };
    BUILT_IN.iter().cloned().chain(saved).filter_map(entry).collect::<Value>().to_string()
}

impl Tool {
    pub fn works_on(&self, access: &Access) -> bool {
        let has_tables = access.upstream.backend.sql().is_some();
        match self {
            Self::ListDatasources => true,
            Self::ListTables | Self::DescribeTable | Self::Select | Self::Search | Self::Aggregate => has_tables,
            Self::Query => has_tables && access.rules.sql,
            Self::Explain => has_tables && access.rules.explain,
            #[cfg(feature = "redis")]
            Self::QueryRedis => !has_tables,
            Self::Saved(saved) => access.rules.queries.iter().any(|own| Arc::ptr_eq(own, saved)),
        }
    }

    pub fn not_offered(&self) -> Refusal {
        let refusal = Refusal::denied("The policy does not offer this tool.");
        match self {
            Self::Query => refusal.hint("Use select or aggregate. Only the operator can set `sql = true`."),
            Self::Explain => refusal.hint("Only the operator can set `explain = true`."),
            _ => refusal,
        }
    }

    fn definition(&self, datasources: &[&Access]) -> Definition {
        match self {
            Self::ListDatasources => list_datasources::definition(),
            Self::ListTables => list_tables::definition(),
            Self::DescribeTable => describe_table::definition(),
            Self::Select => select::definition(),
            Self::Search => search::definition(),
            Self::Aggregate => aggregate::definition(),
            Self::Query => query::definition(datasources),
            Self::Explain => explain::definition(),
            #[cfg(feature = "redis")]
            Self::QueryRedis => query_redis::definition(),
            Self::Saved(saved) => saved::definition(saved),
        }
    }

    /// The rarer tools are boxed, which keeps the future of every other call small.
    pub async fn run(&self, call: &mut Call<'_, '_>, arguments: Object) -> Result<Answer> {
        match self {
            Self::ListDatasources => Box::pin(list_datasources::run(call, arguments)).await,
            Self::ListTables => Box::pin(list_tables::run(call, arguments)).await,
            Self::DescribeTable => Box::pin(describe_table::run(call, arguments)).await,
            Self::Select => select::run(call, arguments).await,
            Self::Search => search::run(call, arguments).await,
            Self::Aggregate => aggregate::run(call, arguments).await,
            Self::Query => query::run(call, arguments).await,
            Self::Explain => Box::pin(explain::run(call, arguments)).await,
            #[cfg(feature = "redis")]
            Self::QueryRedis => Box::pin(query_redis::run(call, arguments)).await,
            Self::Saved(saved) => saved::run(call, saved, arguments).await,
        }
    }
}

/// A limit of zero is how some clients leave it out.
fn read_page(arguments: &mut Object, limits: &crate::policy::Limits) -> Result<Page> {
    let limit = limits.rows(arguments.count("limit")?.filter(|limit| *limit > 0));
    Ok(Page { limit, offset: Some(arguments.count("offset")?.unwrap_or(0)) })
}
