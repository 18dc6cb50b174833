//! What a connection remembers of the statements that it has seen, bounded in count and bytes.

use std::collections::HashMap;

const MOST_STATEMENTS: usize = 128;
const MOST_BYTES: usize = 256 << 10;

pub struct StatementCache<T> {
    entries: HashMap<String, (T, u64)>,
    bytes: usize,
    clock: u64,
}

impl<T> Default for StatementCache<T> {
    fn default() -> Self {
        Self { entries: HashMap::new(), bytes: 0, clock: 0 }
    }
}

impl<T: Clone> StatementCache<T> {
    pub fn get(&mut self, key: &str) -> Option<T> {
        let (entry, used) = self.entries.get_mut(key)?;
        self.clock += 1;
        *used = self.clock;
        Some(entry.clone())
    }

    /// Returns the least recently used entries that had to make room.
    pub fn insert(&mut self, key: String, entry: T) -> Vec<T> {
        let mut evicted = Vec::from_iter(self.remove(&key));
        while self.entries.len() >= MOST_STATEMENTS || self.bytes + key.len() > MOST_BYTES {
            let Some((oldest, _)) = self.entries.iter().min_by_key(|(_, (_, used))| *used) else { break };
            evicted.extend(self.remove(&oldest.clone()));
        }
        self.bytes += key.len();
        self.clock += 1;
        self.entries.insert(key, (entry, self.clock));
        evicted
    }

    pub fn remove(&mut self, key: &str) -> Option<T> {
        let (entry, _) = self.entries.remove(key)?;
        self.bytes -= key.len();
        Some(entry)
    }
}
