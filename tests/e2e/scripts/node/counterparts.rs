//! The same calls, made in dsh and in real Node.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::call;
use crate::harness::{Rig, Running};

/// Runs a module in the rig's workspace, and gives what it printed.
fn in_node(rig: &Rig, source: &str) -> String {
    let peers = std::env::var_os("DSH_TEST_PEERS").expect("it names where .ci/run put Node");
    let mut node = Command::new(PathBuf::from(peers).join("node/bin/node"));
    node.env_clear().envs(&rig.env).current_dir(&rig.workspace);
    node.args(["--no-warnings", "--input-type=module", "--eval", source]);
    node.stdin(std::process::Stdio::null());
    node.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
    Running::start(node).finish().succeeded().stdout
}

#[test]
#[ignore = "needs Node 24"]
fn paths_urls_buffers_files_commands_and_databases_agree_with_node() {
    let rig = Rig::calling([call("report")]);
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/scripts/node/compared");
    for entry in fs::read_dir(sources).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        rig.home_file(&format!("plugins/p/{name}"), fs::read(entry.path()).unwrap());
    }
    let folder = rig.workspace.join("files");
    let plugin = format!(
        "import {{ report }} from './index.js'
        export default {{ inject: ['tools'], apply: ctx => ctx.tools.register({{
            name: 'report', execute: () => report({folder:?}, 'ours').then(() => 'written'),
        }}) }}"
    );
    rig.home_file("plugins/p/plugin.js", plugin)
        .home_file("plugins/p/package.json", r#"{"type": "module", "main": "plugin.js"}"#);
    rig.run(&["plugin", "grant", "p", "--write", ".", "--command", "*"]).succeeded();

    fs::create_dir(&folder).unwrap();
    let index = rig.home.join("plugins/p/index.js");
    in_node(&rig, &format!("await (await import({index:?})).report({folder:?}, 'theirs')"));
    fs::remove_dir_all(&folder).unwrap();
    fs::create_dir(&folder).unwrap();
    super::assert_each_has(&rig.results(), &["written"]);

    let ours = rig.read("ours");
    let theirs = rig.read("theirs");
    let mut differences = String::new();
    for (our, their) in ours.lines().zip(theirs.lines()).filter(|(our, their)| our != their) {
        differences += &format!(" dsh: {our}\nNode: {their}\n\n");
    }
    assert!(differences.is_empty(), "{differences}");
    assert_eq!(ours.lines().count(), theirs.lines().count());
    assert!(ours.lines().count() > 1700);
}

#[test]
#[ignore = "needs Node 24"]
fn whatever_node_exports_can_be_imported() {
    let rig = Rig::new([]);
    let imports = in_node(
        &rig,
        "import { builtinModules } from 'node:module'
        for (const [at, name] of builtinModules.filter(it => it[0] !== '_').entries()) {
            const names = Object.keys(await import(name)).filter(it => /^[a-z]\\w*$/i.test(it))
            console.log(`import { ${names.map(it => `${it} as ${it}_${at}`)} } from '${name}'`)
        }",
    );
    assert!(imports.lines().count() > 50, "{imports}");
    rig.file("all.js", imports + "export function apply() {}");
    rig.run(&["plugin", "grant", "./all.js", "--env", "A"]).succeeded();
}
