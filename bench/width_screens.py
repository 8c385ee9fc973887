"""The interface's part of the `width` scenario. Each time is from a key to text that it brings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import processes
from model_server import Step
from rig import Failed, Figures, Rig, write_files
from terminal import Terminal
from tui_scenarios import expect, expect_text
from width_setup import MARK, Work, mark, prompt, title

ENTER, ESCAPE, CLEAR, CLOSE_PANE = "\r", "\x1b", "\x15", "\x18x"
IN_PANE = "ctrl+\\ chat"
IN_LIST = "up/down move"
SHELL_PROMPT = "ready>"
TYPING_PAUSE = 0.1  # without one, Enter may be taken as part of a paste

# Each opens a dialog with that text in it.
SELECTORS = {
    "/model": "Add a provider",
    "/mode": "persistent shell and editor",
    "/sandbox": "applies from the next call",
    "/network": "any host can be reached",
    "/settings": "tui.theme",
    "/theme": "Doubles each time",
    "/permissions": "no rule is saved",
    "/add-dir": "../library",
    "/provider": "api.anthropic.com",
    "/login": "Continue with ChatGPT",
    "/logout": "MOCK_KEY",
    "/memory": "for all your projects",
    "/plugins": "agent-loop",
    "/terminals": "New terminal",
    "/help": "The essentials",
    "/copy": "newest first",
    "/save": "newest first",
    "/context": IN_LIST,
}
# Each only prints that text.
REPORTS = {
    "/status": "Workspace Write, network on",
    "/cost": "not reported",
    "/effort": "does not think",
    "/trust": "waits for your trust",
    "/import": "nothing new to bring",
    "/title Tidying": "Title: Tidying",
}


@contextmanager
def _started(rig: Rig, words: list[str]) -> Iterator[Terminal]:
    terminal = Terminal([str(rig.agent.executable()), *words], rig.workspace, rig.env)
    try:
        yield terminal
    except (Failed, OSError) as error:
        rig.save("failure.txt", terminal.text())
        raise Failed(f"{error}; screen: {' '.join(terminal.text().split())[-600:]}") from error
    finally:
        processes.stop_descendants()
        terminal.close()


def first_screen(rig: Rig, words: list[str], proof: str) -> float:
    """Milliseconds from the spawn of `dsh WORDS` to `proof` on the screen."""
    with _started(rig, words) as terminal:
        return (expect_text(terminal, proof) - terminal.spawned) * 1000


def screens(rig: Rig, work: Work) -> Figures:
    subagents = [("subagent", {"prompt": f"Check {n:03}"}) for n in range(work.turns)]
    job = ("bash", {"command": "sleep 600", "run_in_background": True})
    script = [Step(calls=(job, *subagents), after="Check it all"), Step("All is checked.")]
    write_files(rig.home, {".bashrc": f"PS1='{SHELL_PROMPT}'\n"})
    figures = {"dsh -r ms": first_screen(rig, ["-r"], title(0))}
    with rig.serving(script, keep_workspace=True), _started(rig, ["-c"]) as terminal:
        figures["dsh -c ms"] = (expect_text(terminal, work.last_answer) - terminal.spawned) * 1000
        tour = Tour(terminal, work, figures)
        tour.composer()
        tour.selectors()
        tour.pager()
        tour.trajectory()
        tour.changes()
        tour.board()
        tour.terminal_pane()
        tour.agents()
        figures["memory after all that MB"] = processes.memory_mb()
        tour.branches()
    return figures


class Tour:
    def __init__(self, terminal: Terminal, work: Work, figures: Figures) -> None:
        self.terminal = terminal
        self.work = work
        self.figures = figures

    def delay(self, keys: str, proof: str) -> float:
        """The proof must not be on the screen before the keys are."""
        self.terminal.wait(TYPING_PAUSE)
        if proof in self.terminal.text():
            raise Failed(f"{proof!r} was on the screen before {keys!r}")
        sent = self.terminal.send(keys)
        expect(self.terminal, repr(proof), lambda: proof in self.terminal.text(), seconds=60)
        return (self.terminal.painted - sent) * 1000

    def press(self, name: str, keys: str, proof: str) -> None:
        self.figures[f"{name} ms"] = self.delay(keys, proof)

    def enter(self, line: str, proof: str, name: str = "") -> None:
        self.terminal.send(line)
        expect_text(self.terminal, f"› {line}")
        self.press(name or line, ENTER, proof)

    def leave(self, keys: str, text: str) -> None:
        self.terminal.send(keys)
        expect(self.terminal, f"{text!r} to go", lambda: text not in self.terminal.text())

    def composer(self) -> None:
        self.press("/", "/", "/add-dir")
        self.leave(CLEAR, "/add-dir")
        # It is one of the first that were edited, so the transcript's end does not name it.
        path = self.work.edited[5]
        self.press("@, to a file deep down", f"@{path[:-1]}", path)
        self.leave(CLEAR, "› @")
        self.press("palette", "\x10", "type to search")
        self.press("palette: search", "subagents", "▸ Show the subagents")
        self.leave(ESCAPE, "esc close")
        self.press("history", "\x12", title(self.work.steps - 1))
        self.press("history: search", "rrand 00007", title(7))
        self.leave(ESCAPE, "Earlier prompts")

    def selectors(self) -> None:
        for line, proof in SELECTORS.items():
            self.enter(line, proof)
            self.leave(ESCAPE, proof)
        for line, proof in REPORTS.items():
            self.enter(line, proof, name=line.split()[0])

    def pager(self) -> None:
        turns = self.work.turns
        self.press("pager", "\x0f", f"prompt {turns} of {turns}")
        self.press("pager: top", "g", prompt(0))
        last_edit = mark(len(self.work.edited) - 1)
        self.press("pager: search", f"/{last_edit}", f"+{last_edit}")
        self.leave(ENTER, "enter keep")
        self.leave("q", "esc close")

    def trajectory(self) -> None:
        last_step = f"turn {self.work.turns}, step 20"
        self.press("trajectory", "\x14", "following")
        self.press("trajectory: timeline", "t", "tokens in")
        for name, key, proof in (
            ("request", "r", f"The request of {last_step}"),
            ("diff", "d", f"{last_step} against"),
            ("bytes", "x", f"The body sent for {last_step}"),
        ):
            self.press(f"trajectory: {name}", key, proof)
            self.leave(ESCAPE, proof)
        self.leave("t", "tokens in")
        self.press("trajectory: search", f"/{prompt(0)[:14]}", prompt(0))
        self.leave(ENTER, "enter keep")
        self.leave(CLOSE_PANE, IN_PANE)

    def changes(self) -> None:
        files = f"{len(self.work.edited)} files changed"
        for scope, proof in {
            "turn": "6 files changed in the last turn",
            "session": f"{files} in this session",
            "branch": f"{files} against",
        }.items():
            self.enter(f"/diff {scope}", proof)
            self.leave(CLOSE_PANE, IN_PANE)
        self.enter("/diff uncommitted", f"{files} since the last commit")
        self.press("/diff: search", f"/{mark(7)}", f"+{mark(7)}")
        self.leave(ENTER, "enter keep")
        for name, key, proof in (
            ("stage", "S", " staged"),
            ("unstage", "S", "Unstaged"),
            ("revert", "R", f"{len(self.work.edited) - 1} files changed"),
            ("undo", "U", files),
        ):
            self.press(f"/diff: {name}", key, proof)
            self.terminal.wait(0.5)  # the list is made again, which the next key should not pay for
        self.leave(CLOSE_PANE, IN_PANE)

    def board(self) -> None:
        self.press("board", "\x1b[15~", title(0))
        self.press("board: search titles", f"rrand {self.work.steps - 1:05}", "1 of 1 ")
        self.leave(CLEAR, "1 of 1 ")
        self.press("board: search contents", MARK, f"match: {MARK}")
        self.leave(CLEAR, "match: ")
        self.leave(ESCAPE, "esc back")
        self.enter("/sessions", title(0))
        self.leave(ESCAPE, "esc back")

    def terminal_pane(self) -> None:
        self.press("terminal", "\x18t", SHELL_PROMPT)
        typed = "quickbrown"
        delays = [self.delay(key, SHELL_PROMPT + typed[:n]) for n, key in enumerate(typed, 1)]
        self.figures["terminal: key to echo ms"] = median(delays)
        self.leave(f"{CLEAR}exit\r", IN_PANE)

    def agents(self) -> None:
        self.enter("Check it all", "All is checked.", name="a turn with subagents")
        self.press("agents", "\x18a", "│ ▸ ")
        self.leave(CLOSE_PANE, IN_PANE)
        self.enter("/jobs", IN_LIST)
        self.leave(ESCAPE, IN_LIST)

    def branches(self) -> None:
        self.enter("/race", "Race from before")
        self.leave(ESCAPE, "Race from before")
        self.enter("/rewind", "Rewind to before")
        self.delay("part 0000", f"▸ {prompt(0)}")
        self.press("/rewind: preview of all", ENTER, "Chat and files")
        self.leave(ESCAPE, "Chat and files")
        if "Rewind to before" in self.terminal.text():
            self.leave(ESCAPE, "Rewind to before")
        self.enter("/fork", "Here, with all of the chat")
        self.press("/fork: here", ENTER, "Forked")
        self.enter("/branches", IN_LIST)
        self.leave(ESCAPE, IN_LIST)
        self.enter("/compact", "messages summarised")
        self.enter("/sessions copy-7", "Resumed session copy-7", name="/sessions ID")
        self.enter("/new", " 0% ctx")
