//! The command line.

mod arguments;
mod call;
mod check;
mod clients;
#[cfg(feature = "sqlite")]
mod demo;
mod init;
mod logging;
mod personal;
mod serve;
mod starter;

use std::future::Future;
use std::io::Write;
use std::process::ExitCode;

use crate::STACK_BYTES;
use crate::config::{Environment, Sources};

/// The exit status, or a message for an operator's mistake, which exits 2.
type Exit = Result<ExitCode, String>;

pub fn main() -> ExitCode {
    // A thread of this size would start later, and make every allocation take a lock.
    stacker::grow(STACK_BYTES, run).unwrap_or_else(|message| {
        drop(writeln!(std::io::stderr(), "datagate: {message}"));
        ExitCode::from(2)
    })
}

fn run() -> Exit {
    let matches = arguments::command().get_matches();
    let (name, own) = matches.subcommand().unwrap_or(("", &matches));
    let environment = Environment::of_process();
    // `check` and `init` print their findings themselves.
    logging::start(&environment, if matches!(name, "check" | "init" | "demo") { "error" } else { "info" })?;
    let sources = Sources { flags: arguments::flags(&matches, own)?, environment };
    let text = |name: &str| own.get_one::<String>(name).map(String::as_str);
    match name {
        "call" => block_on(call::run(&sources, text("tool").unwrap_or_default(), text("arguments"))),
        "check" => block_on(check::run(&sources, own.get_flag("json"))),
        "init" => block_on(init::run(sources)),
        #[cfg(feature = "sqlite")]
        "demo" => block_on(demo::run(text("folder").unwrap_or("datagate-demo").as_ref())),
        "completions" => {
            let mut script = vec![];
            if let Some(shell) = own.get_one::<clap_complete::Shell>("shell") {
                clap_complete::generate(*shell, &mut arguments::command(), "datagate", &mut script);
            }
            print(&script);
            Ok(ExitCode::SUCCESS)
        }
        _ => serve::run(sources),
    }
}

fn block_on(work: impl Future<Output = Exit>) -> Exit {
    run_on(tokio::runtime::Builder::new_current_thread(), work)
}

/// Does not wait for blocking threads, one of which may be reading a terminal.
fn run_on(mut builder: tokio::runtime::Builder, work: impl Future<Output = Exit>) -> Exit {
    let runtime = builder
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()
        .map_err(|error| format!("cannot start: {error}"))?;
    let exit = runtime.block_on(work);
    runtime.shutdown_background();
    exit
}

/// A reader that has gone, such as `head`, is no error.
fn print(text: impl AsRef<[u8]>) {
    let mut stdout = std::io::stdout().lock();
    drop(stdout.write_all(text.as_ref().trim_ascii_end()).and_then(|()| stdout.write_all(b"\n")));
}
