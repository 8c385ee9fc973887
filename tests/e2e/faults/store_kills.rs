//! `kill -9` at seeded moments of the checkpoint store's work, again and again in one store.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use super::{length, wait_for_no_process};
use crate::branches::disk_state::{DiskState, assert_state, disk_state};
use crate::harness::{Model, PATIENCE, Reply, Request, Rig};

const WRECK: &str = "rm -r even link; sed -i s/^/x/ odd/*; chmod 644 run.sh; echo more >>large";
/// One rename, so that a kill leaves no half of it.
const BRING: &str = "mv ../fresh fresh";

/// What the store is doing when the kill comes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    Checkpoint,
    /// A whole rewind, most of which is planning.
    Plan,
    Restore,
    Collection,
    /// The collection of the last session, with which the whole store goes.
    Removal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Dsh,
    Worker,
    Both,
}

/// Makes the one call that its prompt stands for.
fn obedient(request: &Request) -> Reply {
    if !request.tool_results().is_empty() {
        return Reply::text("Done.");
    }
    Reply::bash(if request.told().contains("wreck it") { WRECK } else { BRING })
}

struct Victim {
    rig: Rig,
    rng: Rng,
    /// The files before the first session wrecked them, and that session.
    sound: DiskState,
    first_session: String,
    /// How long the work took when it was left alone.
    usual: Duration,
    /// How many kills came before the work was over.
    hits: usize,
}

impl Victim {
    fn new(seed: u64) -> Self {
        let mut rig = Rig::new([]);
        rig.model = Model::site(obedient);
        rig.settings("");
        let mut rng = Rng::with_seed(seed);
        for number in 0..120 {
            rig.file(format!("{}/{number}", ["even", "odd"][number % 2]), format!("{number}\n"));
        }
        // The store keeps a file of this size in another way.
        rig.file("large", noise(&mut rng, 1_100_000)).file("run.sh", "true\n");
        fs::set_permissions(rig.workspace.join("run.sh"), PermissionsExt::from_mode(0o750))
            .unwrap();
        symlink("odd/1", rig.workspace.join("link")).unwrap();
        let sound = disk_state(&rig);
        let mut victim =
            Self { rig, rng, sound, first_session: String::new(), usual: Duration::ZERO, hits: 0 };
        victim.wreck();
        victim
    }

    fn wreck(&mut self) {
        self.rig.run(&["run", "wreck it"]).succeeded();
        self.first_session = self.rig.session_id();
    }

    fn store_worker(&self) -> Option<Pid> {
        self.rig.processes().into_iter().find(|pid| {
            let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            line.contains(r#""store":true"#)
        })
    }

    fn has_journal(&self) -> bool {
        let stores = fs::read_dir(self.rig.home.join("checkpoints")).into_iter().flatten();
        let mut files = stores.flatten().flat_map(|it| fs::read_dir(it.path())).flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().starts_with("restore."))
    }

    fn is_under_way(&self, work: Work) -> bool {
        if work == Work::Restore { self.has_journal() } else { self.store_worker().is_some() }
    }

