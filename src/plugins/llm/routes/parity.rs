//! Every catalogued model at every effort: the requests differ from each other, and are pi-ai's.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::adapter::RouteAdapter;
use super::catalog;
use super::tests::{provider, request};
use crate::core::llm::{Adapter, Encoder};
use crate::log::Effort;

const LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

/// `chatgpt` has OpenAI's models, and a protocol that only its sign-in loads.
fn providers() -> impl Iterator<Item = &'static str> {
    catalog::names().filter(|name| *name != "chatgpt")
}

/// A provider's route as it is with only a key.
fn route(name: &str, settings: &str) -> RouteAdapter {
    let has_address = catalog::find(name).unwrap().base_url.is_some();
    let address = if has_address { "" } else { "baseURL: 'https://account.test'," };
    provider(name, &format!("{address} {settings}"))
}

/// The body and the headers. Null if the effort is refused.
fn sent(route: &RouteAdapter, model: &str, effort: &str) -> Value {
    let Ok(request) = request(route, model, effort) else { return Value::Null };
    let body = route.protocols.body(&request).unwrap().unwrap();
    let body: Value = serde_json::from_slice(&body).unwrap();
    json!({"body": body, "headers": route.request_headers(&request).unwrap()})
}

#[test]
fn every_effort_on_offer_makes_a_different_request() {
    let mut compared = 0;
    for name in providers() {
        let route = route(name, "");
        let ids = route.models().into_iter().map(|model| model.id);
        for id in ids.chain(["unlisted".to_owned()]) {
            let efforts = route.efforts(&id);
            let requests: HashSet<_> =
                efforts.iter().map(|effort| sent(&route, &id, &effort.to_string())).collect();
            assert!(!requests.contains(&Value::Null), "{name}/{id}");
            assert_eq!(requests.len(), efforts.len(), "{name}/{id} offers {efforts:?}");
            compared += efforts.len();
        }
    }
    assert!(compared > 3000, "{compared}");
}

#[test]
fn every_model_that_the_catalogue_gives_efforts_reasons_by_default() {
    for name in providers() {
        let route = route(name, "");
        for model in route.models() {
            let listed = route.model(&model.id).reasoning_efforts.clone().unwrap_or_default();
            if !listed.levels().is_empty() {
                let sent = request(&route, &model.id, "").unwrap().header.config.reasoning_effort;
                assert!(sent > Some(Effort::Off), "{name}/{}", model.id);
            }
        }
    }
}

/// `tests/fixtures/peers/pi-ai-parity.js` compares, and lists each difference with its reason.
#[test]
#[ignore = "needs @earendil-works/pi-ai"]
fn counterparts_pi_ai_sends_the_same_but_for_the_listed_differences() {
    let mut ours = tempfile::NamedTempFile::new().unwrap();
    for name in providers() {
        for retention in ["short", "long"] {
            let route = route(name, &format!("cacheRetention: {retention}"));
            let levels = if retention == "short" { &LEVELS[..] } else { &["high"] };
            for model in route.models() {
                for level in levels {
                    let line = json!({
                        "provider": name,
                        "api": route.api(),
                        "model": model.id,
                        "level": level,
                        "retention": retention,
                        "sent": sent(&route, &model.id, level),
                    });
                    ours.write_all(format!("{line}\n").as_bytes()).unwrap();
                }
            }
        }
    }
    let peers = PathBuf::from(std::env::var_os("DSH_TEST_PEERS").expect("set by .ci/run"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/peers/pi-ai-parity.js");
    let mut node = Command::new(peers.join("node/bin/node"));
    node.env_clear().args(["--input-type=module", "-"]).arg(ours.path()).current_dir(peers);
    let done = node.stdin(std::fs::File::open(script).unwrap()).output().unwrap();
    let said = [done.stdout, done.stderr].concat();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&said));
    println!("{}", String::from_utf8_lossy(&said));
}
