//! Where plugins are installed. A profile's bundles go where upstream puts them, in its
//! `node_modules` and its manifest. Everything else goes in a `plugins` folder.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use serde::Serialize;
use serde_json::Value;
use tempfile::TempDir;

use super::source::PluginSource;
use crate::compose::package::{self, PLUGINS, Package};
use crate::compose::{Profile, upstream};
use crate::support::file;
use crate::support::spelling::guess_or;

const EVERY_PROFILE: &str = "all";
/// An empty file in each plugin that was fetched, and so can be had again.
pub const FETCHED: &str = ".dsh-fetched";

pub struct InstallDir {
    home: PathBuf,
    profile: Option<String>,
}

#[derive(Serialize)]
pub struct Installed {
    pub name: String,
    pub version: String,
    pub description: String,
    pub profile: String,
    pub path: PathBuf,
    #[serde(rename = "bundle")]
    pub is_bundle: bool,
}

impl Installed {
    /// One whose manifest is broken is still listed, so that it can be checked and removed.
    pub fn at(path: PathBuf, profile: &str) -> Self {
        let package = Package::at(&path).unwrap_or_default();
        let own = if path.is_file() { path.file_stem() } else { path.file_name() };
        Self {
            is_bundle: package.is_bundle(),
            name: package.name.unwrap_or_else(|| own.unwrap_or_default().display().to_string()),
            version: package.version,
            description: package.description,
            profile: profile.to_owned(),
            path,
        }
    }

    /// The name of its folder, and the id of its row: `@me/tools` is `me-tools`.
    pub fn id(&self) -> String {
        self.name.trim_start_matches('@').replace('/', "-")
    }

    /// Only a link or a fetched copy gives way. Anything else may be the only copy of some work.
    pub fn check_replaceable(&self, candidate: &Self) -> anyhow::Result<()> {
        let Self { name, path, .. } = self;
        let Some(real) = path.canonicalize().ok().filter(|_| !path.is_symlink()) else {
            return Ok(());
        };
        let place = path.display();
        ensure!(!candidate.path.starts_with(real), "it is installed already, as {place}");
        ensure!(
            path.join(FETCHED).exists(),
            "{place} has that name, and may be your own work; move it away, or delete it with \
            `dsh plugin remove {name}`"
        );
        Ok(())
    }
}

impl InstallDir {
    pub fn new(home: &Path, profile: Option<&str>) -> Self {
        Self { home: home.to_owned(), profile: profile.map(|it| upstream::counterpart(it).into()) }
    }

    pub fn label(&self) -> &str {
        self.profile.as_deref().unwrap_or(EVERY_PROFILE)
    }

    pub fn plugins(&self) -> PathBuf {
        self.folder().join(PLUGINS)
    }

    /// A folder from which a plugin can be moved into place in one step.
    pub fn staging_dir(&self) -> anyhow::Result<TempDir> {
        let make = || {
            file::create_folder(&self.home)?;
            tempfile::Builder::new().prefix(".adding-").tempdir_in(&self.home)
        };
        make().with_context(|| format!("cannot write in {}", self.home.display()))
    }

    /// What loads in its profile, its own first. The home's list takes in every profile's.
    pub fn list(&self) -> anyhow::Result<Vec<Installed>> {
        let others = match &self.profile {
            Some(_) => vec![None],
            None => Profile::names(&self.home).into_iter().map(Some).collect(),
        };
        let mut all = self.own()?;
        for profile in others {
            all.extend(Self { home: self.home.clone(), profile }.own()?);
        }
        Ok(all)
    }

    pub fn find(&self, name: &str) -> anyhow::Result<Installed> {
        let mut all = self.list()?;
        let at = all.iter().position(|it| it.name == name || it.id() == name);
        let at = at.with_context(|| {
            let names = all.iter().map(|it| it.name.as_str());
            let advice = guess_or(name, names, "`dsh plugin list` shows those that are");
            format!("`{name}` is not installed; {advice}")
        })?;
        Ok(all.swap_remove(at))
    }

    pub fn install(
        &self,
        candidate: &Installed,
        source: &PluginSource,
    ) -> anyhow::Result<Installed> {
        let profile = self.open_profile()?.filter(|_| candidate.is_bundle);
        let mut target = match &profile {
            Some(profile) => profile.package(&candidate.name),
            None => self.plugins().join(candidate.id()),
        };
        if candidate.path.is_file() {
            target.add_extension(candidate.path.extension().unwrap_or_default());
        }
        ensure!(target.symlink_metadata().is_err(), "{} is in the way", target.display());
        let place = || {
            fs::create_dir_all(target.parent().unwrap_or(&self.home))?;
            match source {
                PluginSource::Local(path) => symlink(path, &target),
                _ => fs::rename(&candidate.path, &target),
            }
        };
        place().with_context(|| format!("cannot write {}", target.display()))?;
        if let Some(profile) = profile {
            let wanted = source.as_dependency(&candidate.version);
            profile.edit(|bundles, dependencies| {
                bundles.push(candidate.name.clone());
                dependencies.extend(wanted.map(|it| (candidate.name.clone(), Value::from(it))));
            })?;
        }
        Ok(Installed::at(target, self.label()))
    }

    /// Of a plugin that was linked, only the link goes.
    pub fn remove(&self, plugin: &Installed) -> anyhow::Result<()> {
        let Installed { name, path, profile, .. } = plugin;
        let advice = match profile.as_str() {
            EVERY_PROFILE => "leave out `--profile`".to_owned(),
            profile => format!("pass `--profile {profile}`"),
        };
        ensure!(profile == self.label(), "`{name}` was added elsewhere; {advice}");
        if !path.starts_with(self.plugins()) {
            Profile::open(&self.home, profile)?.edit(|bundles, dependencies| {
                bundles.retain(|bundle| bundle != name);
                dependencies.shift_remove(name);
            })?;
        }
        let removed = match path.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(_) => Ok(()),
        };
        removed.with_context(|| format!("cannot remove {}", path.display()))
    }

    /// A profile that does not exist yet starts as a copy of `tui`.
    pub fn open_profile(&self) -> anyhow::Result<Option<Profile>> {
        let Some(name) = &self.profile else { return Ok(None) };
        if !Profile::exists(&self.home, name) {
            Profile::create(&self.home, name, "tui")?;
        }
        Profile::open(&self.home, name).map(Some)
    }

    fn folder(&self) -> PathBuf {
        let of_profile = |name: &String| self.home.join("profiles").join(name);
        self.profile.as_ref().map_or_else(|| self.home.clone(), of_profile)
    }

    fn own(&self) -> anyhow::Result<Vec<Installed>> {
        let dropped_in = package::plugins_in(&self.folder()).into_iter();
        let mut own: Vec<_> = dropped_in.map(|path| Installed::at(path, self.label())).collect();
        if let Some(name) = self.profile.as_ref().filter(|it| Profile::exists(&self.home, it)) {
            let profile = Profile::open(&self.home, name)?;
            own.extend(profile.installed_bundles().map(|bundle| Installed {
                name: bundle.to_owned(),
                ..Installed::at(profile.package(bundle), name)
            }));
        }
        Ok(own)
    }
}
