//! The HTTP transports: streamable HTTP at `/mcp`, and the older HTTP+SSE at `/sse`.

mod admission;
mod events;
mod response;
mod routes;
mod stall;
mod streamable;

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::Future;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::config::Listener;
use crate::gateway::Gateway;

/// Below the usual limit of 1,024 open files.
const MOST_CONNECTIONS: usize = 900;
const MOST_STREAMS: usize = 400;
/// A call takes one unit, and one more for each 32 KiB of its message.
const CALL_UNITS: usize = 512;
/// Also how long an idle connection is kept, which should outlast a proxy's own keep-alive.
const HEADER_TIME: Duration = Duration::from_secs(65);
/// For a connection's first byte.
const OPENING_TIME: Duration = Duration::from_secs(10);
const LONGEST_HEAD: usize = 32 << 10;
const DRAIN_TIME: Duration = Duration::from_secs(10);

struct Server {
    gateway: Arc<Gateway>,
    listener: Listener,
    calls: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    /// The SSE sessions, by id.
    inboxes: Mutex<HashMap<String, events::Inbox>>,
    cancellable: streamable::Cancellable,
    draining: watch::Sender<bool>,
}

impl Server {
    /// Comes just before a server that is stopping closes its connections.
    async fn last_moment(&self) {
        drop(self.draining.subscribe().wait_for(|draining| *draining).await);
        tokio::time::sleep(DRAIN_TIME.mul_f32(0.9)).await;
    }
}

pub async fn serve(gateway: Arc<Gateway>, listener: Listener, shutdown: impl Future<Output = ()>) -> io::Result<()> {
    let bound = TcpListener::bind((listener.host.as_str(), listener.port)).await;
    let socket = bound.map_err(|error| {
        io::Error::other(format!(
            "cannot listen on {} port {} (MCP_HOST and MCP_PORT): {error}",
            listener.host, listener.port
        ))
    })?;
    log::info!("listening on http://{}/mcp", socket.local_addr()?);
    let server = Arc::new(Server {
        gateway,
        listener,
        calls: Arc::new(Semaphore::new(CALL_UNITS)),
        streams: Arc::new(Semaphore::new(MOST_STREAMS)),
        inboxes: Mutex::default(),
        cancellable: streamable::Cancellable::default(),
        draining: watch::Sender::new(false),
    });
    let (mut connections, mut shutdown) = (JoinSet::new(), std::pin::pin!(shutdown));
    loop {
        tokio::select! {
            biased;
            () = &mut shutdown => break,
            Some(_) = connections.join_next() => {}
            accepted = socket.accept() => match accepted {
                Ok((stream, _)) if connections.len() < MOST_CONNECTIONS => {
                    connections.spawn(connection(Arc::clone(&server), stream));
                }
                Ok((stream, _)) => turn_away(stream),
                // Out of file descriptors, most likely; some will come free.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
    drop(socket);
    log::info!("finishing the calls in flight");
    server.draining.send_replace(true);
    drop(timeout(DRAIN_TIME, async { while connections.join_next().await.is_some() {} }).await);
    connections.shutdown().await;
    server.cancellable.stop_all().await;
    Ok(())
}

fn turn_away(stream: TcpStream) {
    const BUSY: &[u8] =
        b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    drop(stream.into_std().and_then(|mut stream| io::Write::write_all(&mut stream, BUSY)));
}

async fn connection(server: Arc<Server>, stream: TcpStream) {
    let mut draining = server.draining.subscribe();
    let mut first_byte = [0];
    tokio::select! {
        biased;
        opened = timeout(OPENING_TIME, stream.peek(&mut first_byte)) => if opened.is_err() { return },
        _ = draining.wait_for(|draining| *draining) => return,
    }
    drop(stream.set_nodelay(true));
    let service = service_fn(|request| async { Ok::<_, Infallible>(routes::route(&server, request).await) });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).max_buf_size(LONGEST_HEAD);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stall::Impatient::new(stream)), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = draining.wait_for(|draining| *draining) => {}
    }
    connection.as_mut().graceful_shutdown();
    drop(connection.await);
}
