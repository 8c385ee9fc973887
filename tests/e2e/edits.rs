//! What lands without a read, and what the guard on writes still refuses.

use std::fs;

use serde_json::{Value, json};

use crate::files::{codes, edit, read, write};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

const UNSEEN: &str = "FS_NOT_OBSERVED";

fn rows(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("row {number};\n")).collect()
}

fn edits(path: &str, pairs: &[(&str, &str)]) -> Reply {
    let edits: Vec<Value> =
        pairs.iter().map(|(old, new)| json!({"old_string": old, "new_string": new})).collect();
    Reply::call("edit", json!({"file_path": path, "edits": edits}))
}

#[test]
fn an_edit_needs_no_read_and_shows_its_surroundings_only_if_they_are_news() {
    let rig = Rig::calling([
        edit("a", "row 40;", "forty"),
        read("a"),
        edit("a", "row 50;", "fifty"),
        Reply::bash("echo formatted >> a"),
        edit("a", "row 60;", "sixty"),
    ]);
    let results = rig.file("a", rows(1..=99)).results();
    assert_eq!(results[0], "Updated a (+1 -1).\n@@ 38\nrow 38;\nrow 39;\nforty\nrow 41;\nrow 42;");
    assert_eq!(results[2], "Updated a (+1 -1).");
    assert_has(&results[4], "row 59;\nsixty\nrow 61;");
    assert!(rig.read("a").ends_with("row 99;\nformatted\n"));
}

#[test]
fn minimals_editor_needs_no_view_either() {
    let replace =
        json!({"command": "str_replace", "path": "a", "old_str": "row 2;", "new_str": "two"});
    let rig = Rig::calling([Reply::call("str_replace_editor", replace)]);
    rig.file("a", rows(1..=3)).run(&["run", "--mode", "minimal", "go"]).succeeded();
    assert_eq!(rig.read("a"), "row 1;\ntwo\nrow 3;\n");
}

#[test]
fn several_edits_land_together_or_not_at_all() {
    let rig = Rig::calling([
        edits("a", &[("row 1;", "one"), ("absent", "x")]),
        edits("a", &[("row 1;", "one"), ("one", "uno"), ("row 3;", "three")]),
    ]);
    let results = rig.file("a", rows(1..=3)).results();
    assert_has(&results[0], "edit 2 of 2 failed");
    assert_eq!(codes(&rig), ["FS_EDIT_NOT_FOUND", ""]);
    assert_eq!(rig.read("a"), "uno\nrow 2;\nthree\n");
}

#[test]
fn an_edit_neither_shows_nor_changes_a_file_that_may_not_be_read() {
    for rule in ["{tool: read}", "{tool: read, path: notes}"] {
        let rig = Rig::calling([edit("notes", "guess", "b"), edit("notes", "open", "b")]);
        rig.file("notes", "open\nhush\n").settings(&format!("approval-rules: {{deny: [{rule}]}}"));
        assert_lacks(rig.results().concat(), "hush");
        assert_eq!(codes(&rig), ["RULE_DENIED"; 2]);
    }
}

#[test]
fn a_write_loses_no_line_that_was_not_shown() {
    let rest = Reply::call("read", json!({"file_path": "a", "offset": 2001}));
    let rig = Rig::calling([
        write("a", "short"),
        read("a"),
        write("a", &rows(1..=2000)),
        edit("a", "row 7;\n", ""),
        write("a", "short"),
        rest,
        write("a", "short"),
        Reply::call("read", json!({"file_path": "a", "offset": 2000, "limit": 1})),
        write("a", "short"),
    ]);
    let results = rig.file("a", rows(1..=3000)).results();
    assert_eq!(codes(&rig), [UNSEEN, "", UNSEEN, "", UNSEEN, "", UNSEEN, "", ""]);
    assert_has(&results[2], "would lose lines 2001-3000,");
    assert_has(&results[4], "would lose lines 2000-2999,");
    assert_has(&results[6], "would lose lines 2000,");
    assert_eq!(rig.read("a"), "short");
}

#[test]
fn a_cut_line_a_snippet_and_a_read_in_the_same_reply_do_not_count_as_the_whole() {
    let read_and_write = Reply::stream()
        .calls("read", json!({"file_path": "blind"}))
        .calls("write", json!({"file_path": "blind", "content": "new"}))
        .finish("tool_calls");
    let rig = Rig::calling([
        read("wide"),
        write("wide", "a\nb\n"),
        edit("long", "row 9;", "nine"),
        write("long", "nine\n"),
        read_and_write,
        write("blind", "new"),
    ]);
    rig.file("wide", format!("a\n{}\n", "x".repeat(3000))).file("long", rows(1..=20));
    rig.file("blind", "old").results();
    assert_eq!(codes(&rig), ["", UNSEEN, "", UNSEEN, "", UNSEEN, ""]);
}

