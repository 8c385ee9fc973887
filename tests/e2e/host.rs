//! The host that outlives its terminal, and the commands that reach it.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use alacritty_terminal::term::TermMode;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Rig, Tui, assert_has, assert_lacks, wait_for};

pub fn hosts(rig: &Rig) -> Vec<Value> {
    serde_json::from_str(&rig.run(&["ps", "--json"]).succeeded().stdout).unwrap()
}

/// The one host, once `key` has that value.
#[track_caller]
pub fn host_with(rig: &Rig, key: &str, value: Value) -> Value {
    wait_for(&format!("{key} to be {value}"), || hosts(rig).iter().any(|it| it[key] == value));
    hosts(rig).remove(0)
}

pub fn escalation(command: &str) -> Reply {
    let wider = "danger-full-access";
    Reply::call("bash", json!({"command": command, "sandbox_permissions": wider}))
}

pub fn allow(tui: &mut Tui) -> &mut Tui {
    tui.wait_for("▸ 1 Allow once").keys("<enter>")
}

fn open(rig: &Rig, args: &[&str]) -> Tui {
    let mut tui = rig.tui(args, 80, 24);
    tui.wait_for("Standard");
    tui
}

fn detach(tui: &mut Tui) {
    assert_eq!(tui.keys("<ctrl+x>d").finish(), Some(0));
    assert_has(tui.text(), "To come back: dsh attach ");
    assert_restored(tui);
}

#[track_caller]
fn assert_restored(tui: &Tui) {
    assert!(tui.has_first_termios());
    assert_eq!(tui.modes(), TermMode::default());
}

fn files(rig: &Rig) -> Vec<PathBuf> {
    let machines = fs::read_dir(rig.home.join("hosts")).unwrap().flatten();
    machines.flat_map(|it| fs::read_dir(it.path()).unwrap()).map(|it| it.unwrap().path()).collect()
}

fn wait_until_nothing_is_left(rig: &Rig) {
    wait_for("every process to end", || rig.processes().is_empty());
    assert_eq!(files(rig), [] as [PathBuf; 0]);
}

#[test]
fn a_turn_and_a_draft_outlive_the_terminal_and_fit_the_next_one() {
    let gate = Gate::default();
    let rig = Rig::new([Reply::stream().says("One.\n\n").waits(&gate).says("Two.").finish("stop")]);
    let mut first = open(&rig, &["count"]);
    first.wait_for("One.").keys("half a thought").wait_for("half a thought").hang_up().finish();
    assert_eq!(host_with(&rig, "attached", json!(false))["busy"], json!(["a turn"]));
    gate.open();
    host_with(&rig, "busy", json!([]));

    let rig = rig.with_env("LANG", "C");
    let mut second = rig.tui(&["attach"], 50, 20);
    second.wait_for("half a thought").wait_until("a title", |it| it.signals().title.is_some());
    assert_has(second.text(), "One.\n\n  Two.");
    assert_has(second.text(), &format!("\n{}\n", "-".repeat(50)));
    assert!(second.text().is_ascii(), "{}", second.text());
    assert_eq!(second.keys("<ctrl+c><ctrl+d>").finish(), Some(0));
    assert_restored(&second);
    wait_until_nothing_is_left(&rig);
}

#[test]
fn an_approval_waits_and_the_notify_command_runs_only_while_detached() {
    let gate = Gate::default();
    let call = json!({"command": "touch ../made", "sandbox_permissions": "danger-full-access"});
    let rig = Rig::new([
        Reply::status(400, json!({"error": {"message": "refused"}})),
        Reply::stream().waits(&gate).calls("bash", call).finish("tool_calls"),
        Reply::stream().says("Made.").stalls(),
    ]);
    rig.settings("host: {notifyCommand: 'echo \"$DSH_EVENT $DSH_HOST\" >>../news'}");
    let mut first = open(&rig, &["go"]);
    first.wait_for("refused").wait_for("enter send").keys("again<enter>");
    rig.model.request(1);
    detach(&mut first);
    gate.open();
    let host = host_with(&rig, "busy", json!(["a turn that needs your answer"]));
    let id = host["id"].as_str().unwrap();
    let news = || fs::read_to_string(rig.root.join("news")).unwrap_or_default();
    wait_for("the news", || news().ends_with('\n'));
    assert_eq!(news(), format!("question {id}\n"));
    allow(&mut open(&rig, &["attach", &id[..3]])).wait_for("Made.");
    assert!(rig.root.join("made").exists());
}

