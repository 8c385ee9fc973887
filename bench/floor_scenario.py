"""What the parts that no tuning of dsh can remove cost on this machine."""

from __future__ import annotations

import json
import os
import subprocess
import time
from statistics import median

import processes
from model_server import Step
from rig import Failed, Figures, Rig
from terminal import Terminal
from tui_scenarios import (
    CHUNKS_PER_SECOND,
    LAST_WORD,
    PROBE,
    REPLY,
    SECTION,
    TASK,
    TYPED,
    expect,
    expect_text,
    first_echo,
    opened,
    submit,
)

RUNS = 21


def floor(rig: Rig) -> Figures:
    return {
        "curl CPU s": _curl_seconds(rig),
        "dsh --version ms": _run_ms(rig, [str(rig.agent.executable()), "--version"]),
        "bash ms": _run_ms(rig, ["bash", "-c", "echo 1"]),
        "relayed key ms": _relayed_key_ms(rig),
        "unstreamed KB": _unstreamed_kb(rig),
    }


def _curl_seconds(rig: Rig) -> float:
    """The reply of `tui`, for a client that only reads it."""
    with rig.serving([Step(REPLY, rate=CHUNKS_PER_SECOND)]) as server:
        body = json.dumps({"tools": [{"name": server.shell.name}]})
        curl = ["curl", "--silent", "--data", body, f"{server.url}/v1/chat/completions"]
        before = os.times()
        subprocess.run(curl, env=rig.env, stdout=subprocess.DEVNULL)
        after = os.times()
        if not (server.steps and server.steps[0].reply_ended):
            raise Failed("curl did not read the reply")
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


def _run_ms(rig: Rig, command: list[str]) -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run(command, env=rig.env, capture_output=True, check=True)
        return time.perf_counter() - began

    return median(once() for _ in range(RUNS)) * 1000


def _relayed_key_ms(rig: Rig) -> float:
    """A key that three processes only pass on, as it goes from client to host and back."""
    terminal = Terminal(["sh", "-c", "stty raw -echo; cat | cat | cat"], rig.workspace, rig.env)
    try:
        expect(terminal, "raw mode", terminal.is_raw)
        terminal.send(PROBE)
        delays = []
        for count, key in enumerate(TYPED, 1):
            terminal.wait(0.06)
            sent = terminal.send(key)
            delays.append(expect_text(terminal, PROBE + TYPED[:count]) - sent)
        return median(delays) * 1000
    finally:
        processes.stop_descendants()
        terminal.close()


def _unstreamed_kb(rig: Rig) -> float:
    """The reply of `tui`, drawn once: it comes at once, after another has loaded the colours."""
    script = [Step(SECTION.format(n=0), after=TASK), Step(REPLY)]
    with opened(rig, script) as (terminal, server):
        first_echo(terminal)
        submit(terminal, server)
        terminal.wait(1)
        written = terminal.bytes_read
        submit(terminal, server)
        expect_text(terminal, LAST_WORD)
        terminal.wait(0.5)
        return (terminal.bytes_read - written) / 1000
