//! `datagate call`: one tool call, down the same path as a client's.

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use super::serve::termination;
use super::{Exit, print};
use crate::config::Sources;
use crate::gateway::{Gateway, Outcome};
use crate::mcp::{LONGEST_MESSAGE, TOO_LONG};
use crate::reply::Refusal;

pub async fn run(sources: &Sources, tool: &str, arguments: Option<&str>) -> Exit {
    if arguments.is_some_and(|text| text.contains("://") && !text.contains('{') || Path::new(text).is_file()) {
        return Err("the tool's arguments come before the database: write '{}' if it has none".to_owned());
    }
    let gateway = Gateway::new(sources.load()?)?;
    let arguments = match arguments {
        Some("-") => std::io::read_to_string(std::io::stdin().take(LONGEST_MESSAGE as u64 + 4))
            .map_err(|error| format!("cannot read the arguments: {error}"))?,
        given => given.unwrap_or("{}").to_owned(),
    };
    let arguments = Some(arguments.trim_start_matches('\u{feff}')).filter(|text| text.len() <= LONGEST_MESSAGE);
    let arguments = arguments.ok_or_else(|| Refusal::invalid(TOO_LONG));
    let caller = gateway.local_caller();
    let outcome = tokio::select! {
        outcome = gateway.call(&caller, tool, arguments) => Some(outcome),
        () = termination() => None,
    };
    gateway.close().await;
    match outcome {
        Some(Outcome::Answered(text)) => print(text),
        Some(Outcome::Refused(text)) => {
            print(text);
            return Ok(ExitCode::FAILURE);
        }
        Some(Outcome::UnknownTool) => {
            let tools: Vec<serde_json::Value> = serde_json::from_str(caller.tool_list()).unwrap_or_default();
            return Err(format!(
                "there is no such tool; there are: {}",
                tools.iter().filter_map(|tool| tool["name"].as_str()).collect::<Vec<_>>().join(", ")
            ));
        }
        None => return Ok(ExitCode::FAILURE),
    }
    Ok(ExitCode::SUCCESS)
}
