"""A random history of changes to struct fields, beside a model that knows each field by a key of its own."""

import copy
import itertools
import random
from dataclasses import dataclass, field

import pyarrow as pa
from delta_cases import delta_rs
from helpers import MANUAL, paused

from benchmarks.server import encode_schema

NAMES = "abcde"  # So few that names come back, and swap.
WIDER = {pa.int16(): pa.int32(), pa.int32(): pa.int64(), pa.int64(): pa.float64(), pa.float32(): pa.float64()}
KEYS = itertools.count()


@dataclass
class Node:
    """A field. Its kind is a flat type, "struct", "list" or "map", and the last two hold structs."""

    name: str
    kind: object
    fields: list = field(default_factory=list)
    key: int = field(default_factory=lambda: next(KEYS))

    def type(self):
        struct = pa.struct([(f.name, f.type()) for f in self.fields])
        nested = {"struct": struct, "list": pa.list_(struct), "map": pa.map_(pa.string(), struct)}
        return nested.get(self.kind, self.kind)

    def named(self, value):
        """Returns a value of the model as pyarrow has it."""

        def struct(value):
            return None if value is None else {f.name: f.named(value.get(f.key)) for f in self.fields}

        if value is None or not self.fields:
            return value
        if self.kind == "struct":
            return struct(value)
        return [struct(v) if self.kind == "list" else (f"k{i}", struct(v)) for i, v in enumerate(value)]

    def walk(self, path=()):
        """Yields the path of nodes to each field within."""
        for f in self.fields:
            yield (*path, f)
            yield from f.walk((*path, f))


def dotted(path):
    return ".".join(node.name for node in path)


def value_at(row, path):
    for node in path:
        row = None if row is None else row.get(node.key)
    return row


def by_id(rows):
    return sorted(rows.to_pylist(), key=lambda row: row["id"])


