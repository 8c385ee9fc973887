//! A plugin that declares nothing is asked about each thing when it first uses it.

use serde_json::{Value, json};

use super::{assert_each_has, call};
use crate::harness::{Model, Reply, Rig, assert_has, assert_lacks};

fn stored(rig: &Rig) -> Value {
    let all: Value = serde_json::from_str(&rig.read(rig.home.join("plugin-grants.json"))).unwrap();
    all[rig.home.join("plugins/p.js").to_str().unwrap()].clone()
}

#[test]
fn the_command_that_a_refusal_names_allows_the_call() {
    let site = Model::site(|_| Reply::status(200, "page"));
    let rig = Rig::new([]).with_env("WORD", "seen");
    rig.file("a", "text").file("../it's here/b", "outside");
    let fetch = format!("(await fetch('{}/a')).text()", site.origin());
    let cases = [
        ("fs.readFileSync('a', 'utf8')", "text"),
        ("fs.readFileSync(\"../it's here/b\", 'utf8')", "outside"),
        ("fs.mkdirSync('.notes/day', { recursive: true }) && 'made'", "made"),
        ("ctx.fs.writeText('.more/a', '').then(() => 'written')", "written"),
        ("cp.execSync('echo hi', { encoding: 'utf8' })", "hi"),
        ("ctx.shell.run('printf ho').then(it => it.stdout.text)", "ho"),
        ("process.env.WORD ?? 'unset'", "seen"),
        (&fetch, "page"),
    ];
    rig.model
        .script((0..cases.len()).map(|at| call(&format!("t{at}"))).chain([Reply::text("Done.")]));
    let told = rig.trying(&cases.map(|case| case.0)).run(&["run", "go"]).succeeded().stderr;
    assert!(site.requests().is_empty());
    let notices = told.lines().filter(|line| line.contains("plugin `p`: it may not"));
    let commands = Vec::from_iter(notices.map(|line| line.rsplit('`').nth(1).unwrap()));
    assert_eq!(commands.len(), cases.len(), "{told}");
    for command in commands {
        let words = shell_words::split(command).unwrap();
        rig.run(&Vec::from_iter(words[1..].iter().map(String::as_str))).succeeded();
    }
    rig.expect(&cases);
    assert_eq!(stored(&rig)["write"], json!([".notes", ".more"]));
}

#[test]
fn grant_never_succeeds_having_granted_nothing() {
    let rig = Rig::new([]);
    rig.trying(&[]).plugin("own", "export const permissions = { env: ['A'] }, apply = () => {}");
    let grant = |words: &[&str]| rig.run(&[&["plugin", "grant"], words].concat());
    grant(&["p"]).failed(1, &["nothing was granted", "--read"]);
    grant(&["own", "--read", "."]).failed(1, &["nothing was granted", "declares"]);
    grant(&["p", "--host", "https://a.test/"]).failed(1, &["is not a host"]);
    grant(&["p", "--read", "."]).succeeded();
    let said = grant(&["p", "--command", "git log"]).succeeded().stdout;
    assert_has(said, "may read: the workspace\n  may run: git log");
    grant(&["p", "--revoke"]).succeeded();
    assert_eq!(stored(&rig), Value::Null);
}

#[test]
fn a_yes_is_remembered_and_a_no_is_not_asked_again() {
    let rig = Rig::calling([call("t0"), call("t1"), call("t1"), call("t0")]);
    rig.file("a", "text").trying(&["fs.readFileSync('a', 'utf8')", "cp.execSync('touch ran')"]);
    let mut tui = rig.tui(&["go"], 120, 40);
    tui.asks("It wants to read the files of the workspace.").keys("2");
    tui.asks("It wants to run touch, with any arguments. This time: touch ran").keys("1");
    tui.shows("Done.");
    let refusal = "it may not run touch";
    assert_each_has(&rig.model.last().tool_results(), &["text", refusal, refusal, "text"]);
    assert_eq!((&stored(&rig)["read"], &stored(&rig)["commands"]), (&json!(["."]), &json!([])));
}

#[test]
fn what_is_refused_while_a_plugin_loads_waits_for_slash_grant() {
    let rig = Rig::new([]).with_env("WORD", "seen");
    let source = "import fs from 'node:fs'
        const word = process.env.WORD
        export const apply = () => console.warn(`loaded with ${word} and ${fs.readFileSync('a')}`)";
    let mut tui = rig.file("a", "text").home_file("plugins/p.js", source).tui(&[], 160, 40);
    tui.shows("row `p` failed");
    assert_lacks(tui.screen(), "loaded with seen");
    tui.keys("/grant<enter>").shows("Grant, and load it").keys("2");
    tui.shows("loaded with seen and text");
}

#[test]
fn a_redirect_to_another_host_needs_its_own_grant_unless_it_is_not_followed() {
    let other = Model::site(|_| Reply::status(200, "page"));
    let target = other.origin().to_owned();
    let site = Model::site(move |_| Reply::status(302, "").header("location", &target));
    let rig = Rig::new([]);
    rig.granted(&["--host", site.origin().trim_start_matches("http://")]);
    let fetch =
        |redirect: &str| format!("fetch('{}', {{ redirect: '{redirect}' }})", site.origin());
    rig.expect(&[
        (&fetch("follow"), "it may not connect to 127.0.0.1:"),
        (&format!("(await {}).headers.get('Location')", fetch("manual")), other.origin()),
        (&fetch("error"), "unexpected redirect"),
    ]);
    assert!(other.requests().is_empty());
}
