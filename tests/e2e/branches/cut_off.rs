//! A kill or a full disk in the middle of a checkpoint or a rewind.

use std::fs;

use super::disk_state::{assert_state, disk_state};
use super::{exists, project, script};
use crate::faults::with_own_mounts;
use crate::harness::{Reply, Rig, assert_has, wait_for};

const WRECK: &str = "rm -r even; sed -i s/^/x/ odd/*; mkdir new; cp odd/* new";

fn many_files() -> Rig {
    let rig = Rig::new(script([&[WRECK]]));
    for number in 0..600 {
        rig.file(format!("{}/{number}", ["even", "odd"][number % 2]), format!("{number}\n"));
    }
    rig
}

fn store_has(rig: &Rig, name: &str) -> bool {
    let stores = fs::read_dir(rig.home.join("checkpoints")).into_iter().flatten().flatten();
    stores.into_iter().any(|store| store.path().join(name).exists())
}

/// Kills every process as soon as the store has a file of that name. `false` if `dsh` ended first.
fn kill_on(rig: &Rig, args: &[&str], name: &str) -> bool {
    let mut child = rig.command(args).spawn().unwrap();
    while !store_has(rig, name) && child.try_wait().unwrap().is_none() {
        std::hint::spin_loop();
    }
    rig.kill_all();
    wait_for("the kill", || rig.processes().is_empty());
    !child.wait().unwrap().success()
}

#[test]
fn a_rewind_that_is_killed_ends_whole_or_not_begun() {
    for phase in ["restore.staging", "restore.swapping", "restore.done"] {
        let rig = many_files();
        let before = disk_state(&rig);
        rig.run(&["run", "go"]).succeeded();
        let wrecked = disk_state(&rig);
        let id = rig.session_id();
        kill_on(&rig, &["session", "rewind", &id], phase);
        rig.session(&format!("rewind {id} --dry-run"));
        let found = disk_state(&rig);
        assert!(found == before || found == wrecked, "half done after a kill at {phase}");
        rig.session(&format!("rewind {id} --undo"));
        assert_state(&rig, &wrecked, phase);
        rig.session(&format!("rewind {id}"));
        assert_state(&rig, &before, phase);
    }
}

#[test]
fn a_step_that_is_killed_is_undone_with_its_repository_by_going_back_exactly() {
    let rig = project([&["rm -rf ./* .[!.]*; touch wrecked; sleep 600"]]);
    let before = disk_state(&rig);
    let running = rig.spawn(&["run", "--sandbox", "danger-full-access", "go"]);
    wait_for("the wreck", || exists(&rig, "wrecked"));
    rig.kill_all();
    running.finish();
    assert_has(rig.session(&format!("rewind {} --exactly", rig.session_id())), "was cut off");
    assert_state(&rig, &before, "after the rewind");
}

#[test]
fn a_checkpoint_that_is_killed_spoils_no_later_one() {
    let rig = many_files();
    let before = disk_state(&rig);
    rig.model.script_for("first", [Reply::stream().stalls()]);
    assert!(kill_on(&rig, &["run", "first"], "store.sqlite"));
    rig.run(&["run", "go"]).succeeded();
    rig.session(&format!("rewind {}", rig.session_id()));
    assert_state(&rig, &before, "after the rewind");
}

#[test]
fn what_is_left_of_a_store_whose_removal_was_killed_goes_at_the_next_collection() {
    let rig = project([&["rm a.txt"]]);
    rig.run(&["run", "go"]).succeeded();
    rig.home_file("checkpoints/old-0123456789abcdef.removed/loose/ab", "an old .env");
    rig.session(&format!("delete {}", rig.session_id()));
    assert_eq!(fs::read_dir(rig.home.join("checkpoints")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs unshare and mount"]
fn a_rewind_on_a_full_disk_changes_nothing_and_works_once_there_is_room() {
    let rig = Rig::new(script([&["rm disk/large; echo new >disk/small"]]));
    let run = with_own_mounts(
        &rig,
        r#"mkdir disk; mount -t tmpfs -o size=1m none disk
        seq 90000 >disk/large; echo old >disk/small
        dsh run go; id=$(basename ~/.dsh/trajectories/*/*.jsonl .jsonl)
        cat /dev/zero >disk/filler
        dsh session rewind $id; ls -A disk; cat disk/small
        rm disk/filler
        dsh session rewind $id | tail -n 1; cat disk/small; wc -l <disk/large"#,
    );
    let wanted = "Done 1.\nstatus 0\nstatus 1\nfiller\nsmall\nnew\nstatus 0\nold\n90000\n";
    assert_eq!(run.stdout, wanted, "{}", run.stderr);
    assert_has(&run.stderr, "no file was changed: cannot write disk/large: No space left");
}

#[test]
#[ignore = "needs unshare and mount"]
fn a_full_store_is_told_of_at_once_and_the_next_step_tries_again() {
    let first = ["echo one >a.txt"];
    let second = ["echo two >a.txt; rm $DSH_HOME/checkpoints/filler", "echo three >a.txt"];
    let rig = Rig::new(script([&first, &second]));
    rig.home_file("checkpoints/here", "");
    let run = with_own_mounts(
        &rig,
        r#"mount -t tmpfs -o size=4m none ~/.dsh/checkpoints
        dsh run go; id=$(basename ~/.dsh/trajectories/*/*.jsonl .jsonl)
        cat /dev/zero >~/.dsh/checkpoints/filler; head -c 300000 /dev/urandom >mine
        dsh run -c --sandbox danger-full-access more
        dsh session rewind $id; cat a.txt"#,
    );
    assert_has(&run.stderr, "no checkpoint was taken");
    assert_has(&run.stdout, "A step had no checkpoint");
    assert!(run.stdout.ends_with("status 0\ntwo\n"), "{}", run.stdout);
}
