//! What people who come from other agents, or with other keyboards, try first.

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};
use crate::panes::changes::{commit, git};

#[test]
fn the_footer_follows_the_branch_and_gives_way_first() {
    let rig = Rig::new([]);
    commit(rig.settings("tui-folder: {}"));
    git(&rig, &["switch", "-qc", "topic"]);
    let mut tui = rig.open();
    tui.shows("work ⎇ topic").keys("!git switch -qc other<enter>").shows("work ⎇ other");
    tui.resize(50, 24).wait_until("the branch to go", |tui| !tui.screen().contains('⎇'));
    tui.shows("Standard · Workspace Write · mock-1");
}

#[test]
fn shift_tab_plans_first_and_then_returns_to_the_same_mode() {
    let write = || Reply::call("write", json!({"file_path": "a.txt", "content": "a"}));
    let rig = Rig::new([write(), Reply::text("Refused."), write(), Reply::text("Written.")]);
    let mut tui = rig.open();
    tui.keys("<shift+tab>").shows("Standard · Plan").turn("go", "Refused.");
    assert!(!rig.workspace.join("a.txt").exists());
    tui.keys("<shift+tab>").turn("again", "Written.").shows("Standard · Workspace Write");
    assert_eq!(rig.read("a.txt"), "a");
}

#[test]
fn other_agents_commands_lead_somewhere() {
    let rig = Rig::saying(["Hello."]);
    rig.file(".dsh/skills/ship/SKILL.md", "---\ndescription: Ships it\n---\nShip.");
    let hooks =
        json!({"hooks": {"PreCompact": [{"hooks": [{"type": "command", "command": "echo hi"}]}]}});
    rig.file("../home/.claude/settings.json", hooks.to_string());
    let mut tui = rig.open_at(100, 40);
    tui.turn("hi", "Hello.").turn("/rename Mine", "Title: Mine").turn("/usage", "steps");
    tui.turn("/skills", "/ship  .dsh/skills/ship/SKILL.md  Ships it");
    tui.turn("/hooks", "PreCompact  echo hi  ~/.claude/settings.json");
    tui.keys("/undo<enter>").shows("Rewind to before").keys("<esc>").idle();
    tui.turn("/unod ", "did you mean /rewind?");
}

#[test]
fn memory_opens_an_instruction_file() {
    let rig = Rig::saying(["Hello."]).with_env("EDITOR", r#"f() { echo Be brief. >>"$2"; }; f"#);
    let mut tui = rig.file("CLAUDE.md", "Old.\n").open();
    tui.keys("/memory<enter>").shows("CLAUDE.md").keys("<enter>");
    tui.wait_until("the edit", |_| rig.read("CLAUDE.md") == "Old.\nBe brief.\n");
}

#[test]
fn an_added_folder_can_be_written() {
    let touch = || Reply::bash("touch ../library/made");
    let rig = Rig::new([touch(), Reply::text("Denied."), touch(), Reply::text("Made.")]);
    let mut tui = rig.file("../library/old", "").open();
    tui.turn("go", "Denied.").turn("/add-dir ../nowhere", "there is no folder");
    assert!(!rig.root.join("library/made").exists());
    tui.turn("/add-dir ../library", "addDirs").turn("again", "Made.");
    assert!(rig.root.join("library/made").exists());
}

#[test]
fn a_saved_rule_is_seen_and_removed() {
    let rig = Rig::calling([Reply::bash("touch made")]);
    let here = rig.workspace.display();
    rig.settings(&format!(
        "approval-rules:\n  ask: [{{tool: write}}]\n  workspaces:\n    {here}:\n      deny: [{{command: touch}}, {{path: .env}}]"
    ));
    let mut tui = rig.open();
    tui.keys("/permissions<enter>").shows("touch ...").shows("everywhere");
    tui.keys("3").shows("Remove the rule").keys("<enter>").shows("Removed the rule: deny touch");
    tui.shows("everywhere").keys("<esc>").idle().turn("go", "Done.");
    assert!(rig.workspace.join("made").exists());
    assert_lacks(rig.saved_settings(), "touch");
    assert_has(rig.saved_settings(), ".env");
}

#[test]
fn a_backslash_before_enter_makes_a_new_line() {
    let rig = Rig::saying(["Hello."]);
    rig.open().keys("one\\<enter>two").drafts("one\ntwo").turn("", "Hello.");
    assert_eq!(rig.prompts(0), ["one\ntwo"]);
}

#[test]
fn git_commit_gets_a_terminal_for_its_editor() {
    let editor = r#"f() { echo Subject?; read typed; echo "$typed" >"$1"; }; f"#;
    let rig = Rig::saying(["Seen."]).with_env("EDITOR", editor);
    commit(&rig);
    git(&rig, &["config", "user.name", "Ada"]);
    git(&rig, &["config", "user.email", "ada@example.com"]);
    let mut tui = rig.file("a.txt", "a\n").open();
    tui.keys("!git add . && git commit<enter>").shows("Subject?").keys("My subject<enter>");
    tui.idle().shows("1 file changed").turn("so", "Seen.");
    assert_has(rig.model.last().contents("user").concat(), "] My subject");
}

#[test]
fn page_up_reaches_what_a_terminal_with_no_scrollback_has_lost() {
    let rig = Rig::saying(["Hello."]);
    rig.open().turn("hi", "Hello.").keys("<pageup>").shows("Transcript");
}

#[test]
fn shortcuts_work_under_another_layout_and_its_letters_are_still_typed() {
    let rig = Rig::new([]);
    let mut tui = rig.open();
    tui.keys("черновик")
        .drafts("черновик")
        .send("\x1b[27;5;1089~")
        .shows(super::driver::EMPTY_DRAFT);
    tui.keys("<ctrl+x>п").shows("No changes in this session").keys("й").idle();
    tui.turn("、status", "Sandbox");
}

#[test]
fn the_first_run_starts_on_the_provider_whose_key_is_set() {
    let rig = Rig::new([]).with_env("HF_TOKEN", "made-up").with_env("MISTRAL_API_KEY", "made-up");
    rig.home_file("settings.yaml", "");
    rig.tui(&[], 80, 24).shows("Welcome").shows("▸ mistral");
}
