//! The fold and the view, on logs with chosen times.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::browser::{Browser, SeekDirection};
use super::fold::{RowKind, Trajectory, TrajectoryRow, Verdict};
use super::view;
use crate::apps::tui::render::text;
use crate::apps::tui::transcript::Transcript;
use crate::apps::tui::widgets::canvas::with_canvas;
use crate::log::{CallId, Event, History, Message, Millis, Role};
use crate::support::fuzz::{each_seed, spoilt_log};

#[derive(Default)]
struct Log {
    trajectory: Trajectory,
    history: History,
    time: Millis,
    at: (u32, u32),
}

impl Log {
    fn after(&mut self, millis: Millis) -> &mut Self {
        self.time += millis;
        self
    }

    fn replacing(&mut self, kind: &str, mut data: Value, op: Value) -> u64 {
        (data["turn"], data["step"]) = (self.at.0.into(), self.at.1.into());
        let seq = self.history.next_seq();
        let line =
            json!({"type": kind, "seq": seq, "time": self.time, "data": data, "surfaceOp": op});
        let event: Arc<Event> = serde_json::from_str(&line.to_string()).unwrap();
        self.history.apply(&event).unwrap();
        self.trajectory.apply(event);
        seq
    }

    fn log(&mut self, kind: &str, data: Value) -> u64 {
        self.replacing(kind, data, Value::Null)
    }

    fn turn(&mut self, prompt: &str) -> u64 {
        self.at = (self.at.0 + 1, 1);
        self.log("turn/start", json!({}));
        self.log("step/start", json!({}));
        if self.at.0 == 1 {
            let prompt = Message::context("system-prompt", "You are a coding agent.");
            self.log(
                "system/message",
                json!({"message": Message { role: Role::System, ..prompt }}),
            );
            let files =
                "Follow these.\n<instructions path=\"/w/AGENTS.md\">\nUse tabs.\n</instructions>";
            self.log("user/message", json!(Message::context("agent-instructions", files)));
            self.header(&["bash", "read"]);
            self.log(
                "request/context",
                json!({"provider": "p", "model": "m", "contextWindow": 8000}),
            );
        }
        self.log("user/message", json!(Message::user(prompt)))
    }

    fn header(&mut self, tools: &[&str]) {
        let tool = |name| json!({"name": name, "description": "Does it", "parameters": {}});
        let tools: Vec<_> = tools.iter().map(tool).collect();
        let header = json!({"config": {"provider": "p", "model": "m"}, "tools": tools});
        self.log("request/header", json!({"header": header, "reason": "change"}));
    }

    /// It waits for 400 ms and decodes for 200. Of its 3,000 tokens, `cached` were in the cache.
    fn reply(&mut self, content: Value, cached: u64) -> u64 {
        let source = json!({"kind": "model", "provider": "p", "model": "m"});
        let message = json!({"id": "", "role": "assistant", "content": content, "source": source});
        let usage =
            json!({"inputTokens": 3000 - cached, "cacheReadTokens": cached, "outputTokens": 20});
        let stream = json!([{"type": "text-chunks", "time0": self.after(400).time}]);
        let reply = json!({"message": message, "usage": usage, "stream": stream});
        self.after(200).log("assistant/message", reply)
    }

    fn call(&mut self, name: &str, title: &str, cached: u64) -> String {
        let (id, arguments) = (format!("c{}", self.time), json!({"it": title}).to_string());
        let thought = json!({"type": "reasoning", "text": "Let me look."});
        let call = json!({"type": "tool-call", "id": id, "name": name, "arguments": arguments});
        self.reply(json!([thought, call]), cached);
        self.log(
            "tool/call",
            json!({"callId": id, "name": name, "arguments": arguments, "title": title}),
        );
        id
    }

    fn result(&mut self, id: &str, text: &str, failed: bool) -> u64 {
        let message = Message::tool_result(CallId(id.to_owned()), text, false);
        let meta = json!({"summary": if failed { "exit 101" } else { "" }, "failed": failed});
        let seq = self.after(1000).log("tool/result", json!({"message": message, "meta": meta}));
        self.log("step/end", json!({}));
        self.at.1 += 1;
        self.log("step/start", json!({}));
        seq
    }

    fn answer(&mut self, text: &str, cached: u64) {
        self.reply(json!([{"type": "text", "text": text}]), cached);
        self.log("step/end", json!({}));
        self.log("turn/end", json!({"reason": {"kind": "completed"}}));
    }

    fn charge(&mut self, usd: f64) {
        self.log("usage/cost", json!({"usd": usd, "totalUsd": 0, "pricedSteps": 0}));
    }

    fn browse(&self, browser: &mut Browser) -> Vec<&TrajectoryRow> {
        while !browser.catch_up(&self.trajectory) {}
        browser.shown.iter().map(|row| &self.trajectory.rows[*row]).collect()
    }
}

