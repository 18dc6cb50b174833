//! A TCP relay to a real server, which can be made to fail.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;

#[derive(Default)]
pub struct Faults {
    /// New connections are closed at once.
    pub refuses: AtomicBool,
    /// Nothing that the server sends is passed on.
    pub hangs: AtomicBool,
    /// If not zero, a connection is cut once the server has sent this many bytes on it.
    pub cuts_after: AtomicUsize,
}

/// Returns the URL with the relay's port in it.
pub fn relay(url: &str) -> (String, Arc<Faults>) {
    let server = url.split('/').nth(2).unwrap().rsplit('@').next().unwrap().to_owned();
    let (listener, faults) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Faults::default()));
    let (url, shared) = (url.replace(&server, &listener.local_addr().unwrap().to_string()), Arc::clone(&faults));
    thread::spawn(move || {
        for client in listener.incoming().flatten().filter(|_| !shared.refuses.load(Relaxed)) {
            let upstream = TcpStream::connect(&server).unwrap();
            let (from, to, faults) = (upstream.try_clone().unwrap(), client.try_clone().unwrap(), Arc::clone(&shared));
            thread::spawn(move || copy(from, to, &faults));
            thread::spawn(move || copy(client, upstream, &Faults::default()));
        }
    });
    (url, faults)
}

fn copy(mut from: TcpStream, mut to: TcpStream, faults: &Faults) {
    let (mut buffer, mut total) = ([0; 4096], 0);
    to.set_nodelay(true).unwrap();
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        total += length;
        if (1..total).contains(&faults.cuts_after.load(Relaxed))
            || (!faults.hangs.load(Relaxed) && to.write_all(&buffer[..length]).is_err())
        {
            break;
        }
    }
    drop((from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both)));
}
