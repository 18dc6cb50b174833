//! Sockets, and a stream that lets a driver refuse a reply before its client library buffers it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// A host that starts with `/` is the path of a Unix socket.
pub async fn open(host: &str, port: u16) -> io::Result<Box<dyn Io>> {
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
    /// Returning false ends the connection.
    fn admit(&mut self, bytes: &[u8]) -> bool;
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
        ready!(Pin::new(&mut self.io).poll_read(context, buffer))?;
        if self.gauge.admit(&buffer.filled()[before..]) {
            return Poll::Ready(Ok(()));
        }
        buffer.set_filled(before);
        Poll::Ready(Err(io::Error::other("the server's reply is too large")))
    }
}

impl<G: Gauge> AsyncWrite for Gauged<G> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    /// The socket closes when dropped. A pooler that sees it half closed can drop a cancel request unread.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
