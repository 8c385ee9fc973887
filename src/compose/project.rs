//! The workspace's own `.dsh` folder, which counts only as far as the user trusts it.

use std::path::Path;

use indexmap::IndexSet;

use super::entry::{Entry, EntryKind};
use super::outline::Outline;
use super::recipe::Recipe;
use super::sources::{Disk, Reader, Sources, Stamps};
use super::{safety, settings};
use crate::core::trust::Claim;
use crate::support::file::{self, Fault};
use crate::support::yaml::Node;

pub const FOLDER: &str = ".dsh";
const SETTINGS: &str = "settings.yaml";

/// Which version of the project's files to use.
#[derive(Clone, Copy)]
pub enum Project<'a> {
    /// Those on disk if they are trusted, and otherwise these, which are in use.
    IfTrusted(Option<&'a Sources>),
    Exactly(Option<&'a Sources>),
}

pub fn lay_over(
    mut below: Outline,
    recipe: &Recipe,
    project: Project,
    stamps: &mut Stamps,
) -> Result<Outline, Fault> {
    let folder = recipe.workspace.join(FOLDER);
    if is_project(&folder, recipe.home(), stamps) {
        read_untrusted_settings(&mut below, &folder.join(SETTINGS), stamps);
    }
    let fallback = match project {
        Project::Exactly(sources) => sources,
        Project::IfTrusted(in_use) => {
            // Laying it over a copy runs nothing, and finds out every file that it would use.
            let mut trial = None;
            let (mut files, mut effects) = Default::default();
            if is_project(&folder, recipe.home(), stamps) {
                let (mut outline, nothing) = (below.clone(), Sources::default());
                let laid = lay(&mut outline, recipe, Reader::new(Disk::Foreign, &nothing, stamps));
                files = outline.project.as_ref().map(Sources::texts).unwrap_or_default();
                effects = effects_of(&outline, &folder);
                trial = Some(laid.map(|()| outline));
            }
            let name = "settings and plugins";
            let mut claim = Claim { name, folder: recipe.workspace.clone(), files, effects };
            // Removing a file is a change too: it may have held a guard.
            for gone in in_use.map(Sources::texts).unwrap_or_default().into_keys() {
                claim.files.entry(gone).or_default();
            }
            if recipe.trust.admits(claim) {
                let mut trusted = trial.unwrap_or(Ok(below))?;
                trusted.untrusted_sections.clear();
                return Ok(trusted);
            }
            in_use
        }
    };
    let mut outline = below;
    if let Some(sources) = fallback {
        lay(&mut outline, recipe, Reader::new(Disk::Sealed, sources, stamps))?;
    }
    Ok(outline)
}

fn read_untrusted_settings(outline: &mut Outline, path: &Path, stamps: &mut Stamps) {
    stamps.note(path);
    let Ok(Some(text)) = file::read_plain(path) else { return };
    match Node::parse(path, text.clone()).and_then(|top| settings::sections_of(&top)) {
        Ok(sections) => outline.untrusted_sections = sections,
        Err(fault) if safety::mentions_safety(&text) => outline.remarks.note_ignored(fault, true),
        Err(_) => {}
    }
}

/// In the user's home folder, `.dsh` is their own.
fn is_project(folder: &Path, home: &Path, stamps: &mut Stamps) -> bool {
    if folder != home {
        stamps.note(folder);
    }
    folder.canonicalize().is_ok_and(|it| it.is_dir() && home.canonicalize().ok() != Some(it))
}

fn lay(outline: &mut Outline, recipe: &Recipe, mut reader: Reader) -> Result<(), Fault> {
    let folder = &recipe.workspace.join(FOLDER);
    let mut lay = || {
        outline.add_presets(folder, &mut reader);
        outline.add_plugins(folder, &mut reader);
        outline.apply_patch_in(folder, &mut reader)?;
        outline.read_scripts(&recipe.profile, &mut reader);
        if let Some(top) = reader.yaml(&folder.join(SETTINGS))? {
            outline.sections = settings::sections_of(&top)?;
        }
        Ok(())
    };
    let laid = lay();
    outline.project = Some(reader.take());
    laid
}

fn effects_of(outline: &Outline, folder: &Path) -> Vec<String> {
    let mut effects = IndexSet::new();
    describe(&outline.entries, folder, &mut effects);
    effects.extend(outline.sections.iter().map(|(id, _)| format!("changes the settings of {id}")));
    effects.into_iter().collect()
}

fn describe(entries: &[Entry], folder: &Path, effects: &mut IndexSet<String>) {
    for entry in entries {
        let (id, is_new) = (&entry.id, entry.origin.file().starts_with(folder));
        let is_patched = entry.patched_by.iter().any(|file| file.starts_with(folder));
        effects.extend(match &entry.kind {
            EntryKind::Preset { id, .. } if is_new => Some(format!("adds the mode {id}")),
            EntryKind::Plugin if is_new => Some(match entry.main() {
                Some(main) => {
                    let short =
                        folder.parent().and_then(|workspace| main.strip_prefix(workspace).ok());
                    format!("runs {}", short.unwrap_or(main).display())
                }
                None => format!("loads {}", entry.name),
            }),
            _ => (is_patched && !is_new).then(|| format!("changes the row {id}")),
        });
        describe(&entry.children, folder, effects);
    }
}
