"""The subcommands' part of the `width` scenario. Each time is from the spawn to the exit."""

from __future__ import annotations

import shutil
import subprocess
import time
from statistics import median

from model_server import Step
from rig import Failed, Figures, Rig
from width_screens import first_screen
from width_setup import MARK, Work, mark, prompt, run, title

REPEATS = 3


class Commands:
    def __init__(self, rig: Rig, work: Work) -> None:
        self.rig = rig
        self.work = work
        self.figures: Figures = {}

    def once(self, name: str, words: str, proof: str, stdin: str = "") -> str:
        """Runs `dsh WORDS`, which must succeed and print `proof`. Returns its standard output."""
        argv = [str(self.rig.agent.executable()), *words.split()]
        began = time.perf_counter()
        done = subprocess.run(
            argv,
            cwd=self.rig.workspace,
            env=self.rig.env,
            input=stdin.encode(),
            capture_output=True,
        )
        self.figures[f"dsh {name} ms"] = (time.perf_counter() - began) * 1000
        printed = (done.stdout + done.stderr).decode(errors="replace")
        if done.returncode or proof not in printed:
            status = f"status {done.returncode}"
            raise Failed(f"`dsh {words}` ({status}) should print {proof!r}: {printed[-600:]}")
        return done.stdout.decode().strip()

    def often(self, name: str, words: str, proof: str) -> None:
        """The median of several runs, for a command that changes nothing."""
        times = []
        for _ in range(REPEATS):
            self.once(name, words, proof)
            times.append(self.figures[f"dsh {name} ms"])
        self.figures[f"dsh {name} ms"] = median(times)

    def that_read(self) -> None:
        work, often = self.work, self.often
        for words, proof in {
            "--help": "Commands:",
            "--dump-config": "agent-loop",
            "completions bash": "complete ",
            "man": ".TH DSH",
            "models": "mock/mock-1",
            "models --providers": "anthropic",
            "doctor --offline": "No problem found.",
            "mcp list": "no servers",
            "import claude --dry-run": "Claude Code has no",
            "session list": title(work.steps - 1),
        }.items():
            often(words, words, proof)
        last_edit = mark(len(work.edited) - 1)
        for name, words, proof in (
            ("show", "show {}", work.last_answer),
            ("show --request", f"show {{}} --request {work.steps}", last_edit),
            ("export", "export {}", last_edit),
            ("export -f html", "export {} -f html", last_edit),
            ("verify ID", "verify {}", f"{work.steps} requests"),
            ("rewind --dry-run", "rewind {} --dry-run", "would rewind 6 files"),
            ("rewind --dry-run, all", "rewind {} --dry-run --turn 1", f"{len(work.edited)} files"),
            ("prune --dry-run", "prune --older-than 30d --dry-run", f"copy-{work.steps - 1}"),
        ):
            often(f"session {name}", f"session {words.format(work.session)}", proof)
        self.once("session verify", "session verify", f"copy-{work.steps - 1}: ok")
        self.once("session search, the first", f"session search {MARK}", MARK)
        often("session search", f"session search {last_edit}", work.session)
        often("session search, one letter", "session search c", "Check the work.")

    def that_change(self) -> None:
        self._set_up()
        self._sessions()
        self._tasks()
        self._worktrees()
        self._clear_out()

    def _set_up(self) -> None:
        self.once("login", "login deepseek-official", "Saved as", stdin="not-a-real-key\n")
        self.once("logout", "logout deepseek-official", "Removed")
        self.once("mcp add", "mcp add sample -- true", "Saved")
        self.once("mcp remove", "mcp remove sample", "Removed sample")
        folder = self.rig.root / "sample"
        self.once("plugin new", f"plugin new {folder}", "Wrote")
        self.once("plugin add", f"plugin add {folder}", "Added sample")
        self.often("plugin list", "plugin list", "sample")
        self.often("plugin check", "plugin check", "sample: ok")
        self.once("plugin remove", "plugin remove sample", "Removed sample")
        self.figures["dsh demo ms"] = first_screen(self.rig, ["demo"], "dsh-demo-")

    def _sessions(self) -> None:
        session, edited = self.work.session, self.work.edited
        self.once("session replay, 20 steps", "session replay copy-0", "No difference in 20")
        fork = self.once("session fork", f"session fork {session}", "")
        self.once("session delete, a fork", f"session delete {fork}", f"deleted {fork}")
        last = self.rig.workspace / edited[-1]
        self.once("session rewind, all", f"session rewind {session} --turn 1", "")
        has_gone = MARK not in last.read_text()
        self.once("session rewind --undo", f"session rewind {session} --undo", "")
        if not has_gone or MARK not in last.read_text():
            raise Failed("the rewind and its undoing did not change the files")
        with self.rig.serving([Step("Resumed.", after=prompt(0))], keep_workspace=True):
            self.once("run -r", f"run -r {session} Go on", "Resumed.")

    def _tasks(self) -> None:
        with self.rig.serving([Step("Detached.")], keep_workspace=True):
            task = self.once("--detach", "--detach Go on", "")
            self.once("wait", f"wait {task}", "Detached.")
            self.often("ps", "ps", task)
            self.once("kill", f"kill {task}", "")
            if task in run(self.rig, str(self.rig.agent.executable()), "ps"):
                raise Failed("the task was not killed")
        with self.rig.serving([Step("Attached.")], keep_workspace=True):
            task = run(self.rig, str(self.rig.agent.executable()), "--detach", "Go on").strip()
            run(self.rig, str(self.rig.agent.executable()), "wait", task)
            self.figures["dsh attach ms"] = first_screen(self.rig, ["attach", task], "Attached.")

    def _worktrees(self) -> None:
        for ending, proof in (("discard", "Discarded"), ("keep", "dsh/keep"), ("merge", "Merged")):
            script = [Step(command=f"echo work >{ending}.txt"), Step("Written.")]
            with self.rig.serving(script, keep_workspace=True):
                self.once("run --worktree", f"run --worktree={ending} Write", "Written.")
            self.once("worktree list", "worktree list", "holds work")
            self.once(f"worktree {ending}", f"worktree {ending} {ending}", proof)
        if not (self.rig.workspace / "merge.txt").exists():
            raise Failed("the merge brought no file")

    def _clear_out(self) -> None:
        session, oldest = self.work.session, f"copy-{self.work.steps - 1}"
        kept = self.rig.root / "kept"
        kept.mkdir()
        for log in self.rig.home.glob(".dsh/trajectories/*/copy-*.jsonl"):
            shutil.copy(log, kept)
        self.once("session prune", "session prune --older-than 30d", f"deleted {oldest}")
        self.once("session import", f"session import {kept}", f"imported {oldest}")
        self.once("session delete", f"session delete {session}", f"deleted {session}")
