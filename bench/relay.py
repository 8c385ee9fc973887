"""Lets agents that have only loopback reach one real endpoint, on equal terms.

The relay stays outside their network namespace, and listens on a socket that was made inside it.
It holds the key, so no agent sees that.
"""

from __future__ import annotations

import contextlib
import json
import socket
import sys
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# An agent may suit itself to the server, and should do here what it would do without the relay.
PASSED_ON = ("content-type", "server")


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str
    max_tokens: int
    max_steps: int


class Relay(ThreadingHTTPServer):
    """Serves /TRY/v1/chat/completions, and counts the requests of each TRY."""

    def __init__(
        self, listener: socket.socket, endpoint: Endpoint, give_up: Callable[[], None]
    ) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.endpoint = endpoint
        self.give_up = give_up
        self.steps: Counter[str] = Counter()


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        endpoint, attempt = self.server.endpoint, self.path.split("/")[1]
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.steps[attempt] += 1
        if self.server.steps[attempt] > endpoint.max_steps:
            self._begin(400, {"content-type": "application/json"})
            self.wfile.write(b'{"error": {"message": "the task has had all its steps"}}')
            return
        body.pop("max_completion_tokens", None)
        body |= {"model": endpoint.model, "max_tokens": endpoint.max_tokens}
        request = urllib.request.Request(
            f"{endpoint.url.rstrip('/')}/chat/completions",
            json.dumps(body).encode(),
            {"content-type": "application/json", "authorization": f"Bearer {endpoint.key}"},
        )
        try:
            reply = urllib.request.urlopen(request)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        except OSError as error:  # not the agent's fault, so the try must not be scored
            print(f"cannot reach {endpoint.url}: {error}", file=sys.stderr)
            return self.server.give_up()
        with reply, contextlib.suppress(ConnectionError):  # agents hang up on replies
            self._begin(reply.status, {name: reply.headers[name] for name in PASSED_ON})
            for line in reply:
                self.wfile.write(line)

    def _begin(self, status: int, headers: Mapping[str, str | None]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
