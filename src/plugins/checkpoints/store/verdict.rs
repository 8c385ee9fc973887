//! What the changes to a `.git` would do to its refs, HEAD, index and stash.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::git_folder::packed_refs;
use super::plan::Planner;
use super::repository::split;
use super::tree::below;

pub const STASH: &str = "refs/stash";
/// How the reflog words a change that only adds commits to a branch.
const FORWARD: [&str; 7] =
    ["commit:", "commit (initial)", "commit (merge)", "merge ", "pull:", "cherry-pick", "revert"];

#[derive(Default)]
pub struct Verdict {
    pub effects: Vec<String>,
    /// Without the change, something stays lost.
    pub recovers: bool,
    /// With the change, commits are on no branch any more.
    pub drops_commits: bool,
    pub drops_stash: bool,
    pub losses: Vec<RefLoss>,
}

/// A ref that would lose what it has now.
pub struct RefLoss {
    /// The git folder that holds it.
    pub folder: PathBuf,
    pub name: String,
    pub kind: LossKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LossKind {
    /// Commits or stashes that were added to it.
    Commits,
    /// It was made, with no commit of its own.
    Name,
    /// It was amended, rebased or reset, so the change also brings something back.
    Rewrite,
}

#[derive(Clone, Copy)]
pub enum Side {
    Present,
    Planned,
}

impl Verdict {
    fn note_loss(&mut self, folder: &Path, name: &str, kind: LossKind) {
        self.losses.push(RefLoss { folder: folder.to_owned(), name: name.to_owned(), kind });
    }
}

impl Planner<'_> {
    /// Judges the changes in `self.careful`.
    pub fn judge(&mut self, repository: &Path) -> anyhow::Result<Verdict> {
        let mut verdict = Verdict::default();
        let mut changed = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
        for (path, change) in
            self.careful.iter().filter(|(path, _)| below(path, repository).is_some())
        {
            let is_file = change.old.has_content() || change.new.has_content();
            if let Some((folder, rest)) = split(path, repository).filter(|_| is_file) {
                changed.entry(folder.to_owned()).or_default().push(rest.to_owned());
            }
        }
        for (folder, paths) in changed {
            let first = verdict.effects.len();
            self.judge_folder(&folder, &paths, &mut verdict)?;
            if let Some(module) = folder.file_name().filter(|_| folder != repository) {
                for effect in &mut verdict.effects[first..] {
                    *effect = format!("in {}, {effect}", module.display());
                }
            }
        }
        Ok(verdict)
    }

    fn judge_folder(
        &mut self,
        folder: &Path,
        paths: &[PathBuf],
        verdict: &mut Verdict,
    ) -> anyhow::Result<()> {
        let has = |part: &str| paths.iter().any(|path| path.starts_with(part));
        let head = self.read(&folder.join("HEAD"), Side::Present)?;
        let head_then = self.read(&folder.join("HEAD"), Side::Planned)?;
        if head.is_empty() != head_then.is_empty() {
            verdict.recovers |= head.is_empty();
            let effect =
                if head.is_empty() { "the repository comes back" } else { "the repository goes" };
            verdict.effects.push(effect.to_owned());
            return Ok(());
        }
        if head != head_then {
            let place = head_then.trim().strip_prefix("ref: refs/heads/");
            let place = place.map_or_else(|| format!("{head_then:.8}"), str::to_owned);
            verdict.effects.push(format!("HEAD goes to {place}"));
        }
        self.judge_refs(folder, paths, verdict)?;
        let stashes = self.read(&folder.join("logs/refs/stash"), Side::Present)?;
        let stashes_then = self.read(&folder.join("logs/refs/stash"), Side::Planned)?;
        let ids = |log: &str| -> BTreeSet<String> {
            log.lines().filter_map(logged_id).map(str::to_owned).collect()
        };
        if !ids(&stashes_then).is_subset(&ids(&stashes)) {
            verdict.recovers = true;
            verdict.effects.push("a stash comes back".to_owned());
        }
        if !ids(&stashes).is_subset(&ids(&stashes_then)) {
            verdict.drops_stash = true;
            verdict.effects.push("a stash goes".to_owned());
            verdict.note_loss(folder, STASH, LossKind::Commits);
        }
        if has("reftable") {
            verdict.drops_commits = true;
            verdict.effects.push("its refs change".to_owned());
        }
        for (part, effect) in [
            ("index", "what is staged changes"),
            ("config", "its config changes"),
            ("hooks", "its hooks change"),
        ] {
            if has(part) {
                verdict.effects.push(effect.to_owned());
            }
        }
        let comes_back = |path: &PathBuf| {
            let is_object = path.starts_with("objects") || path.starts_with("lfs");
            is_object && self.careful.get(&folder.join(path)).is_some_and(|it| it.new.has_content())
        };
        if paths.iter().any(comes_back) {
            verdict.effects.push("deleted objects come back".to_owned());
        }
        Ok(())
    }

