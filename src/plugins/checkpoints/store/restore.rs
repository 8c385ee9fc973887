//! Makes a planned change in the files, whole or not at all.
//!
//! New files are staged beside their places. Then the old ones are renamed aside and the new ones
//! into place, which takes no room on the disk. A journal names the change meanwhile, so that if
//! the process dies, whoever next uses the store can put everything back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, ensure};
use parking_lot::RwLock;
use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

use super::compare::{Change, Changes, Lookup};
use super::disk::{self, Place, Stamp};
use super::job::Job;
use super::listing::spell;
use super::tree::{Kind, Node};
use crate::seams::checkpoints::Move;

/// The journal's name says how far the restore came. Renaming it works on a full disk too.
const STAGING: &str = "restore.staging";
const SWAPPING: &str = "restore.swapping";
const DONE: &str = "restore.done";
const OWNER_ALL: u16 = 0o700;

static STOPPING: AtomicBool = AtomicBool::new(false);
static UNDER_WAY: RwLock<()> = RwLock::new(());

/// For a worker that is about to exit: returns once every restore has ended or been rolled back.
pub fn stop_restoring() {
    STOPPING.store(true, Ordering::Relaxed);
    std::mem::forget(UNDER_WAY.write());
}

pub fn has_journal(store: &Path) -> bool {
    journal_in(store).is_some()
}

fn journal_in(store: &Path) -> Option<PathBuf> {
    [STAGING, SWAPPING, DONE].into_iter().map(|phase| store.join(phase)).find(|path| path.exists())
}

#[derive(Serialize, Deserialize)]
struct Journal {
    folder: PathBuf,
    change: Move,
    /// It is in the name of each file that is staged or put aside.
    id: String,
    /// The folders that had to be made writable, each as the change below it that names it, how
    /// many levels up it is, and its mode.
    opened: Vec<(usize, usize, u16)>,
}

struct Step {
    name: PathBuf,
    path: PathBuf,
    change: Change,
    staged: PathBuf,
    aside: PathBuf,
}

/// The steps are in order of path, so a folder comes before what is in it.
struct Restore<'a> {
    job: &'a Job<'a>,
    journal: Journal,
    steps: Vec<Step>,
}

impl Job<'_> {
    /// Returns the move to log: from the files as they were, to the same with the change made.
    pub fn restore(&self, change: &Move) -> anyhow::Result<Move> {
        let _under_way = UNDER_WAY.read();
        let changes = self.changes_of(change)?;
        // These come before the checkpoint, so that any write which it misses shows in them.
        let stats: Vec<_> =
            changes.keys().map(|path| disk::stat(&self.real(path)).ok().flatten()).collect();
        let now = self.scan()?;
        let mut lookup = Lookup::new(self, &now);
        for (path, change) in &changes {
            if lookup.present(path)? == change.old {
                continue;
            }
            match self.link_above(path) {
                Some(link) => anyhow::bail!(
                    "{} has become a link since the preview, and none is followed; look again",
                    spell(link)
                ),
                None => anyhow::bail!(changed_since(path)),
            }
        }
        let logged = self.as_move(&now, &changes)?;
        self.store.commit_to_disk()?;

        let id = uuid::Uuid::new_v4().simple().to_string()[..8].to_owned();
        let journal =
            Journal { folder: self.folder.clone(), change: logged.clone(), id, opened: Vec::new() };
        let mut restore = Restore::new(self, journal, &changes);
        restore.note_closed_folders();
        let made = restore.write_journal().and_then(|()| restore.make(&stats));
        let finished = restore.finish();
        match (made, finished) {
            (Ok(()), _) => Ok(logged),
            (Err(error), Ok(())) => Err(error.context("no file was changed")),
            (Err(error), Err(stuck)) => Err(error.context(format!(
                "not all could be put back ({stuck:#}); dsh tries again at its next checkpoint"
            ))),
        }
    }

    /// After [`Self::recover`], the restore that was cut off is either whole or not begun.
    pub fn restore_again(&self, change: &Move) -> anyhow::Result<Move> {
        let now = self.scan()?;
        let mut lookup = Lookup::new(self, &now);
        for (path, Change { new, .. }) in self.changes_of(change)? {
            if lookup.present(&path)? != new {
                return self.restore(change);
            }
        }
        Ok(change.clone())
    }

    /// Rolls back a restore whose process died, or clears up after it.
    pub fn recover(&self) -> anyhow::Result<()> {
        let Some(path) = journal_in(&self.store.folder) else { return Ok(()) };
        let Ok(journal) = serde_json::from_slice::<Journal>(&fs::read(&path)?) else {
            // It was cut off while it was written, before any file was touched.
            return Ok(fs::remove_file(path)?);
        };
        let job = Job { folder: journal.folder.clone(), ..*self };
        let changes = job.changes_of(&journal.change)?;
        Restore::new(&job, journal, &changes)
            .finish()
            .context("a rewind was cut off, and cannot be put back")
    }
}

