"""Turns intents into each agent's own calls, by the schemas that its request offers."""

from __future__ import annotations

import difflib
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from roundtrips.intents import Edit, Intent, Run, Search, Style, View, Write
from wire import Json

LONG_WAIT_MS = 300_000


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json


@dataclass
class Adapter:
    """The names are those of `dsh`. Another agent overrides the ones that differ."""

    schemas: dict[str, Json]
    style: Style
    workspace: Path

    flags: ClassVar[tuple[str, ...]] = ("run",)  # arguments that precede the task
    full_access_flags: ClassVar[tuple[str, ...]] = ("--sandbox", "danger-full-access")
    shell_tool = "bash"
    command_key = "command"
    read_tool = "read"
    edit_tool = "edit"
    write_tool = "write"
    path_key = "file_path"
    old_key = "old_string"
    new_key = "new_string"
    wants_absolute_paths = False

    def calls(self, intents: list[Intent]) -> list[list[Call]]:
        """The calls for each intent. They all go in one reply."""
        return [self.calls_for(intent) for intent in intents]

    def calls_for(self, intent: Intent) -> list[Call]:
        match intent:
            case View():
                return [self.view(intent)]
            case Search():
                return [self.search(intent)]
            case Edit():
                return self.edit(intent)
            case Write():
                return [
                    Call(self.write_tool, {**self.file(intent.path), "content": intent.content})
                ]
            case Run():
                return [self.run(intent.command)]

    def parameters(self, tool: str) -> Json:
        properties: Json = self.schemas.get(tool, {}).get("properties", {})
        return properties

    def file(self, path: str) -> Json:
        return {self.path_key: str(self.workspace / path) if self.wants_absolute_paths else path}

    def run(self, command: str) -> Call:
        return Call(self.shell_tool, {self.command_key: command})

    def view(self, view: View) -> Call:
        if self.style is Style.TOOL_FIRST and self.read_tool in self.schemas:
            return self.read(view)
        return self.run(view_command(view))

    def read(self, view: View) -> Call:
        arguments = self.file(view.path)
        if view.lines:
            first, last = view.lines
            arguments |= {"offset": first, "limit": last - first + 1}
        return Call(self.read_tool, arguments)

    def search(self, search: Search) -> Call:
        offered = self.parameters("grep")
        arguments: Json = {"pattern": search.pattern}
        if search.ignore_case and "ignore_case" in offered:
            arguments["ignore_case"] = True
        elif search.ignore_case:
            arguments["pattern"] = f"(?i){search.pattern}"
        if search.context:
            arguments["context"] = search.context
        if search.files_only:
            arguments["files_only"] = True
        if self.style is Style.TOOL_FIRST and arguments.keys() <= offered.keys():
            return Call("grep", arguments)
        return self.run(search_command(search, self.style))

    def edit(self, edit: Edit) -> list[Call]:
        file = self.file(edit.path)
        pairs = [{self.old_key: each.old, self.new_key: each.new} for each in edit.replacements]
        offered = self.parameters(self.edit_tool)
        if "edits" in offered and (len(pairs) > 1 or self.old_key not in offered):
            return [Call(self.edit_tool, {**file, "edits": pairs})]
        return [Call(self.edit_tool, {**file, **pair}) for pair in pairs]

    def wait(self, command: str, result: str) -> Call | None:
        """The call that gets the end of a command, if `result` says that it did not end."""
        if job := re.search(r"\[running as job ([\w-]+)", result):
            return Call("job_output", {"job_id": job[1], "wait": True, "timeout_ms": LONG_WAIT_MS})
        if "[timed out after" in result:
            return Call(self.shell_tool, {"command": command, "timeoutMs": LONG_WAIT_MS})
        return None


class Pi(Adapter):
    flags = ("--print",)
    full_access_flags = ()
    path_key = "path"
    old_key = "oldText"
    new_key = "newText"


class Opencode(Adapter):
    full_access_flags = ()
    path_key = "filePath"
    old_key = "oldString"
    new_key = "newString"
    wants_absolute_paths = True


class Claude(Adapter):
    flags = ("--allowedTools=Edit,Write", "--print")
    full_access_flags = ()
    shell_tool = "Bash"
    read_tool = "Read"
    edit_tool = "Edit"
    write_tool = "Write"
    wants_absolute_paths = True


class Codex(Adapter):
    """It has only a shell, in which `apply_patch` changes any number of files."""

    flags = ("exec",)
    shell_tool = "exec_command"
    command_key = "cmd"

    def calls(self, intents: list[Intent]) -> list[list[Call]]:
        sections = [_patch_section(each) for each in intents if isinstance(each, Edit | Write)]
        patch = "\n".join(["*** Begin Patch", *sections, "*** End Patch"])
        unsent = [self.run(f"apply_patch <<'EOF'\n{patch}\nEOF")]
        calls = []
        for intent in intents:
            if isinstance(intent, Edit | Write):
                calls.append(unsent)
                unsent = []
            else:
                calls.append(self.calls_for(intent))
        return calls

    def wait(self, command: str, result: str) -> Call | None:
        if running := re.search(r"Process running with session ID (\d+)", result):
            arguments = {"session_id": int(running[1]), "yield_time_ms": LONG_WAIT_MS}
            return Call("write_stdin", arguments)
        return None


ADAPTERS = {"dsh": Adapter, "pi": Pi, "claude": Claude, "codex": Codex, "opencode": Opencode}


def view_command(view: View) -> str:
    if view.lines:
        first, last = view.lines
        return f"sed -n {first},{last}p {view.path}"
    return f"cat {view.path}"


def search_command(search: Search, style: Style) -> str:
    """A tool-first model with no fit tool takes `rg`, as such agents' prompts tell it to."""
    letters = "l" if search.files_only else "n"
    if search.ignore_case:
        letters += "i"
    context = f" -C{search.context}" if search.context else ""
    program = "rg" if style is Style.TOOL_FIRST else "git grep"
    return f"{program} -{letters}{context} {shlex.quote(search.pattern)}"


def _patch_section(change: Edit | Write) -> str:
    if isinstance(change, Write):
        added = [f"+{line}" for line in change.content.splitlines()]
        return "\n".join([f"*** Add File: {change.path}", *added])
    lines = [f"*** Update File: {change.path}"]
    for replacement in change.replacements:
        lines.append("@@")
        for line in difflib.ndiff(replacement.old.split("\n"), replacement.new.split("\n")):
            # ndiff puts a space after each mark, and adds lines of hints that start with "?".
            if not line.startswith("?"):
                lines.append(line[0] + line[2:])
    return "\n".join(lines)
