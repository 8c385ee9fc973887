//! Keeps a copy of each file that runs outside the sandbox, and puts it back if a command has
//! changed it. Landlock cannot refuse such a write, and no mount can in a file that git may replace.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::layout::Layout;
use super::{git_config, history};
use crate::plugins::world::protocol::PutBack;
use crate::plugins::world::sandbox::{CompareBy, PathWatch, SandboxPlan, git, real};
use crate::support::diff::LineDiff;
use crate::support::repository::Repository;
use crate::support::text::shortened;

const MOST_FILES_IN_A_ROOT: usize = 1000;
const LARGEST_FILE: u64 = 256 << 20;
const DIFF_BYTES: usize = 100_000;
const SKIPPED: [&str; 3] = ["node_modules", "__pycache__", ".git"];

#[derive(Clone, PartialEq, Eq, Hash)]
enum Content {
    File { bytes: Arc<[u8]>, mode: u32 },
    Link(PathBuf),
}

type Files = BTreeMap<PathBuf, Content>;

#[derive(Default)]
pub struct Controls {
    /// What the files held when they were last as they should be.
    files: Files,
    /// The files and folders in which they were looked for.
    roots: BTreeSet<PathBuf>,
    repositories: Vec<PathBuf>,
    /// The stashes that there were when the files were last read.
    stashes: Vec<String>,
    /// Tells that nothing has changed, without reading anything.
    watch: Option<PathWatch>,
    /// Each version that has been in place. To return to one, as `git stash pop` does, is no change.
    accepted: HashSet<(PathBuf, Content)>,
    /// The versions that were put back. A later checkout must not bring one in unasked.
    refused: HashSet<(PathBuf, Content)>,
    /// The latest of those for each path. `None` is a removal.
    offered: BTreeMap<PathBuf, Option<Content>>,
}

impl Controls {
    /// With `blamed_since`, commands have run since then. Without, all changes are the user's.
    pub fn check(
        &mut self,
        plan: &SandboxPlan,
        layout: &Layout,
        blamed_since: Option<SystemTime>,
    ) -> Vec<PutBack> {
        if self.is_current(layout) {
            return Vec::new();
        }
        self.repositories.clone_from(&layout.repositories);
        let roots = roots_of(plan, layout);
        let mut put_back = Vec::new();
        if let Some(since) = blamed_since {
            let (now, _) = read_all(roots.keys());
            let paths: BTreeSet<_> = now.keys().chain(self.files.keys()).cloned().collect();
            for path in paths {
                if now.get(&path) != self.files.get(&path) && self.is_blamed(&path, &roots, since) {
                    put_back.extend(self.judge(plan, &path, now.get(&path), since));
                }
            }
        }
        self.roots = roots.into_keys().collect();
        self.take_as_they_are();
        put_back
    }

    /// Whether the files are as they were when they were last read.
    pub fn is_current(&mut self, layout: &Layout) -> bool {
        let is_unchanged = self.watch.as_mut().is_some_and(|watch| !watch.has_changed());
        is_unchanged && self.repositories == layout.repositories
    }

    /// Whether it knows of a version that is no longer in place: one that may come back, or one
    /// that must not.
    pub fn has_history(&self) -> bool {
        !self.refused.is_empty() || self.accepted.len() > self.files.len()
    }

    /// Makes the changes that were put back, now that the user has agreed to them.
    pub fn reapply(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        for path in paths {
            if let Some(content) = self.offered.remove(path) {
                write(path, content.as_ref())?;
            }
        }
        self.take_as_they_are();
        // A config that is reapplied may name another folder of hooks.
        self.watch = None;
        Ok(())
    }

    fn take_as_they_are(&mut self) {
        let (files, watch) = read_all(self.roots.iter());
        self.accepted.extend(files.clone());
        self.files = files;
        let repositories = self.repositories.iter().filter_map(|top| Repository::holding(top));
        self.stashes = repositories.flat_map(|found| history::stashes(&found)).collect();
        self.watch = Some(watch);
    }

    /// A repository that has only now been found is the command's doing if it is new. One that has
    /// gone, or moved, took its hooks along.
    fn is_blamed(&self, path: &Path, roots: &Roots, since: SystemTime) -> bool {
        let mut holding = roots.iter().filter(|(root, _)| path.starts_with(root));
        holding.any(|(root, git_folder)| {
            let is_in_new_repository = git_folder.as_ref().is_some_and(|folder| {
                root.starts_with(folder) && history::was_made_since(folder, since)
            });
            self.roots.contains(root) || is_in_new_repository
        })
    }

    fn judge(
        &mut self,
        plan: &SandboxPlan,
        path: &Path,
        now: Option<&Content>,
        since: SystemTime,
    ) -> Option<PutBack> {
        let mut wanted = self.files.get(path).cloned();
        let is_config = git::is_control(path) && git::CONFIGS.iter().any(|it| path.ends_with(it));
        if is_config {
            let new_text = text_of(now);
            let old_text = text_of(wanted.as_ref());
            if git_config::risky_lines(&new_text) == git_config::risky_lines(&old_text) {
                return None;
            }
            if let Some(text) = git_config::with_risky_lines_of(&new_text, &old_text) {
                let mode = match now {
                    Some(Content::File { mode, .. }) => *mode,
                    _ => 0o644,
                };
                wanted = Some(Content::File { bytes: text.into_bytes().into(), mode });
            }
        }
        if self.is_explained(path, now, since) {
            return None;
        }
        self.refused.extend(now.map(|content| (path.to_owned(), content.clone())));
        self.offered.insert(path.to_owned(), now.cloned());
        let inside = plan.project.first().and_then(|workspace| path.strip_prefix(workspace).ok());
        Some(PutBack {
            path: path.to_owned(),
            shown: inside.unwrap_or(path).display().to_string(),
            unified: difference(wanted.as_ref(), now),
            failure: write(path, wanted.as_ref()).err().map(|error| error.to_string()),
        })
    }

