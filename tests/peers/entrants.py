"""How each server is started on stdio, with one tool that takes SQL."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

PEERS = Path(os.environ["PEERS"])


class Entrant:
    def __init__(self, command: list[str | Path], tool: str, argument: str, variables: dict[str, str]) -> None:
        self.tool, self.argument, self.last_id = tool, argument, 0
        started = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            env={"PATH": os.environ["PATH"], **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "peers", "version": "0"}}
        self.exchange(self.request("initialize", hello), 1)
        self.exchange(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n', 0)
        self.seconds_for([("SELECT label FROM parcels WHERE id = 1", "parcel 1;")])
        self.start_seconds = time.perf_counter() - started

    def request(self, method: str, params: dict[str, object]) -> bytes:
        self.last_id += 1
        return json.dumps({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).encode() + b"\n"

    def exchange(self, lines: bytes, replies: int) -> bytes:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(lines)
        self.process.stdin.flush()
        return b"".join(self.process.stdout.readline() for _ in range(replies))

    def seconds_for(self, calls: list[tuple[str, str]]) -> float:
        """Sends the queries together. Each comes with a text that the replies must hold."""
        lines = b"".join(
            self.request("tools/call", {"name": self.tool, "arguments": {self.argument: sql}}) for sql, _ in calls
        )
        started = time.perf_counter()
        replies = self.exchange(lines, len(calls))
        seconds = time.perf_counter() - started
        assert all(wanted.encode() in replies for _, wanted in calls), replies[:500]
        return seconds / len(calls)

    def stop(self) -> float:
        """Gives its peak memory in MiB."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        self.process.kill()
        self.process.wait()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def datagate(engine: str, url: str, config: Path) -> Entrant:
    config.write_text("[policy]\nallow = ['parcels', 'depots']\nsql = true\ndefault_row_limit = 500\n")
    return Entrant([os.environ["DATAGATE_BIN"], url, "--config", config], "query", "sql", {})


def address(engine: str, url: str) -> dict[str, str]:
    parts = urlsplit(url)
    if engine == "sqlite":
        return {"database": parts.path}
    login = {"host": parts.hostname, "port": parts.port, "user": parts.username, "password": parts.password}
    return {"database": parts.path[1:]} | {key: str(value) for key, value in login.items()}


def toolbox(engine: str, url: str, config: Path) -> Entrant:
    kind = engine.replace("mariadb", "mysql")
    tools = {"run": {"kind": f"{kind}-execute-sql", "source": "db", "description": "SQL"}}
    config = config.with_suffix(".yaml")
    config.write_text(
        f"sources: {json.dumps({'db': {'kind': kind} | address(engine, url)})}\ntools: {json.dumps(tools)}\n"
    )
    program = PEERS / "node_modules/@toolbox-sdk/server-linux-x64/bin/toolbox"
    return Entrant(
        [program, "--config", config, "--stdio", "--log-level=ERROR", "--disable-version-check"], "run", "sql", {}
    )


def dbmcp(engine: str, url: str, config: Path) -> Entrant:
    variables = {f"DB_{key.replace('database', 'name').upper()}": value for key, value in address(engine, url).items()}
    variables.update(DB_BACKEND=engine, DB_PAGE_SIZE="500", LOG_LEVEL="error")
    return Entrant([PEERS / "bin/dbmcp", "stdio"], "readQuery", "query", variables)


def dbhub(engine: str, url: str, config: Path) -> Entrant:
    dsn = engine + url[url.index(":") :]
    config.write_text(
        f"sources = [{{ id = 'db', dsn = '{dsn}' }}]\ntools = [{{ name = 'execute_sql', source = 'db', readonly = true }}]\n"
    )
    script = PEERS / "node_modules/@bytebase/dbhub/dist/index.js"
    return Entrant(["node", script, "--config", config, "--transport=stdio"], "execute_sql", "sql", {})


ALL: list[Callable[[str, str, Path], Entrant]] = [datagate, toolbox, dbmcp, dbhub]
