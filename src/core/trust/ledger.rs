//! `trusted.json`: what the user said about each folder's files, by their SHA-256.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};

use super::{Claim, ClaimKey};
use crate::support::file;
use crate::support::words::hex;

const NAME: &str = "trusted.json";

/// The decisions, keyed by folder and then by the claim's name.
type Folders = BTreeMap<String, BTreeMap<String, Decision>>;

pub struct TrustLedger {
    home: PathBuf,
    folders: Folders,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    pub trusted: bool,
    pub files: Digests,
}

/// The SHA-256 of each file, keyed by its path. An empty file counts as no file.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digests(BTreeMap<String, String>);

impl Digests {
    pub fn of(claim: &Claim) -> Self {
        let mut digests = BTreeMap::new();
        for (path, text) in &claim.files {
            if text.is_empty() {
                continue;
            }
            let sum = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
            digests.insert(spelled(claim.shorten(path)), hex(sum.as_ref()));
        }
        Self(digests)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The files that only one of the two has, or that they differ on.
    pub fn differing_files(&self, other: &Self) -> Vec<PathBuf> {
        let gone = other.0.keys().filter(|path| !self.0.contains_key(*path));
        let changed = self.0.keys().filter(|path| self.0.get(*path) != other.0.get(*path));
        changed.chain(gone).map(PathBuf::from).collect()
    }
}

impl TrustLedger {
    /// A damaged file trusts nothing, so the user is asked again.
    pub fn read(home: &Path) -> Self {
        let text = file::read(&home.join(NAME)).ok().flatten().unwrap_or_default();
        let folders = serde_json::from_str(file::without_bom(&text)).unwrap_or_default();
        Self { home: home.to_owned(), folders }
    }

    pub fn decision(&self, (folder, name): &ClaimKey) -> Option<&Decision> {
        self.folders.get(&spelled(folder))?.get(*name)
    }

    pub fn trusted(&self, folder: &Path) -> Vec<String> {
        let decisions = self.folders.get(&spelled(folder)).into_iter().flatten();
        let trusted = decisions.filter(|(_, decision)| decision.trusted);
        trusted.map(|(name, _)| name.clone()).collect()
    }

    pub fn record(&mut self, decisions: &[(ClaimKey, Decision)]) -> anyhow::Result<()> {
        let record = |folders: &mut Folders| {
            for ((folder, name), decision) in decisions {
                let folder = folders.entry(spelled(folder)).or_default();
                folder.insert((*name).to_owned(), decision.clone());
            }
        };
        record(&mut self.folders);
        self.save(record)
    }

    pub fn forget(&self, folder: &Path) -> anyhow::Result<()> {
        self.save(|folders| {
            folders.remove(&spelled(folder));
        })
    }

    /// Changes the file as it is now, since other processes write it too.
    fn save(&self, change: impl FnOnce(&mut Folders)) -> anyhow::Result<()> {
        let path = self.home.join(NAME);
        let write = || {
            let _lock = file::lock(&self.home)?;
            let mut folders = Self::read(&self.home).folders;
            change(&mut folders);
            file::replace(&path, &(serde_json::to_string_pretty(&folders)? + "\n"))
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// No two paths are spelled alike, even if they are not UTF-8.
fn spelled(path: &Path) -> String {
    path.to_str().map_or_else(|| format!("\0{path:?}"), str::to_owned)
}
