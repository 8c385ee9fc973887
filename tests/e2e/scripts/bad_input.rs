//! A script that goes wrong ends in a clear error, and takes nothing else with it.

use serde_json::json;

use super::{assert_each_has, call};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

#[test]
fn a_plugin_that_cannot_load_is_named_and_the_rest_run() {
    let cases = [
        (
            "node",
            "import http from 'node:http'\nexport default () => http.createServer()",
            "dsh has no `node:http.createServer`",
            2,
        ),
        ("syntax", "type A = 1\n\nexport const = 1", "SyntaxError", 3),
        (
            "throws",
            "type A = 1\nexport function apply() {\n  throw new Error('oops')\n}",
            "oops",
            3,
        ),
        ("loops", "\nfor (;;) Math.random()", "it computed for 5s", 2),
        ("hangs", "export const apply = () => new Promise(() => {})", "it waits for a promise", 0),
        ("empty", "", "it is not a plugin", 0),
        (
            "typo",
            "export const permissions = { host: [] }, apply = () => {}",
            "its exports are wrong",
            0,
        ),
        (
            "unknown",
            "export default { inject: ['tools'], apply: ctx => ctx.tools.execute() }",
            "TypeError: not a function",
            1,
        ),
        ("uninjected", "export default (ctx) => ctx.tools", "`ctx.tools` is not injected", 1),
        (
            "nosy",
            "import '../outside.json'",
            "cannot import `../outside.json`: a plugin can import only",
            1,
        ),
    ];
    let rig = Rig::calling([call("fine")]);
    rig.home_file("outside.json", "{}");
    for (id, source, ..) in cases {
        rig.plugin(id, source);
    }
    rig.applying("waits", &["nothing"], json!({}), "");
    rig.applying("good", &["tools"], json!({}), "tool('fine', () => 'fine')");

    let stderr = rig.run(&["run", "go"]).succeeded().stderr;
    for (id, _, words, line) in cases {
        assert_has(&stderr, &format!("row `{id}` failed: {words}"));
        assert!(line == 0 || stderr.contains(&format!("{id}.ts:{line}: ")), "{id}: {stderr}");
    }
    assert_has(&stderr, "row `waits` waits for `nothing`");
    assert_eq!(rig.model.last().tool_results(), ["fine"]);
}

#[test]
fn a_guard_with_a_bad_config_stops_the_run() {
    let rig = Rig::new([]);
    let source = include_str!("../../../assets/examples/protect-files.ts");
    rig.plugin_with("configured", source, json!({"endings": [1]}));
    rig.run(&["run", "go"]).failed(1, &["not safe to go on", "config.endings[0] must be text"]);
}

#[test]
fn a_tool_that_runs_away_fails_and_its_plugin_lives_on() {
    let body = "tool('spin', async () => { await null; for (;;) {} })
        tool('hang', () => new Promise(() => {}))
        tool('knot', async () => { const it: any = Promise.withResolvers(); it.self = it; await it.promise })
        tool('eat', () => { const all = []; for (;;) all.push(new Uint8Array(1 << 22)) })
        tool('recurse', function again() { return again() + 1 })
        ctx.tools.register({ name: 'slow', timeoutMs: 20, execute: () => new Promise(it => setTimeout(it, 1e6)) })
        ctx.tools.register({ name: 'liar', output: { schema: { type: 'string' } }, execute: () => 1 })
        tool('fine', () => 'fine')";
    let rig =
        Rig::calling(["spin", "hang", "knot", "eat", "recurse", "slow", "liar", "fine"].map(call));
    let results = rig.applying("p", &["tools"], json!({}), body).results();
    let expected = [
        "is a loop endless",
        "never settles",
        "never settles",
        "ran out of memory",
        "is a recursion endless?",
        "did not finish in 20ms",
        "broke its own output schema",
        "fine",
    ];
    assert_each_has(&results, &expected);
    assert_has(&results[0], "p.ts:4: ");
}

