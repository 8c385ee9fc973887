"""Scenarios that need no terminal: oneshot, prompt, steps and size."""

from __future__ import annotations

import json
import re
import subprocess
from itertools import pairwise
from statistics import median

import wire
from model_server import Exchange, Step, call_id
from processes import PeakMemory
from rig import Failed, Figures, Rig, Run

TASK = "Carry out the benchmark task."
LAST_STEP = Step("The task is finished: marzipan", after=TASK)
RULE = "Always-name-variables-after-rivers"
FIRST_NUMBER = 700_000


def _one_reply(rig: Rig, files: dict[str, str] | None = None) -> Run:
    with rig.serving([LAST_STEP], files) as server:
        return rig.headless(server, TASK)


def warm_up(rig: Rig) -> None:
    """Let the agent do its first-run set-up and fill its caches."""
    _one_reply(rig)


def oneshot(rig: Rig) -> Figures:
    run = _one_reply(rig)
    peak = PeakMemory()
    with rig.serving([LAST_STEP], on_step=lambda _: peak.sample()) as server, peak:
        rig.headless(server, TASK)
    return {
        "first request ms": (run.steps[0].first_byte - run.spawned) * 1000,
        "wall ms": (run.exited - run.spawned) * 1000,
        "peak memory MB": peak.mb,
    }


def prompt(rig: Rig) -> Figures:
    body = _one_reply(rig).steps[0].body
    rig.save("first-request.json", json.dumps(body, indent=2, ensure_ascii=False))
    twins = dict.fromkeys(("AGENTS.md", "CLAUDE.md"), f"# Rules\n\n{RULE}\n")
    return {
        "request bytes": len(wire.compact(body).encode()),
        "tool schema bytes": len(wire.compact(body["tools"]).encode()),
        "tools": len(wire.tool_schemas(body)),
        "copies of instructions": _one_reply(rig, twins).steps[0].raw.count(RULE.encode()),
    }


def steps(rig: Rig, count: int) -> Figures:
    script = [Step(command=f"echo {FIRST_NUMBER + n}", after=TASK) for n in range(count)]
    # Landlock, seccomp and bubblewrap all set this flag. This step is not timed.
    script += [Step(command="grep NoNewPrivs /proc/self/status"), LAST_STEP]
    peak = PeakMemory()
    with rig.serving(script, on_step=lambda _: peak.sample()) as server:
        run = rig.headless(server, TASK, timeout=90 + 2 * count)
    rig.save("last-request.json", json.dumps(run.steps[-1].body, indent=2, ensure_ascii=False))
    for n in range(count):
        expect_output(run.steps, n, rf"(?<!echo )\b{FIRST_NUMBER + n}\b")
    confined = expect_output(run.steps, count, r"NoNewPrivs:\s+([01])")[1]
    timed = run.steps[: count + 1]
    gaps = [(after.last_byte - before.reply_ended) * 1000 for before, after in pairwise(timed)]
    prompts = (wire.prompt_parts(exchange.body) for exchange in timed)
    return {
        "ms per step": median(gaps),
        "first 10 ms": median(gaps[:10]),
        "last 10 ms": median(gaps[-10:]),
        "last request KB": len(timed[-1].raw) / 1000,
        "peak memory MB": peak.mb,
        "prefix breaks": sum(new[: len(old)] != old for old, new in pairwise(prompts)),
        "sandboxed": int(confined),
    }


def expect_output(exchanges: list[Exchange], step: int, pattern: str) -> re.Match[str]:
    result = wire.tool_result(exchanges[step + 1].body, call_id(step)) or ""
    if match := re.search(pattern, result):
        return match
    raise Failed(f"step {step}: the command's output did not come back: {result[:300]!r}")


def size(rig: Rig) -> Figures:
    agent = rig.agent
    path = agent.binary or agent.prefix / "node_modules"
    used = subprocess.check_output(["du", "--summarize", "--bytes", path], text=True)
    with open(str(agent.executable()), "rb") as launcher:
        needs_node = re.match(rb"#!.*node", launcher.read(64)) is not None
    return {"installed MB": int(used.split()[0]) / 1e6, "also needs Node": int(needs_node)}
