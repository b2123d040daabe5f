"""Flight SQL through the JDBC driver. It needs Java 17 and Maven."""

import re
import subprocess
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

HERE = Path(__file__).parent
DRIVER = "org.apache.arrow:flight-sql-jdbc-driver:18.3.0"


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """The command that runs a Java source file with the driver."""
    folder = tmp_path_factory.mktemp("jdbc")
    fetch = ["mvn", "--batch-mode", "--quiet", "dependency:copy", f"-Dartifact={DRIVER}"]
    subprocess.run([*fetch, f"-DoutputDirectory={folder}"], cwd=folder, check=True)
    [jar] = folder.glob("*.jar")
    return ["java", "--add-opens=java.base/java.nio=ALL-UNNAMED", "-Duser.timezone=UTC", "-cp", jar]


def test_statements_parameters_and_catalog(java, own_server):
    encoded = {
        "category": pa.array(["y", "x"]).dictionary_encode(),
        "view": pa.array(["q", "p"], pa.string_view()),
        "half": pa.array([1.5, 0.5]).cast(pa.float16()),
        "narrow": pa.array([Decimal("2.50"), Decimal("1.25")], pa.decimal64(9, 2)),
    }
    own_server.put("encoded", pa.table(encoded))
    struct = [pa.array([10**19], pa.uint64()), pa.array([1.5]).cast(pa.float16())]
    nested = {
        "list": pa.array([[200]], pa.list_(pa.uint8())),
        "struct": pa.StructArray.from_arrays(struct, ["n", "half"]),
        "map": pa.array([[(40_000, 3 * 10**9)]], pa.map_(pa.uint16(), pa.uint32())),
    }
    own_server.put("nested", pa.table(nested))
    url = own_server.url.replace("grpc:", "jdbc:arrow-flight-sql:") + "?useEncryption=false"
    subprocess.run([*java, HERE / "JdbcCheck.java", url], check=True, timeout=300)
    assert sorted(own_server.get("dbo.sales")["id"].to_pylist()) == [1, 12, 20, 21, 22, 23, 24]


def test_arrows_own_java_client(java, own_server):
    port = own_server.url.rpartition(":")[2]
    subprocess.run([*java, HERE / "FlightSqlCheck.java", port], check=True, timeout=300)
    assert own_server.get("t")["id"].to_pylist() == [2]


def test_the_documented_example(java, own_server, tmp_path):
    own_server.act("sql", statement="CREATE TABLE dbo.sales AS SELECT 7 AS order_id, 'asia' AS region")
    [example] = re.findall(r"```java\n(.*?)```", (HERE.parents[1] / "docs" / "sql.md").read_text(), re.S)
    body = example.replace("127.0.0.1:8815", own_server.url.removeprefix("grpc://"))
    source = tmp_path / "Example.java"
    main = f"public static void main(String[] args) throws Exception {{ {body} }}"
    source.write_text(f"import java.sql.*; class Example {{ {main} }}")
    assert subprocess.check_output([*java, source], text=True, timeout=300) == "7\n"


def test_tls_tokens_and_passwords(java, guarded, name):
    guarded.put(name, pa.table({"x": [7]}))
    url = guarded.url.replace("grpc+tls:", "jdbc:arrow-flight-sql:") + f"?tlsRootCerts={guarded.cert}"
    tokens = [guarded.issue("jdbc", right, name) for right in ("--read", "--write")]
    subprocess.run([*java, HERE / "JdbcLogin.java", url, name, *tokens], check=True, timeout=300)
    assert guarded.get(name).num_rows == 5
