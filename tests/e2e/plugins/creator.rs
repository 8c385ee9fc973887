//! Creator mode.

use serde_json::{Value, json};

use super::{call, tool};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

const UNCONFINED: [&str; 2] = ["--sandbox", "danger-full-access"];

/// Starts the plugin `demo-1`, if it is the first.
fn define(code: Value) -> Reply {
    let plugin = json!({ "kind": "new", "idPrefix": "demo" });
    Reply::call(
        "cordis_define",
        json!({ "plugin": plugin, "name": "Demo", "purpose": "shows", "code": code }),
    )
}

fn redefine(host: &str) -> Reply {
    let (plugin, code) =
        (json!({ "kind": "existing", "pluginId": "demo-1" }), json!({ "host": host }));
    Reply::call(
        "cordis_define",
        json!({ "plugin": plugin, "name": "Demo", "purpose": "", "code": code }),
    )
}

fn run(package: &str, mode: &str) -> Reply {
    Reply::call("cordis_run", json!({ "pluginId": "demo-1", "packageId": package, "mode": mode }))
}

fn save(id: &str) -> Reply {
    Reply::call("cordis_save", json!({ "pluginId": "demo-1", "packageId": "pkg-1", "id": id }))
}

fn probe() -> Reply {
    Reply::call("probe", json!({}))
}

/// Makes each call in Creator mode, and finds the words in its result.
#[track_caller]
fn expect(rig: &Rig, flags: &[&str], steps: Vec<(Reply, &str)>) {
    let (calls, expected): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    rig.model.script(calls.into_iter().chain([Reply::text("Done.")]));
    rig.run(&[&["run", "go", "--mode", "cordis"], flags].concat()).succeeded();
    let results = rig.model.last().tool_results();
    assert_eq!(results.len(), expected.len());
    results.iter().zip(expected).for_each(|(result, words)| assert_has(result, words));
}

#[test]
fn the_agent_sees_the_running_tree_and_no_config() {
    let query = |provider: &str, name: Option<&str>| {
        let method = if name.is_some() { "get" } else { "list" };
        let asked = json!({ "platform": "host", "provider": provider, "method": method, "input": { "name": name } });
        Reply::call("cordis_inspect_query", asked)
    };
    let rig = Rig::new([]);
    rig.home_file("plugins/mine.ts", "export const inject = ['moon']\nexport function apply() {}");
    let steps = vec![
        (Reply::call("cordis_inspect_list", json!({})), "fibers: list"),
        (query("fibers", None), "mine (script): pending: row `mine` waits for `moon`"),
        (query("services", None), "shell: bash-sandbox"),
        (query("events", None), "tools/pre-execute: "),
        (query("tools", None), "terminal_open: "),
        (query("tools", Some("read")), "file_path"),
        (query("rows", Some("tool-todo")), "allowParallelInProgress"),
        (query("rows", Some("nothing")), "there is no `nothing`"),
        (query("presets", Some("minimal")), "name: tool-bash-persistent"),
        (query("typings", None), "defineTool"),
    ];
    rig.home_file(
        "cordis.patch.yml",
        "- { id: preset-minimal, insert: [{ name: far, config: { key: hunter2 } }] }",
    );
    expect(rig.settings("mine: { token: hunter2 }"), &[], steps);
    assert_lacks(rig.model.last().raw, "hunter2");
}

#[test]
fn a_plugin_is_written_run_mended_and_stopped() {
    let upstreams_form = "return { inject: ['tools'], apply(ctx) {
        harness.registerTool(ctx, harness.defineTool({ name: 'probe', description: '', execute: () => 'one' }))
    } }";
    let named = |tool: &str| Reply::call(tool, json!({ "pluginId": "demo-1" }));
    let steps = vec![
        (define(json!({ "host": "\nreturn {,}" })), "at line 2"),
        (define(json!({ "host": upstreams_form })), "pluginId: demo-1, packageId: pkg-1"),
        (probe(), "there is no tool `probe`"),
        (run("pkg-1", "run"), "New tools: [probe]"),
        (probe(), "one"),
        (redefine("export function apply() { throw new Error('no luck') }"), "pkg-2"),
        (run("pkg-2", "run"), "pass `mode: update`"),
        (run("pkg-2", "update"), "no luck"),
        (probe(), "one"),
        (redefine(&tool("probe", "'three'")), "pkg-3"),
        (run("pkg-3", "update"), "is running pkg-3"),
        (probe(), "three"),
        (named("cordis_inspect_self"), "pkg-3 (running)"),
        (named("cordis_stop"), "stopped"),
        (probe(), "there is no tool `probe`"),
        (named("cordis_undefine"), "gone"),
        (run("pkg-1", "run"), "no plugin `demo-1`"),
    ];
    expect(&Rig::new([]), &UNCONFINED, steps);
}

