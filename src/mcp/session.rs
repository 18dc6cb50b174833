//! A client on a stream: its calls in flight, their cancellation, and its notifications.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::{AbortHandle, Aborted, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::watch;

use super::LONGEST_MESSAGE;
use super::dispatch::{self, Response, Subscription};
use super::message::{Debt, Incoming, Message, Room};
use crate::gateway::{Caller, Gateway};

const MOST_RUNNING: usize = 32;
const MOST_WAITING: usize = 1024;
const MOST_SUBSCRIPTIONS: usize = 32;

struct Running {
    serial: u64,
    debt: Debt,
    abort: AbortHandle,
}

pub struct Session {
    gateway: Arc<Gateway>,
    /// As of the last reload that the client was told of.
    caller: Arc<Caller>,
    reloads: watch::Receiver<()>,
    waiting: VecDeque<Incoming>,
    waiting_bytes: usize,
    running: Vec<Running>,
    calls: FuturesUnordered<BoxFuture<'static, (u64, Result<Response, Aborted>)>>,
    serial: u64,
    notices: VecDeque<Vec<u8>>,
    subscriptions: Vec<Subscription>,
    /// A legacy client hears of changes without subscribing.
    pub is_legacy: bool,
}

impl Session {
    pub fn new(gateway: Arc<Gateway>, caller: Arc<Caller>) -> Self {
        Self {
            reloads: gateway.reloads(),
            gateway,
            caller,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            running: vec![],
            calls: FuturesUnordered::new(),
            serial: 0,
            notices: VecDeque::new(),
            subscriptions: vec![],
            is_legacy: false,
        }
    }

    pub fn has_room(&self) -> bool {
        self.waiting.len() < MOST_WAITING && self.waiting_bytes < LONGEST_MESSAGE
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.running.is_empty() && self.notices.is_empty()
    }

    pub fn accept(&mut self, incoming: Incoming) {
        for id in incoming.cancellations() {
            self.running.iter().filter(|call| call.debt.is_only(id)).for_each(|call| call.abort.abort());
            self.subscriptions.retain(|subscription| subscription.id != id);
            self.drop_waiting(|waiting| waiting.request().is_some_and(|request| request.id == id));
        }
        self.is_legacy |= incoming.request().is_some_and(|request| request.method == "initialize");
        if incoming.answers_needed() > 0 {
            self.waiting_bytes += incoming.size;
            self.waiting.push_back(incoming);
        }
    }

    fn drop_waiting(&mut self, is_dropped: impl Fn(&Incoming) -> bool) {
        let dropped = self.waiting.iter().filter(|waiting| is_dropped(waiting));
        self.gateway
            .abandon(&self.caller, dropped.flat_map(|waiting| &waiting.messages).filter_map(Message::called_tool));
        self.waiting.retain(|waiting| !is_dropped(waiting));
        self.waiting_bytes = self.waiting.iter().map(|waiting| waiting.size).sum();
    }

    pub fn subscribe(&mut self, subscription: Subscription) {
        if self.subscriptions.len() == MOST_SUBSCRIPTIONS {
            self.notices.push_back(self.subscriptions.remove(0).farewell());
        }
        self.subscriptions.push(subscription);
    }

    /// A batch holds all its replies until the last, but must leave room for other messages.
    fn running_calls(&self) -> usize {
        self.running.iter().map(|call| call.debt.calls().clamp(1, MOST_RUNNING / 4)).sum()
    }

    fn start(&mut self, incoming: Incoming) {
        self.waiting_bytes -= incoming.size;
        self.serial += 1;
        let (gateway, caller, serial) = (Arc::clone(&self.gateway), Arc::clone(&self.caller), self.serial);
        let debt = incoming.debt();
        let (call, abort) = abortable(async move { dispatch::answer(&gateway, &caller, incoming, None).await });
        self.running.push(Running { serial, debt, abort });
        self.calls.push(call.map(move |response| (serial, response)).boxed());
    }

    fn follow_reload(&mut self) -> Option<()> {
        let current = self.gateway.renew(&self.caller)?;
        if std::mem::replace(&mut self.caller, current).tool_list() != self.caller.tool_list() {
            let subscribed = self.subscriptions.iter().filter(|subscription| subscription.wants_tools).map(Some);
            self.notices
                .extend(self.is_legacy.then_some(None).into_iter().chain(subscribed).map(dispatch::tools_changed));
        }
        Some(())
    }

    /// The next message for the client, which is empty for a call that was cancelled. Nothing, if the session must end.
    /// It is safe to drop this future. Calls start only with `can_start`, so a client that does not read holds few replies.
    pub async fn next(&mut self, can_start: bool) -> Option<(Vec<u8>, Room)> {
        loop {
            if self.reloads.has_changed().unwrap_or(false) {
                self.reloads.mark_unchanged();
                self.follow_reload()?;
            }
            if let Some(notice) = self.notices.pop_front() {
                return Some((notice, None));
            }
            while can_start
                && self.running_calls() < MOST_RUNNING
                && let Some(incoming) = self.waiting.pop_front()
            {
                self.start(incoming);
            }
            tokio::select! {
                biased;
                Some((serial, response)) = self.calls.next() => {
                    self.running.retain(|call| call.serial != serial);
                    let Ok(Response { body, subscription, room, .. }) = response else { return Some((vec![], None)) };
                    if let Some(subscription) = subscription {
                        self.subscribe(subscription);
                    }
                    return Some((body, room));
                }
                Ok(()) = self.reloads.changed() => self.follow_reload()?,
            }
        }
    }

    /// Stops every call, and gives the last messages that the client is owed.
    pub fn close(self) -> Vec<Vec<u8>> {
        let running = self.running.iter().filter(|call| !call.abort.is_aborted());
        running
            .filter_map(|call| call.debt.apology())
            .chain(self.waiting.iter().filter_map(|waiting| waiting.debt().apology()))
            .chain(self.subscriptions.iter().map(Subscription::farewell))
            .collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.drop_waiting(|_| true);
    }
}
