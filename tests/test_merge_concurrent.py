"""Many writers on the same few keys."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from helpers import load

WRITERS, ROUNDS = 8, 5


def test_whole_upserts_of_hot_keys_all_commit_and_the_feed_pairs_their_rows(server, db, name):
    load(server, name, pa.table({"id": [0], "n": [0]}))

    def write(n):
        db.table(name).upsert({"id": [0, n % 7 + 1, n // 4 + 10], "n": [n] * 3}, "id")

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS * ROUNDS)))
    ids = server.get(name)["id"].to_pylist()
    assert sorted(ids) == [*range(8), *range(10, 20)]
    changes = server.get(name, changes_after=0).to_pydict()
    kinds = Counter(zip(changes["_change_type"], changes["id"], strict=True))
    assert all(kinds["insert", id] == 1 and kinds["delete", id] == 0 for id in ids)
    assert all(kinds["update_preimage", id] == kinds["update_postimage", id] for id in ids)


def test_merges_that_add_to_hot_keys_lose_nothing(server, db, name):
    load(server, name, pa.table({"id": [0], "n": [0]}))
    add = "WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *"

    def write(_):
        db.table(name).merge({"id": [0, 1], "n": [1, 2]}, "id", add)

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS * ROUNDS)))
    assert server.get(name).sort_by("id")["n"].to_pylist() == [WRITERS * ROUNDS, 2 * WRITERS * ROUNDS]
