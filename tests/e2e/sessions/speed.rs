//! Long logs and many of them, each against the time that parsing their JSON takes.

use std::fmt::Write;
use std::hint::black_box;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::{Reply, Rig};

/// A real turn with a tool call, to make more of.
fn sample() -> (Rig, String) {
    let said = "A sentence of an answer, about as long as such sentences are. ";
    let answer = (0..8).fold(Reply::stream(), |reply, _| reply.says(said)).finish("stop");
    let rig = Rig::new([Reply::text("Hello."), Reply::bash("seq 300"), answer]);
    let id = rig.start("hello");
    rig.run(&["run", "-c", "count to three hundred"]).succeeded();
    (rig, id)
}

fn best_of_five(mut timed: impl FnMut() -> Duration) -> Duration {
    (0..5).map(|_| timed()).min().unwrap()
}

fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _kept = black_box(work());
    start.elapsed()
}

fn parsing(log: &str) -> Duration {
    let parse = |line| drop(black_box(serde_json::from_str::<Value>(line).unwrap()));
    best_of_five(|| time(|| log.lines().for_each(parse)))
}

#[test]
#[ignore = "a benchmark"]
fn bench_opening_100_000_events() {
    let (rig, id) = sample();
    let (mut log, events) = (rig.read(rig.log_path()), rig.log());
    let turn =
        &events[events.iter().rposition(|it| it["type"] == "session/end-seed").unwrap() + 1..];
    let call = rig.logged("tool/call")[0]["callId"].as_str().unwrap().to_owned();
    let mut seq = events.len();
    for number in 3.. {
        for event in turn {
            let mut event = event.clone();
            (event["seq"], seq) = (seq.into(), seq + 1);
            let line = event.to_string().replace("\"turn\":2", &format!("\"turn\":{number}"));
            writeln!(log, "{}", line.replace(&call, &format!("call_{number}"))).unwrap();
        }
        if seq >= 100_000 {
            break;
        }
    }
    let path = rig.log_path();
    let mut pane = Duration::MAX;
    let opening = best_of_five(|| {
        rig.file(&path, &log);
        let start = Instant::now();
        let mut tui = rig.tui(&["-r", &id], 80, 24);
        tui.wait_for("Resumed session");
        let took = start.elapsed();
        pane = pane.min(time(|| tui.keys("<ctrl+t>").wait_for("resumed here")));
        tui.keys("q").idle().quit();
        took
    });
    let parsing = parsing(&log);
    let [ratio, pane_ratio] = [opening, pane].map(|took| took.div_duration_f64(parsing));
    println!(
        "{seq} events, {} MiB: parsed in {parsing:.2?}; on screen in {opening:.2?}, {ratio:.2}x; \
         then in the pane in {pane:.2?}, {pane_ratio:.2}x",
        log.len() >> 20
    );
    assert!(ratio < 3.0);
}

#[test]
#[ignore = "a benchmark"]
fn bench_listing_and_searching_2000_sessions() {
    let (rig, id) = sample();
    let (path, log) = (rig.log_path(), rig.read(rig.log_path()));
    for number in 1..2000 {
        let name = format!("copy-{number}");
        rig.file(path.with_file_name(format!("{name}.jsonl")), log.replace(&id, &name));
    }
    let parsing = parsing(&log.repeat(2000));
    let indexing = time(|| rig.session("search hundred"));
    let searching = best_of_five(|| time(|| rig.session("search hundred")));
    let listing = best_of_five(|| time(|| rig.session("list")));
    let picker = best_of_five(|| {
        time(|| {
            let mut tui = rig.tui(&["-r"], 80, 24);
            tui.wait_for("1 of 2000");
            tui
        })
    });
    println!(
        "parsed in {parsing:.2?}; listed in {listing:.2?}; in the picker in {picker:.2?}; \
         first search {indexing:.2?}, later ones {searching:.2?}"
    );
    assert!(listing < parsing && searching < indexing);
}
