"""SQL through the sql action and through tickets."""

import datetime as dt
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.flight as flight
import pytest


class Sql:
    """Runs statements in which $t is the test's table."""

    def __init__(self, server, name):
        self.server, self.name = server, name

    def act(self, statement, *params, **options):
        return self.server.act("sql", statement=statement.replace("$t", self.name), params=params, **options)

    def redeem(self, ticket):
        return self.server.client.do_get(flight.Ticket(json.dumps(ticket))).read_all()

    def get(self, statement, *params, **options):
        return self.redeem({"sql": statement.replace("$t", self.name), "params": params, **options})

    def rows(self, statement="SELECT * FROM $t", *params, **options):
        return sorted(
            (tuple(r.values()) for r in self.get(statement, *params, **options).to_pylist()), key=repr
        )


@pytest.fixture
def sql(server, name):
    return Sql(server, name)


@pytest.fixture
def filled(sql):
    sql.act("CREATE TABLE $t (id BIGINT, region STRING) TBLPROPERTIES (auto_optimize = false)")
    assert sql.act("INSERT INTO $t VALUES (1, 'a'), (2, 'b'), (3, NULL)") == {"version": 2, "rows": 3}
    return sql


@pytest.fixture
def partitioned(sql):
    sql.act("CREATE TABLE $t (n INT, day DATE, region STRING) PARTITIONED BY (day, region)")
    sql.act("INSERT INTO $t VALUES (1, '2025-01-01', 'a'), (2, '2025-01-01', 'b'), (3, '2025-01-02', NULL)")
    return sql


def test_create_has_the_types_keys_and_properties(sql, server, name):
    outcome = sql.act("""CREATE TABLE dbo.$t (a BIGINT NOT NULL, date DATE, "c d" DECIMAL(10,2), e VARCHAR(9),
        f TIMESTAMP WITH TIME ZONE, g ARRAY<DOUBLE PRECISION>, h STRUCT<x: INT, y MAP<STRING, BOOLEAN>>,
        i timestamp(ms, Europe/Paris), j INTERVAL)
        CLUSTER BY (a, h.x) PARTITIONED BY (date)
        TBLPROPERTIES ('layout' = 'hilbert', max_cube_bytes = 1e6);""")
    assert outcome == {"version": 1}
    assert server.get(f"dbo.{name}").schema == pa.schema(
        [
            pa.field("a", pa.int64(), nullable=False),
            ("date", pa.date32()),
            ("c d", pa.decimal128(10, 2)),
            ("e", pa.string()),
            ("f", pa.timestamp("us", "UTC")),
            ("g", pa.list_(pa.float64())),
            ("h", pa.struct([("x", pa.int32()), ("y", pa.map_(pa.string(), pa.bool_()))])),
            ("i", pa.timestamp("ms", "Europe/Paris")),
            ("j", pa.duration("us")),
        ]
    )
    detail = sql.act("DESCRIBE DETAIL dbo.$t")
    assert detail == server.act("describe", table=f"dbo.{name}")
    assert (detail["cluster_by"], detail["partition_by"]) == (["a", "h.x"], ["date"])
    assert (detail["properties"]["layout"], detail["properties"]["max_cube_bytes"]) == ("hilbert", 10**6)
    assert sql.rows("SHOW TABLES IN dbo LIKE ?", name) == [("dbo", name, 0, 0)]
    assert sql.act("INSERT INTO dbo.$t (a, g, j) VALUES (1, NULL, INTERVAL 2 DAYS)")["rows"] == 1


def test_if_exists_and_if_not_exists(filled):
    with pytest.raises(pa.ArrowException, match="already exists"):
        filled.act("CREATE TABLE $t AS SELECT 1 AS x")
    assert filled.act("CREATE TABLE IF NOT EXISTS $t (x INT)") == {"version": 2}
    assert filled.act("CREATE TABLE IF NOT EXISTS $t AS SELECT 1 AS x") == {"version": 2}
    with pytest.raises(pa.ArrowKeyError, match="transaction is not open"):
        filled.act("DROP TABLE IF EXISTS $t", transaction="gone")
    assert filled.act("DROP TABLE IF EXISTS $t") == {"version": 3}
    assert filled.act("DROP TABLE IF EXISTS $t") == {"version": 0}
    with pytest.raises(pa.ArrowKeyError, match="position 13 .* does not exist"):
        filled.act("INSERT INTO $t VALUES (1)")


