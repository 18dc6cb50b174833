//! Event streams: the sessions of HTTP+SSE, and the notifications of streamable HTTP.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use datagate_core::cell::hex;
use hyper::body::Bytes;
use hyper::header::HeaderName;
use tokio::sync::mpsc;

use super::Server;
use super::admission::{Rejection, Request};
use super::response::{Body, Response, busy, holding, text, typed, with_header};
use crate::gateway::Caller;
use crate::lock;
use crate::mcp::dispatch::Subscription;
use crate::mcp::message::Incoming;
use crate::mcp::session::Session;

const KEEP_ALIVE: Duration = Duration::from_secs(15);
const QUEUE: usize = 64;
const COMMENT: &[u8] = b":\n\n";

/// Where the POSTs of one SSE session go.
pub struct Inbox {
    caller: String,
    sender: mpsc::Sender<Incoming>,
}

pub fn random_id() -> Result<String, Rejection> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|_| busy())?;
    Ok(hex(&bytes))
}

fn event(name: &str, data: &[u8]) -> Vec<u8> {
    [b"event: ", name.as_bytes(), b"\ndata: ", data, b"\n\n"].concat()
}

fn event_stream(body: Body) -> Response {
    with_header(typed(200, "text/event-stream", body), HeaderName::from_static("x-accel-buffering"), "no")
}

/// Ends the POST of a cancelled request, which gets no response.
pub fn empty_stream() -> Response {
    event_stream(Body::Whole(None))
}

/// With a subscription comes its acknowledgement. Without one, this is a legacy client's GET.
pub fn notifications(
    server: &Arc<Server>,
    caller: Arc<Caller>,
    subscription: Option<(Subscription, Vec<u8>)>,
) -> Result<Response, Rejection> {
    let mut session = Session::new(Arc::clone(&server.gateway), caller);
    session.is_legacy = subscription.is_none();
    let first = subscription.map_or(COMMENT.to_vec(), |(subscription, acknowledgement)| {
        session.subscribe(subscription);
        event("message", &acknowledgement)
    });
    stream(server, session, first, None)
}

pub fn open_session(server: &Arc<Server>, caller: Arc<Caller>) -> Result<Response, Rejection> {
    let (id, name) = (random_id()?, caller.name.clone());
    let first = event("endpoint", format!("/messages/?session_id={id}").as_bytes());
    let (sender, receiver) = mpsc::channel(QUEUE);
    let response = stream(server, Session::new(Arc::clone(&server.gateway), caller), first, Some(receiver))?;
    let mut inboxes = lock(&server.inboxes);
    inboxes.retain(|_, inbox| !inbox.sender.is_closed());
    inboxes.insert(id, Inbox { caller: name, sender });
    Ok(response)
}

/// Another caller's session looks like one that does not exist.
pub async fn post(server: &Arc<Server>, caller: &Caller, request: Request) -> Result<Response, Rejection> {
    let id = request.uri().query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("session_id="));
    let sender = id.and_then(|id| {
        lock(&server.inboxes).get(id).filter(|inbox| inbox.caller == caller.name).map(|inbox| inbox.sender.clone())
    });
    let unknown = || text(404, "There is no such session.\n");
    Ok(match sender.ok_or_else(unknown)?.try_send(server.read_message(request).await?) {
        Ok(()) => text(202, ""),
        Err(mpsc::error::TrySendError::Full(_)) => busy(),
        Err(mpsc::error::TrySendError::Closed(_)) => unknown(),
    })
}

fn stream(
    server: &Arc<Server>,
    session: Session,
    first: Vec<u8>,
    inbox: Option<mpsc::Receiver<Incoming>>,
) -> Result<Response, Rejection> {
    let permit = Arc::clone(&server.streams).try_acquire_owned().map_err(|_| busy())?;
    let (events, body) = mpsc::channel(2);
    drop(events.try_send(first.into()));
    let server = Arc::clone(server);
    tokio::spawn(async move {
        pump(&server, session, inbox, &events).await;
        drop(permit);
    });
    Ok(event_stream(Body::Stream(body)))
}

/// Runs a session until its client leaves or stalls, or the server has drained. Its calls stop with it.
async fn pump(
    server: &Server,
    mut session: Session,
    mut inbox: Option<mpsc::Receiver<Incoming>>,
    events: &mpsc::Sender<Bytes>,
) {
    let mut draining = server.draining.subscribe();
    let mut last_moment = std::pin::pin!(server.last_moment());
    // Running calls go on while these wait for a slow client, or they would keep their connections from other callers.
    let mut unsent = VecDeque::new();
    while !(*draining.borrow_and_update() && session.is_idle()) {
        let has_room = session.has_room();
        tokio::select! {
            biased;
            () = events.closed() => break,
            () = &mut last_moment => break,
            _ = draining.changed() => {}
            Ok(place) = events.reserve(), if !unsent.is_empty() => place.send(unsent.pop_front().unwrap_or_default()),
            Some(incoming) = async { inbox.as_mut()?.recv().await }, if has_room => session.accept(incoming),
            message = session.next(unsent.is_empty()) => {
                let Some((message, room)) = message else { break };
                unsent.extend((!message.is_empty()).then(|| holding(event("message", &message), room)));
            }
            () = tokio::time::sleep(KEEP_ALIVE), if unsent.is_empty() => unsent.push_back(Bytes::from_static(COMMENT)),
        }
    }
    if let Some(mut inbox) = inbox {
        inbox.close();
        std::iter::from_fn(|| inbox.try_recv().ok()).for_each(|incoming| session.accept(incoming));
    }
    unsent.extend(session.close().iter().map(|message| event("message", message).into()));
    for piece in unsent {
        drop(events.send(piece).await);
    }
}
