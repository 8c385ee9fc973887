//! A stand-in for OpenAI's sign-in server and for the Responses API on a ChatGPT plan. It refuses
//! what OpenAI's documentation for open-source clients says is refused.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use ring::rand::SystemRandom;
use ring::rsa::{KeyPair, PublicKeyComponents};
use ring::signature::RSA_PKCS1_SHA256;
use serde_json::{Value, json};

use super::{challenge_of, query_of};
use crate::harness::{Gate, Model, Reply, Request};

/// Made for these tests. It guards nothing.
const KEY: &[u8] = include_bytes!("../../fixtures/sign-in/stand-in-key.der");
const UNSUPPORTED: &str = "background conversation max_output_tokens max_tool_calls metadata \
    moderation multi_agent previous_response_id prompt prompt_cache_retention safety_identifier \
    temperature top_logprobs top_p truncation user";

pub struct OpenAi {
    pub server: Model,
    account: Arc<Mutex<Account>>,
}

#[derive(Default)]
pub struct Account {
    /// The query of the link that the user last approved.
    pub approved: HashMap<String, String>,
    pub clients: usize,
    /// How many pairs of tokens have been given. Only the newest pair works.
    pub issued: usize,
    pub is_revoked: bool,
    pub refuses_access_token: bool,
    /// Claims that replace the true ones in the ID token.
    pub false_claims: Value,
    pub breaks_signature: bool,
    pub withholds_plan: bool,
    pub is_down: bool,
    /// Holds the answer to a refresh back.
    pub refresh_gate: Option<Gate>,
    /// The items of the next replies, or `error` objects. Then it says "Done."
    pub script: VecDeque<Value>,
}

