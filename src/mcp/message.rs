//! JSON-RPC messages, in and out.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;

const LONGEST_BATCH: usize = 64;
const LONGEST_ID: usize = 512;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

/// One line or body, read far enough to be routed. Arguments stay text until their call starts.
pub struct Incoming {
    pub messages: Vec<Message>,
    pub is_batch: bool,
    pub size: usize,
    pub room: Room,
}

/// A share of the server's bound on calls, which is held until their replies have been written.
pub type Room = Option<OwnedSemaphorePermit>;

pub enum Message {
    Request(Box<Request>),
    /// Holds the id of the request to stop.
    Cancel(String),
    /// Any other notification, or a response.
    Ignored,
    Invalid(Option<String>, Failure),
}

pub struct Request {
    /// As it was written.
    pub id: String,
    pub method: String,
    pub params: Params,
    /// Only the outline of the message was kept.
    pub is_oversized: bool,
}

impl Request {
    pub fn called_tool(&self) -> Option<&str> {
        (self.method == "tools/call").then(|| self.params.name.as_deref().unwrap_or_default())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Params {
    pub name: Option<String>,
    pub arguments: Option<Box<RawValue>>,
    pub uri: Option<String>,
    pub protocol_version: Option<String>,
    pub notifications: Option<Subscriptions>,
    request_id: Option<Box<RawValue>>,
    #[serde(rename = "_meta")]
    pub meta: Option<Meta>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subscriptions {
    pub tools_list_changed: bool,
}

#[derive(Deserialize)]
pub struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<String>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Envelope<'m> {
    #[serde(borrow)]
    jsonrpc: Option<&'m RawValue>,
    #[serde(default, deserialize_with = "even_if_null")]
    id: Option<&'m RawValue>,
    method: Option<&'m RawValue>,
    params: Option<&'m RawValue>,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<&'m RawValue>,
    error: Option<&'m RawValue>,
}

fn even_if_null<'m, D: Deserializer<'m>>(deserializer: D) -> Result<Option<&'m RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

#[derive(Debug)]
pub struct Failure {
    pub code: i32,
    pub message: &'static str,
    pub data: Option<Value>,
    /// For HTTP.
    pub status: u16,
}

impl Failure {
    pub fn new(code: i32, message: &'static str, status: u16) -> Self {
        Self { code, message, data: None, status }
    }

    /// An id that could not be read is left out, since some clients reject a null one.
    pub fn response(&self, id: Option<&str>) -> Vec<u8> {
        let id = id.map_or_else(String::new, |id| format!(r#""id":{id},"#));
        let data = self.data.as_ref().map_or_else(String::new, |data| format!(r#","data":{data}"#));
        format!(
            r#"{{"jsonrpc":"2.0",{id}"error":{{"code":{},"message":{}{data}}}}}"#,
            self.code,
            Value::from(self.message)
        )
        .into_bytes()
    }
}

/// What it takes to answer an [`Incoming`] that is gone.
pub struct Debt {
    ids: Vec<String>,
    is_batch: bool,
}

impl Debt {
    pub fn is_only(&self, id: &str) -> bool {
        !self.is_batch && self.ids == [id]
    }

    pub fn calls(&self) -> usize {
        self.ids.len()
    }

    /// The answer once the server or the session is stopping.
    pub fn apology(&self) -> Option<Vec<u8>> {
        let failure = Failure::new(INTERNAL_ERROR, "The server stopped the call before it had finished.", 503);
        let responses: Vec<_> = self.ids.iter().map(|id| failure.response(Some(id))).collect();
        let all = Some(responses.join(&b',')).filter(|all| !all.is_empty())?;
        Some(if self.is_batch { [b"[", &all[..], b"]"].concat() } else { all })
    }
}

fn invalid(id: Option<String>, code: i32, message: &'static str) -> Message {
    Message::Invalid(id, Failure::new(code, message, 400))
}

fn valid_id(id: &RawValue) -> Option<String> {
    let text = id.get();
    (text.len() <= LONGEST_ID && text.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit()))
        .then(|| text.to_owned())
}

impl Incoming {
    pub fn parse(bytes: &[u8]) -> Self {
        let text = std::str::from_utf8(bytes).unwrap_or_default().trim_start_matches('\u{feff}').trim_ascii_start();
        let single = |message| Self { messages: vec![message], is_batch: false, size: bytes.len(), room: None };
        if !text.starts_with('[') {
            return single(Message::parse(text));
        }
        match serde_json::from_str::<Vec<&RawValue>>(text) {
            Ok(items) if (1..=LONGEST_BATCH).contains(&items.len()) => Self {
                messages: items.iter().map(|item| Message::parse(item.get())).collect(),
                is_batch: true,
                size: bytes.len(),
                room: None,
            },
            Ok(_) => single(invalid(None, INVALID_REQUEST, "A batch holds from 1 to 64 messages.")),
            Err(_) => single(invalid(None, PARSE_ERROR, "The message is not JSON.")),
        }
    }

    /// `outline` is a message that was too long, without its nested values.
    pub fn oversized(outline: &[u8]) -> Self {
        let too_long = |id| Message::Invalid(id, Failure::new(INVALID_REQUEST, super::TOO_LONG, 413));
        let message = match Message::parse(std::str::from_utf8(outline).unwrap_or_default()) {
            Message::Request(request) if request.method == "tools/call" => {
                Message::Request(Box::new(Request { is_oversized: true, ..*request }))
            }
            Message::Request(request) => too_long(Some(request.id)),
            Message::Invalid(id, _) => too_long(id),
            Message::Cancel(_) | Message::Ignored => Message::Ignored,
        };
        Self { messages: vec![message], is_batch: false, size: outline.len(), room: None }
    }

    /// The request, when there is just one.
    pub fn request(&self) -> Option<&Request> {
        match self.messages.as_slice() {
            [Message::Request(request)] if !self.is_batch => Some(request),
            _ => None,
        }
    }

    /// The ids that are owed an answer.
    pub fn debt(&self) -> Debt {
        let ids = self.messages.iter().filter_map(|message| match message {
            Message::Request(request) => Some(request.id.clone()),
            Message::Invalid(id, _) => id.clone(),
            Message::Cancel(_) | Message::Ignored => None,
        });
        Debt { ids: ids.collect(), is_batch: self.is_batch }
    }

    pub fn cancellations(&self) -> impl Iterator<Item = &str> {
        self.messages
            .iter()
            .filter_map(|message| if let Message::Cancel(id) = message { Some(id.as_str()) } else { None })
    }

    pub fn answers_needed(&self) -> usize {
        self.messages.iter().filter(|message| matches!(message, Message::Request(_) | Message::Invalid(..))).count()
    }
}

impl Message {
    pub fn called_tool(&self) -> Option<&str> {
        if let Self::Request(request) = self { request.called_tool() } else { None }
    }

    fn parse(text: &str) -> Self {
        let Some(envelope) = Some(text)
            .filter(|text| text.starts_with('{'))
            .and_then(|text| serde_json::from_str::<Envelope<'_>>(text).ok())
        else {
            return match serde_json::from_str::<&RawValue>(text) {
                Ok(_) => invalid(None, INVALID_REQUEST, "The message is not a JSON-RPC object."),
                Err(_) => invalid(None, PARSE_ERROR, "The message is not JSON."),
            };
        };
        if envelope.method.is_none() && (envelope.result.is_some() || envelope.error.is_some()) {
            return Self::Ignored;
        }
        let id = envelope.id.and_then(valid_id);
        let method = envelope.method.and_then(|method| serde_json::from_str::<String>(method.get()).ok());
        let Some(method) = method.filter(|_| {
            envelope.jsonrpc.is_some_and(|version| version.get() == r#""2.0""#) && id.is_some() == envelope.id.is_some()
        }) else {
            return invalid(
                id,
                INVALID_REQUEST,
                r#"A request needs "jsonrpc":"2.0", a method, and an id that is a string or a number."#,
            );
        };
        let params = match envelope.params.map(RawValue::get) {
            None => Some(Params::default()),
            Some(params) => serde_json::from_str::<Params>(params).ok().filter(|_| params.starts_with('{')),
        };
        match (id, params) {
            (Some(id), Some(params)) => Self::Request(Box::new(Request { id, method, params, is_oversized: false })),
            (Some(id), None) => {
                Self::Invalid(Some(id), Failure::new(INVALID_PARAMS, "The params are not of the right shape.", 200))
            }
            (None, Some(params)) if method == "notifications/cancelled" => {
                params.request_id.and_then(|id| valid_id(&id)).map_or(Self::Ignored, Self::Cancel)
            }
            (None, _) => Self::Ignored,
        }
    }
}
