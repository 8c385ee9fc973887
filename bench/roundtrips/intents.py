"""What a policy can want, in no agent's terms, and what it must have been shown first."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from enum import StrEnum

from rig import Failed


@dataclass(frozen=True)
class View:
    path: str
    lines: tuple[int, int] | None = None  # the first and the last; None is the whole file


@dataclass(frozen=True)
class Search:
    pattern: str
    ignore_case: bool = False
    context: int = 0
    files_only: bool = False


@dataclass(frozen=True)
class Replacement:
    """Both sides are whole lines, so that a patch can say the same."""

    old: str
    new: str


@dataclass(frozen=True)
class Edit:
    path: str
    replacements: list[Replacement]
    lines: tuple[int, int] | None = None  # what to view if a recovery needs a view


@dataclass(frozen=True)
class Write:
    path: str
    content: str


@dataclass(frozen=True)
class Run:
    """Run a command, and wait for it to end."""

    command: str


Intent = View | Search | Edit | Write | Run


def shows(text: str, *facts: str) -> bool:
    """Line by line, as a result may put a number or a path before each line of a file."""
    return all(line in text for fact in facts for line in fact.splitlines())


class Context:
    """What the model can see now: the text of the latest request, without the tools' schemas."""

    def __init__(self) -> None:
        self.text = ""

    def shows(self, *facts: str) -> bool:
        return shows(self.text, *facts)

    def require(self, *facts: str) -> None:
        for fact in facts:
            if not self.shows(fact):
                raise Failed(f"the policy needs {fact!r}, which the request does not show")


# A policy yields the intents of one reply, which must not depend on each other. It is sent their
# results in the same order, and returns its answer to the user.
Policy = Generator[list[Intent], list[str], str]


class Style(StrEnum):
    """Whether the model views and searches with an agent's own tools, or with `sed` and `grep`."""

    TOOL_FIRST = "tool"
    SHELL_FIRST = "shell"


@dataclass(frozen=True)
class Task:
    name: str
    style: Style
    prompt: str
    policy: Callable[[Context], Policy]
    check: str  # a shell command, run after the agent has exited; $ANSWER is what it printed
    files: dict[str, str]  # committed
    uncommitted: dict[str, str] = field(default_factory=dict)
    branch: str = "main"
    full_access: bool = False  # whether agents that have a sandbox run without it
    mostly_waits: bool = False  # whether it can run beside others without taking a core
    summary: str = ""  # the reply to a request for one, in a task that fills the window