fn changed_since(path: &Path) -> String {
    format!(
        "{} has changed since the preview; look again, and leave it out if it keeps changing",
        spell(path)
    )
}

impl<'a> Restore<'a> {
    fn new(job: &'a Job<'a>, journal: Journal, changes: &Changes) -> Self {
        let real: BTreeMap<_, _> =
            changes.iter().map(|(path, change)| (job.real(path), (path, *change))).collect();
        let lasts = |folder: &&Path| {
            real.get(*folder)
                .is_none_or(|(_, change)| change.old.is_folder() && change.new.is_folder())
        };
        let mut steps = Vec::new();
        for (number, (name, change)) in changes.iter().enumerate() {
            let path = job.real(name);
            let beside = path.ancestors().skip(1).find(lasts).unwrap_or(Path::new("/"));
            let temporary =
                |ending| beside.join(format!(".dsh-restore-{}-{number}.{ending}", journal.id));
            let staged = temporary("new");
            let aside = temporary("old");
            steps.push(Step { name: name.clone(), path, change: *change, staged, aside });
        }
        Self { job, journal, steps }
    }

    fn note_closed_folders(&mut self) {
        let mut seen = BTreeSet::new();
        for (number, step) in self.steps.iter().enumerate() {
            let needed =
                step.path.ancestors().enumerate().skip(usize::from(!step.change.old.is_folder()));
            for (height, folder) in needed {
                if seen.insert(folder)
                    && let Ok(Some(stat)) = disk::stat(folder)
                    && disk::type_of(&stat).is_dir()
                    && disk::bits_of(&stat) & OWNER_ALL != OWNER_ALL
                {
                    self.journal.opened.push((number, height, disk::bits_of(&stat)));
                }
                if Some(folder) == step.staged.parent() {
                    break;
                }
            }
        }
    }

    /// The folders that had to be made writable, with their modes.
    fn opened(&self) -> BTreeMap<&Path, u16> {
        let locate = |(number, height, mode): &(usize, usize, u16)| {
            Some((self.steps.get(*number)?.path.ancestors().nth(*height)?, *mode))
        };
        self.journal.opened.iter().filter_map(locate).collect()
    }

    fn journal_path(&self, phase: &str) -> PathBuf {
        self.job.store.folder.join(phase)
    }

    fn write_journal(&self) -> anyhow::Result<()> {
        let mut file = File::create(self.journal_path(STAGING))?;
        file.write_all(&serde_json::to_vec(&self.journal)?)?;
        Ok(file.sync_all()?)
    }

    fn enter_phase(&self, from: &str, to: &str) -> anyhow::Result<()> {
        fs::rename(self.journal_path(from), self.journal_path(to))?;
        Ok(File::open(&self.job.store.folder)?.sync_all()?)
    }

    /// `stats` has what was at each step's path before the checkpoint.
    fn make(&self, stats: &[Option<Stat>]) -> anyhow::Result<()> {
        for (folder, mode) in self.opened() {
            at(folder, |place| place.set_folder_mode(mode | OWNER_ALL))?;
        }
        for (step, stat) in
            self.steps.iter().zip(stats).filter(|(step, _)| step.change.new.has_content())
        {
            ensure!(!STOPPING.load(Ordering::Relaxed), "dsh is exiting");
            self.stage(step, stat.as_ref())
                .with_context(|| format!("cannot write {}", spell(&step.name)))?;
        }
        self.enter_phase(STAGING, SWAPPING)?;
        for (step, stat) in self.steps.iter().zip(stats).rev() {
            let Change { old, new } = step.change;
            if old.has_content() {
                let aside = Place::of(&step.aside)?;
                at(&step.path, |place| place.move_to(&aside))?;
                let stamp = Stamp::of(&aside.stat()?);
                let is_as_saved = stat.is_some_and(|stat| Stamp::of(&stat).has_content_of(stamp));
                ensure!(is_as_saved, changed_since(&step.name));
            } else if old.is_folder() && !new.is_folder() {
                at(&step.path, Place::remove_folder)?;
            }
        }
        for step in &self.steps {
            let Change { old, new } = step.change;
            if new.has_content() {
                let staged = Place::of(&step.staged)?;
                at(&step.path, |place| staged.move_to(place))?;
            } else if new.is_folder() && !old.is_folder() {
                at(&step.path, create_folder)?;
            }
        }
        ensure!(!STOPPING.load(Ordering::Relaxed), "dsh is exiting");
        self.enter_phase(SWAPPING, DONE)
    }

