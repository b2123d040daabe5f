"""A pyarrow Flight server that holds one table in memory: python -m benchmarks.memory_server ARROW_FILE"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.flight as flight


class MemoryServer(flight.FlightServerBase):  # type: ignore[misc]  # pyarrow has no annotations.
    def __init__(self, rows: pa.Table) -> None:
        super().__init__("grpc://127.0.0.1:0")
        self.rows = rows

    def do_get(self, context: Any, ticket: flight.Ticket) -> flight.FlightDataStream:
        return flight.RecordBatchStream(self.rows)


@contextmanager
def serving(path: Path) -> Iterator[flight.FlightClient]:
    """Runs the server in a process of its own."""
    with subprocess.Popen([sys.executable, __file__, path], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            with flight.connect(f"grpc://127.0.0.1:{int(process.stdout.readline())}") as client:
                yield client
        finally:
            process.kill()


if __name__ == "__main__":
    server = MemoryServer(pa.ipc.open_file(pa.OSFile(sys.argv[1])).read_all())
    print(server.port, flush=True)
    server.serve()
