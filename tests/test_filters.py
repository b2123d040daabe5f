"""Random filters select the rows that DuckDB selects, whatever is skipped."""

import random

import duckdb
import pyarrow as pa
import pytest
import random_filters
from helpers import LAYOUTS, load, numbered

FILTERS = 300
KEYS = {
    "tree": ["n", "s", "f", "zoned"],
    "hilbert": ["date", "big", "category"],
    "zorder": ["amount", "single", "point"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_filters_agree_with_duckdb(server, name, layout):
    rng = random.Random(layout)
    # Tiny files have narrow bounds, so there is something to skip before OPTIMIZE too.
    parts, total = [], 0
    for count in [1, 1, 2, 2, 3, 3, 5, 10, 500, 500, 1000, 1000]:
        parts.append(numbered(random_filters.rows(rng, count), total))
        total += count
    load(server, name, *parts, cluster_by=KEYS[layout], layout=layout, target_file_bytes=8192)
    before = server.act("describe", table=name)["version"]
    after = server.act("optimize", table=name)["version"]

    db = duckdb.connect(config={"threads": 1})
    db.execute(f"SET TimeZone = '{random_filters.ZONE}'")
    db.from_arrow(pa.concat_tables(parts)).create("t")
    selective, skipped = 0, {before: 0, after: 0}
    for seed in range(FILTERS):
        f = random_filters.Filter(f"{layout} {seed}")
        want = db.sql(f"SELECT row FROM t WHERE {f.duckdb} ORDER BY row").to_arrow_table()["row"].to_pylist()
        selective += 0 < len(want) < total
        for version in (before, after):
            scan = {"where": f.where, "params": f.params, "version": version, "columns": ["row"]}
            for skipping in (True, False):
                got = sorted(server.get(name, skipping=skipping, **scan)["row"].to_pylist())
                assert got == want, (seed, scan, skipping)
            skipped[version] += server.act("explain", table=name, **scan)["rows_read"] < total
    assert selective > FILTERS / 2
    assert min(skipped.values()) > FILTERS / 20
