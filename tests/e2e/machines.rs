//! Tasks on other machines. Unless a test needs sshd, the other machine is a second home behind `sh`.

use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{
    Gate, Reply, Rig, Running, Speed, Sshd, Tui, assert_has, assert_lacks, wait_for,
};
use crate::host::{host_with, hosts};

/// The user's own machine, whose settings call `far` "box".
pub fn laptop_with(mut machine: Value, far: &Rig) -> Rig {
    machine["workspace"] = json!(far.workspace);
    let mut laptop = Rig::new([]);
    laptop.env.remove("MOCK_KEY");
    laptop.settings(&format!("host: {}", json!({"machines": {"box": machine}})));
    laptop
}

/// Its link is down while `far` has a file `down`.
pub fn through_sh(far: &Rig) -> Value {
    let script = format!(
        "cd '{}'; if [ -e down ]; then echo no route to box >&2; exit 255; fi; echo $$ >link; \
         exec env -i \"$@\"",
        far.root.display()
    );
    let variables = far.env.iter().map(|(name, value)| format!("{name}={}", value.display()));
    let start = ["sh".to_owned(), "-c".to_owned(), script, "-".to_owned()];
    let prefix = Vec::from_iter(start.into_iter().chain(variables));
    json!({"prefix": prefix, "worker": env!("CARGO_BIN_EXE_dsh")})
}

/// The far machine's key is in its profile, which a command that ssh runs would not read.
pub fn through_ssh(far: &Rig, sshd: &Sshd) -> Value {
    let exports =
        far.env.iter().map(|(name, value)| format!("export {name}='{}'\n", value.display()));
    far.file(
        far.root.join("home/.profile"),
        format!("echo Welcome\n{}", String::from_iter(exports)),
    );
    sshd.world()
}

fn cut(far: &Rig) {
    far.file(far.root.join("down"), "");
    let pid = far.read(far.root.join("link")).trim().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
}

fn restore(far: &Rig) {
    fs::remove_file(far.root.join("down")).unwrap();
}

fn open(laptop: &Rig, args: &[&str]) -> Tui {
    let mut tui = laptop.tui(&[&["--ssh", "box"], args].concat(), 120, 30);
    tui.wait_for("Standard");
    tui
}

#[test]
fn a_far_task_is_shown_here_and_its_log_stays_there() {
    let far = Rig::calling([Reply::bash("touch made")]);
    let laptop = laptop_with(through_sh(&far), &far);
    let mut tui = open(&laptop, &["make it"]);
    assert_eq!(tui.wait_for("Done.").keys("<ctrl+x>d").finish(), Some(0));
    let id = hosts(&far)[0]["id"].as_str().unwrap().to_owned();
    assert_has(tui.text(), &format!("To come back: dsh --ssh box attach {id}"));
    assert!(tui.has_first_termios());
    assert!(far.workspace.join("made").exists());
    assert_eq!((far.log_paths().len(), laptop.log_paths().len()), (1, 0));

    for args in [&["attach", &id][..], &["-c"]] {
        let mut again = open(&laptop, args);
        assert_eq!(again.wait_for("Done.").keys("<ctrl+x>d").finish(), Some(0));
        assert_eq!(hosts(&far).len(), 1);
    }
    open(&laptop, &["attach"]).idle().quit();
    wait_for("every process to end", || far.processes().is_empty());
}

#[test]
fn commands_with_no_screen_run_there_with_their_streams_and_status() {
    let far = Rig::saying(["Read.", "Later."]);
    let laptop = laptop_with(through_sh(&far), &far);
    let task = "say $(touch x) `touch x` 'a  b' \"c\"";
    let mut command = laptop.command(&["--ssh", "box", "run", task]);
    let (piped, mut feed) = std::io::pipe().unwrap();
    feed.write_all(b"piped words").unwrap();
    drop(feed);
    command.stdin(Stdio::from(piped));
    assert_eq!(Running::start(command).finish().succeeded().stdout, "Read.\n");
    assert!(far.prompts(0).contains(&task.to_owned()));
    assert_has(far.model.last().told(), "piped words");

    let id = laptop.run(&["--detach", "--ssh=box", "more"]).succeeded().stdout;
    assert_eq!(laptop.run(&["--ssh", "box", "wait", id.trim()]).succeeded().stdout, "Later.\n");
    let mut listed = laptop.tui(&["--ssh", "box", "ps"], 200, 24);
    assert_eq!(listed.finish(), Some(0));
    assert_has(listed.text(), id.trim());
    laptop.run(&["--ssh", "box", "--nope"]).failed(2, &["--nope"]);
}

#[test]
fn what_is_typed_while_the_link_is_down_arrives_once() {
    let gate = Gate::default();
    let far = Rig::new([
        Reply::stream().says("Before.\n\n").waits(&gate).says("After.").finish("stop"),
        Reply::text("Second."),
    ]);
    let laptop = laptop_with(through_sh(&far), &far);
    let mut tui = open(&laptop, &["go"]);
    tui.wait_for("Before.").keys("typed before, ").wait_for("typed before,");
    cut(&far);
    tui.wait_for("Reconnecting to box").wait_for("no route to box");
    gate.open();
    host_with(&far, "state", json!("done"));
    tui.keys("and during<enter>").resize(70, 20);
    restore(&far);
    tui.wait_for("Second.").idle();
    assert_eq!(far.prompts(1), ["go", "typed before, and during"]);
    assert_lacks(tui.screen(), "Reconnecting");
    assert_has(tui.screen(), &format!("\n{}\n", "─".repeat(70)));
    tui.quit();
}

