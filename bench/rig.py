"""One agent's throwaway home and workspace, and running the agent in them."""

from __future__ import annotations

import os
import select
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import processes
from agents import PEERS_DIR, Agent, Setup
from model_server import Exchange, ModelServer, Step

Figures = dict[str, float]


class Failed(Exception):
    """The work did not demonstrably happen, so there is no number to report."""


@dataclass(frozen=True)
class Run:
    spawned: float
    exited: float
    steps: list[Exchange]


@dataclass(frozen=True)
class Exit:
    spawned: float
    exited: float
    problem: str | None  # None if the agent exited in time with status 0
    stdout: str
    tail: str  # the end of its stdout and stderr, for a report


class Rig:
    """The home outlives a run, as a user's does; the workspace is a new git repo each time."""

    def __init__(self, agent: Agent, root: Path, save_to: Path | None) -> None:
        self.agent = agent
        self.home = root / "home"
        self.workspace = root / "project"
        self.env: dict[str, str] = {}
        self._configured: dict[str, str] = {}
        self.root = root
        self.save_to = save_to
        self.home.mkdir(parents=True)
        (root / "tmp").mkdir()

    def save(self, name: str, content: str) -> None:
        if self.save_to:
            self.save_to.mkdir(parents=True, exist_ok=True)
            (self.save_to / f"{self.agent.name}-{name}").write_text(content)

    @contextmanager
    def serving(
        self,
        script: list[Step],
        files: dict[str, str] | None = None,
        on_step: Callable[[Exchange], None] | None = None,
        keep_workspace: bool = False,
    ) -> Iterator[ModelServer]:
        """Start a model server and configure the agent for it; stop everything afterwards."""
        with ModelServer(script, self.agent.shell, on_step=on_step) as server:
            self.point_at(server.url)
            if not keep_workspace:
                self.renew_workspace(files or {})
            try:
                yield server
            finally:
                processes.stop_descendants()

    def point_at(self, url: str, window: int | None = None) -> None:
        config = self.agent.configure(Setup(url, self.home, self.workspace, window))
        self.env = {
            "PATH": f"{PEERS_DIR / 'node/bin'}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "DO_NOT_TRACK": "1",
            **config.env,
        }
        # Agents keep state in these files too, so the unchanged ones are left alone.
        write_files(self.home, dict(config.files.items() - self._configured.items()))
        self._configured = config.files

    def renew_workspace(self, files: dict[str, str]) -> None:
        shutil.rmtree(self.workspace, ignore_errors=True)
        subprocess.run(["git", "init", "-qb", "main", self.workspace], env=self.env, check=True)
        write_files(self.workspace, files)

    def run_to_exit(self, task: str, timeout: float) -> Exit:
        """Start the agent headless, and wait until it exits or `timeout` seconds have passed."""
        out, err = self.root / "stdout", self.root / "stderr"
        with out.open("w") as stdout, err.open("w") as stderr:
            argv = [str(self.agent.executable()), *self.agent.headless, task]
            spawned = time.perf_counter()
            child = subprocess.Popen(
                argv,
                cwd=self.workspace,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        handle = os.pidfd_open(child.pid)  # Popen.wait(timeout) polls, which blurs the time
        finished = select.select([handle], [], [], timeout)[0]
        exited = time.perf_counter()
        os.close(handle)
        problem = None
        if not finished:
            problem = f"still running after {timeout:.0f} s"
        elif child.wait():
            problem = f"exit status {child.returncode}"
        printed = out.read_text(errors="replace")
        tail = (printed + err.read_text(errors="replace"))[-600:].strip()
        return Exit(spawned, exited, problem, printed, tail)

    def headless(self, server: ModelServer, task: str, timeout: float = 90) -> Run:
        """Run one task to its end, and check that the script's last word was printed."""
        ended = self.run_to_exit(task, timeout)
        if ended.problem:
            problem = ended.problem
        elif len(server.steps) < len(server.script):
            problem = "stopped early"
        elif server.script[-1].text.split()[-1] not in ended.stdout:
            problem = "the reply was not printed"
        else:
            return Run(ended.spawned, ended.exited, server.steps)
        progress = f"{len(server.steps)}/{len(server.script)} steps, {len(server.side)} side"
        raise Failed(f"{problem} ({progress}): {ended.tail}")


def write_files(root: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
