"""Tables whose values differ widely in size, and the work that is hardest on memory with them."""

import json
import random
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.flight as flight

from benchmarks.server import Server

ORDERS = ("rising", "falling", "shuffled")
INTEGER_COLUMNS = 40
BATCH_BYTES = 4 << 20


def arrange(counts: dict[int, int], order: str, seed: int) -> list[int]:
    """Returns each size as often as counts says, in one of ORDERS."""
    sizes = sorted(size for size, count in counts.items() for _ in range(count))
    if order == "shuffled":
        random.Random(seed).shuffle(sizes)
    return sizes[::-1] if order == "falling" else sizes


def rows(sizes: Iterable[int], seed: int, repeated: bool = False) -> pa.Table:
    """Returns an id, some integers and a text of each size. Repeated texts take almost no room in a file."""
    generator = random.Random(seed)
    batches: list[list[str]] = [[]]
    filled = 0
    for size in sizes:
        if batches[-1] and filled + size > BATCH_BYTES:
            batches.append([])
            filled = 0
        batches[-1].append("x" * size if repeated else generator.randbytes(size // 2).hex())
        filled += size
    text = pa.chunked_array(batches, pa.string())
    ids = pa.array(range(len(text)), pa.int64())
    return pa.table({"id": ids, "text": text} | {f"n{i}": ids for i in range(INTEGER_COLUMNS)})


def load(server: Server, table: pa.Table) -> None:
    server.create("t", table.schema, cluster_by=["id"], properties={"auto_optimize": False})
    server.put("t", table, None)


def text_bytes(server: Server, table: str = "t", pause_seconds: float = 0) -> int:
    """Reads the text alone on a connection of its own, with a pause after each message."""
    ticket = flight.Ticket(json.dumps({"table": table, "columns": ["text"]}).encode())
    total = 0
    with flight.connect(server.url, generic_options=[("grpc.use_local_subchannel_pool", 1)]) as client:
        for chunk in client.do_get(ticket):
            total += pc.sum(pc.binary_length(chunk.data["text"]), min_count=0).as_py()
            time.sleep(pause_seconds)
    return total


def read_slowly(server: Server, readers: int, pause_seconds: float) -> set[int]:
    """Returns the distinct totals of several readers at once."""
    with ThreadPoolExecutor(readers) as pool:
        return set(pool.map(lambda _: text_bytes(server, "t", pause_seconds), range(readers)))
