"""The three wire formats: how a reply is streamed and how a request is read."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
CHUNK_CHARS = 4  # one streamed chunk stands for one token


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json


@dataclass(frozen=True)
class Reply:
    serial: int
    model: str
    chunks: list[str]
    calls: tuple[ToolCall, ...] = ()
    input_tokens: int = 1000  # agents decide when to compact by these two
    output_tokens: int = 10


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {compact({'type': kind, **fields})}\n\n"


def chat_events(reply: Reply) -> Iterator[str]:
    def chunk(delta: Json, finish: str | None = None, **extra: object) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        head = {"id": f"chatcmpl-{reply.serial}", "object": "chat.completion.chunk", "created": 1}
        return f"data: {compact({**head, 'model': reply.model, 'choices': [choice], **extra})}\n\n"

    yield chunk({"role": "assistant", "content": ""})
    for text in reply.chunks:
        yield chunk({"content": text})
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": compact(call.arguments)}
        entry = {"index": index, "id": call.id, "type": "function", "function": function}
        yield chunk({"tool_calls": [entry]})
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    yield chunk({}, "tool_calls" if reply.calls else "stop", usage=usage) + "data: [DONE]\n\n"


def responses_events(reply: Reply) -> Iterator[str]:
    response = {"id": f"resp_{reply.serial}", "object": "response", "model": reply.model}
    output: list[Json] = []
    yield _event("response.created", response={**response, "status": "in_progress"})
    if reply.chunks:
        item: Json = {"type": "message", "id": f"msg_{reply.serial}", "role": "assistant"}
        where = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        yield _event("response.output_item.added", output_index=0, item={**item, "content": []})
        for text in reply.chunks:
            yield _event("response.output_text.delta", delta=text, **where)
        part = {"type": "output_text", "text": "".join(reply.chunks), "annotations": []}
        output.append({**item, "status": "completed", "content": [part]})
        yield _event("response.output_item.done", output_index=0, item=output[-1])
    for call in reply.calls:
        index = len(output)
        item = {"type": "function_call", "id": f"fc_{reply.serial}_{index}", "call_id": call.id}
        item |= {"name": call.name, "arguments": ""}
        yield _event("response.output_item.added", output_index=index, item=item)
        output.append({**item, "status": "completed", "arguments": compact(call.arguments)})
        yield _event("response.output_item.done", output_index=index, item=output[-1])
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    response_done = {**response, "status": "completed", "output": output, "usage": usage}
    yield _event("response.completed", response=response_done)


def messages_events(reply: Reply) -> Iterator[str]:
    message = {"id": f"msg_{reply.serial}", "type": "message", "role": "assistant"}
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    yield _event(
        "message_start", message={**message, "model": reply.model, "content": [], "usage": usage}
    )
    if reply.chunks:
        yield _event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        for text in reply.chunks:
            yield _event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})
        yield _event("content_block_stop", index=0)
    for index, call in enumerate(reply.calls, 1 if reply.chunks else 0):
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": compact(call.arguments)}
        yield _event("content_block_start", index=index, content_block=block)
        yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    yield _event("message_delta", delta=stop, usage=usage) + _event("message_stop")


ENCODERS: dict[str, Callable[[Reply], Iterator[str]]] = {
    "/chat/completions": chat_events,
    "/responses": responses_events,
    "/messages": messages_events,
}


def history(body: Json) -> list[Json]:
    items = body.get("messages") or body.get("input") or []
    return items if isinstance(items, list) else [{"role": "user", "content": items}]


def tools(body: Json) -> list[Json]:
    """The name, description and parameters of every tool the request offers."""
    found = []
    for entry in body.get("tools") or []:
        for tool in entry.get("tools") or [entry.get("function", entry)]:  # namespaces nest
            name = tool.get("name") or tool["type"]
            description = tool.get("description", "")
            schema = tool.get("parameters") or tool.get("input_schema") or {}
            found.append({"name": name, "description": description, "parameters": schema})
    return found


def tool_schemas(body: Json) -> dict[str, Json]:
    """Name to parameter schema, for every tool the request offers."""
    return {tool["name"]: tool["parameters"] for tool in tools(body)}


def tool_result(body: Json, call_id: str) -> str | None:
    """The text the agent sent back for one tool call."""
    for item in reversed(history(body)):
        blocks = item["content"] if isinstance(item.get("content"), list) else []
        for part in (item, *blocks):
            if call_id in (part.get("tool_call_id"), part.get("tool_use_id")):
                return text_of(part.get("content"))
            if part.get("call_id") == call_id and "output" in part:
                return text_of(part["output"])
    return None


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content or [])


def prompt_parts(body: Json) -> list[str]:
    """What a provider's prompt cache keys on, in order: tools, system text, each message."""
    system = body.get("system") or body.get("instructions")
    return [compact(_uncached(part)) for part in (body.get("tools"), system, *history(body))]


def _uncached(value: object) -> object:
    """Drop cache breakpoints, which move by design, and the text wrapper that carries them."""
    if isinstance(value, dict):
        return {key: _uncached(item) for key, item in value.items() if key != "cache_control"}
    if isinstance(value, list):
        items = [_uncached(item) for item in value]
        lone = items[0] if len(items) == 1 else None
        return lone["text"] if isinstance(lone, dict) and lone.keys() == {"type", "text"} else items
    return value
