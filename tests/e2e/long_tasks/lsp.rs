//! Language servers: two real ones, and stand-ins that misbehave.

use serde_json::json;

use super::write;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn ask(operation: &str, file: &str, line: u32, character: u32) -> Reply {
    Reply::call(
        "lsp",
        json!({"operation": operation, "file_path": file, "line": line, "character": character}),
    )
}

fn edit(file: &str, old: &str, new: &str) -> [Reply; 2] {
    [
        Reply::call("read", json!({ "file_path": file })),
        Reply::call("edit", json!({"file_path": file, "old_string": old, "new_string": new})),
    ]
}

/// The servers are found on the PATH. The model stops once too early, and is told of its error.
fn with_real_server(calls: impl IntoIterator<Item = Reply>) -> Rig {
    let rig = Rig::calling(calls);
    rig.settings("lsp-stdio: {timeoutMs: 50000}\nlsp-diagnostics: {waitMs: 50000}")
        .model
        .script([Reply::text("I see.")]);
    rig
}

#[test]
#[ignore = "needs clangd"]
fn clangd_answers_and_finds_only_the_new_error() {
    let asked = [
        ask("goToDefinition", "a b.cpp", 3, 29),
        ask("findReferences", "a b.cpp", 1, 8),
        ask("goToImplementation", "a b.cpp", 1, 29),
        ask("hover", "a b.cpp", 3, 29),
    ];
    let rig = with_real_server(asked.into_iter().chain(edit("a b.cpp", "s.area()", "s.volume()")));
    let code = "struct Shape { virtual int area() = 0; };\nstruct Box : Shape { int area() override { return old; } };\nint f(Shape &s) { return s.area(); }\n";
    let results = rig.file("a b.cpp", code).results();
    assert_has(&results[0], "a b.cpp:1:28: struct Shape");
    assert_eq!(results[1].lines().count(), 3, "{}", results[1]);
    assert_has(&results[2], "a b.cpp:2:26");
    assert_has(&results[3], "area");
    assert_has(rig.model.last().told(), "a b.cpp:3: No member named 'volume'");
    assert_lacks(rig.model.last().told(), "'old'");
    rig.leaves_no_process();
}

#[test]
#[ignore = "needs pylsp and pyflakes"]
fn pylsp_answers_and_finds_only_the_new_error() {
    let asked = [
        ask("goToDefinition", "main.py", 2, 2),
        ask("findReferences", "lib.py", 1, 6),
        ask("hover", "main.py", 2, 2),
    ];
    let rig = with_real_server(asked.into_iter().chain(edit(
        "main.py",
        "greet(old)",
        "greet(old, typo)",
    )));
    let results = rig
        .file("lib.py", "def greet(name):\n    \"\"\"Says hello.\"\"\"\n")
        .file("main.py", "from lib import greet\ngreet(old)\n")
        .results();
    assert_eq!(results[0], "lib.py:1:5: def greet(name):");
    assert_has(&results[1], "main.py:2:1: greet(old)");
    assert_has(&results[2], "Says hello.");
    assert_has(rig.model.last().told(), "main.py:2: undefined name 'typo'");
    assert_lacks(rig.model.last().told(), "'old'");
}

#[test]
fn a_server_that_hangs_crashes_or_floods_is_a_short_error_and_stalls_no_edit() {
    let faults = [
        ("touch started ../outside; sleep 600", "did not answer within 1.5s"),
        ("echo no licence >&2; exit 9", "ended (exit code 9) no licence"),
        ("yes", "does not speak the protocol"),
    ];
    for (script, words) in faults {
        let rig = Rig::calling([
            write("a.x", "text"),
            ask("hover", "a.x", 1, 1),
            write("a.y", ""),
            ask("hover", "a.y", 1, 1),
        ]);
        let server =
            json!({"command": "bash", "args": ["-c", script], "extensionToLanguage": {".x": "x"}});
        let results = rig
            .settings(&format!("lsp-stdio: {{timeoutMs: 1500, servers: {{x: {server}}}}}"))
            .results();
        assert_eq!(results[0], "Created a.x (+1 -0).");
        assert_has(&results[1], words);
        assert_has(&results[3], "no language server is known");
        assert_eq!(
            (rig.workspace.join("started").exists(), rig.root.join("outside").exists()),
            (script.contains("touch"), false)
        );
        rig.leaves_no_process();
    }
}

