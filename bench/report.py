"""Collects samples and renders their medians."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from statistics import median

from rig import Figures


@dataclass
class Cell:
    """One agent in one scenario. A single failed repeat voids its medians."""

    samples: list[Figures] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def medians(self) -> Figures:
        if self.failures:
            return {}
        return {name: median(sample[name] for sample in self.samples) for name in self.samples[0]}


class Results:
    def __init__(self, versions: dict[str, str]) -> None:
        self.versions = versions
        self.cells: dict[str, dict[str, Cell]] = {}
        self._load_at_start = os.getloadavg()[0]

    def add(self, scenario: str, agent: str, outcome: Figures | str) -> None:
        cell = self.cells.setdefault(scenario, {}).setdefault(agent, Cell())
        if isinstance(outcome, str):
            cell.failures.append(outcome)
        else:
            cell.samples.append(outcome)

    def failures(self) -> list[str]:
        return [
            f"FAIL {scenario}, {agent} ({len(cell.failures)}x): {cell.failures[0]}"
            for scenario, cells in self.cells.items()
            for agent, cell in cells.items()
            if cell.failures
        ]

    def _machine(self) -> Figures:
        return {
            "cores": os.cpu_count() or 0,
            "load at start": round(self._load_at_start, 1),
            "load at end": round(os.getloadavg()[0], 1),
        }

    def as_json(self) -> dict[str, object]:
        scenarios = {
            scenario: {agent: {"median": c.medians(), **asdict(c)} for agent, c in cells.items()}
            for scenario, cells in self.cells.items()
        }
        return {"versions": self.versions, "machine": self._machine(), "scenarios": scenarios}

    def table(self) -> str:
        rows = [["", *self.versions, "dsh/best"], ["version", *self.versions.values(), ""]]
        for scenario, cells in self.cells.items():
            names = dict.fromkeys(name for cell in cells.values() for name in cell.medians())
            for name in names or ["result"]:
                values = (_show(cells.get(agent), name) for agent in self.versions)
                rows.append([f"{scenario}: {name}", *values, _ratio(cells, name)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        machine = ", ".join(f"{name}: {value}" for name, value in self._machine().items())
        return "\n".join([*lines, "", machine, *self.failures()])


def _show(cell: Cell | None, name: str) -> str:
    if cell is None:
        return "-"
    if cell.failures:
        return "FAIL"
    value = cell.medians()[name]
    decimals = 0 if value >= 100 or value == int(value) else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f}"


def _ratio(cells: dict[str, Cell], name: str) -> str:
    """Ours over the lowest of the others, for the figures that are costs."""
    values = {agent: cell.medians().get(name) for agent, cell in cells.items()}
    ours = values.pop("dsh", None)
    best = min((value for value in values.values() if value is not None), default=0)
    is_cost = not {"ms", "s", "MB", "KB", "bytes"}.isdisjoint(name.split())
    return f"{ours / best:.2f}" if is_cost and best and ours is not None else ""
