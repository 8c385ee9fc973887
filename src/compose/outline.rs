//! Lays bundles, presets and patches over each other.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::entry::{self, Entry, EntryKind};
use super::profile::Profile;
use super::sources::{Disk, Reader, Sources, Stamps};
use super::warnings::ComposeWarnings;
use super::{safety, shipped, upstream};
use crate::support::file::Fault;
use crate::support::spelling::guess_or;
use crate::support::yaml::Node;

pub const PATCH: &str = "cordis.patch.yml";
pub const PRESETS: &str = ".agent-presets";
pub const PRESET_ROWS: &str = "agent.cordis.yml";
pub const PRESET_ABOUT: &str = "preset.yml";
pub const A_PATCH: &str = "a patch is a list; start each entry with `- `, as in `- id: tool-bash`";

/// The rows as written, before the user's settings.
#[derive(Clone, Default)]
pub struct Outline {
    pub(super) entries: Vec<Entry>,
    /// The project's settings, by the id of the row that each configures.
    pub(super) sections: Vec<(String, Node)>,
    /// The same while they are not trusted. Only what narrows is taken from these.
    pub(super) untrusted_sections: Vec<(String, Node)>,
    pub(super) remarks: ComposeWarnings,
    /// Where the packages in the plugins folders are, by name.
    pub(super) packages: IndexMap<String, PathBuf>,
    /// The patch files of the installed bundles.
    pub(super) bundle_patches: Vec<PathBuf>,
    /// Those of them whose plugin has failed. Only their scripts are taken.
    pub(super) withdrawn: Vec<PathBuf>,
    /// `--safe-mode`.
    pub(super) safe: bool,
    /// The user's files.
    pub(super) own: Sources,
    /// The project's, if they are in use.
    pub(super) project: Option<Sources>,
}

impl Outline {
    /// The profile's bundles and the built-in presets.
    pub fn defaults(profile: &Profile) -> Result<Self, Fault> {
        let (nothing, stamps) = (Sources::default(), &mut Stamps::default());
        Self::default().with_bundles(profile, &mut Reader::new(Disk::Own, &nothing, stamps))
    }

