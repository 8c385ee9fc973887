//! Piped input and cut replies, which the model needs word for word in its next request.

use std::fs::{self, File};

use super::{forgetful, printing, uncounted, working};
use crate::bash::saved_path;
use crate::harness::{Reply, Rig, Running, assert_has, assert_lacks};

const WINDOW: u64 = 20_000;

/// Each call adds about a tenth of the window, in a result that is too short to prune.
fn calls(count: usize) -> impl Iterator<Item = Reply> {
    (0..count).map(|_| printing('A', 7500))
}

fn text_around(middle: &str, bytes: usize) -> String {
    let half = "some line\n".repeat(bytes / 20);
    format!("{half}{middle}\n{half}")
}

fn pipe(rig: &Rig, input: &str, args: &[&str]) {
    let mut command = rig.command(args);
    command.stdin(File::open(rig.file("input", input).workspace.join("input")).unwrap());
    Running::start(command).finish().succeeded();
}

/// It reports no usage, so that its size follows from its text.
fn cut(text: &str) -> Reply {
    let end =
        serde_json::json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "length"}]});
    Reply::stream().says(text).data(end)
}

#[test]
fn piped_input_that_crosses_the_threshold_is_sent_whole() {
    let done = uncounted(Reply::stream().says("Done."));
    let rig = working(WINDOW, calls(6).chain([done]), forgetful);
    rig.run(&["run", "first"]).succeeded();
    let input = text_around("THE BUG", 30_000);
    pipe(&rig, &input, &["run", "-c", "review this"]);
    assert_eq!(rig.logged("compaction/summary").len(), 1);
    assert_has(rig.model.last().told(), &input);
}

#[test]
fn piped_input_that_is_larger_than_the_window_gives_way_to_its_file() {
    let rig = working(WINDOW, [], forgetful);
    let input = text_around("THE BUG", 90_000);
    pipe(&rig, &input, &["run", "review this"]);
    let told = rig.model.last().told();
    assert_lacks(&told, "THE BUG");
    let (_, after_input) = told.split_once("</stdin>").unwrap();
    assert!(fs::read_to_string(saved_path(after_input)).unwrap() == input);
}

#[test]
fn piped_input_outlives_a_summary() {
    let rig = working(WINDOW, calls(10), forgetful);
    pipe(&rig, "THE BUG\n", &["run", "review this"]);
    let told = rig.model.last().told();
    let (_, after_summary) = told.split_once("</compacted-summary>").unwrap();
    assert_has(after_summary, "<stdin>\nTHE BUG\n</stdin>");
}

#[test]
fn a_cut_reply_that_crosses_the_threshold_stays_whole() {
    let reply = text_around("MIDDLE", 30_000) + "LASTWOR";
    let rig = working(WINDOW, calls(6).chain([cut(&reply)]), forgetful);
    rig.run(&["run", "report"]).succeeded();
    assert_eq!(rig.logged("compaction/summary").len(), 1);
    assert!(rig.model.last().contents("assistant").last() == Some(&reply));
}

#[test]
fn of_a_cut_reply_that_fills_the_window_the_end_stays() {
    let reply = text_around("MIDDLE", 70_000) + "LASTWOR";
    let rig = working(WINDOW, [cut(&reply)], forgetful);
    rig.run(&["run", "report"]).succeeded();
    let last = rig.model.last();
    assert_lacks(&last.raw, "MIDDLE");
    assert_has(last.told(), "Go on from its very last character");
    assert_has(last.told(), "some line\nLASTWOR");
}
