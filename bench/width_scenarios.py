"""Every subcommand, pane and selector of dsh, with a long session and many stored ones."""

from __future__ import annotations

import shutil
from pathlib import Path

from rig import Figures, Rig
from width_commands import Commands
from width_screens import screens
from width_setup import prepared


def width(shared: Rig, count: int, source: Path | None) -> Figures:
    """It has a home of its own, since it counts and deletes sessions."""
    rig = Rig(shared.agent, shared.root / "width", shared.save_to)
    try:
        with prepared(rig, count, source) as work:
            commands = Commands(rig, work)
            commands.that_read()
            figures = screens(rig, work)
            commands.that_change()
            return {"files": work.files, **commands.figures, **figures}
    finally:
        shutil.rmtree(rig.root)