class History:
    def __init__(self, server, name, seed):
        self.server, self.name, self.random = server, name, random.Random(seed)
        self.id = Node("id", pa.int64())
        columns = [Node(kind[0], kind, self.new_fields(1)) for kind in ("struct", "list", "map")]
        self.root, self.rows, self.keys = Node("", "struct", [self.id, *columns]), {}, []
        self.ids, self.versions = itertools.count(), {}
        self.note(server.create(name, pa.schema(self.root.type()), properties=MANUAL))

    def new_fields(self, depth):
        return [self.new_field(name, depth) for name in self.random.sample(NAMES, self.random.randint(1, 3))]

    def new_field(self, name, depth):
        if depth > 0 and self.random.random() < 0.35:
            return Node(
                name, self.random.choice(["struct", "struct", "list", "map"]), self.new_fields(depth - 1)
            )
        return Node(name, self.random.choice([*WIDER, pa.int16(), pa.string()]))

    def new_value(self, node, around):
        def struct():
            return (
                None
                if self.random.random() < 0.1
                else {f.key: self.new_value(f, around) for f in node.fields}
            )

        if node.kind == "struct":
            return struct()
        if self.random.random() < 0.15:
            return None
        if node.fields:
            return [struct() for _ in range(self.random.randrange(3))]
        number = around + self.random.randrange(3)
        return str(number) if node.kind == pa.string() else number

    def new_rows(self):
        """Each field's values are close together, so that a file's bounds rule some out."""
        around = {f.key: self.random.randrange(20) for f in self.root.fields}
        rows = [{f.key: self.new_value(f, around[f.key]) for f in self.root.fields} for _ in range(4)]
        return {n: row | {self.id.key: n} for row, n in zip(rows, self.ids, strict=False)}

    def table(self, rows):
        return pa.Table.from_pylist(
            [self.root.named(row) for row in rows.values()], pa.schema(self.root.type())
        )

    def note(self, outcome):
        self.versions[outcome["version"]] = copy.deepcopy((self.root, self.rows, self.keys))

    def act(self, action, **body):
        self.note(self.server.act(action, table=self.name, **body))

    def fields(self):
        return [path for path in self.root.walk() if len(path) > 1]

    def leaves(self):
        """Returns the fields that filters can name."""
        return [p for p in self.fields() if not p[-1].fields and all(n.kind == "struct" for n in p[:-1])]

    def free_name(self, parent):
        return self.random.choice(
            [n for n in NAMES + "fghijklmnop" if n not in [f.name for f in parent.fields]][:2]
        )

    def grow(self):
        path = self.random.choice([p for p in self.root.walk() if p[-1].fields])
        path[-1].fields.append(self.new_field(self.free_name(path[-1]), 1))
        return (*path, path[-1].fields[-1])

    def append(self, **options):
        rows = self.new_rows()
        self.rows |= rows
        self.note(self.server.put(self.name, self.table(rows), **options))

    def append_new_field(self):
        self.grow()
        self.append(add_columns=True)

    def add(self):
        path = self.grow()
        self.act("alter_table", add_columns=encode_schema(pa.schema({dotted(path): path[-1].type()})))

    def drop(self):
        free = [p for p in self.fields() if len(p[-2].fields) > 1 and p[-1].key not in self.keys]
        if free:
            path = self.random.choice(free)
            path[-2].fields.remove(path[-1])
            again = {}
            if not path[-1].fields and self.random.random() < 0.5:
                path[-2].fields.append(Node(path[-1].name, path[-1].kind))
                again = {"add_columns": encode_schema(pa.schema({dotted(path): path[-1].kind}))}
            self.act("alter_table", drop_columns=[dotted(path)], **again)

    def rename(self):
        path = self.random.choice(self.fields())
        one, other = path[-1], self.random.choice(path[-2].fields)
        if other is one:
            renames = {dotted(path): self.free_name(path[-2])}
            (one.name,) = renames.values()
        else:
            renames = {dotted(path): other.name, dotted((*path[:-1], other)): one.name}
            one.name, other.name = other.name, one.name
        self.act("alter_table", rename_columns=renames)

    def widen(self):
        if narrow := [p for p in self.fields() if p[-1].kind in WIDER]:
            path = self.random.choice(narrow)
            path[-1].kind = WIDER[path[-1].kind]
            self.act("alter_table", widen_columns={dotted(path): str(path[-1].kind)})

    def append_across_a_change(self):
        """The transaction's files are written before the change, and committed after it."""
        begun, rows = self.server.act("begin"), self.new_rows()
        self.server.put(self.name, self.table(rows), **begun)
        self.random.choice([self.add, self.rename, self.widen, self.append_new_field])()
        self.rows |= rows
        self.note({"version": self.server.act("commit", **begun)["versions"][self.name]})

    def update(self):
        if self.leaves() and self.rows:
            path, n = self.random.choice(self.leaves()), self.random.choice(list(self.rows))
            struct, value = self.rows[n], "7" if path[-1].kind == pa.string() else 7
            for node in path[:-1]:
                struct[node.key] = struct.get(node.key) or {}
                struct = struct[node.key]
            struct[path[-1].key] = value
            self.act("update", set={dotted(path): "?"}, where=f"id = {n}", params=[value])

    def cluster(self):
        if self.leaves():
            path = self.random.choice(self.leaves())
            self.keys = [node.key for node in path]
            self.act("alter_table", cluster_by=[dotted(path)])

    def optimize(self):
        self.act("optimize", **self.random.choice([{}, {"full": True}, {"purge": True}, {"purge": True}]))

    def restore(self):
        version = self.random.choice(list(self.versions)[-8:])
        self.root, self.rows, self.keys = copy.deepcopy(self.versions[version])
        self.act("restore", version=version)

    def read_log(self, location, where):
        """The log may have been stopped, and the background may still be deleting its earlier files."""
        with paused(self.server):
            return delta_rs(location, where)

    def check(self):
        want, got = self.table(self.rows), self.server.get(self.name)
        assert (got.schema, by_id(got)) == (want.schema, by_id(want))
        described = self.server.act("describe", table=self.name)
        assert described["cluster_by"] == [
            dotted(p) for p in self.leaves() if [n.key for n in p] == self.keys
        ]
        location = described["delta_location"]
        if location:
            assert by_id(self.read_log(location, "true")) == by_id(want)
        else:
            assert "optimize with purge" in described["delta_reason"]
        for path in self.random.sample(self.leaves(), min(2, len(self.leaves()))):
            self.check_leaf(path, location)

    def check_leaf(self, path, location):
        name, values = dotted(path), {n: value_at(row, path) for n, row in self.rows.items()}
        value = self.random.choice([None, *values.values()])
        where = f"{name} IS NULL" if value is None else f"{name} = {value!r}"
        want = [{"id": n, name: v} for n, v in sorted(values.items()) if v == value]
        for skipping in (True, False):
            assert (
                by_id(self.server.get(self.name, columns=["id", name], where=where, skipping=skipping))
                == want
            )
        if location:
            assert sorted(self.read_log(location, where)["id"].to_pylist()) == [row["id"] for row in want]
        known = [v for v in values.values() if v is not None]
        summary = self.server.select(
            f"SELECT count({name}) AS n, max({name}) AS top FROM {self.name}"
        ).read_all()
        assert summary.to_pylist() == [{"n": len(known), "top": max(known, default=None)}]

    def check_past(self):
        """Each version reads as it was. The feed gives each of them again, in the fields of the last."""
        changes = self.server.get(self.name, changes_after=0).to_pylist()
        for version, (root, rows, _) in self.versions.items():
            assert by_id(self.server.get(self.name, version=version)) == [
                root.named(rows[n]) for n in sorted(rows)
            ]
        for change in changes:
            kind, version, _ = (
                change.pop(f"_{own}") for own in ("change_type", "commit_version", "commit_timestamp")
            )
            _, rows, _ = self.versions[version - (kind in ("delete", "update_preimage"))]
            assert change == self.root.named(rows[change["id"]]), (kind, version)

    def run(self, steps):
        changes = [
            self.add,
            self.drop,
            self.drop,
            self.rename,
            self.rename,
            self.widen,
            self.cluster,
            self.restore,
        ]
        writes = [
            self.append,
            self.append,
            self.append_new_field,
            self.append_across_a_change,
            self.update,
            self.optimize,
        ]
        for _ in range(steps):
            self.random.choice(changes + writes)()
            self.check()
        self.check_past()
