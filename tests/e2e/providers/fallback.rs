//! When a session's route is overloaded, or gone.

use serde_json::json;

use super::{ask, error};
use crate::harness::{Reply, Rig, assert_has};

fn models_asked(rig: &Rig) -> Vec<String> {
    let requests = rig.model.requests();
    requests.iter().map(|it| it.body["model"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_fallback_finishes_the_turn_and_the_next_turn_goes_back() {
    let (busy, look) = (|| error(529, "Overloaded"), Reply::call("glob", json!({"pattern": "*"})));
    let rig = Rig::new([busy(), busy(), look, Reply::text("Done."), Reply::text("Again.")]);
    rig.settings("llm-fallback: {model: mock/mock-2}");
    assert_has(ask(&rig).succeeded().stderr, "so turn 1 goes on with mock/mock-2");
    rig.run(&["run", "-c", "more"]).succeeded();
    assert_eq!(models_asked(&rig), ["mock-1", "mock-1", "mock-2", "mock-2", "mock-1"]);
    assert_eq!(rig.logged("llm/fallback")[0]["failure"]["status"], 529);
}

#[test]
fn a_long_wait_goes_straight_to_the_fallback_and_a_bad_key_never_does() {
    let tomorrow = error(429, "Slow down").header("retry-after", "86400");
    let rig = Rig::new([tomorrow, Reply::text("Done."), error(401, "Bad key")]);
    rig.settings("llm-fallback: {model: mock-2}");
    ask(&rig).succeeded();
    ask(&rig).failed(1, &["AUTH"]);
    assert_eq!(models_asked(&rig), ["mock-1", "mock-2", "mock-1"]);
}

#[test]
fn a_fallback_that_names_nothing_is_told_and_the_retries_go_on() {
    let rig = Rig::new([error(503, "Busy"), error(503, "Busy"), Reply::text("Done.")]);
    rig.settings("llm-fallback: {model: nowhere/m}");
    assert_has(ask(&rig).succeeded().stderr, "`llm-fallback.model` is of no use");
}
