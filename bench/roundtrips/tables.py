"""The outcomes of a run, as Markdown and as JSON."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass

from roundtrips.billing import Bill, default_prices
from roundtrips.trial import Outcome
from wire import Json

MOST_DOLLARS = 1.05  # the aim for our dollars over the best peer's; for requests it is 1


@dataclass(frozen=True)
class Report:
    versions: dict[str, str]  # by agent, in the order of the columns
    outcomes: dict[str, dict[str, Outcome]]  # by task, then by agent
    floors: dict[str, Bill]  # by task

    def best_peer(self, task: str, figure: Callable[[Bill], float]) -> float | None:
        """The lowest figure among the peers that passed the task's check."""
        peers = [each for each in self.outcomes[task].values() if each.agent != "dsh"]
        return min((figure(each.bill) for each in peers if not each.failure), default=None)

    def ratio(self, task: str, figure: Callable[[Bill], float]) -> float | None:
        ours = self.outcomes[task].get("dsh")
        best = self.best_peer(task, figure)
        if ours is None or ours.failure or best is None:
            return None
        return figure(ours.bill) / best

    def as_json(self) -> Json:
        tasks = {}
        for task, outcomes in self.outcomes.items():
            agents = {
                agent: {**asdict(outcome), "dollars": outcome.bill.dollars}
                for agent, outcome in outcomes.items()
            }
            ratios = {
                "requests": self.ratio(task, _requests),
                "dollars": self.ratio(task, _dollars),
            }
            tasks[task] = {"agents": agents, "dsh/best": ratios}
        floors = {
            task: {**asdict(bill), "dollars": bill.dollars} for task, bill in self.floors.items()
        }
        prices = asdict(default_prices())
        return {"versions": self.versions, "prices": prices, "tasks": tasks, "floors": floors}

    def markdown(self) -> str:
        prices = default_prices()
        versions = ", ".join(f"{agent} {version}" for agent, version in self.versions.items())
        sections = [
            f"Agents: {versions}. A million tokens of `{prices.model}` cost ${prices.cached} "
            f"cached, ${prices.uncached} uncached and ${prices.output} as output.",
            "Requests, and dollars for a thousand runs. A ratio is in bold if `dsh` makes more "
            "requests, or costs over 5% more.",
            self._cost_table(),
            "Tokens: cached / uncached / output.",
            self._token_table(),
            *(self._floor_line(task, bill) for task, bill in self.floors.items()),
        ]
        for outcomes in self.outcomes.values():
            failed = [each for each in outcomes.values() if each.failure]
            sections += [f"FAIL {each.task}, {each.agent}: {each.failure}" for each in failed]
        return "\n\n".join(sections)

    def _cost_table(self) -> str:
        rows = []
        for task in self.outcomes:
            cells = self._cells(task, lambda bill: f"{bill.requests}, ${bill.dollars * 1000:.2f}")
            requests = _ratio_cell(self.ratio(task, _requests), 1)
            dollars = _ratio_cell(self.ratio(task, _dollars), MOST_DOLLARS)
            rows.append([f"`{task}`", *cells, requests, dollars])
        return _table(["Task", *self.versions, "dsh/best requests", "dsh/best dollars"], rows)

    def _token_table(self) -> str:
        rows = []
        for task in self.outcomes:
            cells = self._cells(
                task, lambda bill: f"{bill.cached:,} / {bill.uncached:,} / {bill.output:,}"
            )
            rows.append([f"`{task}`", *cells])
        first_task, outcomes = next(iter(self.outcomes.items()))
        first_requests = [f"{outcomes[agent].first_request:,}" for agent in self.versions]
        rows.append([f"First request of `{first_task}`", *first_requests])
        return _table(["Task", *self.versions], rows)

    def _cells(self, task: str, show: Callable[[Bill], str]) -> list[str]:
        outcomes = [self.outcomes[task][agent] for agent in self.versions]
        return ["failed" if each.failure else show(each.bill) for each in outcomes]

    def _floor_line(self, task: str, bill: Bill) -> str:
        line = (
            f"The floor of `{task}` is {bill.requests} requests, {bill.uncached:,} uncached and "
            f"{bill.output:,} output tokens: ${bill.dollars * 1000:.2f} for a thousand runs"
        )
        if best := self.best_peer(task, _dollars):
            line += f", or {bill.dollars / best:.2f} of the best peer's dollars"
        outcomes = self.outcomes[task].values()
        summaries = ", ".join(f"{each.agent} {each.summaries}" for each in outcomes)
        return f"{line}. Requests for a summary: {summaries}."


def _requests(bill: Bill) -> float:
    return bill.requests


def _dollars(bill: Bill) -> float:
    return bill.dollars


def _ratio_cell(ratio: float | None, aim: float) -> str:
    if ratio is None:
        return ""
    return f"**{ratio:.2f}**" if ratio > aim else f"{ratio:.2f}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---|" + "--:|" * (len(header) - 1))
    return "\n".join(lines)
