//! Ready configuration for MCP clients.

use std::path::Path;

use serde_json::json;

fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|character| character.is_alphanumeric() || "/._-:=".contains(character));
    match () {
        () if is_plain => word.to_owned(),
        () if cfg!(windows) => format!("\"{word}\""),
        () => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// The command that runs this binary on a configuration file. The paths are absolute, since a client starts it elsewhere.
pub fn command(config: &Path) -> [String; 3] {
    let program = std::env::current_exe().unwrap_or_else(|_| "datagate".into());
    [
        program.display().to_string(),
        "--config".to_owned(),
        std::path::absolute(config).as_deref().unwrap_or(config).display().to_string(),
    ]
}

pub fn shell_line(config: &Path) -> String {
    command(config).map(|word| shell_word(&word)).join(" ")
}

pub fn configurations(config: &Path, password_variable: Option<&str>) -> String {
    const PLACEHOLDER: &str = "YOUR_PASSWORD";
    let [program, arguments @ ..] = command(config);
    let environment =
        password_variable.map_or_else(String::new, |name| format!(r#", "env": {{ "{name}": "{PLACEHOLDER}" }}"#));
    let server = format!(r#""command": {}, "args": {}{environment}"#, json!(program), json!(arguments));
    let flag = password_variable.map_or_else(String::new, |name| format!(" --env {name}={PLACEHOLDER}"));
    format!(
        r#"Claude Code:
  claude mcp add datagate{flag} -- {}

Claude Desktop (claude_desktop_config.json) and Cursor (~/.cursor/mcp.json):
  {{ "mcpServers": {{ "datagate": {{ {server} }} }} }}

VS Code (.vscode/mcp.json):
  {{ "servers": {{ "datagate": {{ "type": "stdio", {server} }} }} }}
"#,
        shell_line(config)
    )
}
