//! Files that other programs also read, such as `.mcp.json`, in the version that is trusted.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{Claim, Trust};
use crate::seams::launch::Notices;
use crate::support::file::{Fault, read_plain};

type Texts = BTreeMap<PathBuf, String>;
/// What a file would do, a line to each. A file that would do nothing needs no trust.
type Effects = fn(&Path, &str) -> Result<Vec<String>, Fault>;

/// The version of one claim's files that is in use, in each folder.
pub struct TrustedVersions {
    name: &'static str,
    in_use: Mutex<HashMap<PathBuf, Texts>>,
}

impl TrustedVersions {
    pub fn new(name: &'static str) -> Self {
        Self { name, in_use: Mutex::default() }
    }

    /// Returns `files` if they are trusted, and otherwise the last ones that were.
    pub fn admit(&self, folder: &Path, files: Texts, effects: Vec<String>, trust: &Trust) -> Texts {
        let mut all = self.in_use.lock();
        let in_use = all.entry(folder.to_owned()).or_default();
        let mut claim =
            Claim { name: self.name, folder: folder.to_owned(), files: files.clone(), effects };
        // Removing a file is a change too: it may have held a guard.
        for gone in in_use.keys() {
            claim.files.entry(gone.clone()).or_default();
        }
        if trust.admits(claim) {
            *in_use = files;
        }
        in_use.clone()
    }
}

/// Files whose places in a folder are fixed.
pub struct TrustedFiles {
    versions: TrustedVersions,
    /// These are relative to the folder.
    paths: &'static [&'static str],
    effects: Effects,
}

impl TrustedFiles {
    pub fn new(name: &'static str, paths: &'static [&'static str], effects: Effects) -> Self {
        Self { versions: TrustedVersions::new(name), paths, effects }
    }

    /// Blocks. Returns the files on disk if they are trusted, and otherwise the last trusted ones.
    pub fn read(&self, folder: &Path, trust: &Trust, notices: &Notices) -> Texts {
        let mut files = Texts::new();
        let mut effects = Vec::new();
        for path in self.paths {
            let path = folder.join(path);
            match self.read_with_effects(&path) {
                Ok(Some((text, file_effects))) if !file_effects.is_empty() => {
                    effects.extend(file_effects);
                    files.insert(path, text);
                }
                Ok(_) => {}
                Err(fault) => {
                    notices.post(format!("{fault} (its {} are left out)", self.versions.name));
                }
            }
        }
        self.versions.admit(folder, files, effects, trust)
    }

    /// Returns the file's text and what it would do, or `None` if there is no such file.
    fn read_with_effects(&self, path: &Path) -> Result<Option<(String, Vec<String>)>, Fault> {
        let Some(text) = read_plain(path)? else { return Ok(None) };
        let effects = (self.effects)(path, &text)?;
        Ok(Some((text, effects)))
    }
}
