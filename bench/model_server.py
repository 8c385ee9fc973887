"""A scripted, streaming model server on loopback.

Speaks OpenAI chat completions, OpenAI Responses and Anthropic Messages. Run alone:

    python3 model_server.py script.json [--port N] [--shell-tool bash --shell-argument command]

where script.json is like [{"command": "ls"}, {"text": "Done.", "rate": 50}].
"""

from __future__ import annotations

import argparse
import json
import socketserver
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import wire
from wire import Json


@dataclass(frozen=True)
class Step:
    """One model reply: text, and then a shell command or calls of other tools."""

    text: str = ""
    command: str | None = None
    rate: float | None = None  # chunks (tokens) per second; None sends it all at once
    after: str = ""  # only a request containing this text takes the step
    calls: tuple[tuple[str, Json], ...] = ()  # each a tool's name and its arguments


@dataclass(frozen=True)
class ShellTool:
    name: str = "bash"
    argument: str = "command"

    def call(self, call_id: str, command: str, schema: Json) -> wire.ToolCall:
        """Call the tool, filling any other required string argument."""
        properties = schema.get("properties", {})
        filler = {
            name: "Run the next command"
            for name in schema.get("required", [])
            if properties.get(name, {}).get("type") == "string"
        }
        return wire.ToolCall(call_id, self.name, {**filler, self.argument: command})


@dataclass
class Exchange:
    """One request and its reply. Times are `time.perf_counter()` seconds."""

    path: str
    raw: bytes
    first_byte: float
    last_byte: float
    step: int | None = None  # None marks a side request
    reply_started: float = 0.0
    reply_ended: float = 0.0

    @property
    def body(self) -> Json:
        parsed: Json = json.loads(self.raw)
        return parsed


def call_id(step: int, number: int = 0) -> str:
    return f"call_bench{step:06d}{number:02d}"


class ModelServer(socketserver.ThreadingTCPServer):
    """Serves `script` in order. Use as a context manager.

    `on_step` runs between a scripted request's arrival and its reply, where no clock is running.
    `on_side` does the same for any other request.
    """

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(
        self,
        script: Iterable[Step],
        shell: ShellTool,
        port: int = 0,
        on_step: Callable[[Exchange], None] | None = None,
    ) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.script = list(script)
        self.shell = shell
        self.on_step = on_step
        self.on_side: Callable[[Exchange], None] | None = None
        self.steps: list[Exchange] = []
        self.side: list[Exchange] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def plan(self, exchange: Exchange) -> tuple[wire.Reply, float | None]:
        """Choose the reply to a request, and its pace."""
        body = exchange.body
        schema = wire.tool_schemas(body).get(self.shell.name)
        model = body.get("model", "")
        with self._lock:
            serial, index = len(self.steps) + len(self.side), len(self.steps)
            if schema is not None and self._is_next(exchange, body):
                exchange.step = index
            (self.side if exchange.step is None else self.steps).append(exchange)
        if schema is None or exchange.step is None:
            if self.on_side:
                self.on_side(exchange)
            return wire.Reply(serial, model, ["Benchmark"]), None
        if self.on_step:
            self.on_step(exchange)
        step = self.script[index]
        size = wire.CHUNK_CHARS
        chunks = [step.text[at : at + size] for at in range(0, len(step.text), size)]
        calls = [wire.ToolCall(call_id(index, n), *call) for n, call in enumerate(step.calls)]
        if step.command:
            calls = [self.shell.call(call_id(index), step.command, schema)]
        return wire.Reply(serial, model, chunks, tuple(calls)), step.rate

    def _is_next(self, exchange: Exchange, body: Json) -> bool:
        """Titles, suggestions and summaries fail this test and so consume no step."""
        index = len(self.steps)
        if index == len(self.script) or self.script[index].after.encode() not in exchange.raw:
            return False
        if index and (self.script[index - 1].command or self.script[index - 1].calls):
            return wire.tool_result(body, call_id(index - 1)) is not None
        return True


class _Handler(socketserver.StreamRequestHandler):
    server: ModelServer
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            while request_line := self.rfile.readline():
                self._answer(self._read(request_line))
        except ConnectionError:
            pass  # agents hang up once they have what they need

    def _read(self, request_line: bytes) -> Exchange:
        first_byte = time.perf_counter()
        headers = {}
        while line := self.rfile.readline().strip():
            name, _, value = line.lower().partition(b":")
            headers[name] = value.strip()
        if headers.get(b"transfer-encoding") == b"chunked":
            raw = b""
            while size := int(self.rfile.readline().strip() or b"0", 16):
                raw += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            raw = self.rfile.read(int(headers.get(b"content-length", 0)))
        path = request_line.decode().split(" ")[1].partition("?")[0]
        return Exchange(path, raw, first_byte, time.perf_counter())

    def _answer(self, exchange: Exchange) -> None:
        encode = next((e for end, e in wire.ENCODERS.items() if exchange.path.endswith(end)), None)
        if encode is None or not exchange.raw:
            self.server.side.append(exchange)
            self.wfile.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
            return
        reply, rate = self.server.plan(exchange)
        events = [event.encode() for event in encode(reply)]
        frames = [b"%x\r\n%s\r\n" % (len(event), event) for event in events]
        frames[0] = (
            b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
            b"cache-control: no-cache\r\ntransfer-encoding: chunked\r\n\r\n" + frames[0]
        )
        frames[-1] += b"0\r\n\r\n"
        if rate is None:
            frames = [b"".join(frames)]
        exchange.reply_started = time.perf_counter()
        for number, frame in enumerate(frames):
            if rate:
                time.sleep(max(0.0, exchange.reply_started + number / rate - time.perf_counter()))
            if number == len(frames) - 1:
                # Stamped first: the write can hand this CPU to the agent before it returns.
                exchange.reply_ended = time.perf_counter()
            self.wfile.write(frame)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("script", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--shell-tool", default="bash")
    parser.add_argument("--shell-argument", default="command")
    args = parser.parse_args()

    def log(exchange: Exchange) -> None:
        print(f"step {exchange.step}: {exchange.path}, {len(exchange.raw)} bytes", flush=True)

    script = [Step(**step) for step in json.loads(args.script.read_text())]
    server = ModelServer(script, ShellTool(args.shell_tool, args.shell_argument), args.port, log)
    print(f"{server.url}/v1", flush=True)
    try:
        server.serve_forever()
    except KeyboardInterrupt:
        server.server_close()


if __name__ == "__main__":
    main()
