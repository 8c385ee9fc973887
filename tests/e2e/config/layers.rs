//! Profiles, patches and presets.

use std::fs;

use super::{ask, persona, rig};
use crate::harness::{assert_has, assert_lacks};

#[test]
fn each_layer_wins_over_the_one_before() {
    let rig = rig();
    let flags = ["--patch", "1.yml", "--patch", "2.yml"];
    rig.file("1.yml", "").file("2.yml", "# nothing yet\n").home_file("settings.yaml.imported", "");
    let home = |name| rig.home.join(name);
    let files = [
        home("profiles/web/cordis.patch.yml"),
        home("profiles/headless/cordis.patch.yml"),
        home("cordis.patch.yml"),
        "1.yml".into(),
        "2.yml".into(),
    ];
    let route = rig.read(home("settings.yaml")).split_once('\n').unwrap().1.to_owned();
    rig.home_file("settings.yaml", &route);
    for (file, model) in files.iter().zip(["mock-1", "mock-2"].iter().cycle()) {
        let config = format!("{{ provider: mock, model: {model} }}");
        rig.file(file, format!("- {{ id: agent-default-model, config: {config} }}"));
        let (request, notices) = ask(&rig, &flags);
        assert_eq!((request.body["model"].as_str().unwrap(), &*notices), (*model, ""));
    }
    rig.home_file("settings.yaml", route + "agent-default-model: { model: mock-2 }");
    assert_eq!(ask(&rig, &flags).0.body["model"], "mock-2");
}

#[test]
fn a_patch_replaces_a_config_whole() {
    let rig = rig();
    let second = "- { id: system-prompt, config: { personaSuffix: Omega } }";
    rig.home_file("cordis.patch.yml", persona("Alpha") + second);
    let (request, _) = ask(&rig, &[]);
    assert_has(&request.raw, "Omega");
    assert_lacks(&request.raw, "Alpha");
}

#[test]
fn settings_moved_to_the_web_profile_reach_other_apps_only_after_the_move() {
    let rig = rig();
    let patch = "- { id: agent-loop, config: { maxParallelToolCalls: 77 } }\n";
    rig.home_file("profiles/web/cordis.patch.yml", persona("Browser") + patch);
    let dump = rig.run(&["--dump-config"]).succeeded().stdout;
    assert_has(&dump, "maxParallelToolCalls: 77");
    assert_lacks(&dump, "Browser");
    assert_lacks(rig.run(&["run", "--dump-config"]).succeeded().stdout, "Calls: 77");
}

#[test]
fn patches_reach_into_presets_and_groups() {
    let rig = rig();
    rig.home_file(
        "cordis.patch.yml",
        "- { id: tool-todo, name: '@deepseek-ai/dsh-tool-todo', disabled: true }
- id: preset-minimal
  insert:
    - { id: more, name: 'cordis:group', group: true, config: [] }
    - { id: off, name: 'cordis:group', disabled: true, config: [{ name: tool-ask-user }] }
- { id: more, insert: [{ id: todo, name: '@deepseek-ai/dsh-tool-todo' }] }
",
    );
    assert_lacks(ask(&rig, &[]).0.raw, "todo_write");
    let (minimal, _) = ask(&rig, &["--mode", "minimal"]);
    assert_has(&minimal.raw, "todo_write");
    assert_lacks(&minimal.raw, "ask_user_question");
}

#[test]
fn a_group_hands_down_what_it_injects_and_isolates() {
    let rig = rig();
    let group = |wiring| {
        format!(
            "- insert: [{{ id: g, name: 'cordis:group', {wiring}, \
             config: [{{ id: second, name: credentials-local }}] }}]"
        )
    };
    let notices = |wiring| ask(rig.home_file("cordis.patch.yml", group(wiring)), &[]).1;
    assert_has(notices("group: true"), "`credentials` and `second` both provide");
    assert_has(notices("inject: [moon]"), "row `second` waits for `moon`");
    assert_eq!(notices("isolate: { credentials: true }"), "");
}

#[test]
fn a_row_that_the_app_needs_is_named_when_it_is_missing() {
    let rig = rig();
    rig.file("p.yml", "- { id: headless-runner, inject: [moon] }");
    let run = rig.run(&["run", "go", "--patch", "p.yml"]);
    let run = run.failed(1, &["cannot start: row `headless-runner` waits for `moon`"]);
    assert_eq!(run.stderr.matches("moon").count(), 1);
}

#[test]
fn what_means_nothing_here_is_told_once_and_stops_nothing() {
    let rig = rig();
    rig.home_file(
        "cordis.patch.yml",
        "- { id: tool-tood, disabled: true }
- { id: tool-todo, disable: true }
- { id: tool-todo, name: other, disabled: true }
- { id: tools, insert: [] }
- { name: tool-todo }
- insert:
    - { id: mine, name: mine, config: { a: !!js x } }
    - { id: otel, name: '@deepseek-ai/dsh-session-telemetry-otel', disabled: !!js x }
- { id: typert, disabled: true }
- { id: tui, config: { anything: 1 } }
",
    );
    let (request, notices) = ask(rig.settings("ui-theme: { dark: true }\nlocale: {}"), &[]);
    assert_has(&request.raw, "todo_write");
    let expected = [
        ":1: no row has the id `tool-tood`, so this is ignored; did you mean `tool-todo`?",
        ":2: a row has no key `disable`; did you mean `disabled`?",
        ":3: row `tool-todo` is plugin `tool-todo`, not `other`",
        ":4: row `tools` is not a group",
        ":5: this entry is skipped",
        ":7: there is no plugin `mine`, so row `mine` is left out",
        "no use here: typert, otel, ui-theme, locale",
    ];
    assert_eq!(notices.lines().count(), expected.len(), "{notices}");
    notices.lines().zip(expected).for_each(|(line, part)| assert_has(line, part));
}

