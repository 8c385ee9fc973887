//! All the names that a path may stand for.

use std::fs;
use std::path::{Path, PathBuf};

use globset::Glob;

use super::resolve;
use crate::plugins::world::protocol::expand;
use crate::seams::fs::Resolved;

const MAX_MATCHES: usize = 2000;

pub fn of(path: &Path) -> Resolved {
    let written: PathBuf = expand(path).components().collect();
    let real = |path: &Path| resolve(path).unwrap_or_else(|_| path.to_owned());
    let found = wildcard(&written).into_iter().filter(|path| *path != written);
    let matches = found.flat_map(|path| [real(&path), path]);
    let matches = matches.filter(|path| path.to_str().is_some()).collect();
    Resolved { real: real(&written), is_folder: written.is_dir(), matches, written }
}

fn wildcard(pattern: &Path) -> Vec<PathBuf> {
    pattern.iter().fold(vec![PathBuf::new()], |folders, name| {
        let text = name.to_string_lossy();
        let glob = text.contains(['*', '?', '[']).then(|| Glob::new(&text).ok()).flatten();
        let Some(glob) = glob.map(|glob| glob.compile_matcher()) else {
            return folders.into_iter().map(|folder| folder.join(name)).collect();
        };
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let fits = |entry: &fs::DirEntry| {
            let found = entry.file_name();
            let is_hidden = found.as_encoded_bytes().starts_with(b".") && !text.starts_with('.');
            !is_hidden && glob.is_match(found)
        };
        entries.filter(fits).map(|entry| entry.path()).take(MAX_MATCHES).collect()
    })
}
