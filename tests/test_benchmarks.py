import itertools
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from benchmarks import report, sales
from benchmarks.answers import WrongAnswer, agree, combine, digest
from benchmarks.engines import delta
from benchmarks.figures import Figure, Result
from benchmarks.parts import OPTIONAL, PARTS
from benchmarks.run import Run
from benchmarks.timing import take_turns
from benchmarks.workloads import Workload, flatten, unseen_filters

ENVIRONMENT = {"hardware": "a machine", "versions": "some versions", "commit": "abc", "date": "2025-01-01"}


def test_quick_run_checks_the_answers_of_every_part(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--quick", "--out", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parent.parent, check=True)

    assert {result.part for result in report.load(tmp_path) if result.figures} == set(PARTS) - OPTIONAL
    page = (tmp_path / "report.md").read_text()
    assert "| met |" not in page and "missed" not in page
    for chart in ("speed.svg", "scans-seed1.svg", "upkeep-seed1.svg"):
        assert f"({chart})" in page and (tmp_path / chart).exists()


def test_digest_ignores_order_chunks_and_string_flavour():
    rows = sales.rows(100)
    views = rows.set_column(7, "note", rows["note"].cast(pa.string_view()))
    assert digest(views) == digest(rows.sort_by("amount")) == combine([digest(rows[:30]), digest(rows[30:])])


@pytest.mark.parametrize("column", range(8))
def test_digest_tells_values_in_the_wrong_rows(column):
    rows = sales.rows(100)
    moved = rows.set_column(column, rows.field(column), rows.column(column).take(list(range(99, -1, -1))))
    with pytest.raises(WrongAnswer):
        agree("rows", digest(moved), digest(rows))


def test_a_timed_filter_is_new_even_where_kinds_overlap(tmp_path):
    workload = Workload(Run(True, 1, 2000, 100, "", tmp_path, tmp_path, None), "sales", 2000, "date_region")
    warm_up, timed = (
        [sales.sql(t) for t in flatten(filters)] for filters in unseen_filters(workload, 12, 24)
    )
    assert len(set(timed)) == len(timed) > 24
    assert warm_up and not set(warm_up) & set(timed)


def test_delta_rs_keeps_dictionaries_only_where_values_repeat():
    columns = delta.column_properties(sales.rows(20_000))
    assert {name: column.encoding for name, column in columns.items()} == {
        **dict.fromkeys(["order_id", "customer_id", "product_id", "amount"], "DELTA_BINARY_PACKED"),
        "discount": None,
        "note": "DELTA_LENGTH_BYTE_ARRAY",
    }


def save(folder, part, seed=1, **measured):
    Result(part, "Method.", "command", seed, 1000, False, ENVIRONMENT, **measured).save(folder)


def test_report_judges_each_figure(tmp_path):
    save(tmp_path, "changes", figures=[Figure("Delete", 10, "ms", "peer", 150, at_least=20, speedup=True)])
    save(tmp_path, "memory", figures=[Figure("Peak", 300, "MiB", at_most=320)])
    page = report.write(tmp_path).read_text()
    assert "| Delete | 10 ms | peer: 150 ms | 15x as fast | ≥ 20x | **missed** |" in page
    assert "| Peak | 300 MiB |  |  | ≤ 320 MiB | met |" in page
    assert "1 of 2 targets are met." in page


def test_report_takes_delta_from_spark_only_for_the_same_rows(tmp_path):
    for seed in (1, 2):
        save(tmp_path, "layout", seed, figures=[Figure("Read", 4, "%", at_most=0.9, delta_keys="2keys")])
    save(tmp_path, "spark", details=[{"Percent read": "2keys", "point": 5, "range": 6, "box": 1}])
    page = report.write(tmp_path).read_text()
    assert "| Delta on Spark: 4 % | 1x | ≤ 0.9x | **missed** |" in page
    assert "| Delta 3.3.2 (recorded): 8.13 % | 0.492x | ≤ 0.9x | met |" in page


def test_report_opens_with_each_kind_of_work_and_its_losses(tmp_path):
    def scan(case, size, peer, theirs):
        return Figure("Scan", 10, "ms", peer, theirs, speedup=True).in_summary("Scans", case, size)

    scans = [scan("a", "large", "P", 80), scan("b", "large", "P", 5), scan("c", "real", "Q", 9)]
    save(tmp_path, "scans", figures=scans, failures=["d: an error"])
    save(tmp_path, "commits", figures=[Figure("Rate", 30, "commits/s", "Q", 10).in_summary("Commits", "e")])
    opening = report.write(tmp_path).read_text().split("\n## ")[0]
    assert "| Scans | 10 ms | 2.00x P |  | **0.90x** Q | **0.50x** b |" in opening
    assert "| Commits | 30 commits/s | 3.00x Q |  |  | 3.00x e |" in opening
    assert "Failed, in whole or in part: scans." in opening


def test_a_failed_step_is_noted_and_the_part_goes_on(tmp_path):
    run = Run(True, 1, 2000, 100, "", tmp_path, tmp_path, Result("scans", "", "", 1, 2000, True, ENVIRONMENT))
    with run.step("sales"):
        agree("rows", 1, 2)
    assert run.result.failures == ["sales: WrongAnswer('rows: got 1, expected 2')"]


def test_only_a_peer_that_is_far_behind_stops_early():
    seconds, calls = {"flightd": 9, "best": 1, "close": 1.4, "far": 2, "kept": 5}, []
    trials = {name: lambda name=name: calls.append(name) or seconds[name] for name in seconds}
    assert take_turns(3, trials, keep=["kept"]) == seconds
    assert [calls.count(name) for name in seconds] == [3, 3, 3, 1, 3]


def test_no_engine_always_follows_the_same_one():
    calls = []
    take_turns(30, {name: lambda name=name: calls.append(name) or 1 for name in "abc"})
    assert {pair for pair in itertools.pairwise(calls) if pair[1] == "a"} >= {("b", "a"), ("c", "a")}
