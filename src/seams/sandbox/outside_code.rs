//! The scripts that dsh runs outside the sandbox: those of hooks, MCP servers and plugins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::kernel::Service;
use crate::support::file::{self, Stamp};

/// The sandbox guards each of them, and this remembers the version that the user has agreed to.
#[derive(Default)]
pub struct OutsideCode(Mutex<BTreeMap<PathBuf, ScriptVersion>>);

#[derive(Clone, Copy)]
struct ScriptVersion {
    stamp: Stamp,
    /// `None` if it is missing, or is not a script but a compiled program.
    digest: Option<blake3::Hash>,
}

impl Service for OutsideCode {
    const NAME: &str = "outsideCode";
}

impl OutsideCode {
    /// A script that is known already keeps the version that it had.
    pub fn add(&self, scripts: impl IntoIterator<Item = PathBuf>) {
        let mut known = self.0.lock();
        for script in scripts {
            known.entry(script).or_insert_with_key(|path| ScriptVersion::of(path));
        }
    }

    pub fn all(&self) -> Vec<PathBuf> {
        self.0.lock().keys().cloned().collect()
    }

    pub fn has_changed(&self, script: &Path) -> bool {
        let Some(agreed) = self.0.lock().get(script).copied() else { return false };
        agreed.stamp != Stamp::of(script) && agreed.digest != ScriptVersion::of(script).digest
    }

    /// The user has agreed to the scripts as they are now.
    pub fn accept_all(&self) {
        for (path, version) in self.0.lock().iter_mut() {
            if version.stamp != Stamp::of(path) {
                *version = ScriptVersion::of(path);
            }
        }
    }
}

impl ScriptVersion {
    fn of(path: &Path) -> Self {
        let stamp = Stamp::of(path);
        let text = file::read_plain(path).ok().flatten();
        Self { stamp, digest: text.map(|text| blake3::hash(text.as_bytes())) }
    }
}
