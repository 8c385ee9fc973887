//! What `dsh plugin add` was given, and how each kind becomes a folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use serde_json::json;

use super::fetch;
use super::install_dir::{FETCHED, Installed};
use super::npm::{self, Registry};
use crate::compose::package::{self, MANIFEST, Package, STAND_IN};
use crate::compose::{Composition, upstream};
use crate::support::{path, yaml};

const GIT_PREFIXES: [&str; 7] =
    ["git+", "git@", "git://", "ssh://", "http://", "https://", "file://"];

#[derive(Debug, PartialEq)]
pub enum PluginSource {
    /// A folder or a script. It is linked, so that edits to it apply.
    Local(PathBuf),
    Archive(PathBuf),
    ArchiveAt(String),
    Git {
        url: String,
        revision: Option<String>,
    },
    /// One of upstream's own packages, which need Node.
    Upstream(String),
    Npm {
        name: String,
        wanted: String,
    },
}

impl PluginSource {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        let is_archive = text.ends_with(".tgz") || text.ends_with(".tar.gz");
        if is_archive && text.starts_with("http") && text.contains("://") {
            return Ok(Self::ArchiveAt(text.to_owned()));
        }
        let git = match text.strip_prefix("github:") {
            Some(repository) => Some(format!("https://github.com/{repository}")),
            None => GIT_PREFIXES.iter().any(|it| text.starts_with(it)).then(|| text.to_owned()),
        };
        if let Some(git) = git {
            let git = git.trim_start_matches("git+");
            let (url, revision) = git.split_once('#').map_or((git, None), |it| (it.0, Some(it.1)));
            return Ok(Self::Git { url: url.to_owned(), revision: revision.map(str::to_owned) });
        }
        let written = text.strip_prefix("link:").or_else(|| text.strip_prefix("file:"));
        let local = path::expand(written.unwrap_or(text).as_ref());
        // As with npm, a bare word is a package even if a folder here has that name.
        let has_slash = text.contains('/') && !text.starts_with('@');
        let is_file = local.is_file() && (is_archive || package::is_script(&local));
        if written.is_some() || has_slash || is_file || text.starts_with(['.', '~']) {
            let local = local.canonicalize().context("there is no such file or folder")?;
            return Ok(if is_archive { Self::Archive(local) } else { Self::Local(local) });
        }
        let (name, wanted) = match text.rsplit_once('@') {
            Some((name, wanted)) if !name.is_empty() => (name, wanted),
            _ => (text, "latest"),
        };
        npm::check_name(name)?;
        Ok(match upstream::short_name(name) {
            short if short != name => Self::Upstream(name.to_owned()),
            _ => Self::Npm { name: name.to_owned(), wanted: wanted.to_owned() },
        })
    }

    /// Puts it at `staged`, with all that it depends on, unless it is local.
    pub async fn fetch(
        &self,
        staged: &Path,
        registry: &Registry,
        composition: &Composition,
    ) -> anyhow::Result<Installed> {
        match self {
            Self::Local(path) => return named(Installed::at(path.clone(), "")),
            Self::Archive(path) => fetch::unpack(&fs::read(path)?, staged)?,
            Self::ArchiveAt(url) => fetch::unpack(&registry.download(url).await?, staged)?,
            Self::Git { url, revision } => fetch::clone(url, revision.as_deref(), staged).await?,
            Self::Npm { name, wanted } => registry.install(name, wanted, staged).await?,
            Self::Upstream(name) => {
                let patch = composition.patch_that_enables(upstream::short_name(name))?;
                let description = "Enables the plugin of this name that is built into dsh";
                let ours = json!({ "bundle": { "patch": STAND_IN } });
                let manifest = json!({ "name": name, "description": description, "dsh": ours });
                fs::create_dir_all(staged)?;
                fs::write(staged.join(MANIFEST), format!("{manifest:#}\n"))?;
                fs::write(staged.join(STAND_IN), yaml::render(&patch))?;
            }
        }
        let package = Package::at(staged)?;
        registry.install_dependencies(staged).await?;
        let mut candidate = Installed::at(staged.to_owned(), "");
        match self {
            Self::Git { url, .. } if package.name.is_none() => {
                let last = url.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or(url);
                last.trim_end_matches(".git").clone_into(&mut candidate.name);
            }
            // Or it could take the place of another that is installed.
            Self::Npm { name, .. } => {
                ensure!(candidate.name == *name, "it calls itself `{}`", candidate.name);
            }
            _ => ensure!(package.name.is_some(), "it has no package.json with a `name`"),
        }
        fs::write(staged.join(FETCHED), "")?;
        named(candidate)
    }

    /// How a profile's `dependencies` name it, so that upstream's pnpm keeps it.
    pub fn as_dependency(&self, version: &str) -> Option<String> {
        Some(match self {
            Self::Local(path) => format!("link:{}", path.display()),
            Self::Archive(path) => format!("file:{}", path.display()),
            Self::ArchiveAt(url) => url.clone(),
            Self::Git { url, revision: None } => format!("git+{url}"),
            Self::Git { url, revision: Some(revision) } => format!("git+{url}#{revision}"),
            Self::Npm { .. } => version.to_owned(),
            Self::Upstream(_) => return None,
        })
    }
}

/// Its name will be part of a path.
fn named(candidate: Installed) -> anyhow::Result<Installed> {
    npm::check_name(&candidate.name).map(|()| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_is_told_apart() {
        let git = |url: &str, revision: Option<&str>| PluginSource::Git {
            url: url.into(),
            revision: revision.map(Into::into),
        };
        let npm = |name: &str, wanted: &str| PluginSource::Npm {
            name: name.into(),
            wanted: wanted.into(),
        };
        let cases = [
            ("github:a/b#v1", git("https://github.com/a/b", Some("v1"))),
            ("git+ssh://git@example.com/a.git", git("ssh://git@example.com/a.git", None)),
            ("git@example.com:a/b.git", git("git@example.com:a/b.git", None)),
            (
                "https://example.com/a.tgz",
                PluginSource::ArchiveAt("https://example.com/a.tgz".into()),
            ),
            (" src ", npm("src", "latest")),
            ("@me/tools@^1.2", npm("@me/tools", "^1.2")),
            (
                "@deepseek-ai/dsh-schedule@0.1",
                PluginSource::Upstream("@deepseek-ai/dsh-schedule".into()),
            ),
            ("/", PluginSource::Local("/".into())),
        ];
        for (text, expected) in cases {
            assert_eq!(PluginSource::parse(text).unwrap(), expected, "{text}");
        }
        for text in ["", "@me/..", "two words", "./no/such/folder", "@me/a/b"] {
            assert!(PluginSource::parse(text).is_err(), "{text}");
        }
    }
}
