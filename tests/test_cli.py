"""The command line as people and scripts use it: output, errors, the terminal and the manual."""

import json
import os
import re
import signal
import socket
import subprocess
import threading
from decimal import Decimal
from pathlib import Path

import numpy as np
import pexpect
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.feather as feather
import pyarrow.flight as flight
import pyarrow.parquet as pq
import pytest
from cli import CommandLine, stream
from helpers import load

MANUAL = (Path(__file__).parents[1] / "docs" / "command-line.md").read_text()


def commands(cli):
    """Returns each as its words, such as ("token", "list")."""
    listed = re.findall(r"^  ([a-z][a-z-]+(?: [a-z]+)?)  ", cli("--help").decode(), re.MULTILINE)
    return [tuple(command.split()) for command in listed]


def test_the_manual_has_every_command_and_flag_and_each_flag_a_variable(cli):
    assert len(commands(cli)) >= 12
    common = MANUAL.split("\n## ")[1]
    for command in commands(cli):
        section = MANUAL.split(f"\n## {command[0]}\n")[1].split("\n## ")[0]
        for flag, text in re.findall(
            r"^  (?:-\w, |    )?(--[\w-]+)(.*(?:\n {8,}.*)*)", cli(*command, "--help").decode(), re.M
        ):
            assert flag == "--help" or "$FLIGHTD_" in text
            assert flag == "--help" or f"`{flag}`" in section or f"| `{flag}`" in common, (command, flag)


@pytest.mark.parametrize("where", ["manual", "help"])
def test_every_example_runs(own_server, tmp_path, where):
    cli = CommandLine(own_server.url, tmp_path)
    ids = np.arange(300)
    sales = pa.table(
        {"order_id": ids, "order_date": pa.array(ids, pa.int32()).cast(pa.date32()), "amount": ids / 2}
    )
    sales = sales.append_column("region", pa.array(["asia", "europe"] * 150))
    pq.write_table(sales, tmp_path / "sales.parquet")
    feather.write_feather(sales[:5], tmp_path / "changes.arrow")
    ds.write_dataset(
        sales, tmp_path / "exports", format="parquet", partitioning=["region"], partitioning_flavor="hive"
    )
    if where == "manual":
        examples = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
    else:
        helps = cli("token", "--help").decode() + "".join(
            cli(*command, "--help").decode() for command in commands(cli)
        )
        examples = re.findall(r"^(?: {4}|\t)([a-z].*)", helps, re.MULTILINE)
    assert len(examples) > 12
    for example in examples:
        script = ["bash", "-euo", "pipefail", "-c", example]
        options = {
            "cwd": tmp_path,
            "env": cli.env | {"FLIGHTD_LISTEN": "127.0.0.1:0"},
            "stdout": subprocess.PIPE,
        }
        with subprocess.Popen(script, **options) as process:
            if example.startswith("flightd serve"):
                assert b"is serving" in process.stdout.readline()
                process.terminate()
            process.communicate()
        assert process.returncode == 0, example


def test_json_lines_keep_values_exact(cli, server, name):
    row = {
        "big": pa.array([2**64 - 1], pa.uint64()),
        "money": [Decimal("12345678901234567890.10")],
        "floats": [[2.0, -0.0, 1e300, float("nan"), None]],
        "single": pa.array([0.1], pa.float32()),
        "time": pa.array([1], pa.timestamp("ns", "Asia/Tokyo")),
        "bytes": [b"a\xff"],
        "kind": pa.array(['é"\\\n\x1b\x9b\u202e']).dictionary_encode(),
        "map": pa.array([[(1, True)]], pa.map_(pa.int8(), pa.bool_())),
    }
    server.put(name, pa.table(row))
    assert cli("get", name, "--json").decode() == (
        '{"big":18446744073709551615,"money":12345678901234567890.10,"floats":[2.0,-0.0,1e+300,"NaN",null],'
        r'"single":0.1,"time":"1970-01-01T00:00:00.000000001Z","bytes":"a\\xFF",'
        r'"kind":"é\"\\\n\u001b\u009b\u202e","map":[{"key":1,"value":true}]}' + "\n"
    )


def test_a_table_of_text_lines_up_and_cannot_act_on_the_terminal(cli, server, name):
    server.put(name, pa.table({"s\x1b": ["日本語", "\x1b[2J\r\x9b\u202e", None], "n": [1, 200, None]}))
    assert cli("get", name).decode().splitlines() == [
        r"s\x1b                     n",
        r"---------------------  ----",
        r"日本語                    1",
        r"\x1b[2J\r\u009b\u202e   200",
        r"NULL                   NULL",
        r"(3 rows)",
    ]
    assert "\x1b" not in cli.fails("get", name, "-c", "s\x1b\x1b") + cli.fails("put", name, "\x1b[2J")


