//! `datagate demo`: a sample database and policy, and a few real calls on them.

use std::path::Path;
use std::process::ExitCode;

use super::{Exit, clients, print};
use crate::config::{Environment, Flags, Sources};
use crate::gateway::{Gateway, Outcome};

const CALLS: [(&str, &str, &str); 5] = [
    (
        "Masks and the row filter apply first: only EU customers, and no password_hash.",
        "select",
        r#"{"table":"customers","format":"markdown"}"#,
    ),
    (
        "Foreign keys are followed without SQL.",
        "aggregate",
        r#"{"table":"orders","operations":[{"function":"sum","column":"total"}],"group_by":["product_id.name"],"format":"markdown"}"#,
    ),
    (
        "SQL is compiled under the same policy.",
        "query",
        r#"{"sql":"SELECT region, count(*) AS customers FROM customers GROUP BY region"}"#,
    ),
    ("A hidden table looks like one that does not exist.", "select", r#"{"table":"payroll"}"#),
    ("A write cannot be expressed.", "query", r#"{"sql":"DELETE FROM orders"}"#),
];

/// Files from an earlier run are kept, with whatever changes were made to them.
pub async fn run(folder: &Path) -> Exit {
    let (database, config) = (folder.join("shop.db"), folder.join("datagate.toml"));
    let failed = |error: std::io::Error| format!("cannot write to {}: {error}", folder.display());
    if config.exists() && !database.exists() {
        return Err(format!("{} is not the demo's; name another folder", config.display()));
    }
    std::fs::create_dir_all(folder).map_err(failed)?;
    if !config.exists() {
        datagate_sqlite::write_sample(&database).map_err(|error| error.detail)?;
        std::fs::write(&config, include_str!("demo.toml")).map_err(failed)?;
    }
    print(format!("A sample shop is in {}, and its policy in {}.", database.display(), config.display()));
    let sources = Sources {
        flags: Flags { config: Some(config.clone()), ..Flags::default() },
        environment: Environment::default(),
    };
    let gateway = Gateway::new(sources.load()?)?;
    for (lesson, tool, arguments) in CALLS {
        print(format!("\n# {lesson}\n> {tool} {arguments}"));
        if let Outcome::Answered(text) | Outcome::Refused(text) =
            gateway.call(&gateway.local_caller(), tool, Ok(arguments)).await
        {
            print(text);
        }
    }
    print(format!(
        "\nTo ask an assistant about the shop, add the server to your client.\n\n{}",
        clients::configurations(&config, None)
    ));
    Ok(ExitCode::SUCCESS)
}
