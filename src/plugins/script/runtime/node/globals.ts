// The globals that a plugin has and a program has not. Each is loaded when it is first used.

import { globals, lazyGlobal, lazyGlobals, load } from '../host.ts'

globals.global = globals
// As in Node, only a CommonJS file has it.
delete globals.require
lazyGlobals('web/fetch.ts', ['fetch', 'Headers', 'Request', 'Response'])
lazyGlobals('web/readable-stream.ts', ['ReadableStream'])
lazyGlobals('web/events.ts', ['Event', 'CustomEvent', 'EventTarget'])
lazyGlobals('node/buffer.ts', ['Buffer'])
lazyGlobals('node/crypto.ts', ['crypto'])
lazyGlobal('process', () => load('node/require.ts').nodeModule('process'))
lazyGlobals('node/timers.ts', ['setImmediate', 'clearImmediate'])
