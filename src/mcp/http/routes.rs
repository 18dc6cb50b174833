//! Paths to handlers.

use std::sync::Arc;

use hyper::Method;
use hyper::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ALLOW, ORIGIN,
};

use super::admission::{Rejection, Request};
use super::response::{Body, Response, text, typed, with_header};
use super::{Server, events, streamable};

const BROWSER_HEADERS: &str =
    "authorization, content-type, last-event-id, mcp-method, mcp-name, mcp-protocol-version, mcp-session-id";

pub async fn route(server: &Arc<Server>, request: Request) -> Response {
    let listed_origin = request.headers().get(ORIGIN).filter(|origin| server.lists_origin(origin.as_bytes())).cloned();
    let mut response = match &listed_origin {
        // A browser's preflight never carries the token.
        Some(_) if request.method() == Method::OPTIONS => {
            with_header(text(204, ""), ACCESS_CONTROL_ALLOW_HEADERS, BROWSER_HEADERS)
        }
        _ => try_route(server, request).await.unwrap_or_else(|rejection| *rejection),
    };
    let Some(origin) = listed_origin else { return response };
    response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    with_header(response, ACCESS_CONTROL_EXPOSE_HEADERS, "mcp-session-id, www-authenticate")
}

async fn try_route(server: &Arc<Server>, request: Request) -> Result<Response, Rejection> {
    let path = request.uri().path().trim_end_matches('/');
    if path == "/health" {
        return Ok(text(200, "ok\n"));
    }
    server.check_origin(request.headers())?;
    // Any other path gets 404 before 401, which stops a client from looking for OAuth.
    let allowed = match path {
        "/mcp" => "GET, POST",
        "/sse" | "/metrics" => "GET",
        "/messages" => "POST",
        _ => return Ok(text(404, "The MCP endpoint is /mcp.\n")),
    };
    let caller = server.authenticate(request.headers())?;
    match (request.method(), path) {
        (&Method::POST, "/mcp") => streamable::post(server, caller, request).await,
        (&Method::GET, "/mcp") => events::notifications(server, caller, None),
        (&Method::GET, "/sse") => events::open_session(server, caller),
        (&Method::POST, "/messages") => events::post(server, &caller, request).await,
        (&Method::GET, "/metrics") => {
            let figures = server.gateway.metrics.to_prometheus(&caller);
            Ok(typed(200, "text/plain; version=0.0.4", Body::Whole(Some(figures.into()))))
        }
        _ => Ok(with_header(text(405, ""), ALLOW, allowed)),
    }
}
