//! The moments around a question, a summary, a patch and a failure.

use serde_json::{Value, json};

use super::hook;
use crate::compaction::{is_for_a_summary, printing};
use crate::harness::{Reply, Rig, assert_has};

const HEAR: &str = "cat >>heard";

fn together(settings: impl IntoIterator<Item = Value>) -> Value {
    let moments = settings.into_iter().flat_map(|it| it["hooks"].as_object().cloned().unwrap());
    json!({"hooks": Value::from_iter(moments)})
}

fn field_of_each(rig: &Rig, field: &str) -> Vec<Value> {
    rig.heard().iter().map(|heard| heard[field].clone()).collect()
}

/// Three results that are too short to prune, and together pass the threshold.
fn filling(then: impl IntoIterator<Item = Reply>) -> Rig {
    let rig =
        Rig::new(['A', 'B', 'C'].map(|letter| printing(letter, 8000)).into_iter().chain(then));
    rig.settings("      defaultContextWindow: 7500");
    rig
}

#[test]
fn a_hook_can_refuse_a_question_and_cannot_agree_to_one() {
    let wider = |command| {
        Reply::call(
            "bash",
            json!({"command": command, "sandbox_permissions": "danger-full-access"}),
        )
    };
    let answer = |decision| json!({"hookSpecificOutput": {"decision": decision}});
    let command = format!(
        "if grep -q first; then echo '{}'; else echo '{}'; fi",
        answer(json!({"behavior": "deny", "message": "not today"})),
        answer(json!({"behavior": "allow"}))
    );
    let rig = Rig::calling([wider("touch first"), wider("touch second")]);
    let results = rig.claude_settings(hook("PermissionRequest", "Bash", &command)).results();
    assert_has(&results[0], "not today");
    assert_has(&results[1], "nobody is there");
}

#[test]
fn a_summary_is_announced_and_what_a_session_starts_with_is_given_again_at_once() {
    let rig = filling([Reply::text("Goal: go on."), Reply::text("Done.")]);
    let start = hook("SessionStart", "compact", "echo the branch is main");
    rig.claude_settings(together([
        hook("PreCompact", "auto", HEAR),
        hook("PostCompact", "", HEAR),
        start,
    ]));
    rig.results();
    assert_eq!(field_of_each(&rig, "hook_event_name"), ["PreCompact", "PostCompact"]);
    assert_eq!(rig.heard()[1]["compact_summary"], "Goal: go on.");
    assert_has(rig.model.last().told(), "the branch is main");
    let id = rig.log_path().file_stem().unwrap().to_str().unwrap().to_owned();
    rig.run(&["session", "verify", &id]).succeeded();
}

#[test]
fn what_a_session_starts_with_is_given_again_if_it_was_left_right_after_a_summary() {
    let long = Reply::text(&format!("{}The end.", "word ".repeat(4000)));
    let rig = Rig::new([long, Reply::text("Goal: go on.")]);
    rig.claude_settings(hook("SessionStart", "compact", "echo the branch is main"));
    let mut tui = rig.open();
    tui.turn("talk", "The end.").keys("/compact<enter>").shows("messages summarised");
    tui.idle().quit();
    for _ in 0..2 {
        rig.model.script([Reply::text("Done.")]);
        rig.run(&["run", "-c", "go on"]).succeeded();
        assert_eq!(rig.model.last().raw.matches("the branch is main").count(), 1);
    }
}

#[test]
fn a_hook_can_forbid_a_summary() {
    let rig = filling([Reply::text("Done.")]);
    rig.claude_settings(hook("PreCompact", "", "echo keep it all >&2; exit 2")).results();
    assert!(!rig.model.requests().iter().any(is_for_a_summary));
    assert_eq!(rig.logged("compaction/end")[0]["error"], "a hook blocked the summary: keep it all");
}

#[test]
fn codexs_hook_hears_of_a_patch_once_and_claude_codes_of_each_file_once() {
    let patch = "*** Begin Patch\n*** Add File: new\n+a\n*** Delete File: old\n*** End Patch";
    let hearing = |path: &str, moment: &str| {
        let rig = Rig::calling([Reply::call("apply_patch", json!({ "patch": patch }))]);
        rig.home_file(path, hook(moment, "Edit|Write|apply_patch", HEAR).to_string());
        rig.file("old", "").results();
        assert!(rig.has_file("new") && !rig.has_file("old"));
        field_of_each(&rig, "tool_input")
    };
    for moment in ["PreToolUse", "PostToolUse"] {
        assert_eq!(hearing("../.codex/hooks.json", moment), [json!({ "command": patch })]);
    }
    let inputs = hearing("../.claude/settings.json", "PreToolUse");
    let names = inputs.iter().map(|input| input["file_path"].as_str()?.rsplit('/').next());
    assert_eq!(Vec::from_iter(names), [Some("old"), Some("new")]);
}

#[test]
fn a_batch_and_a_failure_are_heard_and_the_transcript_is_in_claude_codes_form() {
    let both = Reply::stream()
        .calls("bash", json!({"command": "echo a"}))
        .calls("glob", json!({"pattern": "*"}));
    let rig = Rig::new([both.finish("tool_calls"), Reply::status(401, "{}")]);
    let copying =
        r#"cp "$(tee -a heard | sed -E 's/.*"transcript_path":"([^"]*)".*/\1/')" transcript"#;
    let failure = hook("StopFailure", "authentication_failed", HEAR);
    rig.claude_settings(together([hook("PostToolBatch", "", copying), failure]));
    rig.run(&["run", "go"]).failed(1, &[]);
    assert_eq!(field_of_each(&rig, "hook_event_name"), ["PostToolBatch", "StopFailure"]);
    assert_eq!(rig.heard()[0]["tool_calls"].as_array().unwrap().len(), 2);
    assert_has(rig.read("transcript"), r#""message":{"role":"user","content":"go"}"#);
    assert_has(rig.read("transcript"), r#""name":"Bash","input":{"command":"echo a"}"#);
}
