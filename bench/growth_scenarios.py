"""How the costs of dsh grow. Each scenario is run at a usual size and at ten times that."""

from __future__ import annotations

import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median

import processes
from headless_scenarios import LAST_STEP, expect_output
from headless_scenarios import TASK as HEADLESS_TASK
from model_server import Exchange, Step
from rig import Failed, Figures, Rig
from terminal import Terminal
from tui_scenarios import (
    ENDING,
    LAST_WORD,
    SECTION,
    TASK,
    expect,
    expect_text,
    first_echo,
    key_delays,
    opened,
    submit,
)

REPEATS = 5
CHUNKS_PER_SECOND = 2000
SESSION_PICKER, CHANGES_PANE, OTHER_SIDE = "\x18l", "\x18g", "\x1c"
NEEDLE = "marmalade"


def lines(rig: Rig, count: int) -> Figures:
    """A frame, under a transcript of that many lines."""
    turns = count // 100
    text = "".join(f"- Line {n} says nothing much.\n" for n in range(100))
    script = [Step(text, command="true", after=TASK)] * turns + [Step(ENDING)]
    with opened(rig, script) as (terminal, server):
        first_echo(terminal)
        submit(terminal, server)
        expect(terminal, "the last line", lambda: LAST_WORD in terminal.text(), seconds=120)
        terminal.wait(1)
        in_flow = median(key_delays(terminal))
        terminal.send(CHANGES_PANE)
        expect_text(terminal, "Changes")
        terminal.send(OTHER_SIDE)
        terminal.wait(1)
        return {
            "key to echo ms": in_flow * 1000,
            "beside a pane ms": median(key_delays(terminal)) * 1000,
            "memory MB": processes.memory_mb(),
        }


