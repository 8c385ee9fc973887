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

pub struct TrustedFiles {
    name: &'static str,
    /// These are relative to the folder.
    paths: &'static [&'static str],
    effects: Effects,
    in_use: Mutex<HashMap<PathBuf, Texts>>,
    faults: Mutex<HashMap<PathBuf, Vec<String>>>,
}

impl TrustedFiles {
    pub fn new(name: &'static str, paths: &'static [&'static str], effects: Effects) -> Self {
        Self { name, paths, effects, in_use: Mutex::default(), faults: Mutex::default() }
    }

    /// What was wrong with the folder's files when they were last read.
    pub fn faults_in(&self, folder: &Path) -> Vec<String> {
        self.faults.lock().get(folder).cloned().unwrap_or_default()
    }

    /// Blocks. Returns the files on disk if they are trusted, and otherwise the last trusted ones.
    pub fn read(&self, folder: &Path, trust: &Trust, notices: &Notices) -> Texts {
        let mut files = Texts::new();
        let mut effects = Vec::new();
        let mut faults = Vec::new();
        for path in self.paths {
            let path = folder.join(path);
            match self.read_with_effects(&path) {
                Ok(Some((text, file_effects))) if !file_effects.is_empty() => {
                    effects.extend(file_effects);
                    files.insert(path, text);
                }
                Ok(_) => {}
                Err(fault) => faults.push(format!("{fault} (its {} are left out)", self.name)),
            }
        }
        for fault in &faults {
            notices.post(fault);
        }
        self.faults.lock().insert(folder.to_owned(), faults);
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

    /// Returns the file's text and what it would do, or `None` if there is no such file.
    fn read_with_effects(&self, path: &Path) -> Result<Option<(String, Vec<String>)>, Fault> {
        let Some(text) = read_plain(path)? else { return Ok(None) };
        let effects = (self.effects)(path, &text)?;
        Ok(Some((text, effects)))
    }
}