/// Two turns with a failure, an approval, a program, a compaction, and plugins that are not known.
fn eventful() -> Log {
    let mut log = Log::default();
    let prompt = log.turn("the retry test is flaky, fix it");
    let id = log.call("bash", "cargo test retry", 0);
    log.charge(0.012);
    log.log("approval/asked", json!({"id": "1", "toolName": "bash", "reason": "It needs the net"}));
    log.after(3000).log("approval/decided", json!({"id": "1", "outcome": "allowed-once"}));
    let failure = log.result(&id, &"error[E0425]: no `clock`\x1b[2J\n".repeat(40), true);
    let id = log.call("run_code", "Read the sources", 2900);
    log.charge(0.003);
    let inner = json!({"rootCallId": id, "parentCallId": id, "subCallId": "s", "name": "read",
        "arguments": {"path": "src/retry.rs"}, "content": [{"type": "text", "text": "use std;"}]});
    log.log("tool/ptc-dispatch-start", inner.clone());
    log.after(3).log("tool/ptc-dispatch", inner);
    log.result(&id, "1 file", false);
    log.log("hook/result", json!({"hook": "lint", "exitCode": 2, "error": "trailing space"}));
    let skill = json!({"kind": "skill", "name": "rust"});
    let content = json!([{"type": "text", "text": "Prefer a fake clock."}]);
    log.log("user/message", json!({"id": "", "role": "user", "content": content, "source": skill}));
    log.answer("Fixed: the test now has its own clock.", 2950);

    log.after(60_000).turn("also cover the jitter");
    let summary = Message::context(
        "compact",
        "Note.\n<compacted-summary>\nIt was flaky.\n</compacted-summary>",
    );
    let span = json!({"op": "replace", "startSeq": prompt, "endSeq": failure});
    log.replacing("user/message", json!(summary), span);
    log.header(&["bash", "edit"]);
    log.call("edit", "src/jitter.rs", 100);
    log
}

fn screen(log: &Log, browser: &mut Browser, width: usize, height: usize) -> String {
    log.browse(browser);
    let drawn = with_canvas(width, height, |it| view::draw(&log.trajectory, browser, None, it));
    let rows = drawn.frame.rows.iter().map(|row| row.to_string().trim_end().to_owned() + "\n");
    let clock = regex::Regex::new(r"\d\d:\d\d:\d\d").unwrap();
    clock.replace_all(&rows.collect::<String>(), "[time]").into_owned()
}

#[test]
fn the_events_the_timeline_and_a_search() {
    let (log, mut browser) = (eventful(), Browser::default());
    log.browse(&mut browser);
    assert!(browser.seek(&log.trajectory, SeekDirection::On, TrajectoryRow::is_trouble));
    assert_snapshot!("wide", screen(&log, &mut browser, 88, 46));
    assert!(browser.seek(&log.trajectory, SeekDirection::Back, TrajectoryRow::is_trouble));
    assert_snapshot!("narrow", screen(&log, &mut browser, 60, 24));
    browser.refilter(|filter| filter.down_to = RowKind::Step);
    assert_snapshot!("timeline", screen(&log, &mut browser, 80, 18));
    browser.refilter(|filter| filter.query = "CLOCK".to_owned());
    assert_snapshot!("search", screen(&log, &mut browser, 80, 14));
}

#[test]
fn no_size_makes_it_panic_or_lets_a_control_through() {
    let (log, mut browser) = (eventful(), Browser::default());
    for place in 0..log.browse(&mut browser).len() {
        browser.go_to(place);
        for (width, height) in [(1, 1), (3, 9), (20, 4), (40, 17), (200, 60)] {
            let screen = screen(&log, &mut browser, width, height);
            assert!(!screen.contains('\x1b') && screen.lines().count() <= height);
            assert!(width < 40 || screen.lines().all(|row| text::width(row) <= width), "{screen}");
        }
    }
}

#[test]
fn fuzz_what_the_history_takes_of_a_spoilt_log_can_be_shown() {
    each_seed(150, |rng| {
        let (mut log, mut transcript) = (Log::default(), Transcript::default());
        let lines = spoilt_log(rng).into_iter().skip(1);
        let events = lines.map_while(|it| serde_json::from_str::<Arc<Event>>(&it.to_string()).ok());
        for event in events.take_while(|event| log.history.apply(event).is_ok()) {
            transcript.apply(&event);
            log.trajectory.apply(event);
        }
        let entries = Vec::from_iter(transcript.entries().cloned());
        let rows = with_canvas(80, 30, |canvas| Transcript::unfold(&entries, canvas));
        assert!(rows.iter().all(|row| !row.to_string().contains('\x1b')));
        let mut browser = Browser::default();
        let places = log.browse(&mut browser).len();
        for place in (0..places).filter(|_| rng.u8(..8) == 0) {
            browser.go_to(place);
            assert!(!screen(&log, &mut browser, 80, 30).contains('\x1b'));
        }
    });
}

