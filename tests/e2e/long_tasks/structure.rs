//! `outline`, and the note about syntax.

use serde_json::json;

use super::write;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};
use crate::panes::changes::commit;

fn outline(path: &str) -> Reply {
    Reply::call("outline", json!({ "path": path }))
}

#[test]
fn a_folder_is_outlined_without_bodies_or_what_is_ignored_or_denied() {
    let rig = Rig::calling([".", "src/a.rs", "notes.txt", "nowhere"].map(outline));
    rig.file(
        "src/a.rs",
        "\u{feff}struct A;\r\nimpl A {\r\n    fn f() {\r\n        body();\r\n    }\r\n}\r\n",
    )
    .file("src/b.py", "def g(x):\n    return x\n")
    .file("private.py", "def denied(): pass")
    .file("target/c.rs", "fn ignored() {}")
    .file("notes.txt", "fn text() {}");
    commit(rig.file(".gitignore", "target\n"));
    let results = rig.settings("approval-rules: {deny: [{path: private.py}]}").results();
    let first = "src/a.rs\n  1 struct A\n  2-6 impl A\n    3-5 fn f()";
    assert_eq!(results[..2], [format!("{first}\nsrc/b.py\n  1-2 def g(x)"), first.to_owned()]);
    assert_has(&results[2], "There are no definitions");
    assert_has(&results[3], "Error: ");
}

#[test]
fn an_outline_keeps_to_its_budget() {
    let rig = Rig::calling([outline(".")]);
    for file in 0..60 {
        rig.file(
            format!("f{file}.rs"),
            (0..50).map(|n| format!("fn function_{n}(argument: u8) {{}}\n")).collect::<String>(),
        );
    }
    let result = rig.results().remove(0);
    assert!(
        (15_000..16_100).contains(&result.len()) && result.ends_with("or use grep]"),
        "{}",
        result.len()
    );
}

#[test]
fn only_an_edit_that_breaks_the_syntax_gets_a_note() {
    let edit = |old, new| {
        Reply::call("edit", json!({"file_path": "a.py", "old_string": old, "new_string": new}))
    };
    let rig = Rig::calling([
        write("a.py", "a = 1\nb = f(2)\nc = 3\n"),
        edit("f(2)", "f(2"),
        edit("a = 1", "a = 5"),
        edit("f(2", "f(2)"),
        write("a.txt", "("),
    ]);
    let mut results = rig.results();
    assert_has(results.remove(1), "a syntax error, at or after line 2");
    assert_lacks(results.concat(), "syntax");
}

#[test]
fn an_outline_that_is_out_of_time_gives_what_it_has() {
    let rig = Rig::calling([outline(".")]);
    rig.file("a.rs", "fn a() {}").file("b.rs", "fn b() {}");
    let result = rig.settings("tool-outline: {timeoutMs: 0}").results().remove(0);
    assert_eq!(result.matches("fn ").count(), 1, "{result}");
    assert_has(result, "that is not all");
}
