//! Packages that have not been built, that lack something, or whose plugin fails.

use std::process::Command;

use serde_json::{Value, json};

use super::{call, plugin, tool};
use crate::harness::{Rig, assert_has, assert_lacks};

fn manifest(name: &str, more: Value) -> String {
    let mut all =
        json!({"name": name, "main": "lib/index.js", "dsh": {"bundle": {"patch": "p.yml"}}});
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all.to_string()
}

/// A bundle in the home, with that plugin and that much more in its patch.
fn bundle(rig: &Rig, source: &str, more: &str) {
    rig.home_file("plugins/kit/package.json", manifest("kit", json!({})));
    rig.home_file("plugins/kit/p.yml", format!("- insert: [{{id: kit, name: kit}}]\n{more}"));
    rig.home_file("plugins/kit/src/index.ts", source);
}

#[test]
fn a_repository_with_only_typescript_and_packages_of_its_own_installs() {
    let rig = Rig::new([]);
    let more =
        json!({"exports": {"./deep": "./lib/deep/index.js"}, "dependencies": {"part": "^1"}});
    rig.file("../kit/package.json", manifest("kit", more));
    rig.file("../kit/p.yml", "- insert: [{name: kit/deep}, {name: part}]");
    rig.file("../kit/src/word.ts", "export const word: string = 'from source'");
    let deep = format!("import {{ word }} from '../word.js'\n{}", tool("deep", "word"));
    rig.file("../kit/src/deep/index.ts", deep);
    let part = json!({"name": "part", "version": "1.0.0", "main": "dist/index.mjs"});
    rig.file("../kit/packages/part/package.json", part.to_string());
    rig.file("../kit/packages/part/src/index.ts", tool("part", "'of the repository'"));
    let commit = "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm t";
    let folder = rig.root.join("kit");
    assert!(
        Command::new("bash").args(["-c", commit]).current_dir(&folder).status().unwrap().success()
    );

    plugin(&rig, &["add", &format!("git+file://{}", folder.display())]);
    assert_eq!(call(&rig, "deep", &[]).0, "from source");
    assert_eq!(call(&rig, "part", &[]).0, "of the repository");
}

#[test]
fn a_plugin_that_fails_takes_its_patch_with_it_until_it_is_mended() {
    let rig = Rig::new([]);
    let broken = [
        "export function apply() { throw new Error('oops') }",
        "export const inject = ['absent'], apply = () => {}",
        "import 'absent'",
    ];
    for source in broken {
        bundle(&rig, source, "- {id: tool-bash, disabled: true}");
        let (_, stderr) = call(&rig, "read", &[]);
        assert!(rig.model.last().tool_names().contains(&"bash"), "{source}");
        assert_has(&stderr, "row `kit`");
        assert_has(&stderr, "p.yml: this bundle's plugin has not loaded, so its patch is left out");
    }
    bundle(&rig, &tool("kit", "'mended'"), "- {id: tool-bash, disabled: true}");
    assert_lacks(call(&rig, "kit", &[]).1, "left out");
    assert!(!rig.model.last().tool_names().contains(&"bash"));
}

#[test]
fn a_patch_that_bears_on_safety_is_not_dropped_quietly() {
    let rig = Rig::calling([]);
    let limit = "- {id: sandbox-policy, config: {mode: read-only}}";
    bundle(&rig, "export function apply() { throw new Error('oops') }", limit);
    rig.run(&["run", "go"]).failed(1, &["not safe to go on", "its patch is left out"]);
}

#[test]
fn check_lists_all_that_is_lacking_at_once() {
    let source = "import { Worker } from 'node:worker_threads'
import type { Only } from 'types-alone'
import { defineTool, jsonSchemaToPy } from '@deepseek-ai/dsh-tools'
import { more } from './more.js'
export const inject = ['tools', 'webServer', 'jobs', 'absent']
export const apply = ctx => ctx.on('run/starting', () => [Worker, defineTool, jsonSchemaToPy, more])";
    let rig = Rig::new([]);
    bundle(&rig, source, "");
    rig.home_file(
        "plugins/kit/src/more.ts",
        "export { more } from 'left-pad'\nimport './fast.node'",
    );
    let run = rig.run(&["plugin", "check", "kit"]);
    let lacking = [
        "`node:worker_threads`",
        "imports `jsonSchemaToPy` from `@deepseek-ai/dsh-tools`",
        "imports `left-pad`",
        "native addon",
        "injects `jobs`, which scripts cannot use",
        "waits for `absent`",
        "listens for `run/starting`",
    ];
    for line in lacking {
        assert_has(&run.stdout, line);
    }
    for fine in ["types-alone", "`webServer`", "`defineTool`"] {
        assert_lacks(&run.stdout, fine);
    }
    run.failed(1, &[]);
}
