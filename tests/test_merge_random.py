"""Seeded random merges give what DuckDB's MERGE does, also with a source that is larger than memory."""

import random
from collections import Counter

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from helpers import MANUAL

from benchmarks.server import Server
from benchmarks.tables import peak_mib

SCHEMA = pa.schema([("shop", pa.string()), ("id", pa.int32()), ("n", pa.int64()), ("text", pa.string())])
TESTS = {
    "s": ["s.op = 'd'", "s.n > 40", "s.text IS NULL", "op <> 'u'"],
    "t": ["t.n < 30", "t.text LIKE 'x%'", "t.id BETWEEN 5 AND 9"],
    "both": ["s.n > t.n", "s.text IS DISTINCT FROM t.text", "s.n + t.n < 90 OR s.op = 'i'"],
}
KINDS = {
    "MATCHED": (
        TESTS["s"] + TESTS["t"] + TESTS["both"],
        [
            "DELETE",
            "DO NOTHING",
            "UPDATE SET shop = s.shop, id = s.id, n = s.n, text = s.text",
            "UPDATE SET n = t.n + s.n",
            "UPDATE SET text = coalesce(s.text, t.text) || s.op, id = t.id + 1",
        ],
    ),
    "NOT MATCHED": (
        TESTS["s"],
        ["INSERT VALUES (s.shop, s.id, s.n, s.text)", "INSERT (id, shop, n) VALUES (s.id, s.shop, -s.n)"],
    ),
    "NOT MATCHED BY SOURCE": (TESTS["t"], ["DELETE", "UPDATE SET n = t.n - 1, text = NULL", "DO NOTHING"]),
}


def random_rows(rng, count):
    def maybe(value):
        return None if rng.random() < 0.1 else value

    return [
        {
            "shop": maybe(rng.choice("ab")),
            "id": maybe(rng.randrange(25)),
            "n": maybe(rng.randrange(100)),
            "text": maybe(rng.choice(["", "x", "xy", "z" * 80])),
        }
        for _ in range(count)
    ]


def random_clauses(rng):
    clauses = []
    for kind in rng.sample(list(KINDS), rng.randint(1, 3)):
        tests, actions = KINDS[kind]
        conditions = [f" AND ({test})" for test in rng.sample(tests, rng.randint(1, 2))]
        conditions += [""] * (rng.random() < (0.15 if "SOURCE" in kind else 0.6))
        clauses += [f"WHEN {kind}{condition} THEN {rng.choice(actions)}" for condition in conditions]
    return " ".join(clauses)


def with_stars(clauses):
    return clauses.replace(KINDS["MATCHED"][1][2], "UPDATE SET *").replace(
        KINDS["NOT MATCHED"][1][0], "INSERT *"
    )


def counted(rows):
    return Counter(tuple(row.values()) for row in rows.to_pylist())


@pytest.mark.parametrize("seed", range(3))
def test_random_merges_agree_with_duckdb(server, db, name, seed):
    rng, duck = random.Random(seed), duckdb.connect(config={"threads": 1})
    server.create(name, SCHEMA, cluster_by=["id"], partition_by=["shop"][: seed % 2], properties=MANUAL)
    duck.from_arrow(SCHEMA.empty_table()).create("target")
    for step in range(25):
        more = pa.Table.from_pylist(random_rows(rng, 8), SCHEMA)
        server.put(name, more)
        duck.from_arrow(more).insert_into("target")

        keys, nulls_match, clauses = (
            rng.choice([["id"], ["shop", "id"]]),
            rng.random() < 0.5,
            random_clauses(rng),
        )
        rows = random_rows(rng, rng.choice([1, 10, 60]))
        events = pa.Table.from_pylist(rows, SCHEMA).append_column("op", [[rng.choice("iud") for _ in rows]])
        events = events.append_column("lsn", [rng.sample(range(100), len(rows))])
        duck.register("events", events)
        unmatchable = "false" if nulls_match else " OR ".join(f"{key} IS NULL" for key in keys)
        latest = f"row_number() OVER (PARTITION BY {', '.join(keys)} ORDER BY lsn DESC) = 1 OR {unmatchable}"
        on = " AND ".join(f"t.{k} {'IS NOT DISTINCT FROM' if nulls_match else '='} s.{k}" for k in keys)
        using = f"(FROM events QUALIFY {latest}) s ON {on} {clauses}"
        actions = Counter(
            duck.execute(f"MERGE INTO target t USING {using} RETURNING merge_action").fetchall()
        )

        before = server.act("describe", table=name)["version"]
        with db.transaction() as tx:
            table = tx.table(name) if step % 2 else db.table(name)
            outcome = table.merge(
                events, keys, with_stars(clauses), latest_by="lsn", null_keys_match=nulls_match
            )
            if step % 3 == 0:
                db.table(name).optimize()
        assert counted(server.get(name)) == counted(duck.table("target").to_arrow_table()), using
        counts = [actions[action,] for action in ("INSERT", "UPDATE", "DELETE")]
        assert [outcome.inserted, outcome.updated, outcome.deleted] == counts, using
        kinds = Counter(server.get(name, changes_after=before)["_change_type"].to_pylist())
        assert [kinds["insert"], kinds["update_postimage"], kinds["delete"]] == counts, using
        assert kinds["update_preimage"] == outcome.updated


def test_a_source_larger_than_memory_is_merged_within_it(tmp_path):
    count, memory_mib = 200_000, 128
    ids = np.random.default_rng(1).permutation(count)
    text = pa.repeat("x" * 800, count // 20)
    events = pa.table({"id": ids, "n": ids * 2, "text": pa.chunked_array([text] * 20)})
    assert events.nbytes > memory_mib << 20
    clauses = (
        "WHEN MATCHED AND s.n < 1000 THEN DELETE WHEN MATCHED THEN UPDATE SET * "
        "WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = -1"
    )
    with Server(tmp_path, "--memory", f"{memory_mib}MiB") as server:
        old = np.arange(0, 2 * count, 2)
        server.create("t", events.schema.append(pa.field("kept", pa.int64())), properties=MANUAL)
        server.put("t", pa.table({"id": old, "kept": old + 1}))
        outcome = server.put("t", events, 2000, mode="merge", on="id", clauses=clauses, expected_rows=count)
        assert (outcome["inserted"], outcome["updated"], outcome["deleted"]) == (count / 2, count - 250, 250)
        assert peak_mib(server) <= 1.25 * memory_mib
        for where, rows in {
            "n = id * 2 AND kept = id + 1 AND text > ''": count / 2 - 250,
            "n = id * 2 AND kept IS NULL AND text > ''": count / 2,
            f"n = -1 AND kept = id + 1 AND id >= {count}": count / 2,
        }.items():
            assert len(server.get("t", columns=["id"], where=where)) == rows
