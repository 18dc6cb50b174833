//! What the file system says of a database file.

use std::path::Path;
use std::time::SystemTime;

#[derive(PartialEq)]
pub struct Identity {
    file: (u64, u64, Option<SystemTime>),
    /// Only for a file that is read without locks.
    contents: Option<(u64, Option<SystemTime>, bool)>,
}

impl Identity {
    pub fn of(path: &Path, frozen: bool) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        #[cfg(unix)]
        let file =
            (std::os::unix::fs::MetadataExt::dev(&metadata), std::os::unix::fs::MetadataExt::ino(&metadata), None);
        #[cfg(not(unix))]
        let file = (0, 0, metadata.created().ok());
        Some(Self {
            file,
            contents: frozen.then(|| (metadata.len(), metadata.modified().ok(), has_side_file(path, "-wal"))),
        })
    }
}

pub fn has_side_file(path: &Path, suffix: &str) -> bool {
    let mut side = path.as_os_str().to_owned();
    side.push(suffix);
    Path::new(&side).metadata().is_ok_and(|side| side.len() > 0)
}

/// A crashed writer's journal gives the same errors, and reading past it would show uncommitted rows.
pub fn is_settled_wal_database(path: &Path) -> bool {
    const WAL_VERSIONS: [u8; 2] = [2, 2];
    let mut header = [0; 20];
    let is_read =
        std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut header)).is_ok();
    is_read && header[18..] == WAL_VERSIONS && !has_side_file(path, "-wal") && !has_side_file(path, "-journal")
}
