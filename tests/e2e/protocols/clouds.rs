//! Credentials for AWS, Google Cloud and Azure. Every service that gives them is a stand-in.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Api, ask};
use crate::harness::{Model, Reply, Rig, assert_has, assert_lacks};

/// A route with no key, whose model makes one call and then answers.
fn keyless(api: Api) -> Rig {
    let rig = Rig::new([api.call("glob", json!({"pattern": "*"})), api.text("Hi.")]);
    let route = format!("{{api: {}, baseURL: '{}'}}", api.name(), origin(&rig.model));
    let model = "agent-default-model: {provider: own, model: 'm-v1:0'}";
    rig.home_file("settings.yaml", format!("{model}\nllm-pi-ai: {{providers: {{own: {route}}}}}"));
    rig
}

fn origin(server: &Model) -> &str {
    server.url.trim_end_matches("/v1")
}

fn serving(bodies: &[&str]) -> Model {
    Model::start(bodies.iter().map(|body| Reply::status(200, body)))
}

fn keys(id: &str) -> String {
    json!({"AccessKeyId": id, "SecretAccessKey": "secret", "Token": "session-token", "Expiration": "2999-01-01T00:00:00Z"}).to_string()
}

/// Puts a program that prints `output` first on the path.
fn with_program(rig: Rig, name: &str, output: &str) -> Rig {
    let program = rig.root.join("bin").join(name);
    rig.file(&program, format!("#!/bin/sh\necho '{output}'\n"));
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", rig.root.display(), rig.env["PATH"].display());
    rig.with_env("PATH", path)
}

#[track_caller]
fn assert_signed(rig: &Rig, id: &str, region: &str) {
    ask(rig).succeeded();
    let request = rig.model.last();
    assert_eq!(request.path, "/model/m-v1%3A0/converse-stream");
    assert_has(&request.headers["authorization"], &format!("AWS4-HMAC-SHA256 Credential={id}/"));
    assert_has(&request.headers["authorization"], &format!("/{region}/bedrock/aws4_request"));
}

#[test]
fn aws_keys_come_from_the_environment_before_any_profile() {
    let rig = keyless(Api::Converse)
        .with_env("AWS_ACCESS_KEY_ID", "FROMENV")
        .with_env("AWS_SECRET_ACCESS_KEY", "secret")
        .with_env("AWS_SESSION_TOKEN", "session-token")
        .with_env("AWS_REGION", "eu-west-1");
    rig.home_file(
        "../.aws/credentials",
        "[default]\naws_access_key_id=OTHER\naws_secret_access_key=x",
    );
    assert_signed(&rig, "FROMENV", "eu-west-1");
    assert_eq!(rig.model.last().headers["x-amz-security-token"], "session-token");
    rig.model.script([Api::Converse.refusal(403, "expected x-amz-security-token:session-token")]);
    assert_lacks(ask(&rig).failed(1, &["AUTH", "[hidden]"]).stderr, "session-token");
}

#[test]
fn an_aws_profile_gives_keys_or_a_program_that_does() {
    let config = "\u{feff}[profile fixed]\r\nregion = ap-south-1\r\n\
        [profile run]\r\ncredential_process = aws --any\r\n[profile sso]\r\nsso_session = work\r\n";
    for (profile, id, region) in
        [("fixed", "FIXED", "ap-south-1"), ("run", "RUN", "us-east-1"), ("sso", "RUN", "us-east-1")]
    {
        let rig = with_program(keyless(Api::Converse), "aws", &keys("RUN"))
            .with_env("AWS_PROFILE", profile);
        rig.home_file("../.aws/config", config);
        rig.home_file(
            "../.aws/credentials",
            "[fixed]\naws_access_key_id = FIXED\naws_secret_access_key = x",
        );
        assert_signed(&rig, id, region);
    }
}

#[test]
fn a_web_identity_a_container_and_an_instance_are_each_asked_once() {
    let sts =
        serving(&["<R><AccessKeyId>WEB</AccessKeyId><SecretAccessKey>x</SecretAccessKey></R>"]);
    let rig = keyless(Api::Converse)
        .with_env("AWS_ROLE_ARN", "arn:role")
        .with_env("AWS_WEB_IDENTITY_TOKEN_FILE", "token");
    let rig = rig.with_env("AWS_ENDPOINT_URL_STS", origin(&sts));
    assert_signed(rig.file("token", "jwt\n"), "WEB", "us-east-1");
    assert!(
        sts.last().raw.ends_with("RoleArn=arn%3Arole&RoleSessionName=dsh&WebIdentityToken=jwt")
    );

    let agent = serving(&[&keys("TASK")]);
    let rig = keyless(Api::Converse).with_env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &agent.url);
    assert_signed(&rig.with_env("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pass"), "TASK", "us-east-1");
    assert_eq!(agent.last().headers["authorization"], "pass");

    let instance = serving(&["opened", "role\n", &keys("ROLE")]);
    let rig =
        keyless(Api::Converse).with_env("AWS_EC2_METADATA_SERVICE_ENDPOINT", origin(&instance));
    ask(&rig).failed(1, &["MISSING_CREDENTIAL", "AWS_PROFILE"]);
    assert!(instance.requests().is_empty());
    assert_signed(&rig.with_env("AWS_EC2_METADATA_DISABLED", "false"), "ROLE", "us-east-1");
    let asked = instance.last();
    assert_eq!(asked.path, "/latest/meta-data/iam/security-credentials/role");
    assert_eq!(asked.headers["x-aws-ec2-metadata-token"], "opened");
}

