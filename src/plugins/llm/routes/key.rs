//! Finds the key that a route sends.

use super::adapter::Provider;
use crate::seams::credentials::Secret;
use crate::session::{Failure, FailureCode};

impl Provider {
    /// The key, and what to call it.
    pub(super) async fn key(&self) -> Result<Option<(Secret, &str)>, Failure> {
        let named = self.config.api_key_env.as_deref().map(str::trim).filter(|it| !it.is_empty());
        if named.is_none()
            && let Some(key) = self.credentials.signed_in(&self.id).await
        {
            return Ok(Some((key, "the stored sign-in")));
        }
        let Some(name) = named.or_else(|| Some(&self.known()?.key)) else { return Ok(None) };
        if let Some(key) = self.credentials.resolve(name).await.filter(|it| !it.expose().is_empty())
        {
            return Ok(Some((key, name)));
        }
        // A server of the user's own may share a provider's name and need no key.
        if named.is_none() && self.config.base_url.is_some() {
            return Ok(None);
        }
        let env_file = self.launch.home.join(".env");
        let problem = if is_variable_name(name) {
            format!("no API key; export {name}, or put {name}=... in {}", env_file.display())
        } else {
            "no API key; `apiKeyEnv` takes the name of a variable that holds the key, such as \
            MY_API_KEY, and not the key itself"
                .to_owned()
        };
        Err(self.failure(FailureCode::MissingCredential, &problem))
    }

    /// A key in the environment hides a saved one, so a refused key's source is worth telling.
    pub(super) async fn name_key(&self, mut failure: Failure) -> Failure {
        if failure.code == FailureCode::Auth
            && let Ok(Some((key, name))) = self.key().await
        {
            let is_it = |value: Option<&str>| value.is_some_and(|value| Secret::new(value) == key);
            let source = match &self.launch.env {
                env if is_it(env.in_process(name)) => "the environment",
                env if is_it(env.key_in_files(name)) => "a .env file",
                _ => ".credentials.yaml",
            };
            failure.message += &format!("; the key sent was {name}, from {source}");
        }
        failure
    }
}

/// Anything else is probably a key pasted in the wrong place, and must not be shown.
fn is_variable_name(name: &str) -> bool {
    let mixed_case = name.contains(char::is_lowercase) && name.contains(char::is_uppercase);
    name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && (name.len() < 24 || (!mixed_case && name.contains(char::is_uppercase)))
}
