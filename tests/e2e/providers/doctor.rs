//! `dsh doctor`

use std::fs::File;

use serde_json::{Value, json};

use super::{error, route};
use crate::harness::{Gate, Reply, Rig, Running, assert_has, assert_lacks, wait_for};

fn healthy() -> Vec<Reply> {
    let call = Reply::call("read", json!({"file_path": "notes.txt"}));
    vec![Reply::text("One, two, three, four, five."), call, Reply::text("All is well.")]
}

/// The exit status, and the first finding of that check.
fn finding(rig: &Rig, check: &str) -> (i32, Value) {
    let run = rig.run(&["doctor", "--json"]);
    let all: Vec<Value> = serde_json::from_str(&run.stdout).unwrap();
    (run.status.unwrap(), all.into_iter().find(|it| it["check"] == check).unwrap())
}

#[test]
fn a_healthy_setup_passes_and_leaves_no_session() {
    let rig = Rig::new(healthy());
    let report = rig.run(&["doctor"]).succeeded().stdout;
    for check in ["configuration", "model", "credentials", "endpoint", "streaming", "tool call"] {
        assert_has(&report, &format!("ok    {check}"));
    }
    for part in ["MOCK_KEY, from the environment", "processes  full", "No problem found."] {
        assert_has(&report, part);
    }
    assert_lacks(report, "not-a-real-key");
    rig.model.last().assert_sendable();
    assert!(rig.log_paths().is_empty());
}

#[test]
fn a_server_that_holds_its_reply_is_named_while_it_is_awaited() {
    let gate = Gate::default();
    let mut script = healthy();
    script[0] = Reply::stream().waits(&gate).says("One.").finish("stop");
    let rig = Rig::new(script);
    let told = rig.root.join("told");
    let mut command = rig.command(&["doctor"]);
    command.stderr(File::create(&told).unwrap());
    let running = Running::start(command);
    let waiting = format!("waiting for a first answer from {}", rig.model.url);
    wait_for(&waiting, || rig.read(&told).contains(&waiting));
    gate.open();
    assert_has(running.finish().succeeded().stdout, "No problem found.");
}

#[test]
fn each_kind_of_refusal_has_its_own_cause_and_fix() {
    for (reply, cause, fix) in [
        (error(401, "Incorrect key not-a-real-key"), "bad key", "dsh login mock"),
        (error(402, "Insufficient Balance"), "out of credit", "add credit"),
        (error(400, "Unknown parameter: 'frobs'"), "bad request shape", "`compat`"),
        (error(404, "No such model"), "wrong address or model", "dsh models mock --fetch"),
        (error(429, "Slow down"), "overloaded provider", "try again later"),
        (error(529, "Overloaded"), "overloaded provider", "llm-fallback"),
        (Reply::stream().says("One").hangs_up(), "", "check"),
    ] {
        let (status, endpoint) = finding(&Rig::new([reply]), "endpoint");
        assert_eq!((status, &endpoint["status"]), (1, &json!("fail")), "{endpoint}");
        assert_has(endpoint["detail"].as_str().unwrap(), cause);
        assert_has(endpoint["fix"].as_str().unwrap(), fix);
        assert_lacks(endpoint.to_string(), "not-a-real-key");
    }
}

#[test]
fn a_missing_key_is_named_with_the_places_searched_and_nothing_is_sent() {
    let rig = Rig::new([]).with_env("MOCK_KEY", "");
    let report = rig.run(&["doctor"]).failed(1, &[]).stdout;
    assert_has(report, "MOCK_KEY is not in the environment, ~/.dsh/.credentials.yaml,");
    let rig = rig.with_env("MOCK_KEY", "key");
    assert_has(rig.run(&["doctor", "--offline"]).succeeded().stdout, "nothing was sent");
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_refusal_that_dsh_mends_is_no_problem() {
    let refusal = error(400, "Unrecognized request argument supplied: stream_options");
    let (status, endpoint) = finding(&Rig::new([vec![refusal], healthy()].concat()), "endpoint");
    assert_eq!(status, 0);
    assert_has(endpoint["detail"].as_str().unwrap(), "supportsUsageInStreaming");
}

#[test]
fn a_server_without_tools_fails() {
    let rig = Rig::new([Reply::text("One."), Reply::text("I cannot read files.")]);
    let (status, call) = finding(&rig, "tool call");
    assert_eq!((status, &call["status"]), (1, &json!("fail")));
    assert_has(call["fix"].as_str().unwrap(), "--jinja");
}

#[test]
fn a_dialect_is_judged_by_whether_it_turns_thinking_on_and_off() {
    let thought = || Reply::stream().thinks("17 by 23.").says("391").finish("stop");
    for (off, expected) in [(Reply::text("391"), "ok"), (thought(), "warn")] {
        let rig = Rig::new([healthy(), vec![thought(), off]].concat());
        route(&rig, &format!("baseURL: '{}', compat: {{thinkingFormat: qwen}}", rig.model.url));
        assert_eq!(finding(&rig, "reasoning").1["status"], expected);
        assert_eq!(rig.model.last().body["enable_thinking"], false);
    }
    let mut inline = healthy();
    inline[0] = Reply::text("Count.\n</think>\nOne.");
    assert_has(finding(&Rig::new(inline), "reasoning").1.to_string(), "--reasoning-parser");
}

#[test]
fn a_row_that_does_not_load_is_a_problem() {
    let rig = Rig::new(healthy());
    rig.home_file("cordis.patch.yml", "- {id: subprocess, disabled: true}");
    let (status, configuration) = finding(&rig, "configuration");
    assert_eq!((status, &configuration["status"]), (1, &json!("fail")));
    assert_has(configuration["detail"].as_str().unwrap(), "subprocess");
}

#[test]
fn the_terminal_is_described_where_there_is_one() {
    let rig = Rig::new([]).with_env("LANG", "C");
    let mut tui = rig.tui(&["doctor", "--offline"], 120, 40);
    tui.wait_for("warn  terminal       TERM=xterm-256color, 120x40").wait_for("not UTF-8");
    assert_eq!(tui.finish(), Some(0));
}
