//! Reads `places.yml`, and finds its places on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use serde::Deserialize;

use crate::support::path::expand;

/// The file says what each is.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Places {
    defaults: BTreeMap<String, String>,
    pub credentials: Vec<String>,
    pub private: Vec<String>,
    pub settings: Vec<String>,
    pub mixed: Vec<MixedFile>,
    pub own_readable: Vec<String>,
    pub own_controls: Vec<String>,
    pub project_controls: Vec<String>,
    pub user_controls: Vec<String>,
    pub services: Vec<String>,
    pub resolvers: Vec<String>,
    pub user_databases: Vec<String>,
    pub devices: Vec<String>,
    pub shared_caches: BTreeMap<String, Vec<String>>,
    pub shared_if_present: Vec<String>,
    pub programs: Vec<String>,
    pub private_caches: BTreeMap<String, Vec<String>>,
    pub overruled_variables: Vec<String>,
    pub system: Vec<String>,
    pub toolchains: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MixedFile {
    pub file: String,
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
}

pub static PLACES: LazyLock<Places> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("places.yml")).expect("every test of the sandbox reads it")
});

/// `None` if it starts with a variable that names no absolute path.
pub fn locate(place: &str) -> Option<PathBuf> {
    if place.contains("$UID") {
        return locate(&place.replace("$UID", &rustix::process::getuid().as_raw().to_string()));
    }
    let Some(variable) = place.strip_prefix('$') else {
        return Some(expand(Path::new(place))).filter(|path| path.is_absolute());
    };
    let (name, rest) = variable.split_once('/').unwrap_or((variable, ""));
    // npm reads its variables in either case.
    let set = env::var(name).or_else(|_| env::var(name.to_ascii_uppercase()));
    let base = match set.ok().filter(|value| value.starts_with('/')) {
        // `$TMUX` holds the socket, and then a process and a session, with commas between.
        Some(value) if name == "TMUX" => value.split(',').next()?.into(),
        Some(value) => value.into(),
        None => locate(PLACES.defaults.get(name)?)?,
    };
    Some(base.join(rest).components().collect())
}

/// A place with a `*` gives what exists, and any other gives itself.
pub fn all(places: &[String]) -> impl Iterator<Item = PathBuf> {
    places.iter().filter_map(|place| locate(place)).flat_map(|pattern| matches(&pattern))
}

pub fn matches(pattern: &Path) -> Vec<PathBuf> {
    if !pattern.as_os_str().as_encoded_bytes().contains(&b'*') {
        return vec![pattern.to_owned()];
    }
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let part = part.to_string_lossy();
        if !part.contains('*') {
            found = found.iter().map(|folder| folder.join(&*part)).collect();
            continue;
        }
        let entries = found.iter().flat_map(fs::read_dir).flatten().flatten();
        let fitting = entries.filter(|entry| fits(&part, &entry.file_name().to_string_lossy()));
        found = fitting.map(|entry| entry.path()).collect();
    }
    found.retain(|path| path.exists());
    found
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let Some(name) = name.strip_prefix(start) else { return false };
    (0..=name.len()).any(|at| name.get(at..).is_some_and(|tail| fits(rest, tail)))
}

pub fn search_path() -> Vec<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).filter(|folder| folder.is_absolute()).collect()
}

/// Where the sandbox keeps what it makes for commands on this machine.
pub fn own_folder() -> Option<PathBuf> {
    locate("$XDG_CACHE_HOME/dsh-sandbox")
}
