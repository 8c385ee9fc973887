name: Code
description: one TypeScript program drives the tools
order: 3
extends: standard
