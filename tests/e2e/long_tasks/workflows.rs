//! Workflows, `ralph`, and answers that must fit a schema.

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Rig, assert_has};

fn workflow(script: &str) -> Reply {
    Reply::call(
        "workflow",
        json!({"script": script, "meta": {"name": "audit"}, "args": {"files": ["a", "b", "c"]}}),
    )
}

fn answer(value: Value) -> Reply {
    Reply::call("structured_output", value)
}

#[test]
fn a_script_runs_phases_pipelines_and_structured_agents() {
    let rig = Rig::calling([workflow(
        "const schema = { type: 'object', properties: { bugs: { type: 'integer' } }, required: ['bugs'] }
        phase('find')
        const fixed = await pipeline(args.files, f => agent(`scan ${f}`, { schema }), (found, f, at) => `${at}${f}:${found.bugs}`)
        phase('sum up')
        return { fixed, words: await parallel([() => agent('left'), () => agent('right')]) }",
    )]);
    (rig.model.script_for("scan a", [answer(json!({"bugs": "many"})), answer(json!({"bugs": 1}))]))
        .script_for(
            "scan b",
            [Reply::text("I forgot."), Reply::text("```json\n{\"bugs\": 2}\n```")],
        )
        .script_for("scan c", [])
        .script_for("left", [Reply::text("L")])
        .script_for("right", [Reply::text("R")]);
    assert_eq!(
        rig.results(),
        ["== find\n== sum up\n{\"fixed\":[\"0a:1\",\"1b:2\",null],\"words\":[\"L\",\"R\"]}"]
    );
    assert_has(
        &rig.model.last_for("scan a").tool_results()[0],
        "`answer.bugs` must be of type integer",
    );
}

#[test]
fn a_script_that_throws_or_never_stops_starting_agents_is_an_error() {
    let rig = Rig::calling(
        ["log('so far')\nnull.x", "for (;;) await agent('again')", "await agent()"].map(workflow),
    );
    rig.model.script_for("again", ["1", "2"].map(Reply::text));
    let results = rig.settings("tool-workflow: {maxAgents: 2}").results();
    assert_has(&results[0], "at line 2: null.x\nso far");
    assert_has(&results[1], "a workflow may start 2 agents");
    assert_has(&results[2], "agent() takes a prompt");
}

#[test]
fn the_agents_pane_follows_a_workflow_and_escape_ends_it() {
    let (rig, gate) = (
        Rig::new([workflow(
            "phase('find'); await parallel(['quick', 'slow', 'stuck'].map(it => () => agent(it)))",
        )]),
        Gate::default(),
    );
    (rig.model.script_for("quick", [Reply::text("Found none.")]))
        .script_for("slow", [Reply::stream().waits(&gate).says("Late.").finish("stop")])
        .script_for("stuck", [Reply::bash("sleep 600")]);
    let mut tui = rig.open_at(130, 30);
    tui.keys("go<enter><ctrl+x>a").shows("audit: find").shows("1 of 3").shows("Found none.");
    gate.open();
    tui.shows("2 of 3")
        .keys("<end>")
        .shows("bash sleep 600")
        .keys("<esc>")
        .shows("esc interrupt")
        .keys("<esc>")
        .idle();
    tui.keys("<ctrl+x>a").shows("3 of 3").shows("stopped");
}

#[test]
fn ralph_hands_each_report_to_a_fresh_agent_until_one_is_done() {
    let ralph = |objective| Reply::call("ralph", json!({"objective": objective, "maxRounds": 2}));
    let rig = Rig::calling([ralph("port it"), ralph("endless")]);
    let round = |status, report| answer(json!({"status": status, "report": report}));
    rig.model.script_for("port it", [round("continue", "half way"), round("complete", "ported")]);
    rig.model.script_for("endless", [round("continue", "a"), round("continue", "b")]);
    let results = rig.results();
    assert_has(&results[0], "complete after 2 rounds. The last report:\nported");
    assert_has(&results[1], "budget-limited after 2 rounds");
    let second = rig.model.last_for("port it");
    assert!(second.told().contains("half way") && second.contents("assistant").is_empty());
}

#[test]
fn a_run_prints_an_answer_that_fits_its_schema_or_fails() {
    let rig = Rig::new([
        answer(json!({"name": "a", "note": null, "more": 1})),
        answer(json!({"name": "a", "note": null})),
    ]);
    let schema = json!({
        "type": "object", "required": ["name", "note"], "additionalProperties": false,
        "properties": {"name": {"type": "string"}, "note": {"type": ["string", "null"]}},
    });
    let args = ["run", "--output-schema", "s.json", "go"];
    assert_eq!(
        rig.file("s.json", format!("\u{feff}{schema}")).run(&args).succeeded().stdout,
        "{\"name\":\"a\",\"note\":null}\n"
    );
    rig.model.script([answer(json!({"value": [1]}))]);
    assert_eq!(rig.file("s.json", r#"{"type": "array"}"#).run(&args).succeeded().stdout, "[1]\n");
    rig.model.script(["No."; 3].map(Reply::text));
    assert_eq!(rig.run(&args).failed(1, &["it gave no structured answer"]).stdout, "");
    rig.file("s.json", "type: array").run(&args).failed(1, &["s.json:1: this is not JSON"]);
}
