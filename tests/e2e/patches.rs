//! `apply_patch`, which is never offered and always there.

use serde_json::{Value, json};

use crate::files::codes;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn patch(sections: &str) -> String {
    format!("*** Begin Patch\n{sections}*** End Patch")
}

fn apply(sections: &str) -> Reply {
    Reply::call("apply_patch", json!({"input": patch(sections)}))
}

const MANY_FILES: &str = "\
*** Add File: new/made.txt
+hello
*** Update File: a.py
@@ def second():
-    return 0
+    return 2

*** Update File: old name
*** Move to: moved/new name
@@
-before
+after
*** Delete File: gone
";

#[test]
fn a_patch_becomes_ordinary_calls_in_every_mode() {
    for (mode, editor) in [("standard", "edit"), ("minimal", "str_replace_editor")] {
        let rig = Rig::calling([apply(MANY_FILES)]);
        rig.file("a.py", "def first():\r\n    return 0\r\ndef second():\r\n    return 0\r\n");
        rig.file("old name", "before").file("gone", "");
        rig.run(&["run", "--mode", mode, "go"]).succeeded();
        assert_eq!(
            rig.read("a.py"),
            "def first():\r\n    return 0\r\ndef second():\r\n    return 2\r\n"
        );
        assert_eq!([rig.read("new/made.txt"), rig.read("moved/new name")], ["hello\n", "after"]);
        assert!(!rig.workspace.join("gone").exists() && !rig.workspace.join("old name").exists());
        let names: Vec<Value> =
            rig.logged("tool/ptc-dispatch").iter().map(|it| it["name"].clone()).collect();
        assert_eq!(names[1..], [editor, editor, "bash", "bash"]);
        assert_lacks(&rig.model.request(0).raw, "apply_patch");
    }
}

#[test]
fn a_patch_is_taken_bare_or_as_a_command() {
    let change = |from: u8| patch(&format!("*** Update File: a\n-{from}\n+{}\n", from + 1));
    let heredoc = |from| format!("cd sub && apply_patch <<'EOF'\n{}\nEOF\n", change(from));
    let bare = change(1).replace("File: a", "File: sub/a");
    let rig = Rig::calling([
        Reply::stream().calls_raw("bare", "apply_patch", &bare).finish("tool_calls"),
        Reply::call("shell", json!({"command": ["apply_patch", change(2)], "workdir": "sub"})),
        Reply::call("shell", json!({"command": ["bash", "-lc", heredoc(3)]})),
        Reply::bash(&heredoc(4)),
    ]);
    rig.file("sub/a", "1\n").results();
    assert_eq!(rig.read("sub/a"), "5\n");
}

#[test]
fn hunks_go_in_order_and_at_the_ends_of_a_file() {
    let cases = [
        ("x\nx\nx\n", "-x\n+1\n@@\n-x\n+2\n", "1\n2\nx\n"),
        ("x\ny\nx\n", "-x\n+last\n*** End of File\n", "x\ny\nlast\n"),
        ("a\nb", "@@\n+c\n", "a\nb\nc"),
        ("x\ny\nx\n\nz\n", "-x\n+X\n \n", "x\ny\nX\n\nz\n"),
        ("a:\n 1\nb:\n 1\n", "@@ -3,2 +3,2 @@ b:\n- 1\n+ 2\n", "a:\n 1\nb:\n 2\n"),
        ("", "@@\n+only\n", "only\n"),
        ("a \n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n", "a \n\n"),
    ];
    let section = |number: usize| format!("*** Update File: f{number}\n{}", cases[number].1);
    let rig = Rig::calling((0..cases.len()).map(|number| apply(&section(number))));
    for (number, (before, ..)) in cases.iter().enumerate() {
        rig.file(format!("f{number}"), before);
    }
    let results = rig.results();
    for (number, (.., after)) in cases.iter().enumerate() {
        assert_eq!(rig.read(format!("f{number}")), *after, "{}", results[number]);
    }
}

#[test]
fn a_patch_that_does_not_fit_changes_nothing_and_passes_no_guard() {
    let rig = Rig::calling([
        apply("*** Update File: a\n-1\n+2\n*** Update File: b\n-absent\n+2\n"),
        apply("*** Update File: a\n*** Move to: b\n"),
        apply("*** Add File: b\n+over it\n"),
        apply("*** Update File: secret\n-hush\n+2\n"),
        apply("*** Delete File: secret\n"),
        Reply::call("apply_patch", json!({"patch": "--- a/a\n+++ b/a\n"})),
    ]);
    rig.file("a", "1\n").file("b", "1\n").file("secret", "hush\n");
    let results = rig.settings("approval-rules: {deny: [{path: secret}]}").results();
    let expected = [
        "FS_EDIT_NOT_FOUND",
        "FS_NOT_OBSERVED",
        "FS_NOT_OBSERVED",
        "RULE_DENIED",
        "RULE_DENIED",
        "INVALID_ARGS",
    ];
    assert_eq!(codes(&rig), expected);
    assert_has(&results[0], "in b, hunk 1 has a line that the file does not:\nabsent");
    assert_eq!([rig.read("a"), rig.read("b"), rig.read("secret")], ["1\n", "1\n", "hush\n"]);
}

#[test]
fn deleting_and_moving_meet_the_rules_on_changing_files_and_are_checked_first() {
    let rig = Rig::calling([
        apply("*** Delete File: kept/a\n"),
        apply("*** Update File: b\n*** Move to: kept/b\n"),
        apply("*** Update File: b\n*** Move to: t\n*** Update File: c\n*** Move to: t\n"),
        apply("*** Add File: new\n+1\n*** Delete File: absent\n"),
        Reply::bash(&format!(
            "apply_patch <<'EOF'\n{}\nEOF\ntouch new",
            patch("*** Delete File: b\n")
        )),
        apply("*** Delete File: c\n*** Update File: b\n*** Move to: c\n"),
    ]);
    rig.file("kept/a", "a").file("b", "b").file("c", "c");
    rig.settings("approval-rules: {deny: [{tool: edit, path: kept}]}").results();
    let expected =
        ["RULE_DENIED", "RULE_DENIED", "FS_NOT_OBSERVED", "FS_NOT_FOUND", "INVALID_ARGS", ""];
    assert_eq!(codes(&rig), expected);
    assert_eq!([rig.read("kept/a"), rig.read("c")], ["a", "b"]);
    assert!(!rig.workspace.join("new").exists() && !rig.workspace.join("t").exists());
}
