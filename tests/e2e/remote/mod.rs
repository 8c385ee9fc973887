//! Tools on another machine. `.ci/run` also runs the tools' own tests over ssh.

mod e2b;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Rig, Speed, Sshd, assert_has, assert_lacks, wait_for};
use crate::terminals::{open, send};

const DSH: &str = env!("CARGO_BIN_EXE_dsh");

/// A folder that stands for the workspace on the other machine.
fn far(rig: &Rig) -> PathBuf {
    let far = rig.root.join("far");
    rig.file(far.join("AGENTS.md"), "Far rules.").file(far.join("a.txt"), "far text\n");
    rig.file("AGENTS.md", "Near rules.").file("a.txt", "near text\n");
    far
}

pub fn move_to(rig: &Rig, mut world: Value, workspace: &Path) {
    world["workspace"] = json!(workspace);
    rig.settings(&format!("world: {world}"));
}

/// A prefix that leads to this machine, with `script` run first.
pub fn through(script: &str) -> Value {
    json!({"prefix": ["sh", "-c", format!("{script}\nexec \"$0\"")], "worker": DSH})
}

/// Uses every kind of tool in `far`, once `arrange` has pointed the rig at it.
fn everything_follows(arrange: impl FnOnce(&Rig, &Path)) -> Rig {
    let rig = Rig::calling([
        Reply::bash("pwd; env"),
        Reply::call("read", json!({"file_path": "a.txt"})),
        Reply::call("write", json!({"file_path": "b.txt", "content": "你好\n".repeat(300_000)})),
        Reply::call("grep", json!({"pattern": "text"})),
        open(),
        send("cat a.txt", "far text"),
        Reply::bash("touch ../outside"),
    ]);
    let far = far(&rig);
    arrange(&rig, &far);
    let results = rig.results();
    assert!(results[0].starts_with(far.to_str().unwrap()), "{}", results[0]);
    assert_lacks(&results[0], "not-a-real-key");
    assert_has(&results[1], "far text");
    assert_eq!(rig.read(far.join("b.txt")).len(), 2_100_000);
    assert_eq!(results[3], "a.txt\n1:far text");
    assert_has(&results[5], "matched");
    assert_has(&results[6], "[sandbox:");
    assert!(!rig.root.join("outside").exists() && !rig.workspace.join("b.txt").exists());
    let told = rig.model.request(0).contents("user").concat();
    assert_has(&told, "Far rules.");
    assert_lacks(&told, "Near rules.");
    assert_eq!(rig.log_paths().len(), 1);
    rig
}

#[test]
fn everything_follows_a_prefix_whose_login_chatters() {
    everything_follows(|rig, far| move_to(rig, through("printf 'Welcome\\n\\377'"), far));
}

#[test]
#[ignore = "needs OpenSSH"]
fn over_ssh_the_worker_is_copied_once() {
    let rig =
        everything_follows(|rig, far| move_to(rig, Sshd::start(rig, Speed::FULL).world(), far));
    assert_eq!(fs::read_dir(rig.home.join("workers")).unwrap().count(), 1);
    rig.model.script([Reply::bash("echo \"$SSH_CONNECTION\""), Reply::text("Done.")]);
    assert_lacks(rig.run(&["run", "again"]).succeeded().stderr, "copying");
    assert_lacks(&rig.model.last().tool_results()[0], "no output");
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_lost_link_is_a_tool_error_and_the_next_call_reconnects() {
    let gate = Gate::default();
    let later = Reply::stream().waits(&gate).calls("bash", json!({"command": "echo back"}));
    let rig = Rig::calling([Reply::bash("touch begun; sleep 600"), later.finish("stop")]);
    let (far, sshd) = (far(&rig), Sshd::start(&rig, Speed::FULL));
    let mut world = sshd.world();
    world["worker"] = json!(DSH);
    move_to(&rig, world, &far);
    let running = rig.spawn(&["run", "go"]);
    wait_for("the command", || far.join("begun").exists());
    sshd.cut();
    assert_has(&rig.model.request(1).tool_results()[0], "was lost");
    gate.open();
    running.finish().succeeded();
    assert_eq!(rig.model.last().tool_results()[1].trim(), "back");
}

#[test]
fn what_is_wrong_there_is_named_and_nothing_runs_here() {
    let foreign = "uname() { echo Plan9 mips; }; export -f uname; exec bash";
    for (world, folder, advice) in [
        (through("echo 'No route to host' >&2; exit 255"), "far", "on sh: No route to host"),
        (through(""), "nowhere", "set `world.workspace`"),
        (json!({"prefix": ["./no-such-program"]}), "far", "cannot run `./no-such-program` here"),
        (json!({"prefix": ["bash", "-c", foreign]}), "far", "it is Plan9 mips"),
        (json!({"prefix": ["env"], "worker": "true"}), "far", "true is not dsh 0."),
        (json!({"prefix": ["env", "HOME=/dev/null"]}), "far", "dsh cannot be copied"),
    ] {
        let rig = Rig::calling([Reply::bash("touch made")]).with_env("PATH", "/usr/bin:/bin");
        let far = far(&rig);
        move_to(&rig, world, &rig.root.join(folder));
        assert_has(&rig.results()[0], advice);
        assert!(!rig.workspace.join("made").exists() && !far.join("made").exists());
    }
}

#[test]
fn on_another_platform_an_installed_dsh_serves() {
    let rig = Rig::calling([Reply::bash("cat a.txt")]);
    let (far, bin) = (far(&rig), rig.root.join("bin"));
    rig.file(bin.join("uname"), "#!/bin/sh\necho Plan9 mips\n");
    fs::set_permissions(bin.join("uname"), PermissionsExt::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink(DSH, bin.join("dsh")).unwrap();
    move_to(
        &rig,
        json!({"prefix": ["env", format!("PATH={}:/usr/bin:/bin", bin.display())]}),
        &far,
    );
    assert_has(&rig.results()[0], "far text");
    assert!(!rig.home.join("workers").exists());
}

#[test]
fn long_output_is_saved_where_the_model_can_read_it() {
    let look = "cd $TMPDIR; find . -name 'dsh-output-*' -perm 600 -exec cat {} + | wc -l";
    let rig = Rig::calling([Reply::bash("seq 100000"), Reply::bash(look)]);
    let temp = far(&rig).join("temp");
    fs::create_dir(&temp).unwrap();
    move_to(&rig, through(&format!("export TMPDIR='{}'", temp.display())), &far(&rig));
    rig.run(&["run", "--sandbox=read-only", "go"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], &format!("{}/dsh-output-", temp.display()));
    assert_eq!(results[1].trim(), "100000");
}

#[test]
fn the_screen_names_the_machine_and_shows_what_changed_there() {
    let rig = Rig::calling([Reply::bash("echo more >>a.txt")]);
    let far = far(&rig);
    let mut git = std::process::Command::new("git");
    assert!(git.args(["init", "-q"]).current_dir(&far).status().unwrap().success());
    move_to(&rig, through(""), &far);
    let mut tui = rig.tui(&["go"], 100, 30);
    tui.wait_for("Done.").shows(&format!("sh:{}", far.display()));
    tui.keys(crate::panes::OPEN).shows("+1").shows("far text");
}
