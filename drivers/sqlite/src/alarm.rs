//! When SQLite's progress handler stops the running statement.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub struct Alarm {
    origin: Instant,
    /// Microseconds after `origin`. Zero means cancelled.
    due: AtomicU64,
}

impl Alarm {
    pub fn never() -> Self {
        Self { origin: Instant::now(), due: AtomicU64::new(u64::MAX) }
    }

    pub fn ring(&self) {
        self.due.store(0, Ordering::Relaxed);
    }

    fn now(&self) -> u64 {
        u64::try_from(self.origin.elapsed().as_micros()).unwrap_or(u64::MAX)
    }

    pub fn set(&self, after: Duration) {
        let after = u64::try_from(after.as_micros()).unwrap_or(u64::MAX);
        self.due.store(self.now().saturating_add(after), Ordering::Relaxed);
    }

    pub fn is_due(&self) -> bool {
        self.now() >= self.due.load(Ordering::Relaxed)
    }
}
