//! What a rewind puts back, and what it spares.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{REWIND, after, everything, exists, numbers, project, script};
use crate::harness::{Gate, Reply, Rig, Tui, assert_has, assert_lacks, wait_for};
use crate::panes::changes::{commit, git};

/// Opens the preview of a rewind to before the newest turn.
#[track_caller]
fn preview(tui: &mut Tui) -> String {
    tui.keys(REWIND)
        .shows("newest first")
        .keys("<enter>")
        .shows("esc cancel")
        .shows("▸ 1 ")
        .screen()
}

#[test]
fn chat_and_files_go_back_and_git_is_not_touched() {
    let mess = "sed -i s/^2$/two/ a.txt; rm b.txt; mkdir -p new/deep; echo x >new/deep/c.txt";
    let rig = project([&["echo first >kept.txt"], &[mess, "chmod +x a.txt; ln -s a.txt link"]]);
    git(rig.file("staged.txt", "staged\n"), &["add", "staged.txt"]);
    rig.file("b.txt", "uncommitted\r\nwork").file("untracked é.txt", b"\xff\n");
    let mut tui = after(&rig, 1);
    let before = everything(&rig);
    tui.turn("task 2", "Done 2.");
    let screen = preview(&mut tui);
    insta::assert_snapshot!(screen[screen.find(" Rewind to before turn").unwrap()..].trim_end());
    assert!(exists(&rig, "link"), "a preview changes nothing");

    tui.picks("Chat and files").shows("Rewound the chat and 4 files").drafts("task 2");
    assert!(everything(&rig) == before);
    assert!(!exists(&rig, "new") && !exists(&rig, "link"));
    assert_eq!(fs::metadata(rig.workspace.join("a.txt")).unwrap().permissions().mode() & 0o111, 0);
    rig.model.script([Reply::text("Better.")]);
    tui.turn(" again", "Better.");
    assert_eq!(rig.prompts(5), ["task 1", "task 2 again"]);
    rig.model.last().assert_sendable();
}

#[test]
fn the_users_edits_stay_unless_they_ask_and_even_then_can_be_had_back() {
    let rig = project([&["sed -i s/^2$/two/ a.txt b.txt; echo new >c.txt"]]);
    let mut tui = after(&rig, 1);
    let clashing = numbers().replace("\n2\n", "\ndeux\n");
    rig.file("a.txt", rig.read("a.txt").replace("12", "mine")).file("b.txt", &clashing);
    rig.file("notes.txt", "mine\n");
    let screen = preview(&mut tui);
    insta::assert_snapshot!(screen[screen.find(" Rewind to before turn").unwrap()..].trim_end());
    tui.picks("Files only").shows("Rewound 2 files");
    assert_eq!(rig.read("a.txt"), numbers().replace("12", "mine"));
    assert_eq!((rig.read("b.txt"), rig.read("notes.txt")), (clashing, "mine\n".to_owned()));
    assert!(!exists(&rig, "c.txt"));

    let mine = everything(&rig);
    tui.keys(REWIND).shows("Undo the rewind").keys("<down><enter>");
    tui.picks("Files only, exactly").shows("Rewound 3 files");
    assert_eq!((rig.read("a.txt"), rig.read("b.txt")), (numbers(), numbers()));
    assert!(!exists(&rig, "notes.txt"));
    preview(&mut tui);
    tui.picks("Files only").shows("to before that rewind. /rewind");
    assert!(everything(&rig) == mine);

    rig.model.script([Reply::text("Noted.")]);
    tui.turn("next", "Noted.");
    assert_has(&rig.model.last().raw, "put files back to an earlier state: a.txt, c.txt");
}

#[test]
fn an_edit_made_while_the_model_thinks_is_the_users() {
    let gate = Gate::default();
    let second = Reply::stream().waits(&gate).calls("bash", json!({"command": "touch y"}));
    let rig = Rig::new([Reply::bash("touch x"), second.finish("tool_calls"), Reply::text("Done.")]);
    commit(rig.file("a.txt", "a\n"));
    let mut tui = rig.open_at(90, 40);
    tui.keys("go<enter>");
    rig.model.request(1);
    wait_for("the first step's checkpoint", || rig.logged("checkpoint/moved").len() == 1);
    rig.file("a.txt", "mine\n");
    gate.open();
    preview(tui.wait_for("Done.").idle());
    tui.picks("Chat and files").shows("Rewound the chat and 2 files");
    assert_eq!(rig.read("a.txt"), "mine\n");
    assert!(!exists(&rig, "x") && !exists(&rig, "y"));
}

#[test]
fn a_file_that_changes_under_the_preview_stops_the_rewind() {
    let rig = project([&["echo more >>a.txt; touch c.txt"]]);
    let mut tui = after(&rig, 1);
    preview(&mut tui);
    rig.file("a.txt", "typed meanwhile\n");
    tui.picks("Files only").shows("a.txt has changed since the preview");
    assert_eq!(rig.read("a.txt"), "typed meanwhile\n");
    assert!(exists(&rig, "c.txt"));
}

