"""100 appends of 1%, each followed by OPTIMIZE: the rows rewritten, and the rows that scans then read.

The keys are date and customer. In the live feed, the table starts with 100 days and each append is the
next day. Properties are the defaults, but for `auto_optimize`, which is off so that every rewrite is
counted. A twin table gets the same rows. Only in every ninth round, it is optimized with
`incremental = false` and then with FULL, and `explain` compares the tables on 120 filters. The cost of
`incremental = false` is that round's rewrite, per row of one append.
"""

from statistics import mean

import pyarrow as pa

from benchmarks import sales, tables
from benchmarks.answers import digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.workloads import TWO_KEYS

TWIN = "twin"
FIRST_APPENDS = 100
# A step that no merge cycle of two or four rounds keeps in time with.
COMPARE_EVERY = 9
# The most rows rewritten per row appended, and the most read per row read after FULL.
TARGETS = {"shuffled": (5, 1.5), "live": (2.5, 1.25)}


def compare(run: Run, server: Server, rows: pa.Table, appended: int) -> dict[str, float]:
    filters = sales.filters(rows, TWO_KEYS, run.pick(40, 2), run.seed)
    rewritten = server.act("optimize", table=TWIN)["rows_rewritten"]
    whole = tables.percent_read(server, filters, table=TWIN)
    tables.rebuild(server, TWIN)
    full, ours = tables.percent_read(server, filters, table=TWIN), tables.percent_read(server, filters)
    return {
        "Read": mean(ours.values()) / mean(full.values()),
        **{f"Read, {kind}": ours[kind] / full[kind] for kind in filters},
        "Rewritten, not incremental": rewritten / appended,
        "Read, not incremental": mean(whole.values()) / mean(full.values()),
        "FULL reads (%)": mean(full.values()),
    }


def measure_feed(run: Run, server: Server, feed: str) -> None:
    size, rounds = run.upkeep_rows // FIRST_APPENDS, run.pick(100, 10)
    appends = [
        sales.rows(size, run.seed, i * size, today=i if feed == "live" else None)
        for i in range(FIRST_APPENDS + rounds)
    ]
    first = pa.concat_tables(appends[:FIRST_APPENDS])
    tables.load(server, first, TWO_KEYS)
    tables.load(server, first, TWO_KEYS, TWIN, incremental=False)
    tables.rebuild(server)
    rewritten, reads = 0, []
    for done, rows in enumerate(appends[FIRST_APPENDS:], start=1):
        server.put(TABLE, rows)
        server.put(TWIN, rows)
        rewritten += server.act("optimize", table=TABLE)["rows_rewritten"]
        if done % COMPARE_EVERY == 1:
            compared = compare(run, server, pa.concat_tables(appends[: FIRST_APPENDS + done]), size)
            run.detail(
                {"Feed": feed, "Round": done, "Rewritten so far": rewritten / (done * size), **compared}
            )
            reads.append(compared["Read"])
    tables.check(server, digest(pa.concat_tables(appends)))

    most_rewritten, most_read = TARGETS[feed]
    name = f"{feed} dates, from {first.num_rows:,} rows"
    run.record(
        Figure(f"Rewritten, {name}", rewritten, "rows", "appended", rounds * size, at_most=most_rewritten)
    )
    run.record(Figure(f"Read, {name}", mean(reads), "times FULL", at_most=most_read))


def measure(run: Run) -> None:
    for feed in TARGETS:
        with run.server() as server:
            measure_feed(run, server, feed)
