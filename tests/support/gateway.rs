//! The binary, as a client on stdio sees it.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const OPEN: &str = "[policy]\nallow = [\"*\"]\nsql = true\n";

pub fn binary() -> PathBuf {
    std::env::var_os("DATAGATE_BIN").map_or_else(|| env!("CARGO_BIN_EXE_datagate").into(), Into::into)
}

/// A command line and its environment, with a scratch folder to run in.
pub struct Launch {
    pub command: Command,
    pub folder: TempDir,
}

impl Launch {
    pub fn new() -> Self {
        let (mut command, folder) = (Command::new(binary()), TempDir::with_prefix("with space ").unwrap());
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(&folder);
        Self { command, folder }
    }

    pub fn with_config(text: impl AsRef<[u8]>) -> Self {
        let launch = Self::new();
        std::fs::write(launch.path("datagate.toml"), text).unwrap();
        launch.env("DATAGATE_CONFIG", "datagate.toml")
    }

    /// One datasource, named main.
    pub fn on(url: &str, policy: &str) -> Self {
        Self::with_config(Self::config_text(policy)).env("URL", url).env("DATAGATE_HASH_KEY", "key")
    }

    pub fn config_text(policy: &str) -> String {
        format!("{policy}\n[datasources.main]\nurl = \"${{URL}}\"\n")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    /// Runs to the end, and gives the exit code and all that was printed.
    pub fn finish(&mut self) -> (i32, String) {
        let Output { status, stdout, stderr } = self.command.output().unwrap();
        (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
    }

    pub fn start(mut self) -> Gateway {
        let log = std::fs::File::create(self.path("log")).unwrap();
        let mut process = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (input, output) = (process.stdin.take(), BufReader::new(process.stdout.take().unwrap()));
        Gateway { process, input, output, launch: self, last_id: 0, notifications: vec![] }
    }
}

pub struct Gateway {
    pub process: Child,
    pub input: Option<ChildStdin>,
    pub output: BufReader<ChildStdout>,
    pub launch: Launch,
    pub last_id: u64,
    /// What arrived while a reply was awaited.
    pub notifications: Vec<Value>,
}

pub fn tool_call(id: u64, tool: &str, arguments: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": tool, "arguments": arguments } })
        .to_string()
}

/// The text block of a tool's result.
pub fn text_of(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("not a tool result: {response}"))
}

pub fn reply_of(response: &Value) -> Value {
    serde_json::from_str(text_of(response)).unwrap()
}

impl Gateway {
    pub fn on(url: &str, policy: &str) -> Self {
        Launch::on(url, policy).start()
    }

    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        self.input.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn receive_line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.output.read_line(&mut line).unwrap() > 0, "the gateway ended: {}", self.log());
        line
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.receive_line()).unwrap()
    }

    fn response(&mut self) -> Value {
        loop {
            match self.receive() {
                message if message["id"] == self.last_id => return message,
                other => self.notifications.push(other),
            }
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }).to_string());
        self.response()
    }

    /// Does not wait for the reply.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.last_id += 1;
        self.send(tool_call(self.last_id, tool, &arguments));
        self.last_id
    }

    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.begin(tool, arguments);
        text_of(&self.response()).to_owned()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments)).unwrap()
    }

    pub fn sql(&mut self, sql: &str) -> Value {
        self.call("query", json!({ "sql": sql }))
    }

    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> Value {
        let mut reply = self.sql(sql);
        assert!(reply["rows"].is_array(), "{sql}: {reply} {}", self.log());
        reply["rows"].take()
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        let tools = self.request("tools/list", json!({}));
        tools["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.launch.path("log")).unwrap()
    }

    pub fn set_policy(&self, policy: &str) {
        std::fs::write(self.launch.path("datagate.toml"), Launch::config_text(policy)).unwrap();
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.process.id().to_string()]).status().unwrap().success());
    }

    pub fn wait(&mut self) -> ExitStatus {
        super::eventually("the gateway exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }

    /// A figure of /proc/PID/status, such as VmHWM for the peak.
    pub fn memory_mib(&self, figure: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(figure)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// The peak, less the program's own pages, which a debug build has many more of.
    pub fn peak_data_mib(&self) -> f64 {
        self.memory_mib("VmHWM") - self.memory_mib("RssFile")
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

pub fn modern(mut params: Value) -> Value {
    params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    params
}

pub fn audit_lines(gateway: &Gateway) -> Vec<Value> {
    std::fs::read_to_string(gateway.launch.path("audit"))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// What `check` says: nothing, if it connects.
pub fn trouble(launch: Launch) -> Option<String> {
    Some(launch.args(&["check"]).finish()).filter(|(code, _)| *code != 0).map(|(_, text)| text)
}
