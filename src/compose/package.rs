//! Plugins as they lie on disk: a script, a package with a main module, or a bundle with a patch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::entry::{self, Entry};
use super::outline::Outline;
use super::safety;
use super::sources::{self, Disk, ListedPath, Reader, Sources, Stamps};
use crate::support::file::{self, Fault};
use crate::support::yaml::Node;

/// In the home, a profile or a project. Whatever is in it is loaded.
pub const PLUGINS: &str = "plugins";
pub const MANIFEST: &str = "package.json";
/// The patch that enables what is built in, in place of one of upstream's own packages.
pub const STAND_IN: &str = "built-in.patch.yml";
const SCRIPTS: [&str; 4] = ["ts", "mts", "js", "mjs"];

/// What we read of a `package.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Package {
    pub name: Option<String>,
    pub version: String,
    pub description: String,
    pub dependencies: BTreeMap<String, String>,
    dsh: Ours,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ours {
    bundle: Option<Bundle>,
}

#[derive(Deserialize)]
struct Bundle {
    patch: PathBuf,
}

impl Package {
    /// A script, or a folder without a manifest, says nothing of itself.
    pub fn at(path: &Path) -> Result<Self, Fault> {
        let manifest = path.join(MANIFEST);
        file::read_plain(&manifest)?
            .map_or_else(|| Ok(Self::default()), |it| file::parse_json(&manifest, &it))
    }

    pub fn is_bundle(&self) -> bool {
        self.dsh.bundle.is_some()
    }

    /// What the bundle in `folder` would do to the sandbox, the rules and what runs outside them,
    /// an entry of its patch to a line.
    pub fn safety_changes(&self, folder: &Path) -> Result<Vec<String>, Fault> {
        if !self.is_bundle() {
            return Ok(Vec::new());
        }
        let (nothing, stamps) = (Sources::default(), &mut Stamps::default());
        let patch = self.patch(folder, &mut Reader::new(Disk::Foreign, &nothing, stamps))?;
        Ok(safety::changes_in(patch.value()).iter().map(ToString::to_string).collect())
    }

    /// The patch of the bundle that lies in `folder`.
    pub(super) fn patch(&self, folder: &Path, reader: &mut Reader) -> Result<Node, Fault> {
        let layer = self.dsh.bundle.as_ref().map(|it| reader.yaml(&folder.join(&it.patch)));
        layer.transpose()?.flatten().ok_or_else(|| {
            let message = "`dsh.bundle.patch` must name a patch file in this package";
            Fault::new(&folder.join(MANIFEST), None, message)
        })
    }
}

pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|its| SCRIPTS.iter().any(|known| its == *known))
}

/// The id of the row for an entry of a plugins folder. Typings and `_helpers` have none.
fn id_of(ListedPath { path, is_folder }: &ListedPath) -> Option<&str> {
    let name = if *is_folder { path.file_name() } else { path.file_stem() }?.to_str()?;
    let is_aside = name.starts_with(['_', '.']) || name.ends_with(".d") || name == "node_modules";
    (!is_aside && (*is_folder || is_script(path))).then_some(name)
}

/// What is in the plugins folder of the home or of a profile.
pub fn plugins_in(folder: &Path) -> Vec<PathBuf> {
    let listed = sources::list(&folder.join(PLUGINS)).into_iter();
    listed.filter(|it| id_of(it).is_some()).map(|it| it.path).collect()
}

impl Outline {
    /// `folder` is the home, a profile's folder, or a project's `.dsh`.
    pub(super) fn add_plugins(&mut self, folder: &Path, reader: &mut Reader) {
        for listed in reader.list(&folder.join(PLUGINS)) {
            if let Some(id) = id_of(&listed) {
                let path = &listed.path;
                self.attempt("plugin", path, |outline| outline.add_plugin(id, path, reader));
            }
        }
    }

    pub(super) fn add_plugin(
        &mut self,
        id: &str,
        path: &Path,
        reader: &mut Reader,
    ) -> Result<(), Fault> {
        let manifest = path.join(MANIFEST);
        let text = reader.text(&manifest)?;
        let package: Package =
            text.map_or_else(|| Ok(Package::default()), |it| file::parse_json(&manifest, &it))?;
        self.packages.insert(package.name.as_deref().unwrap_or(id).to_owned(), path.to_owned());
        if package.is_bundle() {
            return self.apply_bundle(&package.patch(path, reader)?);
        }
        if entry::ids(&self.entries).contains(&id) {
            let message = format!("there is already a row `{id}`; give this another name");
            return Err(Fault::new(path, None, message));
        }
        self.entries.push(Entry::implied(id, path)?);
        Ok(())
    }

    /// A plugin that some row names is loaded where that row says, and not by itself as well.
    pub(super) fn drop_needless_rows(&mut self) {
        fn named(entries: &[Entry]) -> Vec<PathBuf> {
            let own = entries.iter().filter(|it| !it.is_implied()).filter_map(Entry::main);
            own.map(Path::to_owned)
                .chain(entries.iter().flat_map(|it| named(&it.children)))
                .collect()
        }
        let named = named(&self.entries);
        self.entries.retain(|it| {
            !(it.is_implied() && it.main().is_some_and(|main| named.iter().any(|it| it == main)))
        });
    }
}
