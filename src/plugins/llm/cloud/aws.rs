//! AWS's credential chain, in the order of its own tools.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::Method;
use serde::Deserialize;

use super::sigv4::SigV4;
use super::{
    EXCHANGE_TIMEOUT, Lease, METADATA_HOST, METADATA_TIMEOUT, at, invalid, output, parse, read,
    read_named, refused, region, runs_on,
};
use crate::log::{Failure, FailureCode};
use crate::plugins::llm::transport::{BaseUrl, Http, Signer, segment};
use crate::seams::launch::Launch;

const CONTAINER_HOST: &str = "169.254.170.2";
/// For what a program gives with no end.
const KEPT_FOR: Duration = Duration::from_mins(20);
/// Profiles with one of these need a browser or a chain of roles, which the AWS CLI sees to.
const FOR_THE_CLI: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "login_session"];

pub struct Aws {
    launch: Arc<Launch>,
    lease: Lease<Keys>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Keys {
    pub access_key_id: String,
    pub secret_access_key: String,
    #[serde(alias = "Token")]
    pub session_token: Option<String>,
    expiration: Option<String>,
}

enum AwsKeySource {
    Fixed(Keys),
    Process(String),
    Cli,
    WebIdentity { role: String, token_file: String },
    Container(String),
    Instance(String),
}

impl Aws {
    pub fn new(launch: Arc<Launch>) -> Self {
        Self { launch, lease: Lease::new() }
    }

    pub fn region(&self) -> Result<String, Failure> {
        let names = ["AWS_REGION", "AWS_DEFAULT_REGION"];
        if let Some((name, text)) = names.iter().find_map(|name| Some((name, self.var(name)?))) {
            return region(name, text).map(str::to_owned);
        }
        let profile = self.profile()?;
        region("the AWS profile", profile.get("region").map_or("us-east-1", |it| it))
            .map(str::to_owned)
    }

    /// Where a service, such as `sts`, is in this region.
    pub fn service(&self, name: &str) -> Result<BaseUrl, Failure> {
        let variable = format!("AWS_ENDPOINT_URL_{}", name.to_uppercase().replace('-', "_"));
        match self.var(&variable).or_else(|| self.var("AWS_ENDPOINT_URL")) {
            Some(url) => BaseUrl::parse(url),
            None => BaseUrl::parse(&format!("https://{name}.{}.amazonaws.com", self.region()?)),
        }
    }

    /// Whether there is anywhere to get credentials from. It asks nobody.
    pub fn check(&self) -> Result<(), Failure> {
        self.source().map(drop)
    }

    pub async fn signer(
        &self,
        http: &Arc<Http>,
        service: &'static str,
        region: String,
    ) -> Result<Box<dyn Signer>, Failure> {
        let keys = self.lease.get(self.fetch(http)).await?;
        Ok(Box::new(SigV4 { keys, service, region }))
    }

    fn var(&self, name: &str) -> Option<&str> {
        self.launch.env.in_process(name).map(str::trim).filter(|value| !value.is_empty())
    }

    fn profile_name(&self) -> Option<&str> {
        self.var("AWS_PROFILE").or_else(|| self.var("AWS_DEFAULT_PROFILE"))
    }

