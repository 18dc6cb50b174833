//! A small HTTP/1.1 client that keeps its connection open.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::gateway::{reply_of, tool_call};
use super::{Gateway, Launch, PATIENCE, eventually};

/// Starts a gateway on a free port.
pub fn serve(launch: Launch) -> (Gateway, u16) {
    let gateway = launch.env("MCP_TRANSPORT", "streamable-http").env("MCP_PORT", "0").start();
    let port = || gateway.log().split_once("/mcp")?.0.rsplit_once(':')?.1.parse().ok();
    eventually("the gateway listens", || port().is_some());
    let port = port().unwrap();
    (gateway, port)
}

pub struct Client {
    pub stream: BufReader<TcpStream>,
    /// Sent with every request, each ending in CRLF.
    pub headers: String,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    /// Empty for a stream, which is read with [`Client::event`].
    pub body: String,
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

impl Client {
    pub fn new(port: u16, token: &str) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).and(stream.set_read_timeout(Some(PATIENCE))).unwrap();
        let authorization = if token.is_empty() { String::new() } else { format!("Authorization: Bearer {token}\r\n") };
        Self {
            stream: BufReader::new(stream),
            headers: format!("Host: localhost\r\nContent-Type: application/json\r\n{authorization}"),
        }
    }

    pub fn with(mut self, header: &str) -> Self {
        self.headers += &format!("{header}\r\n");
        self
    }

    /// `target` is a method and a path.
    pub fn send(&mut self, target: &str, body: &str) -> io::Result<()> {
        let request = format!("{target} HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{body}", self.headers, body.len());
        self.stream.get_mut().write_all(request.as_bytes())
    }

    pub fn receive(&mut self) -> io::Result<Response> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.stream.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        head.make_ascii_lowercase();
        let length =
            head.split_once("content-length: ").map_or(0, |(_, rest)| rest.lines().next().unwrap().parse().unwrap());
        let mut body = vec![0; length];
        self.stream.read_exact(&mut body)?;
        Ok(Response { status: head[9..12].parse().unwrap(), head, body: String::from_utf8(body).unwrap() })
    }

    pub fn ask(&mut self, target: &str, body: &str) -> Response {
        self.send(target, body).and_then(|()| self.receive()).unwrap()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        reply_of(&self.ask("POST /mcp", &tool_call(1, tool, &arguments)).json())
    }

    /// The data of the next event, or nothing once the stream has ended.
    pub fn event(&mut self) -> Option<String> {
        let mut lines = (&mut self.stream).lines().map(Result::unwrap).take_while(|line| line != "0");
        lines.find_map(|line| line.strip_prefix("data: ").map(Into::into))
    }
}
