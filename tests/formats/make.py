"""Writes the fixture of a storage format: `PYTHONPATH=.:tests python tests/formats/make.py FILE`.

docs/format.md says when. The expected rows are worked out here, never read from the server.
"""

import json
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import frames
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.flight as flight
from guarded import Bearer, token_command
from helpers import MANUAL, numbered

import benchmarks.server
from benchmarks.server import Server, encode_schema


def build(folder):
    """Builds a flightd whose request ids last a century, since Badger hides an expired key."""
    source, week = Path("manifest/receipt.go").resolve(), "ReceiptLifetime = 7 *"
    assert week in source.read_text()
    (folder / "receipt.go").write_text(source.read_text().replace(week, "ReceiptLifetime = 36500 *"))
    (folder / "overlay.json").write_text(json.dumps({"Replace": {str(source): str(folder / "receipt.go")}}))
    flags = ["-overlay", folder / "overlay.json", "-o", folder / "flightd"]
    subprocess.run(["go", "build", *flags, "./cmd/flightd"], check=True)
    return folder / "flightd"


class Table:
    """Changes a table, and notes what each version must hold."""

    def __init__(self, server, name, schema, **options):
        self.server, self.name, self.versions = server, name, {}
        options["properties"] = MANUAL | options.get("properties", {})
        self.expect(server.create(name, schema, **options), "create", schema.empty_table())

    def expect(self, outcome, operation, rows):
        assert outcome["version"] == max(self.versions, default=0) + 1, (self.name, operation)
        self.rows, self.versions[outcome["version"]] = rows, (operation, rows)

    def append(self, rows, **options):
        outcome = self.server.put(self.name, rows, expected_rows=rows.num_rows, **options)
        self.expect(outcome, "append", pa.concat_tables([self.rows, rows]))

    def act(self, action, rows=None, **body):
        outcome = self.server.act(action, table=self.name, **body)
        self.expect(outcome, action.removesuffix("_table"), self.rows if rows is None else rows)

    def delete(self, row):
        at = self.rows["row"].to_pylist().index(row)  # `filter` does not support every type.
        self.act("delete", pa.concat_tables([self.rows[:at], self.rows[at + 1 :]]), where=f"row = {row}")

    def optimize(self):
        begun = self.server.act("begin")  # Outside a transaction, each partition would be a commit.
        self.server.act("optimize", table=self.name, **begun)
        self.expect(
            {"version": self.server.act("commit", **begun)["versions"][self.name]}, "optimize", self.rows
        )

    def vacuum(self):
        oldest = self.server.act("vacuum", table=self.name, retain_seconds=0)["oldest_version"]
        self.versions = {oldest: self.versions[oldest]}


def every_type():
    small = [Decimal("-9.99"), Decimal("0.01"), None, Decimal(0)]
    pairs = [[("k", 1), ("l", None)], [], None, [("", 3)]]
    cases = [(frames.extremes(name), [pa.type_for_alias(name)]) for name in frames.INTEGERS] + [
        ([None] * 4, [pa.null()]),
        ([True, False, None, True], [pa.bool_()]),
        (frames.FLOATS, [pa.float16(), pa.float32(), pa.float64()]),
        (small, [pa.decimal32(9, 2), pa.decimal64(18, 2), pa.decimal128(38, 2), pa.decimal256(76, 2)]),
        (frames.DAYS, [pa.date32(), pa.date64()]),
        ([0, 86_399, None, 1], [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]),
        (frames.MOMENTS, [pa.timestamp(u, z) for u in ("s", "ms", "us", "ns") for z in (None, "+05:30")]),
        (frames.SPANS, [pa.duration(unit) for unit in ("s", "ms", "us", "ns")]),
        ([(1, -2, 3), (0, 0, 0), None, (-1, 0, 10**12)], [pa.month_day_nano_interval()]),
        (frames.TEXT, [pa.string(), pa.large_string(), pa.string_view()]),
        (frames.TEXT, [pa.dictionary(pa.int8(), pa.string())]),
        (frames.BYTES, [pa.binary(), pa.large_binary(), pa.binary_view()]),
        ([b"\xff" * 16, bytes(16), None, b"0123456789abcdef"], [pa.binary(16), pa.uuid()]),
        ([[1, None], [], None, [3]], [pa.list_(pa.int32()), pa.large_list(pa.float64())]),
        ([[1, 2], [None, 4], None, [5, 6]], [pa.list_(pa.float32(), 2)]),
        (pairs, [pa.map_(pa.string(), pa.int64())]),
        ([{"a": 1, "b": frames.TEXT}, {"a": None, "b": None}, None, {"a": 3, "b": []}], [None]),
    ]
    columns = [pa.array(values, kind) for values, kinds in cases for kind in kinds]
    ranks = pa.DictionaryArray.from_arrays([2, 0, None, 2], ["low", "unused", "high"], ordered=True)
    return pa.table({f"c{i}": column for i, column in enumerate(columns)} | {"rank": ranks})