    /// The settings of the chosen profile, from both files.
    fn profile(&self) -> Result<HashMap<String, String>, Failure> {
        let mut settings = HashMap::new();
        for (variable, name) in
            [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
        {
            let usual = || Some(PathBuf::from(self.var("HOME")?).join(".aws").join(name));
            let named = self.var(variable).map(|it| crate::support::path::expand(it.as_ref()));
            let Some(path) = named.or_else(usual) else { continue };
            let text = read(&path)?.unwrap_or_default();
            settings.extend(section(&text, self.profile_name().unwrap_or("default")));
        }
        Ok(settings)
    }

    fn source(&self) -> Result<AwsKeySource, Failure> {
        let var = |name: &str| self.var(name).map(str::to_owned);
        if let Some(keys) = Keys::named(|name| var(&name.to_uppercase()))? {
            return Ok(AwsKeySource::Fixed(keys));
        }
        let profile = self.profile()?;
        let setting = |name: &str| profile.get(name).cloned();
        let web = |role: Option<String>, file: Option<String>| {
            Some(AwsKeySource::WebIdentity { role: role?, token_file: file? })
        };
        let of_profile = web(setting("role_arn"), setting("web_identity_token_file"))
            .or_else(|| {
                FOR_THE_CLI.iter().find_map(|name| setting(name)).map(|_| AwsKeySource::Cli)
            })
            .or(Keys::named(setting)?.map(AwsKeySource::Fixed))
            .or_else(|| setting("credential_process").map(AwsKeySource::Process));
        if let Some(name) = self.profile_name().filter(|_| profile.is_empty()) {
            return Err(invalid(format!(
                "AWS_PROFILE is `{name}`, but ~/.aws has no such profile"
            )));
        }
        let relative = self.var("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
        let container = relative
            .map(|path| format!("http://{CONTAINER_HOST}/{}", path.trim_start_matches('/')));
        let container = container.or_else(|| var("AWS_CONTAINER_CREDENTIALS_FULL_URI"));
        let source = of_profile
            .or_else(|| web(var("AWS_ROLE_ARN"), var("AWS_WEB_IDENTITY_TOKEN_FILE")))
            .or(container.map(AwsKeySource::Container))
            .or_else(|| self.instance().map(AwsKeySource::Instance));
        source.ok_or_else(|| {
            let message = "no AWS credentials; export AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID \
                and AWS_SECRET_ACCESS_KEY, or name a profile of ~/.aws in AWS_PROFILE";
            Failure::new(FailureCode::MissingCredential, message)
        })
    }

    fn instance(&self) -> Option<String> {
        if self.var("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            return None;
        }
        let named = self.var("AWS_EC2_METADATA_SERVICE_ENDPOINT");
        let named = named.map(|url| url.trim_end_matches('/').to_owned());
        named.or_else(|| runs_on("amazon").then(|| format!("http://{METADATA_HOST}")))
    }

    async fn fetch(&self, http: &Arc<Http>) -> Result<(Keys, Option<SystemTime>), Failure> {
        let profile = self.profile_name().unwrap_or("default");
        let keys: Keys = match self.source()? {
            AwsKeySource::Fixed(keys) => return Ok((keys, None)),
            AwsKeySource::Process(line) => {
                let source = format!("the `credential_process` of AWS profile `{profile}`");
                parse(&source, &output(&["sh", "-c", &line], &format!("{source} failed")).await?)?
            }
            AwsKeySource::Cli => {
                let argv = ["aws", "configure", "export-credentials", "--format=process"];
                let advice = format!(
                    "AWS profile `{profile}` needs the AWS CLI, signed in with `aws sso login` if it uses SSO"
                );
                parse("the AWS CLI's output", &output(&argv, &advice).await?)?
            }
            AwsKeySource::WebIdentity { role, token_file } => {
                self.assume(http, &role, &token_file).await.map_err(|it| refused("STS", it))?
            }
            AwsKeySource::Container(url) => {
                let fetched = self.ask_container(http, &url).await;
                fetched.map_err(|it| refused("the container's agent", it))?
            }
            AwsKeySource::Instance(url) => {
                ask_instance(http, &url).await.map_err(|it| refused("the instance's role", it))?
            }
        };
        let end = keys.expiration.as_ref().and_then(|it| it.parse::<jiff::Timestamp>().ok());
        let end = end.and_then(|end| SystemTime::try_from(end).ok());
        Ok((keys, Some(end.unwrap_or_else(|| SystemTime::now() + KEPT_FOR))))
    }

    async fn assume(
        &self,
        http: &Arc<Http>,
        role: &str,
        token_file: &str,
    ) -> Result<Keys, Failure> {
        let token = read_named("the web identity setting", token_file)?;
        let form = [
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", "2011-06-15"),
            ("RoleArn", role),
            ("RoleSessionName", self.var("AWS_ROLE_SESSION_NAME").unwrap_or("dsh")),
            ("WebIdentityToken", &token),
        ];
        let sts = at(http, &self.service("sts")?.to_string(), &[])?.hiding(&token);
        let xml = sts.fetch(Method::POST, &form, EXCHANGE_TIMEOUT).await?;
        let tag = |name: &str| {
            let (_, rest) = xml.split_once(&format!("<{name}>"))?;
            Some(rest.split_once('<')?.0.trim().to_owned())
        };
        let (access_key_id, secret_access_key) =
            (tag("AccessKeyId").zip(tag("SecretAccessKey")))
                .ok_or_else(|| invalid("its answer holds no keys"))?;
        let (session_token, expiration) = (tag("SessionToken"), tag("Expiration"));
        Ok(Keys { access_key_id, secret_access_key, session_token, expiration })
    }

    async fn ask_container(&self, http: &Arc<Http>, url: &str) -> Result<Keys, Failure> {
        let variable = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
        let in_file = self.var(variable).map(|path| read_named(variable, path)).transpose()?;
        let token = in_file.as_deref().or_else(|| self.var("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
        let agent = at(http, url, token.map(|token| ("authorization", token)).as_slice())?;
        parse("its answer", &agent.get(METADATA_TIMEOUT).await?)
    }
}

/// Version 2 of the instance metadata service.
async fn ask_instance(http: &Arc<Http>, url: &str) -> Result<Keys, Failure> {
    let lifetime = [("x-aws-ec2-metadata-token-ttl-seconds", "60")];
    let opening = at(http, &format!("{url}/latest/api/token"), &lifetime)?;
    let token = opening.fetch(Method::PUT, &[], METADATA_TIMEOUT).await?;
    let roles = format!("{url}/latest/meta-data/iam/security-credentials/");
    let session = [("x-aws-ec2-metadata-token", token.as_str())];
    let role = at(http, &roles, &session)?.get(METADATA_TIMEOUT).await?;
    let keys = at(http, &(roles + &segment(role.trim())), &session)?.get(METADATA_TIMEOUT).await?;
    parse("its answer", &keys)
}

impl Keys {
    /// From the names that a profile uses.
    pub fn named(get: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, Failure> {
        let Some(access_key_id) = get("aws_access_key_id") else { return Ok(None) };
        let secret_access_key = get("aws_secret_access_key").ok_or_else(|| {
            invalid("there is an AWS access key id, but no secret access key beside it")
        })?;
        let session_token = get("aws_session_token");
        Ok(Some(Self { access_key_id, secret_access_key, session_token, expiration: None }))
    }
}

/// One profile of an INI file. `config` heads it `[profile NAME]`, and `credentials` `[NAME]`.
fn section(text: &str, profile: &str) -> Vec<(String, String)> {
    let (mut inside, mut settings) = (false, Vec::new());
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((head, _)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            inside = head.trim().trim_start_matches("profile ").trim().trim_matches('"') == profile;
        } else if let Some((name, value)) = line.split_once('=').filter(|_| inside) {
            settings.push((name.trim().to_lowercase(), value.trim().to_owned()));
        }
    }
    settings.retain(|(_, value)| !value.is_empty());
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_read_as_people_save_it() {
        let text = "[default]\r\nregion=a\r\n\r\n[ profile  work ] # mine\r\n; region = b\r\n  \
            Region =  c \r\ns3 =\r\n[sso-session work]\r\nregion = d";
        assert_eq!(section(text, "work"), [("region".to_owned(), "c".to_owned())]);
    }
}
