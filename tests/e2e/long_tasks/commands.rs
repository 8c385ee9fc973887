//! The everyday commands, and traces.

use serde_json::{Value, json};

use crate::harness::{Model, Reply, Rig, assert_has, assert_lacks};

#[test]
fn review_status_export_and_a_side_question() {
    let rig = Rig::saying(["No findings.", "It means origin.", "Next."]);
    let mut tui = rig.open_at(100, 40);
    tui.turn("/review main", "No findings.");
    assert_has(rig.model.last().told(), "after the command: \"main\"");

    tui.turn("/btw what is upstream?", "It means origin.").turn("go on not-a-real-key", "Next.");
    assert_eq!(rig.model.request(1).contents("assistant"), ["No findings."]);
    assert_lacks(rig.model.last().raw, "upstream?");
    assert_eq!(rig.logged("aside/answered")[0]["answer"], "It means origin.");

    tui.keys("/status<enter>")
        .shows("Model    mock/mock-1")
        .shows("Sandbox  Workspace Write, network on")
        .shows("Context  1k of");
    tui.keys("/export out.html<enter>")
        .shows("Saved in")
        .keys("/export out.html<enter>")
        .shows("exists; give another name");
    assert_has(rig.read("out.html"), "go on [secret:MOCK_KEY]");
}

#[test]
fn spans_go_to_the_log_file_and_to_a_collector_only_if_one_is_named() {
    let (turn, collector) = (
        || [Reply::bash("echo private; false"), Reply::text("Done.")],
        Model::site(|_| Reply::status(200, "{}")),
    );
    let rig = Rig::new(turn())
        .with_env("DSH_LOG", "info")
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.origin());
    rig.results();
    assert_has(rig.read(rig.home.join("dsh.log")), "execute_tool bash");
    assert!(collector.requests().is_empty());

    rig.model.script(turn());
    rig.settings(&format!(
        "traces: {{endpoint: '{}', headers: {{x-team: blue}}}}",
        collector.origin()
    ))
    .results();
    let sent = collector.requests();
    assert!(sent.iter().all(|it| it.path == "/v1/traces"
        && it.headers["x-team"] == "blue"
        && !it.raw.contains("private")));
    let spans =
        Vec::from_iter(sent.iter().flat_map(|it| {
            it.body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap()
        }));
    assert_eq!(
        Value::from_iter(spans.iter().map(|it| it["name"].clone())),
        json!(["execute_tool bash", "step", "step", "turn"])
    );
    assert_eq!(
        [&spans[0]["parentSpanId"], &spans[1]["parentSpanId"], &spans[0]["status"]["code"]],
        [&spans[1]["spanId"], &spans[3]["spanId"], &json!(2)]
    );
    assert!(spans.iter().all(|it| it["traceId"] == spans[0]["traceId"]));
}
