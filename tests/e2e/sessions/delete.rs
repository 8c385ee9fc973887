//! What goes with a session, and the bounds on what sessions leave on the disk.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::bash::saved_path;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};
use crate::panes::changes::contents;

/// The files, in the home and the temp folder, that hold those bytes.
fn holding(rig: &Rig, wanted: impl AsRef<[u8]>) -> Vec<String> {
    let files = contents(&rig.home).into_iter().chain(contents(&rig.root.join("tmp")));
    let holds = |bytes: &[u8]| memchr::memmem::find(bytes, wanted.as_ref()).is_some();
    files.filter(|(_, bytes)| holds(bytes)).map(|(path, _)| path.display().to_string()).collect()
}

fn make_old(path: impl AsRef<Path>, days: u64) {
    let then = SystemTime::now() - Duration::from_hours(24 * days);
    File::options().append(true).open(path).unwrap().set_modified(then).unwrap();
}

#[test]
fn delete_takes_all_that_belongs_to_a_session_and_nothing_of_anothers() {
    let rig = Rig::new([Reply::text("Kept.")]);
    rig.open().turn("medlar", "Kept.").quit();
    let image = "tests/fixtures/releases/0.1.0/.dsh/attachments/v1/objects";
    let image = contents(&Path::new(env!("CARGO_MANIFEST_DIR")).join(image)).pop_first().unwrap().1;
    rig.file("dot.png", image).file("a.txt", "quince\n");
    let settings =
        rig.saved_settings().replace("{id: mock-1}", "{id: mock-1, input: [text, image]}");
    rig.home_file("settings.yaml", settings).model.script([
        Reply::call("read", json!({"file_path": "dot.png"})),
        Reply::bash("rm a.txt dot.png; seq -f 'quince %g' 20000"),
        Reply::call("subagent", json!({"prompt": "helper"})),
        Reply::text("Done."),
    ]);
    rig.model.script_for("helper", [Reply::text("A quince.")]);
    rig.open().turn("find a quince", "Done.").quit();
    rig.session("search quince");
    let id = rig.logs()[1][0]["id"].as_str().unwrap().to_owned();
    for place in ["history.jsonl", "trajectories", "session-search", "dsh-output-"] {
        assert_has(holding(&rig, "quince").join("\n"), place);
    }
    // A checkpoint's copy of a file is not legible, but it lies beside its digest.
    let digest = *blake3::hash(b"quince\n").as_bytes();
    assert_has(holding(&rig, digest).join("\n"), "checkpoints");
    assert_eq!(contents(&rig.home.join("attachments")).len(), 1);
    assert_eq!(rig.session_json("list").len(), 3);
    assert_lacks(rig.session("list"), "helper");
    assert_has(rig.session("list --subagents"), "helper");

    assert_eq!(rig.session(&format!("delete {id}")).lines().count(), 2);
    assert_eq!(holding(&rig, "quince"), [""; 0]);
    assert_eq!(holding(&rig, digest), [""; 0]);
    assert_eq!(contents(&rig.home.join("attachments")).len(), 0);
    assert_has(rig.read(rig.home.join("history.jsonl")), "medlar");
    assert_has(rig.session("search medlar"), "medlar");
}

#[test]
fn a_fork_keeps_the_checkpoints_and_the_saved_output_of_a_deleted_parent() {
    let rig = Rig::calling([Reply::bash("rm a.txt; seq 20000")]);
    let id = rig.file("a.txt", "old\n").start("go");
    let fork = rig.session(&format!("fork {id}"));
    rig.session(&format!("delete {id}"));
    assert!(Path::new(saved_path(&rig.model.last().tool_results()[0])).exists());
    rig.session(&format!("rewind {}", fork.trim()));
    assert_eq!(rig.read("a.txt"), "old\n");
}

#[test]
fn prune_takes_the_old_sessions_that_are_not_open() {
    let rig = Rig::saying(["One.", "Two.", "Three."]);
    let old = rig.start("old");
    let mut tui = rig.open();
    tui.turn("open", "Two.");
    for log in rig.log_paths() {
        make_old(log, 40);
    }
    rig.start("young");
    assert_eq!(rig.session("prune --older-than 6w"), "");
    assert_eq!(rig.session("prune --older-than 30d --dry-run"), format!("would delete {old}\n"));
    assert_eq!(rig.session("prune --older-than 30d"), format!("deleted {old}\n"));
    assert_eq!(rig.log_paths().len(), 2);
    rig.run(&["session", "prune", "--older-than", "3m"]).failed(2, &["such as 30d"]);
}

#[test]
fn a_session_is_deleted_although_its_id_is_the_start_of_one_deleted_before_it() {
    let rig = Rig::saying(["One."]);
    let id = rig.start("one");
    let log = rig.log_path();
    let text = rig.read(&log);
    for name in ["job-1", "job-10", "job-100"] {
        rig.file(log.with_file_name(format!("{name}.jsonl")), text.replace(&id, name));
    }
    assert_eq!(rig.session("delete job-10 job-1"), "deleted job-10\ndeleted job-1\n");
    assert_eq!(rig.log_paths().len(), 2);
}

#[test]
fn the_bounds_take_a_closed_sessions_checkpoints_and_output_and_never_an_open_ones() {
    let turn = |name: &str| [Reply::bash(&format!("rm {name}; seq 20000")), Reply::text("Done.")];
    let rig = Rig::new(turn("closed.txt"));
    rig.settings("changes: {keepBytes: 1}").file("closed.txt", "one\n");
    let closed = rig.start("closed");
    let saved = || saved_path(&rig.model.last().tool_results()[0]).to_owned();
    let closed_output = saved();
    rig.file("open.txt", "two\n").model.script(turn("open.txt"));
    let mut tui = rig.open();
    tui.turn("open", "Done.");
    let open = rig.session_id();
    make_old(&closed_output, 15);
    make_old(saved(), 15);

    rig.session("prune --older-than 99w");
    assert_eq!([closed_output, saved()].map(|path| Path::new(&path).exists()), [false, true]);
    rig.run(&["session", "rewind", &closed]).failed(1, &["checkpoint"]);
    assert_has(rig.session(&format!("rewind {open} --dry-run")), "open.txt");
}
