"""What masking secrets adds to a step, beside the same steps with the `secrets` row off."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from statistics import median

from headless_scenarios import LAST_STEP, TASK, expect_output
from model_server import Step
from rig import Figures, Rig

STEPS, ROUNDS = 20, 7
# Code about keys and tokens gives the redactor the most to think about.
SOURCES = Path(__file__).parents[1] / "src/plugins/llm"
DOTENV = "".join(f"SERVICE_{n}_TOKEN=dummy-{n}-0123456789abcdef\n" for n in range(20))


def _step_ms(rig: Rig, lines: int, is_masking: bool) -> float:
    source = "".join(path.read_text() for path in sorted(SOURCES.glob("*.rs")))
    commands = (f"tail -n +{n + 1} source.rs | head -n {lines}" for n in range(STEPS))
    script = [Step(command=command, after=TASK) for command in commands]
    script += [Step(command="cat .env"), LAST_STEP]
    patch = rig.home / ".dsh/cordis.patch.yml"
    with rig.serving(script, {"source.rs": source, ".env": DOTENV}) as server:
        patch.write_text("[]" if is_masking else "- {id: secrets, disabled: true}")
        steps = rig.headless(server, TASK).steps
    patch.unlink()
    expect_output(steps, STEPS, r"=\[secret:" if is_masking else "=dummy-")
    return median(after.last_byte - before.reply_ended for before, after in pairwise(steps)) * 1000


def masking(rig: Rig, count: int) -> Figures:
    rounds = [(_step_ms(rig, count, True), _step_ms(rig, count, False)) for _ in range(ROUNDS)]
    return {
        "ms per step": median(masked for masked, _ in rounds),
        "masked / not": median(masked / bare for masked, bare in rounds),
    }
