//! As much of an npm client as a plugin needs: versions, archives and `dependencies`.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::header::ACCEPT;
use reqwest::redirect::Policy;
use reqwest::{Client, Proxy, StatusCode, Url};
use ring::digest::{SHA512, digest};
use serde::Deserialize;

use super::{fetch, range};
use crate::compose::package::Package;
use crate::plugins::script::imports;
use crate::seams::launch::Environment;
use crate::seams::proxy::Proxies;
use crate::support::{file, http};

const PUBLIC: &str = "https://registry.npmjs.org";
const ABBREVIATED: &str = "application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1";
const SILENCE: Duration = Duration::from_secs(60);
const MOST_BYTES: usize = 128 << 20;
const MOST_DEPENDENCIES: usize = 200;

pub struct Registry {
    /// `registry`, and `@scope:registry`.
    urls: HashMap<String, String>,
    proxies: Arc<Proxies>,
    /// Made for the first download, since linking a folder needs none.
    client: OnceLock<Client>,
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, String>,
    #[serde(default)]
    versions: BTreeMap<String, Release>,
}

#[derive(Deserialize)]
struct Release {
    dist: Dist,
}

#[derive(Deserialize)]
struct Dist {
    tarball: String,
    #[serde(default)]
    integrity: String,
}

impl Registry {
    pub fn new(env: &Environment, chosen: Option<String>) -> anyhow::Result<Self> {
        let npmrc = env.in_process("HOME").map(|home| file::read(&Path::new(home).join(".npmrc")));
        let npmrc = npmrc.transpose()?.flatten().unwrap_or_default();
        let setting = |line: &str| {
            let (key, value) = line.split_once('=')?;
            let (key, value) = (key.trim(), value.trim().trim_matches(['"', '\'']));
            key.ends_with("registry").then(|| (key.to_owned(), value.to_owned()))
        };
        let mut urls: HashMap<_, _> =
            file::without_bom(&npmrc).lines().filter_map(setting).collect();
        let variable = ["npm_config_registry", "NPM_CONFIG_REGISTRY"].map(|it| env.in_process(it));
        let chosen = chosen.or_else(|| variable.into_iter().flatten().next().map(str::to_owned));
        urls.extend(chosen.map(|url| ("registry".to_owned(), url)));
        Ok(Self { urls, proxies: Arc::new(Proxies::new(env)), client: OnceLock::new() })
    }

    /// Unpacks the newest version that is `wanted`, which is a version, a range or a tag.
    pub async fn install(&self, name: &str, wanted: &str, into: &Path) -> anyhow::Result<()> {
        let scoped = name.split_once('/').map(|(scope, _)| format!("{scope}:registry"));
        let base = scoped.and_then(|key| self.urls.get(&key)).or(self.urls.get("registry"));
        let base = base.map_or(PUBLIC, |url| url.trim().trim_end_matches('/'));
        let listing = self.download(&format!("{base}/{}", name.replace('/', "%2f"))).await?;
        let Listing { tags, versions } = serde_json::from_slice(&listing)
            .with_context(|| format!("the registry's answer about `{name}` is not a package"))?;
        let latest = tags.get("latest").filter(|it| range::allows(wanted, it));
        let version = tags.get(wanted).or(latest).map(String::as_str);
        let version =
            version.or_else(|| range::newest(wanted, versions.keys().map(String::as_str)));
        let Some(Release { dist }) = version.and_then(|version| versions.get(version)) else {
            bail!("`{name}` has no version `{wanted}`");
        };
        let archive = self.download(&dist.tarball).await?;
        let promised = dist.integrity.split_whitespace().find_map(|it| it.strip_prefix("sha512-"));
        let is_whole =
            promised.is_none_or(|it| it == BASE64_STANDARD.encode(digest(&SHA512, &archive)));
        ensure!(
            is_whole,
            "the archive of `{name}` does not have the checksum that the registry gave"
        );
        fetch::unpack(&archive, into)
    }

