//! The stdio transport: one message to a line.

use std::future::Future;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep_until, timeout};

use super::lines::Lines;
use super::session::Session;
use crate::gateway::Gateway;

/// Past this many unread bytes, no new call starts.
const BACKLOG: usize = 1 << 20;
/// After the end of input, calls go on for as long as something finishes this often.
const PATIENCE: Duration = Duration::from_millis(1200);
const LAST_WRITE_TIME: Duration = Duration::from_millis(300);

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub async fn serve(gateway: Arc<Gateway>, shutdown: impl Future<Output = ()>) -> io::Result<()> {
    let (input, mut output) = streams();
    let (mut lines, mut shutdown) = (Lines::new(input), std::pin::pin!(shutdown));
    let mut session = Session::new(Arc::clone(&gateway), gateway.local_caller());
    let (mut unsent, mut sent) = (Vec::<u8>::new(), 0);
    // Set once no more input is read.
    let mut give_up: Option<Instant> = None;
    let mut is_terminating = false;
    while give_up.is_none() || !session.is_idle() || !unsent.is_empty() {
        let can_start = unsent.len() < BACKLOG && !is_terminating;
        tokio::select! {
            biased;
            written = output.write(&unsent[sent..]), if !unsent.is_empty() => {
                sent += written?;
                if sent == unsent.len() || sent > BACKLOG {
                    (unsent, sent) = (unsent.split_off(sent), 0);
                }
            }
            message = session.next(can_start) => {
                let Some((mut message, _)) = message else { break };
                message.extend((!message.is_empty()).then_some(b'\n'));
                if unsent.is_empty() { unsent = message } else { unsent.append(&mut message) }
            }
            line = lines.next(), if give_up.is_none() && session.has_room() => match line? {
                Some(incoming) => session.accept(incoming),
                None => give_up = Some(Instant::now()),
            },
            () = &mut shutdown, if !is_terminating => {
                (is_terminating, give_up) = (true, Some(Instant::now() + PATIENCE));
            }
            () = async { sleep_until(give_up.unwrap_or_else(Instant::now)).await }, if give_up.is_some() => break,
        }
        if give_up.is_some() && !is_terminating {
            give_up = Some(Instant::now() + PATIENCE);
        }
    }
    unsent.extend(session.close().into_iter().flat_map(|message| message.into_iter().chain([b'\n'])));
    let last_words = async { output.write_all(&unsent[sent..]).await.and(output.flush().await) };
    timeout(LAST_WRITE_TIME, last_words).await.unwrap_or(Ok(()))
}

/// Pipes and sockets are polled directly. tokio's own stdin and stdout cost a thread hop each, and serve for the rest.
#[cfg(unix)]
fn streams() -> (Input, Output) {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::fs::FileTypeExt;

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;

    let pipe_end = |stream: BorrowedFd<'_>| stream.try_clone_to_owned().ok();
    let socket = |stream: BorrowedFd<'_>| {
        let file = std::fs::File::from(stream.try_clone_to_owned().ok()?);
        file.metadata().ok().filter(|metadata| metadata.file_type().is_socket())?;
        let socket = std::os::unix::net::UnixStream::from(std::os::fd::OwnedFd::from(file));
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
    };
    let (stdin, stdout) = (io::stdin(), io::stdout());
    let input = pipe_end(stdin.as_fd())
        .and_then(|end| pipe::Receiver::from_owned_fd(end).ok())
        .map(|end| Box::new(end) as Input);
    let output = pipe_end(stdout.as_fd())
        .and_then(|end| pipe::Sender::from_owned_fd(end).ok())
        .map(|end| Box::new(end) as Output);
    let input = input.or_else(|| socket(stdin.as_fd()).map(|socket| Box::new(socket) as Input));
    let output = output.or_else(|| socket(stdout.as_fd()).map(|socket| Box::new(socket) as Output));
    (input.unwrap_or_else(|| Box::new(tokio::io::stdin())), output.unwrap_or_else(|| Box::new(tokio::io::stdout())))
}

#[cfg(not(unix))]
fn streams() -> (Input, Output) {
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}