def test_values_convert_as_assignments_do(sql):
    sql.act("CREATE TABLE $t (k INT, n INT, d DATE, m DECIMAL(10,2), s STRING, b BINARY, t TIMESTAMP)")
    values = ["2.5", "'2025-01-31'", "1.005", "7", "X'00ff'", "'2025-01-01 01:00+01:00'"]
    sql.act(f"INSERT INTO $t VALUES (0, {', '.join(values)})")
    sql.act("INSERT INTO $t (K) VALUES (1)")
    sql.act(
        f"UPDATE $t SET {', '.join(f'{c} = {v}' for c, v in zip('ndmsbt', values, strict=True))} WHERE k = 1"
    )
    expected = (3, dt.date(2025, 1, 31), Decimal("1.01"), "7", b"\0\xff", dt.datetime(2025, 1, 1))
    assert sql.rows() == [(0, *expected), (1, *expected)]


def test_a_long_insert_is_all_or_nothing(filled):
    rows = ", ".join(f"({i}, 'x')" for i in range(3000))
    with pytest.raises(pa.ArrowInvalid, match='column "id".*"many" is not a number'):
        filled.act(f"INSERT INTO $t VALUES {rows}, ('many', 'x')")
    assert filled.act(f"INSERT INTO $t VALUES {rows}") == {"version": 3, "rows": 3000}


def test_parameters_are_values_and_never_sql(filled):
    evil = "x'); DROP TABLE t; -- ?"
    filled.act("INSERT INTO $t VALUES (? + 1, ?) -- ?", 3, evil)
    assert (
        filled.act("UPDATE $t SET id = id * ?, region = region || ? WHERE region = ?", 10, "!", evil)["rows"]
        == 1
    )
    assert filled.rows("SELECT ?, region FROM $t WHERE id IN (?) LIMIT ?", "k", [40, 50], 5) == [
        ("k", evil + "!")
    ]
    with pytest.raises(pa.ArrowInvalid, match=r"1 \? marks, and was given 2"):
        filled.act("DELETE FROM $t WHERE id = ?", 1, 2)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT 1", {"1": [1]}),
        (
            "select 'a' as x, null y, 1.5 z, 1e3 w",
            {"x": ["a"], "y": [None], "z": [Decimal("1.5")], "w": [1e3]},
        ),
        ("SELECT 1 FROM $t WHERE 1 = 0", {"1": []}),
        ("SELECT 7 AS n FROM $t", {"n": [7, 7, 7]}),
        ("SELECT COUNT(*) FROM $t", {"count": [3]}),
        ("SELECT count(1) n FROM $t WHERE region IS NOT NULL LIMIT 1", {"n": [2]}),
        ("SELECT COUNT(*) FROM $t LIMIT 0", {"count": []}),
        ("SELECT COUNT(*) FROM $t VERSION AS OF 1", {"count": [0]}),
        ("SELECT REGION, id AS a, id b FROM $t WHERE id = 2", {"region": ["b"], "a": [2], "b": [2]}),
        ("SELECT x.* FROM $t AS x WHERE x.id = 1 AND x . \"region\" = 'a'", {"id": [1], "region": ["a"]}),
        ('SELECT $t.id FROM ""."$t" WHERE $t.id > 2', {"id": [3]}),
        ("SELECT * FROM $t LIMIT 0", {"id": [], "region": []}),
    ],
)
def test_select(filled, query, expected):
    assert filled.get(query).to_pydict() == expected


def test_the_ticket_of_a_select_keeps_its_version(filled):
    outcome = filled.act("SELECT id FROM $t WHERE id > ?", 1)
    filled.act("TRUNCATE TABLE $t")
    assert outcome["version"] == 2
    assert filled.redeem(outcome["ticket"]).to_pydict() == {"id": [2, 3]}


