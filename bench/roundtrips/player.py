"""Plays a policy through an adapter. Every recovery is here, so it is the same for every agent."""

from __future__ import annotations

import re
from collections.abc import Generator
from dataclasses import replace

from rig import Failed
from roundtrips.adapters import Adapter, Call
from roundtrips.intents import Context, Edit, Intent, Run, Task, View, Write, shows


class Player:
    """Its generators yield the calls of one reply, and are sent their results."""

    def __init__(self, task: Task, adapter: Adapter, context: Context) -> None:
        self._task = task
        self._adapter = adapter
        self._context = context
        self.recoveries: list[str] = []

    def play(self) -> Generator[list[Call], list[str], str]:
        policy = self._task.policy(self._context)
        try:
            intents = next(policy)
            while True:
                results = yield from self._carry_out(intents)
                intents = policy.send(results)
        except StopIteration as finished:
            return str(finished.value)

    def _carry_out(self, intents: list[Intent]) -> Generator[list[Call], list[str], list[str]]:
        yield from self._view_what_was_dropped(intents)
        for intent in intents:
            self._context.require(*self._facts_used(intent))
        results = yield from self._send(intents)
        for index, intent in enumerate(intents):
            if isinstance(intent, Run):
                results[index] = yield from self._wait(intent, results[index])
        yield from self._retry_refused(intents, results)
        return results

    def _send(self, intents: list[Intent]) -> Generator[list[Call], list[str], list[str]]:
        groups = self._adapter.calls(intents)
        results = iter((yield [call for group in groups for call in group]))
        return ["\n".join([next(results) for _ in group]) for group in groups]

    def _facts_used(self, intent: Intent) -> list[str]:
        """The paths and the lines of the repository that an intent names."""
        match intent:
            case View():
                return [intent.path]
            case Edit():
                return [intent.path, *(each.old for each in intent.replacements)]
            case Write() if intent.path in self._task.files:
                return [intent.path, self._task.files[intent.path]]
            case Run():
                words = re.findall(r"\w[\w./-]*", intent.command)
                return [word for word in words if word in self._task.files]
        return []

    def _view_what_was_dropped(
        self, intents: list[Intent]
    ) -> Generator[list[Call], list[str], None]:
        """Compaction can take away the lines that an edit was about to quote."""
        if not self._task.summary:
            return
        views: list[Intent] = [
            View(intent.path, intent.lines)
            for intent in intents
            if isinstance(intent, Edit) and not self._context.shows(*self._facts_used(intent))
        ]
        if views:
            self.recoveries.append("viewed again what compaction dropped")
            yield from self._send(views)

    def _wait(self, run: Run, result: str) -> Generator[list[Call], list[str], str]:
        """One wait is enough, as it allows longer than any task's command takes."""
        call = self._adapter.wait(run.command, result)
        if call is None:
            return result
        self.recoveries.append("waited for a command that had not ended")
        [rest] = yield [call]
        return f"{result}\n{rest}"

    def _retry_refused(
        self, intents: list[Intent], results: list[str]
    ) -> Generator[list[Call], list[str], None]:
        """The model knows what it wants to change, so a read and the retry share one reply."""
        reads = []
        retries = []
        for intent, result in zip(intents, results, strict=True):
            refused = self._not_landed(intent)
            if refused is None:
                continue
            retries += self._adapter.calls_for(refused)
            # A refusal that shows the file has done the reading.
            if not shows(result, *self._facts_used(refused)):
                lines = refused.lines if isinstance(refused, Edit) else None
                reads.append(self._adapter.read(View(refused.path, lines)))
        if not retries:
            return
        self.recoveries.append("sent a refused change again")
        results = yield [*reads, *retries]
        if any(self._not_landed(intent) for intent in intents):
            raise Failed(f"a change was refused twice: {results[-1][-300:]!r}")

    def _not_landed(self, intent: Intent) -> Edit | Write | None:
        """A model understands a refusal in any words. The file stands in for that here."""
        if not isinstance(intent, Edit | Write):
            return None
        file = self._adapter.workspace / intent.path
        text = file.read_text() if file.exists() else ""
        if isinstance(intent, Write):
            return None if text == intent.content else intent
        missing = [each for each in intent.replacements if each.new not in text]
        return replace(intent, replacements=missing) if missing else None
