//! Rows that name scripts, and what saving a script does.

use std::fs;
use std::time::Duration;

use serde_json::json;

use super::{call, plugin, tool};
use crate::harness::{Gate, Model, Reply, Rig, Tui, assert_has, assert_lacks, wait_for};

/// Has the model call `name` in a turn of its own.
#[track_caller]
fn call_on_screen(rig: &Rig, tui: &mut Tui, name: &str) -> String {
    let end = format!("Turn {} done.", rig.model.requests().len());
    rig.model.script([Reply::call(name, json!({})), Reply::text(&end)]);
    tui.turn("go", &end);
    rig.model.last().tool_results().pop().unwrap()
}

fn counter(name: &str, label: &str) -> String {
    format!("let calls = 0\n{}", tool(name, &format!("`{label} ${{++calls}}`")))
}

#[test]
fn a_row_names_a_script_in_every_way_that_upstream_allows() {
    let rig = Rig::new([]);
    let file = rig.root.join("home/my plugins/é.ts");
    rig.file(&file, format!("\u{feff}{}", tool("probe", "config.word").replace('\n', "\r\n")));
    let package = rig.home.join("profiles/headless/node_modules/@me/probe");
    rig.file(
        package.join("package.json"),
        r#"{"exports": {".": "./lib/a.js", "./b": "./lib/a.js"}}"#,
    )
    .file(package.join("lib/a.js"), tool("probe", "config.word"));
    let url = format!("file://{}", file.display()).replace(' ', "%20");
    let names = [file.to_str().unwrap(), &url, "../my plugins/é.ts", "~/my plugins/é.ts"];
    for name in names.into_iter().chain(["@me/probe", "@me/probe/b", package.to_str().unwrap()]) {
        let patch = format!("- insert: [{{ id: mine, name: '{name}', config: {{ word: here }} }}]");
        assert_eq!(
            call(rig.home_file("cordis.patch.yml", patch), "probe", &[]).0,
            "here",
            "{name}"
        );
    }
    assert_eq!(call(rig.settings("mine: { word: set }"), "probe", &[]).0, "set");
    assert_has(call(&rig, "probe", &["--safe-mode"]).0, "there is no tool `probe`");
}

#[test]
fn what_lies_in_the_plugins_folder_loads_once() {
    let rig = Rig::new([]);
    rig.home_file(
        "plugins/one.ts",
        "import { word } from './_words'\n".to_owned() + &tool("one", "word"),
    )
    .home_file("plugins/_words.ts", "export const word: string = 'shared'")
    .home_file("plugins/dsh.d.ts", "declare const nothing: 1")
    .home_file("plugins/notes.md", "")
    .home_file("plugins/two/index.js", tool("two", "config.word ?? 'unset'"));
    let (result, notices) = call(&rig, "one", &[]);
    assert_eq!(result, "shared");
    assert_eq!(notices, "dsh: one\n");
    assert_eq!(call(&rig, "two", &[]).0, "unset");

    let patch = "- id: preset-minimal\n  insert: [{ name: ./plugins/two, config: { word: mine } }]";
    rig.home_file("cordis.patch.yml", patch);
    assert_eq!(call(&rig, "two", &["--mode", "minimal"]).0, "mine");
    assert_has(call(&rig, "two", &[]).0, "there is no tool `two`");
}

