"""The whole numbers of LIMIT, VERSION AS OF and RETAIN."""

import pyarrow as pa
import pytest


def test_a_count_is_whole_and_not_negative(server, name):
    server.put(name, pa.table({"n": [1, 2, 3]}))

    def listed(count, *params):
        statement = f"DESCRIBE HISTORY {name} LIMIT {count}"
        return len(server.act("sql", statement=statement, params=params)["commits"])

    server.put(name, pa.table({"n": [4]}))
    assert listed("1") == listed("'1'") == listed("3 - 2") == listed("?", 1) == listed("?", "1") == 1
    assert listed(2**63 - 1) == listed(100) > 1
    for count in (1.5, -1, "0.4", "'1.5'"):
        with pytest.raises(pa.ArrowInvalid, match="whole number"):
            listed(count)
    for count in ("NULL", "'many'", "TRUE", 2**63):
        with pytest.raises(pa.ArrowInvalid):
            listed(count)
