//! The scripts that rows name. They are read along with the patches, so that what runs is what was
//! trusted, an edit changes the row, and the earlier version is there to fall back on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use reqwest::Url;

use super::entry::{Entry, EntryKind};
use super::outline::Outline;
use super::package::is_script;
use super::profile::Profile;
use super::sources::Reader;
use super::{catalog, upstream};
use crate::plugins::script::{Code, Snapshot, Stored, imports};
use crate::support::file::Fault;
use crate::support::path;

/// A row's script, or why it has none, and the path that it named.
#[derive(Clone)]
pub struct Named {
    pub place: PathBuf,
    pub code: Result<Code, Fault>,
}

impl Entry {
    pub fn code(&self) -> Option<&Code> {
        self.script.as_ref()?.code.as_ref().ok()
    }

    pub fn main(&self) -> Option<&Path> {
        match self.code()? {
            Code::Files { main, .. } => Some(main.as_ref()),
            Code::Text { .. } => None,
        }
    }
}

impl Outline {
    /// Reads the scripts of the rows that have been added since the last call.
    pub(super) fn read_scripts(&mut self, profile: &Profile, reader: &mut Reader) {
        let Self { packages, bundle_patches, entries, .. } = self;
        Finder { packages, bundle_patches, profile, reader }.visit(entries);
    }
}

struct Finder<'a, 'r> {
    packages: &'a IndexMap<String, PathBuf>,
    bundle_patches: &'a [PathBuf],
    profile: &'a Profile,
    reader: &'a mut Reader<'r>,
}

impl Finder<'_, '_> {
    fn visit(&mut self, entries: &mut [Entry]) {
        for entry in entries {
            self.visit(&mut entry.children);
            if entry.kind == EntryKind::Plugin
                && entry.script.is_none()
                && catalog::find(&entry.name).is_none()
            {
                entry.script = self.find(entry);
            }
        }
    }

    /// `None` if the name is neither a path nor a package that is installed.
    fn find(&mut self, entry: &Entry) -> Option<Named> {
        let written = entry.origin.value()["name"].as_str().unwrap_or(&entry.name);
        // Upstream's own packages need Node, and its profiles have them installed.
        if written != entry.name && upstream::has(&entry.name) {
            return None;
        }
        let (place, main) = match self.in_a_package(written, entry.origin.file()) {
            Some(found) => found,
            None => {
                let place = path_in(written, entry.origin.file())?;
                let main = self.reader.link(&place, "", || imports::main_of(&place, ""));
                (place, main)
            }
        };
        let missing = || {
            let place = place.display();
            entry.origin.fault(format!("there is no script, index or main module at {place}"))
        };
        let code = main.ok_or_else(missing).and_then(|main| self.gather(&main));
        Some(Named { place, code })
    }

    /// `patch` is the file that names it. A bundle's patch may name a package that it depends on.
    fn in_a_package(&mut self, name: &str, patch: &Path) -> Option<(PathBuf, Option<PathBuf>)> {
        if name.starts_with(['.', '/', '~']) || name.contains(':') {
            return None;
        }
        let (package, inside) = imports::split_package(name);
        let known = self.packages.get(package).cloned();
        let bundle = self.bundle_patches.iter().find(|it| *it == patch).and_then(|it| it.parent());
        let dependency = bundle.map(|it| it.join("node_modules").join(package));
        let folder = known.clone().or(dependency.filter(|it| it.is_dir()));
        let folder = folder.unwrap_or_else(|| self.profile.package(package));
        let place = folder.join(inside.trim_start_matches('/')).components().collect::<PathBuf>();
        let main = self.reader.link(&place, "", || imports::main_of(&folder, inside));
        (known.is_some() || main.is_some()).then_some((place, main))
    }

    /// An import that leads nowhere is left for the engine to report, with its line.
    fn gather(&mut self, main: &Path) -> Result<Code, Fault> {
        let name_of = |module: &Path| module.to_string_lossy().into_owned();
        let (mut modules, mut open) = (Snapshot::new(), vec![main.to_owned()]);
        while let Some(module) = open.pop() {
            if modules.contains_key(&name_of(&module)) {
                continue;
            }
            let gone = || Fault::new(&module, None, "this file is gone");
            let (text, mut imports) =
                (self.reader.text(&module)?.ok_or_else(gone)?, BTreeMap::new());
            let required = Vec::from_iter(imports::required_in(&text));
            for name in imports::names_in(&text).chain(required.iter().map(String::as_str)) {
                match self.reader.link(&module, name, || imports::file_of(main, &module, name)) {
                    Some(found) => {
                        imports.insert(name.to_owned(), name_of(&found));
                        open.push(found);
                    }
                    // So that writing the file is noticed.
                    None if name.starts_with('.') => {
                        let missing = module.with_file_name(name);
                        self.reader.stamps().note(missing.parent().unwrap_or(&missing));
                    }
                    None => {}
                }
            }
            modules.insert(name_of(&module), Stored { text, imports });
        }
        Ok(Code::Files { main: name_of(main), modules })
    }
}

/// The path that `name` spells, from the folder of the file that has it.
fn path_in(name: &str, file: &Path) -> Option<PathBuf> {
    let written = match Url::parse(name) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().ok()?,
        _ if name.starts_with(['.', '/', '~']) || is_script(name.as_ref()) => {
            path::expand(name.as_ref())
        }
        _ => return None,
    };
    Some(std::path::absolute(file).ok()?.parent()?.join(written).components().collect())
}
