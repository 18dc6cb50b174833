//! The examples in the documentation.

use std::path::{Path, PathBuf};

use crate::support::Launch;
use crate::support::gateway::binary;

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The fenced blocks of one language, each with its page.
fn examples(language: &str) -> Vec<(PathBuf, String)> {
    let pages = std::fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut found = vec![];
    for page in pages.filter(|path| path.is_file()).chain([project().join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let blocks = text.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        found.extend(blocks.map(|block| (page.clone(), block.to_owned())));
    }
    assert!(!found.is_empty());
    found
}

#[test]
fn every_configuration_example_loads() {
    let compose = project().join("docs/examples/compose/datagate.toml");
    let whole_file = (compose.clone(), std::fs::read_to_string(compose).unwrap());
    for (page, mut text) in examples("toml").into_iter().chain([whole_file]) {
        if !text.contains("[datasources.") {
            text += "[datasources.shop]\nurl = 'sqlite:shop.db'\n";
        }
        // An unknown tool is noticed once the file has loaded, and before any connection is opened.
        let mut launch = Launch::with_config(&text).args(&["call", "no_such_tool"]);
        for name in ["DATAGATE_HASH_KEY", "CACHE_PASSWORD", "EU_SUPPORT_TOKEN", "ANALYST_TOKEN"] {
            launch = launch.env(name, format!("the value of {name}"));
        }
        let (_, output) = launch.finish();
        assert!(output.contains("no such tool"), "{}:\n{text}\n{output}", page.display());
    }
}

#[test]
fn every_call_example_prints_what_is_shown() {
    let mut demo = Launch::new().args(&["demo"]);
    assert_eq!(demo.finish().0, 0);
    for (page, block) in examples("console") {
        for example in block.split("$ datagate ").skip(1) {
            let (arguments, shown) = example.split_once('\n').unwrap();
            let mut shell = std::process::Command::new("sh");
            shell.arg("-c").arg(format!("\"$0\" {arguments}")).arg(binary());
            let output = shell.env("DATAGATE_CONFIG", demo.path("datagate-demo/datagate.toml")).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), shown, "{}: {arguments}", page.display());
        }
    }
}
