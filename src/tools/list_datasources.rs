//! `list_datasources`.

use std::time::Duration;

use datagate_core::cell::Cell;
use datagate_core::driver::send_row;
use serde_json::json;

use super::json_schema::Definition;
use crate::bind::input::Object;
use crate::gateway::{Access, Call};
use crate::reply::{Answer, Heading, Page, Result};

const PING_TIME: Duration = Duration::from_secs(2);

pub fn definition() -> Definition {
    Definition::new("List the databases, with their engines and what they hold.", json!({}), &[])
}

pub async fn run(call: &mut Call<'_, '_>, arguments: Object) -> Result<Answer> {
    arguments.finish()?;
    let datasources: Vec<_> = call.caller.datasources().collect();
    let reachable = futures_util::future::join_all(datasources.iter().copied().map(is_reachable)).await;
    let headings = Heading::all(&["name", "engine", "description", "reachable"]);
    let mut table = call.table(&headings, Page { limit: datasources.len(), offset: None });
    for (access, reachable) in datasources.iter().zip(reachable) {
        let description = access.upstream.datasource.description.as_deref().map_or(Cell::Null, Cell::Text);
        send_row(
            &mut table,
            [
                Cell::Text(access.name()),
                Cell::Text(access.upstream.engine_name()),
                description,
                reachable.map_or(Cell::Null, Cell::Boolean),
            ],
        );
    }
    table.finish(Ok(()))
}

/// Unknown when the policy exposes nothing, since then no connection is opened.
async fn is_reachable(access: &Access) -> Option<bool> {
    if !access.rules.exposes_anything() {
        return None;
    }
    let answer = tokio::time::timeout(PING_TIME, access.upstream.backend.ping()).await;
    let pool = access.upstream.backend.pool_status();
    // A pool that is merely busy is in touch with its server.
    Some(answer.map_or(pool.size == pool.max, |answer| answer.is_ok()))
}
