//! Sockets, and a stream that lets a driver refuse a reply before its client library buffers it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::error::{Error, Result};

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// A host that starts with `/` is the path of a Unix socket.
pub async fn open(host: &str, port: u16) -> Result<Box<dyn Io>> {
    connect(host, port).await.map_err(|error| unreachable_server(host, port, &error))
}

pub fn unreachable_server(host: &str, port: u16, error: &io::Error) -> Error {
    Error::unavailable(format!("cannot reach {host} on port {port}: {error}"))
}

async fn connect(host: &str, port: u16) -> io::Result<Box<dyn Io>> {
    #[cfg(unix)]
    if host.starts_with('/') {
        return Ok(Box::new(tokio::net::UnixStream::connect(host).await?));
    }
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

/// Sees every byte that arrives.
pub trait Gauge: Send + Unpin {
    /// How many of the bytes to pass on. Fewer than all means that it is exceeded, and the connection ends after them.
    fn admit(&mut self, bytes: &[u8]) -> usize;

    fn is_exceeded(&self) -> bool;
}

pub struct Gauged<G> {
    pub io: Box<dyn Io>,
    pub gauge: G,
}

impl<G: Gauge> AsyncRead for Gauged<G> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        if !self.gauge.is_exceeded() {
            ready!(Pin::new(&mut self.io).poll_read(context, buffer))?;
            let admitted = self.gauge.admit(&buffer.filled()[before..]);
            buffer.set_filled(before + admitted);
        }
        let is_refused = buffer.filled().len() == before && self.gauge.is_exceeded();
        Poll::Ready(if is_refused { Err(io::Error::other("the server's reply is too large")) } else { Ok(()) })
    }
}

impl<G: Gauge> AsyncWrite for Gauged<G> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
