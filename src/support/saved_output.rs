//! The private files for output that is too long to show. They stay, since a log will name them.
//!
//! Each process has a folder of its own in `$DSH_HOME`, so that the sandbox can open a session's
//! saved output to its commands and keep that of other sessions closed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::file::create_folder;
use super::secrets::Redactor;

/// In `$DSH_HOME`.
pub const FOLDERS: &str = "output";
pub const PREFIX: &str = "dsh-output-";

static OWN_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Only the first call counts. The folder is made when it is needed.
pub fn keep_in(home: &Path) {
    OWN_FOLDER.get_or_init(|| home.join(FOLDERS).join(format!("{:08x}", fastrand::u32(..))));
}

pub fn folder() -> &'static Path {
    OWN_FOLDER.get_or_init(std::env::temp_dir)
}

pub fn create() -> io::Result<(File, PathBuf)> {
    create_folder(folder())?;
    Ok(tempfile::Builder::new().prefix(PREFIX).tempfile_in(folder())?.keep()?)
}

/// Blocks. Writes stars over secrets, and not marks, since a job may still be adding to a file.
pub fn blot_out_secrets(redactor: &Redactor) -> io::Result<()> {
    let Some(folder) = OWN_FOLDER.get().filter(|folder| folder.exists()) else { return Ok(()) };
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with(PREFIX) {
            continue;
        }
        let file = File::options().write(true).open(entry.path())?;
        for place in redactor.places_in(&fs::read(entry.path())?) {
            file.write_all_at(&vec![b'*'; place.len()], place.start as u64)?;
        }
    }
    Ok(())
}

/// The folders of saved output that a text names. Only those in `home` count.
pub fn folders_named(home: &Path, text: &str) -> Vec<PathBuf> {
    let all = home.join(FOLDERS);
    let start = format!("{}/", all.display());
    let named = text.split(&start).skip(1).filter_map(|rest| {
        let (name, file) = rest.split_once('/')?;
        let is_ours = name.chars().all(|c| c.is_ascii_hexdigit()) && file.starts_with(PREFIX);
        (is_ours && !name.is_empty()).then(|| all.join(name))
    });
    named.collect()
}
