//! The byte stream under tokio-postgres. Making it here lets a huge row be refused by its header alone.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use datagate_core::address::Address;
use datagate_core::error::{Error, Fault, Result};
use datagate_core::tls::Tls;
use datagate_core::wire::{self, Gauge, Gauged, Io};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

const DEFAULT_PORT: u16 = 5432;
/// A message's type and length.
const HEADER: usize = 5;
const BACKEND_KEY_DATA: u8 = b'K';

/// What the stream and its session tell each other.
#[derive(Default)]
pub struct Watch {
    pub message_limit: AtomicUsize,
    pub exceeded: AtomicBool,
    /// The process id that the other end gave for cancelling. A pooler makes one up.
    pub process_id: AtomicI32,
}

/// Follows the boundaries of the server's messages.
struct Frames {
    watch: Arc<Watch>,
    /// The current message's header, and the first four bytes of its body.
    start: [u8; HEADER + 4],
    /// How much of the current message has passed.
    seen: usize,
}

impl Frames {
    fn word(&self, at: usize) -> [u8; 4] {
        std::array::from_fn(|offset| self.start[at + offset])
    }
}

impl Gauge for Frames {
    fn is_exceeded(&self) -> bool {
        self.watch.exceeded.load(Relaxed)
    }

    fn admit(&mut self, mut bytes: &[u8]) -> usize {
        let total = bytes.len();
        while !bytes.is_empty() {
            let length = |frames: &Self| (u32::from_be_bytes(frames.word(1)) as usize).saturating_add(1).max(HEADER);
            let step = (if self.seen < HEADER { HEADER } else { length(self) } - self.seen).min(bytes.len());
            self.start.iter_mut().skip(self.seen).zip(&bytes[..step]).for_each(|(kept, byte)| *kept = *byte);
            (self.seen, bytes) = (self.seen + step, &bytes[step..]);
            if self.seen >= HEADER && length(self) > self.watch.message_limit.load(Relaxed) {
                self.watch.exceeded.store(true, Relaxed);
                return total - bytes.len() - step;
            }
            if self.seen >= HEADER && self.seen == length(self) {
                if self.start[0] == BACKEND_KEY_DATA {
                    self.watch.process_id.store(i32::from_be_bytes(self.word(HEADER)), Relaxed);
                }
                self.seen = 0;
            }
        }
        total
    }
}

pub struct Transport {
    stream: Gauged<Frames>,
    binding: std::sync::Mutex<Option<ChannelBinding>>,
}

impl Transport {
    pub async fn open(address: &Address, tls: Option<&Tls>, watch: Arc<Watch>) -> Result<Self> {
        let port = address.port.unwrap_or(DEFAULT_PORT);
        let socket = address.is_socket().then(|| format!("{}/.s.PGSQL.{port}", address.host()));
        let host = socket.as_deref().unwrap_or(address.host());
        let io = wire::open(host, port).await?;
        let (io, binding) = match tls {
            Some(tls) => secure(io, address, tls).await?,
            None => (io, None),
        };
        Ok(Self { stream: Gauged { io, gauge: Frames { watch, start: [0; _], seen: 0 } }, binding: binding.into() })
    }
}

#[cfg(feature = "tls")]
async fn secure(mut io: Box<dyn Io>, address: &Address, tls: &Tls) -> Result<(Box<dyn Io>, Option<ChannelBinding>)> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio_postgres::tls::MakeTlsConnect;

    const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
    let failed =
        |error: io::Error| Error::unavailable(format!("TLS: {}", Error::with_causes(Fault::Unavailable, &error)));
    io.write_all(&SSL_REQUEST).await.map_err(failed)?;
    // One byte exactly, so that nothing sent before the handshake can be taken for encrypted data.
    if io.read_u8().await.map_err(failed)? != b'S' {
        return Err(Error::unavailable("the server does not offer TLS"));
    }
    let mut maker = tokio_postgres_rustls::MakeRustlsConnect::new(tls.client_config()?);
    let Ok(connector) = MakeTlsConnect::<Box<dyn Io>>::make_tls_connect(&mut maker, address.host());
    let stream = connector.connect(io).await.map_err(failed)?;
    let binding = stream.channel_binding();
    Ok((Box::new(stream), Some(binding)))
}

#[cfg(not(feature = "tls"))]
async fn secure(_: Box<dyn Io>, _: &Address, _: &Tls) -> Result<(Box<dyn Io>, Option<ChannelBinding>)> {
    Err(Error::new(Fault::Unavailable, "this build has no TLS"))
}

/// Tells tokio-postgres that the transport is as secure as it is going to be.
pub struct Negotiated;

impl TlsConnect<Transport> for Negotiated {
    type Stream = Transport;
    type Error = Infallible;
    type Future = Ready<std::result::Result<Transport, Infallible>>;

    fn connect(self, transport: Transport) -> Self::Future {
        ready(Ok(transport))
    }
}

impl TlsStream for Transport {
    /// Asked for once, during authentication.
    fn channel_binding(&self) -> ChannelBinding {
        self.binding.lock().ok().and_then(|mut binding| binding.take()).unwrap_or_else(ChannelBinding::none)
    }
}

impl AsyncRead for Transport {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Transport {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    /// Waits for the server to close. A pooler drops a cancel request whose sender has left.
    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, &mut ReadBuf::new(&mut [0; 64])).map(|_| Ok(()))
    }
}