def test_constants_keep_messages_small(sql, server, name):
    server.put(name, pa.table({"n": range(20_000)}))
    batches = sql.get("SELECT n, ? FROM $t", "x" * 1000).to_batches()
    assert sum(map(len, batches)) == 20_000
    assert max(batch.nbytes for batch in batches) < 4 << 20


def test_time_travel_and_restore(filled):
    filled.act("DELETE FROM $t")
    moment = filled.act("DESCRIBE HISTORY $t")["commits"][1]["time"]
    assert filled.rows("SELECT COUNT(*) FROM $t TIMESTAMP AS OF ?", moment) == [(3,)]
    assert filled.act("RESTORE TABLE $t TO TIMESTAMP AS OF ?", moment) == {"version": 4}
    assert len(filled.rows()) == 3
    filled.act("RESTORE $t VERSION AS OF 1")
    assert filled.rows() == []
    assert filled.act("VACUUM $t RETAIN 1 HOUR")["files_deleted"] == 0
    with pytest.raises(pa.ArrowInvalid, match="century"):
        filled.act("VACUUM $t RETAIN 4611686018427387904 DAYS")
    assert filled.act("VACUUM $t RETAIN 0 SECONDS DRY RUN")["files_deleted"] == 1
    assert filled.get("DESCRIBE HISTORY $t LIMIT 2")["operation"].to_pylist() == ["restore", "restore"]


def test_create_as_select_is_one_commit(filled):
    outcome = filled.act(
        "CREATE TABLE $t_2 CLUSTER BY (k) PARTITIONED BY (region) AS SELECT id k, region FROM $t"
    )
    assert outcome == {"version": 1, "rows": 3}
    detail = filled.act("DESCRIBE DETAIL $t_2")
    assert (detail["cluster_by"], detail["files"]) == (["k"], 3)
    assert filled.rows("SELECT * FROM $t_2") == filled.rows()
    with pytest.raises(pa.ArrowInvalid, match="overflow"):
        filled.act("CREATE TABLE $t_3 AS SELECT * FROM $t WHERE id * 9223372036854775807 > id")
    assert filled.rows("SHOW TABLES LIKE '$t\\_3'") == []


def test_insert_select_goes_by_position(filled):
    filled.act("CREATE TABLE $t_2 (day DATE, n TINYINT, id STRING)")
    assert filled.act("INSERT INTO $t_2 SELECT '2025-01-31', * FROM $t WHERE id < 2")["rows"] == 1
    assert filled.rows("SELECT * FROM $t_2") == [(dt.date(2025, 1, 31), 1, "a")]
    assert filled.act("INSERT INTO $t SELECT * FROM $t") == {"version": 3, "rows": 3}
    assert filled.act("INSERT OVERWRITE $t SELECT * FROM $t WHERE id = 1")["rows"] == 2
    assert filled.rows() == [(1, "a")] * 2
    filled.act("INSERT OVERWRITE TABLE $t SELECT * FROM $t LIMIT 0")
    assert filled.rows() == []


@pytest.mark.parametrize(
    ("statement", "left"),
    [
        ("INSERT OVERWRITE $t VALUES (9, '2025-01-01', 'a')", [2, 3, 9]),
        ("INSERT OVERWRITE $t SELECT * FROM $t WHERE false", [1, 2, 3]),
        ("INSERT OVERWRITE $t PARTITION (day = '2025-01-01', region = 'b') VALUES (9)", [1, 3, 9]),
        ("INSERT OVERWRITE $t PARTITION (day = '2025-01-01', region) VALUES (9, 'b')", [1, 3, 9]),
        (
            "INSERT OVERWRITE $t PARTITION (day = '2025-01-02', region = NULL) SELECT n FROM $t LIMIT 0",
            [1, 2],
        ),
        ("INSERT OVERWRITE $t PARTITION (region = 'a', day = '2025-01-01') SELECT 8", [2, 3, 8]),
        ("INSERT INTO $t PARTITION (region = 'a') (n) VALUES (9)", [1, 2, 3, 9]),
        ("TRUNCATE $t PARTITION (day = '2025-01-01')", [3]),
        ("TRUNCATE $t PARTITION (day = DATE '2025-01-02', region = NULL)", [1, 2]),
        ("TRUNCATE $t PARTITION (region = 'a' OR TRUE)", None),
        ("TRUNCATE $t PARTITION (region = region)", None),
        ("TRUNCATE $t PARTITION (n = 1)", None),
    ],
)
def test_partitions(partitioned, statement, left):
    if left is None:
        with pytest.raises(pa.ArrowInvalid, match="at position"):
            partitioned.act(statement)
    else:
        partitioned.act(statement)
        assert [n for (n,) in partitioned.rows("SELECT n FROM $t")] == left


