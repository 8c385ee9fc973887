//! What a plan would do to each `.git`, and whether it should unless the user says otherwise.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::compare::Change;
use super::git_folder::packed_refs;
use super::listing::spell;
use super::plan::Planner;
use super::tree::below;
use crate::seams::checkpoints::{Kept, RepositoryChange};

/// The names at the top of a git folder that matter here. A submodule's folder has them again.
const PARTS: [&str; 10] = [
    "HEAD",
    "index",
    "packed-refs",
    "refs",
    "logs",
    "objects",
    "lfs",
    "reftable",
    "config",
    "hooks",
];
/// How the reflog words a change that only adds commits to a branch.
const FORWARD: [&str; 7] =
    ["commit:", "commit (initial)", "commit (merge)", "merge ", "pull:", "cherry-pick", "revert"];
const MOST_EFFECTS: usize = 6;

/// The git folder that `path` lies in. A `.git` that is a file only points to one, and is not it.
pub fn repository_of(
    path: &Path,
    change: Change,
    git_roots: &BTreeSet<PathBuf>,
) -> Option<PathBuf> {
    if let Some(root) = git_roots.iter().find(|root| below(path, root).is_some()) {
        return Some(root.clone());
    }
    let outermost = path.ancestors().filter(|above| above.ends_with(".git")).last()?;
    let is_pointer = outermost == path && !change.old.is_folder() && !change.new.is_folder();
    (!is_pointer).then(|| outermost.to_owned())
}

/// Splits a path into the git folder or submodule's folder that it belongs to, and the rest.
fn split<'a>(path: &'a Path, repository: &Path) -> Option<(&'a Path, &'a Path)> {
    let is_part = |above: &&Path| PARTS.iter().any(|part| above.ends_with(part));
    let inside = path.ancestors().take_while(|above| *above != repository);
    let folder = inside.filter(is_part).last()?.parent()?;
    Some((folder, path.strip_prefix(folder).ok()?))
}

#[derive(Default)]
struct Verdict {
    effects: Vec<String>,
    /// Without the change, something stays lost.
    recovers: bool,
    /// With the change, commits are on no branch any more.
    drops_commits: bool,
    drops_stash: bool,
}

#[derive(Clone, Copy)]
enum Side {
    Present,
    Planned,
}

/// What is to be done to the repositories, in the careful outcome and in the thorough one.
pub struct Decisions {
    pub careful: Vec<RepositoryChange>,
    pub thorough: Vec<RepositoryChange>,
}

