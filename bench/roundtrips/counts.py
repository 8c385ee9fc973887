"""Our own requests and tokens for each task, as committed in counts.json."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path

from roundtrips.trial import Outcome

COUNTS_FILE = Path(__file__).with_name("counts.json")
# Another version of Python or git words some output differently.
TOLERANCE = 0.01
LEAST_TOLERANCE = 5


def _load() -> dict[str, dict[str, int]]:
    return dict(json.loads(COUNTS_FILE.read_text())) if COUNTS_FILE.exists() else {}


def differences(outcomes: list[Outcome]) -> list[str]:
    """A fall counts too, so that a saving is recorded and cannot be lost unnoticed."""
    committed = _load()
    found = []
    for outcome in outcomes:
        if outcome.task not in committed:
            found.append(f"{outcome.task}: no counts are committed")
            continue
        for figure, count in asdict(outcome.bill).items():
            expected = committed[outcome.task][figure]
            allowed = 0 if figure == "requests" else max(LEAST_TOLERANCE, expected * TOLERANCE)
            if abs(count - expected) > allowed:
                found.append(f"{outcome.task}: {figure} went from {expected} to {count}")
    return found


def update(outcomes: list[Outcome], task_names: list[str]) -> None:
    """Tasks that did not run keep their counts."""
    counts = _load() | {outcome.task: asdict(outcome.bill) for outcome in outcomes}
    rows = [f'  "{name}": {json.dumps(counts[name])}' for name in task_names if name in counts]
    COUNTS_FILE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
