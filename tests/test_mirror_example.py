"""The example that mirrors a source, and feeds a table from the mirror's changes."""

import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import flightd
import pytest

SCRIPT = Path(__file__).parents[1] / "clients" / "python-example" / "mirror.py"
example = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def revenue(log):
    latest = {(event["shop"], event["id"]): event for events in log for event in events}
    totals = Counter()
    for event in latest.values():
        totals[event["shop"]] += event["cents"] * (event["op"] != "d")
    return dict(totals)


def test_the_script(server):
    lines = subprocess.check_output([sys.executable, SCRIPT, server.url], text=True).splitlines()
    assert {shop: int(cents) for shop, cents in map(str.split, lines)} == revenue(example.source_log(5))


def test_repeats_and_crashes_count_nothing_twice(db, monkeypatch):
    def crash(*_, **__):
        raise KeyboardInterrupt

    log = list(example.source_log(3))
    example.create_tables(db)
    for events in log:
        example.mirror(db, events)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(flightd.Table, "upsert", crash)  # The revenue is written, and the offset is not.
            example.update_revenue(db)
        for _ in range(2):
            example.update_revenue(db)
            example.mirror(db, events)
    rows = db.table("shop_revenue").scan().to_arrow().to_pylist()
    assert {row["shop"]: row["cents"] for row in rows} == revenue(log)
    for table in example.TABLES:
        db.table(table).drop()
