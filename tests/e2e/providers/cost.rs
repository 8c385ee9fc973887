//! What a run costs, and the limits on it.

use serde_json::json;

use super::{ask, route};
use crate::harness::{Model, Reply, Rig, assert_has, assert_lacks};

/// A scripted reply takes 1,000 tokens and gives 10, which is 11 cents here.
fn priced(script: impl IntoIterator<Item = Reply>) -> Rig {
    let rig = Rig::new(script);
    let models = "[{id: m, cost: {input: 100, output: 1000, cacheRead: 10}}, {id: free}]";
    route(&rig, &format!("baseURL: '{}', models: {models}", rig.model.url));
    rig
}

fn look() -> Reply {
    Reply::call("glob", json!({"pattern": "*"}))
}

fn ending(usage: serde_json::Value) -> Reply {
    let end = json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage});
    Reply::stream().says("Done.").data(end).raw("data: [DONE]\n\n")
}

#[test]
fn a_run_ends_with_its_own_cost_and_the_log_keeps_the_total() {
    let cached = json!({
        "prompt_tokens": 1000, "completion_tokens": 10,
        "prompt_tokens_details": {"cached_tokens": 900},
    });
    let rig = priced([look(), ending(cached), Reply::text("More.")]);
    let run = ask(&rig).succeeded();
    assert_has(&run.stderr, "$0.14 for 2 steps: 2000 tokens in (900 cached), 20 out");
    assert_eq!(run.stdout, "Done.\n");
    assert_has(rig.run(&["run", "-c", "more"]).succeeded().stderr, "$0.11 for 1 step:");
    let total = rig.logged("usage/cost")[2]["totalUsd"].as_f64().unwrap();
    assert_eq!((total * 1000.0).round(), 249.0);
}

#[test]
fn with_no_price_or_no_usage_no_cost_is_claimed() {
    let rig = priced([Reply::text("Done."), ending(json!(null))]);
    assert_lacks(rig.run(&["run", "--model", "own/free", "hi"]).succeeded().stderr, "$");
    assert_lacks(rig.run(&["run", "-c", "--model", "own/m", "hi"]).succeeded().stderr, "$");
    assert!(rig.logged("usage/cost").is_empty());
}

#[test]
fn a_limit_stops_between_steps_and_the_session_goes_on_later() {
    for (flag, limit, code) in
        [("--max-steps", "2", "MAX_STEPS"), ("--max-cost", "$0.20", "MAX_COST")]
    {
        let rig = priced([look(), look(), Reply::text("Done.")]);
        rig.run(&["run", flag, limit, "hi"]).failed(1, &[code, "$0.22 for 2 steps", "--continue"]);
        assert_eq!(rig.model.requests().len(), 2);
        assert_eq!(rig.logged("turn/end")[0]["reason"]["error"]["code"], code);
        assert_eq!(rig.run(&["run", "-c", flag, limit, "go on"]).succeeded().stdout, "Done.\n");
        rig.model.last().assert_sendable();
    }
}

#[test]
fn a_run_that_ends_at_its_limit_has_completed() {
    priced([look(), Reply::text("Done.")]).run(&["run", "--max-steps", "2", "hi"]).succeeded();
}

#[test]
fn a_cost_limit_that_cannot_be_kept_sends_nothing() {
    let rig = priced([]);
    let run = rig.run(&["run", "--model", "own/free", "--max-cost", "1", "hi"]);
    run.failed(1, &["own/free has no price", "`cost`"]);
    for bad in ["0", "nan", "inf", "1,5", "lots"] {
        rig.run(&["run", "--max-cost", bad, "hi"]).failed(2, &["US dollars"]);
    }
    assert!(rig.model.requests().is_empty());
}

#[test]
fn the_status_line_marks_a_total_that_leaves_steps_out() {
    let rig = priced([Reply::text("One."), Reply::text("Two.")]);
    let mut tui = rig.tui(&["hi"], 100, 30);
    tui.wait_for("$0.11").idle().keys("/model own/free<enter>").wait_for("Model: own/free");
    tui.turn("again", "Two.").shows("$0.11+").keys("/cost<enter>");
    tui.shows("own/m     1      1k  0       10   $0.11");
    tui.shows("own/free  1      1k  0       10   not reported");
}

#[test]
fn a_search_counts_towards_the_cost_and_its_limit() {
    let tokens = json!({"usage": {"input_tokens": 90_000_000, "output_tokens": 10}});
    let answers = [
        ("exa", json!({"costDollars": {"total": 2.5}})),
        ("perplexity", json!({"usage": {"cost": {"total_cost": 2.5}}})),
        ("deepseek", tokens),
    ];
    for (provider, answer) in answers {
        let site = Model::start([Reply::status(200, answer)]);
        let search = Reply::call("web_search", json!({"queries": ["a"]}));
        let rig = priced([search, Reply::text("Done.")]);
        let engine = json!({"baseURL": site.origin(), "apiKeyEnv": "MOCK_KEY"});
        let chosen =
            format!("web: {{searchProvider: {provider}}}\nweb-search-{provider}: {engine}");
        rig.home_file("preferences.yaml", chosen);
        rig.run(&["run", "--max-cost", "2", "hi"]).failed(1, &["MAX_COST"]);
        let [_, searched] = &rig.logged("usage/cost")[..] else { panic!("{provider}") };
        assert_eq!(searched["purpose"], "search");
        let usd = searched["usd"].as_f64().unwrap();
        assert!(if provider == "deepseek" { usd > 2.0 } else { usd == 2.5 }, "{provider}: {usd}");
    }
}

#[test]
fn a_search_by_a_model_with_no_price_stops_a_run_that_has_a_cost_limit() {
    let site = Model::start([Reply::status(200, json!({"usage": {"input_tokens": 9}}))]);
    let rig = priced([Reply::call("web_search", json!({"queries": ["a"]}))]);
    let engine = json!({"baseURL": site.origin(), "apiKeyEnv": "MOCK_KEY", "model": "other"});
    let chosen = format!("web: {{searchProvider: deepseek}}\nweb-search-deepseek: {engine}");
    rig.home_file("preferences.yaml", chosen);
    rig.run(&["run", "--max-cost", "2", "hi"]).failed(1, &["MAX_COST", "/other has no price"]);
}
