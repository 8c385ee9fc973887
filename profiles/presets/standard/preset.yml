name: Standard
description: full coding agent
order: 1
