//! The made-up shop that `datagate demo` serves. This is the only code in the project that writes to a database.

use std::path::Path;

use datagate_core::error::{Error, Result};

/// Refuses to touch a file that exists.
pub fn write_sample(path: &Path) -> Result<()> {
    let failed =
        |cause: &dyn std::fmt::Display| Error::unavailable(format!("cannot write {}: {cause}", path.display()));
    std::fs::File::create_new(path).map_err(|error| failed(&error))?;
    rusqlite::Connection::open(path)
        .and_then(|connection| connection.execute_batch(include_str!("sample.sql")))
        .map_err(|error| failed(&error))
}
