//! Google's Application Default Credentials.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{
    EXCHANGE_TIMEOUT, Lease, METADATA_HOST, METADATA_TIMEOUT, at, invalid, output, parse, read,
    read_named, refused, runs_on,
};
use crate::log::{Failure, FailureCode};
use crate::plugins::llm::transport::Http;
use crate::seams::credentials::Secret;
use crate::seams::launch::Launch;
use crate::support::jwt;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// For a token that `gcloud` prints, which does not say when it ends.
const KEPT_FOR: u64 = 600;

pub struct Google {
    launch: Arc<Launch>,
    lease: Lease<Grant>,
}

#[derive(Clone)]
pub struct Grant {
    pub token: Secret,
    /// The project that the credentials belong to.
    pub project: Option<String>,
    /// The one that a person's requests count against.
    pub quota_project: Option<String>,
}

enum GoogleTokenSource {
    File(File),
    Instance(String),
}

#[derive(Deserialize)]
struct File {
    #[serde(flatten)]
    account: Account,
    token_uri: Option<String>,
    project_id: Option<String>,
    quota_project_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Account {
    AuthorizedUser {
        client_id: String,
        client_secret: String,
        refresh_token: String,
    },
    #[serde(rename = "service_account")]
    Service {
        client_email: String,
        private_key: String,
    },
    /// Impersonation and federation, which `gcloud` sees to.
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Token {
    access_token: String,
    expires_in: u64,
}

impl Google {
    pub fn new(launch: Arc<Launch>) -> Self {
        Self { launch, lease: Lease::new() }
    }

    /// Whether there is anywhere to get credentials from. It asks nobody.
    pub fn check(&self) -> Result<(), Failure> {
        self.source().map(drop)
    }

    pub async fn grant(&self, http: &Arc<Http>) -> Result<Grant, Failure> {
        self.lease.get(self.fetch(http)).await
    }

    fn source(&self) -> Result<GoogleTokenSource, Failure> {
        let var = |name| self.launch.env.in_process(name).map(str::trim);
        let variable = "GOOGLE_APPLICATION_CREDENTIALS";
        if let Some(path) = var(variable) {
            return parse(path, &read_named(variable, path)?).map(GoogleTokenSource::File);
        }
        let usual = || Some(PathBuf::from(var("HOME")?).join(".config/gcloud"));
        let folder = var("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(usual);
        if let Some(path) = folder.map(|it| it.join("application_default_credentials.json"))
            && let Some(text) = read(&path)?
        {
            return parse(&path.display().to_string(), &text).map(GoogleTokenSource::File);
        }
        let may_ask = !var("NO_GCE_CHECK").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let host = var("GCE_METADATA_HOST").or_else(|| runs_on("google").then_some(METADATA_HOST));
        host.filter(|_| may_ask)
            .map(|host| GoogleTokenSource::Instance(host.to_owned()))
            .ok_or_else(|| {
                let message = "no Google credentials; export GOOGLE_CLOUD_API_KEY or \
                GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`";
                Failure::new(FailureCode::MissingCredential, message)
            })
    }

    async fn fetch(&self, http: &Arc<Http>) -> Result<(Grant, Option<SystemTime>), Failure> {
        let (token, project, quota_project) = match self.source()? {
            GoogleTokenSource::File(file) => {
                let token = file.token(http).await.map_err(|it| refused("Google's sign-in", it))?;
                let quota = file.quota_project_id;
                (token, file.project_id.or_else(|| quota.clone()), quota)
            }
            GoogleTokenSource::Instance(host) => {
                let get = async |path: &str| {
                    let url = format!("http://{host}/computeMetadata/v1/{path}");
                    let answer = at(http, &url, &[])?.header("metadata-flavor", "Google");
                    answer.get(METADATA_TIMEOUT).await.map_err(|it| refused("the instance", it))
                };
                let token = get("instance/service-accounts/default/token").await?;
                let project = get("project/project-id").await?;
                (parse("the instance's answer", &token)?, Some(project), None)
            }
        };
        let end = SystemTime::now().checked_add(Duration::from_secs(token.expires_in));
        Ok((Grant { token: Secret::new(&token.access_token), project, quota_project }, end))
    }
}

impl File {
    async fn token(&self, http: &Arc<Http>) -> Result<Token, Failure> {
        let url = self.token_uri.as_deref().unwrap_or(TOKEN_URL);
        let assertion;
        let form: &[(&str, &str)] = match &self.account {
            Account::AuthorizedUser { client_id, client_secret, refresh_token } => &[
                ("grant_type", "refresh_token"),
                ("client_id", client_id),
                ("client_secret", client_secret),
                ("refresh_token", refresh_token),
            ],
            Account::Service { client_email, private_key } => {
                assertion = assert_identity(client_email, private_key, url).ok_or_else(|| {
                    invalid("the service account's `private_key` is not an RSA key")
                })?;
                &[
                    ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                    ("assertion", &assertion),
                ]
            }
            Account::Other => {
                let argv = ["gcloud", "auth", "application-default", "print-access-token"];
                let access_token = output(&argv, "this kind of account needs `gcloud`").await?;
                return Ok(Token { access_token, expires_in: KEPT_FOR });
            }
        };
        let exchange =
            form[1..].iter().fold(at(http, url, &[])?, |it, (_, value)| it.hiding(value));
        parse("its answer", &exchange.fetch(Method::POST, form, EXCHANGE_TIMEOUT).await?)
    }
}

/// A signed JWT that is good for an hour.
fn assert_identity(email: &str, pem: &str, audience: &str) -> Option<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    let claims =
        json!({"iss": email, "scope": SCOPE, "aud": audience, "iat": now, "exp": now + 3600});
    jwt::sign(pem, &claims)
}