def test_a_terminal_gets_what_fits(cli, server, name):
    server.put(name, pa.table({"n": np.arange(500), "a": ["x" * 90] * 500, "b": ["y" * 90] * 500}))
    lines = cli.terminal("get", name).read().splitlines()
    assert len(lines) == 103 and "first 100 rows" in lines[-1]
    assert max(map(len, lines)) == 80 and lines[2].endswith("y…")
    assert cli.terminal("get", name, "-n", "200").read().endswith("(200 rows)\r\n")
    assert f"\r\na  {'x' * 90}\r\n" in cli.terminal("get", name, width=40).read()
    for args in (["get", name, "-f", "parquet"], ["picture", name], ["put", name]):
        child = cli.terminal(*args)
        assert child.read().startswith("flightd: ") and child.wait() == 2


class Faltering(flight.FlightServerBase):
    """Sends some rows, then fails or waits."""

    rows = pa.record_batch({"n": np.arange(100_000)})

    def __init__(self):
        super().__init__("grpc://127.0.0.1:0")
        self.sent, self.released = threading.Event(), threading.Event()

    def do_get(self, context, ticket):
        def batches():
            yield self.rows
            self.sent.set()
            if b"waits" in ticket.ticket:
                self.released.wait(60)
            raise flight.FlightInternalError("the disk is gone")

        return flight.GeneratorStream(self.rows.schema, batches())


READERS = {
    "parquet": lambda data: pq.read_table(pa.BufferReader(data)),
    "arrow": lambda data: pa.ipc.open_stream(data).read_all(),
    "arrow-file": lambda data: pa.ipc.open_file(data).read_all(),
    "json": lambda data: [json.loads(line) for line in data.splitlines()],
}


@pytest.mark.parametrize("form", READERS)
def test_a_failed_or_interrupted_get_leaves_nothing_that_looks_whole(tmp_path, form):
    (tmp_path / "out").write_text("old")
    with Faltering() as server:
        cli = CommandLine(f"grpc://127.0.0.1:{server.port}", tmp_path)
        with cli.start("get", "waits", "-f", form, "-o", "out") as process:
            assert server.sent.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait() == 130
        server.released.set()
        assert cli.fails("get", "t", "-f", form, "-o", "out").startswith("flightd: the disk is gone")
        half, _ = cli.run(1, "get", "t", "-f", form)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
    with pytest.raises((ValueError, OSError)):
        READERS[form](half)


