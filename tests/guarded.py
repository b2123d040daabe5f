"""A server with TLS and tokens, and clients that each hold a token."""

import copy
import subprocess
from pathlib import Path

import pyarrow.flight as flight

from benchmarks.server import BINARY, Server

SECURITY = (Path(__file__).parent.parent / "docs" / "security.md").read_text()


def token_command(data, *arguments):
    command = [BINARY, "token", *arguments, "--data", data]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


class Bearer(flight.ClientMiddlewareFactory):
    def __init__(self, token):
        self.token = token

    def start_call(self, info):
        return Header(self.token)


class Header(flight.ClientMiddleware):
    def __init__(self, token):
        self.token = token

    def sending_headers(self):
        return {"authorization": f"Bearer {self.token}"} if self.token else {}


class Guarded(Server):
    """Its own client is an admin of every table. The certificate is made as the manual says."""

    def __init__(self, folder, *flags, **options):
        subprocess.run(
            SECURITY[SECURITY.index("openssl req") : SECURITY.index("flightd token create")],
            shell=True,
            cwd=folder,
            check=True,
            capture_output=True,
        )
        self.cert, self.data = folder / "cert.pem", folder / "data"
        self.token = self.issue("root", "--admin", "*")
        super().__init__(
            self.data, "--tls-cert", self.cert, "--tls-key", folder / "key.pem", *flags, **options
        )

    def start(self):
        super().start()
        self.client = self.holding(self.token).client

    def issue(self, name, *rights):
        return token_command(self.data, "create", name, *rights)

    def holding(self, token):
        """Returns the same server, as seen with another token or with none."""
        other = copy.copy(self)
        other.token = token
        other.client = flight.connect(
            self.url, tls_root_certs=self.cert.read_bytes(), middleware=[Bearer(token)]
        )
        return other

    def user(self, name, *rights):
        return self.holding(self.issue(name, *rights))
