//! Where API keys and sign-ins are kept: `$DSH_HOME/.credentials.yaml`.

mod keys;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use self::keys::StoredKeys;
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::seams::credentials::{Credentials, Secret};
use crate::seams::launch::{Launch, Notices};
use crate::support::file::Stamp;
use crate::support::secrets::NamedSecret;
use crate::support::task;

pub static PLUGINS: &[Definition] = &[Definition::of::<Local>()];

struct Local {
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    path: PathBuf,
    /// The last good keys, and the state of the file when it was last read.
    cache: Mutex<(Stamp, StoredKeys)>,
    noted: Mutex<Vec<NamedSecret>>,
}

impl Plugin for Local {
    const NAME: &str = "credentials-local";
    const ABOUT: &str = "API keys from the environment, .credentials.yaml and .env";
    const PROVIDES: &[&str] = &[<dyn Credentials>::NAME];

    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let path = launch.home.join(".credentials.yaml");
        let cache = Mutex::new((Stamp::of(&path), StoredKeys::read(&path)?));
        let this = Self { launch, notices, path, cache, noted: Mutex::default() };
        Ok(ctx.provide::<dyn Credentials>(Arc::new(this))?)
    }
}

impl Local {
    fn stored<T: Clone>(&self, find: impl FnOnce(&StoredKeys) -> Option<&T>) -> Option<T> {
        let (seen, keys) = &mut *self.cache.lock();
        let stamp = Stamp::of(&self.path);
        if std::mem::replace(seen, stamp) != stamp {
            match StoredKeys::read(&self.path) {
                Ok(fresh) => *keys = fresh,
                Err(fault) => self.notices.post(format!("{fault} (the earlier keys stay in use)")),
            }
        }
        find(keys).cloned()
    }
}

#[async_trait]
impl Credentials for Local {
    async fn resolve(&self, name: &str) -> Option<Secret> {
        let env = &self.launch.env;
        let secret =
            |text: Option<&str>| text.map(Secret::new).filter(|it| !it.expose().is_empty());
        secret(env.in_process(name))
            .or_else(|| self.stored(|keys| keys.named.get(name)))
            .or_else(|| secret(env.key_in_files(name)))
    }

    async fn signed_in(&self, provider: &str) -> Option<Secret> {
        self.stored(|keys| keys.signed_in.get(&record_id(provider)))
    }

    fn saved(&self) -> Vec<NamedSecret> {
        let (_, keys) = &*self.cache.lock();
        let stored = keys.named.iter().chain(&keys.signed_in);
        let stored = stored.map(|(name, secret)| NamedSecret::new(name, secret.expose()));
        stored.chain(keys.tokens()).chain(self.noted.lock().clone()).collect()
    }

    fn note(&self, name: &str, secret: &Secret) {
        let secret = NamedSecret::new(name, secret.expose());
        let mut noted = self.noted.lock();
        if !noted.contains(&secret) {
            noted.push(secret);
        }
    }

    async fn store(&self, name: &str, secret: Secret) -> anyhow::Result<()> {
        let (path, owned) = (self.path.clone(), name.to_owned());
        task::spawn_blocking(move || keys::store(&path, &owned, &secret)).await??;
        if self.launch.env.in_process(name).is_some() {
            self.notices.post(format!(
                "{name} is set in the environment, which wins over the saved key; unset it"
            ));
        }
        Ok(())
    }

    async fn forget(&self, name: &str) -> anyhow::Result<bool> {
        let path = self.path.clone();
        let name = name.to_owned();
        task::spawn_blocking(move || keys::remove_key(&path, &name)).await?
    }

    async fn forget_signed_in(&self, provider: &str) -> anyhow::Result<bool> {
        let path = self.path.clone();
        let id = record_id(provider);
        task::spawn_blocking(move || keys::remove_signed_in(&path, &id)).await?
    }

    fn grant(&self, provider: &str) -> Option<Value> {
        self.stored(|keys| keys.grants.get(&record_id(provider)))
    }

    async fn store_grant(&self, provider: &str, payload: Value) -> anyhow::Result<()> {
        let path = self.path.clone();
        let id = record_id(provider);
        task::spawn_blocking(move || keys::store_grant(&path, &id, payload)).await?
    }
}

fn record_id(provider: &str) -> String {
    format!("llm-pi-ai/{provider}")
}
