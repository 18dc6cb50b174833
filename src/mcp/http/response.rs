//! HTTP responses.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::StatusCode;
use hyper::body::{Bytes, Frame, SizeHint};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use tokio::sync::mpsc;

use crate::mcp::message::Room;

pub type Response = hyper::Response<Body>;

pub enum Body {
    Whole(Option<Bytes>),
    Stream(mpsc::Receiver<Bytes>),
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match &mut *self {
            Self::Whole(bytes) => Poll::Ready(bytes.take()),
            Self::Stream(pieces) => pieces.poll_recv(context),
        };
        next.map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, |bytes| bytes.len() as u64)),
            Self::Stream(_) => SizeHint::default(),
        }
    }
}

pub fn with_header(mut response: Response, name: HeaderName, value: &'static str) -> Response {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

pub fn typed(status: u16, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    with_header(with_header(response, CONTENT_TYPE, content_type), CACHE_CONTROL, "no-store")
}

/// hyper drops the bytes, and with them the room, once it has written them.
pub fn holding(bytes: Vec<u8>, room: Room) -> Bytes {
    struct Held {
        bytes: Vec<u8>,
        _room: Room,
    }

    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    Bytes::from_owner(Held { bytes, _room: room })
}

pub fn json(status: u16, body: Bytes) -> Response {
    typed(status, "application/json", Body::Whole(Some(body)))
}

pub fn text(status: u16, text: impl Into<Bytes>) -> Response {
    typed(status, "text/plain; charset=utf-8", Body::Whole(Some(text.into())))
}

pub fn busy() -> Response {
    with_header(text(503, "The server is busy. Try again shortly.\n"), RETRY_AFTER, "1")
}