#[test]
fn in_a_sandbox_nothing_runs_or_is_saved_unless_someone_agrees() {
    let rig = Rig::new([]);
    let steps = vec![
        (define(json!({ "host": tool("probe", "'one'") })), "Defined"),
        (run("pkg-1", "run"), "needs approval"),
        (save("kept"), "needs approval"),
        (
            Reply::call("tool", json!({ "name": "cordis_run", "arguments": ["demo-1", "pkg-1"] })),
            "Error",
        ),
        (probe(), "there is no tool"),
    ];
    expect(&rig, &[], steps);
    assert!(!rig.home.join("plugins").exists());
}

#[test]
fn a_saved_plugin_outlives_the_process_with_its_grant() {
    let rig = Rig::new([]).with_env("WORD", "granted");
    let host = "export const permissions = { env: ['WORD'] }\n".to_owned()
        + &tool("probe", "process.env.WORD");
    let steps = vec![
        (define(json!({ "host": host })), "Defined"),
        (run("pkg-1", "run"), "is running"),
        (save("../up"), "an id has only"),
        (save("tools"), "there is already a row `tools`"),
        (save("kept"), "It runs as row `kept`"),
        (probe(), "granted"),
    ];
    expect(&rig, &UNCONFINED, steps);
    assert_eq!(call(&rig, "probe", &[]).0, "granted");
    assert_lacks(rig.read(rig.home.join("plugin-grants.json")), "sha256");
}

#[test]
fn a_faulty_mode_is_refused_with_its_line() {
    let steps = vec![
        (
            define(json!({ "preset": "- { name: tool-tood }" })),
            "agent.cordis.yml:1: there is no plugin",
        ),
        (
            define(json!({ "preset": "- name: persona\n  config: { prefix: [] }" })),
            "yml:2: `persona.prefix`",
        ),
        (
            define(json!({ "preset": "- { name: persona, disabled: !!js 1 }" })),
            "is not evaluated here",
        ),
        (define(json!({ "extends": "nowhere" })), "`nowhere`"),
    ];
    expect(&Rig::new([]), &UNCONFINED, steps);
}

#[test]
fn a_mode_is_tried_and_saved_with_approval_and_gets_a_hotkey() {
    let preset = "- { id: persona, name: persona, config: { prefix: Arr } }";
    let host = "export const permissions = { commands: ['git log'] }\n".to_owned()
        + &tool("probe", "'aye'");
    let code = json!({ "preset": preset, "host": host, "extends": "minimal" });
    let rig = Rig::calling([define(code), run("pkg-1", "run"), save("pirate")]);
    let mut tui = rig.tui(&["--mode", "creator", "make a mode"], 120, 50);
    tui.asks("Allow cordis_run?").shows("// may run: git log").shows("prefix: Arr").keys("1");
    tui.asks("Allow cordis_save?").shows("pirate/plugin.ts");
    assert!(!rig.home.join(".agent-presets").exists());
    tui.keys("1").wait_for("Done.").idle();
    let results = rig.model.last().tool_results();
    assert_has(&results[1], "with the tools [bash, str_replace_editor, probe]");
    assert_has(&results[2], "alt+5 or `/mode pirate`");
    tui.keys("<alt+5>").shows("Mode: Demo").quit();

    rig.model.script([probe(), Reply::text("Ahoy.")]);
    rig.open().keys("<alt+5>").shows("Mode: Demo").turn("go", "Ahoy.");
    assert_eq!(rig.model.last().tool_results(), ["aye"]);
    assert_has(rig.model.last().raw, "Arr");
}

#[test]
fn all_four_modes_switch_by_hotkey_in_one_session() {
    let rig = Rig::new([]);
    let mut tui = rig.file("a.txt", "alpha").open_at(100, 50);
    let program =
        json!({ "code": "return await tools.glob({ pattern: '*' })", "description": "list" });
    let modes = [
        (
            2,
            "Minimal",
            "str_replace_editor",
            json!({ "command": "view", "path": "a.txt" }),
            "alpha",
        ),
        (3, "Code", "run_code", program, "a.txt"),
        (4, "Creator", "cordis_inspect_list", json!({}), "typings"),
        (1, "Standard", "read", json!({ "file_path": "a.txt" }), "alpha"),
    ];
    let marks = ["str_replace_editor", "run_code", "cordis_inspect_list"];
    for (turn, (key, mode, tool, arguments, words)) in modes.into_iter().enumerate() {
        let end = format!("{mode} worked.");
        rig.model.script([Reply::call(tool, arguments), Reply::text(&end)]);
        tui.keys(&format!("<alt+{key}>")).shows(&format!("Mode: {mode}")).turn("go", &end);
        let request = rig.model.last();
        let (offered, results) = (request.tool_names(), request.tool_results());
        assert!(offered.contains(&tool), "{offered:?}");
        assert!(marks.iter().all(|mark| *mark == tool || !offered.contains(mark)), "{offered:?}");
        assert_has(&results[turn], words);
        request.assert_sendable();
    }
    assert_eq!(rig.log_paths().len(), 1);
}