impl Planner<'_> {
    /// Takes out of both outcomes what is not to be done to a repository.
    pub fn decide_repositories(&mut self) -> anyhow::Result<Decisions> {
        for repository in self.changed_repositories() {
            self.spare_later_work(&repository);
        }
        let (careful, _) = self.decide(|verdict| verdict.recovers || !verdict.drops_commits)?;

        // The user's own work in git is in the way of this outcome, so by default it goes further
        // than the careful one only to bring back what is lost, and at the cost of nothing.
        let careful_changes =
            std::mem::replace(&mut self.careful, std::mem::take(&mut self.thorough));
        let (mut thorough, included) = self
            .decide(|verdict| verdict.recovers && !verdict.drops_commits && !verdict.drops_stash)?;
        self.thorough = std::mem::replace(&mut self.careful, careful_changes);
        for (path, change) in &self.careful {
            if repository_of(path, *change, &self.git_roots)
                .is_some_and(|it| !included.contains(&it))
            {
                self.thorough.insert(path.clone(), *change);
            }
        }
        for row in careful.iter().filter(|row| row.is_included) {
            if !included.iter().any(|repository| spell(repository) == row.path) {
                thorough.retain(|other| other.path != row.path);
                thorough.push(row.clone());
            }
        }
        Ok(Decisions { careful, thorough })
    }

    /// Sentences on the refs that stay because they have been moved since, with where each was.
    pub fn describe_git_clashes(&self) -> anyhow::Result<Vec<String>> {
        let mut sentences = Vec::new();
        for (path, _) in self.kept.iter().filter(|(_, why)| **why == Kept::Clash) {
            if let Some(change) = self.thorough.get(path).filter(|change| change.new.has_content())
                && let Some(repository) = repository_of(path, *change, &self.git_roots)
                && let Some((_, name)) = split(path, &repository)
                && (name.starts_with("refs/heads") || name == "refs/stash")
            {
                let id = self.job.store.get(change.new.digest)?;
                sentences.push(format!(
                    "{} in {} has moved since, so it stays unless you go back exactly, with git's \
                    history. It was at {:.12}.",
                    spell(name),
                    spell(&repository),
                    String::from_utf8_lossy(&id)
                ));
            }
        }
        sentences.truncate(MOST_EFFECTS);
        Ok(sentences)
    }

    fn changed_repositories(&mut self) -> BTreeSet<PathBuf> {
        self.careful.retain(|_, change| change.old != change.new);
        let changes = self.careful.iter();
        changes.filter_map(|(path, change)| repository_of(path, *change, &self.git_roots)).collect()
    }

    /// Decides for the changes in `self.careful`. Also returns the repositories that are included.
    fn decide(
        &mut self,
        by_default: fn(&Verdict) -> bool,
    ) -> anyhow::Result<(Vec<RepositoryChange>, BTreeSet<PathBuf>)> {
        let mut told = Vec::new();
        let mut included = BTreeSet::new();
        for repository in self.changed_repositories() {
            let verdict = self.judge(&repository)?;
            let is_included = self.goal.history.unwrap_or(by_default(&verdict));
            if !verdict.effects.is_empty() {
                let mut effects = verdict.effects;
                if effects.len() > MOST_EFFECTS {
                    let more = effects.split_off(MOST_EFFECTS - 1).len();
                    effects.push(format!("{more} more"));
                }
                told.push(RepositoryChange { path: spell(&repository), effects, is_included });
            }
            if is_included {
                included.insert(repository);
            }
        }
        let goes = |repository: &&PathBuf| {
            self.careful.get(*repository).is_some_and(|change| change.new.is_missing())
        };
        let removed: BTreeSet<_> = included.iter().filter(goes).collect();
        self.careful.retain(|path, change| match repository_of(path, *change, &self.git_roots) {
            None => true,
            Some(repository) if removed.contains(&repository) => true,
            Some(repository) => {
                included.contains(&repository) && !must_stay(path, *change, &repository)
            }
        });
        Ok((told, included))
    }

    /// Where the user has committed or switched since, HEAD and the index stay with what they did.
    fn spare_later_work(&mut self, repository: &Path) {
        let is_ref = |path: &Path| {
            split(path, repository).is_some_and(|(_, rest)| {
                rest == "HEAD" || rest == "packed-refs" || rest.starts_with("refs/heads")
            })
        };
        let inside = |path: &&PathBuf| below(path, repository).is_some();
        let clashing = self.kept.iter().filter(|(_, why)| **why != Kept::Skipped);
        let has_clash = clashing.map(|(path, _)| path).filter(inside).any(|path| is_ref(path));
        let moves_a_ref = self.careful.keys().filter(inside).any(|path| is_ref(path));
        let is_own = repository == ".git" || repository.is_absolute();
        let has_head_moved = is_own && self.has_head_moved;
        let was_moved_by_others = has_clash || (has_head_moved && !moves_a_ref);
        if !was_moved_by_others {
            // An index that stayed behind as HEAD went back would undo commits at the next commit.
            let index = repository.join("index");
            if has_head_moved
                && self.kept.get(&index) == Some(&Kept::Clash)
                && let Some(change) = self.thorough.get(&index)
            {
                self.careful.insert(index, *change);
            }
            return;
        }
        let would_go = self.careful.get(repository).is_some_and(|change| change.new.is_missing());
        self.careful.retain(|path, _| {
            if below(path, repository).is_none() {
                return true;
            }
            let rest = split(path, repository).map(|(_, rest)| rest);
            !would_go && !rest.is_some_and(|rest| rest == "HEAD" || rest == "index")
        });
    }

    fn judge(&mut self, repository: &Path) -> anyhow::Result<Verdict> {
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
            log.lines().filter_map(|line| Some(line.split(' ').nth(1)?.to_owned())).collect()
        };
        if !ids(&stashes_then).is_subset(&ids(&stashes)) {
            verdict.recovers = true;
            verdict.effects.push("a stash comes back".to_owned());
        } else if stashes != stashes_then {
            verdict.effects.push("a stash goes".to_owned());
        }
        verdict.drops_stash |= !ids(&stashes).is_subset(&ids(&stashes_then));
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
            if name == "refs/stash" || name.starts_with("refs/remotes/") {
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
                            verdict.effects.push(format!("{short} goes to {id:.8}"));
                        }
                        None => {
                            verdict.drops_commits |= messages.iter().any(is_forward);
                            verdict.effects.push(format!("{short} goes"));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Empty if there is no such file.
    fn read(&mut self, path: &Path, side: Side) -> anyhow::Result<String> {
        let node = match (side, self.careful.get(path)) {
            (Side::Planned, Some(change)) => change.new,
            _ => self.lookup.present(path)?,
        };
        let bytes = if node.has_content() { self.job.store.get(node.digest)? } else { Vec::new() };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// An object may be needed by what the user did since, and a remote's refs say what is true there.
/// So these only ever come back.
fn must_stay(path: &Path, change: Change, repository: &Path) -> bool {
    let Some((_, rest)) = split(path, repository) else { return false };
    let is_object = rest.starts_with("objects") || rest.starts_with("lfs");
    let is_remote = rest.starts_with("refs/remotes") || rest.starts_with("logs/refs/remotes");
    (is_object && change.new.is_missing()) || (is_remote && !change.old.is_missing())
}

/// Whether two of git's index files hold the same entries, whatever times they note for the files.
pub fn stages_the_same(one: &[u8], other: &[u8]) -> bool {
    // An index does not say whether its ids are SHA-1 or SHA-256.
    [20, 32].into_iter().any(|id_length| {
        let entries = staged(one, id_length);
        entries.is_some() && entries == staged(other, id_length)
    })
}

/// The mode, id, flags and name of each entry. The layout is that of gitformat-index(5).
fn staged(mut index: &[u8], id_length: usize) -> Option<Vec<u8>> {
    let header = index.split_off(..12)?;
    let version = *header.strip_prefix(b"DIRC")?.get(3)?;
    let mut entries = Vec::new();
    for _ in 0..u32::from_be_bytes(header[8..].try_into().ok()?) {
        let start = index.len();
        let fixed = index.split_off(..40 + id_length + 2)?;
        let has_more_flags = fixed[40 + id_length] & 0x40 != 0;
        entries.extend(&fixed[24..28]);
        entries.extend(&fixed[40..]);
        if has_more_flags {
            entries.extend(index.split_off(..2)?);
        }
        if version == 4 {
            // A number, of seven bits to a byte, says how much of the last name is dropped.
            entries.extend(index.split_off(..=index.iter().position(|byte| *byte < 0x80)?)?);
        }
        entries.extend(index.split_off(..=index.iter().position(|byte| *byte == 0)?)?);
        if version != 4 {
            let length = start - index.len();
            let padding = index.split_off(..length.next_multiple_of(8) - length)?;
            if padding.iter().any(|byte| *byte != 0) {
                return None;
            }
        }
    }
    Some(entries)
}