#[test]
fn what_a_server_said_reaches_the_notify_command_as_text() {
    let gate = Gate::default();
    let error = json!({"error": {"message": "$(touch run) `touch run`", "code": 400}});
    let rig = Rig::new([Reply::stream().waits(&gate).data(error)]);
    rig.settings("host: {notifyCommand: 'echo \"$DSH_EVENT $DSH_MESSAGE\" >new; mv new news'}");
    let mut tui = open(&rig, &["go"]);
    rig.model.request(0);
    detach(&mut tui);
    gate.open();
    wait_for("the news", || rig.workspace.join("news").exists());
    assert_has(rig.read("news"), "failed dsh stopped: ");
    assert!(!rig.workspace.join("run").exists());
}

#[test]
fn an_editor_that_was_asked_for_as_the_link_fell_does_not_keep_the_keys() {
    let rig = Rig::calling([]).with_env("EDITOR", "true");
    let mut first = rig.open();
    first.turn("hi", "Done.");
    let lock = rig.lock_settings();
    first.keys("<f4>mock-2<enter>").shows("Saving").keys("<ctrl+g>").hang_up().finish();
    host_with(&rig, "attached", json!(false));
    drop(lock);
    wait_for("the save", || !rig.saved_settings().contains("model: mock-1"));
    open(&rig, &["attach"]).idle().keys("still heard").drafts("still heard");
}

#[test]
fn a_host_with_nothing_to_keep_goes_with_its_terminal() {
    let rig = Rig::new([]);
    open(&rig, &[]).hang_up().finish();
    wait_until_nothing_is_left(&rig);
    let mut tui = open(&rig, &[]);
    assert_eq!(tui.signal(Signal::INT).finish(), Some(130));
    wait_until_nothing_is_left(&rig);
}

#[test]
fn a_signal_to_the_client_leaves_the_turn_running_until_the_host_is_killed() {
    let rig = Rig::calling([Reply::bash("touch started; sleep 600")]);
    let mut tui = open(&rig, &["go"]);
    wait_for("the command", || rig.workspace.join("started").exists());
    assert_eq!(tui.signal(Signal::TERM).finish(), Some(143));
    assert_restored(&tui);
    let host = host_with(&rig, "attached", json!(false));
    assert_has(rig.run(&["ps"]).succeeded().stdout, "a turn");
    rig.run(&["kill", host["id"].as_str().unwrap()]).succeeded();
    assert_eq!(rig.logged("turn/end")[0]["reason"]["kind"], "aborted");
    wait_until_nothing_is_left(&rig);
}

#[test]
fn quitting_in_mid_turn_offers_to_detach() {
    let rig = Rig::new([Reply::stream().says("Thinking").stalls()]);
    let mut first = open(&rig, &["go"]);
    first.wait_for("Thinking").keys("<ctrl+d>").wait_for("Still busy with a turn");
    assert_eq!(first.keys("<enter>").finish(), Some(0));
    let mut second = open(&rig, &["attach"]);
    second.keys("<ctrl+d>").wait_for("Still busy").keys("<down><enter>");
    assert_eq!(second.finish(), Some(0));
    wait_until_nothing_is_left(&rig);
}

#[test]
fn an_attach_takes_over_from_a_stalled_client_which_learns_why() {
    let gate = Gate::default();
    let long = "A line that fills the buffers.\n\n".repeat(6000) + "The end.";
    let rig =
        Rig::new([Reply::stream().waits(&gate).delta(json!({"content": long})).finish("stop")]);
    // It is not waited on, so nothing reads its terminal.
    let mut stalled = open(&rig, &["go"]);
    rig.model.request(0);
    gate.open();
    host_with(&rig, "busy", json!([]));
    let mut second = open(&rig, &["attach"]);
    second.wait_for("The end.").keys("mine").wait_for("mine");
    assert_eq!(stalled.finish(), Some(0));
    assert_has(stalled.text(), "another terminal has attached");
    assert_restored(&stalled);
    assert_eq!(hosts(&rig)[0]["attached"], true);
}

