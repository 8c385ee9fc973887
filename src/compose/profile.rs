//! A profile: the ordered bundles that an app is made of.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use serde_json::Value;

use super::sources::Reader;
use super::{shipped, upstream};
use crate::support::file::{self, Fault};
use crate::support::spelling::guess_or;
use crate::support::yaml::Node;

const MANIFEST: &str = "package.json";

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

    pub(super) fn package(&self, name: &str) -> PathBuf {
        self.dir.join("node_modules").join(name)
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
        let patch = manifest_field(&manifest, &text, "/dsh/bundle/patch")?;
        let layer = patch.as_str().map(|patch| reader.yaml(&package.join(patch))).transpose()?;
        layer.flatten().ok_or_else(|| {
            Fault::new(&manifest, None, "`dsh.bundle.patch` must name a patch file in this package")
        })
    }
}

fn is_screen(bundle: &str) -> bool {
    upstream::counterpart(bundle) == "tui"
}

fn bundles_in(manifest: &Path, text: &str) -> Result<Vec<String>, Fault> {
    serde_json::from_value(manifest_field(manifest, text, "/dsh/profile/bundles")?).map_err(|_| {
        let line = text.lines().position(|line| line.contains("\"bundles\"")).map(|at| at + 1);
        let message = "`dsh.profile.bundles` must list package names, \
                       such as [\"@deepseek-ai/dsh-base\", \"@deepseek-ai/dsh-tui\"]";
        Fault::new(manifest, line, message)
    })
}

fn built_in(name: &str) -> Option<&'static str> {
    shipped::text(&format!("{name}/{MANIFEST}"))
}

fn manifest_field(path: &Path, text: &str, pointer: &str) -> Result<Value, Fault> {
    let manifest: Value = serde_json::from_str(file::without_bom(text)).map_err(|error| {
        let message = format!("invalid JSON: {error}; check the commas, quotes and brackets");
        Fault::new(path, Some(error.line()), message)
    })?;
    Ok(manifest.pointer(pointer).cloned().unwrap_or_default())
}
