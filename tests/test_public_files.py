"""The test files of the Apache Arrow and Parquet projects, where a copy lies beside the repository."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import INVALID, assert_same, load, numbered, refused

FOLDER = Path(__file__).parents[2] / "shared" / "public-files"

# The first column of each file that cannot be stored.
REFUSED = {
    "generated_duplicate_fieldnames": "ints",
    "generated_list_view": "lv",
    "generated_nested_dictionary": "list_dict",
    "generated_run_end_encoded": "ree16_int32",
    "generated_union": "sparse_1",
}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*")), ids=lambda path: path.name)
def test_a_public_file_comes_back_equal_or_is_refused_by_column(server, name, path):
    rows = pa.ipc.open_stream(path).read_all() if path.suffix == ".stream" else pq.read_table(path)
    if path.stem in REFUSED:
        with refused(INVALID, f'"{REFUSED[path.stem]}"'):
            server.put(name, rows)
        return
    rows = numbered(rows)
    load(server, name, rows, cluster_by=["row"])
    assert_same(server.get(name), rows)
    assert server.act("optimize", table=name)["rows_rewritten"] == rows.num_rows
    assert_same(server.get(name), rows)
