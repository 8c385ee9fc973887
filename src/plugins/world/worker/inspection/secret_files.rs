//! Reads the secrets that commands can read too. A file is read again only when it has changed.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::plugins::world::protocol::expand;
use crate::plugins::world::sandbox::places::{self, PLACES};
use crate::plugins::world::sandbox::{CompareBy, PathWatch, SandboxPlan, real};
use crate::plugins::world::worker::files::open_warily;
use crate::support::file::Stamp;
use crate::support::secrets::{NamedSecret, hidden_lines, secrets_in};

/// A larger file holds data, and not settings.
const MOST_BYTES: u64 = 256 << 10;
const MOST_FILES_IN_A_PLACE: usize = 200;
/// More would make every later search slow, and would not fit one answer.
const MOST_SECRETS: usize = 20_000;

#[derive(Clone, Copy)]
enum Reading {
    /// The values that are secret by their names or shapes.
    Secrets,
    /// All that it says.
    Whole,
}

pub struct SecretFiles {
    /// Files and folders, which need not exist.
    places: Vec<(PathBuf, Reading)>,
    /// Over the places and what is in them. `None` until they have been read.
    watch: Option<PathWatch>,
    read: HashMap<PathBuf, Stamp>,
    found: Vec<NamedSecret>,
}

impl SecretFiles {
    pub fn new(plan: &SandboxPlan) -> Self {
        let mixed = PLACES.mixed.iter().filter_map(|mixed| places::locate(&mixed.file));
        let known = places::all(&PLACES.settings).chain(mixed).map(|it| (it, Reading::Secrets));
        let stores = places::all(&PLACES.credentials).map(|it| (it, Reading::Secrets));
        let hidden = plan.hidden.iter().map(|path| (path.clone(), Reading::Whole));
        // Landlock cannot close what lies in a writable folder.
        let is_readable = |(path, _): &(PathBuf, Reading)| {
            !plan.access(path).is_hidden() || plan.lies_in_writable(&real(path))
        };
        let variables = std::env::vars_os().flat_map(|(name, value)| {
            NamedSecret::all_in(&name.to_string_lossy(), &value.to_string_lossy())
        });
        Self {
            places: known.chain(stores.chain(hidden).filter(is_readable)).collect(),
            watch: None,
            read: HashMap::new(),
            found: variables.collect(),
        }
    }

    /// The secrets that no earlier call has returned.
    pub fn take_new(&mut self, more_files: Vec<PathBuf>) -> Vec<NamedSecret> {
        if self.watch.as_mut().is_none_or(PathWatch::has_changed) {
            let mut paths = Vec::new();
            for (place, reading) in &self.places {
                paths.extend(all_within(place).into_iter().map(|path| (path, *reading)));
            }
            let watched = paths.iter().map(|(path, _)| path.clone());
            self.watch = Some(PathWatch::new(watched, CompareBy::Content));
            for (path, reading) in paths {
                self.read_if_changed(&path, reading);
            }
        }
        for file in more_files {
            self.read_if_changed(&expand(&file), Reading::Secrets);
        }
        self.found.truncate(MOST_SECRETS);
        std::mem::take(&mut self.found)
    }

    fn read_if_changed(&mut self, path: &Path, reading: Reading) {
        let stamp = Stamp::of(path);
        if self.read.insert(path.to_owned(), stamp) == Some(stamp) {
            return;
        }
        let Some(text) = small_text(path) else { return };
        self.found.extend(match reading {
            Reading::Secrets => secrets_in(&text),
            Reading::Whole => {
                hidden_lines(&text, &path.file_name().unwrap_or_default().to_string_lossy())
            }
        });
    }
}

/// The place itself comes first.
fn all_within(place: &Path) -> Vec<PathBuf> {
    let mut paths = vec![place.to_owned()];
    let mut next = 0;
    while let Some(folder) = paths.get(next).cloned() {
        let room = MOST_FILES_IN_A_PLACE.saturating_sub(paths.len());
        let entries = folder.read_dir().into_iter().flatten().flatten();
        paths.extend(entries.take(room).map(|entry| entry.path()));
        next += 1;
    }
    paths
}

fn small_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= MOST_BYTES)?;
    let mut bytes = Vec::new();
    open_warily(path).ok()?.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    // PowerShell writes UTF-16, which `grep` reads. This goes by the byte order mark, as that does.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    (!text.contains('\0')).then(|| text.into_owned())
}
