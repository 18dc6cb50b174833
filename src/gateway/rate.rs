//! At most so many calls in any window of time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::reply::{Refusal, Result};

/// The times of the calls admitted within the last period.
#[derive(Default)]
pub struct Window(VecDeque<Instant>);

impl Window {
    pub fn admit(&mut self, now: Instant, most: usize, period: Duration) -> Result<()> {
        while self.0.pop_front_if(|admitted| now.duration_since(*admitted) >= period).is_some() {}
        if let Some(oldest) = self.0.len().checked_sub(most).and_then(|at| self.0.get(at)) {
            let wait = period.saturating_sub(now.duration_since(*oldest));
            return Err(Refusal::retry_after("Too many calls. Wait, then try again.", wait.as_secs() + 1));
        }
        self.0.push_back(now);
        Ok(())
    }
}
