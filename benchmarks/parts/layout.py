"""Rows that cannot be skipped at about 128 files, beside Delta Lake's liquid clustering.

Shares come from `explain`, as the mean over point, range and box filters, 40 of each. Delta skips whole
files. "Rows decoded" counts what flightd reads after it has skipped row groups too. `auto_optimize` is off.
"""

from statistics import mean

from benchmarks import sales, tables
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.workloads import Workload

FILES = 128
TREE_TARGETS = {"date_region": 0.5, "2keys": 0.9, "3keys": 0.9, "4keys": 0.9}


def cut(server: Server, layout: str, wanted: int) -> int:
    """Rebuilds the table as close to `wanted` files as three tries get. Returns how many it has."""
    file_bytes = server.act("describe", table=TABLE)["bytes"] // wanted
    for _ in range(3):
        files: int = tables.rebuild(server, layout=layout, target_file_bytes=file_bytes)["files_added"]
        if abs(files - wanted) <= max(wanted * 0.03, 2):
            break
        file_bytes = file_bytes * files // wanted
    return files


def measure_layout(run: Run, server: Server, workload: Workload, layout: str) -> None:
    files, key_set = cut(server, layout, run.pick(FILES, 8)), workload.key_set
    filters = workload.filters(run.pick(40, 2))
    for title, count, limit in (
        ("Rows in files read", "rows_in_files_read", TREE_TARGETS.get(key_set) if layout == "tree" else 1.1),
        ("Rows decoded", "rows_read", 0.5 if layout == "tree" else None),
    ):
        name, percent = f"{title}, {layout}, {key_set}", tables.percent_read(server, filters, count)
        run.record(Figure(name, mean(percent.values()), "%", at_most=limit, delta_keys=key_set))
        run.detail({"Percent": name, "Files": files, **percent})


def measure(run: Run) -> None:
    for key_set in sales.KEY_SETS:
        workload = Workload(run, "sales", run.rows, key_set)
        with run.server() as server:
            tables.load(server, workload.rows(), workload.keys)
            for layout in ("tree", "hilbert"):
                measure_layout(run, server, workload, layout)
            tables.check(server, workload.digest())
