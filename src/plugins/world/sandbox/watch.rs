//! The OS holds rules to files and not to paths. This notices when the two have come apart.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Default)]
pub struct PathWatch {
    by: CompareBy,
    present: Vec<(PathBuf, Mark)>,
    /// Most watched paths are missing. They stay so for as long as the nearest folder above them is
    /// unchanged, which takes one look for them all.
    missing: BTreeMap<PathBuf, MissingPaths>,
}

struct MissingPaths {
    folder: Option<Mark>,
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum CompareBy {
    #[default]
    Identity,
    /// A change to what a file or a folder holds counts too.
    Content,
}

/// Identifies a file. An inode's number is soon used again, so times are compared as well.
#[derive(PartialEq)]
struct Mark {
    inode: (u64, u64),
    born: Option<SystemTime>,
    changed: Option<(i64, i64)>,
}

impl PathWatch {
    pub fn new(paths: impl IntoIterator<Item = PathBuf>, by: CompareBy) -> Self {
        let mut watch = Self { by, ..Self::default() };
        for path in paths {
            if let Some(mark) = Mark::at(&path, by) {
                watch.present.push((path, mark));
                continue;
            }
            let is_known = |above: &&Path| watch.missing.contains_key(*above) || above.exists();
            // A link that leads nowhere yet is mended in some other folder.
            let is_there = |above: &&Path| is_known(above) || above.is_symlink();
            let folder = path.ancestors().find(is_there).unwrap_or(&path).to_owned();
            let group = watch.missing.entry(folder).or_insert_with_key(|folder| MissingPaths {
                folder: Mark::at(folder, CompareBy::Content),
                paths: Vec::new(),
            });
            group.paths.push(path);
        }
        watch
    }

    pub fn has_changed(&mut self) -> bool {
        if self.present.iter().any(|(path, mark)| Mark::at(path, self.by).as_ref() != Some(mark)) {
            return true;
        }
        for (folder, group) in &mut self.missing {
            let now = Mark::at(folder, CompareBy::Content);
            if now == group.folder {
                continue;
            }
            if group.paths.iter().any(|path| path.exists()) {
                return true;
            }
            // If a folder on the way to one has been made, the rest can turn up there unnoticed.
            let is_on_the_way = |path: &PathBuf| {
                path.ancestors().take_while(|above| above != folder).any(Path::exists)
            };
            if !group.paths.iter().any(is_on_the_way) {
                group.folder = now;
            }
        }
        false
    }
}

impl Mark {
    fn at(path: &Path, by: CompareBy) -> Option<Self> {
        path.metadata().ok().map(|found| Self::of(&found, by))
    }

    fn of(found: &Metadata, by: CompareBy) -> Self {
        let born = found.created().ok();
        let needs_time = by == CompareBy::Content || (born.is_none() && found.is_file());
        let changed = needs_time.then(|| (found.ctime(), found.ctime_nsec()));
        Self { inode: (found.dev(), found.ino()), born, changed }
    }
}