def types(server):
    rows = every_type()
    t = Table(server, "types", numbered(rows).schema, cluster_by=["c2", "c11"])
    t.append(numbered(rows))
    t.append(numbered(rows.slice(1), 4))
    t.delete(1)
    t.optimize()
    t.delete(5)
    return t


def sales(start, count):
    numbers = range(start, start + count)
    columns = {"region": [["north", None, "sür"][n % 3] for n in numbers], "note": map(str, numbers)}
    return numbered(pa.table({"k": pa.array([n * 37 % 101 for n in numbers], pa.int32())} | columns), start)


def columns(server):
    t = Table(server, "Columns ñ", sales(0, 1).schema, partition_by=["region"], cluster_by=["k", "row"])
    t.append(sales(0, 30), request_id="first", note="offset 30")
    t.optimize()
    t.act("alter_table", t.rows.rename_columns({"k": "key"}), rename_columns={"k": "key"})
    t.act(
        "alter_table",
        t.rows.set_column(0, "key", t.rows["key"].cast("int64")),
        widen_columns={"key": "int64"},
    )
    t.act("alter_table", t.rows.drop_columns("note"), drop_columns=["note"])
    t.act(
        "alter_table",
        t.rows.append_column("note", pa.nulls(30, pa.float64())),
        add_columns={"note": "double"},
    )
    t.append(pa.table([[2**40], ["north"], [30], [0.5]], t.rows.schema))
    before = max(t.versions)
    t.act(
        "update", t.rows.set_column(0, "key", pc.negate(t.rows["key"])), set={"key": "0 - key"}, where="true"
    )
    t.act("truncate", t.rows.slice(0, 0))
    t.act("restore", t.versions[before][1], version=before)
    return t


def checkpoint(server):
    """Its checkpoint and one of its edits are each several pieces long."""
    schema = sales(0, 1).schema.with_metadata({"long": "0123456789" * 60_000})
    t = Table(server, "checkpoint", schema, cluster_by=["k", "note"], properties={"layout": "hilbert"})
    t.append(sales(0, 10_000))
    t.optimize()
    t.delete(7)
    t.vacuum()
    t.act("alter_table", properties={"layout": "zorder", "conflict_scope": "partition"})
    t.act("delete", t.rows.filter(pc.field("k") != 3), where="k = 3")
    return t


def conversions(server):
    """Its edits store patches of the schema, and one of its files is from before a conversion."""

    def rows(start, categories, n=None):
        kind = pa.DictionaryArray.from_arrays([0, len(categories) - 1], categories, ordered=True)
        return numbered(pa.table({"kind": kind, "n": n or [start, -(2**53)], "later": pa.nulls(2)}), start)

    levels = [f"level {i}" for i in range(100)]
    t = Table(server, "conversions", rows(0, levels).schema)
    t.append(rows(0, levels))
    t.append(rows(2, [*levels, "top"]))
    t.append(rows(4, [*levels[:50], "middle", *levels[50:], "top"]), request_id="undone")
    t.act("restore", t.versions[3][1], version=3)
    t.act(
        "alter_table", t.rows.set_column(1, "n", t.rows["n"].cast("float64")), widen_columns={"n": "double"}
    )
    t.append(rows(6, [*levels, "top"], [0.5, -0.0]))
    return t


