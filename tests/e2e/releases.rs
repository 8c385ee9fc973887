//! What each release stored for a user who worked in /home/me/shop. The files are never changed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::branches::disk_state::{Entry, disk_state, shell};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

/// Copies a folder, with this rig's home and server in the place of those that its text names.
fn restore(rig: &Rig, from: &Path, to: &Path) {
    if from.is_dir() {
        let names = fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name());
        for name in names {
            restore(rig, &from.join(&name), &to.join(name));
        }
        return fs::set_permissions(to, fs::Permissions::from_mode(0o700)).unwrap();
    }
    match String::from_utf8(fs::read(from).unwrap()) {
        Ok(text) => {
            let text = text.replace("/home/me", rig.env["HOME"].to_str().unwrap());
            rig.file(to, text.replace("http://127.0.0.1:18099/v1", &rig.model.url))
        }
        Err(binary) => rig.file(to, binary.as_bytes()),
    };
    // Git does not keep this.
    fs::set_permissions(to, fs::Permissions::from_mode(0o600)).unwrap();
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/releases").join(name)
}

fn home_of(version: &str) -> Rig {
    let mut rig = Rig::new([]);
    restore(&rig, &fixture(version), &rig.root.join("home"));
    rig.workspace = rig.root.join("home/shop");
    rig
}

#[test]
fn the_log_of_0_1_0_is_whole_and_goes_on_with_its_key_plugin_and_trust() {
    let rig = home_of("0.1.0");
    assert_has(rig.session("verify 3afa"), ": ok");
    assert_eq!(rig.session("show 3afa --request 2"), rig.read("../request-2.json"));
    assert_has(rig.session("list --all"), "Quince notes");
    assert_has(rig.session("search quince"), "3afa");

    rig.model.script([Reply::call("peek", json!({})), Reply::text("Still here.")]);
    let run = rig.run(&["run", "--mode", "standard", "--resume", "3afa", "again"]).succeeded();
    assert_lacks(run.stderr, "trust");
    let request = rig.model.last();
    request.assert_sendable();
    assert_has(request.told(), "The typo in notes.txt is fixed.");
    assert_has(request.tool_results().last().unwrap(), "the price of a quince");
    assert_eq!(request.headers["authorization"], "Bearer not-a-real-key");
    // The server once refused this.
    assert_lacks(&request.raw, "stream_options");
}

#[test]
fn the_database_of_0_1_0_is_whole_and_goes_on() {
    let rig = home_of("0.1.0");
    rig.home_file("cordis.patch.yml", rig.read(rig.home.join("sqlite.yml")));
    assert_has(rig.session("verify ac07"), ": ok");
    let fork = rig.session("fork ac07 --here");
    rig.model.script([Reply::text("A quince.")]);
    rig.run(&["run", "--resume", fork.trim(), "another"]).succeeded();
    assert_eq!(rig.model.last().tool_results(), ["medlar\n"]);
}

#[test]
fn the_theme_and_the_history_of_0_1_0_are_used() {
    let rig = home_of("0.1.0").with_env("COLORTERM", "truecolor");
    let mut tui = rig.open();
    tui.keys("<up><up><up>").shows("what does it say?");
    assert_has(tui.raw(), "38;2;255;158;100");
}

/// The store is what 0.1.0 wrote for the same shop, before and after a typo was fixed, `new.txt`
/// was made, and `bin/count` and `link` were deleted. The log is pointed at those two trees.
#[test]
fn the_checkpoints_of_0_1_0_are_rewound_and_outlive_their_folder_once_used() {
    let rig = home_of("0.1.0");
    let log =
        rig.home.join("trajectories/-home-me-shop/3afa9bed-835f-48d2-93b2-ef2d1435dd87.jsonl");
    let pointed = rig
        .read(&log)
        .replace(
            "9bac92ad2563d4108b842a112a687a98bf096098",
            "558d21bdd4678181413d5041a6cfa990278ca0dd",
        )
        .replace(
            "453315a615e9d0feb303becd0f2fa7b7e53d1746",
            "b15c02238986cde5ff8829184a0c27dc253a0247",
        );
    rig.file(log, pointed).file("new.txt", "made\n").file("mine.txt", "mine\n");
    let rewind = ["session", "rewind", "3afa", "--turn", "1"];
    rig.run(&rewind).failed(1, &["no longer in", "where 0.1.0 kept it"]);

    let store =
        rig.root.join(format!("tmp/dsh-checkpoints-{}", rustix::process::getuid().as_raw()));
    restore(&rig, &fixture("0.1.0-checkpoints"), &store);
    assert_has(rig.session("rewind 3afa --turn 1 --dry-run"), "It would rewind 4 files");
    fs::remove_dir_all(store).unwrap();
    rig.run(&rewind).succeeded();
    assert_eq!(rig.read("link"), "teh price of a quince\n");
    assert_eq!(
        (rig.read("bin/count"), rig.read("mine.txt")),
        ("echo count\n".into(), "mine\n".into())
    );
    let mode = |path| fs::metadata(rig.workspace.join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("bin/count"), mode("notes.txt")], [0o755, 0o600]);
    assert!(!rig.workspace.join("new.txt").exists());
}

