//! Refusals, broken streams, waits and stalls.

use rustix::process::Signal;
use serde_json::json;

use super::{ask, error, retried, route};
use crate::harness::{Reply, Rig, assert_has, wait_for};

#[test]
fn a_passing_failure_is_retried_with_the_same_request() {
    let half = || Reply::stream().says("Half");
    for (reply, code) in [
        (error(503, "Busy"), "SERVER"),
        (half().data(json!({"error": {"message": "Busy"}})), "SERVER"),
        (half().raw("event: error\ndata: Too many requests\n\n"), "RATE_LIMIT"),
        (half(), "STREAM_CLOSED"),
        (half().raw("data: {\"choi"), "STREAM_CLOSED"),
        (half().hangs_up(), "TRANSPORT"),
        (half().raw("data: {broken}\n\n"), "MALFORMED_RESPONSE"),
        (Reply::stream().finish("stop"), "EMPTY_RESPONSE"),
    ] {
        let rig = Rig::new([reply, Reply::text("Whole.")]);
        assert_eq!(ask(&rig).succeeded().stdout, "Whole.\n");
        assert_eq!(retried(&rig), [code]);
        assert_eq!(rig.model.request(0).raw, rig.model.request(1).raw);
    }
}

#[test]
fn retries_are_bounded_and_end_in_the_servers_words() {
    let rig = Rig::new(vec![Reply::status(200, json!({"error": {"message": "GPU on fire"}})); 4]);
    ask(&rig).failed(1, &["SERVER", "GPU on fire"]);
    assert_eq!(rig.model.requests().len(), 3);
    assert_eq!(rig.logged("llm/retry-started").len(), 2);
}

#[test]
fn a_reply_that_ends_in_something_unknown_quotes_it() {
    for reply in [
        Reply::status(200, json!({"success": false, "msg": "Plan expired"})),
        Reply::status(200, "Plan expired"),
        Reply::stream().says("Half").raw("data: Plan expired\n\n"),
    ] {
        ask(&Rig::new(vec![reply; 3])).failed(1, &["STREAM_CLOSED", "Plan expired"]);
    }
}

#[test]
fn a_lasting_failure_is_reported_at_once() {
    let page = "<!doctype html>\n<title>Chat</title>\n<style>\n{}\n</style>";
    let overflow = "request (9071 tokens) exceeds the available context size (8192 tokens)";
    for (reply, words) in [
        (error(400, overflow), ["CONTEXT_WINDOW_EXCEEDED", "9071 tokens"]),
        (error(429, "You exceeded your current quota"), ["QUOTA", "current quota"]),
        (Reply::stream().says("Half").finish("content_filter"), ["CONTENT_FILTER", "filter"]),
        (Reply::status(404, "not found"), ["HTTP_404", "missing /v1"]),
        (Reply::status(200, page), ["an HTML page titled \"Chat\"", "missing /v1"]),
        (error(401, "Who?"), ["AUTH", "`apiKeyEnv`"]),
    ] {
        let rig = Rig::new([reply]);
        let base = rig.model.url.replace("/v1", "");
        rig.settings(&format!("    bare: {{baseURL: '{base}'}}"));
        rig.run(&["run", "--model", "bare/m", "hi"]).failed(1, &words);
        assert_eq!(rig.model.requests().len(), 1);
    }
}

#[test]
fn the_wait_that_a_server_asks_for_is_shown_and_kept() {
    let rig = Rig::new([error(429, "Slow down").header("retry-after", "0.1"), Reply::text("Hi.")]);
    assert_has(ask(&rig).succeeded().stderr, "Slow down");
    assert_eq!(rig.logged("llm/retry")[0]["delayMs"], 100);
}

#[test]
fn a_wait_can_be_cancelled() {
    let rig = Rig::new([error(429, "Slow down").header("retry-after", "59")]);
    let running = rig.spawn(&["run", "hi"]);
    rig.model.request(0);
    wait_for("the wait", || !retried(&rig).is_empty());
    running.signal(Signal::INT);
    running.finish().failed(130, &[]);
    assert!(rig.logged("llm/retry-started").is_empty());
}

#[test]
fn a_wait_of_a_day_is_not_begun() {
    let rig = Rig::new([error(429, "Slow down").header("retry-after", "86400")]);
    ask(&rig).failed(1, &["RATE_LIMIT", "Slow down", "24h", "try again after"]);
    assert!(retried(&rig).is_empty());
}

#[test]
fn pings_and_empty_deltas_hide_neither_a_late_start_nor_a_stall() {
    let idle = |reply: Reply| {
        reply.repeats(": ping\n\ndata: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n")
    };
    for (reply, limit) in [
        (idle(Reply::stream()), "firstTokenTimeoutMs"),
        (Reply::stream().stalls(), "firstTokenTimeoutMs"),
        (idle(Reply::stream().says("Half")), "streamIdleTimeoutMs"),
    ] {
        let rig = Rig::new([reply]);
        route(&rig, &format!("baseURL: '{}', {limit}: 200", rig.model.url));
        ask(&rig).failed(1, &["TIMEOUT", limit]);
    }
}

#[test]
fn a_server_that_sends_not_even_a_status_meets_the_limit_on_the_first_token() {
    let (rig, silent) = (Rig::new([]), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    route(
        &rig,
        &format!("baseURL: 'http://{}', firstTokenTimeoutMs: 200", silent.local_addr().unwrap()),
    );
    ask(&rig).failed(1, &["TIMEOUT", "firstTokenTimeoutMs"]);
}

#[test]
fn the_idle_limit_does_not_apply_before_the_first_token() {
    let rig = Rig::new([Reply::stream().delta(json!({"role": "assistant"})).stalls()]);
    let limits = "firstTokenTimeoutMs: 200, streamIdleTimeoutMs: 1";
    route(&rig, &format!("baseURL: '{}', {limits}", rig.model.url));
    ask(&rig).failed(1, &["firstTokenTimeoutMs"]);
}
