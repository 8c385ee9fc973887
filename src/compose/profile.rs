//! A profile: the ordered bundles that an app is made of.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use serde_json::{Map, Value};

use super::package::{self, MANIFEST, Package};
use super::sources::{self, Reader};
use super::{shipped, upstream};
use crate::support::file::{self, Fault};
use crate::support::spelling::guess_or;
use crate::support::yaml::Node;

pub struct Profile {
    pub(super) name: String,
    pub(super) home: PathBuf,
    /// It need not exist.
    pub(super) dir: PathBuf,
    /// As they were at the start.
    bundles: Vec<String>,
    without_screen: bool,
}

impl Profile {
    /// The user's profile of that name, or else the built-in one.
    pub fn open(home: &Path, name: &str) -> anyhow::Result<Self> {
        let dir = home.join("profiles").join(name);
        let manifest = dir.join(MANIFEST);
        let own = file::read(&manifest)?;
        let Some(text) = own.as_deref().or_else(|| built_in(name)) else {
            let advice = format!("create it with `--profile {name} --from-default-profile tui`");
            bail!("there is no profile `{name}`; {}", guess_or(name, shipped::profiles(), &advice));
        };
        let (name, home, bundles) =
            (name.to_owned(), home.to_owned(), bundles_in(&manifest, text)?);
        Ok(Self { name, home, dir, bundles, without_screen: false })
    }

    /// Writes a new profile with the bundles of the built-in `template`.
    pub fn create(home: &Path, name: &str, template: &str) -> anyhow::Result<()> {
        let text = built_in(upstream::counterpart(template)).with_context(|| {
            let known = Vec::from_iter(shipped::profiles()).join(", ");
            format!("there is no built-in profile `{template}`; choose one of {known}")
        })?;
        let dir = home.join("profiles").join(name);
        let manifest = dir.join(MANIFEST);
        ensure!(
            built_in(name).is_none() && !manifest.exists(),
            "profile `{name}` already exists; leave out `--from-default-profile` to use it"
        );
        let write = || {
            let _lock = file::lock(home)?;
            fs::create_dir_all(&dir)?;
            file::replace(&manifest, text)
        };
        write().with_context(|| format!("cannot write {}", manifest.display()))
    }

    pub fn exists(home: &Path, name: &str) -> bool {
        built_in(name).is_some() || home.join("profiles").join(name).join(MANIFEST).exists()
    }

    /// Those that have a folder in the home.
    pub fn names(home: &Path) -> Vec<String> {
        let folders = sources::list(&home.join("profiles")).into_iter().filter(|it| it.is_folder);
        folders.filter_map(|it| Some(it.path.file_name()?.to_str()?.to_owned())).collect()
    }

    /// Its bundles that are in its `node_modules`, or should be.
    pub fn installed_bundles(&self) -> impl Iterator<Item = &str> {
        let is_built_in =
            |name: &str| shipped::names("bundles").any(|it| it == upstream::counterpart(name));
        self.bundles.iter().map(String::as_str).filter(move |name| !is_built_in(name))
    }

    /// Changes the manifest's bundles and dependencies, and keeps the rest of it.
    pub fn edit(
        &self,
        edit: impl FnOnce(&mut Vec<String>, &mut Map<String, Value>),
    ) -> anyhow::Result<()> {
        let path = self.dir.join(MANIFEST);
        let unwritable = || format!("cannot write {}", path.display());
        let _lock = file::lock(&self.home).with_context(unwritable)?;
        let own = file::read(&path)?;
        let text = own.as_deref().or(built_in(&self.name)).unwrap_or_default();
        let (mut bundles, mut manifest) =
            (bundles_in(&path, text)?, file::parse_json::<Value>(&path, text)?);
        let mut dependencies = manifest["dependencies"].as_object().cloned().unwrap_or_default();
        edit(&mut bundles, &mut dependencies);
        manifest["dsh"]["profile"]["bundles"] = bundles.into();
        manifest["dependencies"] = dependencies.into();
        let text = format!("{manifest:#}\n");
        fs::create_dir_all(&self.dir)
            .and_then(|()| file::replace(&path, &text))
            .with_context(unwritable)
    }

    pub fn is_interactive(&self) -> bool {
        !self.without_screen && self.bundles.iter().any(|bundle| is_screen(bundle))
    }

    /// For a command, which should see what the interface would and never open it.
    pub fn drop_screen(&mut self) {
        self.without_screen = true;
    }

    /// The names of its bundles, in order.
    pub(super) fn bundles(&self, reader: &mut Reader) -> Result<Vec<String>, Fault> {
        let manifest = self.dir.join(MANIFEST);
        let mut bundles = match reader.text(&manifest)?.as_deref().or(built_in(&self.name)) {
            Some(text) => bundles_in(&manifest, text)?,
            None => self.bundles.clone(),
        };
        bundles.retain(|bundle| !(self.without_screen && is_screen(bundle)));
        Ok(bundles)
    }

    pub fn package(&self, name: &str) -> PathBuf {
        self.dir.join("node_modules").join(name)
    }

    /// Whether `dsh plugin add` has put a patch of ours in the place of upstream's own `bundle`.
    pub(super) fn has_stand_in(&self, bundle: &str) -> bool {
        self.package(bundle).join(package::STAND_IN).exists()
    }

    /// The patch of a bundle that is not built in.
    pub(super) fn installed(&self, bundle: &str, reader: &mut Reader) -> Result<Node, Fault> {
        let package = self.package(bundle);
        let manifest = package.join(MANIFEST);
        let text = reader.text(&manifest)?.ok_or_else(|| {
            let message = format!(
                "bundle `{bundle}` is not in this profile's node_modules; \
                 install it there, or take it out of `dsh.profile.bundles`"
            );
            Fault::new(&self.dir.join(MANIFEST), None, message)
        })?;
        file::parse_json::<Package>(&manifest, &text)?.patch(&package, reader)
    }
}

fn is_screen(bundle: &str) -> bool {
    upstream::counterpart(bundle) == "tui"
}

fn bundles_in(manifest: &Path, text: &str) -> Result<Vec<String>, Fault> {
    let whole: Value = file::parse_json(manifest, text)?;
    serde_json::from_value(whole["dsh"]["profile"]["bundles"].clone()).map_err(|_| {
        let line = text.lines().position(|line| line.contains("\"bundles\"")).map(|at| at + 1);
        let message = "`dsh.profile.bundles` must list package names, \
                       such as [\"@deepseek-ai/dsh-base\", \"@deepseek-ai/dsh-tui\"]";
        Fault::new(manifest, line, message)
    })
}

fn built_in(name: &str) -> Option<&'static str> {
    shipped::text(&format!("{name}/{MANIFEST}"))
}
