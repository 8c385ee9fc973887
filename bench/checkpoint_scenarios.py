"""What checkpoints cost in a repository of some size, beside `git status` in the same tree."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import time
from itertools import pairwise
from statistics import median

from headless_scenarios import LAST_STEP, TASK
from model_server import Step
from rig import Failed, Figures, Rig

STEPS = 40
LARGE_FILES, LARGE_BYTES = 300, 2_500_000


def _timed(rig: Rig, *argv: str) -> tuple[float, str]:
    start = time.perf_counter()
    printed = subprocess.check_output(argv, cwd=rig.workspace, env=rig.env, text=True)
    return (time.perf_counter() - start) * 1000, printed


def _steps(rig: Rig, every: str) -> list[float]:
    """The time of each step, in which a command changes one file and a server's log grows."""
    commands = (f"echo {n} >>0/{n}.py; seq 2000 >>server.log" for n in range(STEPS))
    script = [*(Step(command=command, after=TASK) for command in commands), LAST_STEP]
    with rig.serving(script, keep_workspace=True) as server:
        with (rig.home / ".dsh/settings.yaml").open("a") as settings:
            settings.write(f"\nchanges: {{every: {every}}}\n")
        steps = rig.headless(server, TASK, timeout=600).steps
    return [(after.last_byte - before.reply_ended) * 1000 for before, after in pairwise(steps)]


def checkpoints(rig: Rig, count: int) -> Figures:
    store = rig.home / ".dsh/checkpoints"
    shutil.rmtree(store, ignore_errors=True)
    lines = "".join(f"def function_{n}(value):\n    return value + NUMBER\n\n" for n in range(40))
    files = {f"{n // 50}/{n % 50}.py": lines.replace("NUMBER", str(n)) for n in range(count)}
    rig.renew_workspace(files)
    # Git reads a file again for as long as it is no older than the index.
    time.sleep(1)
    git = ("git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")
    # With this threshold the objects go straight into a pack, as they are in a clone.
    _timed(rig, *git, "-c", "core.bigFileThreshold=1", "add", ".")
    _timed(rig, *git, "commit", "-qm", "start")
    _timed(rig, *git, "repack", "-qd", "--window=0")
    status = median(_timed(rig, "git", "status", "--porcelain")[0] for _ in range(9))

    bare = median(_steps(rig, "never"))
    first, *later = _steps(rig, "step")
    # A pack is linked, and so takes no room of its own.
    stored = sum(it.st_size for it in map(os.stat, store.rglob("*")) if it.st_nlink == 1)

    dsh = str(rig.agent.executable())
    session = json.loads(_timed(rig, dsh, "session", "list", "--json")[1])[0]["id"]
    previews = [_timed(rig, dsh, "session", "rewind", session, "--dry-run") for _ in range(3)]
    if f"would rewind {STEPS + 1} files" not in previews[0][1]:
        raise Failed(f"the preview lacks some changes: {previews[0][1][-300:]}")

    (rig.workspace / "large").mkdir()
    for number in range(LARGE_FILES):
        (rig.workspace / f"large/{number}.bin").write_bytes(os.urandom(LARGE_BYTES))
    os.sync()
    with_large = median(_steps(rig, "step"))
    # Each step lies between two checkpoints of its own.
    return {
        "git status ms": status,
        "checkpoint / git status": (median(later) - bare) / 2 / status,
        "with large files / git status": (with_large - bare) / 2 / status,
        "preview / git status": median(took for took, _ in previews) / status,
        "first checkpoint ms": first - bare,
        "files MB": sum(map(len, files.values())) / 1e6,
        "store MB": stored / 1e6,
    }
