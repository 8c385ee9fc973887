"""A model server that plays a task's policy, and bills every request."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum

import wire
from model_server import Exchange, ModelServer, call_id
from rig import Failed, Rig
from roundtrips import prompt
from roundtrips.adapters import ADAPTERS, Call
from roundtrips.billing import Bill, PrefixCache, tokenize
from roundtrips.intents import Context, Task
from roundtrips.player import Player
from roundtrips.prompt import Part, Speaker
from wire import Json

WINDOW = 128_000
TITLE = "Work on the repository"
_ASKS_FOR_SUMMARY = re.compile(r"summar|hand-?over|hand-?off", re.IGNORECASE)


class Purpose(StrEnum):
    STEP = "step"
    SUMMARY = "summary"
    TITLE = "title"


@dataclass(frozen=True)
class Request:
    purpose: Purpose
    body: Json
    pieces: list[str]  # the prompt as it was billed, and then the reply
    bill: Bill


class PolicyServer(ModelServer):
    def __init__(self, task: Task, rig: Rig) -> None:
        super().__init__([], rig.agent.shell)
        self._task = task
        self._root = rig.root
        self._adapter = ADAPTERS[rig.agent.name]({}, task.style, rig.workspace)
        self._context = Context()
        self._cache = PrefixCache()
        self.player = Player(task, self._adapter, self._context)
        self._replies = self.player.play()
        self._results: dict[str, str] = {}  # for each call of the last step, by id
        self.requests: list[Request] = []
        self.answer: str | None = None
        self.failure: str | None = None

    def plan(self, exchange: Exchange) -> tuple[wire.Reply, None]:
        with self._lock:
            return self._reply_to(exchange.body), None

    def _reply_to(self, body: Json) -> wire.Reply:
        serial = len(self.requests)
        parts = prompt.parts(body)
        purpose = self._purpose(body, parts)
        # A result that compaction drops at once still reached the summariser.
        for known_id, known in self._results.items():
            self._results[known_id] = wire.tool_result(body, known_id) or known

        reply: str | list[Call]
        if purpose is Purpose.STEP:
            reply = self._step(body, parts)
        else:
            reply = self._summary(parts) if purpose is Purpose.SUMMARY else TITLE
        chunks = [reply] if isinstance(reply, str) else []
        calls = [] if isinstance(reply, str) else reply
        sent = tuple(
            wire.ToolCall(call_id(serial, number), call.name, call.arguments)
            for number, call in enumerate(calls)
        )
        if purpose is Purpose.STEP:
            self._results = {call.id: "" for call in sent}

        pieces = [*prompt.layout(body), prompt.reply_text([*chunks, *calls])]
        tokens = [tokenize(piece, self._root) for piece in pieces]
        bill = self._cache.charge(tokens[:-1], tokens[-1])
        if bill.input > WINDOW:
            self.failure = f"request {serial + 1} has {bill.input} tokens, more than the window"
        self.requests.append(Request(purpose, body, pieces, bill))
        return wire.Reply(serial, body.get("model", ""), chunks, sent, bill.input, bill.output)

    def _purpose(self, body: Json, parts: list[Part]) -> Purpose:
        can_summarise = bool(self._task.summary) and len(self.requests) > 2
        if self.shell.name not in wire.tool_schemas(body):
            return Purpose.SUMMARY if can_summarise else Purpose.TITLE
        said = _said_last(parts)
        # The message that hands a summary back speaks of one too, and asks for none.
        hands_back = self._task.summary.strip() in said
        if can_summarise and _ASKS_FOR_SUMMARY.search(said) and not hands_back:
            return Purpose.SUMMARY
        return Purpose.STEP

    def _summary(self, parts: list[Part]) -> str:
        """Claude Code asks for it between tags, and asks again if they are missing."""
        if "</summary>" in _said_last(parts):
            return f"<summary>\n{self._task.summary}</summary>"
        return self._task.summary

    def _step(self, body: Json, parts: list[Part]) -> str | list[Call]:
        """An agent that asks again after the answer, as with a reminder, gets the same answer."""
        if self.failure or self.answer:
            return self.answer or "I cannot go on."
        self._adapter.schemas = wire.tool_schemas(body)
        self._context.text = "\n".join(
            part.content for part in parts if isinstance(part.content, str)
        )
        try:
            if not self._results:
                return next(self._replies)
            return self._replies.send(list(self._results.values()))
        except StopIteration as finished:
            self.answer = str(finished.value)
        except Failed as failure:
            self.failure = str(failure)
        return self._step(body, parts)


def _said_last(parts: list[Part]) -> str:
    """What was said in the user's name after the last reply and its results."""
    texts = []
    for part in parts:
        if part.speaker is Speaker.USER:
            texts.append(str(part.content))
        elif part.speaker is not Speaker.SYSTEM:
            texts.clear()
    return "\n".join(texts)
