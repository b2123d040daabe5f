"""advise_clustering, layout_picture, and clustering_quality by row group."""

from statistics import mean
from xml.etree import ElementTree

import pyarrow as pa
import pytest

from benchmarks import sales

MANUAL = {"auto_optimize": False, "index_columns": "none"}
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def rows():
    return sales.rows(200_000)


@pytest.mark.parametrize("partition_by", [[], ["region"]])
def test_advice_finds_the_keys_and_predicts_what_they_read(server, name, rows, partition_by):
    server.create(name, rows.schema, partition_by=partition_by, properties=MANUAL)
    server.put(name, rows)
    advice = server.act("advise_clustering", table=name)
    assert (advice["filters"], advice["candidates"]) == (0, [])
    keys = sales.KEY_SETS["2keys"]
    filters = [sales.sql(terms) for kind in sales.filters(rows, keys, each=10).values() for terms in kind]
    filters.append("product_id = 7000")
    for where in filters:
        server.get(name, where=where, columns=[])

    advice = server.act("advise_clustering", table=name)
    best = advice["candidates"][0]
    assert advice["filters"] == len(filters)
    assert sorted(best["cluster_by"]) == sorted(keys)
    server.act("alter_table", table=name, cluster_by=best["cluster_by"])
    server.act("optimize", table=name, full=True)
    read = mean(server.act("explain", table=name, where=where)["rows_read"] for where in filters)
    assert best["predicted_share"] == pytest.approx(read / len(rows), rel=0.25)


def boxes(svg, kind):
    return ElementTree.fromstring(svg).findall(f".//{SVG}g[@class='{kind}']/{SVG}rect")


@pytest.mark.parametrize("columns", [None, ["order_date"], ["region", "discount"]])
def test_picture_marks_the_files_that_a_scan_reads(server, name, rows, columns):
    server.create(name, rows.schema, cluster_by=sales.KEY_SETS["2keys"], properties=MANUAL)
    server.put(name, rows)
    server.act("optimize", table=name, properties={"target_file_bytes": "256KiB"})
    where = "order_date BETWEEN '2025-01-01' AND '2025-02-01' AND customer_id < 9000"
    svg = server.act("layout_picture", table=name, columns=columns, where=where)["svg"]
    plan = server.act("explain", table=name, where=where)
    assert 0 < len(boxes(svg, "read")) == plan["files_read"] < plan["files_total"] / 4
    assert len(boxes(svg, "skipped")) == plan["files_total"] - plan["files_read"]
    assert len(boxes(svg, "filter")) == 1


def test_picture_keeps_text_as_text(server):
    name, column = "<script>&", '"/><a>'
    server.put(name, pa.table({column: ["\x00<b>", "]]>&amp;"], "x": [float("inf"), None]}))
    svg = server.act("layout_picture", table=name, columns=[column, "x"])["svg"]
    texts = [element.text for element in ElementTree.fromstring(svg).iter(f"{SVG}text")]
    assert {f"{name}, version 1", "]]>&amp;"} <= set(texts)
    assert any("/><a>" in text for text in texts)
    assert "NaN" not in svg and "Inf" not in svg


def test_picture_needs_one_or_two_columns(server, name, rows):
    server.create(name, rows.schema)
    assert boxes(server.act("layout_picture", table=name, columns=["amount"])["svg"], "skipped") == []
    for columns in ([], ["order_id", "region", "note"]):
        with pytest.raises(pa.ArrowInvalid, match="one or two columns"):
            server.act("layout_picture", table=name, columns=columns)


def test_quality_by_row_group_and_for_any_column(server, name, rows):
    server.create(name, rows.schema, cluster_by=["customer_id"], properties=MANUAL)
    server.put(name, rows)
    server.act("optimize", table=name)
    report = server.act(
        "clustering_quality", table=name, columns=["customer_id", "amount"], grain="row_group"
    )
    key, other = report["columns"]
    groups = server.act("explain", table=name)["row_groups_total"]
    assert key["num_files"] == groups > server.act("describe", table=name)["files"]
    assert key["avg_depth"] < 1.1
    assert other["avg_depth"] > groups / 10