def test_alter(filled):
    for change in [
        "ADD COLUMNS (a INT, b DATE)",
        "ADD COLUMN c STRING",
        "RENAME COLUMN region TO area",
        "ALTER COLUMN a TYPE BIGINT",
        "CLUSTER BY (b)",
        "CLUSTER BY NONE",
        "DROP COLUMNS (b, c)",
        "SET TBLPROPERTIES (layout = zorder, incremental = false)",
        "UNSET TBLPROPERTIES (incremental)",
    ]:
        filled.act(f"ALTER TABLE $t {change}")
    assert filled.get("DESCRIBE $t").to_pydict() == {
        "name": ["id", "area", "a"],
        "type": ["int64", "utf8", "int64"],
        "nullable": [True] * 3,
        "comment": [None] * 3,
    }
    [detail] = filled.get("DESCRIBE DETAIL $t").to_pylist()
    properties = json.loads(detail["properties"])
    assert (detail["cluster_by"], properties["layout"], properties["incremental"]) == ([], "zorder", True)


def test_set_holds_for_its_client_and_optimize_streams(sql, server, name):
    server.put(name, pa.table({"n": random.Random(1).sample(range(1 << 40), 20_000)}))
    sql.act("ALTER TABLE $t SET TBLPROPERTIES (auto_optimize = false)")
    sql.act("ALTER TABLE $t CLUSTER BY (n)")
    [setting] = sql.act("SET target_file_bytes = '8KiB'", settings={})["settings"]
    settings = {setting["property"]: setting["value"]}
    assert sql.rows("SET") == []
    *progress, outcome = server.results(
        "sql", statement=f"OPTIMIZE {name} FULL WHERE n >= 0", settings=settings
    )
    assert progress[-1]["progress"]["rows_done"] == 20_000
    assert outcome["files_added"] > 1
    assert sql.act("RESET target_file_bytes", settings=settings) == {"settings": []}
    assert sql.act("EXPLAIN SELECT * FROM $t WHERE n = 5") == server.act("explain", table=name, where="n = 5")
    [quality] = sql.get("DESCRIBE CLUSTERING $t").to_pylist()
    assert (quality["column_name"], quality["max_depth"], quality["unclustered_bytes"]) == ("n", 1, 0)


def test_the_options_of_a_write(filled):
    insert = "INSERT INTO $t VALUES (?, 'z')"
    options = {"request_id": filled.name, "note": "offset 7"}
    assert filled.act(insert, 4, **options) == {"version": 3, "rows": 1}
    assert filled.act("DESCRIBE HISTORY $t")["commits"][0]["note"] == "offset 7"
    filled.act("ALTER TABLE $t DROP COLUMN region")
    assert filled.get(insert, 4, **options).to_pylist() == [{"version": 3, "rows": 1, "replayed": True}]
    with pytest.raises(pa.ArrowInvalid, match="another command"):
        filled.act(insert, 5, **options)
    with pytest.raises(pa.ArrowException, match="conflict:"):
        filled.act("DELETE FROM $t", expected_version=2)


def test_a_statement_that_did_nothing_does_nothing_when_repeated(sql, name):
    drop, create = "DROP TABLE IF EXISTS $t", "CREATE TABLE IF NOT EXISTS $t AS SELECT 1 AS n"
    assert sql.act(drop, request_id=f"drop {name}") == {"version": 0}
    sql.act(create)
    assert sql.act(drop, request_id=f"drop {name}") == {"version": 0, "replayed": True}
    assert sql.act(create, request_id=f"create {name}") == {"version": 1}
    assert sql.act(create, request_id=f"create {name}") == {"version": 1, "replayed": True}
    sql.act("DROP TABLE $t")
    assert sql.act(create, request_id=f"create {name}")["rows"] == 1