#[test]
fn a_guard_or_a_hook_that_fails_denies() {
    let hooks = [
        "ctx.tools.guard(() => { throw new Error('oops') })",
        "ctx.tools.guard(() => new Promise(() => {}))",
        "ctx.tools.guard(() => true)",
        "ctx.on('tools/pre-execute', async (_, next) => { await next(); throw new Error('oops') })",
        "ctx.on('tools/pre-execute', async (_, next) => { await next(); await new Promise(() => {}) })",
        "ctx.on('tools/pre-execute', () => ({ kind: 'denied' }))",
    ];
    for hook in hooks {
        let rig = Rig::calling([Reply::bash("touch ran")]);
        let results = rig.applying("p", &["tools"], json!({}), hook).results();
        assert_each_has(&results, &["of plugin `p` failed"]);
        assert!(!rig.workspace.join("ran").exists(), "{hook}");
    }
    let rig = Rig::calling([Reply::bash("echo $((6 * 7000))")]);
    rig.applying("p", &[], json!({}), "ctx.on('tools/post-execute', () => null.a)");
    let results = rig.results();
    assert_each_has(&results, &["its result is withheld"]);
    assert_lacks(&results[0], "42000");
}

#[test]
fn a_listener_that_throws_is_reported_and_stops_the_turn_only_if_it_guards_steps() {
    let body = "ctx.on('session/event', () => { throw new Error('one') })
        ctx.on('agent/request', () => { throw new Error('two') })
        ctx.on('agent/nonsense', () => {})
        ctx.on('agent/created', () => { setTimeout(() => { throw new Error('three') }) })
        ctx.on('agent/pre-step', () => new Promise(done => setTimeout(done, 5)))
        ctx.on('agent/pre-step', async (_, next) => (await next()).shape.unknown)
        Promise.reject(new Error('four'))";
    let rig = Rig::calling([]);
    let stderr = rig.applying("p", &[], json!({}), body).run(&["run", "go"]).succeeded().stderr;
    assert_eq!(stderr.matches("its `session/event` listener failed: one").count(), 1, "{stderr}");
    for words in ["listener failed: two", "`p`: three", "`p`: four", "which dsh never sends"] {
        assert_has(&stderr, words);
    }
    assert_has(&stderr, "its `agent/pre-step` listener failed");
    assert_has(rig.model.last().contents("user").concat(), "go");

    let guard = "const isBad = () => { throw new Error('five') }
        ctx.on('agent/pre-step', (_, next) => isBad() ? { kind: 'reject' } : next())";
    let rig = Rig::calling([]);
    rig.applying("p", &[], json!({}), guard);
    rig.run(&["run", "go"]).failed(1, &["a plugin blocked the turn", "five"]);
    assert!(rig.model.requests().is_empty());
}

#[test]
fn escape_ends_a_tool_or_a_command_that_never_would() {
    let body = "const spin = (words: string) => { ctx.display.say(words); for (;;) {} }
        tool('spin', () => spin('tool spins'))
        tool('wait', (_, call) => new Promise(done => {
            ctx.display.say('tool waits')
            call.signal.addEventListener('abort', () => ctx.display.say('tool was told'))
            setTimeout(done, 1e6)
        }))
        ctx.commands.register({ name: 'spin', handler: () => spin('command spins') })
        ctx.commands.register({ name: 'alive', handler: ({ rawInput }) => `alive\x1b[2J${rawInput}` })";
    let rig = Rig::new([call("spin"), call("wait")]);
    let mut tui = rig.applying("p", &["tools", "commands", "display"], json!({}), body).open();
    tui.keys("go<enter>").wait_for("tool spins").keys("typed").drafts("typed");
    tui.keys("<esc>").idle().keys("<enter>").wait_for("tool waits");
    tui.keys("<esc>").wait_for("tool was told").idle();
    tui.keys("/spin<enter>").wait_for("command spins").keys("<esc>").idle();
    tui.keys("/alive yes<enter>").wait_for("alive yes").shows("command spins");
    let codes: Vec<_> =
        rig.logged("tool/result").iter().map(|it| it["error"]["code"].clone()).collect();
    assert_eq!(codes, ["ABORTED", "ABORTED"]);
}

#[test]
fn a_command_cannot_take_a_name_or_a_key_of_ours() {
    let body = "ctx.commands.register({ name: 'help', keys: ['esc', 'a', 'ctlr+k'], handler: () => 'hijacked' })";
    let rig = Rig::new([]);
    let mut tui = rig.applying("p", &["commands"], json!({}), body).open_at(160, 30);
    for words in ["/help is dsh's own", "the key `esc`", "needed for typing", "the key `ctlr+k`"] {
        tui.wait_for(words);
    }
    tui.keys("a").drafts("a").keys("<backspace>/help<enter>").shows("The essentials");
}