#[test]
fn a_fault_in_aws_settings_is_named_and_a_cloned_folder_cannot_supply_them() {
    ask(&keyless(Api::Converse).with_env("AWS_PROFILE", "typo"))
        .failed(1, &["`typo`", "no such profile"]);
    ask(&keyless(Api::Converse).with_env("AWS_ACCESS_KEY_ID", "HALF"))
        .failed(1, &["no secret access key"]);
    let rig = keyless(Api::Converse);
    rig.file(".env", "AWS_CONFIG_FILE=config")
        .file("config", "[default]\ncredential_process = touch ran");
    ask(&rig).failed(1, &["MISSING_CREDENTIAL"]);
    assert!(!rig.workspace.join("ran").exists());
}

const TOKEN: &str = r#"{"access_token": "ya29.granted", "expires_in": 3600}"#;

#[track_caller]
fn assert_granted(rig: &Rig, scope: &str) {
    ask(rig).succeeded();
    let request = rig.model.last();
    assert_has(&request.path, &format!("/v1/projects/{scope}/publishers/google/models/m-v1%3A0:"));
    assert_eq!(request.headers["authorization"], "Bearer ya29.granted");
}

#[test]
fn a_google_sign_in_is_refreshed_and_its_refusal_hides_the_token() {
    let (oauth, rig) =
        (serving(&[TOKEN]), keyless(Api::Vertex).with_env("GOOGLE_CLOUD_LOCATION", "europe-west4"));
    let file = json!({
        "type": "authorized_user", "client_id": "id", "client_secret": "shared",
        "refresh_token": "lasting-token", "quota_project_id": "mine", "token_uri": oauth.url,
    });
    rig.home_file(
        "../.config/gcloud/application_default_credentials.json",
        format!("\u{feff}{file}"),
    );
    assert_granted(&rig, "mine/locations/europe-west4");
    assert_eq!(rig.model.last().headers["x-goog-user-project"], "mine");
    assert_has(oauth.last().raw, "refresh_token=lasting-token");
    oauth.script([Reply::status(400, r#"{"error": "invalid_grant for lasting-token"}"#)]);
    ask(&rig).failed(1, &["AUTH", "invalid_grant for [hidden]"]);
}

#[test]
fn other_google_accounts_go_to_gcloud_or_the_instance() {
    let rig = with_program(keyless(Api::Vertex), "gcloud", "ya29.granted");
    let rig = rig.with_env("GOOGLE_APPLICATION_CREDENTIALS", "adc.json");
    ask(&rig).failed(1, &["adc.json, which is not there"]);
    ask(rig.file("adc.json", r#"{"type": "external_account"}"#))
        .failed(1, &["GOOGLE_CLOUD_PROJECT"]);
    assert_granted(&rig.with_env("GOOGLE_CLOUD_PROJECT", "named"), "named/locations/global");

    let instance = serving(&[TOKEN, "hosted"]);
    let rig = keyless(Api::Vertex)
        .with_env("GCE_METADATA_HOST", origin(&instance).replace("http://", ""));
    ask(&rig).failed(1, &["MISSING_CREDENTIAL", "gcloud auth"]);
    assert!(instance.requests().is_empty());
    assert_granted(&rig.with_env("NO_GCE_CHECK", "false"), "hosted/locations/global");
    assert_eq!(instance.last().headers["metadata-flavor"], "Google");
}

#[test]
#[ignore = "needs openssl"]
fn a_service_account_signs_an_assertion_that_openssl_verifies() {
    use base64::Engine;
    let (oauth, rig) = (
        serving(&[TOKEN]),
        keyless(Api::Vertex).with_env("GOOGLE_APPLICATION_CREDENTIALS", "adc.json"),
    );
    let openssl = |line: &str| {
        let ran = std::process::Command::new("openssl")
            .args(line.split(' '))
            .current_dir(&rig.workspace)
            .output();
        assert!(ran.unwrap().status.success(), "{line}");
    };
    openssl("genpkey -algorithm RSA -out key.pem");
    let file = json!({
        "type": "service_account", "client_email": "robot@a.test", "private_key": rig.read("key.pem"),
        "project_id": "its", "token_uri": oauth.url,
    });
    assert_granted(rig.file("adc.json", file.to_string()), "its/locations/global");
    let form = oauth.last().raw;
    let (message, signature) = form.split_once("assertion=").unwrap().1.rsplit_once('.').unwrap();
    let decode = |part| base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(part).unwrap();
    rig.file("message", message).file("signature", decode(signature));
    openssl("dgst -sha256 -prverify key.pem -signature signature message");
    assert_has(
        String::from_utf8(decode(message.split_once('.').unwrap().1)).unwrap(),
        r#""iss":"robot@a.test""#,
    );
}

#[test]
fn an_address_works_as_each_vendor_shows_it() {
    for (api, typed, path) in [
        (Api::Azure, "/", "/openai/v1/responses"),
        (
            Api::Azure,
            "/openai/responses?api-version=2025-04-01",
            "/openai/responses?api-version=2025-04-01",
        ),
        (Api::Responses, "/v1/responses/", "/v1/responses"),
        (Api::Messages, "", "/v1/messages"),
        (Api::Messages, "/anthropic/v1/messages", "/anthropic/v1/messages"),
        (Api::Gemini, "", "/v1beta/models/claude-x:streamGenerateContent?alt=sse"),
    ] {
        let rig = api.rig([api.text("Hi.")]);
        rig.home_file(
            "settings.yaml",
            rig.read(rig.home.join("settings.yaml")).replace("/v1", typed),
        );
        ask(&rig).succeeded();
        assert_eq!(rig.model.last().path, path);
    }
}
