//! Takes a checkpoint: walks each root, reads the files that have changed, and stores the listings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::cache::{self, Cache, CachedEntry, CachedFolder};
use super::disk::{self, Place, Stamp};
use super::git_folder::GitFolder;
use super::job::Job;
use super::objects::CHUNK;
use super::tree::{Kind, Node, Snapshot, encode_entry};
use super::walk::{Entry, Position, Walk};
use super::worktree::Record;

/// A snapshot names no more than this of what it leaves out.
const MOST_NAMED: usize = 1000;

impl Job<'_> {
    /// The workspace, the folders that were added to it, and its repository wherever that lies.
    pub fn scan(&self) -> anyhow::Result<Snapshot> {
        let mut snapshot = self.scan_folder(&self.folder)?;
        let repository = GitFolder::holding(&self.folder).map(|git| git.common);
        let added = self.workspace.added.iter().filter_map(|folder| folder.canonicalize().ok());
        let mut others: Vec<_> = added.chain(repository.clone()).collect();
        others.sort_unstable();
        others.dedup_by(|later, earlier| later.starts_with(earlier));
        for root in others.into_iter().filter(|root| !root.starts_with(&self.folder)) {
            let in_git = Some(&root) == repository.as_ref();
            let node = self.scan_root(&root, &root, in_git, &mut snapshot.left_out)?;
            if in_git {
                snapshot.git_roots.insert(root.clone());
            }
            snapshot.roots.insert(root, node);
        }
        // The walk passes over our worktrees' HEADs and indexes, but a task's own go with its branch.
        if Record::around(self.home, &self.folder).is_some_and(|record| record.task.is_some())
            && let Some(GitFolder { own, common, .. }) = GitFolder::holding(&self.folder)
            && own != common
        {
            let node = self.scan_root(&own, &own, true, &mut snapshot.left_out)?;
            snapshot.roots.insert(own, node);
        }
        Ok(snapshot)
    }

    /// One folder alone, as if it were the workspace.
    pub fn scan_folder(&self, folder: &Path) -> anyhow::Result<Snapshot> {
        let mut snapshot = Snapshot { folder: folder.to_owned(), ..Snapshot::default() };
        let node = self.scan_root(folder, Path::new(""), false, &mut snapshot.left_out)?;
        snapshot.roots.insert(PathBuf::new(), node);
        Ok(snapshot)
    }

    fn scan_root(
        &self,
        root: &Path,
        name: &Path,
        in_git: bool,
        left_out: &mut BTreeMap<PathBuf, Kind>,
    ) -> anyhow::Result<Node> {
        let Some(stat) = disk::stat(root)? else { return Ok(Node::MISSING) };
        let place = Place::of(root)?;
        let mut entry = Entry::new(place.name.clone(), &stat);
        let mut cache = self.store.cached_folders(root)?;
        let began = jiff::Timestamp::now().as_nanosecond() as i64;
        let limits = self.workspace.limits;
        let deadline = Instant::now() + Duration::from_millis(limits.timeout_ms.min(1 << 40));
        if is_no_project(root) {
            entry.leave_out(Kind::NoProject);
        } else if entry.node.is_folder() {
            let mut skipped = vec![self.home.to_owned()];
            if name.is_absolute() {
                skipped.push(self.folder.clone());
            }
            let not_rebuildable = &self.workspace.not_rebuildable;
            let walk =
                Walk { cache: &cache, limits, began, deadline, skipped: &skipped, not_rebuildable };
            walk.enter(&mut entry, &place.parent, Position { path: root, depth: 0, in_git });
        }
        let mut unread = Vec::new();
        gather_unread(&mut entry, root, &mut unread);
        self.read_all(unread, deadline)?;
        let mut sealing = Sealing { job: self, cache: &mut cache, began, left_out };
        sealing.seal(&mut entry, root, name)?;
        for gone in cache.keys() {
            self.store.uncache_folder(gone)?;
        }
        Ok(entry.node)
    }

    /// Small files go first, since they are the ones that people wrote.
    fn read_all(
        &self,
        mut unread: Vec<(PathBuf, &mut Entry)>,
        deadline: Instant,
    ) -> anyhow::Result<()> {
        unread.sort_by_key(|(_, entry)| entry.stamp.size / CHUNK as u64);
        let helpers = rayon_core::current_num_threads().min(unread.len() / 4);
        let queue = Mutex::new(unread.into_iter());
        let next = || queue.lock().next();
        let failure = Mutex::new(None);
        let read_some = || {
            // Files come folder by folder, so the last one's is usually the next one's too.
            let mut last: Option<(PathBuf, Place)> = None;
            while let Some((path, entry)) = next() {
                if Instant::now() > deadline || failure.lock().is_some() {
                    entry.leave_out(Kind::Unread);
                    continue;
                }
                let place = match last.take().filter(|(other, _)| other.parent() == path.parent()) {
                    Some((_, place)) => Ok(Place { name: entry.name.clone(), ..place }),
                    None => Place::of(&path),
                };
                let Ok(place) = place else {
                    entry.leave_out(Kind::Unreadable);
                    continue;
                };
                if let Err(error) = self.read(&place, entry) {
                    failure.lock().get_or_insert(error.context(path.display().to_string()));
                }
                last = Some((path, place));
            }
        };
        rayon_core::in_place_scope(|scope| {
            for _ in 1..helpers {
                scope.spawn(|_| read_some());
            }
            read_some();
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Stores a file or a link. An `Err` is the store's trouble: the file's own leaves it out.
    fn read(&self, place: &Place, entry: &mut Entry) -> anyhow::Result<()> {
        match place.open_file() {
            Ok(file) => {
                let stat = rustix::fs::fstat(&file)?;
                if disk::type_of(&stat) != FileType::RegularFile {
                    entry.leave_out(Kind::Unread);
                    return Ok(());
                }
                // If it is written to from here on, the stamp is out of date and it is read again.
                entry.stamp = Stamp::of(&stat);
                let link_from = entry.is_worth_a_link().then_some(place);
                let (digest, size) = self.store.put_file(&file, entry.stamp.size, link_from)?;
                entry.node = Node { kind: Kind::File, mode: disk::bits_of(&stat), size, digest };
            }
            Err(Errno::NOENT) => entry.node = Node::MISSING,
            Err(_) => match (place.read_link(), entry.known) {
                (Ok(target), _) => {
                    let digest = self.store.put(&target)?;
                    entry.node =
                        Node { size: target.len() as u64, digest, ..Node::bare(Kind::Link) };
                }
                (Err(_), Some(digest)) => {
                    entry.node =
                        Node { kind: Kind::File, size: entry.stamp.size, digest, ..entry.node };
                }
                (Err(_), None) => entry.leave_out(Kind::Unreadable),
            },
        }
        Ok(())
    }

    /// What is at one path now, stored, whether or not a checkpoint would cover it.
    pub fn probe(&self, path: &Path) -> anyhow::Result<Node> {
        let real = self.real(path);
        let stat = match disk::stat(&real) {
            Ok(Some(stat)) => stat,
            Ok(None) => return Ok(Node::MISSING),
            Err(_) => return Ok(Node::bare(Kind::Unreadable)),
        };
        let place = Place::of(&real)?;
        let mut entry = Entry::new(place.name.clone(), &stat);
        if entry.node.kind == Kind::Unread {
            if entry.stamp.size > self.workspace.limits.max_file_bytes {
                entry.leave_out(Kind::TooLarge);
            } else {
                self.read(&place, &mut entry)?;
            }
        }
        Ok(entry.node)
    }
}

/// These hold every program's files and every secret, and would take minutes to copy.
pub fn is_no_project(folder: &Path) -> bool {
    let places = [std::env::home_dir(), Some(std::env::temp_dir())];
    places.into_iter().filter_map(|it| it?.canonicalize().ok()).any(|it| it.starts_with(folder))
}

fn gather_unread<'a>(
    entry: &'a mut Entry,
    path: &Path,
    unread: &mut Vec<(PathBuf, &'a mut Entry)>,
) {
    if entry.node.kind == Kind::Unread {
        return unread.push((path.to_owned(), entry));
    }
    for child in entry.folder.iter_mut().flat_map(|folder| &mut folder.entries) {
        if child.node.kind == Kind::Unread || child.folder.is_some() {
            let path = path.join(&child.name);
            gather_unread(child, &path, unread);
        }
    }
}

struct Sealing<'a> {
    job: &'a Job<'a>,
    /// Each folder is taken out as it is met, which leaves those that have gone.
    cache: &'a mut Cache,
    began: i64,
    left_out: &'a mut BTreeMap<PathBuf, Kind>,
}

impl Sealing<'_> {
    /// Gives each folder its digest, from the bottom up. `name` is its path as a snapshot has it.
    fn seal(&mut self, entry: &mut Entry, real: &Path, name: &Path) -> anyhow::Result<()> {
        if is_worth_naming(entry.node) && self.left_out.len() < MOST_NAMED {
            self.left_out.insert(name.to_owned(), entry.node.kind);
        }
        let Some(mut folder) = entry.folder.take() else { return Ok(()) };
        folder.entries.retain(|child| !child.node.is_missing());
        for child in &mut folder.entries {
            if child.folder.is_some() || is_worth_naming(child.node) {
                let paths = [real, name].map(|path| path.join(&child.name));
                self.seal(child, &paths[0], &paths[1])?;
            }
        }
        let remembered = folder.entries.iter().map(|child| CachedEntry {
            name: &child.name,
            node: child.node,
            stamp: child.stamp.to_remember(self.began),
        });
        let entries = cache::encode(entry.stamp.to_remember(self.began), remembered);
        if let Some(same) = self.cache.remove(real.as_os_str()).filter(|old| old.entries == entries)
        {
            entry.node.digest = same.digest;
            return Ok(());
        }
        let mut listing = Vec::new();
        for child in &folder.entries {
            encode_entry(&mut listing, &child.name, child.node);
        }
        let digest = self.job.store.put(&listing)?;
        entry.node.digest = digest;
        Ok(self.job.store.cache_folder(real.as_os_str(), &CachedFolder { digest, entries })?)
    }
}

fn is_worth_naming(node: Node) -> bool {
    node.kind == Kind::ClosedFolder || (node.is_left_out() && node.kind != Kind::Irrelevant)
}
