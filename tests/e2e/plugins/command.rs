//! `dsh plugin`, with what is on this machine.

use std::process::Command;

use serde_json::{Value, json};

use super::{call, plugin, tool};
use crate::harness::{Rig, assert_has, assert_lacks};

fn listed(rig: &Rig) -> Vec<String> {
    let all: Vec<Value> = serde_json::from_str(&plugin(rig, &["list", "--json"])).unwrap();
    let words = |it: &Value| [&it["name"], &it["profile"]].map(|it| it.as_str().unwrap()).join(" ");
    all.iter().map(words).collect()
}

#[test]
fn a_new_plugin_works_as_it_is_until_it_is_removed() {
    let rig = Rig::new([]);
    assert_has(plugin(&rig, &["new", "my-first"]), "plugins/my-first/index.ts");
    assert_eq!(call(&rig, "my_first_greet", &[]).0, "Hello, Ada!");
    assert_eq!(
        call(rig.settings("my-first: { greeting: Hi }"), "my_first_greet", &[]).0,
        "Hi, Ada!"
    );
    assert_eq!(plugin(&rig, &["check"]), "my-first: ok\n");
    assert_has(plugin(&rig, &["list"]), "my-first  0.1.0    all      ~/.dsh/plugins/my-first");
    rig.run(&["plugin", "new", "my-first"]).failed(1, &["already exists"]);
    rig.run(&["plugin", "new", "it's"]).failed(1, &["cannot be a plugin's name"]);
    rig.run(&["plugin", "remove", "my-frist"]).failed(1, &["did you mean `my-first`?"]);
    plugin(&rig, &["remove", "my-first"]);
    assert_has(call(&rig, "my_first_greet", &[]).0, "there is no tool");
}

#[test]
fn a_folder_or_a_script_is_linked_and_outlives_its_removal() {
    let rig = Rig::new([]);
    plugin(&rig, &["new", "./dev"]);
    plugin(rig.file("one.ts", tool("one", "'first'")), &["add", "./dev", "one.ts"]);
    assert_eq!(listed(&rig), ["dev all", "one all"]);
    assert_eq!(call(rig.file("one.ts", tool("one", "'second'")), "one", &[]).0, "second");
    assert_eq!(call(&rig, "dev_greet", &[]).0, "Hello, Ada!");
    plugin(&rig, &["remove", "dev", "one"]);
    assert!(listed(&rig).is_empty());
    assert!(rig.workspace.join("dev/index.ts").exists() && rig.workspace.join("one.ts").exists());
}

#[test]
fn adding_never_deletes_a_plugin_that_was_written_in_place() {
    let rig = Rig::new([]);
    plugin(&rig, &["new", "mine"]);
    plugin(&rig, &["new", "./mine"]);
    rig.home_file("plugins/mine/notes.txt", "my work");
    rig.run(&["plugin", "add", "~/.dsh/plugins/mine"]).failed(1, &["installed already"]);
    rig.run(&["plugin", "add", "./mine"]).failed(1, &["`dsh plugin remove mine`"]);
    assert_eq!(rig.read(rig.home.join("plugins/mine/notes.txt")), "my work");
}

#[test]
fn a_bundle_goes_in_its_profile_as_upstream_puts_it() {
    let rig = Rig::new([]);
    let manifest = json!({ "name": "@me/kit", "main": "lib/index.js", "dsh": { "bundle": { "patch": "./p.yml" } } });
    let patch = "- insert: [{ id: kit, name: '@me/kit', config: { word: bundled } }]\n\
                 - { id: tool-todo, disabled: true }";
    rig.file("kit/package.json", manifest.to_string())
        .file("kit/p.yml", patch)
        .file("kit/lib/index.js", tool("kit", "config.word"));
    plugin(&rig, &["--profile", "web", "add", "./kit"]);
    assert_has(call(&rig, "kit", &[]).0, "there is no tool");
    for _ in 0..2 {
        plugin(&rig, &["add", "./kit", "--profile", "headless"]);
    }
    assert_eq!(listed(&rig), ["@me/kit headless", "@me/kit tui"]);
    assert_eq!(call(&rig, "kit", &[]).0, "bundled");
    assert_lacks(rig.model.last().raw, "todo_write");
    let saved = || rig.read(rig.home.join("profiles/headless/package.json"));
    assert_has(saved(), &format!("\"@me/kit\": \"link:{}/kit\"", rig.workspace.display()));

    rig.run(&["plugin", "remove", "@me/kit"]).failed(1, &["pass `--profile headless`"]);
    plugin(&rig, &["--profile", "headless", "remove", "@me/kit"]);
    assert_lacks(saved(), "kit");
    plugin(&rig, &["--profile", "fresh", "add", "./kit"]);
    assert_has(rig.run(&["--profile", "fresh", "--dump-config"]).succeeded().stdout, "id: kit");
}

