"""What the `width` scenario works on: a repository, a long session in it, and many stored ones."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote

from growth_scenarios import repository
from model_server import Step
from rig import Failed, Rig, write_files
from wire import Json

STEPS_IN_A_TURN = 20
FILES_TO_A_STEP = 10  # the size of the repository that is made up when none is given
MARK = "marmalade"  # every edit adds a line with this word
DAY = 24 * 60 * 60


@dataclass(frozen=True)
class Work:
    session: str  # the id of the long session
    steps: int  # also how many short sessions lie beside it, all older than a month
    edited: list[str]  # the files that it changed, in that order
    files: int  # how many the repository tracks

    @property
    def turns(self) -> int:
        return self.steps // STEPS_IN_A_TURN

    @property
    def last_answer(self) -> str:
        return _answer(self.turns - 1)


def prompt(turn: int) -> str:
    return f"Tidy part {turn:04} of the project."


def title(number: int) -> str:
    return f"Errand {number:05}"


def mark(edit: int) -> str:
    return f"{MARK} {edit:04}"


def _answer(turn: int) -> str:
    return f"Part {turn:04} is tidy."


def run(rig: Rig, *argv: str | Path) -> str:
    return subprocess.check_output(argv, cwd=rig.workspace, env=rig.env, text=True)


@contextmanager
def prepared(rig: Rig, count: int, source: Path | None) -> Iterator[Work]:
    """`count` is the number of steps in the long session, and of stored sessions."""
    with rig.serving([], keep_workspace=True):
        pass  # this gives the rig the environment that git is run in
    with _cloned(rig, source) if source else repository(rig, count * FILES_TO_A_STEP):
        yield _work(rig, count)


@contextmanager
def _cloned(rig: Rig, source: Path) -> Iterator[None]:
    clone = ["git", "clone", "--quiet", "--no-hardlinks", str(source), str(rig.workspace)]
    if subprocess.run(clone, env=rig.env).returncode:
        raise Failed(f"cannot clone {source}")
    time.sleep(1)  # git reads a file again for as long as it is no older than the index
    run(rig, "git", "update-index", "--refresh")
    yield
    shutil.rmtree(rig.workspace)


def _work(rig: Rig, count: int) -> Work:
    write_files(rig.home, {".gitconfig": "[user]\nname = Bench\nemail = bench@localhost\n"})
    run(rig, "git", "switch", "--quiet", "--create", "peerbench")
    tracked = run(rig, "git", "ls-files", "-z").split("\0")[:-1]
    sources = iter(_sources(rig, tracked, count // 2))
    edited: list[str] = []
    store = rig.home / ".dsh/trajectories"
    first_turn = ""
    for turn in range(count // STEPS_IN_A_TURN):
        script = _turn(rig, turn, [next(sources) for _ in range(10)], edited)
        _do_turn(rig, turn, script)
        if turn == 0:
            log = next(store.glob("*/*.jsonl"))
            first_turn = log.read_text()
    if changed := set(edited) - set(run(rig, "git", "diff", "--name-only").splitlines()):
        raise Failed(f"{len(changed)} edits did not happen, such as that of {min(changed)}")
    _store_copies(log, first_turn, count)
    with (rig.home / ".dsh/history.jsonl").open("a") as history:
        for number in range(count):
            print(json.dumps({"text": title(number), "session": f"copy-{number}"}), file=history)
    return Work(log.stem, count, edited, len(tracked))


def _sources(rig: Rig, tracked: list[str], count: int) -> list[str]:
    """Text files of a usual size, from all over the repository."""
    found = []
    for name in tracked:
        path = rig.workspace / name
        # Hidden files hold settings, some of which an agent may not change unasked.
        is_plain = name.isascii() and "/." not in f"/{name}" and not path.is_symlink()
        if is_plain and path.is_file() and 1000 < path.stat().st_size < 50_000:
            text = path.read_bytes().decode("latin-1")
            if text.isascii() and "\0" not in text and "\r" not in text and _anchor(text):
                found.append(name)
    if len(found) < count:
        raise Failed(f"the repository has {len(found)} text files to work on, and needs {count}")
    return found[:: len(found) // count][:count]


def _anchor(text: str) -> str | None:
    """A line that an edit can name, since it occurs once."""
    lines = (line for line in text.splitlines() if line.strip())
    return next((line for line in lines if text.count(line) == 1), None)


def _turn(rig: Rig, turn: int, files: list[str], edited: list[str]) -> list[Step]:
    """Reads, six edits and a command in one step, a search, a subagent and an answer."""

    def step(*calls: tuple[str, Json]) -> Step:
        return Step(f"Next comes `{calls[0][0]}`, for **part {turn}**.", calls=calls)

    def edit(name: str) -> tuple[str, Json]:
        line = _anchor((rig.workspace / name).read_text())
        added = f"{mark(len(edited))}\n{line}"
        edited.append(name)
        return "edit", {"file_path": name, "old_string": line, "new_string": added}

    script = [step(("read", {"file_path": name, "limit": 60})) for name in files]
    script.append(step(*map(edit, files[:6]), ("bash", {"command": f"wc -l {quote(files[0])}"})))
    script.append(step(("grep", {"pattern": MARK, "path": files[0]})))
    # The first turn is replayed, and a replay has no replies for a subagent.
    if turn:
        script.append(step(("subagent", {"prompt": "Check the work."})))
    again = files[: STEPS_IN_A_TURN - 1 - len(script)]
    script += [step(("read", {"file_path": name, "limit": 20})) for name in again]
    return [*script, Step(_answer(turn))]


def _do_turn(rig: Rig, turn: int, script: list[Step]) -> None:
    agent = rig.agent
    if turn:
        rig.agent = replace(agent, headless=(*agent.headless, "--continue"))
    try:
        with rig.serving(script, keep_workspace=True) as server:
            rig.headless(server, prompt(turn), timeout=300)
    finally:
        rig.agent = agent


def _store_copies(log: Path, text: str, count: int) -> None:
    """Each is the first turn of the long session, under a prompt of its own."""
    for number in range(count):
        copy = log.with_stem(f"copy-{number}")
        copy.write_text(text.replace(log.stem, copy.stem).replace(prompt(0), title(number)))
        used = time.time() - 40 * DAY - number
        os.utime(copy, (used, used))