    /// With no target, it only measures how long the work takes.
    fn run(&mut self, args: &[&str], work: Work, target: Option<Target>) {
        let mut child = self.rig.command(args).spawn().unwrap();
        let mut wait_until = |wanted: bool| {
            let began = Instant::now();
            while child.try_wait().unwrap().is_none() && self.is_under_way(work) != wanted {
                assert!(began.elapsed() < PATIENCE, "{work:?} hangs");
                thread::sleep(Duration::from_micros(200));
            }
            began.elapsed()
        };
        wait_until(true);
        if target.is_none() {
            self.usual = wait_until(false);
        }
        if let Some(target) = target {
            let worker = self.store_worker();
            thread::sleep(self.usual.mul_f64(self.rng.f64()));
            self.hits += usize::from(self.is_under_way(work));
            if let Some(worker) = worker.filter(|_| target != Target::Dsh) {
                let _ = kill_process(worker, Signal::KILL);
            }
            if target != Target::Worker {
                child.kill().unwrap();
            }
        }
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!stderr.contains("panicked"), "{stderr}");
        // A rewind gets over the loss of its worker.
        let must_succeed = target.is_none_or(|it| it == Target::Worker && work == Work::Restore);
        assert!(output.status.success() || !must_succeed, "{work:?}: {stderr}");
        wait_for_no_process(&self.rig);
    }

    fn prepare_fresh_files(&mut self) {
        for number in 0..60 {
            self.rig.file(format!("../fresh/{number}"), noise(&mut self.rng, 4000));
        }
    }

    fn suffer(&mut self, work: Work, target: Option<Target>, when: &str) {
        let id = self.first_session.clone();
        let bring = ["run", "--sandbox", "danger-full-access", "bring it"];
        let rewind = ["session", "rewind", &id, "--turn", "1", "--exactly"];
        let mut before = disk_state(&self.rig);
        match work {
            Work::Checkpoint => {
                self.prepare_fresh_files();
                self.run(&bring, work, target);
                before.extend(
                    disk_state(&self.rig).into_iter().filter(|it| it.0.starts_with("fresh")),
                );
                assert_state(&self.rig, &before, when);
            }
            Work::Plan | Work::Restore => {
                self.run(&rewind, work, target);
                if target == Some(Target::Both) {
                    // Nothing was left to tidy up, so the next to use the store does.
                    self.rig.session(&format!("rewind {id} --dry-run"));
                }
                if disk_state(&self.rig) != self.sound {
                    assert_state(&self.rig, &before, when);
                }
            }
            Work::Collection => {
                self.prepare_fresh_files();
                self.rig.run(&bring).succeeded();
                self.run(&["session", "delete", &self.rig.session_id()], work, target);
                before = disk_state(&self.rig);
            }
            Work::Removal => {
                self.rig.run(&rewind).succeeded();
                self.run(&["session", "prune", "--older-than", "0h"], work, target);
                assert_state(&self.rig, &self.sound, when);
                self.wreck();
                before = disk_state(&self.rig);
            }
        }
        self.check(&before, when);
        let _ = fs::remove_dir_all(self.rig.workspace.join("fresh"));
    }

    /// The first checkpoint is whole, and so is a new one of the files that the kill came upon.
    fn check(&self, before: &DiskState, when: &str) {
        let id = &self.first_session;
        self.rig.session(&format!("rewind {id} --turn 1 --exactly"));
        assert_state(&self.rig, &self.sound, &format!("{when}, rewound"));
        self.rig.session(&format!("rewind {id} --undo --exactly"));
        assert_state(&self.rig, before, &format!("{when}, undone"));
    }
}

fn noise(rng: &mut Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rng.fill(&mut bytes);
    bytes
}

fn kill_during(work: Work) {
    let mut kills = 0;
    let mut hits = 0;
    // Each store takes several kills, so that what one leaves behind meets the next.
    let rounds = length().min(5);
    for seed in 0..length().div_ceil(rounds) {
        let mut victim = Victim::new(seed);
        victim.suffer(work, None, "with no kill");
        for target in [Target::Dsh, Target::Worker, Target::Both].repeat(rounds as usize) {
            kills += 1;
            victim.suffer(work, Some(target), &format!("seed {seed}, kill {kills}, of {target:?}"));
        }
        hits += victim.hits;
    }
    println!("{work:?}: {kills} kills, {hits} of them before the work was over");
}

#[test]
fn a_kill_during_a_checkpoint_spoils_none() {
    kill_during(Work::Checkpoint);
}

#[test]
fn a_kill_during_a_rewind_leaves_it_whole_or_not_begun() {
    kill_during(Work::Plan);
    kill_during(Work::Restore);
}

#[test]
fn a_kill_during_a_collection_takes_nothing_that_is_needed() {
    kill_during(Work::Collection);
    kill_during(Work::Removal);
}