    pub(super) fn with_bundles(
        mut self,
        profile: &Profile,
        reader: &mut Reader,
    ) -> Result<Self, Fault> {
        let mut installed = Vec::new();
        for bundle in profile.bundles(reader)? {
            let short = upstream::short_name(&bundle);
            match shipped::read(&format!("bundles/{}.yml", upstream::counterpart(&bundle)))? {
                Some(layer) => self.apply(&layer)?,
                None if self.safe => {}
                None if short != bundle
                    && upstream::has(short)
                    && !profile.has_stand_in(&bundle) =>
                {
                    self.remarks.foreign(short);
                }
                None => installed.push(bundle),
            }
        }
        // Standard is first, since others extend it.
        for id in
            ["standard"].into_iter().chain(shipped::names("presets").filter(|id| *id != "standard"))
        {
            let read = |file| shipped::read(&format!("presets/{id}/{file}"));
            if let Some(rows) = read(PRESET_ROWS)? {
                let about = read(PRESET_ABOUT)?;
                let preset = Entry::preset(id, None, rows, about, &mut self.remarks)?;
                self.entries.push(preset.extending(&self.entries)?);
            }
        }
        // After the presets, where the rows of the tools are.
        for bundle in installed {
            self.attempt("bundle", &profile.package(&bundle), |outline| {
                outline.apply_bundle(&profile.installed(&bundle, reader)?)
            });
        }
        Ok(self)
    }

    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.remarks.lines()
    }

    pub(super) fn is_made_like(&self, other: &Self) -> bool {
        let texts = |it: &Self| (it.own.texts(), it.project.as_ref().map(Sources::texts));
        texts(self) == texts(other)
    }

    /// Adds the `part` that lies at `path` whole, or else leaves it out with a remark.
    pub(super) fn attempt(
        &mut self,
        part: &str,
        path: &Path,
        add: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) {
        let before = self.entries.clone();
        if let Err(fault) = add(self) {
            self.entries = before;
            self.remarks.leave_out(part, vec![path.to_owned()], fault);
        }
    }

    pub(super) fn apply_patch_in(
        &mut self,
        folder: &Path,
        reader: &mut Reader,
    ) -> Result<(), Fault> {
        reader.yaml(&folder.join(PATCH))?.map_or(Ok(()), |layer| self.apply(&layer))
    }

    /// `folder` is the home, or a project's `.dsh`.
    pub(super) fn add_presets(&mut self, folder: &Path, reader: &mut Reader) {
        for dir in reader.list(&folder.join(PRESETS)).into_iter().filter(|it| it.is_folder) {
            self.attempt("preset", &dir.path, |outline| outline.add_preset(&dir.path, reader));
        }
    }

    fn add_preset(&mut self, dir: &Path, reader: &mut Reader) -> Result<(), Fault> {
        let id = dir.file_name().unwrap_or_default().to_string_lossy();
        let refuse = |message: &str| Fault::new(dir, None, message);
        if !is_preset_id(&id) {
            return Err(refuse("name the folder with lower-case letters, digits and `-`"));
        } else if shipped::names("presets").any(|taken| taken == id) {
            return Err(refuse("a built-in preset has this name; rename the folder"));
        } else if self.entries.iter().any(|it| it.id == format!("preset-{id}")) {
            return Err(refuse("there is already a preset of this name; rename the folder"));
        }
        let rows = reader.yaml(&dir.join(PRESET_ROWS))?.ok_or_else(|| {
            refuse("there is no agent.cordis.yml here; add one that lists its rows")
        })?;
        let about = reader.yaml(&dir.join(PRESET_ABOUT))?;
        let preset = Entry::preset(&id, Some(dir.to_owned()), rows, about, &mut self.remarks)?;
        self.entries.push(preset.extending(&self.entries)?);
        Ok(())
    }

    /// Upstream 0.2 keeps its settings in the web profile's patch, among rows for the browser.
    pub(super) fn apply_moved_settings(
        &mut self,
        patch: &Path,
        reader: &mut Reader,
    ) -> Result<(), Fault> {
        let Some(layer) = reader.yaml(patch)? else { return Ok(()) };
        for change in layer.items(A_PATCH)? {
            if let (Some(id), Some(config)) = (change.value()["id"].as_str(), change.get("config"))
                && upstream::SETTINGS_ROWS.contains(&id)
            {
                for_each_named(&mut self.entries, id, &mut |entry| {
                    entry.fields.insert("config".to_owned(), config.clone());
                    entry.patched_by.push(patch.to_owned());
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, layer: &Node) -> Result<(), Fault> {
        for change in layer.items(A_PATCH)? {
            let keys = change.entries("expected an entry with `id` or `insert`")?;
            match (entry::id_in(&change)?, change.get("insert")) {
                (Some(id), _) => self.change(&id, &change)?,
                (None, Some(rows)) => {
                    insert(&mut self.entries, Entry::list(&rows, &mut self.remarks)?)
                }
                (None, None) if keys.is_empty() => {}
                (None, None) => {
                    let advice = "this entry is skipped; give it the `id` of a row, or put it under `insert`";
                    let is_about_safety = safety::mentions_safety(&change.value().to_string());
                    self.remarks.note_ignored(change.fault(advice), is_about_safety);
                }
            }
        }
        Ok(())
    }

    fn change(&mut self, id: &str, change: &Node) -> Result<(), Fault> {
        let Self { entries, remarks, .. } = self;
        let asserted = entry::name_in(change)?;
        let mut found = false;
        for_each_named(entries, id, &mut |entry| {
            found = true;
            if let Some(name) = asserted.as_ref().filter(|&name| *name != entry.name) {
                remarks.note(change.fault(format!(
                    "row `{id}` is plugin `{}`, not `{name}`, so this entry is skipped; \
                     to swap a plugin, disable its row and insert another",
                    entry.name
                )));
                return Ok(());
            }
            entry.overwrite(change, remarks)?;
            entry.patched_by.push(change.file().to_owned());
            match change.get("insert") {
                Some(rows) if entry.kind == EntryKind::Plugin => remarks.note(rows.fault(format!(
                    "row `{id}` is not a group, so nothing is inserted; leave out the `id`"
                ))),
                Some(rows) => insert(&mut entry.children, Entry::list(&rows, remarks)?),
                None => {}
            }
            Ok(())
        })?;
        if !found {
            note_unknown_id(id, change, entries, remarks);
        }
        Ok(())
    }
}

/// Upstream's users insert rows that are built in here. Theirs takes the place of ours.
fn insert(entries: &mut Vec<Entry>, rows: Vec<Entry>) {
    for row in rows {
        let is_ours = |it: &&mut Entry| {
            (&it.id, &it.name) == (&row.id, &row.name) && shipped::has(&it.origin)
        };
        match entries.iter_mut().find(is_ours).filter(|_| row.origin.get("id").is_some()) {
            Some(ours) => *ours = row,
            None => entries.push(row),
        }
    }
}

pub fn is_preset_id(id: &str) -> bool {
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    id.starts_with(|c| c != '-') && id.chars().all(fits)
}

/// Remarks on a patch entry or settings section that is aimed at no row of `entries`.
pub fn note_unknown_id(id: &str, place: &Node, entries: &[Entry], remarks: &mut ComposeWarnings) {
    if is_in_a_bundle(id) {
        // The home's files serve every profile.
    } else if upstream::has(id) {
        remarks.foreign(id);
    } else {
        let known = entry::ids(entries).into_iter().chain(["shell"]);
        let advice = guess_or(id, known, "`dsh --dump-config` lists the ids");
        let fault = place.fault(format!("no row has the id `{id}`, so this is ignored; {advice}"));
        let is_about_safety =
            safety::is_about_safety(id) || safety::holds_safety_key(place.value());
        remarks.note_ignored(fault, is_about_safety);
    }
}

fn is_in_a_bundle(id: &str) -> bool {
    let read = |name| shipped::read(&format!("bundles/{name}.yml")).ok().flatten();
    shipped::names("bundles").filter_map(read).any(|bundle| {
        let changes = bundle.value().as_array().into_iter().flatten();
        changes
            .filter_map(|change| change["insert"].as_array())
            .flatten()
            .any(|row| row["id"] == id)
    })
}

/// Children go first, so that rows which `visit` inserts are not visited in their turn.
pub(super) fn for_each_named(
    entries: &mut [Entry],
    id: &str,
    visit: &mut dyn FnMut(&mut Entry) -> Result<(), Fault>,
) -> Result<(), Fault> {
    for entry in entries {
        for_each_named(&mut entry.children, id, visit)?;
        if entry.id == id {
            visit(entry)?;
        }
    }
    Ok(())
}