#[test]
fn a_bad_patch_names_the_file_the_line_and_the_fix() {
    let rig = rig();
    rig.run(&["run", "go", "--patch", "p.yml"]).failed(1, &["p.yml: no such file"]);
    for (text, words) in [
        ("id: tools\n", "p.yml:1: a patch is a list"),
        ("- id: tools\n  disabled: yes\n", "p.yml:2: `disabled` must be true or false"),
        ("- id: tools\n  disabled: !!js for\n", "p.yml:2: `!!js` failed"),
        ("- id: tools\n  config:\n    pin: !!js x\n", "p.yml:3: `!!js` failed: x is not defined"),
        ("- id: tools\n  config: 3\n", "p.yml:2: the config of `tools` must be a map"),
        ("- id: tools\n  config:\n    pin:\n    - a\n    - {}\n", "p.yml:5: `tools.pin.1`: "),
        ("- insert:\n  - id: x\n", "p.yml:2: this row names no plugin; add `name"),
        (
            "- insert:\n  - { id: tools, name: jobs-local }\n",
            "p.yml:2: there is already a row `tools`",
        ),
    ] {
        rig.file("p.yml", text).run(&["run", "go", "--patch", "p.yml"]).failed(1, &[words]);
    }
    assert!(rig.model.requests().is_empty());
}

#[test]
fn dumps_name_their_sources_and_leave_scripts_alone() {
    let rig = rig();
    rig.home_file("cordis.patch.yml", persona("!!js process.cwd()"));
    rig.home_file(".agent-presets/mine/agent.cordis.yml", "- { id: todo, name: tool-todo }");
    let dump = rig.run(&["--dump-config"]).succeeded().stdout;
    let source = format!("base.yml, patched by {}/cordis.patch.yml\n", rig.home.display());
    assert_has(&dump, &format!("{source}- id: system-prompt\n"));
    assert_has(&dump, "personaPrefix: !!js process.cwd()\n");
    assert_has(&dump, "- id: preset-mine\n  name: preset\n  group: true\n  config:\n  - id: todo");
    let defaults = rig.run(&["--dump-default-config"]).succeeded().stdout;
    assert_has(&defaults, "id: preset-standard");
    assert!(!defaults.contains("!!js") && !defaults.contains("preset-mine"), "{defaults}");
}

#[test]
fn a_users_preset_is_a_mode_and_a_broken_one_is_left_out() {
    let rig = rig();
    let rows = |id| format!(".agent-presets/{id}/agent.cordis.yml");
    rig.home_file(&rows("pirate"), "- { id: persona, name: persona, config: { prefix: Arr } }")
        .home_file(".agent-presets/pirate/preset.yml", "name: Pirate\norder: 3\n")
        .home_file(&rows("syntax"), "- [\n")
        .home_file(&rows("value"), "- name: persona\n  config: { complete: 3 }\n")
        .home_file(&rows("standard"), "[]");
    let (request, notices) = ask(&rig, &["--mode", "pirate"]);
    assert_has(&request.raw, "Arr");
    assert_has(&notices, "syntax/agent.cordis.yml:2: invalid YAML");
    assert_has(&notices, "value/agent.cordis.yml:2: `persona.complete`");
    assert_has(&notices, "standard: a built-in preset has this name");
    assert_eq!(notices.matches("(this preset is left out)").count(), 3);
    assert_has(ask(&rig, &[]).0.raw, "todo_write");
}

#[test]
fn a_profile_starts_as_a_copy_and_takes_installed_bundles() {
    let rig = rig();
    let create = ["--profile", "mine", "--from-default-profile", "headless"];
    rig.run(&["--profile", "mine"]).failed(1, &["--from-default-profile"]);
    ask(&rig, &create);
    rig.run(&create).failed(1, &["already exists"]);

    let manifest = rig.home.join("profiles/mine/package.json");
    let text = fs::read_to_string(&manifest).unwrap().replace("\"]", "\", \"@me/extra\"]");
    rig.file(&manifest, format!("\u{feff}{text}"));
    assert_has(ask(&rig, &["--profile", "mine"]).1, "`@me/extra` is not in this profile's");
    let package = rig.home.join("profiles/mine/node_modules/@me/extra");
    rig.file(package.join("package.json"), r#"{"dsh": {"bundle": {"patch": "./p.yml"}}}"#);
    rig.file(package.join("p.yml"), persona("Bundled"));
    assert_has(ask(&rig, &["--profile", "mine"]).0.raw, "Bundled");

    rig.file(&manifest, "{\n\"dsh\": {,}}").run(&["--profile", "mine"]).failed(1, &["json:2: "]);
}
