//! Where a datasource's password comes from.

use std::path::PathBuf;
use std::process::Stdio;

use crate::error::{Error, Result};

/// Has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq)]
pub enum Password {
    #[default]
    None,
    Fixed(String),
    File(PathBuf),
    /// A program with its arguments, and the folder to run it in.
    Command(Vec<String>, PathBuf),
}

impl Password {
    /// Read anew for each connection, so that rotated files and short-lived tokens work.
    pub async fn reveal(&self) -> Result<Option<String>> {
        let text = match self {
            Self::None => return Ok(None),
            Self::Fixed(password) => return Ok(Some(password.clone())),
            Self::File(path) => std::fs::read_to_string(path).map_err(|error| {
                Error::unavailable(format!("cannot read password_file {}: {error}", path.display()))
            })?,
            Self::Command(words, folder) => run(words, folder).await?,
        };
        Ok(Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()))
    }
}

async fn run(words: &[String], folder: &PathBuf) -> Result<String> {
    let failed = |cause: &dyn std::fmt::Display| Error::unavailable(format!("password_command failed: {cause}"));
    let (program, arguments) = words.split_first().ok_or_else(|| failed(&"it is empty"))?;
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    let output = command.output().await.map_err(|error| failed(&error))?;
    if !output.status.success() {
        return Err(failed(&output.status));
    }
    String::from_utf8(output.stdout).map_err(|_| failed(&"its output is not UTF-8"))
}
