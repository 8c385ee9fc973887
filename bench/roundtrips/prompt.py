"""Lays out a request of any wire format as DeepSeek's chat template does.

So an agent pays for what a model would read, and not for its protocol's JSON. The template's own
fixed note on how to call tools is left out, as it is the same for every agent.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

import wire
from roundtrips.adapters import Call
from wire import Json

USER_MARK = "<｜User｜>"
ASSISTANT_MARK = "<｜Assistant｜>"
END_MARK = "<｜end▁of▁sentence｜>"
MARKUP = "｜DSML｜"


class Speaker(Enum):
    SYSTEM = auto()
    USER = auto()
    TOOL = auto()
    MODEL = auto()


@dataclass(frozen=True)
class Part:
    speaker: Speaker
    content: str | Call


_SPEAKERS = {
    "system": Speaker.SYSTEM,
    "developer": Speaker.SYSTEM,
    "user": Speaker.USER,
    "tool": Speaker.TOOL,
    "assistant": Speaker.MODEL,
}


def parts(body: Json) -> list[Part]:
    """Every text, call and result of a request, in order."""
    found = []
    if system := body.get("system") or body.get("instructions"):
        found.append(Part(Speaker.SYSTEM, wire.text_of(system)))
    for item in wire.history(body):
        found.extend(_item_parts(item))
    return found


def _item_parts(item: Json) -> Iterator[Part]:
    if item.get("type") == "function_call":
        yield _call_part(item)
        return
    if item.get("type") == "function_call_output":
        yield Part(Speaker.TOOL, wire.text_of(item["output"]))
        return
    speaker = _SPEAKERS[item["role"]]
    content = item.get("content") or ""
    blocks: list[Json] = [{"text": content}] if isinstance(content, str) else content
    for block in blocks:
        if block.get("type") == "tool_use":
            yield Part(Speaker.MODEL, Call(block["name"], block["input"]))
        elif block.get("type") == "tool_result":
            yield Part(Speaker.TOOL, wire.text_of(block.get("content")))
        elif block.get("text") or speaker is Speaker.TOOL:
            yield Part(speaker, block["text"])
    for call in item.get("tool_calls") or []:
        yield _call_part(call["function"])


def _call_part(function: Json) -> Part:
    return Part(Speaker.MODEL, Call(function["name"], json.loads(function["arguments"])))


def layout(body: Json) -> list[str]:
    """The prompt in pieces: the system text, the tools, and then each message."""
    remaining = parts(body)
    pieces = []
    while remaining and remaining[0].speaker is Speaker.SYSTEM:
        pieces.append(f"{remaining.pop(0).content}\n\n")
    pieces += [_json(tool) + "\n" for tool in wire.tools(body)]
    for is_reply, turn in groupby(remaining, lambda part: part.speaker is Speaker.MODEL):
        if is_reply:
            pieces.append(reply_text(part.content for part in turn))
            continue
        for index, part in enumerate(turn):
            opening = "\n\n" if index else USER_MARK
            is_result = part.speaker is Speaker.TOOL
            text = f"<tool_result>{part.content}</tool_result>" if is_result else part.content
            pieces.append(f"{opening}{text}")
        pieces.append(ASSISTANT_MARK)
    return pieces


def reply_text(contents: Iterable[str | Call]) -> str:
    text = ""
    invocations = ""
    for content in contents:
        if isinstance(content, Call):
            invocations += _invocation(content)
        else:
            text += content
    if invocations:
        text += f"\n\n<{MARKUP}tool_calls>\n{invocations}</{MARKUP}tool_calls>"
    return text + END_MARK


def _invocation(call: Call) -> str:
    lines = [f'<{MARKUP}invoke name="{call.name}">']
    for name, value in call.arguments.items():
        is_string = isinstance(value, str)
        opening = f'<{MARKUP}parameter name="{name}" string="{_json(is_string)}">'
        lines.append(f"{opening}{value if is_string else _json(value)}</{MARKUP}parameter>")
    lines.append(f"</{MARKUP}invoke>\n")
    return "\n".join(lines)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