def test_a_repeat_within_a_transaction_is_replayed(sql, server, name):
    transaction = server.act("begin")["transaction"]
    drop = "DROP TABLE IF EXISTS $t"
    for statement in (drop, "CREATE TABLE $t AS SELECT 1 AS a, 2 AS b", "ALTER TABLE $t DROP COLUMN a", None):
        options = {"transaction": transaction, "request_id": f"{name} {statement or drop}"}
        if statement:
            assert "replayed" not in sql.act(statement, **options)
        assert sql.act(statement or drop, **options)["replayed"]
    server.act("commit", transaction=transaction)
    assert sql.rows() == [(2,)]


def test_a_slip_removes_no_rows(sql):
    sql.act("CREATE TABLE $t (k INT, s STRING, n INT) PARTITIONED BY (k, s)")
    sql.act("INSERT INTO $t VALUES (2, '1', 0)")
    for statement, message in {
        "DELETE FROM $t WHER": 'unexpected "WHER"',
        "INSERT OVERWRITE $t PARTITION (k = 1.6, s = '1') VALUES (7)": "no partition has this value",
        "INSERT OVERWRITE $t PARTITION (k = 1.6, s) SELECT '1', 7": "no partition has this value",
        "TRUNCATE $t PARTITION (s = 1)": r'near "1\)".*single quotes',
    }.items():
        with pytest.raises(pa.ArrowInvalid, match=message):
            sql.act(statement)
    assert sql.rows() == [(2, "1", 0)]


def test_a_select_that_is_written_may_be_in_parentheses(sql):
    sql.act("CREATE TABLE $t AS (SELECT 1 AS n)")
    sql.act("INSERT INTO $t (SELECT * FROM $t)")
    sql.act("INSERT INTO $t (n) (SELECT 2 FROM $t LIMIT 1)")
    assert sql.rows() == [(1,), (1,), (2,)]


def test_inserts_in_a_transaction_are_blind(filled, server, name):
    transaction = server.act("begin")["transaction"]
    filled.act("INSERT INTO $t VALUES (4, 'mine')", transaction=transaction)
    filled.act("CREATE TABLE $t_2 AS SELECT 1 AS one", transaction=transaction)
    assert filled.rows("SELECT * FROM $t_2", transaction=transaction) == [(1,)]
    filled.act("INSERT INTO $t VALUES (5, 'theirs')")
    assert server.act("commit", transaction=transaction)["versions"] == {name: 4, f"{name}_2": 1}


@pytest.mark.parametrize(
    ("statement", "at", "message"),
    [
        ("SELECT id, regoin FROM $t", "regoin", 'did you mean "region"'),
        ("SELECT 'é' FROM $t x\nWHERE x.id = 1 AND regoin = 'a'", "regoin", 'did you mean "region"'),
        ("UPDATE $t SET id = 1, regoin = 'a'", "regoin", 'did you mean "region"'),
        ("UPDATE $t SET id = 1, region = regoin", "regoin", 'did you mean "region"'),
        ("DELETE FROM $t WHERE id = 'x'", "'x'", "not a number"),
        ("INSERT INTO $t (idd) VALUES (1)", "idd", 'did you mean "id"'),
        ("INSERT INTO $t VALUES (1, 'a'), (777)", "777", "1 values for the 2 columns"),
        ("ALTER TABLE $t CLUSTER BY (idd)", "idd", 'did you mean "id"'),
        ("CREATE TABLE $t_2 (id INT) CLUSTER BY (idd)", "idd", 'did you mean "id"'),
        ("SELECT * FROM $t VERSION AS OF 1.5", "1.5", "whole number"),
        ("SELECT y.* FROM $t x", "y.*", 'unknown table "y"'),
        ("SELECT id, COUNT(*) FROM $t", "id", "GROUP BY"),
    ],
)
def test_errors_give_their_position(filled, statement, at, message):
    position = statement.replace("$t", filled.name).index(at) + 1
    with pytest.raises(pa.ArrowInvalid, match=f"(?s)at position {position} .*{message}"):
        filled.act(statement)
