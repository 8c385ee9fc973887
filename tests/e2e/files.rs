//! `read`, `write` and `edit`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Rig, assert_has};

pub fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

pub fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

/// The error code of each call, empty if it succeeded.
pub fn codes(rig: &Rig) -> Vec<String> {
    let code = |result: &Value| result["error"]["code"].as_str().unwrap_or_default().to_owned();
    rig.logged("tool/result").iter().map(code).collect()
}

pub fn summaries(rig: &Rig) -> Vec<Value> {
    rig.logged("tool/result").iter().map(|result| result["meta"]["summary"].clone()).collect()
}

#[test]
fn the_schemas_stay_small() {
    let rig = Rig::calling([]);
    rig.results();
    let tools = rig.model.last().body["tools"].as_array().unwrap().clone();
    let ours = ["bash", "read", "write", "edit", "glob", "grep"].map(|name| {
        tools.iter().find(|tool| tool["function"]["name"] == name).unwrap().to_string()
    });
    assert!(ours.concat().len() <= 2800, "{} bytes: {}", ours.concat().len(), ours.concat());
    let can_ask = ours.each_ref().map(|schema| schema.contains("sandbox_permissions"));
    assert_eq!(can_ask, [true, false, false, false, false, false]);
}

#[test]
fn a_file_is_read_in_pages_and_numbered_on_request() {
    let page = |offset, limit| {
        Reply::call(
            "read",
            json!({"file_path": "a", "offset": offset, "limit": limit, "line_numbers": true}),
        )
    };
    let rig = Rig::calling([read("a"), page(2, 1), page(9, 1), read("wide")]);
    rig.file("a", "\u{feff}one\r\ntwo\r\nthree")
        .file("wide", format!("{}\n", "x".repeat(99)).repeat(999));
    let results = rig.results();
    assert_eq!(results[0], "one\ntwo\nthree\n\n(It has CRLF line endings. It starts with a BOM.)");
    assert!(results[1].starts_with("2: two\n\n(Lines 2-2 of 3. It has"), "{}", results[1]);
    assert_has(&results[2], "line 9 is past the end of a, which has 3 lines");
    assert_has(&results[3], "(Lines 1-512 of 999. Continue with offset=513.)");
    assert_eq!(summaries(&rig)[..2], ["3 lines", "1 line"]);
}

#[test]
fn whatever_is_read_gives_text_or_names_the_cause() {
    let cases = [
        ("empty", "The file is empty"),
        ("latin1", "caf\u{fffd}\n"),
        ("utf16", "is UTF-16"),
        ("binary", "is a binary file of 4 bytes"),
        ("line", "é… [line cut; it has 5000001 bytes]\nnext"),
        ("huge", "of a huge file. Continue with offset=2001"),
        ("folder", "-a b\"你.txt\nsub/\n\n(A folder of 2 entries.)"),
        ("folder/-a b\"你.txt", "odd"),
        ("fifo", "is a device, pipe or socket"),
        ("/dev/null", "is a device, pipe or socket"),
        ("~/note", "home"),
        ("Latin1 ", "did you mean \"latin1\"?"),
        ("empty/inside", "as if it were a folder"),
        ("loop", "symbolic links"),
        ("a\0b", "NUL"),
    ];
    let rig = Rig::calling(cases.map(|(path, _)| read(path)));
    rig.file("empty", "").file("latin1", b"caf\xe9\n").file("utf16", b"\xff\xfea\0");
    rig.file("binary", b"EL\0F").file("line", "é".repeat(2_500_000) + "\nnext");
    rig.file("folder/-a b\"你.txt", "odd").file("folder/sub/x", "").file("../home/note", "home");
    rig.file("huge", "line\n".repeat(5000));
    let huge = File::options().write(true).open(rig.workspace.join("huge")).unwrap();
    huge.set_len(8 << 30).unwrap();
    mkfifoat(CWD, rig.workspace.join("fifo"), Mode::RWXU).unwrap();
    symlink("loop", rig.workspace.join("loop")).unwrap();
    for (result, (_, expected)) in rig.results().iter().zip(cases) {
        assert_has(result, expected);
    }
}

#[test]
fn an_edit_keeps_every_other_byte_and_shows_a_diff() {
    let rig =
        Rig::calling([read("a"), edit("a", "    say(\"hi\")\n", "    say(\"hi\")\n    go()\n")]);
    let file = |added: &str| {
        [b"\xef\xbb\xbfcaf\xe9:\r\n", "\tsay(“hi”) \r\n".as_bytes(), added.as_bytes()].concat()
    };
    rig.file("a", file("")).results();
    assert_eq!(fs::read(rig.workspace.join("a")).unwrap(), file("\tgo()\r\n"));
    let unified = "@@ -1,2 +1,3 @@\n caf\u{fffd}:\n \tsay(“hi”) \n+\tgo()\n";
    let card =
        json!({"summary": "+1 -0", "body": {"kind": "diff", "path": "a", "unified": unified}});
    assert_eq!(rig.logged("tool/result")[1]["meta"], card);
}