    fn is_explained(&self, path: &Path, now: Option<&Content>, since: SystemTime) -> bool {
        let Some(content) = now else {
            let before = self.files.get(path);
            return before.is_some_and(|it| history::explains_removal(path, it.bytes()));
        };
        let version = (path.to_owned(), content.clone());
        // A copy of a repository has the hooks of its original.
        let is_copy = |(known, other): &(PathBuf, Content)| {
            git::is_control(path) && known.file_name() == path.file_name() && other == content
        };
        if self.accepted.contains(&version) || self.accepted.iter().any(is_copy) {
            return true;
        }
        if self.refused.contains(&version) {
            return false;
        }
        if history::explains_content(path, content.bytes(), since)
            || history::is_stashed(path, content.bytes(), &self.stashes)
        {
            return true;
        }
        // A version that was refused may have been committed, and must not get in by a merge.
        let has_refusals = self.refused.iter().any(|(refused, _)| refused == path);
        let Some(before) = self.files.get(path).filter(|_| !has_refusals) else { return false };
        history::explains_merge(path, [before.bytes(), content.bytes()], &self.stashes, since)
    }
}

impl Content {
    /// As git stores it.
    fn bytes(&self) -> &[u8] {
        match self {
            Self::File { bytes, .. } => bytes,
            Self::Link(target) => target.as_os_str().as_encoded_bytes(),
        }
    }
}

/// Each file or folder to look in, with the git folder that makes it run, if one does.
type Roots = BTreeMap<PathBuf, Option<PathBuf>>;

fn roots_of(plan: &SandboxPlan, layout: &Layout) -> Roots {
    let mut roots: Roots = plan.controls.iter().map(|path| (path.clone(), None)).collect();
    for repository in layout.repositories.iter().filter_map(|top| Repository::holding(top)) {
        for folder in git::folders(&repository) {
            for name in git::CONFIGS.iter().chain(&["hooks"]) {
                roots.insert(folder.join(name), Some(folder.clone()));
            }
        }
        let elsewhere = git::hooks_path(&repository).into_iter();
        roots.extend(elsewhere.chain(git::linked_hooks(&repository)).map(|hooks| (hooks, None)));
    }
    let targets: Vec<_> = roots.iter().map(|(root, owner)| (real(root), owner.clone())).collect();
    roots.extend(targets);
    roots.retain(|root, _| plan.lies_in_writable(root));
    roots
}

/// The watch is set before anything is read, so that no change can fall between the two.
fn read_all<'a>(roots: impl Iterator<Item = &'a PathBuf>) -> (Files, PathWatch) {
    let mut paths = Vec::new();
    for root in roots {
        let end = paths.len() + MOST_FILES_IN_A_ROOT;
        let mut next = paths.len();
        paths.push(root.clone());
        while let Some(folder) = paths.get(next).cloned() {
            next += 1;
            if !folder.is_symlink() {
                let entries = folder.read_dir().into_iter().flatten().flatten();
                let inside = entries.map(|entry| entry.path()).filter(|path| can_run(path));
                paths.extend(inside.take(end.saturating_sub(paths.len())));
            }
        }
    }
    let watch = PathWatch::new(paths.clone(), CompareBy::Content);
    let files = paths.into_iter().filter_map(|path| Some((path.clone(), read(&path)?)));
    (files.collect(), watch)
}

/// Hooks keep their logs beside them, and git its samples.
fn can_run(path: &Path) -> bool {
    let is_inert = path.extension().is_some_and(|it| it == "sample" || it == "log");
    !is_inert && !SKIPPED.iter().any(|name| path.ends_with(name))
}

fn read(path: &Path) -> Option<Content> {
    let found = path.symlink_metadata().ok()?;
    if found.is_symlink() {
        return path.read_link().ok().map(Content::Link);
    }
    if !found.is_file() || found.len() > LARGEST_FILE {
        return None;
    }
    let mode = found.permissions().mode() & 0o777;
    Some(Content::File { bytes: fs::read(path).ok()?.into(), mode })
}

fn write(path: &Path, content: Option<&Content>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    match content {
        None => fs::remove_file(path),
        Some(Content::Link(target)) => {
            // It may be missing, and if it cannot be removed then the link will say so.
            let _ = fs::remove_file(path);
            fs::create_dir_all(folder)?;
            symlink(target, path)
        }
        Some(Content::File { bytes, mode }) => {
            fs::create_dir_all(folder)?;
            let mut staged = tempfile::NamedTempFile::new_in(folder)?;
            staged.write_all(bytes)?;
            staged.as_file().set_permissions(Permissions::from_mode(*mode))?;
            staged.persist(path)?;
            Ok(())
        }
    }
}

fn text_of(content: Option<&Content>) -> String {
    match content {
        None => String::new(),
        Some(Content::Link(target)) => format!("(a link to {})\n", target.display()),
        Some(Content::File { bytes, .. }) if bytes.contains(&0) => {
            format!("({} bytes that are not text)\n", bytes.len())
        }
        Some(Content::File { bytes, .. }) => String::from_utf8_lossy(bytes).into_owned(),
    }
}

fn difference(before: Option<&Content>, after: Option<&Content>) -> String {
    let mut texts = [text_of(before), text_of(after)];
    if texts[0] == texts[1] {
        texts = [before, after].map(|content| match content {
            Some(Content::File { mode, .. }) => format!("(mode {mode:o})\n"),
            _ => String::new(),
        });
    }
    shortened(&LineDiff::between(&texts[0], &texts[1], None).unified(), DIFF_BYTES)
}