def test_errors_and_exit_codes(cli, name):
    assert name in cli.fails("get", name)
    assert "See flightd get --help" in cli.fails("get", name, "--nope", code=2)
    assert "implies no format" in cli.fails("get", name, "-o", "out.csv", code=2)
    assert "grpc://HOST:PORT" in cli.fails("tables", "--server", "127.0.0.1:1", code=2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"grpc://127.0.0.1:{unused.getsockname()[1]}"
        for args in (["tables"], ["get", name], ["put", name], ["sql", "SHOW TABLES"], ["optimize", name]):
            message = cli.fails(*args, "--server", url, code=4, stdin=stream(pa.table({"n": [1]})))
            assert message.startswith(f"flightd: no server is running at {url}\n")


def test_a_variable_reaches_only_its_command(cli, server, name):
    rows = stream(pa.table({"n": [1, 2]}))
    cli("put", name, stdin=rows)
    cli("put", name, stdin=rows, FLIGHTD_MODE="overwrite", FLIGHTD_GET_WHERE="n = 1")
    assert len(cli.json("get", name, FLIGHTD_VERSION="1", FLIGHTD_WHERE="n = 1")) == 4
    assert cli.json("get", name, FLIGHTD_GET_WHERE="n = 1") == [{"n": 1}] * 2
    assert {"table": name, "rows": 4}.items() < next(
        t for t in cli.json("tables") if t["table"] == name
    ).items()


def test_tls_and_the_token(cli, server):
    class Guard(flight.ServerMiddlewareFactory):
        def start_call(self, info, headers):
            if headers.get("authorization") != ["Bearer secret"]:
                raise flight.FlightUnauthenticatedError("unknown token")

    class Empty(flight.FlightServerBase):
        def list_flights(self, context, criteria):
            return []

    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca"
    subprocess.run(
        [*make.split(), "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"],
        cwd=cli.folder,
        check=True,
    )
    pair = [(cli.folder / file).read_bytes() for file in ("ca", "key")]
    with Empty("grpc+tls://127.0.0.1:0", tls_certificates=[pair], middleware={"guard": Guard()}) as secure:
        tables = ["tables", "--server", f"grpc+tls://127.0.0.1:{secure.port}"]
        assert cli.json(*tables, "--tls-ca", "ca", FLIGHTD_TOKEN="secret\n") == []
        assert "--token" in cli.fails(*tables, "--tls-ca", "ca", "--token", "wrong")
        assert "--tls-ca" in cli.fails(*tables, code=4)
        assert "write grpc+tls://" in cli.fails(
            "tables", "--server", f"grpc://127.0.0.1:{secure.port}", code=4
        )
    assert "write grpc://" in cli.fails("tables", "--server", server.url.replace("grpc", "grpc+tls"), code=4)
    assert "has no TLS" in cli.fails("tables", "--tls-ca", "ca", code=2)


def test_a_script_stops_at_its_first_error_and_rolls_back(cli, server, name):
    cli("sql", f"CREATE TABLE {name} (s STRING); INSERT INTO {name} VALUES ('a;b') -- c;d")
    insert = f"INSERT INTO {name} VALUES ('x');"
    assert "statement 3: " in cli.fails("sql", stdin=f"BEGIN; {insert} oops; COMMIT; {insert}".encode())
    assert "no COMMIT" in cli.fails("sql", f"begin transaction; {insert}")
    cli("sql", f"BEGIN; {insert} ROLLBACK; BEGIN; {insert} COMMIT")
    assert cli.json("sql", f"SELECT * FROM {name} WHERE s != ?;", "-p", "x") == [{"s": "a;b"}]
    assert server.get(name).num_rows == 2
    assert "single statement" in cli.fails("sql", insert * 2, "-o", "out.parquet", code=2)


def test_the_shell(cli, server, name):
    server.put(name, pa.table({"n": [41]}))

    def converse(*steps):
        shell = cli.terminal("sql")
        shell.expect_exact("flightd> ")
        for keys, *answers in steps:
            shell.send(keys)
            for answer in answers:
                shell.expect_exact(answer)
        shell.expect(pexpect.EOF)
        assert shell.wait() == 0

    converse(
        (f"DELETE FROM {name} WHERE true\r", "...> "),
        (";\x03", "flightd> "),
        ("oops;\r", "flightd: ", "flightd> "),
        (f"SELECT\tn\rFROM {name}; BEGIN;\r", "41", "flightd*> "),
        (f"UPDATE {name} SET n = 42 WHERE true;\r", "(1 row)", "flightd*> "),
        (f"SELECT n FROM {name};\r", "42", "flightd*> "),
        ("\x04", "rolled back"),
    )
    converse(("\x1b[A\r", "41", "flightd> "), ("exit\r",))
    assert os.stat(cli.folder / "history").st_mode & 0o077 == 0


def test_optimize_quality_and_picture(cli, server, name):
    load(
        server,
        name,
        *(pa.table({"n": np.random.default_rng(i).random(1000)}) for i in range(4)),
        cluster_by=["n"],
    )
    assert cli.json("quality", name) == [server.act("clustering_quality", table=name)]
    assert cli("quality", name).endswith(b"Recommended: flightd optimize.\n")
    assert cli("optimize", name, "--dry-run").startswith(b"Would rewrite 4,000 rows in 4 files")
    shown = cli.terminal("optimize", name).read()
    assert re.search(
        r"Optimizing \w+  \[[#.]+\] +\d+%.*\r\x1b\[KRewrote 4,000 rows in 4 files", shown, re.DOTALL
    )
    assert cli("optimize", name).startswith(b"Nothing to rewrite.\n")
    assert cli.json("optimize", name, "--full", "--set", "target_file_bytes=4KiB")[0]["files_added"] > 1
    assert cli("picture", name).decode() == server.act("layout_picture", table=name)["svg"]


def test_completion_in_bash(cli, server):
    server.put("completed table", pa.table({"n": [1]}))

    def offers(line):
        script = """eval "$(flightd completion bash)"; COMP_LINE=$1 COMP_POINT=${#1}; _flightd flightd
            printf '%s\n' "${COMPREPLY[@]}" """
        return (
            subprocess.check_output(["bash", "-c", script, "-", line], env=cli.env, text=True)
            .strip()
            .splitlines()
        )

    assert offers("flightd ") == list(dict.fromkeys(words[0] for words in commands(cli)))
    assert offers("flightd token l") == ["list"]
    assert offers("flightd p") == ["put", "picture"]
    assert offers("flightd get t --li") == ["--limit"]
    assert offers("flightd put t --mode over") == ["overwrite", "overwrite_partitions"]
    assert offers("flightd completion ") == ["bash", "zsh", "fish"]
    assert offers("flightd get compl") == [r"completed\ table"]
    assert offers("flightd put t compl") == offers("flightd nonsense x") == []
    cli.env["FLIGHTD_URL"] = "not an address"
    assert offers(f"flightd get --server {server.url} compl") == [r"completed\ table"]
