"""Indexes on a real S3 server."""

from pyarrow.fs import FileSelector

from benchmarks import sales, seaweed
from benchmarks.server import Server

ROWS = sales.rows(300_000)
WHERE = "order_id = 123456"


def index_files(s3, prefix):
    found = s3.files.get_file_info(FileSelector(f"{seaweed.BUCKET}/{prefix}/tables", True, recursive=True))
    return {f.path for f in found if f.extension == "index"}


def test_an_index_outlasts_its_server_and_is_erased(s3, name, tmp_path):
    def serve(folder):
        return Server(tmp_path / folder, "--store", s3.url(name), env=s3.environment)

    with serve("first") as server:
        properties = {"auto_optimize": False, "index_columns": "order_id"}
        server.create("t", ROWS.schema, cluster_by=["customer_id"], properties=properties)
        server.put("t", ROWS)
        server.act("optimize", table="t", full=True)
        read = server.act("explain", table="t", where=WHERE)["rows_read"]
        assert 0 < read < ROWS.num_rows / 10
        [built] = index_files(s3, name)

    with serve("second") as server:
        assert server.act("explain", table="t", where=WHERE)["rows_read"] == read
        assert server.get("t", where=WHERE)["order_id"].to_pylist() == [123456]
        assert index_files(s3, name) == {built}

        assert server.act("delete", table="t", where=WHERE)["rows"] == 1
        server.act("optimize", table="t", purge=True)
        server.act("vacuum", table="t", retain_seconds=0)
        assert built not in index_files(s3, name)
        assert server.act("explain", table="t", where=WHERE)["rows_read"] == 0
