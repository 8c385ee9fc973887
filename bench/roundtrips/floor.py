"""What a policy's own calls and raw results would cost under any harness.

Each call is paid for once as output, in the shortest form that any agent here takes, and each raw
result once as input. The prompt, the tools, summaries and all cached context are free.
"""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from agents import PEERS
from rig import Failed, Rig
from roundtrips.adapters import Adapter, Codex, Pi, search_command, view_command
from roundtrips.billing import Bill, tokenize
from roundtrips.intents import Context, Edit, Intent, Run, Search, Style, Task, View, Write
from roundtrips.prompt import reply_text
from roundtrips.trial import create_repository, run_check
from wire import Json


def floor(task: Task) -> Bill:
    with tempfile.TemporaryDirectory(prefix="trips-") as root:
        # The rig gives the commands their environment. No agent is started.
        rig = Rig(PEERS["pi"], Path(root), None)
        rig.point_at("http://127.0.0.1")
        create_repository(rig, task)
        bill, answer = _play(task, rig)
        if failure := run_check(rig, task, answer):
            raise Failed(f"the floor of {task.name}: {failure}")
    return bill


def _play(task: Task, rig: Rig) -> tuple[Bill, str]:
    def count(text: str) -> int:
        return len(tokenize(text, rig.root))

    schemas: dict[str, Json] = {"read": {}, "edit": {"properties": {"edits": {}}}}
    shortest: list[Adapter] = [
        Pi(schemas, task.style, rig.workspace),
        Codex({}, task.style, rig.workspace),
    ]
    context = Context()
    context.text = task.prompt
    bill = Bill(uncached=count(task.prompt))
    policy = task.policy(context)
    try:
        intents = next(policy)
        while True:
            replies = [reply_text(sum(adapter.calls(intents), [])) for adapter in shortest]
            results = [_raw_result(intent, rig) for intent in intents]
            bill += Bill(1, 0, sum(map(count, results)), min(map(count, replies)))
            context.text += "\n".join(results)
            intents = policy.send(results)
    except StopIteration as finished:
        answer = str(finished.value)
    return bill + Bill(requests=1, output=count(answer)), answer


def _raw_result(intent: Intent, rig: Rig) -> str:
    match intent:
        case Edit():
            file = rig.workspace / intent.path
            for replacement in intent.replacements:
                file.write_text(file.read_text().replace(replacement.old, replacement.new))
            return ""
        case Write():
            (rig.workspace / intent.path).write_text(intent.content)
            return ""
        case View():
            command = view_command(intent)
        case Search():
            command = search_command(intent, Style.SHELL_FIRST)
        case Run():
            command = intent.command
    return subprocess.run(
        ["bash", "-c", command],
        cwd=rig.workspace,
        env=rig.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