/// A stand-in for each of the extensions, whose every hover says that extension.
fn with_stand_ins<'a>(rig: &'a Rig, extensions: &[&str]) -> &'a Rig {
    let mut servers = json!({});
    for &it in extensions {
        servers[it] =
            json!({"command": "bash", "args": ["lsp.sh", it], "extensionToLanguage": {it: it}});
    }
    rig.file("lsp.sh", include_str!("../../fixtures/peers/lsp.sh"))
        .settings(&format!("lsp-stdio: {{servers: {servers}}}"))
}

#[test]
fn a_request_right_behind_a_large_file_is_not_lost() {
    let rig = Rig::calling([ask("hover", "a.x", 1, 1)]);
    rig.file("a.x", "word ".repeat(80_000));
    assert_eq!(with_stand_ins(&rig, &["x"]).results(), ["x"]);
}

#[test]
fn two_servers_with_one_launcher_each_get_their_own_files() {
    let rig = Rig::calling([ask("hover", "a.x", 1, 1), ask("hover", "a.y", 1, 1)]);
    rig.file("a.x", "text").file("a.y", "text");
    assert_eq!(with_stand_ins(&rig, &["x", "y"]).results(), ["x", "y"]);
}

fn with_checker<'a>(rig: &'a Rig, args: &[&str]) -> &'a Rig {
    let server = json!({"command": "bash", "args": args, "extensionToLanguage": {"x": "x"}});
    let settings = format!(
        "lsp-stdio: {{readyWaitMs: 100, timeoutMs: 600000, servers: {{x: {server}}}}}\nlsp-diagnostics: {{waitMs: 50000}}"
    );
    rig.file("lsp.sh", include_str!("../../fixtures/peers/lsp-checker.sh")).settings(&settings)
}

/// What the model has been told by the end, after it wrote these files in one step.
fn told_after_writing(contents: impl Iterator<Item = &'static str>) -> String {
    let mut edits = Reply::stream();
    for (n, content) in contents.enumerate() {
        edits = edits.calls("write", json!({"file_path": format!("{n}.x"), "content": content}));
    }
    let rig = Rig::new([edits.finish("tool_calls"), Reply::text("Done."), Reply::text("I see.")]);
    with_checker(&rig, &["lsp.sh"]).results();
    rig.model.last().told()
}

#[test]
fn a_file_that_had_to_be_closed_keeps_its_error_unless_a_later_edit_mended_it() {
    let told = told_after_writing(["BAD", "NEEDS"].into_iter().chain(["ok"; 30]).chain(["GIVES"]));
    assert_has(&told, "\n0.x:1: no such name");
    assert_lacks(&told, "\n1.x:1");
}

#[test]
fn edits_that_are_waiting_go_to_the_server_together_and_in_their_latest_state() {
    let edits = [("0.x", "BAD"), ("1.x", "BAD"), ("1.x", "GIVES"), ("go", "now")];
    let rig = Rig::calling(edits.map(|(file, content)| write(file, content)));
    rig.model.script([Reply::text("I see.")]);
    with_checker(&rig, &["lsp.sh", "holding"]).results();
    assert_has(rig.model.last().told(), "\n0.x:1: no such name");
    assert_lacks(rig.model.last().told(), "\n1.x:1");
}

#[test]
fn beyond_twenty_errors_their_files_are_named() {
    assert_has(told_after_writing(["BAD"; 22].into_iter()), "[and 2 more errors, in 20.x, 21.x]");
}

#[test]
fn an_answer_from_a_server_that_is_still_indexing_is_said_to_be_partial() {
    let rig = Rig::calling([(); 2].map(|()| ask("findReferences", "a.x", 1, 1)));
    let results = with_checker(rig.file("a.x", "ok"), &["lsp.sh", "indexing"]).results();
    assert_has(&results[0], "may be partial");
    assert_has(&results[1], "may be partial");
}