#[test]
fn a_repository_is_fetched_at_the_revision_asked_for() {
    let rig = Rig::new([]);
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]).args(words.split(' '));
        git.current_dir(rig.workspace.join("greeter")).env_clear().envs(&rig.env);
        assert!(git.output().unwrap().status.success(), "{words}");
    };
    rig.file("greeter/index.ts", tool("probe", "'tagged'"));
    for command in ["init", "add .", "commit -m one", "tag v1"] {
        git(command);
    }
    rig.file("greeter/index.ts", tool("probe", "'newest'"));
    git("commit -am two");
    let url = format!("git+file://{}/greeter", rig.workspace.display());
    for (revision, answer) in [("#v1", "tagged"), ("", "newest")] {
        assert_has(plugin(&rig, &["add", &format!("{url}{revision}")]), "Added greeter");
        assert_eq!(call(&rig, "probe", &[]).0, answer);
    }
    rig.run(&["plugin", "add", &format!("{url}#nowhere")]).failed(1, &["git said"]);
    assert_eq!(call(&rig, "probe", &[]).0, "newest");
}

#[test]
fn upstreams_own_package_enables_what_is_built_in() {
    let rig = Rig::new([]);
    plugin(
        &rig,
        &["add", "@deepseek-ai/dsh-tool-str-replace-editor@0.1.5", "@deepseek-ai/dsh-tool-cordis"],
    );
    assert_has(call(&rig, "cordis_inspect_list", &[]).0, "typings");
    plugin(&rig, &["remove", "@deepseek-ai/dsh-tool-cordis"]);
    assert_has(call(&rig, "cordis_inspect_list", &[]).0, "there is no tool");
    plugin(&rig, &["add", "@deepseek-ai/dsh-tool-cordis", "--profile", "headless"]);
    assert_has(call(&rig, "cordis_inspect_list", &[]).0, "typings");
    rig.run(&["plugin", "add", "@deepseek-ai/dsh-typert"]).failed(1, &["dsh has none like it"]);
}

#[test]
fn check_says_what_a_plugin_needs_and_what_is_wrong_with_it() {
    let rig = Rig::new([]).with_env("WORD", "granted");
    let needy = "export const permissions = { env: ['WORD'] }\n".to_owned()
        + &tool("probe", "process.env.WORD");
    rig.file("needy.ts", &needy)
        .file("node.js", "\nimport './fast.node'\nexport function apply() {}");
    assert_has(plugin(&rig, &["add", "needy.ts"]), "asks to see the variables: WORD");
    assert_has(call(&rig, "probe", &[]).1, "row `needy` failed: it asks to");
    assert_has(plugin(&rig, &["grant", "needy"]), "may see the variables: WORD");
    assert_eq!(call(&rig, "probe", &[]).0, "granted");
    plugin(&rig, &["remove", "needy"]);
    assert_has(plugin(&rig, &["check", "./needy.ts"]), "asks to");

    let report = rig.run(&["plugin", "check", "node.js", "needy.ts"]).failed(1, &[]).stdout;
    assert_has(&report, "node.js:2");
    assert_has(&report, "needy: ok");
    rig.run(&["plugin", "add", "node.js"]).failed(1, &["native addon"]);
    assert!(listed(&rig).is_empty());
}

#[test]
fn a_plugin_that_keeps_dsh_from_starting_can_be_removed() {
    let rig = Rig::new([]);
    rig.home_file("plugins/bad/package.json", r#"{"dsh": {"bundle": {"patch": "p.yml"}}}"#)
        .home_file("plugins/bad/p.yml", "- { id: tools, config: { pin: 3 } }");
    rig.run(&["run", "go"]).failed(1, &["bad/p.yml:1"]);
    plugin(&rig, &["remove", "bad"]);
    call(&rig, "glob", &[]);
}
