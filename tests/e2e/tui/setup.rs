//! The first run.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn newcomer(script: impl IntoIterator<Item = Reply>) -> Rig {
    let rig = Rig::new(script);
    std::fs::remove_dir_all(&rig.home).unwrap();
    rig
}

fn listing() -> Reply {
    Reply::status(200, json!({"data": [{"id": "small"}, {"id": "large", "max_model_len": 10_000}]}))
}

#[test]
fn a_newcomer_with_a_local_server_gets_an_answer_and_is_not_asked_again() {
    let rig = newcomer([listing(), Reply::text("First."), Reply::text("Second.")]);
    let mut tui = rig.file("AGENTS.md", "Answer in verse.").tui(&["hello"], 80, 24);
    tui.shows("Welcome").keys("any<enter>").shows("Base URL").keys(&rig.model.url);
    tui.keys("<enter><enter>").paste("sk-secret\n").keys("<enter>").shows("small");
    tui.keys("large<enter>").wait_for("First.").idle().shows("11% ctx").quit();
    assert_lacks(tui.raw() + &rig.saved_settings(), "sk-secret");
    assert_eq!(rig.model.request(0).path, "/v1/models");
    assert_has(&rig.model.last().raw, "Answer in verse.");
    let keys = std::fs::metadata(rig.home.join(".credentials.yaml")).unwrap();
    assert_eq!(keys.permissions().mode() & 0o077, 0);

    rig.open().turn("again", "Second.");
    assert_eq!(rig.model.last().headers["authorization"], "Bearer sk-secret");
    assert_eq!(rig.model.last().body["model"], "large");
}

#[test]
fn a_refused_key_can_be_mended_and_a_server_needs_no_list() {
    let refused = Reply::status(401, json!({"error": {"message": "bad key"}}));
    let rig = newcomer([refused, Reply::status(404, "nothing here"), Reply::text("Hello.")]);
    let mut tui = rig.tui(&[], 80, 24);
    tui.shows("Welcome").keys("any<enter>").shows("Base URL").keys(&rig.model.url);
    tui.keys("<enter><enter>wrong<enter>").shows("bad key").shows("▸ API key");
    tui.keys("<ctrl+u>right<enter>").shows("nothing here").keys("<enter><enter><enter>");
    tui.shows("Type the model's id").keys("mine<enter>").turn("hi", "Hello.");
    assert_eq!(rig.model.last().headers["authorization"], "Bearer right");
}

#[test]
fn a_routes_key_never_takes_the_place_of_a_known_providers() {
    let rig = Rig::new([listing()]);
    let route =
        json!({"api": "openai-completions", "baseURL": rig.model.url, "models": [{"id": "a"}]});
    let mut tui = rig.settings(&format!("    gemini: {route}")).open();
    tui.keys("/provider<enter>").shows("Any endpoint").keys("gemini<enter>").shows("▸ API key");
    tui.keys("sk-own<enter>").shows("large").keys("large<enter>").shows("Model: gemini/large");
    let keys = rig.read(rig.home.join(".credentials.yaml"));
    assert_has(&keys, "ROUTE_GEMINI_API_KEY");
    assert_eq!(keys.matches("GEMINI_API_KEY").count(), 1);
}

#[test]
fn a_fetch_that_hangs_can_be_given_up() {
    let rig = newcomer([Reply::stream().stalls()]);
    let mut tui = rig.tui(&[], 80, 24);
    tui.shows("Welcome").keys("any<enter>").shows("Base URL").keys(&rig.model.url);
    tui.keys("<enter><enter><enter>").shows("Fetching").keys("impatience");
    // An Esc that came sooner would count as typed ahead.
    tui.watch(Duration::from_millis(500)).keys("<esc>").shows("▸ Base URL");
    assert_lacks(tui.raw(), "impatience");
}

fn with_deepseek_at_the_mock() -> Rig {
    let rig = newcomer([Reply::text("Hello.")]);
    let url = rig.model.url.clone();
    rig.with_env("DEEPSEEK_BASE_URL", url)
}

#[test]
fn a_deepseek_key_in_the_environment_needs_no_configuration() {
    let rig = with_deepseek_at_the_mock().with_env("DEEPSEEK_API_KEY", "deep-key");
    rig.open().turn("hi", "Hello.");
    assert_eq!(rig.model.last().headers["authorization"], "Bearer deep-key");
}

#[test]
fn a_skipped_set_up_keeps_the_prompt_and_can_be_done_later() {
    let rig = with_deepseek_at_the_mock();
    let mut tui = rig.tui(&["hello"], 80, 24);
    tui.shows("Welcome").keys("<esc>").shows("/provider sets one up").drafts("hello");
    tui.keys("<ctrl+c>/provider<enter><enter>").shows("API key").keys("deep-key<enter>");
    tui.shows("Model: ").turn("hi", "Hello.");
    assert_eq!(rig.model.last().headers["authorization"], "Bearer deep-key");
}
