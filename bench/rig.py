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
from agents import PEERS_DIR, Agent
from model_server import Exchange, ModelServer, Step

Figures = dict[str, float]


class Failed(Exception):
    """The work did not demonstrably happen, so there is no number to report."""


@dataclass(frozen=True)
class Run:
    spawned: float
    exited: float
    steps: list[Exchange]


class Rig:
    """The home outlives a run, as a user's does; the workspace is a new git repo each time."""

    def __init__(self, agent: Agent, root: Path, save_to: Path | None) -> None:
        self.agent = agent
        self.home = root / "home"
        self.workspace = root / "project"
        self.env: dict[str, str] = {}
        self._configured: dict[str, str] = {}
        self.root = root
        self._save_to = save_to
        self.home.mkdir(parents=True)
        (root / "tmp").mkdir()

    def save(self, name: str, content: str) -> None:
        if self._save_to:
            self._save_to.mkdir(parents=True, exist_ok=True)
            (self._save_to / f"{self.agent.name}-{name}").write_text(content)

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

    def point_at(self, url: str) -> None:
        config = self.agent.configure(url, self.home, self.workspace)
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
        _write(self.home, dict(config.files.items() - self._configured.items()))
        self._configured = config.files

    def renew_workspace(self, files: dict[str, str]) -> None:
        shutil.rmtree(self.workspace, ignore_errors=True)
        subprocess.run(["git", "init", "-qb", "main", self.workspace], env=self.env, check=True)
        _write(self.workspace, files)

    def headless(self, server: ModelServer, task: str, timeout: float = 90) -> Run:
        """Run one task to its end, and check that the script's last word was printed."""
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
        if not finished:
            problem = f"still running after {timeout:.0f} s"
        elif child.wait():
            problem = f"exit status {child.returncode}"
        elif len(server.steps) < len(server.script):
            problem = "stopped early"
        elif server.script[-1].text.split()[-1] not in out.read_text(errors="replace"):
            problem = "the reply was not printed"
        else:
            return Run(spawned, exited, server.steps)
        tail = (out.read_text(errors="replace") + err.read_text(errors="replace"))[-600:]
        progress = f"{len(server.steps)}/{len(server.script)} steps, {len(server.side)} side"
        raise Failed(f"{problem} ({progress}): {tail.strip()}")


def _write(root: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
