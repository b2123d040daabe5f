"""A purge reaches the columns of old files, and the categories of every type."""

import json
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.flight as flight
import pyarrow.parquet as pq
import pytest
from guarded import Bearer

from benchmarks.server import Server


def test_files_of_format_1_lose_a_dropped_column_and_an_older_type(tmp_path):
    with tarfile.open(Path(__file__).parent / "formats" / "1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    name, token = "Columns ñ", json.loads((tmp_path / "expected.json").read_text())["token"]
    with Server(tmp_path / "data") as server:
        server.client = flight.connect(server.url, middleware=[Bearer(token)])
        folder = Path(server.act("describe", table=name)["delta_location"])

        def stored_types():
            return {(f.name, str(f.type)) for path in folder.glob("*.parquet") for f in pq.read_schema(path)}

        def keys(**ticket):
            return sorted(server.get(name, **ticket)["key"].to_pylist())

        before, dropped, older = keys(), ("note", "string"), ("k", "int32")
        assert {dropped, older} <= stored_types()
        server.act("alter_table", table=name, widen_columns={"key": "float64"})
        assert "was widened" in server.act("describe", table=name)["delta_reason"]
        assert keys(where="key < 50.5") == [key for key in before if key < 50.5]
        server.act("optimize", table=name, purge=True)
        server.act("vacuum", table=name, retain_seconds=0)
        assert not {dropped, older} & stored_types()
        assert server.act("describe", table=name)["delta_reason"] is None
        assert keys() == before


@pytest.mark.parametrize("values", [[{"a": "kept"}, {"a": "gone"}], [0.0, -0.0]], ids=["structs", "zeros"])
def test_purge_drops_the_category_of_a_deleted_row(server, name, values):
    server.put(name, pa.table({"id": [0, 1], "v": pa.DictionaryArray.from_arrays([0, 1], values)}))
    server.act("delete", table=name, where="id = 1")
    server.act("optimize", table=name, purge=True)
    assert repr(server.get(name)["v"].chunk(0).dictionary.to_pylist()) == repr(values[:1])
