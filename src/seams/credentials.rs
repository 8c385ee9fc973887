//! API keys and sign-ins. They are looked up for each request, and never enter the environment or the log.

use std::fmt;

use async_trait::async_trait;
use serde_json::Value;

use crate::kernel::Service;
use crate::support::secrets::NamedSecret;

#[async_trait]
pub trait Credentials: Send + Sync {
    /// The process's environment, then the stored keys, then the `.env` files.
    async fn resolve(&self, name: &str) -> Option<Secret>;

    /// The key that upstream's sign-in stored for a provider.
    async fn signed_in(&self, provider: &str) -> Option<Secret>;

    /// Every secret that has been saved or noted, for masking them.
    fn saved(&self) -> Vec<NamedSecret> {
        Vec::new()
    }

    /// Notes a key that came from elsewhere, such as a command.
    fn note(&self, _name: &str, _secret: &Secret) {}

    async fn store(&self, name: &str, secret: Secret) -> anyhow::Result<()>;

    /// Removes a stored key, and says whether there was one.
    async fn forget(&self, _name: &str) -> anyhow::Result<bool> {
        Ok(false)
    }

    /// The same for the key that [`Self::signed_in`] gives.
    async fn forget_signed_in(&self, _provider: &str) -> anyhow::Result<bool> {
        Ok(false)
    }

    /// What an OAuth sign-in stored for a provider, as the file has it now. Its `access` and
    /// `refresh` are secrets.
    fn grant(&self, _provider: &str) -> Option<Value> {
        None
    }

    async fn store_grant(&self, _provider: &str, _payload: Value) -> anyhow::Result<()> {
        anyhow::bail!("the row that provides keys cannot store a sign-in")
    }
}

impl Service for dyn Credentials {
    const NAME: &str = "credentials";
}

/// For a route that names no key. The prefix keeps it from being a well-known provider's.
pub fn key_name_for(route: &str) -> String {
    let words = route.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("ROUTE_{words}_API_KEY")
}

/// Has no `Display` and no `Serialize`, so that it cannot leak by accident.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// A pasted key often brings a space or a newline with it.
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