    fn stage(&self, step: &Step, replaced: Option<&Stat>) -> anyhow::Result<()> {
        let place = Place::of(&step.staged)?;
        let owner = replaced.copied().map_or_else(|| rustix::fs::fstat(&place.parent), Ok)?;
        self.job.write_node(step.change.new, &place, Some(&owner))
    }

    /// Completes a restore that is done, and rolls back any other. It can be run again after a kill.
    fn finish(&self) -> anyhow::Result<()> {
        let is_done = self.journal_path(DONE).exists();
        if self.journal_path(SWAPPING).exists() {
            self.roll_back()?;
            self.enter_phase(SWAPPING, STAGING)?;
        }
        let mut modes = self.opened();
        for Step { path, change, staged, aside, .. } in &self.steps {
            let (leftover, ends_as) =
                if is_done { (aside, change.new) } else { (staged, change.old) };
            if exists(leftover) {
                at(leftover, Place::remove_file)?;
            }
            if ends_as.is_folder() {
                modes.insert(path, ends_as.mode);
            } else {
                modes.remove(&**path);
            }
        }
        for (folder, mode) in modes.into_iter().rev() {
            if disk::stat(folder).is_ok_and(|stat| {
                stat.is_some_and(|it| disk::type_of(&it).is_dir() && disk::bits_of(&it) != mode)
            }) {
                at(folder, |place| place.set_folder_mode(mode))?;
            }
        }
        let journal = self.journal_path(if is_done { DONE } else { STAGING });
        if journal.exists() {
            fs::remove_file(journal)?;
        }
        Ok(())
    }

    fn roll_back(&self) -> anyhow::Result<()> {
        for Step { name, path, change: Change { old, new }, staged, aside } in
            self.steps.iter().rev()
        {
            let has_made_way = !old.has_content() || exists(aside);
            if new.has_content() && has_made_way && !exists(staged) {
                // If the user has changed it since the process died, it stays.
                let present = self.job.probe(name)?;
                if present == *new || present.kind == Kind::Unreadable {
                    let staged = Place::of(staged)?;
                    at(path, |place| place.move_to(&staged))?;
                }
            } else if new.is_folder() && !old.is_folder() {
                // It was never made, or holds something of the user's.
                let _ = at(path, Place::remove_folder);
            }
        }
        for Step { path, change, aside, .. } in &self.steps {
            if exists(path) {
                continue;
            }
            if change.old.is_folder() {
                at(path, create_folder)?;
            } else if exists(aside) {
                let aside = Place::of(aside)?;
                at(path, |place| aside.move_to(place))?;
            }
        }
        Ok(())
    }
}

impl Job<'_> {
    /// Makes a file or a link where nothing is.
    pub fn write_node(
        &self,
        node: Node,
        place: &Place,
        owner: Option<&Stat>,
    ) -> anyhow::Result<()> {
        let mut file = None;
        if node.kind == Kind::Link {
            place.create_link(self.store.get(node.digest)?)?;
        } else {
            self.store.write_to(node.digest, file.insert(place.create_file()?))?;
        }
        // A change of owner clears the setuid bit, so it comes first.
        if let Some(owner) = owner {
            place.give_to_owner_of(owner);
        }
        if let Some(file) = file {
            rustix::fs::fchmod(file, disk::mode(node.mode))?;
        }
        Ok(())
    }
}

fn create_folder(place: &Place) -> rustix::io::Result<()> {
    place.create_folder()?;
    place.give_to_owner_of(&rustix::fs::fstat(&place.parent)?);
    Ok(())
}

fn exists(path: &Path) -> bool {
    disk::stat(path).is_ok_and(|stat| stat.is_some())
}

fn at(path: &Path, act: impl FnOnce(&Place) -> rustix::io::Result<()>) -> anyhow::Result<()> {
    Place::of(path)
        .and_then(|place| act(&place))
        .with_context(|| format!("cannot change {}", path.display()))
}
