//! Making room: at the threshold, on a refusal and on demand.

mod cache;
mod carried;
mod unseen;
mod unusable;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Gate, Model, Reply, Request, Rig, assert_has, assert_lacks};

const TOO_LONG: &str = "request (9071 tokens) exceeds the available context size (8192 tokens)";

/// Ends a reply with no usage, so that sizes follow from the text.
pub fn uncounted(reply: Reply) -> Reply {
    reply.data(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}))
}

pub fn refusing(message: &str) -> Reply {
    Reply::status(400, json!({"error": {"message": message}}))
}

pub fn is_for_a_summary(request: &Request) -> bool {
    request.raw.contains("hand-over note")
}

/// A model that makes these replies in turn and then says that it is done. `summarise` answers each
/// request for a summary.
fn working(
    window: u64,
    replies: impl IntoIterator<Item = Reply>,
    mut summarise: impl FnMut(&Request) -> Reply + Send + 'static,
) -> Rig {
    let mut replies = Vec::from_iter(replies).into_iter();
    let mut rig = Rig::new([]);
    rig.model = Model::site(move |request| {
        if is_for_a_summary(request) {
            return summarise(request);
        }
        replies.next().unwrap_or_else(|| uncounted(Reply::stream().says("Done.")))
    });
    rig.settings(&format!("      defaultContextWindow: {window}"));
    rig
}

/// A summary that keeps nothing.
fn forgetful(_: &Request) -> Reply {
    Reply::text("Goal: go on.")
}

/// A call whose result is `bytes` of `letter`, in lines.
pub fn printing(letter: char, bytes: usize) -> Reply {
    let command = format!("head -c {bytes} /dev/zero | tr '\\0' {letter} | fold -w 200");
    uncounted(Reply::stream().calls("bash", json!({"command": command})))
}

fn with_window(tokens: u64, extra: &str, script: impl IntoIterator<Item = Reply>) -> Rig {
    let rig = Rig::new(script);
    rig.settings(&format!("      defaultContextWindow: {tokens}\n{extra}"));
    rig
}

/// Three results that are too short to prune, and together pass 85% of 7,500 tokens.
fn filling() -> [Reply; 3] {
    ['A', 'B', 'C'].map(|letter| printing(letter, 8000))
}

fn bracket(rig: &Rig) -> Vec<String> {
    let named = |event: Value| {
        let kind = event["type"].as_str().unwrap();
        let ours = kind.starts_with("compaction/") || event["surfaceOp"].is_object();
        ours.then(|| kind.to_owned())
    };
    rig.log().into_iter().filter_map(named).collect()
}

#[test]
fn old_results_are_pruned_and_no_summary_is_written_if_that_is_enough() {
    let rig = with_window(9500, "", [printing('A', 23_000), printing('B', 8000)]);
    rig.model.script([Reply::text("Done.")]);
    let results = rig.results();
    assert_has(&results[0], "characters left out");
    assert!(results[0].len() < 5200 && results[1].len() >= 8000);
    let expected = ["compaction/start", "compaction/prune", "tool/result", "compaction/end"];
    assert_eq!(bracket(&rig), expected);
    assert!(rig.logged("tool/result")[0]["message"].to_string().matches('A').count() >= 23_000);
    rig.model.last().assert_sendable();
}

#[test]
fn a_new_result_that_fills_the_window_alone_is_cut_and_costs_no_summary() {
    let rig = with_window(6000, "", [printing('A', 2000), printing('B', 23_000)]);
    rig.model.script([Reply::text("Done.")]);
    let results = rig.results();
    assert!(results[0].len() >= 2000 && results[1].contains("characters left out"));
}

#[test]
fn a_summary_replaces_the_old_steps_and_the_task_goes_on_with_its_instructions() {
    let rig = with_window(7500, "compaction-basic: {summarizationModel: mock-2}", filling());
    rig.model.script(["Part one.", "Printed A to C.", "Done."].map(Reply::text));
    rig.file("AGENTS.md", "Always use tabs.");
    let run = rig.run(&["run", "print the letters"]).succeeded();
    assert_eq!(run.stdout, "Done.\n");
    assert_has(run.stderr, "messages summarised");

    let requests = rig.model.requests();
    assert!(is_for_a_summary(&requests[3]) && requests[3].tool_names().is_empty());
    assert_eq!(requests[3].body["model"], "mock-2");
    assert_has(&requests[4].raw, "Part one.");
    let (first, last) = (&requests[0], rig.model.last());
    assert_eq!(last.messages()[..3], first.messages()[..3]);
    assert_has(&last.raw, "Always use tabs.");
    let carrier = last.contents("user").pop().unwrap();
    assert_has(&carrier, "<compacted-summary>\nPrinted A to C.\n</compacted-summary>");
    assert_has(&carrier, "print the letters");
    assert_lacks(&last.raw, "AAAA");
    assert_eq!(last.tool_results().concat().matches('C').count(), 8000, "it had not seen these");
    let expected = ["compaction/start", "compaction/summary", "user/message", "compaction/end"];
    assert_eq!(bracket(&rig), expected);
}

#[test]
fn instructions_that_changed_on_the_way_outlive_the_summary() {
    let rig = with_window(7500, "", [Reply::text("Hello.")]);
    rig.file("AGENTS.md", "Use tabs.").run(&["run", "hi"]).succeeded();
    rig.model.script(filling());
    rig.model.script(["Done: printed them.", "Done."].map(Reply::text));
    rig.file("AGENTS.md", "Use spaces.").run(&["run", "-c", "go"]).succeeded();
    let last = rig.model.last();
    for kept in ["<compacted-summary>", "Use spaces.", "Workspace:"] {
        assert_has(&last.raw, kept);
    }
    assert_lacks(&last.raw, "Use tabs.");
}

