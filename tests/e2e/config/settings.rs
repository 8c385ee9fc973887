//! settings.yaml and preferences.yaml.

use serde_json::json;

use super::{ask, persona, rig};
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks, wait_for};

#[test]
fn sections_merge_over_the_row_by_key() {
    let rig = rig();
    rig.home_file("cordis.patch.yml", persona("Alpha"))
        .settings("system-prompt: { personaSuffix: Lost }")
        .home_file("preferences.yaml", "system-prompt: { personaSuffix: Omega }");
    let (request, _) = ask(&rig, &[]);
    assert_has(&request.raw, "Alpha");
    assert_has(&request.raw, "Omega");
    assert_lacks(&request.raw, "Lost");
}

#[test]
fn a_file_from_another_editor_gives_the_same_request() {
    let rig = rig();
    let clean =
        rig.settings("system-prompt: { personaPrefix: Hi }").read(rig.home.join("settings.yaml"));
    let expected = ask(&rig, &[]).0.contents("system");
    for text in [
        format!("\u{feff}{}", clean.replace('\n', "  \r\n")),
        format!("---\n{clean}\n---\n"),
        clean.replace("{ personaPrefix: Hi }", "{ <<: &hi { personaPrefix: Hi } }"),
        format!("{clean}\ntools:\n  pin:\n  # - bash\nagent-loop:\n"),
    ] {
        let (request, notices) = ask(rig.home_file("settings.yaml", &text), &[]);
        assert_eq!((&request.contents("system"), &*notices), (&expected, ""), "{text}");
    }
}

#[test]
fn bad_settings_name_the_file_the_line_and_the_fix() {
    let rig = rig();
    let cases: [(&[u8], _); 9] = [
        (b"tools:\n  mode:\xc2\xa0both\n", ":1: a colon here is followed by a no-break space"),
        (b"- a\n", ":1: expected a map of sections"),
        (b"tools:\n\tpin: []\n", ":2: this line is indented with a tab; YAML needs spaces"),
        (b"tools: {}\nllm: {}\ntools: {}\n", ":3: duplicate key `tools`"),
        (b"tools: {}\n# caf\xe9\n", ":2: this is not UTF-8 text"),
        (
            b"agent-instructions: { maxBytes: '4' }",
            ":1: `agent-instructions.maxBytes`: invalid type: string \"4\", \
             expected a whole number, 0 or more; remove the quotes",
        ),
        (b"tools:\n  pin: !!js x\n", ":2: `!!js` is not evaluated here"),
        (b"\nagent-instructions:\n  maxBytes: -1\n", ":3: `agent-instructions.maxBytes`: "),
        (
            b"agent-loop:\n  maxParallelToolCalls: ten\n",
            ":2: `agent-loop.maxParallelToolCalls`: invalid type: string \"ten\", \
             expected a whole number, 1 or more; correct or remove it",
        ),
    ];
    for (text, words) in cases {
        let run = rig.home_file("settings.yaml", text).run(&["run", "go"]);
        run.failed(1, &[&format!("settings.yaml{words}")]);
    }
}

#[test]
fn the_layer_that_supplied_a_bad_value_is_blamed() {
    let rig = rig();
    rig.settings("tools: { unpin: [] }").file("p.yml", "- id: tools\n  config: { pin: 3 }\n");
    rig.run(&["run", "go", "--patch", "p.yml"]).failed(1, &["p.yml:2: `tools.pin`"]);
    ask(rig.settings("tools: { pin: [] }"), &["--patch", "p.yml"]);
}

#[test]
fn a_misspelt_key_or_section_gets_a_guess() {
    let rig = rig();
    rig.home_file("preferences.yaml", "agent-loop:\n  max_parallel_tool_calls: 2\ntoosl: {}\n");
    let (_, notices) = ask(&rig, &[]);
    assert_has(&notices, "preferences.yaml:2: `agent-loop.max_parallel_tool_calls` means nothing");
    assert_has(&notices, "did you mean `maxParallelToolCalls`?");
    assert_has(&notices, "preferences.yaml:3: no row has the id `toosl`");
    assert_has(&notices, "did you mean `tools`?");
}

#[test]
fn an_edit_to_the_settings_or_a_patch_applies_from_the_next_step() {
    let gate = Gate::default();
    let first = Reply::stream().waits(&gate).calls("todo_write", json!({ "todos": [] }));
    let rig = Rig::new([first.finish("tool_calls"), Reply::text("Done.")]);
    rig.file("p.yml", "");
    let running = rig.spawn(&["run", "go", "--patch", "p.yml"]);
    wait_for("the first request", || !rig.model.requests().is_empty());
    rig.settings("system-prompt: { personaSuffix: AtTheRoot }\npersona: { suffix: InTheMode }");
    rig.file("p.yml", persona("Patched"));
    gate.open();
    running.finish().succeeded();
    assert_lacks(rig.model.request(0).raw, "AtTheRoot");
    let second = rig.model.request(1).raw;
    assert_has(&second, "AtTheRoot");
    assert_has(&second, "InTheMode");
    assert_has(&second, "Patched");
}

#[test]
fn a_turn_outlives_edits_to_the_rows_that_it_stands_on() {
    for section in
        ["session-persistence-jsonl", "session", "agent", "llm", "credentials", "settings"]
    {
        let gate = Gate::default();
        let first = Reply::stream().waits(&gate).calls("todo_write", json!({ "todos": [] }));
        let rig = Rig::new([first.finish("tool_calls"), Reply::text("Done.")]);
        let running = rig.spawn(&["run", "go"]);
        wait_for("the first request", || !rig.model.requests().is_empty());
        rig.settings(&format!("{section}: {{ root: elsewhere }}"));
        gate.open();
        assert_eq!(running.finish().succeeded().stdout, "Done.\n", "{section}");
    }
}