#[test]
fn a_file_that_is_looked_for_in_the_wrong_folder_is_pointed_to() {
    let rig = Rig::calling([read("[id].py"), edit("/elsewhere/[id].py", "a", "b")]);
    for result in rig.file("src/[id].py", "a").file("d.py", "a").results() {
        assert_has(result, r#"If you meant "src/[id].py", call "#);
    }
}

#[test]
fn what_the_user_saved_meanwhile_is_not_overwritten() {
    let gate = Gate::default();
    let overwrite = json!({"file_path": "a", "content": "lost"});
    let late = Reply::stream().waits(&gate).calls("write", overwrite).finish("tool_calls");
    let rig = Rig::calling([read("a"), late, read("a"), edit("a", "mine", "mine too")]);
    let running = rig.file("a", "same").spawn(&["run", "go"]);
    rig.model.request(1);
    let file = File::options().write(true).open(rig.workspace.join("a")).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    file.write_all_at(b"mine", 0).and_then(|()| file.set_modified(modified)).unwrap();
    gate.open();
    running.finish().succeeded();
    assert_eq!(codes(&rig), ["", "FS_STALE_VERSION", "", ""]);
    assert_eq!(rig.read("a"), "mine too");
}

#[test]
fn a_write_changes_nothing_but_the_content() {
    let changes = ["script", "link", "twin", "locked"].map(|path| [read(path), write(path, "new")]);
    let others = [write("dangling", "new"), write("folder", "new"), write("slash/", "new")];
    let rig = Rig::calling(changes.into_iter().flatten().chain(others));
    let at = |name| rig.workspace.join(name);
    for name in ["script", "target", "first", "locked", "folder/keep"] {
        rig.file(name, "old text");
    }
    fs::set_permissions(at("script"), Permissions::from_mode(0o751)).unwrap();
    fs::set_permissions(at("locked"), Permissions::from_mode(0o444)).unwrap();
    symlink("target", at("link")).and_then(|()| symlink("folder/made", at("dangling"))).unwrap();
    fs::hard_link(at("first"), at("twin")).unwrap();
    let inode = fs::metadata(at("script")).unwrap().ino();

    let results = rig.results();
    for name in ["script", "target", "first", "twin", "folder/made"] {
        assert_eq!(rig.read(name), "new", "{name}");
    }
    let script = fs::metadata(at("script")).unwrap();
    assert!(script.mode() & 0o777 == 0o751 && script.ino() != inode, "it is replaced in one step");
    assert!(at("link").is_symlink() && at("dangling").is_symlink());
    assert_has(&results[7], "is read-only");
    assert_eq!(rig.read("locked"), "old text");
    assert_eq!(codes(&rig)[9..], ["FS_NOT_REGULAR_FILE"; 2]);
    assert_eq!(fs::read_dir(&rig.workspace).unwrap().count(), 8, "no temp file is left");
}

#[test]
fn the_sandbox_holds_file_tools_too() {
    let rig = Rig::calling([write("../made", "x"), read("link"), edit("link", "kept", "lost")]);
    symlink("../outside", rig.file("../outside", "kept").workspace.join("link")).unwrap();
    let results = rig.results();
    assert_eq!(codes(&rig), ["FS_SANDBOX_DENIED", "", "FS_SANDBOX_DENIED"]);
    assert_has(&results[0], "[sandbox: file access denied under workspace-write mode");
    assert!(!rig.root.join("made").exists() && rig.read("../outside") == "kept");

    let rig = Rig::calling([write("made", "x")]);
    rig.run(&["run", "--sandbox", "read-only", "go"]).succeeded();
    assert_eq!(codes(&rig), ["FS_SANDBOX_DENIED"]);
}

#[test]
fn line_endings_and_the_bom_change_when_nothing_else_would() {
    for (before, change, after) in [
        ("a\r\nb\r\n", write("f", "a\nb\n"), "a\nb\n"),
        ("\u{feff}a\n", write("f", "a\n"), "a\n"),
        ("sh\r\nb\r\n", edit("f", "sh\r\n", "sh\n"), "sh\nb\r\n"),
        ("sh\nb\n", edit("f", "sh\n", "sh\r\n"), "sh\r\nb\n"),
        ("\u{feff}a\n", edit("f", "\u{feff}a", "a"), "a\n"),
    ] {
        let rig = Rig::calling([read("f"), change]);
        assert_has(&rig.file("f", before).results()[1], "Only the line endings or the BOM");
        assert_eq!(rig.read("f"), after);
    }
}

#[test]
fn an_edit_that_misses_only_by_its_indentation_is_told_so() {
    let edit =
        json!({"file_path": "a.py", "old_string": "def f():\n     return 1", "new_string": "x"});
    let rig = Rig::calling([
        Reply::call("read", json!({"file_path": "a.py"})),
        Reply::call("edit", edit),
    ]);
    let results = rig.file("a.py", "def f():\n    return 1\n").results();
    assert_has(&results[1], "2:     return 1\nOnly your indentation differs");
}
