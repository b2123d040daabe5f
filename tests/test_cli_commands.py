"""The commands that people try first, and scripts as editors save them."""

import pyarrow as pa
import pytest


def test_help_and_version_by_their_usual_names(cli):
    assert cli("help") == cli("--help")
    assert cli("help", "token", "list") == cli("token", "list", "--help")
    assert cli("--version") == cli("version")


@pytest.mark.parametrize("table", ["history", 'dbo.a "b" \\'])
def test_describe_history_and_vacuum(cli, server, table):
    server.put(table, pa.table({"n": [1]}))
    server.act("truncate", table=table)
    assert [column["name"] for column in cli.json("describe", table)] == ["n"]
    assert b"nullable" in cli("describe", table)
    assert cli.json("describe", table, "--detail")[0]["version"] == 2
    assert [commit["version"] for commit in cli.json("history", table)] == [2, 1]
    assert [commit["version"] for commit in cli.json("history", table, "-n", 1)] == [2]
    cli.fails("vacuum", table, "--retain=-1h")
    for flags, deleted in [
        ([], 0),
        (["--retain=1h"], 0),
        (["--retain=0", "--dry-run"], 1),
        (["--retain=0"], 1),
    ]:
        assert server.get(table, version=1).num_rows == 1
        assert cli.json("vacuum", table, *flags)[0]["files_deleted"] == deleted
    assert "version 1" in cli.fails("get", table, "--version", 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_script_from_windows_is_read_rightly_or_refused(cli, server, name, encoding):
    server.create(name, pa.schema({"s": pa.string()}))
    script = f"BEGIN; -- a note\r\nINSERT INTO {name}\r\nVALUES ('é');\r\nCOMMIT\r\n".encode(encoding)
    if encoding == "cp1252":
        assert "not in UTF-8" in cli.fails("sql", stdin=script)
    else:
        cli("sql", stdin=script)
    assert server.get(name)["s"].to_pylist() == ([] if encoding == "cp1252" else ["é"])