def answer(rig: Rig, count: int) -> Figures:
    """A chunk, in an answer of that many KB."""

    def filled(part: str) -> str:
        return part * (count * 1000 // len(part))

    shapes = {
        "warm-up": SECTION.format(n=0),
        "mixed": filled(SECTION.format(n=1)),
        "one paragraph": filled("It goes on and on without a break. ") + "\n\n",
        "one code block": "```rust\n" + filled("let total = add(total, 1); // more\n") + "```\n\n",
    }
    script = [
        Step(f"{text}End of {name}.", rate=CHUNKS_PER_SECOND) for name, text in shapes.items()
    ]
    figures = {}
    with opened(rig, script) as (terminal, server):
        first_echo(terminal)
        for name, text in shapes.items():
            submit(terminal, server)
            cpu = processes.cpu_seconds()
            expect_text(terminal, f"End of {name}.")
            terminal.wait(0.5)
            figures[f"{name}, CPU us a chunk"] = (processes.cpu_seconds() - cpu) / len(text) * 4e6
    del figures["warm-up, CPU us a chunk"]
    return figures


def store_sessions(rig: Rig, count: int) -> Path:
    """Leaves that many sessions of the workspace in the store, and says where that is."""
    store = rig.home / ".dsh/trajectories"
    shutil.rmtree(store, ignore_errors=True)
    with rig.serving([Step(command="seq 300", after=HEADLESS_TASK), LAST_STEP]) as server:
        rig.headless(server, HEADLESS_TASK)
    log = next(store.glob("*/*.jsonl"))
    text = log.read_text()
    for number in range(1, count):
        log.with_stem(f"copy-{number}").write_text(text.replace(log.stem, f"copy-{number}"))
    return store


def sessions(rig: Rig, count: int) -> Figures:
    """Start-up and the board, with that many stored sessions of this folder."""
    store = store_sessions(rig, count)
    with opened(rig, []) as (terminal, _):
        figures = {"first echo ms": first_echo(terminal) * 1000}
        sent = terminal.send(SESSION_PICKER)
        figures["picker ms"] = (expect_text(terminal, "1 of ") - sent) * 1000
        figures["whole list ms"] = (expect_text(terminal, f"1 of {count}") - sent) * 1000
    figures["first request ms"] = _first_request(rig)
    shutil.rmtree(store)
    return figures


def files(rig: Rig, count: int) -> Figures:
    """Start-up, searches and keys, in a repository of that many files."""
    with repository(rig, count):
        figures = {"first request ms": _first_request(rig)}
        for tool, pattern, flags in (
            ("grep", NEEDLE, ["--line-number", NEEDLE]),
            ("glob", f"*.{NEEDLE}", ["--files", f"--glob=*.{NEEDLE}"]),
        ):
            ours, theirs = _search(rig, tool, pattern), _ripgrep(rig, flags)
            figures |= {f"{tool} ms": ours * 1000, f"{tool} / rg": ours / theirs}
        writes = [Step(command=f"echo {n} >>0/0.txt; sleep 0.1", after=TASK) for n in range(200)]
        with opened(rig, writes, keep_workspace=True) as (terminal, server):
            figures["first echo ms"] = first_echo(terminal) * 1000
            figures["worst key in @ ms"] = _worst_key(terminal, f" @{count // 100 - 1}/99.txt")
            submit(terminal, server)
            figures["worst key in checkpoints ms"] = _worst_key(terminal, "whileitwritesandwrites")
        return figures


def changed(rig: Rig, count: int) -> Figures:
    """The Changes pane, with that many uncommitted files."""
    with repository(rig, count):
        for path in rig.workspace.glob("*/*.txt"):
            with path.open("a") as file:
                file.write(f"Edited {path.parent.name}-{path.stem}.\n")
        with opened(rig, [], keep_workspace=True) as (terminal, _):
            first_echo(terminal)

            def delay(keys: str, cue: str) -> float:
                sent = terminal.send(keys)
                return (expect_text(terminal, cue) - sent) * 1000

            listed = delay(CHANGES_PANE, f"{count} files changed")
            expect_text(terminal, "+Edited 0-0.")
            steps = [delay("j", f"+Edited 0-{name}.") for name in sorted(map(str, range(20)))[1:13]]
            return {
                "list ms": listed,
                "next file ms": median(steps),
                "search ms": delay("/d 1-77.", "+Edited 1-77."),
            }


def agents(rig: Rig, count: int) -> Figures:
    """Memory, with that many subagents all waiting for the model."""
    errand, before, during = "Wait for the others", [], []
    together = threading.Barrier(count + 1, lambda: during.append(processes.memory_mb()), 20)

    def hold(exchange: Exchange) -> None:
        if exchange.step == 1:
            before.append(processes.memory_mb())
        elif exchange.step == 2 or (exchange.step is None and errand.encode() in exchange.raw):
            together.wait()

    call = ("subagent", {"prompt": errand, "run_in_background": True})
    # The first subagent pages code in, which the others share.
    first = Step(calls=(("subagent", {"prompt": "Say hello"}),), after=HEADLESS_TASK)
    script = [first, Step(calls=(call,) * count), Step(command="sleep 2"), LAST_STEP]
    with rig.serving(script, on_step=hold) as server:
        server.on_side = hold
        rig.headless(server, HEADLESS_TASK)
    if not during:
        raise Failed("the subagents did not all work at once")
    return {"MB for each": (during[0] - before[0]) / count}


@contextmanager
def repository(rig: Rig, count: int) -> Iterator[None]:
    body = "A line of source code, of about the usual length;\n" * 40
    contents = {f"{n // 100}/{n % 100}.txt": f"{n % 100}\n{body}" for n in range(count)}
    rig.renew_workspace(contents | {f"0/found.{NEEDLE}": NEEDLE})
    time.sleep(1)  # git reads a file again for as long as it is no older than the index
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
    for words in (["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *words], cwd=rig.workspace, env=rig.env, check=True)
    subprocess.run(["sync", "--file-system", rig.workspace], check=True)
    yield
    shutil.rmtree(rig.workspace)


def _first_request(rig: Rig) -> float:
    times = []
    for _ in range(REPEATS):
        with rig.serving([LAST_STEP], keep_workspace=True) as server:
            run = rig.headless(server, HEADLESS_TASK)
        times.append(run.steps[0].first_byte - run.spawned)
    return median(times) * 1000


def _search(rig: Rig, tool: str, pattern: str) -> float:
    """From the model's call to the request that has the result."""
    script = [Step(calls=((tool, {"pattern": pattern}),), after=HEADLESS_TASK)] * REPEATS
    with rig.serving([*script, LAST_STEP], keep_workspace=True) as server:
        steps = rig.headless(server, HEADLESS_TASK).steps
    expect_output(steps, REPEATS - 1, rf"found\.{NEEDLE}")
    return median(after.last_byte - before.reply_ended for before, after in pairwise(steps))


def _ripgrep(rig: Rig, flags: list[str]) -> float:
    """With the flags that make it look where our tools do."""
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        argv = ["rg", "--hidden", "--glob=!.git", *flags, "."]
        subprocess.run(argv, cwd=rig.workspace, check=True, stdout=subprocess.PIPE)
        times.append(time.perf_counter() - began)
    return median(times)


def _worst_key(terminal: Terminal, typed: str) -> float:
    # A space shows nothing, so its echo cannot be timed.
    delays = zip(typed, key_delays(terminal, typed), strict=True)
    return max(delay for key, delay in delays if key != " ") * 1000
