//! A real model does small tasks with tools.
//!
//! The endpoint is named by `DSH_TEST_BASE_URL`, `DSH_TEST_MODEL` and, if it needs one,
//! `DSH_TEST_API_KEY`. `DSH_TEST_TRIES` says how often to try; one success passes.

use std::env;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::harness::Rig;

const TASK: &str = "In math.sh, add subtracts when it should add. \
    Read the file, fix that line, then run `bash check.sh`.";
const CHECK: &str = r#". ./math.sh
if [ "$(add 2 3)" = 5 ] && [ "$(add 10 4)" = 14 ]; then echo PASS; else echo FAIL; exit 1; fi
"#;
/// A model that goes round in circles is stopped here.
const MOST_STEPS: usize = 10;
const MOST_TIME: Duration = Duration::from_mins(15);
const CHAT: &str = "openai-completions";

#[test]
#[ignore = "needs a real model behind three protocols, as llama.cpp serves them"]
fn through_each_protocol() {
    for api in [CHAT, "anthropic-messages", "openai-responses"] {
        let solves = |number: &u32| {
            let (rig, word) = (rig(api), format!("heron{}", 4170 + number));
            rig.file("word.txt", format!("{word}\n"));
            let task = "Run `cat word.txt`, then tell me the word that it printed.";
            let run = rig.spawn(&["run", "--mode", "minimal", "--max-steps", "4", task]);
            wait_for_the_end(&rig);
            let run = run.finish();
            let calls = rig.logged("tool/call").len();
            println!("{api}, try {number}: {calls} calls; said {:?}\n{}", run.stdout, run.stderr);
            run.status == Some(0) && run.stdout.contains(&word)
        };
        let solved = (1..=try_count()).filter(solves).count();
        println!("{api}: {solved} of {} tries solved it", try_count());
        assert!(solved > 0);
    }
}

#[test]
#[ignore = "needs a real model: set DSH_TEST_BASE_URL and DSH_TEST_MODEL"]
fn headless() {
    tries(|rig| {
        let _running = rig.spawn(&["run", TASK]);
        wait_for_the_end(rig);
    });
}

#[test]
#[ignore = "needs a real model: set DSH_TEST_BASE_URL and DSH_TEST_MODEL"]
fn on_the_screen() {
    tries(|rig| {
        let mut tui = rig.tui(&[], 100, 40);
        tui.wait_for("enter send").paste(TASK).keys("<enter>");
        tui.wait_within(MOST_TIME, "the turn to end", |tui| {
            if tui.screen().contains("enter choose") {
                tui.keys("<esc>").wait_until_gone("Allow once");
            }
            is_over(rig)
        });
        println!("{}", tui.screen());
    });
}

fn try_count() -> u32 {
    env::var("DSH_TEST_TRIES").map_or(3, |text| text.parse().unwrap())
}

fn tries(run: impl Fn(&Rig)) {
    let count = try_count();
    let solved = (1..=count).filter(|number| {
        let rig = rig(CHAT);
        run(&rig);
        let calls = rig.logged("tool/call");
        let calls: Vec<_> =
            calls.iter().map(|it| format!("{} {}", it["name"], it["title"])).collect();
        let solved = is_solved(&rig);
        println!("try {number}: solved: {solved}; calls: {}", calls.join(", "));
        let last = rig.logged("assistant/message").pop().unwrap_or_default();
        println!(
            "  last said: {}\n  ended: {:?}",
            last["message"]["content"],
            rig.logged("turn/end")
        );
        solved
    });
    let solved = solved.count();
    println!("{solved} of {count} tries solved it");
    assert!(solved > 0);
}

fn rig(api: &str) -> Rig {
    let named = |name| env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let (url, model) = (named("DSH_TEST_BASE_URL"), named("DSH_TEST_MODEL"));
    let key = env::var("DSH_TEST_API_KEY").unwrap_or_else(|_| "none".to_owned());
    let rig = Rig::new([]).with_env("REAL_KEY", key);
    let route =
        format!("{{api: {api}, baseURL: {url:?}, apiKeyEnv: REAL_KEY, defaultMaxTokens: 500}}");
    let settings = format!(
        "llm-pi-ai: {{providers: {{real: {route}}}}}\nagent-default-model: {{provider: real, model: {model:?}}}\n"
    );
    rig.home_file("settings.yaml", settings);
    rig.file("math.sh", "add() {\n  echo $(($1 - $2))\n}\n").file("check.sh", CHECK);
    rig
}

fn wait_for_the_end(rig: &Rig) {
    let start = Instant::now();
    while !is_over(rig) && start.elapsed() < MOST_TIME {
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn is_over(rig: &Rig) -> bool {
    !rig.log_paths().is_empty()
        && (!rig.logged("turn/end").is_empty() || rig.logged("step/start").len() > MOST_STEPS)
}

/// The model's word does not count: the check must have passed in its turn, and must pass now.
fn is_solved(rig: &Rig) -> bool {
    let results = rig.logged("tool/result");
    let saw_pass = results
        .iter()
        .any(|it| it["meta"]["body"]["text"].as_str().is_some_and(|text| text.trim() == "PASS"));
    let completed = rig.logged("turn/end").iter().any(|it| it["reason"]["kind"] == "completed");
    let check = || Command::new("bash").args(["-c", CHECK]).current_dir(&rig.workspace).output();
    completed && saw_pass && check().unwrap().status.success()
}
