"""Requests and bytes of selective scans of a clustered table on S3.

A proxy in front of SeaweedFS counts them. They are means over 12 filters of each kind, on all columns.
"Cold" is the first scan after a start. "Footers cached" has `--cache 0`, and follows an `explain`. "Warm"
repeats a scan. "Needed" is the stored size of the row groups that statistics could not rule out. Each answer
is checked against DuckDB's.
"""

from statistics import mean

import duckdb

from benchmarks import sales, seaweed, tables
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.s3_proxy import Proxy, Traffic
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.workloads import Workload

COLD, FOOTERS, WARM = "Cold", "Footers cached", "Warm"


def count_scans(
    server: Server, proxy: Proxy, workload: Workload, filters: list[str]
) -> dict[str, dict[str, Traffic]]:
    """Returns the traffic by state of the caches, and by filter."""
    counts: dict[str, dict[str, Traffic]] = {COLD: {}, FOOTERS: {}, WARM: {}}
    rows = duckdb.from_arrow(workload.rows())
    answers = {where: digest(rows.filter(where).to_arrow_table()) for where in filters}

    def scan(state: str, where: str) -> None:
        # The commit log has requests of its own, at any time.
        with proxy.counting("/tables/") as counts[state][where]:
            found = server.get(TABLE, where=where)
        agree(f"flightd on S3, {where}", digest(found), answers[where])

    for where in filters:
        server.stop()
        server.start()
        scan(COLD, where)
        scan(WARM, where)
    tables.restart_without_cache(server)
    for where in filters:
        server.act("explain", table=TABLE, where=where)
        scan(FOOTERS, where)
    return counts


def means(traffic: list[Traffic]) -> tuple[float, float]:
    """Returns requests and MiB."""
    return mean(t.requests for t in traffic), mean(t.bytes for t in traffic) / 2**20


def measure(run: Run) -> None:
    if not seaweed.installed():
        raise RuntimeError("this part needs SeaweedFS: run `make bin/weed`")
    workload = Workload(run, "sales", run.rows)
    kinds = {kind: list(map(sales.sql, terms)) for kind, terms in workload.filters(run.pick(12, 1)).items()}
    filters = [where for of_kind in kinds.values() for where in of_kind]
    with (
        run.scratch() as objects,
        run.scratch() as data,
        seaweed.Seaweed(objects) as s3,
        Proxy(s3.port) as proxy,
        Server(data, "--store", s3.url("bench"), env=seaweed.environment(proxy.endpoint)) as server,
    ):
        # Only scans may reach the store while they are counted.
        tables.load(server, workload.rows(), workload.keys, publish_delta=False)
        tables.rebuild(server)
        needed = {w: server.act("explain", table=TABLE, where=w)["bytes_read"] / 2**20 for w in filters}
        counts = count_scans(server, proxy, workload, filters)
    for state, traffic in counts.items():
        requests, mib = means(list(traffic.values()))
        run.record(Figure(f"Requests per selective scan, {state.lower()}", requests, "requests"))
        run.record(Figure(f"Bytes per selective scan, {state.lower()}", mib, "MiB"))
        for kind, of_kind in kinds.items():
            requests, mib = means([traffic[where] for where in of_kind])
            least = mean(needed[where] for where in of_kind)
            run.detail(
                {"Caches": state, "Filter": kind, "Requests": requests, "MiB": mib, "MiB needed": least}
            )
