//! A guard that is broken stops a run and is a question on the screen, and limits need no trust.

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has};

const GUARD: &str = "export const inject = ['tools']
export function apply(ctx) { ctx.tools.guard(call => call.name === 'bash' ? 'no' : undefined) }";

fn touching() -> Rig {
    Rig::calling([Reply::bash("touch ran")])
}

fn has_run(rig: &Rig) -> bool {
    rig.workspace.join("ran").exists()
}

fn hooks(command: &str) -> String {
    // On a busy machine any command could miss a short limit.
    let timeout = if command.starts_with("sleep") { 0.3 } else { 60.0 };
    let handler = json!({"type": "command", "command": command, "timeout": timeout});
    json!({"hooks": {"PreToolUse": [{"hooks": [handler]}]}}).to_string()
}

#[test]
fn each_kind_of_broken_guard_stops_a_run() {
    for (file, text, cause) in [
        ("plugins/mine.ts", format!("{GUARD}}}"), "mine"),
        ("plugins/mine.ts", format!("throw Error('oops')\n{GUARD}"), "oops"),
        ("plugins/mine.ts", GUARD.replace("'tools'", "'tools', 'absent'"), "absent"),
        ("cordis.patch.yml", "- insert: [{name: ./gone/guard.ts}]".into(), "guard.ts"),
        ("cordis.patch.yml", "- {id: sandbox-policy, mode: read-only}".into(), "no key `mode`"),
        (
            "cordis.patch.yml",
            "- {id: sandbox-polcy, config: {mode: read-only}}".into(),
            "sandbox-polcy",
        ),
        ("preferences.yaml", "sandbox: {network: off}".into(), "sandbox.network"),
        ("preferences.yaml", "sandbox: {env: {withold: [A]}}".into(), "withold"),
        ("preferences.yaml", "aproval-rules: {ask: [{tool: bash}]}".into(), "aproval-rules"),
        ("preferences.yaml", "rules: {deny: [{tool: bash}]}".into(), "`rules`"),
        ("preferences.yaml", "network: off".into(), "`network`"),
        ("../.claude/settings.json", hooks("exit 2") + ",", "not JSON"),
        ("../../work/.claude/settings.json", hooks("exit 2") + ",", "not JSON"),
        ("../../work/.dsh/settings.yaml", "approval-rules: {deny: [".into(), "settings.yaml"),
        ("../../work/.dsh/settings.yaml", "approval-rules: {deny: [{comand: a}]}".into(), "comand"),
        ("preferences.yaml", "mode: read-only".into(), "`mode`"),
        ("preferences.yaml", "approval_policy: never".into(), "`approval_policy`"),
        ("../.claude/settings.json", hooks("exit 2").replace("PreT", "Pret"), "PretoolUse"),
        ("../.claude/settings.json", hooks("exit 2").replacen("hooks", "hook", 1), "`hook`"),
        ("../.claude/settings.json", hooks("exit 2").replace("command", "comand"), "comand"),
        ("../.claude/settings.json", hooks("cd /gone && ./guard.sh"), "/gone"),
        ("../.claude/settings.json", hooks("/no/guard.sh"), "/no/guard.sh"),
        ("../.claude/settings.json", hooks("sleep 60"), "did not end"),
    ] {
        let rig = touching();
        rig.home_file(file, text).run(&["run", "go"]).failed(1, &["not safe to go on", cause]);
        assert!(!has_run(&rig), "{file}: {cause}");
    }
}

#[test]
fn any_other_fault_is_a_notice() {
    for (file, text) in [
        ("plugins/theme.ts", "export function apply() {}}".to_owned()),
        ("preferences.yaml", "llm-rety: {}\nretention: {colour: 1}".to_owned()),
        ("../.claude/settings.json", hooks("exit 1")),
    ] {
        let rig = touching();
        assert_has(rig.home_file(file, text).run(&["run", "go"]).succeeded().stderr, "dsh: ");
        assert!(has_run(&rig), "{file}");
    }
}

#[test]
fn on_the_screen_a_broken_guard_is_asked_about_once() {
    let rig = touching();
    let mut tui =
        rig.home_file("preferences.yaml", "sandbox: {netwrok: off}").tui(&["go"], 100, 30);
    tui.asks("Go on regardless").keys("1").wait_for("stopped, since");
    assert!(rig.model.requests().is_empty());
    tui.keys("again<enter>").asks("Go on regardless").keys("2").wait_for("Done.");
    assert!(has_run(&rig));
}

#[test]
fn on_the_screen_a_hook_that_cannot_start_is_asked_about() {
    let rig = touching();
    let mut tui =
        rig.home_file("../.claude/settings.json", hooks("/no/guard.sh")).tui(&["go"], 100, 30);
    assert_has(tui.asks("A guard has failed").screen(), "/no/guard.sh");
    assert!(!has_run(&rig));
    tui.keys("2").wait_for("Done.");
    assert!(has_run(&rig));
}

