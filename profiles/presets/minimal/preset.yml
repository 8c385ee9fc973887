name: Minimal
description: persistent shell and editor
order: 2
