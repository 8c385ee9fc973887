//! What a compaction costs in the provider's cache.

use super::{filling, forgetful, is_for_a_summary, printing, working};
use crate::harness::{Reply, assert_has, assert_lacks};

#[test]
fn each_fill_of_the_window_breaks_the_prefix_once() {
    // Each result is long enough to prune, and together they fill the window twice.
    let rig = working(40_000, (0..24).map(|_| printing('A', 12_000)), forgetful);
    rig.run(&["run", "go"]).succeeded();
    let requests = rig.model.requests();
    let breaks =
        requests.windows(2).filter(|pair| !pair[1].messages().starts_with(pair[0].messages()));
    assert_eq!(breaks.count(), 2);
    assert_eq!(requests.iter().filter(|request| is_for_a_summary(request)).count(), 2);
    assert!(rig.logged("compaction/prune").is_empty());
}

#[test]
fn the_summary_is_asked_for_with_the_last_request_and_one_logged_message() {
    let rig = working(7500, filling(), forgetful);
    rig.run(&["run", "go"]).succeeded();
    let mut asked = rig.model.request(3).body;
    let instruction = asked["messages"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(asked, rig.model.request(2).body);
    assert_eq!(instruction["content"], rig.logged("compaction/ask")[0]["instruction"]);

    assert_eq!(rig.model.requests().len(), 5);
    assert_has(rig.model.last().raw, "Goal: go on.");
    assert_lacks(rig.model.last().raw, "hand-over note");
}

#[test]
fn an_answer_that_is_no_summary_is_asked_for_again_as_plain_text() {
    let call_as_text = "Let me see.\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}";
    let call =
        Reply::stream().says("Let me see.").calls_raw("c", "bash", r#"{"command":"touch ran"}"#);
    for answer in [
        call.finish("tool_calls"),
        Reply::text(call_as_text),
        Reply::text(""),
        Reply::text("Done."),
        Reply::text("I'll continue with the next step now."),
        Reply::text(&"Let me see. ".repeat(700)),
        Reply::status(400, "{}"),
    ] {
        let rig = working(7500, filling(), move |request| {
            if request.tool_names().is_empty() { forgetful(request) } else { answer.clone() }
        });
        rig.run(&["run", "go"]).succeeded();
        assert_has(rig.model.request(4).raw, "<conversation>");
        assert_has(rig.model.last().told(), "<compacted-summary>\nGoal: go on.\n");
        assert!(!rig.workspace.join("ran").exists());
    }
}

#[test]
fn a_connection_that_keeps_breaking_is_not_tried_again_as_plain_text() {
    let rig = working(7500, filling(), |_| Reply::stream().says("Goal: the").hangs_up());
    assert_has(rig.run(&["run", "go"]).succeeded().stderr, "not compacted");
    let requests = rig.model.requests();
    // The rig allows two retries.
    assert_eq!(requests.iter().filter(|request| is_for_a_summary(request)).count(), 3);
}