#[test]
fn a_refused_request_is_compacted_and_the_servers_window_is_kept() {
    let rig = Rig::new([printing('A', 6000), refusing(TOO_LONG)]);
    rig.model.script(["Printed A.", "Done."].map(Reply::text));
    assert_eq!(rig.run(&["run", "go"]).succeeded().stdout, "Done.\n");
    assert_has(rig.model.last().raw, "Printed A.");
    assert_eq!(rig.logged("compaction/start")[0]["trigger"], "overflow");
    assert_eq!(rig.logged("request/context").pop().unwrap()["contextWindow"], 8192);
}

#[test]
fn when_only_the_reply_does_not_fit_its_limit_is_lowered() {
    let said = "'max_tokens' is too large: 8192. This model's maximum context length is 8192 \
        tokens and your request has 1500 input tokens (8192 > 8192 - 1500).";
    let script = [refusing(said), printing('A', 10), Reply::text("Done.")];
    let rig = with_window(8192, "      defaultMaxTokens: 8192", script);
    rig.run(&["run", "go"]).succeeded();
    let caps: Vec<_> =
        rig.model.requests().iter().map(|it| it.body["max_tokens"].clone()).collect();
    assert_eq!(caps, [8192, 4096, 4096]);
    assert!(bracket(&rig).is_empty());
}

#[test]
fn what_cannot_be_made_to_fit_fails_soon_and_says_why() {
    let rig = Rig::new([printing('A', 6000), refusing(TOO_LONG), Reply::text("Printed A.")]);
    rig.model.script(vec![refusing(TOO_LONG); 9]);
    rig.run(&["run", "go"]).failed(1, &["9071 tokens", "nothing is left to compact", "larger"]);
    assert_eq!(rig.model.requests().len(), 4);

    let rig = with_window(7500, "compaction-basic: {auto: false}", filling());
    rig.model.script([refusing(TOO_LONG)]);
    rig.run(&["run", "go"]).failed(1, &["`compaction-basic.auto` is off"]);
    assert!(bracket(&rig).is_empty());
}

#[test]
fn a_summary_that_fails_changes_nothing_and_is_not_tried_at_every_step() {
    let rig = with_window(7500, "", filling());
    rig.model.script([Reply::text(" "), Reply::text(" "), printing('D', 10), Reply::text("Done.")]);
    assert_has(rig.run(&["run", "go"]).succeeded().stderr, "not compacted: the model wrote no");
    assert_eq!(rig.model.last().tool_results().len(), 4);
    assert_eq!(bracket(&rig), ["compaction/start", "compaction/ask", "compaction/end"]);
}

#[test]
fn a_crash_or_a_cancel_in_the_middle_loses_nothing() {
    for (signal, said) in [(Signal::KILL, "dsh stopped"), (Signal::INT, "interrupted")] {
        let rig = with_window(7500, "", filling());
        rig.model.script([Reply::stream().says("Half").stalls(), Reply::text("Done.")]);
        let running = rig.spawn(&["run", "go"]);
        assert!(is_for_a_summary(&rig.model.request(3)));
        running.signal(signal);
        running.finish();

        rig.settings("").run(&["run", "-c", "go on"]).succeeded();
        assert_eq!(rig.model.last().tool_results().concat().matches('C').count(), 8000);
        assert_eq!(bracket(&rig), ["compaction/start", "compaction/ask", "compaction/end"]);
        assert_has(rig.logged("compaction/end")[0]["error"].as_str().unwrap(), said);
    }
}

#[test]
fn the_command_compacts_with_a_focus_when_idle_and_before_the_next_request_when_busy() {
    let long = || uncounted(Reply::stream().says(&format!("{}The end.", "word ".repeat(400))));
    let gate = Gate::default();
    let rig = Rig::new([long(), Reply::text("Done: Many words."), long()]);
    let held = Reply::stream().waits(&gate).calls("bash", json!({"command": "true"}));
    rig.model.script([uncounted(held), Reply::text("Done: More words."), Reply::text("Finished.")]);
    let mut tui = rig.open();
    tui.keys("/compact<enter>").shows("too little to compact");
    tui.turn("talk", "The end.").keys("/compact the parser<enter>").shows("messages summarised");
    assert_has(rig.model.request(1).raw, "above all: the parser");

    tui.idle().keys("again<enter>");
    assert_has(rig.model.request(2).raw, "Many words.");
    tui.wait_until("the second turn to end", |_| rig.logged("turn/end").len() == 2);
    tui.idle().keys("work<enter>");
    rig.model.request(3);
    tui.keys("/compact<enter>").shows("before the next request");
    gate.open();
    tui.shows("Finished.");
    assert_has(rig.model.last().raw, "More words.");
    rig.model.last().assert_sendable();
}

#[test]
fn a_share_that_is_no_share_is_named() {
    let rig = with_window(7500, "compaction-basic: {thresholdRatio: 80}", [Reply::text("Hi.")]);
    assert_has(rig.run(&["run", "hi"]).stderr, "`thresholdRatio` is 80");
}

#[test]
fn a_prompt_that_is_too_long_does_not_doom_the_session() {
    let mut rig = Rig::new([]);
    rig.model = Model::site(|request| match request.raw.len() {
        ..32_000 => Reply::text("Fine."),
        _ => refusing(TOO_LONG),
    });
    rig.settings("").run(&["run", &"word ".repeat(9000)]).failed(1, &[]);
    assert_eq!(rig.run(&["run", "-c", "shorter"]).succeeded().stdout, "Fine.\n");
}
