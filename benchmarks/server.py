"""A real flightd process and a bare pyarrow client of it, for the benchmarks and the tests."""

import base64
import json
import signal
import subprocess
from pathlib import Path
from typing import IO, Any, Self

import pyarrow as pa
import pyarrow.flight as flight

BINARY = Path(__file__).parent.parent / "bin" / "flightd"


def encode_schema(schema: pa.Schema) -> str:
    return base64.b64encode(schema.serialize().to_pybytes()).decode()


class Client:
    """Calls the server at a URL."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.client = flight.connect(url)

    def results(self, action: str, /, **body: Any) -> list[Any]:
        results = self.client.do_action(flight.Action(action, json.dumps(body).encode()))
        return [json.loads(result.body.to_pybytes()) for result in results]

    def act(self, action: str, /, **body: Any) -> Any:
        return self.results(action, **body)[-1]

    def create(self, table: str, schema: pa.Schema, **options: Any) -> Any:
        return self.act("create_table", table=table, schema=encode_schema(schema), **options)

    def put(self, table: str, rows: pa.Table, batch_rows: int | None = 65_536, **options: Any) -> Any:
        command = flight.FlightDescriptor.for_command(json.dumps({"table": table, **options}))
        writer, replies = self.client.do_put(command, rows.schema)
        with writer:
            writer.write_table(rows, max_chunksize=batch_rows)
            writer.done_writing()
            reply = replies.read()
        return json.loads(reply.to_pybytes())

    def select(self, sql: str) -> flight.FlightStreamReader:
        return self.client.do_get(flight.Ticket(json.dumps({"sql": sql}).encode()))

    def get(self, table: str, **options: Any) -> pa.Table:
        ticket = flight.Ticket(json.dumps({"table": table, **options}).encode())
        return self.client.do_get(ticket).read_all()


class Server(Client):
    """Runs `flightd serve` on a free loopback port. `make build` makes the binary."""

    def __init__(
        self, data: Path, *flags: str, env: dict[str, str] | None = None, log: IO[str] | None = None
    ) -> None:
        self.data = data
        self.flags = flags
        self.env = env
        self.log = log
        self.start()

    def start(self) -> None:
        command = [str(BINARY), "serve", "--data", str(self.data), "--listen", "127.0.0.1:0", *self.flags]
        self.process = subprocess.Popen(
            command, env=self.env, stdout=subprocess.PIPE, stderr=self.log, text=True
        )
        assert self.process.stdout
        with self.process.stdout as output:
            greeting = output.readline()
        if not greeting:
            raise RuntimeError(f"flightd exited with {self.process.wait()}")
        super().__init__(greeting.split()[-1])

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Returns the exit code."""
        self.client.close()
        self.process.send_signal(how)
        return self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
