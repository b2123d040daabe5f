"""CLUSTER BY AUTO beside the best plain tree, on filters that it has not seen, and what learning costs.

A table serves 500 filters of a mix, and is rebuilt under AUTO. It is then measured on 200 filters of another
seed. The plain tree is the one that reads the fewest rows on those 200, of the three sets of keys that
`advise_clustering` ranks first for any mix of the table. Times are means of whole scans, with a warm cache.
Indexes are off.

The live feed starts with 100 days and gets 100 more, each followed by 40 filters of `dashboards` and by
OPTIMIZE. A twin gets the same rows and filters, and is rebuilt every ninth day for comparison. Last, a
fitted table with background work on goes on with its mix, and then gets another. These have a fifth of the
rows. The cost of recording is `recording_seconds_total` beside all of the server's CPU time,
under point scans. It is elapsed time, so a busy machine overstates it.
"""

import itertools
import re
import time
import urllib.request
from collections.abc import Callable, Iterable
from statistics import mean

import duckdb
import pyarrow as pa

from benchmarks import mixes, sales, tables
from benchmarks.answers import digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import seconds
from benchmarks.workloads import Workload, real

TWIN = "twin"
# The most rows read and the most time, beside the best plain tree.
TARGETS = {
    "dashboards": (1 / 3, 0.5),
    "five_columns": (1 / 3, 0.5),
    "lopsided": (0.65, None),
    "even": (1.1, None),
}
FIRST_DAYS = 100
COMPARE_EVERY = 9


def drawn(rows: pa.Table, mix: str, count: int, seed: int) -> list[str]:
    sampled = min(100 * count, 20_000)
    return [sales.sql(terms) for terms in mixes.filters(rows, mix, count, seed, sampled)]


def load(server: Server, table: str, rows: pa.Table) -> None:
    tables.load(server, rows, "auto", table, index_columns="none")


def teach(server: Server, table: str, filters: Iterable[str]) -> None:
    """A scan's filter is recorded however few rows it asks for."""
    for where in filters:
        server.get(table, where=where, limit=1)


def percent_read(server: Server, table: str, filters: list[str]) -> float:
    plans = [server.act("explain", table=table, where=where) for where in filters]
    return float(mean(100 * plan["rows_read"] / plan["rows_total"] for plan in plans))


def cost(server: Server, filters: list[str]) -> tuple[float, float]:
    """Returns the percent of rows read, and the milliseconds of a scan."""
    tables.warm(server)
    for where in filters:
        server.get(TABLE, where=where)
    took = mean(seconds(server.get, TABLE, where=where) for where in filters)
    return percent_read(server, TABLE, filters), 1000 * took


def beside_plain_trees(run: Run, rows: pa.Table, names: list[str]) -> None:
    unseen = {mix: drawn(rows, mix, run.pick(200, 5), run.seed + 1) for mix in names}
    ours, chosen, candidates = {}, {}, set()
    with run.server() as server:
        for mix in names:
            server.act("sql", statement=f"DROP TABLE IF EXISTS {TABLE}")
            load(server, TABLE, rows)
            teach(server, TABLE, drawn(rows, mix, run.pick(500, 20), run.seed))
            advised = server.act("advise_clustering", table=TABLE)["candidates"][: run.pick(3, 1)]
            candidates |= {tuple(sorted(candidate["cluster_by"])) for candidate in advised}
            tables.rebuild(server)
            chosen[mix] = server.act("describe", table=TABLE)["cluster_by"]
            ours[mix] = cost(server, unseen[mix])
            for where in unseen[mix][: run.pick(5, 2)]:
                expected = duckdb.from_arrow(rows).filter(where).to_arrow_table().cast(rows.schema)
                tables.check(server, digest(expected), where=where)

        best: dict[str, tuple[float, float, tuple[str, ...]]] = {}
        for keys in sorted(candidates):
            server.act("alter_table", table=TABLE, cluster_by=keys)
            tables.rebuild(server)
            for mix in names:
                read = percent_read(server, TABLE, unseen[mix])
                if mix not in best or read < best[mix][0]:
                    best[mix] = read, 0, keys
        for keys in sorted({keys for _, _, keys in best.values()}):
            server.act("alter_table", table=TABLE, cluster_by=keys)
            tables.rebuild(server)
            best |= {mix: (*cost(server, unseen[mix]), keys) for mix in names if best[mix][2] == keys}

    for mix in names:
        (read, took), (plain_read, plain_took, keys) = ours[mix], best[mix]
        most_read, most_time = TARGETS.get(mix, (None, None))
        run.record(Figure(f"Rows read, {mix}", read, "%", "best plain tree", plain_read, at_most=most_read))
        run.record(Figure(f"Scan time, {mix}", took, "ms", "best plain tree", plain_took, at_most=most_time))
        run.detail({"Mix": mix, "AUTO chose": ", ".join(chosen[mix]), "Best plain keys": ", ".join(keys)})