#[test]
fn what_no_checkpoint_holds_is_never_deleted_or_overwritten() {
    let rig = project([&[": >.gitignore; echo x >>big.bin; seq 900 >big2.bin"]]);
    rig.settings("changes: {maxFileBytes: 1000}");
    rig.file(".gitignore", ".env\n").file(".env", "SECRET=1\n").file("big.bin", "b".repeat(2000));
    let mut tui = after(&rig, 1);
    assert_eq!(preview(&mut tui).matches("no checkpoint has a copy").count(), 2);
    tui.picks("Chat and files").shows("Rewound the chat and 1 file");
    assert_eq!((rig.read(".gitignore"), rig.read(".env")), (".env\n".into(), "SECRET=1\n".into()));
    assert_eq!(rig.read("big.bin"), "b".repeat(2000) + "x\n");
    assert!(exists(&rig, "big2.bin"));
}

#[test]
fn any_step_can_be_gone_back_to() {
    let rig = project([&["touch one", "touch two", "touch three"]]);
    let mut tui = after(&rig, 1);
    tui.keys(REWIND).shows("A step within a turn").keys("<down><enter>").shows("turn 1, step 4");
    tui.keys("two<enter>").shows("Rewind to before step 2 of turn 1").picks("Chat and files");
    tui.shows("Rewound the chat and 2 files");
    assert_eq!(["one", "two", "three"].map(|name| exists(&rig, name)), [true, false, false]);
    rig.model.script([Reply::text("Fine.")]);
    tui.turn("go on", "Fine.");
    let request = rig.model.last();
    request.assert_sendable();
    assert_has(&request.raw, "touch one");
    assert_lacks(&request.raw, "touch two");
}

#[test]
fn a_headless_run_outside_git_is_rewound_after_a_resume() {
    let rig = Rig::new(script([&["echo broken >a.txt", "rm dos.txt"]]));
    rig.file("a.txt", "fine\n").file("dos.txt", "\u{feff}a\r\nb\r\n");
    rig.file(".gitattributes", "* text=auto\n");
    let before = everything(&rig);
    rig.run(&["run", "task 1"]).succeeded();
    let mut tui = rig.tui(&["--continue", "--sandbox", "read-only"], 90, 40);
    preview(tui.idle());
    tui.picks("Chat and files").shows("Rewound the chat and 2 files").drafts("task 1");
    assert!(everything(&rig) == before);
}

#[test]
fn without_its_checkpoints_a_session_says_so_and_still_rewinds_its_chat() {
    let rig = project([&["touch c.txt; echo theirs >a.txt"]]);
    rig.file("a.txt", "in no commit\n").run(&["run", "task 1"]).succeeded();
    fs::remove_dir_all(rig.home.join("checkpoints")).unwrap();
    let mut tui = rig.tui(&["--continue"], 90, 40);
    let screen = preview(tui.idle());
    assert_has(&screen, "The files cannot be changed: the checkpoint is no longer");
    assert_lacks(&screen, "Files only");
    tui.picks("Chat only").shows("The files keep their later changes");
    assert!(exists(&rig, "c.txt"));
}

#[test]
fn a_lone_escape_swallows_no_key() {
    let rig = project([&[]]);
    after(&rig, 1).keys("<esc>").shows("again to rewind").keys("abc").drafts("abc");
}

#[test]
fn a_file_can_be_left_out_in_the_preview() {
    let rig = project([&["echo one >a.txt; echo two >b.txt"]]);
    let mut tui = after(&rig, 1);
    preview(&mut tui);
    tui.picks("Choose the files")
        .shows("Files to change")
        .keys(" <enter>")
        .shows("you left it out");
    tui.picks("Files only").shows("Rewound 1 file");
    assert_eq!((rig.read("a.txt"), rig.read("b.txt")), ("one\n".to_owned(), numbers()));
}

#[test]
fn an_edit_made_while_an_approval_waits_is_the_users() {
    let both = Reply::stream().calls("bash", json!({"command": "touch x"})).calls(
        "bash",
        json!({"command": "touch y", "sandbox_permissions": "danger-full-access", "justification": "To try"}),
    );
    let rig = Rig::calling([both.finish("tool_calls")]);
    let mut tui = rig.file("a.txt", "a\n").open_at(90, 40);
    tui.keys("go<enter>").asks("Allow bash?");
    wait_for("the first call's checkpoint", || rig.logged("checkpoint/moved").len() == 1);
    rig.file("a.txt", "mine\n");
    preview(tui.keys("1").wait_for("Done.").idle());
    tui.picks("Files only").shows("Rewound 2 files");
    assert_eq!(rig.read("a.txt"), "mine\n");
}