impl OpenAi {
    pub fn start() -> Self {
        let account = Arc::<Mutex<Account>>::default();
        let served = account.clone();
        Self { server: Model::site(move |request| served.lock().unwrap().answer(request)), account }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    /// The user approves. Returns where the browser is sent.
    pub fn approve(&self, link: &str) -> String {
        let mut asked = query_of(link);
        assert_eq!(asked["response_type"], "code");
        assert_eq!(asked["code_challenge_method"], "S256");
        assert_eq!(asked["resource"], self.server.url);
        assert!(asked["ext_agent_host_id"].starts_with("urn:uuid:"));
        let mut back = Url::parse(&asked["redirect_uri"]).unwrap();
        assert_eq!((back.host_str(), back.path()), (Some("127.0.0.1"), "/auth/callback"));
        back.query_pairs_mut()
            .append_pair("code", "one-time")
            .append_pair("state", &asked["state"]);
        let mut account = self.account();
        let is_new = asked["client_id"] == "dynamic_agent_client";
        assert_eq!(asked.get("agent_name_hint").map(String::as_str), is_new.then_some("dsh"));
        if is_new {
            account.clients += 1;
            asked.insert("client_id".to_owned(), format!("oaiapp_{}", account.clients));
            back.query_pairs_mut().append_pair("client_id", &asked["client_id"]);
        }
        account.approved = asked;
        back.into()
    }

    pub fn requests_to(&self, path: &str) -> Vec<Request> {
        self.server.requests().into_iter().filter(|request| request.path == path).collect()
    }

    pub fn refreshes(&self) -> usize {
        self.requests_to("/token").iter().filter(|it| it.raw.contains("=refresh_token")).count()
    }
}

pub fn access_token(number: usize) -> String {
    format!("access-{number}-Qm7xT2vLp9Kd4Rw8")
}

pub fn refresh_token(number: usize) -> String {
    format!("refresh-{number}-Hs3nB6yZc1Jf5Ue0")
}

fn refusal(status: u16, code: &str) -> Reply {
    Reply::status(status, json!({"error": {"code": code, "message": "Refused."}}))
}

impl Account {
    fn answer(&mut self, request: &Request) -> Reply {
        let origin = format!("http://{}", request.headers["host"]);
        let form = query_of(&format!("{origin}/?{}", request.raw));
        let bearer = format!("Bearer {}", access_token(self.issued));
        let is_let_in = request.headers.get("authorization") == Some(&bearer)
            && !self.is_revoked
            && !self.refuses_access_token;
        match request.path.as_str() {
            "/.well-known/openid-configuration" => {
                let document = json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "revocation_endpoint": format!("{origin}/revoke"),
                    "jwks_uri": format!("{origin}/keys"),
                });
                Reply::status(200, document)
            }
            "/keys" => {
                let pair = KeyPair::from_pkcs8(KEY).unwrap();
                let PublicKeyComponents::<Vec<u8>> { n, e } = pair.public().into();
                let [n, e] = [n, e].map(|number| URL_SAFE_NO_PAD.encode(number));
                Reply::status(200, json!({"keys": [{"kty": "RSA", "n": n, "e": e}]}))
            }
            "/token" | "/revoke" if self.is_down => Reply::status(503, ""),
            "/token" => self.token(&origin, &form),
            "/revoke" => {
                self.is_revoked |= form["token"] == refresh_token(self.issued);
                Reply::status(200, "")
            }
            _ if !is_let_in => Reply::status(401, json!({"detail": "Unauthorized"})),
            "/v1/models" => {
                let models = json!([
                    {"slug": "gpt-plan", "visibility": "list", "context_window": 272_000},
                    {"slug": "gpt-internal", "visibility": "hide"},
                ]);
                Reply::status(200, json!({"models": models}))
            }
            "/v1/responses" => self.respond(&request.body),
            _ => refusal(403, "subscription_sharing_route_not_supported"),
        }
    }

    fn token(&mut self, origin: &str, form: &HashMap<String, String>) -> Reply {
        let is_same = |name: &str| form.get(name) == self.approved.get(name);
        if !is_same("client_id") || !is_same("resource") {
            return Reply::status(400, json!({"error": "invalid_client"}));
        }
        let is_refresh = form["grant_type"] == "refresh_token";
        if is_refresh && (self.is_revoked || form["refresh_token"] != refresh_token(self.issued)) {
            self.is_revoked = true;
            return refusal(401, "refresh_token_reused");
        }
        let is_proven = || challenge_of(&form["code_verifier"]) == self.approved["code_challenge"];
        if !(is_refresh || is_same("redirect_uri") && is_proven()) {
            return Reply::status(400, json!({"error": "invalid_grant"}));
        }
        self.issued += 1;
        self.is_revoked = false;
        self.refuses_access_token = false;
        let tokens = json!({
            "access_token": access_token(self.issued),
            "refresh_token": refresh_token(self.issued),
            "id_token": self.id_token(origin),
            "token_type": "Bearer",
            "expires_in": 3600,
            "scope": if self.withholds_plan { "openid email" } else { &self.approved["scope"] },
        });
        match self.refresh_gate.as_ref().filter(|_| is_refresh) {
            Some(gate) => Reply::status(200, "").waits(gate).raw(tokens.to_string()),
            None => Reply::status(200, tokens),
        }
    }

    fn id_token(&self, origin: &str) -> String {
        let mut claims = json!({
            "iss": origin,
            "aud": [self.approved["client_id"]],
            "nonce": self.approved["nonce"],
            "exp": SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 3600,
            "sub": "user-1",
            "email": "ada@example.com",
        });
        for (name, value) in self.false_claims.as_object().into_iter().flatten() {
            claims[name] = value.clone();
        }
        let parts = [json!({"alg": "RS256"}), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = [0; 256];
        let pair = KeyPair::from_pkcs8(KEY).unwrap();
        pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .unwrap();
        signature[100] ^= u8::from(self.breaks_signature);
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
    }

    fn respond(&mut self, body: &Value) -> Reply {
        let items = |name: &str| body[name].as_array().into_iter().flatten();
        let namespace = &body["tools"][0]["name"];
        let is_supported = body["store"] == false
            && body["stream"] == true
            && UNSUPPORTED.split(' ').all(|field| body.get(field).is_none())
            && items("tools").all(|tool| tool["type"] == "namespace")
            && items("input").all(|item| item["role"] != "system")
            && items("input")
                .all(|it| it["type"] != "function_call" || it["namespace"] == *namespace);
        if !is_supported {
            return refusal(400, "subscription_sharing_unsupported_capability");
        }
        let done =
            json!({"type": "message", "content": [{"type": "output_text", "text": "Done."}]});
        let mut item = self.script.pop_front().unwrap_or(done);
        if let Some(code) = item["error"].as_str() {
            return refusal(429, code);
        }
        if item["type"] == "function_call" {
            item["namespace"] = namespace.clone();
        }
        Reply::stream()
            .data(json!({"type": "response.output_item.done", "output_index": 0, "item": item}))
            .data(json!({"type": "response.completed", "response": {"status": "completed"}}))
    }
}