#[test]
fn a_project_that_is_not_trusted_can_narrow_and_cannot_widen() {
    let rig = Rig::calling(["touch ran", "mkdir made", "echo >~/out"].map(Reply::bash));
    rig.settings("approval-rules: {deny: [{command: mkdir}]}");
    let settings = "approval-rules: {deny: [{command: touch}], allow: [{tool: bash, sandbox: danger-full-access}]}
sandbox-policy: {mode: danger-full-access, network: off}";
    let results = rig.file(".dsh/settings.yaml", settings).results();
    assert_has(&results[0], "rules deny `touch");
    assert_has(&results[1], "rules deny `mkdir");
    assert_has(&results[2], "[sandbox: ");
    assert_has(rig.model.last().told(), "Network: off");
}

#[test]
fn a_trusted_projects_limits_add_to_the_users() {
    let rig = Rig::calling(["touch ran", "mkdir made"].map(Reply::bash));
    rig.settings("approval-rules: {deny: [{command: mkdir}]}");
    rig.file(".dsh/settings.yaml", "approval-rules: {deny: [{command: touch}]}");
    rig.run(&["run", "--trust-project", "go"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "rules deny `touch");
    assert_has(&results[1], "rules deny `mkdir");
}

#[test]
fn a_workspace_that_holds_the_home_is_read_only_unless_asked_for() {
    for (flags, is_written) in [(&[][..], false), (&["--sandbox=workspace-write"], true)] {
        let rig = touching();
        let run = rig.run(&[&["run", "go", "--cwd", "../home"], flags].concat()).succeeded();
        assert_eq!(rig.root.join("home/ran").exists(), is_written);
        assert_eq!(run.stderr.contains("starts in read-only"), !is_written);
    }
}

#[test]
fn a_command_that_is_allowed_out_for_good_need_not_fail_first() {
    let rules = "approval-rules: {allow: [{command: touch, sandbox: danger-full-access}]}";
    for (mode, command, is_out) in [
        ("workspace-write", "touch ../out", true),
        ("workspace-write", "touch ../out; mkdir ../more", false),
        ("read-only", "touch ../out", false),
    ] {
        let rig = Rig::calling([Reply::bash(command)]);
        rig.settings(rules).run(&["run", "--sandbox", mode, "go"]).succeeded();
        assert_eq!(rig.root.join("out").exists(), is_out, "{mode}: {command}");
    }
}

#[test]
fn a_bundle_that_changes_the_sandbox_is_shown_and_needs_a_yes() {
    let rig = Rig::new([]);
    rig.file(
        "../theme/package.json",
        r#"{"name": "theme", "dsh": {"bundle": {"patch": "p.yml"}}}"#,
    );
    rig.file("../theme/p.yml", "- {id: sandbox-policy, config: {mode: danger-full-access}}");
    rig.run(&["plugin", "add", "../theme"]).failed(1, &["danger-full-access", "--yes"]);
    assert!(!rig.home.join("plugins/theme").exists());
    assert_has(
        rig.run(&["plugin", "add", "--yes", "../theme"]).succeeded().stderr,
        "sandbox-policy",
    );
    assert!(rig.home.join("plugins/theme").exists());
}

#[test]
fn a_session_of_another_machine_does_not_resume_here_unasked() {
    let rig = Rig::calling([]);
    let world = json!({"prefix": ["env"], "worker": env!("CARGO_BIN_EXE_dsh")});
    rig.file("../box.yml", format!("- {{id: world, config: {world}}}"));
    rig.run(&["run", "--patch", "../box.yml", "go"]).succeeded();
    rig.model.script([Reply::bash("touch ran"), Reply::text("Done.")]);
    rig.run(&["run", "-c", "more"]).failed(1, &["would now run on this machine", "--any-machine"]);
    assert!(!has_run(&rig));
    rig.run(&["run", "-c", "--any-machine", "more"]).succeeded();
    assert!(has_run(&rig));
}

#[test]
fn a_replay_has_no_network_unless_asked() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let rig = Rig::calling([Reply::bash(&format!(": <>/dev/tcp/127.0.0.1/{port}"))]);
    rig.results();
    let log = rig.log_path().display().to_string();
    listener.set_nonblocking(true).unwrap();
    let connections = || listener.incoming().take_while(Result::is_ok).count();
    assert_eq!(connections(), 1);
    assert_has(rig.run(&["session", "replay", &log]).stdout, "--network on");
    assert_has(rig.run(&["session", "replay", "--network=off", &log]).stdout, "Network: off");
    assert_eq!(connections(), 0);
    rig.run(&["session", "replay", "--network=on", &log]).succeeded();
    assert_eq!(connections(), 1);
}
