//! Swapping the configuration on SIGHUP, or when the file has changed and then settled.

use std::future::{Future, pending};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Gateway, State};
use crate::config::{self, Sources};
use crate::lock;

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// An editor may write a file in pieces, and half a policy can be a wider one.
const SETTLING_TIME: Duration = Duration::from_secs(1);

impl Gateway {
    fn reload(&self, sources: &Sources, text: &config::Result<String>) {
        match text.clone().and_then(|text| State::new(sources.settings(&text)?, Some(&self.state()))) {
            Ok(state) => {
                *lock(&self.state) = Arc::new(state);
                log::info!("the configuration was reloaded");
                self.reloads.send_replace(());
                self.warm();
            }
            Err(error) => log::error!("the old configuration stays in force: {error}"),
        }
    }
}

/// `text` is the file as it was loaded. The signal is caught from this call on, not from the first poll.
pub fn watch_for_changes(gateway: Arc<Gateway>, sources: Sources, text: String) -> impl Future<Output = ()> {
    let mut hangups = Hangups::listen();
    async move {
        // A pipe can be read only once, and opening a named one again would wait for a writer.
        let has_file = sources.file().is_some_and(|path| path.is_file());
        let (mut applied, mut seen) = (Ok(text), None::<(config::Result<String>, Instant)>);
        loop {
            let tick = async {
                if has_file || gateway.audit.is_some() {
                    tokio::time::sleep(CHECK_EVERY).await
                } else {
                    pending().await
                }
            };
            let is_signalled = tokio::select! {
                () = hangups.next() => true,
                () = tick => false,
            };
            let current = if has_file { sources.read() } else { applied.clone() };
            if is_signalled {
                gateway.audit.iter().for_each(super::Audit::reopen);
            } else {
                gateway.audit.iter().for_each(super::Audit::replace_if_deleted);
                seen = seen.filter(|(text, _)| *text == current).or_else(|| Some((current.clone(), Instant::now())));
                if current == applied || seen.as_ref().is_some_and(|(_, since)| since.elapsed() < SETTLING_TIME) {
                    continue;
                }
            }
            gateway.reload(&sources, &current);
            applied = current;
        }
    }
}

struct Hangups(#[cfg(unix)] Option<tokio::signal::unix::Signal>);

impl Hangups {
    fn listen() -> Self {
        Self(
            #[cfg(unix)]
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).ok(),
        )
    }

    async fn next(&mut self) {
        #[cfg(unix)]
        if let Some(signal) = &mut self.0
            && signal.recv().await.is_some()
        {
            return;
        }
        pending().await
    }
}
