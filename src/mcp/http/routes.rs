//! Paths to handlers.

use std::sync::Arc;

use hyper::Method;
use hyper::header::ALLOW;

use super::admission::{Rejection, Request};
use super::response::{Body, Response, text, typed, with_header};
use super::{Server, events, streamable};

pub async fn route(server: &Arc<Server>, request: Request) -> Response {
    try_route(server, request).await.unwrap_or_else(|rejection| *rejection)
}

async fn try_route(server: &Arc<Server>, request: Request) -> Result<Response, Rejection> {
    let path = request.uri().path().trim_end_matches('/');
    if path == "/health" {
        return Ok(text(200, "ok\n"));
    }
    server.check_origin(request.headers())?;
    // A client that is refused here falls back to HTTP+SSE, and one that gets 404 stops looking for OAuth.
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
