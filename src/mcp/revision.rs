//! Which era of the protocol a request speaks. It is decided for each request, with no memory of earlier ones.

use serde_json::json;

use super::message::{Failure, INVALID_PARAMS, Request};

/// Newest first. All but the first are of the legacy era, which starts with `initialize`.
pub const REVISIONS: [&str; 5] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

/// The routing headers of streamable HTTP.
#[derive(Clone, Default)]
pub struct Headers {
    pub version: Option<String>,
    pub method: Option<String>,
    pub name: Option<String>,
}

fn is_legacy(version: &str) -> bool {
    REVISIONS[1..].contains(&version)
}

pub fn negotiate(wanted: Option<&str>) -> &str {
    wanted.filter(|version| is_legacy(version)).unwrap_or(REVISIONS[1])
}

pub fn is_modern(request: &Request, headers: Option<&Headers>) -> bool {
    let by_header = headers.and_then(|headers| headers.version.as_deref()).is_some_and(|version| !is_legacy(version));
    request.method == "server/discover"
        || request.params.meta.as_ref().is_some_and(|meta| meta.version.is_some())
        || (by_header && request.method != "initialize")
}

pub fn check_modern(request: &Request, headers: Option<&Headers>) -> Result<(), Failure> {
    let meta = request.params.meta.as_ref().filter(|meta| meta.capabilities.is_some());
    let missing =
        || Failure::new(INVALID_PARAMS, "_meta needs the protocol version and the client's capabilities.", 400);
    let version = meta.and_then(|meta| meta.version.as_deref()).ok_or_else(missing)?;
    if let Some(headers) = headers {
        let name = match request.method.as_str() {
            "tools/call" => request.params.name.as_ref(),
            "resources/read" => request.params.uri.as_ref(),
            _ => None,
        };
        let names_agree = name.is_none_or(|name| headers.name.as_ref() == Some(name));
        if headers.version.as_deref() != Some(version)
            || headers.method.as_ref() != Some(&request.method)
            || !names_agree
        {
            return Err(Failure::new(
                HEADER_MISMATCH,
                "MCP-Protocol-Version, Mcp-Method or Mcp-Name is missing or differs from the body.",
                400,
            ));
        }
    }
    if !REVISIONS.contains(&version) {
        let data = Some(json!({ "supported": REVISIONS, "requested": version.chars().take(64).collect::<String>() }));
        return Err(Failure {
            data,
            ..Failure::new(UNSUPPORTED_VERSION, "The protocol version is not supported.", 400)
        });
    }
    Ok(())
}