#[test]
fn a_file_that_a_command_printed_whole_may_be_replaced() {
    let rig = Rig::calling([
        Reply::bash("cat whole; head -n 2 part"),
        write("whole", "new"),
        write("part", "new"),
        write("empty", "new"),
        write("grown", "a\nb\nc\n"),
        Reply::bash("cat -n numbered; cat > made <<E\nmine\nE"),
        write("numbered", "new"),
        write("made", "new"),
    ]);
    rig.file("whole", rows(1..=3)).file("part", rows(4..=6)).file("empty", "").file("grown", "b\n");
    rig.file("numbered", rows(7..=9)).results();
    assert_eq!(codes(&rig), ["", "", UNSEEN, "", "", "", "", ""]);
}

#[test]
fn what_was_read_is_forgotten_once_the_file_changes_or_the_session_is_resumed() {
    let rig = Rig::calling([
        read("a"),
        Reply::bash("sed -i 2d a"),
        write("a", &rows(1..=4)),
        edit("a", "row 9;", "nine"),
        write("a", "from memory"),
        Reply::call("read", json!({"file_path": "a", "line_numbers": true})),
    ]);
    rig.file("a", rows(1..=9)).results();
    rig.model.script([write("a", "later"), Reply::text("Done.")]);
    rig.run(&["run", "--continue", "again"]).succeeded();
    assert_eq!(codes(&rig), ["", "", "FS_STALE_VERSION", "", UNSEEN, "", UNSEEN]);
}

#[test]
fn no_mark_of_a_cut_result_is_stored() {
    let rig = Rig::calling([
        read("wide"),
        Reply::bash("seq 100000"),
        Reply::call("grep", json!({"pattern": "x"})),
        read("long"),
    ]);
    let results = rig.file("wide", "x".repeat(5000)).file("long", rows(1..=2500)).results();
    let copies =
        results.iter().flat_map(|result| [write("copy", result), edit("kept", "a", result)]);
    let rig = Rig::calling(copies);
    rig.file("kept", "a").results();
    assert_eq!(codes(&rig), ["FS_TRUNCATED_TEXT"; 8]);

    let rig = Rig::new([]);
    let [told] =
        rig.programs([r#"await tools.write({file_path: "a", content: "[9 bytes omitted; it"})"#]);
    assert_has(told, "which marks where a result was cut short");
}

#[test]
fn an_edit_never_leaves_two_encodings() {
    let latin1 = b"titre=Caf\xe9\nfin=oui\n";
    let utf16 = b"\xff\xfea\0b\0";
    let rig = Rig::calling([
        edit("latin1", "oui", "terminé"),
        read("latin1"),
        write("latin1", "titre=Caf\u{fffd}\nfin=terminé\n"),
        edit("latin1", "oui", "non"),
        edit("utf16", "a", "cd"),
        write("utf16", "cd"),
        edits("latin1", &[("titre=Caf\u{fffd}\n", ""), ("non", "non Caf\u{fffd}")]),
    ]);
    let results = rig.file("latin1", latin1).file("utf16", utf16).results();
    let mixed = "FS_MIXED_ENCODING";
    assert_eq!(codes(&rig), [mixed, "", mixed, "", "FS_NOT_TEXT", UNSEEN, "FS_NOT_TEXT"]);
    assert_has(&results[0], "this file is not UTF-8, and `é`");
    assert_has(&results[5], "It is UTF-16 text");
    assert_eq!(fs::read(rig.workspace.join("latin1")).unwrap(), b"titre=Caf\xe9\nfin=non\n");
    assert_eq!(fs::read(rig.workspace.join("utf16")).unwrap(), utf16);
}

#[test]
fn reading_again_costs_a_line_until_the_file_changes() {
    let part = Reply::call("read", json!({"file_path": "./a", "offset": 5, "limit": 10}));
    let rig = Rig::calling([
        read("a"),
        read("a"),
        part,
        read("twin"),
        Reply::bash("cp a saved; echo more >> a"),
        read("a"),
        Reply::bash("cp saved a"),
        read("a"),
    ]);
    let content = rows(1..=30);
    let results = rig.file("a", &content).file("twin", &content).results();
    assert_eq!(results[1], "(Unchanged since you last read it.)");
    assert_lacks(&results[2], "row 5;");
    assert_has(&results[5], "more");
    for whole in [0, 3, 7] {
        assert_eq!(results[whole], content);
    }
}
