//! What checkpoints cost in a large repository.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::REWIND;
use crate::harness::{Gate, Reply, Rig};
use crate::panes::changes::{commit, git};

const FILES: usize = 100_000;
const STEPS: usize = 9;

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// How long a writing call takes from its start to its result, with a model that needs `thinking`
/// to begin each call and `spelling` to end it. Then how long the preview of a rewind takes.
fn measure(rig: &Rig, every: &str, thinking: Duration, spelling: Duration) -> [Duration; 2] {
    rig.settings(&format!("changes: {{every: {every}}}"));
    let (gates, asked) =
        ([(); STEPS].map(|()| [Gate::default(), Gate::default()]), rig.model.requests().len());
    rig.model.script(gates.iter().enumerate().map(|(step, [begun, ended])| {
        let command = format!("echo $RANDOM >>{step}/0.txt");
        let call = Reply::stream().waits(begun).calls("bash", json!({"command": command}));
        call.waits(ended).finish("tool_calls")
    }));
    rig.model.script([Reply::text("Done.")]);
    let mut tui = rig.open_at(100, 40);
    tui.keys("go<enter>");
    for (step, [begun, ended]) in gates.iter().enumerate() {
        rig.model.request(asked + step);
        sleep(thinking);
        begun.open();
        sleep(spelling);
        ended.open();
    }
    tui.wait_for("Done.").idle().keys(REWIND).shows("newest first");
    let start = Instant::now();
    tui.keys("<enter>").shows("Chat only");
    let preview = start.elapsed();
    tui.keys("<esc>").idle().quit();
    let log = rig.log();
    let times = |kind| {
        log.iter().filter(move |it| it["type"] == kind).map(|it| it["time"].as_u64().unwrap())
    };
    let calls = times("tool/call").zip(times("tool/result"));
    let call = median(calls.map(|(start, end)| Duration::from_millis(end - start)).collect());
    std::fs::remove_file(rig.log_path()).unwrap();
    [call, preview]
}

#[test]
#[ignore = "a benchmark"]
fn bench_checkpoints_in_a_large_repository() {
    let rig = Rig::new([]);
    for file in 0..FILES {
        // Few distinct contents, so that making the repository does not take all the time.
        rig.file(format!("{}/{}.txt", file / 100, file % 100), format!("{}\n", file % 100));
    }
    // Git reads a file again for as long as it is no older than the index.
    sleep(Duration::from_secs(1));
    commit(&rig);
    let status = median(Vec::from_iter((0..5).map(|_| {
        let start = Instant::now();
        git(&rig, &["status", "--porcelain"]);
        start.elapsed()
    })));
    println!("{FILES} files; git status: {status:.0?}");
    let (none, second) = (Duration::ZERO, Duration::from_secs(1));
    for (model, thinking, spelling) in
        [("instant", none, none), ("1 s + 0.5 s", second, second / 2)]
    {
        let [bare, _] = measure(&rig, "never", thinking, spelling);
        let [call, preview] = measure(&rig, "step", thinking, spelling);
        let ratio = |time: Duration| time.as_secs_f64() / status.as_secs_f64();
        println!(
            "{model} model: a call takes {call:.0?}, and {bare:.0?} without checkpoints ({:.2} of a \
             git status more); the preview of a rewind takes {preview:.0?} ({:.1})",
            ratio(call.saturating_sub(bare)),
            ratio(preview)
        );
    }
}
