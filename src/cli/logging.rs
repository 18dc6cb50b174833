//! The log, on stderr: one line for each event.

use std::io::Write;

use log::{Log, Metadata, Record};
use serde_json::json;

use crate::config::{Environment, Result};

/// Dependencies log SQL and its parameters, so only this project's own lines are let through.
struct OwnLines(env_logger::Logger);

impl Log for OwnLines {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("datagate") && self.0.enabled(metadata)
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            self.0.log(record);
        }
    }

    fn flush(&self) {}
}

pub fn start(environment: &Environment, usual_level: &str) -> Result<()> {
    let as_json = match environment.get("LOG_FORMAT").unwrap_or("pretty") {
        "pretty" => false,
        "json" => true,
        _ => return Err("LOG_FORMAT must be pretty or json".to_owned()),
    };
    let level = environment.get("LOG_LEVEL").map(|level| level.to_ascii_lowercase().replace("warning", "warn"));
    if level.as_ref().is_some_and(|level| level.parse::<log::LevelFilter>().is_err()) {
        return Err("LOG_LEVEL must be off, error, warn, info, debug or trace".to_owned());
    }
    let mut builder = env_logger::Builder::new();
    builder
        .parse_filters(usual_level)
        .parse_filters(level.as_deref().or(environment.get("RUST_LOG")).unwrap_or_default());
    builder.format(move |out, record| {
        let (time, message) = (format!("{:.3}", jiff::Timestamp::now()), record.args().to_string());
        if as_json {
            return writeln!(
                out,
                "{}",
                json!({ "time": time, "level": record.level().as_str().to_lowercase(), "message": message })
            );
        }
        writeln!(out, "{time} {:5} {}", record.level(), printable(&message))
    });
    let logger = builder.build();
    log::set_max_level(logger.filter());
    log::set_boxed_logger(Box::new(OwnLines(logger))).map_err(|error| error.to_string())
}

/// A name from a database can hold a line break or a terminal's escape codes.
pub fn printable(text: &str) -> String {
    text.chars()
        .flat_map(
            |character| if character.is_control() { character.escape_default().collect() } else { vec![character] },
        )
        .collect()
}