/// A store is named after its workspace's path, which is another here.
fn home_of_0_2_0() -> Rig {
    let rig = home_of("0.2.0");
    let [old, new] = ["/home/me/shop", rig.workspace.to_str().unwrap()].map(|path| {
        format!("checkpoints/shop-{:.16}", blake3::hash(path.as_bytes()).to_hex().as_str())
    });
    fs::rename(rig.home.join(&old), rig.home.join(&new)).unwrap();
    let record = rig.home.join("worktrees/dsh-f00cd664d603.json");
    rig.file(&record, rig.read(&record).replace(&old, &new));
    rig
}

#[test]
fn the_log_of_0_2_0_is_whole_and_goes_on_with_its_key_plugin_trust_and_rules() {
    let rig = home_of_0_2_0();
    assert_has(rig.session("verify 02c2"), ": ok");
    assert_eq!(rig.session("show 02c2 --request 2"), rig.read("../request-2.json"));
    assert_has(rig.session("list --all"), "Quince notes");
    assert_has(rig.session("search quince"), "02c2");

    let calls =
        [Reply::call("peek", json!({})), Reply::bash("wc -l notes.txt"), Reply::bash("wc new.txt")];
    rig.model.script(calls.into_iter().chain([Reply::text("Still here.")]));
    let resume = ["run", "--sandbox", "workspace-write", "--resume", "02c2", "again"];
    assert_lacks(rig.run(&resume).succeeded().stderr, "trust");
    let request = rig.model.last();
    request.assert_sendable();
    assert_has(request.contents("assistant").concat(), "The typo in notes.txt is fixed.");
    assert_has(&request.raw, "data:image/png;base64,");
    let [.., peeked, allowed, asked] = &request.tool_results()[..] else { panic!("too few") };
    // The plugin counts its calls in its data folder.
    assert_eq!(peeked, "the price of a quince\npeek 2");
    assert_has(allowed, "1 notes.txt");
    assert_has(asked, "needs approval");
    assert_eq!(request.headers["authorization"], "Bearer not-a-real-key");
    // The server once refused this.
    assert_lacks(&request.raw, "stream_options");
}

#[test]
fn the_database_of_0_2_0_is_whole_and_goes_on() {
    let rig = home_of_0_2_0();
    rig.home_file("cordis.patch.yml", rig.read(rig.home.join("sqlite.yml")));
    assert_has(rig.session("verify 5702"), ": ok");
    let fork = rig.session("fork 5702 --here");
    rig.model.script([Reply::text("A quince.")]);
    rig.run(&["run", "--resume", fork.trim(), "another"]).succeeded();
    assert_eq!(rig.model.last().tool_results(), ["medlar\n"]);
}

#[test]
fn the_theme_and_the_history_of_0_2_0_are_used() {
    let rig = home_of_0_2_0().with_env("COLORTERM", "truecolor");
    let mut tui = rig.open();
    tui.keys("<up><up><up><up>").shows("fix the typo");
    assert_has(tui.raw(), "38;2;255;158;100");
}

/// The first turn fixed a typo, and the second deleted nearly all, the repository included.
#[test]
fn the_checkpoints_of_0_2_0_bring_back_every_byte_mode_and_link() {
    let rig = home_of_0_2_0();
    let cleared = disk_state(&rig);
    rig.session("rewind 02c2 --turn 1");
    let state = disk_state(&rig);
    let file = |mode, text: &str| Entry::File { mode, bytes: text.into() };
    for (path, wanted) in [
        ("notes.txt", Some(file(0o600, "teh price of a quince\n"))),
        // Git ignores this one.
        (".env", Some(file(0o600, "PORT=8080\r\n"))),
        ("bin/count", Some(file(0o750, "echo count\n"))),
        ("large", Some(file(0o600, &"quince\n".repeat(160_000)))),
        ("link", Some(Entry::Link("notes.txt".into()))),
        ("empty", Some(Entry::Folder { mode: 0o700 })),
        ("new.txt", None),
        // Another session made this one.
        ("fruit.txt", Some(file(0o600, "medlar\n"))),
    ] {
        assert!(state.get(Path::new(path)) == wanted.as_ref(), "{path}");
    }
    let git = shell(&rig, &rig.workspace, "git fsck && git log --format=%s && git status -s -uno");
    assert_eq!(git, "Open the shop\n");
    rig.session("rewind 02c2 --undo --git yes");
    assert!(disk_state(&rig) == cleared);
}

#[test]
fn the_worktree_of_0_2_0_is_merged() {
    let rig = home_of_0_2_0();
    assert_has(rig.session("verify ff96"), ": ok");
    assert_has(rig.run(&["worktree", "list"]).succeeded().stdout, "holds work");
    rig.run(&["worktree", "merge", "weigh"]).succeeded();
    assert_eq!(rig.read("weight.txt"), "310\n");
}
