//! A summary that was cut off is never adopted, and the session goes on all the same.

use super::{TOO_LONG, filling, forgetful, printing, refusing, working};
use crate::harness::{Reply, assert_has, assert_lacks};

/// By the output limit, by a content filter, and by a broken stream.
fn cut_summaries() -> [Reply; 3] {
    let half = || Reply::stream().says("Goal: the user wan");
    [half().finish("length"), half().finish("content_filter"), half().hangs_up()]
}

#[test]
fn a_summary_that_is_always_cut_off_leaves_the_messages() {
    for cut in cut_summaries() {
        let rig = working(7500, filling(), move |_| cut.clone());
        assert_has(rig.run(&["run", "go"]).succeeded().stderr, "not compacted");
        assert_lacks(rig.model.last().raw, "the user wan");
        assert_eq!(rig.model.last().tool_results().len(), 3);
    }
}

#[test]
fn one_that_is_cut_off_at_first_is_asked_for_again_and_then_shorter() {
    let rig = working(7500, filling(), |request| {
        let [cut, ..] = cut_summaries();
        if request.raw.contains("at most 235 words") { cut } else { forgetful(request) }
    });
    rig.run(&["run", "go"]).succeeded();
    assert_has(rig.model.request(5).raw, "at most 59 words");
    assert_has(rig.model.last().told(), "Goal: go on.");
    assert_lacks(rig.model.last().raw, "the user wan");
}

#[test]
fn without_a_summary_old_results_are_pruned_and_keep_their_saved_output() {
    let mut steps = vec![Reply::bash("seq 20000")];
    steps.extend((0..9).map(|_| printing('A', 12_000)));
    let rig = working(40_000, steps, |_| Reply::text(""));
    rig.run(&["run", "go"]).succeeded();
    let pruned = &rig.model.last().tool_results()[0];
    assert_has(pruned, "characters left out to save room");
    assert_has(pruned, "dsh-output-");
}

#[test]
fn a_refused_request_that_no_summary_can_help_goes_on_with_the_users_words() {
    let [by_length, by_filter, broken] = cut_summaries();
    let steps = || [printing('A', 8000), printing('B', 8000), refusing(TOO_LONG)];
    for cut in [by_length, by_filter] {
        let rig = working(100_000, steps(), move |_| cut.clone());
        assert_has(
            rig.run(&["run", "print letters"]).succeeded().stderr,
            "left out with no summary",
        );
        let last = rig.model.last();
        assert_has(last.told(), "could not be summarised");
        assert_has(last.told(), "print letters");
        assert_lacks(&last.raw, "the user wan");
        last.assert_sendable();
    }

    // A broken connection may mend, so nothing is given up for it.
    let rig = working(100_000, steps(), move |_| broken.clone());
    rig.run(&["run", "print letters"]).failed(1, &["compacting failed"]);
    assert!(rig.logged("compaction/summary").is_empty());
}