def live_feed(run: Run) -> None:
    size, days = run.upkeep_rows // FIRST_DAYS, run.pick(100, 2)
    appends = [sales.rows(size, run.seed, day * size, today=day) for day in range(FIRST_DAYS + days)]
    rewritten, reads = 0, []
    with run.server() as server:
        rows = pa.concat_tables(appends[:FIRST_DAYS])
        for table in TABLE, TWIN:
            load(server, table, rows)
            teach(server, table, drawn(rows, "dashboards", run.pick(500, 20), run.seed))
        tables.rebuild(server)
        for day, new in enumerate(appends[FIRST_DAYS:], start=1):
            rows = pa.concat_tables([rows, new])
            filters = drawn(rows, "dashboards", run.pick(40, 5), run.seed + 1 + day)
            for table in TABLE, TWIN:
                server.put(table, new)
                teach(server, table, filters)
            rewritten += server.act("optimize", table=TABLE)["rows_rewritten"]
            if day % COMPARE_EVERY == 1:
                tables.rebuild(server, TWIN)
                unseen = drawn(rows, "dashboards", run.pick(200, 5), run.seed + 1)
                reads.append(percent_read(server, TABLE, unseen) / percent_read(server, TWIN, unseen))
        tables.check(server, digest(rows))
    run.record(Figure("Rewritten, live feed", rewritten, "rows", "appended", days * size, at_most=4))
    run.record(Figure("Rows read, live feed", mean(reads), "times a fresh fit", at_most=1.5))
    run.record(Figure("Rows read, live feed, worst day", max(reads), "times a fresh fit"))


def serve(server: Server, filters: list[str], duration: float) -> int:
    """Scans for some seconds. Returns the rows that were rewritten meanwhile."""

    def files() -> dict[str, int]:
        return {file["path"]: file["rows"] for file in server.act("files", table=TABLE)["files"]}

    first, seen, endless = files(), files(), itertools.cycle(filters)
    deadline = time.monotonic() + duration
    while time.monotonic() < deadline:
        for where in itertools.islice(endless, 50):
            server.get(TABLE, where=where)
        seen |= files()
    return sum(rows for path, rows in seen.items() if path not in first)


def changing_mix(run: Run) -> None:
    rows = sales.rows(run.upkeep_rows, run.seed)
    old, new = (drawn(rows, mix, run.pick(5000, 20), run.seed) for mix in ("lopsided", "dashboards"))
    unseen = drawn(rows, "dashboards", run.pick(200, 5), run.seed + 1)

    def counters() -> list[float]:
        [url] = re.findall(r"http://\S+/metrics", (folder / "log").read_text())
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            text = page.read().decode()
        names = "flightd_recording_seconds_total", "process_cpu_seconds_total"
        return [float(re.findall(rf"^{name} (\S+)", text, re.MULTILINE)[0]) for name in names]

    with (
        run.scratch() as folder,
        (folder / "log").open("w") as log,
        Server(folder / "data", "--metrics-listen", "127.0.0.1:0", log=log) as server,
    ):
        for table, filters in (TABLE, old), (TWIN, new):
            load(server, table, rows)
            teach(server, table, filters[:500])
            tables.rebuild(server, table)
        fresh, stale = percent_read(server, TWIN, unseen), percent_read(server, TABLE, unseen)
        server.act("alter_table", table=TABLE, properties={"auto_optimize": None})

        before = counters()
        steady = serve(server, old, run.pick(15, 0.2))
        recording, cpu = (end - start for start, end in zip(before, counters(), strict=True))
        changed = serve(server, new, run.pick(25, 0.2))
        fitted = percent_read(server, TABLE, unseen)
        tables.check(server, digest(rows))
    run.record(Figure("Recording", 100 * recording / max(cpu, 0.01), "% of the CPU of scans", at_most=2))
    run.record(Figure("Rewritten, the mix never changes", steady / rows.num_rows, "tables", at_most=0))
    run.record(Figure("Rewritten, the mix changes once", changed / rows.num_rows, "tables", at_most=2))
    run.record(Figure("Rows read, as the mix changes", stale, "%", "a fresh fit", fresh))
    run.record(Figure("Rows read, 25 s later", fitted, "%", "a fresh fit", fresh, at_most=1.5))


def measure(run: Run) -> None:
    steps: dict[str, Callable[[], None]] = {
        "sales": lambda: beside_plain_trees(
            run, Workload(run, "sales", run.rows).rows(), run.pick(list(TARGETS), ["dashboards"])
        ),
        "lineitem": lambda: beside_plain_trees(
            run, Workload(run, "lineitem", run.rows // 5).rows(), ["lineitem"]
        ),
        "flights": lambda: beside_plain_trees(run, real(run).rows(), ["flights"]),
        "live": lambda: live_feed(run),
        "changing": lambda: changing_mix(run),
    }
    for name, step in steps.items():
        if re.search(run.only, name) and not (run.quick and name == "lineitem"):
            step()
