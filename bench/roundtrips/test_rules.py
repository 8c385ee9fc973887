"""The rules that the figures rest on. Run in bench/: python3 -m unittest roundtrips.test_rules"""

from __future__ import annotations

import unittest
from pathlib import Path

from rig import Failed
from roundtrips import prompt
from roundtrips.adapters import Adapter
from roundtrips.billing import CACHE_INTERVAL, Bill, PrefixCache
from roundtrips.intents import Context, Edit, Policy, Replacement, Style, Task
from roundtrips.player import Player
from roundtrips.tables import Report
from roundtrips.trial import Outcome
from wire import Json

SYSTEM = (1,) * 100
REPLY = (2,) * 10


class CacheTest(unittest.TestCase):
    def test_a_request_that_extends_the_last_hits_its_input_and_output(self) -> None:
        cache = PrefixCache()
        self.assertEqual(cache.charge([SYSTEM], REPLY), Bill(1, 0, 100, 10))
        self.assertEqual(cache.charge([SYSTEM, REPLY, (3,)], REPLY), Bill(1, 110, 1, 10))

    def test_a_common_prefix_hits_only_from_the_third_request(self) -> None:
        cache = PrefixCache()
        hits = [cache.charge([SYSTEM, (question,)], REPLY).cached for question in (3, 4, 5)]
        self.assertEqual(hits, [0, 0, 100])

    def test_a_long_prompt_that_changes_keeps_its_whole_intervals(self) -> None:
        cache = PrefixCache()
        start = (1,) * (2 * CACHE_INTERVAL + 7)
        cache.charge([(*start, 3)], REPLY)
        self.assertEqual(cache.charge([(*start, 4)], REPLY).cached, 2 * CACHE_INTERVAL)


class LayoutTest(unittest.TestCase):
    def test_one_conversation_is_the_same_in_every_protocol(self) -> None:
        tool: Json = {"name": "bash", "description": "Run it"}
        schema = {"type": "object"}
        call = {"name": "bash", "arguments": '{"command":"ls"}'}
        task = {"role": "user", "content": "Look"}
        chat = {
            "tools": [{"type": "function", "function": {**tool, "parameters": schema}}],
            "messages": [
                {"role": "system", "content": "Be brief"},
                task,
                {"role": "assistant", "content": None, "tool_calls": [{"function": call}]},
                {"role": "tool", "content": "a.py"},
            ],
        }
        responses = {
            "tools": [{"type": "function", **tool, "parameters": schema}],
            "instructions": "Be brief",
            "input": [
                task,
                {"type": "function_call", **call},
                {"type": "function_call_output", "output": "a.py"},
            ],
        }
        tool_use = {"type": "tool_use", "name": "bash", "input": {"command": "ls"}}
        messages = {
            "tools": [{**tool, "input_schema": schema}],
            "system": [{"type": "text", "text": "Be brief"}],
            "messages": [
                task,
                {"role": "assistant", "content": [tool_use]},
                {"role": "user", "content": [{"type": "tool_result", "content": "a.py"}]},
            ],
        }
        self.assertIn("<tool_result>a.py</tool_result>", "".join(prompt.layout(chat)))
        self.assertEqual(prompt.layout(chat), prompt.layout(responses))
        self.assertEqual(prompt.layout(chat), prompt.layout(messages))


class PolicyTest(unittest.TestCase):
    def test_an_edit_of_a_line_that_was_never_shown_fails(self) -> None:
        def guess(context: Context) -> Policy:
            yield [Edit("a.py", [Replacement("limit = 1", "limit = 2")])]
            return "Done."

        task = Task("guess", Style.TOOL_FIRST, "Fix a.py", guess, "false", {"a.py": "limit = 1\n"})
        context = Context()
        context.text = task.prompt
        player = Player(task, Adapter({}, task.style, Path()), context)
        with self.assertRaisesRegex(Failed, "limit = 1"):
            next(player.play())


class ReportTest(unittest.TestCase):
    def test_a_peer_that_failed_is_not_the_best(self) -> None:
        runs = [("dsh", 6, None), ("pi", 1, "the check failed"), ("codex", 4, None)]
        outcomes = {
            agent: Outcome("task", agent, Bill(requests), 0, 0, [], 0, failure)
            for agent, requests, failure in runs
        }
        report = Report({}, {"task": outcomes}, {})
        self.assertEqual(report.ratio("task", lambda bill: bill.requests), 1.5)