    fn judge_refs(
        &mut self,
        folder: &Path,
        paths: &[PathBuf],
        verdict: &mut Verdict,
    ) -> anyhow::Result<()> {
        let packed_now = self.read(&folder.join("packed-refs"), Side::Present)?;
        let packed_then = self.read(&folder.join("packed-refs"), Side::Planned)?;
        let packed =
            [&packed_now, &packed_then].map(|text| packed_refs(text).collect::<BTreeMap<_, _>>());
        let repacked = packed
            .iter()
            .flat_map(BTreeMap::keys)
            .filter(|name| packed[0].get(*name) != packed[1].get(*name));
        let loose =
            paths.iter().filter_map(|path| path.to_str()).filter(|it| it.starts_with("refs/"));
        let names: BTreeSet<&str> = loose.chain(repacked.copied()).collect();
        for name in names {
            if name == STASH || name.starts_with("refs/remotes/") {
                continue;
            }
            let mut value = |side: Side| {
                let loose = self.read(&folder.join(name), side)?.trim().to_owned();
                let packed = packed[side as usize].get(name).map(|id| (*id).to_owned());
                anyhow::Ok(if loose.is_empty() { packed } else { Some(loose) })
            };
            let short = name.trim_start_matches("refs/heads/").trim_start_matches("refs/");
            match (value(Side::Present)?, value(Side::Planned)?) {
                (now, then) if now == then => {}
                (None, _) => {
                    verdict.recovers = true;
                    verdict.effects.push(format!("{short} comes back"));
                }
                (Some(_), then) => {
                    let log = folder.join("logs").join(name);
                    let log_now = self.read(&log, Side::Present)?;
                    let since =
                        log_now.strip_prefix(&self.read(&log, Side::Planned)?).unwrap_or_default();
                    let messages: Vec<_> =
                        since.lines().filter_map(|it| Some(it.split_once('\t')?.1)).collect();
                    let is_forward =
                        |message: &&str| FORWARD.iter().any(|start| message.starts_with(start));
                    match then {
                        Some(id) => {
                            let only_grew = !messages.is_empty() && messages.iter().all(is_forward);
                            verdict.drops_commits |= only_grew;
                            verdict.recovers |= !only_grew;
                            let kind =
                                if only_grew { LossKind::Commits } else { LossKind::Rewrite };
                            verdict.note_loss(folder, name, kind);
                            verdict.effects.push(format!("{short} goes to {id:.8}"));
                        }
                        None => {
                            let has_commits = messages.iter().any(is_forward);
                            verdict.drops_commits |= has_commits;
                            let kind = if has_commits { LossKind::Commits } else { LossKind::Name };
                            verdict.note_loss(folder, name, kind);
                            verdict.effects.push(format!("{short} goes"));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Empty if there is no such file.
    pub fn read(&mut self, path: &Path, side: Side) -> anyhow::Result<String> {
        let node = match (side, self.careful.get(path)) {
            (Side::Planned, Some(change)) => change.new,
            _ => self.lookup.present(path)?,
        };
        let bytes = if node.has_content() { self.job.store.get(node.digest)? } else { Vec::new() };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// The commit that a line of a reflog moved its ref to.
pub fn logged_id(line: &str) -> Option<&str> {
    line.split(' ').nth(1)
}
