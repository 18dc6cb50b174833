//! Commands and flags.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};

use crate::config::{Flags, Result};
use crate::reply::suggest;

const ABOUT: &str = "Lets AI assistants read a database over MCP, seeing only what a policy allows.
Without a command, it serves.";
const EXAMPLES: &str = "Examples:
  datagate demo                                   Try it on a sample database
  datagate init postgres://reader@localhost/shop  Write a starter policy
  datagate check --config datagate.toml           See what the policy exposes
  datagate --config datagate.toml                 Serve it
  datagate shop.db --allow '*' --sql              Serve every table of a SQLite file";

fn shared_flags() -> [Arg; 3] {
    let flag = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help).global(true)
    };
    [
        flag("config", "FILE", "The configuration file [env: DATAGATE_CONFIG]")
            .value_parser(value_parser!(PathBuf))
            .value_hint(ValueHint::FilePath),
        flag("profile", "NAME", "The profile to use [env: DATAGATE_PROFILE]"),
        Arg::new("sql").long("sql").help("Offer the query tool").action(ArgAction::SetTrue).global(true),
    ]
}

/// Each command has its own: of a global flag, clap would drop the values before a command that is given more.
fn repeatable_flags() -> [Arg; 2] {
    [
        ("var", "KEY=VALUE", "A variable for row filters; repeat a key to give a list"),
        ("allow", "PATTERN", "Expose matching tables, or Redis keys, without a policy file"),
    ]
    .map(|(name, value, help)| Arg::new(name).long(name).value_name(value).help(help).action(ArgAction::Append))
}

fn target() -> Arg {
    Arg::new("target").value_name("URL").help("A database URL, or the path of a SQLite file")
}

fn subcommands() -> impl Iterator<Item = Command> {
    let demo = Command::new("demo")
        .about("Write a sample shop and policy, make a few calls, and print the client configuration")
        .arg(Arg::new("folder").value_name("DIR").help("Where to write them [default: datagate-demo]"));
    let init = Command::new("init")
        .about("Write a starter datagate.toml (or --config FILE) from a live database; never overwrites")
        .arg(target());
    let check = Command::new("check")
        .about("Show what the policy exposes, masks and hides; exit 1 if it is broken")
        .arg(target())
        .arg(Arg::new("json").long("json").help("Print the report as JSON").action(ArgAction::SetTrue));
    let arguments = r#"Such as '{"table":"orders"}', or - to read them from stdin"#;
    let call = Command::new("call")
        .about("Make one tool call and print its reply; exit 1 if it is refused")
        .arg(Arg::new("tool").value_name("TOOL").required(true).help("Such as list_tables or select"))
        .arg(Arg::new("arguments").value_name("JSON").help(arguments))
        .arg(target());
    let completions = Command::new("completions")
        .about("Print a completion script")
        .arg(Arg::new("shell").required(true).value_parser(value_parser!(clap_complete::Shell)));
    cfg!(feature = "sqlite").then_some(demo).into_iter().chain([init, check, call, completions])
}

pub fn command() -> Command {
    let transport = "stdio (the default), streamable-http or sse, on MCP_HOST and MCP_PORT [env: MCP_TRANSPORT]";
    Command::new("datagate")
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .after_help(EXAMPLES)
        .arg(target())
        .args(shared_flags())
        .args(repeatable_flags())
        .arg(Arg::new("transport").long("transport").value_name("T").help(transport))
        .subcommands(subcommands().map(|command| command.args(repeatable_flags())))
}

/// `own` is the subcommand's part of `all`, or all of it when there is none.
pub fn flags(all: &ArgMatches, own: &ArgMatches) -> Result<Flags> {
    let text = |matches: &ArgMatches, name: &str| matches.try_get_one::<String>(name).ok().flatten().cloned();
    let levels = || std::iter::once(all).chain(all.subcommand().map(|(_, own)| own));
    let texts =
        |name: &'static str| levels().flat_map(move |level| level.get_many::<String>(name).into_iter().flatten());
    let mut flags = Flags {
        target: text(own, "target").or_else(|| text(all, "target")),
        config: own.get_one::<PathBuf>("config").cloned(),
        profile: text(own, "profile"),
        allow: texts("allow").cloned().collect(),
        sql: own.get_flag("sql"),
        transport: text(all, "transport"),
        ..Flags::default()
    };
    flags.target.as_deref().map_or(Ok(()), check_target)?;
    for pair in texts("var") {
        let (key, value) = pair.split_once('=').ok_or("--var takes KEY=VALUE")?;
        flags.variables.entry(key.to_owned()).or_default().push(value.to_owned());
    }
    Ok(flags)
}

/// Any word could be a SQLite file, but these are slips.
fn check_target(target: &str) -> Result<()> {
    let path = Path::new(target);
    if path.extension().is_some_and(|extension| extension == "toml") && !target.contains("://") {
        return Err("a configuration file goes after --config".to_owned());
    }
    let is_url = target.contains("://") || target.to_ascii_lowercase().starts_with("sqlite:");
    if is_url || path.exists() || path.is_absolute() || path.extension().is_some() {
        return Ok(());
    }
    let commands: Vec<_> = subcommands().collect();
    let advice = suggest(target, commands.iter().map(Command::get_name)).unwrap_or_else(|| {
        "Serving takes no command, a tool goes after `call`, and a URL starts with its scheme, such as postgres://"
            .to_owned()
    });
    Err(format!("there is no such command or SQLite file. {advice}"))
}
