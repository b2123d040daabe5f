"""A crowd of clients keeps the real process within --memory."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.flight as flight
import pytest

from benchmarks.server import Server

CLIENTS = 16
MEMORY_MIB = 256


def peak_mib(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs /proc")
def test_a_crowd_with_large_batches_stays_within_memory(tmp_path):
    rows = pa.table({"n": pa.repeat(7, 3 << 20)})

    def upload_and_scan(url):
        with flight.connect(url, generic_options=[("grpc.use_local_subchannel_pool", 1)]) as client:
            writer, _ = client.do_put(flight.FlightDescriptor.for_path("t"), rows.schema)
            with writer:
                writer.write_table(rows)
            ticket = flight.Ticket(f'{{"table": "t", "limit": {len(rows)}}}'.encode())
            return sum(len(chunk.data) for chunk in client.do_get(ticket))

    with Server(tmp_path, "--memory", f"{MEMORY_MIB}MiB") as server, ThreadPoolExecutor(CLIENTS) as pool:
        server.create("t", rows.schema, properties={"auto_optimize": False})
        assert list(pool.map(upload_and_scan, [server.url] * CLIENTS)) == [len(rows)] * CLIENTS
        assert server.act("describe", table="t")["rows"] == CLIENTS * len(rows)
        assert peak_mib(server) <= MEMORY_MIB
