//! Streamable HTTP: one POST, one JSON reply. The server remembers no session, so any replica can take any request.

use std::sync::{Arc, Mutex};

use base64::Engine;
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use tokio::task::AbortHandle;

use super::admission::{Rejection, Request, header, unauthorised};
use super::response::{Response, holding, json};
use super::{Server, events};
use crate::gateway::Caller;
use crate::lock;
use crate::mcp::dispatch::{self, Headers};
use crate::mcp::revision::is_modern;

const SESSION_HEADER: &str = "mcp-session-id";

/// Caller, session and request id. The session only tells apart clients that share a token.
type Key = (String, Option<String>, String);

/// Legacy calls in flight, which a later POST may cancel.
#[derive(Default)]
pub struct Cancellable(Mutex<Vec<(Key, AbortHandle)>>);

impl Cancellable {
    fn add(&self, key: Key, call: AbortHandle) {
        let mut calls = lock(&self.0);
        calls.retain(|(_, call)| !call.is_finished());
        calls.push((key, call));
    }

    fn stop(&self, key: &Key) {
        lock(&self.0).iter().filter(|(known, _)| known == key).for_each(|(_, call)| call.abort());
    }

    pub async fn stop_all(&self) {
        let calls = std::mem::take(&mut *lock(&self.0));
        for (_, call) in calls {
            call.abort();
            while !call.is_finished() {
                tokio::task::yield_now().await;
            }
        }
    }
}

fn routing_headers(headers: &HeaderMap) -> Headers {
    let decode = |name: &str| match name.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?).ok(),
        None => Some(name.to_owned()),
    };
    let text = |name| header(headers, name).map(str::to_owned);
    Headers {
        version: text("mcp-protocol-version"),
        method: text("mcp-method"),
        name: header(headers, "mcp-name").and_then(decode),
    }
}

pub async fn post(server: &Arc<Server>, caller: Arc<Caller>, request: Request) -> Result<Response, Rejection> {
    let (headers, session) =
        (routing_headers(request.headers()), header(request.headers(), SESSION_HEADER).map(str::to_owned));
    let incoming = server.read_message(request).await?;
    // A body can take long enough for a reload.
    let caller = server.gateway.renew(&caller).ok_or_else(unauthorised)?;
    let key = |id: &str| (caller.name.clone(), session.clone(), id.to_owned());
    incoming.cancellations().for_each(|id| server.cancellable.stop(&key(id)));
    let legacy = incoming.request().filter(|request| !is_modern(request, Some(&headers)));
    let opens_session = legacy.is_some_and(|request| request.method == "initialize");
    let cancellable = legacy.filter(|request| request.method == "tools/call").map(|request| key(&request.id));
    let (own_server, own_caller, debt) = (Arc::clone(server), Arc::clone(&caller), incoming.debt());
    let call = async move {
        tokio::select! {
            biased;
            answer = dispatch::answer(&own_server.gateway, &own_caller, incoming, Some(&headers)) => answer,
            () = own_server.last_moment() => dispatch::Response::new(503, debt.apology().unwrap_or_default()),
        }
    };
    // Hanging up drops this future, which cancels a modern call or a batch. A legacy call must go on, so it gets a task.
    let answer = match cancellable {
        None => call.await,
        Some(key) => {
            let task = tokio::spawn(call);
            server.cancellable.add(key, task.abort_handle());
            let Ok(answer) = task.await else { return Ok(events::empty_stream()) };
            answer
        }
    };
    if let Some(subscription) = answer.subscription {
        return events::notifications(server, caller, Some((subscription, answer.body)));
    }
    let mut response = json(answer.status, holding(answer.body, answer.room));
    if opens_session {
        response.headers_mut().extend(
            HeaderValue::try_from(events::random_id()?)
                .map(|id| (hyper::header::HeaderName::from_static(SESSION_HEADER), id)),
        );
    }
    Ok(response)
}
