//! The redactor that every path to the model and the log shares, and how it comes to know secrets.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::credentials::Credentials;
use super::launch::Environment;
use super::settings::Settings;
use crate::core::agent::Agent;
use crate::kernel::{Bail, Context, Event, Parallel, Serial, Service};
use crate::support::file;
use crate::support::secrets::{
    FOLDERS_OF_OTHERS, NamedSecret, Redactor, each_string, is_env_file, secrets_in,
};

impl Service for Redactor {
    const NAME: &str = "redactor";
}

/// Asks for the names of the variables that the settings take keys from.
#[derive(Serialize)]
pub struct KeyVariables;

impl Event for KeyVariables {
    const NAME: &str = "secrets/key-variables";
}

impl Bail for KeyVariables {
    type Answer = Vec<String>;
}

/// Asks which of these values the agent's repository has in a tracked file.
#[derive(Serialize)]
pub struct AreTracked {
    pub agent: Arc<Agent>,
    #[serde(skip)]
    pub values: Vec<String>,
}

impl Event for AreTracked {
    const NAME: &str = "secrets/are-tracked";
}

impl Serial for AreTracked {
    type Answer = Vec<String>;
}

/// A prompt is about to be logged. Listeners teach the redactor the secrets of files that it names.
#[derive(Serialize)]
pub struct FilesNamed {
    pub agent: Arc<Agent>,
    #[serde(skip)]
    pub text: String,
}

impl Event for FilesNamed {
    const NAME: &str = "secrets/files-named";
}

impl Parallel for FilesNamed {}

/// What is known to be secret without looking at any workspace.
#[derive(Default)]
pub struct OwnSecrets {
    pub secrets: Vec<NamedSecret>,
    pub key_variables: Vec<String>,
}

impl OwnSecrets {
    /// From the settings, the stored keys and the environment.
    pub fn gather(ctx: &Context, env: &Environment) -> Self {
        let mut own = Self::default();
        for mut config in ctx.get::<dyn Settings>().map(|it| it.configs()).unwrap_or_default() {
            each_string("", &mut config, &mut |name, text| {
                if name.ends_with("Env") {
                    own.key_variables.push(text.trim().to_owned());
                } else if !text.contains('\n') {
                    own.secrets.extend(NamedSecret::all_in(name, text));
                }
            });
        }
        for (name, value) in env.process.iter().chain(&env.files).chain(&env.project) {
            if own.key_variables.contains(name) {
                own.secrets.push(NamedSecret::new(name, value));
            } else {
                own.secrets.extend(NamedSecret::all_in(name, value));
            }
        }
        own.secrets.extend(ctx.get::<dyn Credentials>().into_iter().flat_map(|keys| keys.saved()));
        // A value with two names gets the same mark in every process.
        own.secrets.sort_by(|a, b| a.name.cmp(&b.name));
        own
    }
}

/// Blocks. Those of the `.env` files near the top, which a first prompt or an instruction file may
/// quote. The first request waits for this, so the search of the whole tree comes with the first call.
pub fn secrets_of_workspace(folder: &Path) -> Vec<NamedSecret> {
    const MOST_FOLDERS: usize = 100;
    const MOST_ENTRIES: usize = 1000;

    let mut files = vec![folder.join(".env")];
    let mut folders = VecDeque::from([folder.to_owned()]);
    let mut entries_left = MOST_ENTRIES;
    for _ in 0..MOST_FOLDERS {
        let Some(next) = folders.pop_front().filter(|_| entries_left > 0) else { break };
        for entry in next.read_dir().into_iter().flatten().flatten().take(entries_left) {
            entries_left -= 1;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if !name.starts_with('.') && !FOLDERS_OF_OTHERS.contains(&&*name) {
                    folders.push_back(entry.path());
                }
            } else if is_env_file(&name) {
                files.push(entry.path());
            }
        }
    }
    let texts = files.iter().filter_map(|path| file::read_plain(path).ok().flatten());
    texts.flat_map(|text| secrets_in(&text)).collect()
}