    /// Fills `root`'s `node_modules`. A package goes at the top unless another version is there.
    pub async fn install_dependencies(&self, root: &Path) -> anyhow::Result<()> {
        let (mut open, mut count) = (VecDeque::from([root.to_owned()]), 0);
        while let Some(dependent) = open.pop_front() {
            for (name, wanted) in Package::at(&dependent)?.dependencies {
                check_name(&name)?;
                if name.starts_with("@deepseek-ai/") || imports::is_built_in(&name) {
                    continue;
                }
                let below = |folder: &Path| -> PathBuf { folder.join("node_modules").join(&name) };
                let mut places = dependent.ancestors().take_while(|it| it.starts_with(root));
                let target = match places.find(|folder| below(folder).exists()).map(below) {
                    Some(seen) if range::allows(&wanted, &Package::at(&seen)?.version) => continue,
                    Some(seen) if seen == below(&dependent) => continue,
                    Some(_) => below(&dependent),
                    None => below(root),
                };
                count += 1;
                ensure!(count <= MOST_DEPENDENCIES, "it has over {MOST_DEPENDENCIES} dependencies");
                let installed = match workspace_package(root, &name, &wanted) {
                    Some(folder) => fetch::copy(&folder, &target).map_err(Into::into),
                    None => self.install(&name, &wanted, &target).await,
                };
                installed.with_context(|| format!("it depends on `{name}`"))?;
                open.push_back(target);
            }
        }
        Ok(())
    }

    pub async fn download(&self, url: &str) -> anyhow::Result<Vec<u8>> {
        let url = Url::parse(url).context("the registry or the archive has no valid URL")?;
        // Without the user name and password that a registry's URL may have.
        let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let unreachable = |error: reqwest::Error| {
            anyhow::Error::new(error.without_url()).context(format!("cannot get {place}"))
        };
        self.proxies.choose(&url)?;
        let request = self.client()?.get(url).header(ACCEPT, ABBREVIATED);
        let mut response = request.send().await.map_err(unreachable)?;
        match response.status() {
            StatusCode::NOT_FOUND => {
                bail!("there is nothing at {place}; a folder starts with `./`")
            }
            status => ensure!(status.is_success(), "{place} answered {status}"),
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes.extend(chunk);
            ensure!(bytes.len() <= MOST_BYTES, "{place} is over 128 MiB");
        }
        Ok(bytes)
    }

    /// It follows redirects, so any address may lead to https, or to another proxy.
    fn client(&self) -> reqwest::Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let build = |secure| {
            let (chooser, checker) = (self.proxies.clone(), self.proxies.clone());
            let proxy = Proxy::custom(move |url| chooser.choose(url).ok().flatten());
            let redirects = Policy::custom(move |hop| match checker.choose(hop.url()) {
                Ok(_) => Policy::default().redirect(hop),
                Err(unusable) => hop.error(unusable),
            });
            http::builder(secure).proxy(proxy).redirect(redirects).read_timeout(SILENCE).build()
        };
        // A machine with no root certificates can still use a plain registry.
        let client = build(true).or_else(|_| build(false))?;
        Ok(self.client.get_or_init(|| client))
    }
}

/// A repository of several packages holds its own dependencies, which may never have been published.
fn workspace_package(root: &Path, name: &str, wanted: &str) -> Option<PathBuf> {
    let is_local = ["workspace:", "file:", "link:"].iter().any(|it| wanted.starts_with(it));
    let fits = |package: Package| {
        package.name.as_deref() == Some(name)
            && (is_local || range::allows(wanted, &package.version))
    };
    let folders = std::fs::read_dir(root.join("packages")).ok()?.flatten().map(|it| it.path());
    folders.filter(|folder| folder.is_dir()).find(|folder| Package::at(folder).is_ok_and(fits))
}

/// What npm allows, which is also safe as part of a path and of a URL.
pub fn check_name(name: &str) -> anyhow::Result<()> {
    let fits = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let scoped = name.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    ensure!(
        scoped.map_or_else(|| fits(name), |(scope, own)| fits(scope) && fits(own)),
        "`{name}` cannot be a plugin's name; use letters, digits, `-`, `_` and `.`"
    );
    Ok(())
}
