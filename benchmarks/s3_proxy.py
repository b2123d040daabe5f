"""A loopback proxy in front of a loopback S3 server, which counts requests and can delay or refuse them."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread


@dataclass
class Traffic:
    requests: int = 0
    # Of the bodies, in both directions.
    bytes: int = 0


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port: int, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream_port = port
        # Seconds that are added to each request.
        self.delay = delay
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        # Given a method and a path, it says whether to answer 503.
        self.refuses: Callable[[str, str], bool] = lambda method, path: False
        self.traffic = Traffic()
        self.counted = ""
        self.lock = Lock()
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    @contextmanager
    def counting(self, counted: str = "") -> Iterator[Traffic]:
        """Counts the requests that have this text in their path."""
        self.traffic, self.counted = Traffic(), counted
        yield self.traffic
        self.traffic = Traffic()


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def handle(self) -> None:
        with suppress(ConnectionError):  # The client was killed, or gave up.
            super().handle()

    def relay(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.refuses(self.command, self.path):
            self.send_error(503)
            return
        time.sleep(self.server.delay)
        # The Host header is signed, so it goes on unchanged.
        with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
            upstream.request(self.command, self.path, sent, dict(self.headers))
            answer = upstream.getresponse()
            body = answer.read()
        if self.server.counted in self.path:
            with self.server.lock:
                self.server.traffic.requests += 1
                self.server.traffic.bytes += len(sent) + len(body)
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", answer.getheader("Content-Length", str(len(body))))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_: object) -> None:
        """Keeps the output to the benchmark's own."""