#[test]
fn a_crashed_host_leaves_the_terminal_restored_and_the_command_to_resume() {
    let rig = Rig::new([Reply::text("Remember me.")]);
    let mut tui = open(&rig, &["go"]);
    tui.wait_for("Remember me.");
    let host = host_with(&rig, "busy", json!([]));
    let pid = Pid::from_raw(host["pid"].as_i64().unwrap() as i32).unwrap();
    kill_process(pid, Signal::KILL).unwrap();
    assert_eq!(tui.finish(), Some(1));
    assert_restored(&tui);
    let session = &host["session"].as_str().unwrap()[..13];
    assert_has(tui.text(), &format!("unexpectedly\ndsh: to go on: dsh --resume {session}"));
    wait_for("the host to end", || rig.processes().is_empty());
    assert_has(
        rig.run(&["ps"]).succeeded().stderr,
        &format!("dead; to go on: dsh --resume {session}"),
    );
    assert!(hosts(&rig).is_empty());
    wait_until_nothing_is_left(&rig);
    open(&rig, &["--resume", session]).wait_for("Remember me.");
}

#[test]
fn an_idle_host_exits_and_keeps_the_draft_in_the_history() {
    let rig = Rig::new([]);
    rig.settings("host: {idleMinutes: 0.001}");
    detach(open(&rig, &[]).keys("not sent"));
    wait_until_nothing_is_left(&rig);
    assert_has(rig.read(rig.home.join("history.jsonl")), "not sent");
}

#[test]
fn a_second_dsh_points_to_the_detached_one() {
    let rig = Rig::new([Reply::text("Here.")]);
    detach(open(&rig, &["go"]).wait_for("Here."));
    let host = hosts(&rig).remove(0);
    open(&rig, &[]).wait_for(&format!("dsh attach {}", host["id"].as_str().unwrap()));
    open(&rig, &["attach", &host["session"].as_str().unwrap()[..13]]).wait_for("Here.");
}

#[test]
fn resuming_a_live_session_attaches_unless_that_would_drop_a_prompt_or_a_flag() {
    let rig = Rig::new([Reply::text("Here.")]);
    detach(open(&rig, &["go"]).wait_for("Here."));
    let host = hosts(&rig).remove(0);
    let session = &host["session"].as_str().unwrap()[..13];
    for args in [&["-c", "more"][..], &["-c", "--sandbox", "read-only"]] {
        let mut refused = rig.tui(args, 300, 24);
        assert_eq!(refused.finish(), Some(1));
        assert_has(refused.text(), &format!("`dsh attach {session}`"));
    }
    for args in [&["-c"][..], &["-r", session]] {
        let mut tui = open(&rig, args);
        tui.wait_for("Here.");
        assert_eq!(host_with(&rig, "attached", json!(true))["id"], host["id"]);
        detach(&mut tui);
    }
}

#[test]
fn attach_takes_the_only_detached_host_from_any_folder() {
    let rig = Rig::new([Reply::text("First."), Reply::text("Second.")]);
    detach(open(&rig, &["one"]).wait_for("First."));
    let mut second = open(&rig, &["two"]);
    second.wait_for("Second.");
    open(&rig, &["attach", "--cwd", rig.root.to_str().unwrap()]).wait_for("First.");
}

