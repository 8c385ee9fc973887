"""Scenarios that drive the interactive interface: tui (figures) and tour (screens)."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

import processes
from model_server import ModelServer, Step
from rig import Failed, Figures, Rig
from terminal import Terminal

TASK = "Explain the cache design"
PROBE = "Z"  # must not be on any start screen; `first_echo` checks that it can be erased
TYPED = "quickbrownfoxjumpsoverlazydogs"
BACKSPACE = "\x7f"
LAST_WORD = "marzipan"
SETTLE_SECONDS, IDLE_SECONDS, CHUNKS_PER_SECOND = 5, 5, 200
SECTION = """\
## Part {n}: the cache

The cache keeps **recent entries** in memory and writes older ones to disk. A lookup calls \
`Cache::get`, which checks the *hot* map first and only then opens a segment file, so the common \
case never waits for the disk and the rare case costs a single read.

- Entries expire after {n} minutes, or sooner under memory pressure.
- A background task merges small segments into large ones.
  - Merging never blocks a reader.

```rust
pub fn get_{n}(&mut self, key: &str) -> Option<Entry> {{
    if let Some(entry) = self.hot.get(key) {{
        return Some(entry.clone()); // fast path
    }}
    self.segments.iter().find_map(|s| s.read(key))
}}
```

| Layer | Latency | Capacity |
|-------|---------|----------|
| hot | {n} us | 64 MB |
| disk | {n} ms | 4 GB |

"""
PARTS = 11
ENDING = f"The last word is {LAST_WORD}"
REPLY = "".join(SECTION.format(n=n) for n in range(1, PARTS + 1)) + ENDING


@contextmanager
def opened(
    rig: Rig, script: list[Step], keep_workspace: bool = False
) -> Iterator[tuple[Terminal, ModelServer]]:
    with rig.serving(script, keep_workspace=keep_workspace) as server:
        terminal = Terminal([str(rig.agent.executable())], rig.workspace, rig.env)
        try:
            yield terminal, server
        except (Failed, OSError) as error:
            rig.save("failure.txt", terminal.text())
            raise Failed(f"{error}; screen: {' '.join(terminal.text().split())[-600:]}") from error
        finally:
            processes.stop_descendants()
            terminal.close()


def expect(terminal: Terminal, what: str, holds: Callable[[], bool], seconds: float = 30) -> None:
    if not terminal.wait(seconds, holds):
        raise Failed(f"timed out waiting for {what}")


def expect_text(terminal: Terminal, text: str) -> float:
    expect(terminal, repr(text), lambda: text in terminal.text())
    return terminal.painted


def first_echo(terminal: Terminal) -> float:
    """Press a key until it shows (agents may drop early input), then erase it."""
    presses = 0
    while PROBE not in terminal.text():
        if time.perf_counter() - terminal.spawned > 60:
            raise Failed("a typed key never appeared")
        if raw := terminal.is_raw():
            terminal.send(PROBE)
            presses += 1
        terminal.wait(0.025 if raw else 0.001, lambda: PROBE in terminal.text())
    echoed = terminal.painted
    if not presses:
        raise Failed(f"{PROBE!r} was on screen before it was typed")
    terminal.wait(1)
    erase(terminal, presses)
    return echoed - terminal.spawned


def erase(terminal: Terminal, count: int) -> None:
    for _ in range(count):
        terminal.send(BACKSPACE)
        terminal.wait(0.01)
    expect(terminal, "typed text to be erased", lambda: PROBE not in terminal.text())


def key_delays(terminal: Terminal, typed: str = TYPED) -> list[float]:
    """Seconds from each key to its echo. The draft is left empty."""
    terminal.send(PROBE)
    expect_text(terminal, PROBE)
    delays = []
    for count, key in enumerate(typed, 1):
        terminal.wait(0.06 + count % 7 * 0.005)  # uneven, so as not to lock on to a frame timer
        sent = terminal.send(key)
        delays.append(expect_text(terminal, (PROBE + typed[:count]).rstrip()) - sent)
    erase(terminal, len(typed) + 1)
    return delays


def submit(terminal: Terminal, server: ModelServer) -> None:
    asked = len(server.steps)
    for key in TASK:  # slowly, or Enter may be taken as part of a paste
        terminal.send(key)
        terminal.wait(0.02)
    expect_text(terminal, TASK)
    terminal.wait(0.3)
    terminal.send("\r")
    expect(terminal, "a model request", lambda: len(server.steps) > asked)


def warm_up(rig: Rig) -> None:
    """Let the interface do its first-run set-up."""
    with opened(rig, [Step(LAST_WORD, after=TASK)]) as (terminal, server):
        first_echo(terminal)
        submit(terminal, server)
        expect_text(terminal, LAST_WORD)


def tui(rig: Rig) -> Figures:
    with opened(rig, [Step(REPLY, rate=CHUNKS_PER_SECOND, after=TASK)]) as (terminal, server):
        figures = {"first echo ms": first_echo(terminal) * 1000}

        terminal.wait(SETTLE_SECONDS)
        written, cpu = terminal.bytes_read, processes.cpu_seconds()
        terminal.wait(IDLE_SECONDS)
        figures["idle CPU %"] = (processes.cpu_seconds() - cpu) / IDLE_SECONDS * 100
        figures["idle bytes"] = terminal.bytes_read - written
        figures["idle memory MB"] = processes.memory_mb()
        figures["key to echo ms"] = median(key_delays(terminal)) * 1000

        submit(terminal, server)
        written, cpu = terminal.bytes_read, processes.cpu_seconds()
        reply = server.steps[0]
        parts_seen: set[int] = set()

        def finished() -> bool:
            screen = terminal.text()
            if not reply.reply_ended:
                parts_seen.update(n for n in range(1, PARTS + 1) if f"Part {n}:" in screen)
            return LAST_WORD in screen

        expect(terminal, "the reply's last word", finished, seconds=60)
        shown = terminal.painted
        terminal.wait(0.5)
        figures["stream KB"] = (terminal.bytes_read - written) / 1000
        figures["stream CPU s"] = processes.cpu_seconds() - cpu
        figures["last word lag ms"] = max(0.0, shown - reply.reply_ended) * 1000
        figures["shown live %"] = len(parts_seen) / PARTS * 100
        return figures


def tour(rig: Rig) -> Figures:
    """Save the screen at each stage of a short task."""
    script = [
        Step("I will look at the numbers first.", "seq 1 60", rate=40, after=TASK),
        Step(command="ls no-such-file"),
        Step("Now a slow command.", "echo started; sleep 4; echo ended", rate=40),
        Step(SECTION.format(n=1) + ENDING, rate=40),
    ]
    with opened(rig, script) as (terminal, server):

        def capture(name: str, pause: float) -> None:
            terminal.wait(pause)
            rig.save(f"{name}.txt", terminal.text())

        first_echo(terminal)
        capture("1-start", 2)
        terminal.send("/")
        capture("2-commands", 1)
        erase(terminal, 1)
        submit(terminal, server)
        expect(terminal, "the slow command", lambda: len(server.steps) >= 3)
        capture("3-tool-running", 3.5)
        expect(terminal, "the last request", lambda: len(server.steps) >= 4)
        capture("4-streaming", 3.7)
        expect_text(terminal, LAST_WORD)
        capture("5-done", 1)
    return {"screens": 5}
