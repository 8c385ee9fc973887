"""A step that changes a file in a large repository with secrets, headless and on the screen."""

from __future__ import annotations

from itertools import pairwise
from statistics import median

from growth_scenarios import repository
from headless_scenarios import LAST_STEP
from headless_scenarios import TASK as HEADLESS_TASK
from model_server import Exchange, Step
from rig import Failed, Figures, Rig, write_files
from tui_scenarios import ENDING, LAST_WORD, TASK, expect, first_echo, opened, submit

STEPS = 20
SECRETS = "".join(f"SERVICE_{n}_TOKEN=q7Zt{n:02}Lw93kVb5nXe81sRd\n" for n in range(20))


def edits(rig: Rig, count: int) -> Figures:
    with repository(rig, count):
        write_files(rig.workspace, {".env": SECRETS})
        script = [*_edits("headless", HEADLESS_TASK), LAST_STEP]
        with rig.serving(script, keep_workspace=True) as server:
            steps = rig.headless(server, HEADLESS_TASK, timeout=300).steps
        figures = {"headless ms": _step_ms(rig, steps, "headless")}
        script = [*_edits("screen", TASK), Step(ENDING)]
        with opened(rig, script, keep_workspace=True) as (terminal, server):
            first_echo(terminal)
            submit(terminal, server)
            expect(terminal, "the last step", lambda: LAST_WORD in terminal.text(), seconds=300)
            figures["on the screen ms"] = _step_ms(rig, server.steps, "screen")
        return figures


def _edits(word: str, task: str) -> list[Step]:
    """Through the shell, which is the one tool that every agent has in the same shape."""
    return [Step(command=f"sed -i '1a {word}' 0/{n}.txt", after=task) for n in range(STEPS)]


def _step_ms(rig: Rig, steps: list[Exchange], word: str) -> float:
    if not all(word in (rig.workspace / f"0/{n}.txt").read_text() for n in range(STEPS)):
        raise Failed("a file was not changed")
    return median(after.last_byte - before.reply_ended for before, after in pairwise(steps)) * 1000
