"""One agent at one task: set up the repository, run the agent, check its work."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import processes
from agents import Agent
from rig import Rig, write_files
from roundtrips.adapters import ADAPTERS
from roundtrips.billing import Bill, tokenize
from roundtrips.intents import Task
from roundtrips.model import WINDOW, PolicyServer, Purpose, Request

AGENT_SECONDS = 900
CHECK_SECONDS = 120
FIXED_ENVIRONMENT = {
    # Python would take its cached copy of a file that changed twice in a second at the same size.
    "PYTHONDONTWRITEBYTECODE": "1",
    # Commits then have the same hashes in every run.
    "GIT_AUTHOR_DATE": "2026-06-01T12:00:00Z",
    "GIT_COMMITTER_DATE": "2026-06-01T12:00:00Z",
}


@dataclass(frozen=True)
class Outcome:
    task: str
    agent: str
    bill: Bill
    first_request: int  # in tokens
    summaries: int
    recoveries: list[str]
    seconds: float
    failure: str | None


def run_trial(task: Task, agent: Agent, save_to: Path | None) -> Outcome:
    """Needs a process to itself, as it ends by stopping all of that process's descendants."""
    adapter = ADAPTERS[agent.name]
    flags = adapter.flags + (adapter.full_access_flags if task.full_access else ())
    processes.adopt_orphans()
    with tempfile.TemporaryDirectory(prefix="trips-") as root:
        rig = Rig(replace(agent, headless=flags), Path(root), None)
        with PolicyServer(task, rig) as server:
            try:
                rig.point_at(server.url, WINDOW)
                create_repository(rig, task)
                ended = rig.run_to_exit(task.prompt, AGENT_SECONDS)
                if server.failure:
                    failure: str | None = server.failure
                elif ended.problem or not server.answer:
                    failure = f"{ended.problem or 'stopped early'}: {ended.tail}"
                else:
                    failure = run_check(rig, task, ended.stdout)
            finally:
                processes.stop_descendants()
        if save_to:
            _save(server.requests, rig.root, save_to / task.name / agent.name)
    steps = [each for each in server.requests if each.purpose is Purpose.STEP]
    return Outcome(
        task=task.name,
        agent=agent.name,
        bill=sum((each.bill for each in server.requests), Bill()),
        first_request=steps[0].bill.input if steps else 0,
        summaries=sum(each.purpose is Purpose.SUMMARY for each in server.requests),
        recoveries=server.player.recoveries,
        seconds=round(ended.exited - ended.spawned, 1),
        failure=failure,
    )


def create_repository(rig: Rig, task: Task) -> None:
    rig.env |= FIXED_ENVIRONMENT
    rig.renew_workspace(task.files)
    for command in (
        ["config", "user.name", "Dana Reyes"],
        ["config", "user.email", "dana@example.com"],
        ["add", "--all"],
        ["commit", "--quiet", "--message", "Import the code"],
        ["checkout", "--quiet", "-B", task.branch],
    ):
        subprocess.run(["git", *command], cwd=rig.workspace, env=rig.env, check=True)
    write_files(rig.workspace, task.uncommitted)
    if run_check(rig, task, answer="") is None:
        raise ValueError(f"the check of {task.name} passes before any work is done")


def run_check(rig: Rig, task: Task, answer: str) -> str | None:
    """Why the task's check fails, or None if it passes."""
    check = subprocess.run(
        ["bash", "-c", task.check],
        cwd=rig.workspace,
        env={**rig.env, "ANSWER": answer},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=CHECK_SECONDS,
    )
    if check.returncode:
        return f"the check failed: {(check.stdout + check.stderr)[-300:].strip()}"
    return None


def _save(requests: list[Request], root: Path, folder: Path) -> None:
    """Each body, and a transcript with every piece that a request added and its token count."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    lines = []
    previous: list[str] = []
    for number, request in enumerate(requests, 1):
        body = json.dumps(request.body, indent=1, ensure_ascii=False)
        (folder / f"{number:03}-{request.purpose}.json").write_text(body)
        lines.append(f"======== request {number}, {request.purpose}: {request.bill}")
        is_new = False
        for index, piece in enumerate(request.pieces):
            is_new = is_new or previous[index : index + 1] != [piece]
            if is_new:
                lines.append(f"-------- {len(tokenize(piece, root))} tokens\n{piece}")
        previous = request.pieces
    (folder / "transcript.txt").write_text("\n".join(lines) + "\n")
