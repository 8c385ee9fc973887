//! CommonJS, and what becomes of an import that dsh cannot serve.

use super::{assert_each_has, call};
use crate::harness::Rig;

#[test]
fn commonjs_dependencies_load_by_import_and_by_require() {
    let rig = Rig::calling([call("t")]);
    let files = [
        ("package.json", r##"{"type": "module", "main": "lib/main.js", "imports": {"#own": "./lib/own.js"}}"##),
        ("lib/own.js", "export default 'own'"),
        (
            "lib/main.js",
            "import old, { name, cycle as seen } from 'old'
            import * as all from 'old'
            import own from '#own'
            import part from 'dual/parts/a'
            import { createRequire } from 'node:module'
            const require = createRequire(import.meta.url)
            const tried = run => { try { return run() } catch (error) { return error.code ?? error.message } }
            export const inject = ['tools']
            export const apply = ctx => ctx.tools.register({ name: 't', execute: async () => [
                name, seen, all.name, old === require('old'), own, part, (await import('dual')).default,
                require('dual'), require('../package.json').type, tried(() => require('none')),
                tried(() => require('./own.js')).includes('is an ES module'),
                tried(() => require('../../../settings.json')), tried(() => createRequire('dsh:a')('dsh:host.ts')),
            ].join() })",
        ),
        ("node_modules/old/package.json", "\u{feff}{\"main\": \"start\"}"),
        (
            "node_modules/old/start.js",
            "\u{feff}#!/usr/bin/env node\r\nexports.name = require('path').basename(__filename)\r\n\
            exports.cycle = require('./required') // the last line is a comment",
        ),
        ("node_modules/old/required.js", "sloppy = require('./start').name; module.exports = sloppy"),
        (
            "node_modules/dual/package.json",
            r#"{"exports": {".": {"types": "./a.d.ts", "import": "./a.mjs", "require": "./a.cjs"}, "./parts/*": "./*.mjs"}}"#,
        ),
        ("node_modules/dual/a.mjs", "export default 'esm'"),
        ("node_modules/dual/a.cjs", "module.exports = 'cjs'"),
    ];
    for (path, text) in files {
        rig.home_file(&format!("plugins/p/{path}"), text);
    }
    rig.home_file("settings.json", "{}");
    let expected = "start.js,start.js,start.js,true,own,esm,esm,cjs,module,MODULE_NOT_FOUND,true,\
        MODULE_NOT_FOUND,MODULE_NOT_FOUND";
    assert_each_has(&rig.results(), &[expected]);
}

#[test]
fn what_is_absent_can_be_imported_and_names_itself_when_it_is_used() {
    Rig::new([]).expect(&[
        ("(await import('node:http')).createServer()", "dsh has no `node:http.createServer`"),
        ("{ const { Agent } = await import('https'); class Mine extends Agent {}; return 'fine' }", "fine"),
        ("new (await import('node:async_hooks')).AsyncLocalStorage()", "AsyncLocalStorage`"),
        ("fs.chownSync('a', 0, 0)", "dsh has no `node:fs.chownSync`"),
        ("`${(await import('node:http')).STATUS_CODES[404]}`", "STATUS_CODES.404`"),
        ("process.chdir('/')", "`node:process.chdir`"),
        ("process.exit(3)", "`process.exit(3)`"),
        ("new DatabaseSync(':memory:').function('a', () => 1)", "`DatabaseSync#function`"),
        ("import('node:nonsense')", "No such built-in module: node:nonsense"),
        ("WebAssembly.compile()", "WebAssembly is not defined"),
    ]);
}

#[test]
fn the_list_of_exports_says_what_the_modules_have() {
    let list = include_str!("../../../../src/plugins/script/runtime/node/exports.yml");
    let list: serde_json::Value = serde_yaml::from_str(list).unwrap();
    let check = format!(
        "{{
        const isAbsent = it => typeof it === 'function' && it.name === 'standIn'
        const wrong = []
        for (const [name, {{ has = '', lacks = '' }}] of Object.entries({list})) {{
            const module = (await import(`node:${{name}}`)).default
            wrong.push(...has.split(' ').filter(it => it && (!(it in module) || isAbsent(module[it]))))
            wrong.push(...lacks.split(' ').filter(it => it && !isAbsent(module[it])))
        }}
        return `wrong: [${{wrong}}]` }}"
    );
    Rig::new([]).expect(&[(&check, "wrong: []")]);
}