#[test]
fn a_plugin_that_cannot_load_is_named_and_the_rest_start() {
    let rig = Rig::new([]);
    rig.home_file("plugins/good.ts", tool("good", "'fine'"))
        .home_file("plugins/syntax.ts", "export function apply( {")
        .home_file("plugins/throws.js", "export function apply() { throw new Error('no luck') }")
        .home_file("plugins/latin.js", b"// caf\xe9")
        .home_file("plugins/tools.ts", tool("other", "''"))
        .home_file("plugins/empty/readme.md", "")
        .home_file("plugins/json/package.json", "{,}")
        .home_file("plugins/bundle/package.json", r#"{"dsh": {"bundle": {"patch": "p.yml"}}}"#)
        .home_file("plugins/bundle/p.yml", "- { id: agent-loop, disabled: true }\n- 3")
        .home_file("cordis.patch.yml", "- insert: [{ id: gone, name: ./gone.ts }]");
    let (result, notices) = call(&rig, "good", &[]);
    assert_eq!(result, "fine");
    for words in [
        "row `syntax` failed",
        "row `throws` failed: no luck",
        "latin.js:1: this is not UTF-8",
        "tools.ts: there is already a row `tools`",
        "empty: there is no script, index or main module",
        "json/package.json:1: this is not JSON",
        "bundle/p.yml:2: expected an entry",
        "cordis.patch.yml:1: there is no script",
    ] {
        assert_has(&notices, words);
    }
}

#[test]
fn expressions_in_a_patch_see_the_users_environment_and_not_a_projects() {
    let rig = Rig::new([]).with_env("WORD", "exported");
    let patch = "\
- insert:
    - name: ./probe.js
      disabled: !!js process.platform === 'win32'
      config:
        list:
          - !!js process.env.WORD
          - !!js process.env.HOMELY
          - !!js process.env.CLONED ?? 'unseen'
          - !!js Number('2') + 1
          - !!js dshHomePath('x') === baseUrl.slice(7) + 'x'
- { id: tool-todo, disabled: !!js \"process.cwd().endsWith('work')\" }
- { id: tools, config: { pin: !!js process.env.UNSET } }
";
    rig.home_file("cordis.patch.yml", patch)
        .home_file("probe.js", tool("probe", "config.list.join()"));
    rig.home_file(".env", "HOMELY=homely").file(".env", "CLONED=seen");
    assert_eq!(call(&rig, "probe", &[]).0, "exported,homely,unseen,3,true");
    assert_lacks(rig.model.last().raw, "todo_write");
}

#[test]
fn saving_a_script_reloads_it_alone_and_a_broken_one_leaves_the_old_running() {
    let rig = Rig::new([]);
    let main = "import { label } from './label.ts'\n".to_owned() + &counter("edited", "${label}");
    rig.home_file("plugins/steady.ts", counter("steady", "steady"))
        .home_file("plugins/edited/index.ts", &main)
        .home_file("plugins/edited/label.ts", "export const label = 'first'");
    let tui = &mut rig.open_at(200, 60);
    assert_eq!(call_on_screen(&rig, tui, "steady"), "steady 1");
    assert_eq!(call_on_screen(&rig, tui, "edited"), "first 1");

    rig.home_file("plugins/edited/label.ts", "export const label = 'second'");
    tui.shows("Loaded: edited\n");
    assert_eq!(call_on_screen(&rig, tui, "edited"), "second 1");

    rig.home_file("plugins/edited/label.ts", "\nexport const label = ");
    tui.shows("row `edited` keeps its earlier version").shows("label.ts:2");
    assert_eq!(call_on_screen(&rig, tui, "edited"), "second 2");

    rig.home_file("plugins/edited/index.ts", "export function apply() { throw new Error('late') }");
    tui.shows("row `edited` failed: late");
    assert_eq!(call_on_screen(&rig, tui, "edited"), "second 1");
    tui.keys("/plugins<enter>").shows("outdated").keys("<esc>").idle();

    fs::remove_dir_all(rig.home.join("plugins/edited")).unwrap();
    tui.shows("Unloaded: edited");
    assert_eq!(call_on_screen(&rig, tui, "steady"), "steady 2");
}

#[test]
fn a_running_call_ends_on_the_version_that_it_began_with() {
    let (gate, server) = (Gate::default(), Model::start([]));
    server.script([Reply::stream().waits(&gate).hangs_up()]);
    let version = |label: &str| {
        let wait = format!("fetch('{}').then(it => it.text()).catch(() => {{}})", server.url);
        let answer =
            if label == "old" { format!("{wait}.then(() => 'old')") } else { "'new'".into() };
        "export const permissions = { hosts: ['127.0.0.1'] }\n".to_owned() + &tool("slow", &answer)
    };
    let rig = Rig::calling([Reply::call("slow", json!({})), Reply::call("slow", json!({}))]);
    plugin(rig.home_file("plugins/slow.ts", version("old")), &["grant", "slow"]);
    let mut tui = rig.tui(&["go"], 100, 30);
    tui.wait_until("the call to begin", |_| !server.requests().is_empty());
    rig.home_file("plugins/slow.ts", version("new"));
    assert_lacks(tui.watch(Duration::from_millis(600)).text(), "Loaded");
    gate.open();
    tui.wait_for("Done.");
    assert_eq!(rig.model.last().tool_results(), ["old", "new"]);
}

#[test]
fn a_new_version_that_asks_for_more_waits_for_the_grant() {
    let rig = Rig::new([]).with_env("WORD", "granted");
    let tui = &mut rig.home_file("plugins/probe.ts", tool("probe", "'old'")).open_at(120, 40);
    let asking = "export const permissions = { env: ['WORD'] }\n";
    rig.home_file("plugins/probe.ts", asking.to_owned() + &tool("probe", "process.env.WORD"));
    tui.shows("/grant").keys("/grant<enter>").shows("Grant, and load it").keys("2");
    tui.shows("has what it asked for").idle();
    assert_eq!(call_on_screen(&rig, tui, "probe"), "granted");
}

#[test]
fn the_plugin_list_reloads_disables_and_enables_a_script() {
    let rig = Rig::new([]);
    let tui = &mut rig.home_file("plugins/zebra.ts", counter("zebra", "call")).open_at(120, 50);
    assert_eq!(call_on_screen(&rig, tui, "zebra"), "call 1");
    let steps =
        [("1", "Reloaded", "call 1"), ("2", "Disabled", "no tool"), ("1", "Enabled", "call 1")];
    for (key, done, answer) in steps {
        tui.keys("/plugins<enter>").shows(" active, ").keys("zebra<enter>").shows("back").keys(key);
        tui.shows(&format!("{done}: zebra")).shows(" active, ").keys("<esc>").idle();
        assert_has(call_on_screen(&rig, tui, "zebra"), answer);
    }
}

#[test]
fn a_projects_plugins_folder_runs_nothing_until_it_is_trusted() {
    let rig = Rig::new([]);
    rig.file(
        ".dsh/plugins/p.ts",
        "console.warn('imported')\n".to_owned() + &tool("probe", "'ran'"),
    );
    let (result, notices) = call(&rig, "probe", &[]);
    assert_has(result, "there is no tool `probe`");
    assert_has(&notices, ".dsh/plugins/p.ts");
    assert_lacks(notices, "imported");
    let (result, notices) = call(&rig, "probe", &["--trust-project"]);
    assert_eq!(result, "ran");
    assert_has(notices, "imported");
}

#[test]
fn trust_covers_what_a_projects_plugin_imports_and_only_that_text_runs() {
    let (gate, rig) = (Gate::default(), Rig::new([]));
    rig.file(
        ".dsh/cordis.patch.yml",
        "- { id: preset-standard, insert: [{ name: ../tools/p.ts }] }",
    )
    .file("tools/p.ts", "import { word } from './word'\n".to_owned() + &tool("probe", "word"))
    .file("tools/word.ts", "export const word = 'trusted'");
    let (result, notices) = call(&rig, "probe", &[]);
    assert_has(result, "there is no tool `probe`");
    assert_has(notices, "(.dsh/cordis.patch.yml, tools/p.ts, tools/word.ts)");

    let first = Reply::stream().waits(&gate).calls("probe", json!({})).finish("tool_calls");
    rig.model.script([first, Reply::call("probe", json!({})), Reply::text("Done.")]);
    let running = rig.spawn(&["run", "go", "--trust-project"]);
    wait_for("the request", || rig.model.requests().len() == 3);
    fs::remove_file(rig.workspace.join("tools/word.ts")).unwrap();
    gate.open();
    running.finish().succeeded();
    assert_eq!(rig.model.last().tool_results(), ["trusted", "trusted"]);

    // A mode's rows are mounted afresh for each session, long after the user was asked.
    let tui = &mut rig.file("tools/word.ts", "export const word = 'trusted'").tui(&[], 100, 40);
    tui.asks("runs tools/p.ts").keys("1").shows("Loaded: preset-standard").idle();
    rig.file("tools/word.ts", "export const word = 'swapped'");
    tui.asks("word.ts  changed").keys("<esc>").idle().keys("/new<enter>").idle();
    assert_eq!(call_on_screen(&rig, tui, "probe"), "trusted");
}

#[test]
fn a_project_cannot_name_a_script_in_a_way_that_trust_would_miss() {
    let rig = Rig::new([]);
    rig.file(".dsh/cordis.patch.yml", "- insert: [{ name: script, config: { path: p.ts } }]");
    assert_has(call(&rig, "probe", &["--trust-project"]).1, "there is no plugin `script`");

    let computed = "const { word } = await import(['.', '_word.ts'].join('/'))\n".to_owned();
    rig.file(".dsh/plugins/p.ts", computed + &tool("probe", "word"))
        .file(".dsh/plugins/_word.ts", "export const word = 'unseen'");
    assert_has(call(&rig, "probe", &["--trust-project"]).1, "whose name is written out");
}

#[test]
fn the_example_preset_reads_and_does_not_write() {
    let write = Reply::call("write", json!({ "file_path": "new.txt", "content": "x" }));
    let rig = Rig::calling([Reply::call("read", json!({ "file_path": "a.txt" })), write]);
    for entry in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/examples/review")).unwrap()
    {
        let path = entry.unwrap().path();
        rig.file(
            rig.home.join(".agent-presets/review").join(path.file_name().unwrap()),
            rig.read(&path),
        );
    }
    let mut tui = rig.file("a.txt", "alpha").open();
    tui.keys("<alt+5>").shows("Mode: Review").turn("review it", "Done.");
    let [read, written] = rig.model.last().tool_results().try_into().unwrap();
    assert_has(read, "alpha");
    assert_has(written, "a review changes nothing");
    assert!(
        !rig.model.last().tool_names().contains(&"bash") && !rig.workspace.join("new.txt").exists()
    );
}
