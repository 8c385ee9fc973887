name: Creator
description: inspect the runtime, write plugins
order: 4
extends: standard
