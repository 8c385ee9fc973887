"""The board and switching, with some live tasks and many stored sessions."""

from __future__ import annotations

import shutil
import subprocess
from statistics import median

import processes
from growth_scenarios import store_sessions
from model_server import Step
from rig import Failed, Figures, Rig
from terminal import Terminal
from tui_scenarios import expect, expect_text, first_echo, opened

SESSIONS, REPEATS, RESTING_SECONDS = 2000, 5, 4
BOARD = "\x1b[15~"
PROMPT = "Errand"


def tasks(rig: Rig, count: int) -> Figures:
    store = store_sessions(rig, SESSIONS)
    starts = []
    for _ in range(REPEATS):
        with opened(rig, [], keep_workspace=True) as (terminal, _):
            starts.append(first_echo(terminal))
    # Each task has run a command, so it has its workers too.
    script = [
        step
        for number in range(count)
        for step in (
            Step(command="true", after=f"{PROMPT} {number:03}"),
            Step(f"Finished {number:03}."),
        )
    ]
    with opened(rig, script, keep_workspace=True) as (terminal, _):
        first_echo(terminal)
        _do_task(rig, 0)
        terminal.wait(RESTING_SECONDS)
        before = processes.memory_mb()
        for number in range(1, count):
            _do_task(rig, number)
        terminal.wait(RESTING_SECONDS)
        each = (processes.memory_mb() - before) / (count - 1)
        visits = [_visit(terminal, number % count) for number in range(REPEATS)]
    shutil.rmtree(store)
    start = median(starts)
    board, switch = (median(times) for times in zip(*visits, strict=True))
    return {
        "first echo ms": start * 1000,
        "board / first echo": board / start,
        "switch / first echo": switch / start,
        "MB for each": each,
    }


def _do_task(rig: Rig, number: int) -> None:
    def dsh(*words: str) -> str:
        argv = [str(rig.agent.executable()), *words]
        return subprocess.check_output(argv, cwd=rig.workspace, env=rig.env, text=True).strip()

    if dsh("wait", dsh("--detach", f"{PROMPT} {number:03}")) != f"Finished {number:03}.":
        raise Failed(f"task {number} gave another answer")


def _visit(terminal: Terminal, number: int) -> tuple[float, float]:
    """How long the board takes to show live tasks, and one of them to show its answer."""
    sent = terminal.send(BOARD)
    expect(terminal, "the board", lambda: "Done" in terminal.text() and PROMPT in terminal.text())
    board = terminal.painted - sent
    terminal.wait(0.3)
    terminal.send(f"{PROMPT} {number:03}")
    terminal.wait(1)
    sent = terminal.send("\r")
    switch = expect_text(terminal, f"Finished {number:03}.") - sent
    terminal.wait(0.3)
    return board, switch
