"""Gives every server the same queries in turn, and prints datagate's figures beside the best of the others."""

import os
import random
import sqlite3
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import entrants
import psycopg
import pymysql

PARCELS, DEPOTS, ROUNDS, CALLS_A_TURN = 100_000, 10_000, 9, 25
Calls = list[tuple[str, str]]


def make_database(engine: str, folder: Path) -> str:
    if engine == "sqlite":
        url, cursor = f"sqlite://{folder}/peers.db", sqlite3.connect(folder / "peers.db", isolation_level=None).cursor()
    else:
        server = os.environ[f"DATAGATE_TEST_{engine.upper()}_URL"]
        url, login = server.rsplit("/", 1)[0] + "/peers", entrants.address(engine, server)

        def connect(name: str) -> psycopg.Cursor | pymysql.cursors.Cursor:
            if engine == "postgres":
                return psycopg.connect(server, dbname=name, autocommit=True).cursor()
            return pymysql.connect(**login | {"database": name, "port": int(login["port"])}, autocommit=True).cursor()

        for statement in ["DROP DATABASE IF EXISTS peers", "CREATE DATABASE peers"]:
            connect(login["database"]).execute(statement)
        cursor = connect("peers")
    cursor.execute("CREATE TABLE depots (id integer PRIMARY KEY, name varchar(30))")
    cursor.execute(
        "CREATE TABLE parcels (id integer PRIMARY KEY, depot_id integer, stage integer, fee numeric(8,2), sent date, label text)"
    )
    cursor.execute("INSERT INTO depots VALUES " + ",".join(f"({n}, 'depot {n};')" for n in range(DEPOTS)))
    for first in range(0, PARCELS, 5000):
        rows = (
            f"({n}, {n % DEPOTS}, {n % 3}, {n % 9973 / 100}, '2025-06-{n % 30 + 1:02}', 'parcel {n};')"
            for n in range(first, first + 5000)
        )
        cursor.execute("INSERT INTO parcels VALUES " + ",".join(rows))
    cursor.execute("CREATE INDEX by_depot ON parcels (depot_id)")
    cursor.execute("ANALYZE TABLE depots, parcels" if engine in ("mysql", "mariadb") else "ANALYZE")
    return url


def rows(count: int) -> Calls:
    last = random.randrange(count, PARCELS)
    test = f"= {last}" if count == 1 else f"BETWEEN {last - count + 1} AND {last} ORDER BY id"
    return [(f"SELECT * FROM parcels WHERE id {test}", f"parcel {last};")]


def join() -> Calls:
    key = random.randrange(DEPOTS)
    source = f"depots d JOIN parcels p ON p.depot_id = d.id WHERE d.id = {key}"
    return [(f"SELECT name, stage, sum(fee) AS fees FROM {source} GROUP BY name, stage", f"depot {key};")]


WORK: dict[str, Callable[[], Calls]] = {
    "1 row": lambda: rows(1),
    "100 rows": lambda: rows(100),
    "500 rows": lambda: rows(500),
    "join": join,
    "16 in flight": lambda: [call for _ in range(16) for call in rows(1)],
}


def compare(engine: str, folder: Path) -> str:
    url, config = make_database(engine, folder), folder / "server.toml"
    starts: list[list[float]] = [[] for _ in entrants.ALL]
    servers: list[entrants.Entrant] = []
    for _ in range(5):
        for server in servers:
            server.stop()
        servers = [start(engine, url, config) for start in entrants.ALL]
        for times, server in zip(starts, servers):
            times.append(server.start_seconds * 1e3)
    figures = []
    for work in WORK.values():
        turns = [
            [[server.seconds_for(work()) for _ in range(CALLS_A_TURN)] for server in servers] for _ in range(ROUNDS)
        ]
        # The first round warms caches.
        figures.append(
            [statistics.median(s for turn in turns[1:] for s in turn[at]) * 1e6 for at in range(len(servers))]
        )
    lead = statistics.geometric_mean(min(others) / ours for ours, *others in figures)
    figures += [list(map(statistics.median, starts)), [server.stop() for server in servers]]
    return f"| {engine} | {lead:.1f} |" + "".join(f" {ours:.0f} / {min(others):.0f} |" for ours, *others in figures)


if __name__ == "__main__":
    columns = ["datagate / best other", "lead", *(f"{name}, µs" for name in WORK), "start, ms", "peak MiB"]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in ["sqlite", "postgres", "mysql", "mariadb"]:
            print(compare(name, Path(scratch)), flush=True)