def fields(server):
    """Its files and edits hold lineages, and statistics of added fields. Two files hold a dropped field."""

    def rows(*people):
        return numbered(pa.table({"who": people, "list": [[who] for who in people]}))

    def alter(people, **body):
        t.act("alter_table", rows(*people, {**people[1], "b": 0})[:2], **body)  # The last gives `b` its type.

    t = Table(server, "fields", rows({"a": 1, "b": 2, "c": 0.5}).schema, cluster_by=["who.c"])
    t.append(rows({"a": 1, "b": 2, "c": 0.5}))
    grown = rows({"a": 1, "b": 2, "c": 0.5, "d": None}, {"a": 3, "b": 4, "c": 1.5, "d": {"e": "x"}})
    t.expect(server.put(t.name, grown[1:], add_columns=True), "append", grown)
    people = [{"b": 1, "a": 2, "c": 0.5, "d": None}, {"b": 3, "a": 4, "c": 1.5, "d": {"e": "x"}}]
    alter(people, rename_columns={"who.a": "b", "who.b": "a", "list.a": "b", "list.b": "a"})
    people = [{"a": 2, "c": 0.5, "d": None, "b": None}, {"a": 4, "c": 1.5, "d": {"e": "x"}, "b": None}]
    alter(people, drop_columns=["who.b", "list.b"], add_columns={"who.b": "int64", "list.b": "int64"})
    t.append(rows(*people, {"a": 5, "c": 2.5, "d": {"e": "y"}, "b": 6})[2:])
    return t


def reshaped(server):
    """It was replaced and renamed, has comments, UUIDs and JSON, and one of its rows expired."""
    t = Table(server, "first name", sales(0, 1).schema)
    t.append(sales(0, 2))
    key = pa.field("key", pa.uuid(), False, {"comment": "Of the row"})
    schema = pa.schema([key, ("doc", pa.json_()), ("row", pa.int64())])
    properties = {"comment": "Über", "expire_where": "row < 0"}
    outcome = server.create(t.name, schema, properties=properties, replace=True)
    t.expect(outcome, "replace", schema.empty_table())
    t.expect(server.act("alter_table", table=t.name, rename_to="reshaped"), "rename", t.rows)
    t.name = "reshaped"
    t.append(pa.table([[bytes(16), b"\xff" * 16], ["null", '{"a": 1}'], [-1, 0]], schema))
    while (described := server.act("describe", table=t.name))["rows"] > 1:
        time.sleep(0.1)
    t.expect(described, "delete", t.rows[1:])
    return t


def learned(server):
    """It is clustered by AUTO, and has a summary of filters and learned files."""
    t = Table(server, "learned", sales(0, 1).schema, cluster_by="auto")
    t.append(sales(0, 3000))
    for where in ("k = 5", "row > 2900 AND region = 'north'", "region IS NULL"):
        server.get(t.name, where=where)
    t.optimize()
    return t


def indexed(server):
    """It has index files on a string and an integer, which cover a file with a deleted row."""
    t = Table(server, "indexed", sales(0, 1).schema)
    t.append(sales(0, 800))
    t.append(sales(800, 800))
    t.delete(7)
    t.act("alter_table", properties={"index_columns": ["note", "k"]})
    assert len(server.act("describe", table=t.name)["indexes"]) == 2
    return t