#[test]
fn ps_names_the_task_and_follows_its_state() {
    let gate = Gate::default();
    let call = json!({"command": "true", "sandbox_permissions": "danger-full-access"});
    let rig = Rig::new([
        Reply::stream().waits(&gate).calls("bash", call).finish("tool_calls"),
        Reply::text("Fixed."),
        Reply::status(400, json!({"error": {"message": "refused"}})),
    ]);
    let git = std::process::Command::new("git")
        .args(["init", "--quiet", "--initial-branch=retry"])
        .current_dir(&rig.workspace)
        .status();
    assert!(git.unwrap().success());
    let mut tui = open(&rig, &[]);
    assert_eq!(host_with(&rig, "state", json!("idle"))["title"], Value::Null);
    tui.keys("fix the flaky retry<enter>");
    host_with(&rig, "state", json!("working"));
    gate.open();
    host_with(&rig, "state", json!("waiting"));
    allow(&mut tui).wait_for("Fixed.");
    let host = host_with(&rig, "state", json!("done"));
    assert_eq!(host["title"], "fix the flaky retry");
    assert_eq!(host["branch"], "retry");
    assert_eq!(host["machine"], *rustix::system::uname().nodename().to_string_lossy());
    assert_has(rig.run(&["ps"]).succeeded().stdout, "done   fix the flaky retry");
    tui.keys("again<enter>");
    host_with(&rig, "state", json!("failed"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_host_is_named_and_hides_no_other() {
    let rig = Rig::new([]);
    let _open = [open(&rig, &[]), open(&rig, &[])];
    let all = hosts(&rig);
    let pid = Pid::from_raw(all[0]["pid"].as_i64().unwrap() as i32).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    let stat = || fs::read_to_string(format!("/proc/{}/stat", all[0]["pid"])).unwrap();
    wait_for("it to stop", || stat().contains(") T "));
    let listed = rig.run(&["ps"]);
    kill_process(pid, Signal::CONT).unwrap();
    let listed = listed.failed(1, &["is stopped", &format!("kill -CONT {}", all[0]["pid"])]);
    assert_has(listed.stdout, all[1]["id"].as_str().unwrap());
}

#[test]
fn a_question_that_goes_unanswered_is_announced_even_while_attached() {
    let rig = Rig::calling([escalation("true")]);
    rig.settings("host: {notifyAfterSeconds: 0.05, notifyCommand: 'echo $DSH_EVENT >>../news'}");
    let mut tui = open(&rig, &["go"]);
    let news = || fs::read_to_string(rig.root.join("news")).unwrap_or_default();
    wait_for("the news", || news().ends_with('\n'));
    allow(&mut tui).wait_for("Done.");
    assert_eq!(news(), "question\n");
}

#[test]
fn commands_get_the_agent_of_the_latest_terminal() {
    let ask = || [Reply::bash("echo agent=$(cat $SSH_AUTH_SOCK)."), Reply::text("Asked.")];
    let rig = Rig::new([ask(), ask()].concat());
    detach(open(&rig, &["go"]).wait_for("agent=.").wait_for("Asked."));
    host_with(&rig, "busy", json!([]));
    let agent = rig.file("agent", "second").workspace.join("agent");
    let rig = rig.with_env("SSH_AUTH_SOCK", agent);
    open(&rig, &["attach"]).keys("again<enter>").wait_for("agent=second.");
}

#[test]
fn a_sandboxed_command_cannot_reach_the_host() {
    let rig = Rig::new([]);
    let mut tui = open(&rig, &[]);
    let host = hosts(&rig).remove(0);
    let (id, pid) = (host["id"].as_str().unwrap(), &host["pid"]);
    let dsh = env!("CARGO_BIN_EXE_dsh");
    let token = format!("find /proc/{pid}/fd -lname '*dsh-token*' -exec cat {{}} + | wc -c");
    let script = format!("{token}; {dsh} ps; {dsh} kill {id}; echo status $?");
    let outside = std::process::Command::new("sh").args(["-c", &token]).output().unwrap();
    assert_eq!(outside.stdout.trim_ascii(), b"32");

    rig.model.script([Reply::bash(&script), Reply::text("Done.")]);
    tui.keys("go<enter>").wait_for("Done.");
    let result = rig.model.last().tool_results().remove(0);
    assert!(result.lines().any(|line| line == "0") && result.contains("\nstatus 1\n"), "{result}");
    assert_eq!(result.matches("Permission denied (os error 13)").count(), 2, "{result}");

    // Minimal's shell has a terminal, which `attach` needs.
    let attach =
        Reply::call("bash", json!({"command": format!("{dsh} attach {id} </dev/tty >/dev/tty")}));
    rig.model.script([attach, Reply::text("Done.")]);
    rig.run(&["run", "--mode", "minimal", "go"]).succeeded();
    assert_has(rig.model.last().tool_results().remove(0), "Permission denied (os error 13)");
    tui.keys("still here").wait_for("still here");
}

#[test]
fn junk_and_other_versions_are_turned_away_and_disturb_nothing() {
    let rig = Rig::new([]);
    let mut tui = open(&rig, &[]);
    let socket = files(&rig).into_iter().find(|it| it.extension().unwrap() == "sock").unwrap();
    assert_eq!(socket.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let say = |bytes: &[u8]| {
        let (mut caller, mut answer) = (UnixStream::connect(&socket).unwrap(), String::new());
        let _ = caller.write_all(bytes).and_then(|()| caller.read_to_string(&mut answer));
        answer
    };
    let hello = |token: &str, purpose| {
        format!("{}\n", json!({"token": token, "version": "0.0.0", "purpose": purpose}))
    };
    for junk in [&[][..], b"\xff\n", &[b'x'; 100_000], hello("", "kill").as_bytes()] {
        assert_eq!(say(junk), "");
    }
    let open_files = fs::read_dir(format!("/proc/{}/fd", hosts(&rig)[0]["pid"])).unwrap();
    let is_token = |path: &PathBuf| {
        fs::read_link(path).is_ok_and(|it| it.to_string_lossy().contains("dsh-token"))
    };
    let token = open_files.map(|it| it.unwrap().path()).find(is_token).unwrap();
    let token = fs::read_to_string(token).unwrap();
    assert_has(say(hello(&token, "attach").as_bytes()), "this is 0.0.0; attach with that version");
    assert_has(say(hello(&token, "status").as_bytes()), r#""attached":true"#);
    tui.keys("still here").wait_for("still here");
}

#[test]
fn a_home_too_long_for_a_socket_path_still_has_hosts() {
    let rig = Rig::new([]);
    let home = rig.root.join("long".repeat(40));
    fs::rename(&rig.home, &home).unwrap();
    let rig = rig.with_env("DSH_HOME", home);
    detach(open(&rig, &[]).keys("kept"));
    open(&rig, &["attach"]).wait_for("kept");
}

#[test]
fn by_a_setting_or_without_a_socket_it_all_runs_in_one_process() {
    let (chosen, forced) = (Rig::new([]), Rig::new([]));
    chosen.settings("host: {enabled: false}");
    forced.home_file("hosts", "not a folder");
    for (rig, notice) in [(&chosen, "Standard"), (&forced, "will end with its terminal")] {
        let mut tui = open(rig, &[]);
        tui.wait_for(notice).keys("<ctrl+x>d").wait_for("runs in one process");
        assert!(hosts(rig).is_empty());
        assert_eq!(tui.keys("<ctrl+d>").finish(), Some(0));
    }
}

#[test]
fn a_failure_to_start_reads_the_same_with_a_host_and_without() {
    let rig = Rig::new([]);
    let [with, without] = ["", "host: {enabled: false}"].map(|settings| {
        let mut tui = rig.settings(settings).tui(&["--resume", "nothing"], 200, 24);
        assert_eq!(tui.finish(), Some(1));
        assert_restored(&tui);
        tui.text()
    });
    assert_has(&with, "dsh: no session under");
    assert_eq!(with, without);
    wait_until_nothing_is_left(&rig);
}

#[test]
fn a_host_that_is_not_there_is_named() {
    let rig = Rig::new([]);
    rig.run(&["attach"]).failed(1, &["no host is running"]);
    rig.run(&["kill", "abc"]).failed(1, &["`abc`", "dsh ps"]);
    rig.run(&["kill", "the", "server"]).failed(2, &["dsh kill ID", "dsh -- kill"]);
    assert_lacks(rig.run(&[]).failed(1, &["not a terminal"]).stderr, "host");
    assert!(!rig.home.join("hosts").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_whose_terminal_has_gone_sleeps() {
    let rig = Rig::new([Reply::stream().says("One.\n\n").stalls()]);
    open(&rig, &["count"]).wait_for("One.").hang_up().finish();
    let pid = host_with(&rig, "attached", json!(false))["pid"].clone();
    let ticks = || {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        Vec::from_iter(stat.split(' ').skip(13).take(2).map(str::to_owned))
    };
    wait_for("half a second with no use of the processor", || {
        let before = ticks();
        std::thread::sleep(std::time::Duration::from_millis(500));
        ticks() == before
    });
}
