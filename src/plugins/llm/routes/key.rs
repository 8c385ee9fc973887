//! Finds the key that a route sends.

use super::adapter::RouteAdapter;
use crate::core::llm::KeyStatus;
use crate::log::{Failure, FailureCode};
use crate::plugins::llm::sign_in::chatgpt;
use crate::seams::credentials::{Secret, key_name_for};

const COMMAND: &str = "`apiKeyCommand`";
const SIGN_IN: &str = "the stored sign-in";

impl RouteAdapter {
    /// The key, and what to call it.
    pub(super) async fn key(&self) -> Result<Option<(Secret, &str)>, Failure> {
        if self.is_chatgpt_plan() {
            // Its protocol has the token.
            return self.check_openai_is_not_moved().map(|()| None);
        }
        let missing = |problem: &str| self.failure(FailureCode::MissingCredential, problem);
        if let Some(command) = &self.config.api_key_command {
            let key = command.key(&self.launch.home).await.map_err(|problem| missing(&problem))?;
            self.credentials.note(&key_name_for(&self.id), &key);
            return Ok(Some((key, COMMAND)));
        }
        match self.stored_key().await {
            None if self.needs_key() => Err(missing(&self.how_to_give_key())),
            None => Ok(None),
            Some((key, name)) => {
                self.check_workspace_key(name, &key)?;
                Ok(Some((key, name)))
            }
        }
    }

    pub(super) fn is_chatgpt_plan(&self) -> bool {
        self.api() == chatgpt::API
    }

    async fn stored_key(&self) -> Option<(Secret, &str)> {
        if self.named_key().is_none()
            && let Some(key) = self.credentials.signed_in(&self.id).await
        {
            return Some((key, SIGN_IN));
        }
        let name = self.key_name()?;
        Some((self.credentials.resolve(name).await?, name))
    }

    fn named_key(&self) -> Option<&str> {
        self.config.api_key_env.as_deref().map(str::trim).filter(|name| !name.is_empty())
    }

    fn key_name(&self) -> Option<&str> {
        self.named_key().or_else(|| self.known()?.key.as_deref())
    }

    /// A server of the user's own may share a provider's name and need no key.
    fn needs_key(&self) -> bool {
        let usual = self.known().is_some_and(|known| known.key.is_some() && !known.key_optional);
        self.named_key().is_some() || usual && self.config.base_url.is_none()
    }

    fn how_to_give_key(&self) -> String {
        let Some(name) = self.key_name().filter(|name| is_variable_name(name)) else {
            return "no API key; `apiKeyEnv` takes the name of a variable that holds the key, such \
                as MY_API_KEY, and not the key itself"
                .to_owned();
        };
        let (id, env_file) = (&self.id, self.launch.home.join(".env"));
        let env_file = env_file.display();
        format!("no API key; run `dsh login {id}`, export {name}, or put {name}=... in {env_file}")
    }

    /// Runs no command, since one may ask for a passphrase.
    pub(super) async fn describe_key(&self) -> KeyStatus {
        if self.is_chatgpt_plan() {
            let source = chatgpt::is_signed_in(&*self.credentials).then_some(SIGN_IN);
            return KeyStatus { name: None, source, needed: true, signs_in: true };
        }
        let name = self.key_name().filter(|name| is_variable_name(name)).map(str::to_owned);
        let source = match self.stored_key().await {
            _ if self.config.api_key_command.is_some() => Some(COMMAND),
            Some((_, SIGN_IN)) => Some(SIGN_IN),
            Some((key, name)) => {
                let is_it = |value: Option<&str>| value.is_some_and(|it| Secret::new(it) == key);
                Some(match &self.launch.env {
                    env if is_it(env.in_process(name)) => "the environment",
                    env if is_it(env.key_in_files(name)) => "a .env file",
                    _ => ".credentials.yaml",
                })
            }
            None => None,
        };
        let name = name.filter(|_| !matches!(source, Some(COMMAND | SIGN_IN)));
        KeyStatus { name, source, needed: self.needs_key(), signs_in: false }
    }

    /// A key in the environment hides a saved one, so a refused key's source is worth telling.
    pub(super) async fn on_refused_key(&self, mut failure: Failure) -> Failure {
        if failure.code == FailureCode::Auth {
            if let Some(command) = &self.config.api_key_command {
                command.forget();
            }
            let key = self.describe_key().await;
            if key.source.is_some() {
                failure.message += &format!("; the key sent was {key}");
            }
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