#[test]
fn the_context_by_origin_adds_up_to_the_history() {
    let Log { trajectory, history, .. } = eventful();
    assert_eq!(trajectory.ledger.estimate(), history.estimated_tokens());
    assert_eq!(trajectory.ledger.counted(), Some(history.tokens()));
}

#[test]
fn skills_hooks_and_subagents_are_sources_however_they_come() {
    let mut log = Log::default();
    log.turn("go");
    for tool in ["skill", "subagent_fork", "create_hook"] {
        let id = log.call(tool, "it", 0);
        let long = log.result(&id, "A long result.", false);
        let message = Message::tool_result(CallId(id), "Short.", false);
        let span = json!({"op": "replace", "startSeq": long, "endSeq": long});
        log.replacing("tool/result", json!({"message": message}), span);
    }
    log.log("user/message", json!(Message::context("hooks-claude-code", "Lint failed.")));
    log.log("user/message", json!(Message::context("tool-skill", "There are these skills.")));
    let rows = |origin: &str| log.trajectory.origins[origin];
    assert_eq!(["skill", "subagent", "tool", "hook"].map(rows), [3, 2, 2, 1]);
}

#[test]
fn time_goes_to_its_phase_and_not_to_a_pause_or_a_crash() {
    let mut log = eventful();
    assert_eq!(log.trajectory.steps[0].tally.millis, [400, 200, 1000, 3000]);
    let before = log.trajectory.total.millis;
    assert_eq!(before, [1600, 800, 2003, 3000]);
    let (id, error) =
        (format!("c{}", log.time - 600), json!({"name": "", "code": "TOOL_NOT_STARTED"}));
    let message = Message::tool_result(CallId(id), "interrupted", true);
    let repair = json!({"message": message, "error": error});
    let repair = log.after(86_400_000).log("tool/result", repair);
    let call = log.trajectory.rows.iter().find(|row| row.answer == Some(repair)).unwrap();
    assert_eq!((&*call.gist, call.took), ("edit src/jitter.rs", None));
    log.log("step/end", json!({}));
    log.log("turn/end", json!({"reason": {"kind": "interrupted"}}));
    assert_eq!(log.trajectory.total.millis, before);
}

#[test]
fn a_miss_with_nothing_changed_is_the_providers() {
    let mut log = Log::default();
    for cached in [0, 0, 2900, 0] {
        log.after(600_000).turn("hi");
        log.answer("Hello.", cached);
    }
    let verdicts: Vec<_> = log.trajectory.steps.iter().map(|step| &step.cache).collect();
    use Verdict::*;
    assert!(matches!(
        verdicts[..],
        [Unknown, Held, Held, Missed { expected: 3000, idle: 600_000 }]
    ));
    assert!(log.trajectory.total.cost().is_none());
}

#[test]
fn a_search_finds_a_result_that_comes_later_and_a_loop_is_marked() {
    let (mut log, mut browser) = (Log::default(), Browser::default());
    browser.refilter(|filter| filter.query = "not found".to_owned());
    log.turn("go");
    for found in 0..3 {
        let id = log.call("bash", "make", 0);
        assert_eq!(
            log.browse(&mut browser).iter().filter(|it| it.kind == RowKind::Event).count(),
            found
        );
        log.result(&id, "make: not found", false);
    }
    let marked: Vec<_> = log.browse(&mut browser).iter().map(|row| row.is_trouble()).collect();
    assert_eq!(marked, [false, false, false, true]);
}

#[test]
#[ignore = "a benchmark"]
fn bench_a_frame_costs_the_same_with_100_000_events_as_with_1000() {
    let mut cases = [1000, 100_000].map(|events| {
        let mut log = Log::default();
        while log.trajectory.events.len() < events {
            log.turn("fix it");
            for file in 0..20 {
                let id = log.call("read", &format!("src/{file}.rs"), 2900);
                log.result(&id, &"fn main() {}\n".repeat(30), false);
            }
            log.answer("Done.", 2900);
        }
        let mut browser = Browser::default();
        log.browse(&mut browser);
        (log, browser, Vec::new())
    });
    with_canvas(100, 40, |canvas| {
        // Each frame follows a new event. The two take turns, so that a busy machine slows both.
        for _ in 0..500 {
            for (log, browser, times) in &mut cases {
                log.log("user/message", json!(Message::user("more")));
                let start = Instant::now();
                browser.catch_up(&log.trajectory);
                black_box(view::draw(&log.trajectory, browser, None, canvas));
                times.push(start.elapsed());
            }
        }
    });
    let [small, large]: [Duration; 2] =
        cases.map(|(.., mut times)| *times.select_nth_unstable(250).1);
    let ratio = large.div_duration_f64(small);
    println!("median frame: {small:?} with 1,000 events, {large:?} with 100,000; ratio {ratio:.2}");
    assert!(ratio < 1.15);
}
