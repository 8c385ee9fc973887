//! Copies of the files that mix settings with a secret. Hiding such a file whole would make its
//! program fail, or quietly use another registry.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::caches::make_link;
use super::places::{self, MixedFile};
use crate::support::file;
use crate::support::path::{expand, real};
use crate::support::secrets::masked_copy;

#[derive(Serialize, Deserialize)]
pub struct MaskedFile {
    /// With links resolved.
    pub original: PathBuf,
    /// `None` if it could not be written. The original is then hidden.
    pub copy: Option<PathBuf>,
    /// These lead its program to the copy, where no mount can put that in its place.
    pub variables: BTreeMap<String, String>,
}

/// Copies lie in `folder` as their originals do in the home. `None` if the file has no secret.
pub fn mask(mixed: &MixedFile, folder: Option<&Path>) -> Option<MaskedFile> {
    let written = places::locate(&mixed.file).filter(|path| path.is_file())?;
    let text = masked_copy(&String::from_utf8_lossy(&fs::read(&written).ok()?))?;
    let home = expand("~".as_ref());
    let inside = written.strip_prefix(&home).or_else(|_| written.strip_prefix("/")).ok()?;
    let mut masked =
        MaskedFile { original: real(&written), copy: None, variables: BTreeMap::new() };
    let Some(folder) = folder.filter(|folder| write_copy(folder, inside, &text).is_ok()) else {
        return Some(masked);
    };
    let copy = folder.join(inside);
    for (name, template) in &mixed.variables {
        if template.contains("{home}") {
            link_neighbours(&home, folder, inside);
        }
        let value = template
            .replace("{copy}", &copy.to_string_lossy())
            .replace("{home}", &folder.to_string_lossy())
            .replace("{current}", &env::var(name).unwrap_or_default());
        masked.variables.insert(name.clone(), value.trim().to_owned());
    }
    masked.copy = Some(copy);
    Some(masked)
}

fn write_copy(folder: &Path, inside: &Path, text: &str) -> std::io::Result<()> {
    let copy = folder.join(inside);
    // A link that `link_neighbours` made would lead the write to the original.
    for part in Vec::from_iter(inside.ancestors()).into_iter().rev().skip(1) {
        if folder.join(part).is_symlink() {
            fs::remove_file(folder.join(part))?;
        }
    }
    if fs::read(&copy).is_ok_and(|present| present == text.as_bytes()) {
        return Ok(());
    }
    file::create_folder(copy.parent().unwrap_or(folder))?;
    file::replace(&copy, text)
}

/// Makes the folders on the way to a copy show all that their originals do.
fn link_neighbours(home: &Path, folder: &Path, inside: &Path) {
    for above in inside.ancestors().skip(1) {
        for entry in fs::read_dir(home.join(above)).into_iter().flatten().flatten() {
            // This fails for the copy itself, and for the folders that hold it.
            let _ = make_link(&folder.join(above).join(entry.file_name()), &entry.path());
        }
    }
}
