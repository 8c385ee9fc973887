//! Signs a request to AWS with Signature Version 4.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4;
use reqwest::Url;

use super::aws::Keys;
use crate::plugins::llm::transport::Signer;

pub struct SigV4 {
    pub keys: Keys,
    pub service: &'static str,
    pub region: String,
}

impl Signer for SigV4 {
    /// A refusal of a signature quotes the request that the server saw, token and all.
    fn secrets(&self) -> Vec<String> {
        self.keys.session_token.iter().chain([&self.keys.secret_access_key]).cloned().collect()
    }

    fn sign(
        &self,
        url: &Url,
        body: &[u8],
        now: SystemTime,
    ) -> anyhow::Result<Vec<(String, String)>> {
        let Keys { access_key_id, secret_access_key, session_token, .. } = self.keys.clone();
        let identity =
            Credentials::new(access_key_id, secret_access_key, session_token, None, "dsh").into();
        let parameters = v4::SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(self.service)
            .time(now)
            .settings(SigningSettings::default())
            .build()?;
        let request = SignableRequest::new(
            "POST",
            url.as_str(),
            std::iter::empty(),
            SignableBody::Bytes(body),
        )?;
        let (instructions, _) = sign(request, &parameters.into())?.into_parts();
        Ok(instructions
            .headers()
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::time::Duration;

    use super::*;

    /// The expected value is botocore's for the same request.
    #[test]
    fn a_model_id_with_a_colon_is_signed_as_aws_signs_it() {
        let keys = Keys::named(|name| Some(format!("test-{name}"))).unwrap().unwrap();
        let signer = SigV4 { keys, service: "bedrock", region: "eu-west-1".to_owned() };
        let url =
            "https://bedrock-runtime.eu-west-1.amazonaws.com/model/a%2Fb-v1%3A0/converse-stream";
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        let headers: HashMap<_, _> =
            signer.sign(&url.parse().unwrap(), b"{}", time).unwrap().into_iter().collect();
        assert_eq!(
            headers["authorization"],
            "AWS4-HMAC-SHA256 Credential=test-aws_access_key_id/20231114/eu-west-1/bedrock/\
            aws4_request, SignedHeaders=host;x-amz-date;x-amz-security-token, \
            Signature=a97452cd366fc0cca4a582c36d46fb761d88aec6b7809bff1042b1ec0bf813f7"
        );
    }
}
