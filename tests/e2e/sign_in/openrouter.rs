//! Sign in with OpenRouter, which ends in an API key.

use serde_json::json;

use super::{COLUMNS, challenge_of, credentials, link, query_of, remote_rig, visit};
use crate::harness::{Model, Reply, Rig, assert_has, assert_lacks};

const TASK: [&str; 4] = ["run", "--model", "openrouter/any/model", "hi"];

/// The site gives a key for the code `good`.
fn set_up() -> (Rig, Model) {
    let rig = remote_rig();
    let site = Model::site(|request| match request.body["code"].as_str() {
        Some("good") => Reply::status(200, json!({"key": "sk-or-v1-made"})),
        _ => Reply::status(403, json!({"error": {"code": 403, "message": "Invalid code"}})),
    });
    rig.settings(&format!(
        "    openrouter: {{baseURL: '{}'}}\nsign-in-openrouter: {{site: '{}'}}",
        rig.model.url,
        site.origin()
    ));
    (rig, site)
}

#[test]
fn the_key_is_stored_then_sent_and_then_removed() {
    let (rig, site) = set_up();
    let mut tui = rig.tui(&["login", "openrouter"], COLUMNS, 24);
    let asked = query_of(&link(&mut tui));
    assert_has(visit(&format!("{}x?code=good", asked["callback_url"])), "404");
    visit(&format!("{}?code=good", asked["callback_url"]));
    assert_eq!(tui.finish(), Some(0));
    assert_lacks(tui.text(), "sk-or-v1-made");
    let exchange = site.last();
    assert_eq!(exchange.path, "/api/v1/auth/keys");
    assert_eq!(
        challenge_of(exchange.body["code_verifier"].as_str().unwrap()),
        asked["code_challenge"]
    );

    rig.model.script([Reply::text("Hi.")]);
    rig.run(&TASK).succeeded();
    assert_eq!(rig.model.last().headers["authorization"], "Bearer sk-or-v1-made");

    let rig = rig.with_env("OPENROUTER_API_KEY", "exported");
    let told = rig.run(&["logout", "openrouter"]).succeeded().stdout;
    assert_has(&told, "Removed OPENROUTER_API_KEY");
    assert_has(&told, "still has a key: OPENROUTER_API_KEY, from the environment");
    assert_lacks(credentials(&rig), "sk-or-v1-made");
    rig.run(&["models"]).succeeded();
}

#[test]
fn the_prompt_takes_an_address_or_a_key_and_a_pipe_takes_a_key() {
    let (rig, _site) = set_up();
    let mut tui = rig.tui(&["login", "openrouter"], COLUMNS, 24);
    let back = query_of(&link(&mut tui))["callback_url"].clone();
    tui.send(format!("{back}?code=stale\n")).wait_for("Invalid code");
    assert_eq!(tui.finish(), Some(1));

    let mut tui = rig.tui(&["login", "openrouter"], COLUMNS, 24);
    tui.wait_for("An API key will do").send("sk-or-v1-typed\n");
    assert_eq!(tui.finish(), Some(0));
    assert_has(credentials(&rig), "sk-or-v1-typed");

    let mut command = rig.file("key.txt", "sk-or-v1-piped\n").command(&["login", "openrouter"]);
    command.stdin(std::fs::File::open(rig.workspace.join("key.txt")).unwrap());
    assert_eq!(command.output().unwrap().stderr, b"");
    assert_has(credentials(&rig), "sk-or-v1-piped");
}

#[test]
fn the_interface_signs_in_and_offers_a_model() {
    let (rig, _site) = set_up();
    rig.model.script([Reply::text("Hello.")]);
    let mut tui = rig.open_at(COLUMNS, 40);
    tui.keys("/login<enter>").shows("Sign in with OpenRouter").keys("<down><enter>");
    let back = query_of(&link(&mut tui))["callback_url"].clone();
    tui.paste(&format!("{back}?code=good")).keys("<enter>").shows("also the default from now on");
    tui.keys("any/model<enter>").shows("Model: openrouter/any/model").turn("hi", "Hello.");
    assert_eq!(rig.model.last().headers["authorization"], "Bearer sk-or-v1-made");
}
