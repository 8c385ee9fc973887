//! A profile: the ordered bundles that an app is made of.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use serde_json::Value;

use super::remarks::Remarks;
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
    bundles: Vec<String>,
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
        let bundles = manifest_field(&manifest, text, "/dsh/profile/bundles")?;
        let bundles = serde_json::from_value(bundles).map_err(|_| {
            let line = text.lines().position(|line| line.contains("\"bundles\"")).map(|at| at + 1);
            let message = "`dsh.profile.bundles` must list package names, \
                           such as [\"@deepseek-ai/dsh-base\", \"@deepseek-ai/dsh-tui\"]";
            Fault::new(&manifest, line, message)
        })?;
        Ok(Self { name: name.to_owned(), home: home.to_owned(), dir, bundles })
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
        self.bundles.iter().any(|bundle| upstream::counterpart(bundle) == "tui")
    }

    /// For a command, which should see what the interface would and never open it.
    pub fn drop_screen(&mut self) {
        self.bundles.retain(|bundle| upstream::counterpart(bundle) != "tui");
    }

    /// Each bundle's patch, in order.
    pub(super) fn layers(&self, remarks: &mut Remarks) -> Result<Vec<Node>, Fault> {
        let mut layers = Vec::new();
        for bundle in &self.bundles {
            if let Some(layer) =
                shipped::read(&format!("bundles/{}.yml", upstream::counterpart(bundle)))?
            {
                layers.push(layer);
            } else if upstream::short_name(bundle) != bundle
                && upstream::has(upstream::short_name(bundle))
            {
                remarks.foreign(upstream::short_name(bundle));
            } else {
                layers.push(self.installed(bundle)?);
            }
        }
        Ok(layers)
    }

    fn installed(&self, bundle: &str) -> Result<Node, Fault> {
        let package = self.dir.join("node_modules").join(bundle);
        let manifest = package.join(MANIFEST);
        let text = file::read(&manifest)?.ok_or_else(|| {
            let message = format!(
                "bundle `{bundle}` is not in this profile's node_modules; \
                 install it there, or take it out of `dsh.profile.bundles`"
            );
            Fault::new(&self.dir.join(MANIFEST), None, message)
        })?;
        let patch = manifest_field(&manifest, &text, "/dsh/bundle/patch")?;
        let layer = patch.as_str().map(|patch| Node::read(&package.join(patch))).transpose()?;
        layer.flatten().ok_or_else(|| {
            Fault::new(&manifest, None, "`dsh.bundle.patch` must name a patch file in this package")
        })
    }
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
