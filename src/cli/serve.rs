//! `datagate`: serving MCP.

use std::future::Future;
use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use tokio::runtime::Builder;

use super::{Exit, run_on};
use crate::config::{Listener, Sources};
use crate::gateway::{Gateway, watch_for_changes};
use crate::mcp;

pub fn run(sources: Sources) -> Exit {
    let text = sources.read()?;
    let settings = sources.settings(&text)?.fit_to_start()?;
    let listener = settings.listener.clone();
    let builder = match listener {
        #[cfg(feature = "http")]
        Some(_) => Builder::new_multi_thread(),
        // One client gains nothing from more threads, and every hop between them costs.
        _ => Builder::new_current_thread(),
    };
    run_on(builder, async move {
        let gateway = Arc::new(Gateway::new(settings)?);
        gateway.warm();
        tokio::spawn(watch_for_changes(Arc::clone(&gateway), sources, text));
        // As a task it is woken without a system call.
        let served = tokio::spawn(serve(Arc::clone(&gateway), listener, termination())).await;
        gateway.close().await;
        match served.map_err(io::Error::other).flatten() {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.to_string()),
            _ => Ok(ExitCode::SUCCESS),
        }
    })
}

async fn serve(
    gateway: Arc<Gateway>,
    listener: Option<Listener>,
    shutdown: impl Future<Output = ()>,
) -> io::Result<()> {
    match listener {
        #[cfg(feature = "http")]
        Some(listener) => mcp::http::serve(gateway, listener, shutdown).await,
        _ => {
            if io::stdin().is_terminal() {
                log::info!("waiting for an MCP client on stdin; to try a tool by hand, use `datagate call`");
            }
            mcp::stdio::serve(gateway, shutdown).await
        }
    }
}

/// SIGTERM is caught from this call on, not from the first poll.
pub fn termination() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate());
    // The signals are awaited in a task of their own, so that polling for them on every message is one cheap check.
    let task = tokio::spawn(async move {
        #[cfg(unix)]
        let terminated = async { terminate.ok()?.recv().await };
        #[cfg(not(unix))]
        let terminated = async { None::<()> };
        tokio::select! {
            Some(()) = terminated => {}
            Ok(()) = tokio::signal::ctrl_c() => {}
            else => std::future::pending().await,
        }
    });
    async { drop(task.await) }
}
