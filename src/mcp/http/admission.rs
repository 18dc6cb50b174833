//! Who is calling, from where, and whether there is room for the call.

use std::sync::Arc;
use std::time::Duration;

use datagate_core::address::is_loopback;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Body as _;
use hyper::header::{AUTHORIZATION, AsHeaderName, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use sha2::{Digest, Sha256};

use super::Server;
use super::response::{Response, busy, text, with_header};
use crate::gateway::Caller;
use crate::mcp::LONGEST_MESSAGE;
use crate::mcp::lines::Collector;
use crate::mcp::message::Incoming;

const BODY_TIME: Duration = Duration::from_secs(10);
const BYTES_A_UNIT: u64 = 32 << 10;
/// A body past the limit is still read this far, since a client that is cut off never sees the reply.
const MOST_SKIMMED: u64 = 8 << 20;

pub type Request = hyper::Request<hyper::body::Incoming>;
/// The response to a request that is turned away.
pub type Rejection = Box<Response>;

/// A value that is not plain text is given as one that matches nothing.
pub fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("\u{fffd}").trim())
}

fn host_of(authority: &str) -> &str {
    authority
        .strip_prefix('[')
        .map_or_else(|| authority.split(':').next(), |rest| rest.split(']').next())
        .unwrap_or_default()
}

pub fn unauthorised() -> Rejection {
    with_header(text(401, "A valid bearer token is required.\n"), WWW_AUTHENTICATE, "Bearer").into()
}

impl Server {
    pub(super) fn lists_origin(&self, origin: &[u8]) -> bool {
        self.listener.allowed_origins.iter().any(|listed| listed.as_bytes().eq_ignore_ascii_case(origin))
    }

    /// Stops web pages, which can reach a loopback server through the user's browser.
    pub(super) fn check_origin(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let is_listed = |host: &str| {
            let mut listed = self.listener.allowed_hosts.iter().flat_map(|entry| [entry, host_of(entry)]);
            listed.any(|entry| !host.is_empty() && entry.eq_ignore_ascii_case(host))
        };
        let is_local_page =
            |origin: &str| origin.split_once("://").is_some_and(|(_, authority)| is_loopback(host_of(authority)));
        if !header(headers, ORIGIN).is_none_or(|origin| is_local_page(origin) || self.lists_origin(origin.as_bytes())) {
            return Err(text(403, "This Origin is not allowed. MCP_ALLOWED_ORIGINS lists those that are.\n").into());
        }
        let is_restricted = is_loopback(&self.listener.host) || !self.listener.allowed_hosts.is_empty();
        if is_restricted && !header(headers, HOST).map(host_of).is_some_and(|host| is_loopback(host) || is_listed(host))
        {
            return Err(text(403, "This Host is not allowed. MCP_ALLOWED_HOSTS lists those that are.\n").into());
        }
        Ok(())
    }

    /// Digests are compared, in full, so the time taken says nothing of a token's length or content.
    pub(super) fn authenticate(&self, headers: &HeaderMap) -> Result<Arc<Caller>, Rejection> {
        let presented = header(headers, AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let digest: Option<[u8; 32]> = presented.map(|(_, token)| Sha256::digest(token.trim()).into());
        let differs = |known: [u8; 32], given: [u8; 32]| {
            known.iter().zip(given).fold(0, |all, (one, other)| std::hint::black_box(all | (one ^ other)))
        };
        let found = self
            .gateway
            .find_caller(|caller| caller.token.zip(digest).is_some_and(|(known, given)| differs(known, given) == 0));
        found
            .or_else(|| self.gateway.anonymous_caller().filter(|_| is_loopback(&self.listener.host)))
            .ok_or_else(unauthorised)
    }

    /// Reads a POST's message, and makes room for its calls. A cancellation needs none.
    pub(super) async fn read_message(&self, request: Request) -> Result<Incoming, Rejection> {
        let media_type = header(request.headers(), CONTENT_TYPE).and_then(|value| value.split(';').next());
        if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json")) {
            return Err(text(415, "The Content-Type must be application/json.\n").into());
        }
        let too_large = || Rejection::new(text(413, format!("{}\n", crate::mcp::TOO_LONG)));
        let mut body = request.into_body();
        let length = body.size_hint().exact();
        if length.is_some_and(|length| length > MOST_SKIMMED) {
            return Err(too_large());
        }
        let units = |bytes: u64| u32::try_from(bytes.min(LONGEST_MESSAGE as u64) / BYTES_A_UNIT).unwrap_or(u32::MAX);
        let acquire =
            |units: u32| Arc::clone(&self.calls).try_acquire_many_owned(units).map_err(|_| Rejection::new(busy()));
        let mut permit = acquire(0)?;
        let reading = async {
            let (mut collector, mut total) = (Collector::default(), 0);
            while let Some(frame) = body.frame().await {
                let Ok(piece) = frame.map_err(|_| text(400, "The body was cut short.\n"))?.into_data() else {
                    continue;
                };
                permit.merge(acquire(units(total + piece.len() as u64) - units(total))?);
                total += piece.len() as u64;
                collector.push(&piece);
                if total > MOST_SKIMMED {
                    return Err(too_large());
                }
            }
            Ok(collector.finish().unwrap_or_else(|| Incoming::parse(b"")))
        };
        let incoming = tokio::time::timeout(BODY_TIME, reading)
            .await
            .map_err(|_| text(408, "The body took too long to arrive.\n"))??;
        permit.merge(acquire(u32::try_from(incoming.answers_needed()).unwrap_or(u32::MAX))?);
        Ok(Incoming { room: Some(permit), ..incoming })
    }
}
