"""The real process stays within --memory, with crowds of clients and with values of uneven size."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.flight as flight
import pytest
from adbc_driver_flightsql import dbapi

from benchmarks import uneven
from benchmarks.server import Server
from benchmarks.tables import peak_mib

CLIENTS = 16
MEMORY_MIB = 256

pytestmark = pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs /proc")


@pytest.fixture
def small(tmp_path):
    """A server that must stay within its memory until the test ends."""
    with Server(tmp_path, "--memory", f"{MEMORY_MIB}MiB") as server:
        yield server
        assert peak_mib(server) <= 1.25 * MEMORY_MIB


def test_a_crowd_with_large_batches_stays_within_memory(tmp_path):
    rows = pa.table({"n": pa.repeat(7, 3 << 20)})

    def upload_and_scan(url):
        with flight.connect(url, generic_options=[("grpc.use_local_subchannel_pool", 1)]) as client:
            writer, _ = client.do_put(flight.FlightDescriptor.for_path("t"), rows.schema)
            with writer:
                writer.write_table(rows)
            ticket = flight.Ticket(f'{{"table": "t", "limit": {len(rows)}}}'.encode())
            return sum(len(chunk.data) for chunk in client.do_get(ticket))

    with Server(tmp_path, "--memory", f"{MEMORY_MIB}MiB") as server, ThreadPoolExecutor(CLIENTS) as pool:
        server.create("t", rows.schema, properties={"auto_optimize": False})
        assert list(pool.map(upload_and_scan, [server.url] * CLIENTS)) == [len(rows)] * CLIENTS
        assert server.act("describe", table="t")["rows"] == CLIENTS * len(rows)
        assert peak_mib(server) <= MEMORY_MIB


def test_slow_readers_of_one_large_column_take_turns(small):
    uneven.load(small, uneven.rows([50_000] * 800, seed=1, repeated=True))
    small.act("optimize", table="t", full=True)
    assert uneven.read_slowly(small, 24, 0.01) == {800 * 50_000}


@pytest.mark.parametrize("order", uneven.ORDERS)
def test_uneven_values_are_appended_updated_optimized_and_scanned(small, order):
    sizes = uneven.arrange({10: 9000, 50_000: 200, 2_000_000: 3, 10_000_000: 1}, order, seed=1)
    uneven.load(small, uneven.rows(sizes, seed=1))
    small.act("update", table="t", where="true", set={"text": "text || 'z' || text"})
    small.act("optimize", table="t", full=True)
    rows = small.get("t", columns=["id", "text"]).sort_by("id")
    assert pc.binary_length(rows["text"]).to_pylist() == [2 * size + 1 for size in sizes]


@pytest.mark.parametrize(
    ("statement", "marks", "size"),
    [
        ("UPDATE t SET text = ? WHERE true", 1, 100_000),
        ("UPDATE t SET text = coalesce(NULL, text || ?) WHERE true", 1, 100_100),
        (f"UPDATE t SET text = {' || '.join(['text'] * 500)} WHERE id < 500", 0, None),
        ("INSERT OVERWRITE t SELECT id, ? FROM t", 1, 100_000),
    ],
    ids=["constant", "joined", "repeated", "insert"],
)
def test_new_values_may_be_far_larger_than_the_old(small, statement, marks, size):
    count = 4000
    uneven.load(small, pa.table({"id": range(count), "text": ["x" * 100] * count}))
    small.act("sql", statement=statement, params=["y" * 100_000] * marks)
    assert uneven.text_bytes(small) == (count * size if size else 500 * 50_000 + 3500 * 100)


def test_an_upsert_may_give_one_large_value_to_many_rows(small):
    ids = pa.array(range(10_000))
    kept = pa.StructArray.from_arrays([ids, pa.repeat("a", len(ids))], ["id", "text"])
    small.put("t", pa.table({"key": pa.repeat(1, len(ids)), "id": ids, "s": kept}))
    sent = pa.table({"key": [1], "s": [{"text": "x" * 40_000}]})
    small.put("t", sent, mode="upsert", on=["key"], expected_rows=1)
    where = "s.id = id AND s.text > 'x'"
    assert small.get("t", columns=["id"], where=where).sort_by("id")["id"].combine_chunks() == ids


def test_one_row_that_would_outgrow_the_memory_is_refused(small):
    uneven.load(small, pa.table({"id": [1], "text": ["x" * 1_000_000]}))
    with pytest.raises(pa.ArrowException, match="a quarter of the server's --memory; set smaller values"):
        small.act("update", table="t", where="true", set={"text": " || ".join(["text"] * 500)})
    assert uneven.text_bytes(small) == 1_000_000
    small.act("update", table="t", where="true", set={"text": " || ".join(["text"] * 5)})
    assert uneven.text_bytes(small) == 5_000_000


def test_an_idle_transaction_holds_no_memory_for_its_upserts_keys(small):
    rows = pa.table({"id": pa.array(range(300_000), pa.int64())})
    transactions = {name: small.act("begin")["transaction"] for name in "ab"}
    for name, transaction in transactions.items():
        small.put(name, rows, mode="upsert", on=["id"], transaction=transaction)
    small.put("c", rows, mode="upsert", on=["id"], expected_rows=len(rows))
    for transaction in transactions.values():
        small.act("commit", transaction=transaction)
    assert [small.act("describe", table=name)["rows"] for name in "abc"] == [len(rows)] * 3


def test_each_row_of_parameters_may_bring_a_large_constant(small):
    uneven.load(small, pa.table({"id": [0], "text": [""]}))
    with dbapi.connect(small.url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO t VALUES (?, '{'x' * 100_000}')", pa.table({"0": range(4000)}))
    assert uneven.text_bytes(small) == 4000 * 100_000


def test_an_upsert_may_have_more_keys_than_memory_holds(small):
    rows = pa.table({"id": pa.array(range(800_000), pa.int64())})
    small.put("t", rows[:1])
    transaction = small.act("begin")["transaction"]
    small.put("t", rows, mode="upsert", on=["id"], transaction=transaction)
    small.put("t", pa.table({"id": [-1]}))
    small.act("commit", transaction=transaction)
    assert small.act("describe", table="t")["rows"] == len(rows) + 1


def test_a_filter_computes_large_strings_a_few_at_a_time(small):
    small.put("t", pa.table({"v": ["a", "b", None, "c"] * 500}))
    large = "x" * 500_000
    assert len(small.get("t", where="v || ? = 'Q'", params=[large])) == 0
    assert len(small.get("t", where="v = 'a' OR ? || v || v LIKE '%xbb'", params=[large])) == 1000