#[test]
fn a_host_that_ended_during_an_outage_is_resumed_and_keys_only_fill_its_draft() {
    let far = Rig::saying(["First.", "Second."]);
    let laptop = laptop_with(through_sh(&far), &far);
    let mut tui = open(&laptop, &["go"]);
    tui.wait_for("First.").idle();
    cut(&far);
    tui.wait_for("Reconnecting to box").keys("next thing<enter>");
    far.run(&["kill", hosts(&far)[0]["id"].as_str().unwrap()]).succeeded();
    restore(&far);
    tui.drafts("next thing").keys(" too<enter>").wait_for("Second.");
    assert_eq!(far.prompts(1), ["go", "next thing too"]);
    tui.idle().keys("<ctrl+x>d").finish();
    assert_has(tui.text(), hosts(&far)[0]["id"].as_str().unwrap());
}

#[test]
fn coming_back_takes_the_screen_from_nobody_and_an_outage_can_be_left() {
    let far = Rig::saying(["First."]);
    let laptop = laptop_with(through_sh(&far), &far);
    let mut tui = open(&laptop, &["go"]);
    tui.wait_for("First.");
    cut(&far);
    tui.wait_for("Reconnecting to box");
    let mut there = far.tui(&["attach"], 80, 24);
    there.wait_for("First.");
    restore(&far);
    assert_eq!(tui.finish(), Some(0));
    assert_has(tui.text(), "another terminal has attached");
    there.keys("mine").drafts("mine");

    let mut tui = open(&laptop, &["attach"]);
    cut(&far);
    assert_eq!(tui.wait_for("Reconnecting to box").keys("<ctrl+c>").finish(), Some(0));
    assert!(tui.has_first_termios());
    assert_has(tui.text(), "To come back: dsh --ssh box attach");
}

#[test]
#[cfg(target_os = "linux")]
fn a_stopped_far_host_is_named_and_keeps_the_keys_until_it_wakes() {
    let far = Rig::saying(["First."]);
    let laptop = laptop_with(through_sh(&far), &far);
    let mut tui = open(&laptop, &["go"]);
    tui.wait_for("First.").idle().shows("on box");
    let pid = Pid::from_raw(hosts(&far)[0]["pid"].as_i64().unwrap().try_into().unwrap()).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    // Each thread stops in its own time, and one that still ran would take the keys.
    wait_for("the host to stop", || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid())).unwrap();
        let mut states =
            threads.flatten().map(|it| std::fs::read_to_string(it.path().join("stat")));
        states.all(|state| state.is_ok_and(|state| state.contains(") T ")))
    });
    tui.keys("hello").shows("is stopped");
    kill_process(pid, Signal::CONT).unwrap();
    tui.wait_until_gone("is stopped").keys("!").drafts("hello!");
}

#[test]
fn a_task_that_is_started_from_a_far_one_keeps_its_limits() {
    let far = Rig::saying(["First.", "Second."]);
    let laptop = laptop_with(through_sh(&far), &far);
    far.file(far.root.join("home/shop/file"), "");
    let expanded = laptop.root.join("home/shop");
    let limits = ["--sandbox", "read-only", "--network", "on"];
    let mut tui =
        open(&laptop, &[&limits[..], &["--cwd", expanded.to_str().unwrap(), "go"]].concat());
    tui.wait_for("First.").idle();
    assert_eq!(hosts(&far)[0]["cwd"], json!(far.root.join("home/shop")));
    tui.keys("<f5>").points_at("go").keys("<ctrl+n>again<up><right>").shows("Machine  box");
    tui.keys("<enter><enter>");
    far.task_with("again", "state", "done");
    tui.points_at("again").keys("<enter>").shows("Second.").shows("Read Only").shows("network ");
}

#[test]
fn a_machine_that_cannot_be_used_says_why() {
    let far = Rig::new([]);
    let mut machine = through_sh(&far);
    let laptop = laptop_with(machine.clone(), &far);
    let mut refused = laptop.tui(&["--ssh", "box", "--mode", "nope"], 200, 24);
    assert_eq!(refused.finish(), Some(1));
    assert_has(refused.text(), "nope");
    laptop.run(&["--ssh"]).failed(2, &["`--ssh` needs a value"]);
    laptop.run(&["--ssh=-oProxyCommand=x"]).failed(1, &["is not a name"]);
    machine["worker"] = json!("/no/dsh");
    laptop_with(machine, &far)
        .run(&["--ssh", "box"])
        .failed(1, &["Install", "host.machines.box.worker"]);
    far.file(far.root.join("down"), "");
    laptop.run(&["--ssh", "box", "ps"]).failed(1, &["on box: no route to box"]);
}

#[test]
#[ignore = "needs sshd"]
fn keys_are_neither_lost_nor_doubled_wherever_a_real_link_is_cut() {
    let far = Rig::saying(["First.", "Second."]);
    let sshd = Sshd::start(&far, Speed { delay: Duration::from_millis(30), ..Speed::FULL });
    let mut machine = through_ssh(&far, &sshd);
    machine["worker"] = json!(env!("CARGO_BIN_EXE_dsh"));
    let laptop = laptop_with(machine, &far);
    let mut tui = open(&laptop, &["go"]);
    tui.wait_for("First.").idle();
    let mut typed = String::new();
    // The cut falls before a key has arrived, after that but before the word of it has, and later.
    for (word, pause) in [("a", 0), ("b", 45), ("c", 15), ("d", 50), ("e", 100)] {
        tui.keys(word);
        std::thread::sleep(Duration::from_millis(pause));
        sshd.cut();
        typed += &format!("{word}.");
        tui.keys(".").drafts(&typed);
    }
    tui.keys("<enter>").wait_for("Second.");
    assert_eq!(far.prompts(1), ["go", "a.b.c.d.e."]);
}
