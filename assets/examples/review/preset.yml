# A mode. Copy this folder into ~/.dsh/.agent-presets/, and it gets the next hotkey.
name: Review
description: reads and comments, and changes nothing
order: 5