def requests(server):
    """Returns actions with request ids, whose stored digests must go on matching."""
    actions = [
        ["create_table", {"schema": encode_schema(sales(0, 1).schema), "cluster_by": "k"}],
        ["alter_table", {"add_columns": {"x": "int8"}, "rename_columns": {"note": "n"}}],
        ["truncate", {}],
        ["restore", {"version": 3}],
        ["update", {"set": {"k": "k + ?"}, "where": "row = ?", "params": [1, 2]}],
        ["delete", {"where": "k IN (?)", "params": [[1, 2]], "note": "tidy"}],
        ["optimize", {"full": True, "where": "k > 0", "max_bytes": 1000, "properties": {"layout": "zorder"}}],
        ["vacuum", {"retain_seconds": 3600}],
    ]
    for action, body in actions:
        body |= {"table": "requests", "request_id": action}
    actions.append(
        ["sql", {"statement": "DELETE FROM requests WHERE k = ?", "params": [1], "request_id": "sql"}]
    )
    for action, body in actions:
        server.act(action, **body)
    return actions


def transaction(server, *tables):
    begun = server.act("begin")
    for t in tables:
        for row in (2, 3):
            server.act("delete", table=t.name, where=f"row = {row}", **begun)
    versions = server.act("commit", **begun)["versions"]
    for t in tables:
        t.expect({"version": versions[t.name]}, "delete", t.rows.filter(~pc.field("row").isin([2, 3])))


def write_store(root, token):
    """Makes a store with the backup's tables. Its log has a checkpoint, entries of each kind, and a fence."""
    (root / "store").mkdir()
    with tempfile.TemporaryDirectory() as data:
        store = ["--store", str(root / "store")]
        restore = ["restore-backup", root / "backups", "--data", data, *store]
        subprocess.run([benchmarks.server.BINARY, *restore], check=True)
        for stop in (signal.SIGKILL, signal.SIGTERM):
            server = Server(Path(data), *store)
            server.client = flight.connect(server.url, middleware=[Bearer(token)])
            Table(server, "dropped", sales(0, 1).schema).append(sales(0, 1))
            server.act("drop_table", table="dropped")
            server.stop(stop)


def write(root):
    token = token_command(root / "data", "create", "fixture", "--admin", "*")
    server = Server(root / "data")
    server.client = flight.connect(server.url, middleware=[Bearer(token)])
    try:
        tables = [types(server), columns(server), checkpoint(server), conversions(server), fields(server)]
        tables += [reshaped(server), learned(server), indexed(server)]
        repeats = requests(server)
        Table(server, "dropped", sales(0, 1).schema).append(sales(0, 1))
        server.act("drop_table", table="dropped")
        server.stop()
        server.start()
        server.client = flight.connect(server.url, middleware=[Bearer(token)])
        transaction(server, *tables[1:3])
        backup = ["backup", root / "backups", "--server", server.url, "--token", token]
        subprocess.run([benchmarks.server.BINARY, *backup], check=True)
        histories = {t.name: server.act("history", table=t.name)["commits"] for t in tables}
        described = {t.name: server.act("describe", table=t.name) for t in tables}
    finally:
        server.stop(signal.SIGKILL)  # The last commit stays in Badger's log.

    write_store(root, token)
    expected = {"token": token, "tables": {}, "repeats": repeats}
    for t in tables:
        assert [c["operation"] for c in histories[t.name]] == [o for o, _ in t.versions.values()][::-1]
        settings = {key: described[t.name][key] for key in ("cluster_by", "partition_by", "properties")}
        expected["tables"][t.name] = {"history": histories[t.name], "settings": settings}
        if described[t.name]["cluster_by_auto"]:
            expected["tables"][t.name]["learned"] = described[t.name]["learned"]
        for version, (_, rows) in t.versions.items():
            with pa.ipc.new_stream(str(root / f"{t.name}.{version}.arrows"), rows.schema) as out:
                out.write_table(rows)
    expected["replay"] = {"table": tables[1].name, "version": 2, "request_id": "first", "note": "offset 30"}
    (root / "expected.json").write_text(json.dumps(expected, indent=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tools, tempfile.TemporaryDirectory() as root:
        benchmarks.server.BINARY = build(Path(tools))
        write(Path(root))
        with tarfile.open(sys.argv[1], "x:xz") as archive:
            archive.add(
                root, ".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )
