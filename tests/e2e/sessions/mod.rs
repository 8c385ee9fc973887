//! `dsh session`, and the stores behind it.

mod counterparts;
mod delete;
mod export;
mod import;
mod other_agents;
mod search;
mod speed;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

pub const SQLITE: &str = "- {id: session-persistence-jsonl, disabled: true}
- {id: session-persistence-sqlite, disabled: false}";

impl Rig {
    /// What `dsh session` prints, given words that hold no spaces.
    #[track_caller]
    pub fn session(&self, words: &str) -> String {
        self.run(&Vec::from_iter(["session"].into_iter().chain(words.split(' '))))
            .succeeded()
            .stdout
    }

    #[track_caller]
    fn session_json(&self, words: &str) -> Vec<Value> {
        serde_json::from_str(&self.session(&format!("{words} --json"))).unwrap()
    }

    /// Runs a task, and gives its session's id.
    #[track_caller]
    fn start(&self, task: &str) -> String {
        self.run(&["run", task]).succeeded();
        self.session_id()
    }

    /// That of the most recently used session.
    #[track_caller]
    pub fn session_id(&self) -> String {
        self.session_json("list")[0]["id"].as_str().unwrap().to_owned()
    }
}

fn two_steps_and_one() -> (Rig, String) {
    let rig = Rig::calling([Reply::bash("seq 30")]);
    rig.model.script(["Second.", "Third."].map(Reply::text));
    let id = rig.start("count");
    rig.run(&["run", "-c", "again"]).succeeded();
    (rig, id)
}

#[test]
fn a_listing_reads_only_the_start_of_a_log() {
    let rig = Rig::new([Reply::text("1")]);
    rig.start("vast");
    fs::File::options().append(true).open(rig.log_path()).unwrap().set_len(64 << 30).unwrap();
    assert_eq!(rig.session_json("list")[0]["title"], "vast");
}

#[test]
fn list_is_this_folders_newest_first_and_show_finds_any() {
    let rig = Rig::new(["1", "2", "Far."].map(Reply::text));
    assert_eq!(rig.session("list --json"), "[]\n");
    let ids = [rig.start("one"), rig.start("two\n\x1b[2Jlines")];
    rig.file("other/file", "").run(&["run", "--cwd", "other", "three"]).succeeded();
    let listed = rig.session_json("list");
    let listed: Vec<_> = listed.iter().map(|it| json!([it["id"], it["title"]])).collect();
    assert_eq!(listed, [json!([ids[1], "two lines"]), json!([ids[0], "one"])]);
    let all = rig.session_json("list --all");
    assert_eq!(all.len(), 3);
    assert_has(rig.session(&format!("show {:.8}", all[0]["id"].as_str().unwrap())), "  Far.\n");
    assert_lacks(rig.session("list") + &rig.session(&format!("show {}", ids[1])), "\x1b");
    rig.run(&["session", "show", "nope"]).failed(1, &["has the id `nope`"]);
}

#[test]
fn show_is_brief_unless_asked() {
    let (rig, id) = two_steps_and_one();
    let (brief, full) =
        (rig.session(&format!("show {id}")), rig.session(&format!("show {id} --full")));
    assert_has(&brief, "  12\n  … 18 more lines");
    assert_has(&brief, "assistant (step 3, ");
    assert_lacks(&brief, "system prompt");
    assert_has(&full, "  30\n");
    assert_has(&full, "system prompt");
    let events = rig.session(&format!("show {id} --json"));
    assert_eq!(events, rig.read(rig.log_path()).split_once('\n').unwrap().1);
}

#[test]
fn a_steps_request_is_the_bytes_that_were_sent_whatever_the_settings_are_now() {
    let script = [Reply::bash("true"), Reply::status(503, "busy"), Reply::text("Done.")];
    let rig = Rig::new(script.into_iter().chain([Reply::status(401, "no")]));
    let id = rig.start("go, 你好");
    rig.run(&["run", "-c", "--mode", "minimal", "--model", "mock-2", "on"]).failed(1, &[]);
    rig.home_file("settings.yaml", "");
    for (step, request) in [(1, 0), (2, 2), (3, 3)] {
        assert_eq!(
            rig.session(&format!("show {id} --request {step}")),
            rig.model.request(request).raw
        );
    }
    rig.run(&["session", "show", &id, "--request", "4"]).failed(1, &["its last is 3"]);
    rig.run(&["session", "show", &id, "--request", "0"]).failed(2, &[]);
}

#[test]
fn a_log_from_the_first_release_is_whole_to_every_reader() {
    let rig = Rig::new([]);
    let log = include_str!("../../fixtures/logs/format-3.jsonl")
        .replace("/WORKSPACE", rig.workspace.to_str().unwrap());
    rig.home_file("trajectories/old/fixture.jsonl", &log);
    assert_eq!(rig.session("verify"), "fixture: ok, 30 events, 3 requests\n");
    assert_eq!(rig.session("export fixture -f jsonl"), log);
    assert_has(rig.session("show fixture --request 3"), "1: teh");
    assert_has(rig.session("search typo"), "fixture");
    let mut tui = rig.tui(&["-r", "fixture"], 100, 50);
    tui.idle().keys("<ctrl+t>").shows("step 3").shows("fix the typo").shows("cat notes.txt");
}

#[test]
fn a_long_session_opens_on_its_end_and_the_pager_has_its_start() {
    let rig = Rig::saying(["The oldest.", "The newest."]);
    let (id, first) = (rig.start("one"), rig.log().len());
    let filler = |seq| json!({"type": "note/added", "seq": seq, "time": 0, "data": {}});
    let filler: String = (first..first + 6000).map(|seq| format!("{}\n", filler(seq))).collect();
    rig.file(rig.log_path(), rig.read(rig.log_path()) + &filler);
    rig.run(&["run", "-c", "two"]).succeeded();
    let mut tui = rig.tui(&["-r", &id], 80, 24);
    tui.shows("The newest.").idle();
    assert_lacks(tui.screen(), "The oldest.");
    tui.keys("<ctrl+o>").shows("The oldest.");
}

#[test]
fn a_fork_goes_on_from_its_step_and_outlives_its_parent() {
    let (rig, id) = two_steps_and_one();
    let (path, before) = (rig.log_path(), rig.read(rig.log_path()));
    let fork = rig.session(&format!("fork {id} --step 1"));
    assert_eq!(rig.read(path), before);
    assert_has(rig.session("list"), &format!("count (fork of {id:.13})"));
    assert_eq!(rig.session_json("list")[0]["parentSession"], *id);
    assert_lacks(
        rig.session(&format!("show {}", rig.session(&format!("fork {id} --step 2")))),
        "turn ended",
    );
    for (flag, why) in [("--step=4", "no step 4"), ("--event=999", "has only")] {
        rig.run(&["session", "fork", &id, flag]).failed(1, &[why]);
    }
    assert_eq!(rig.session(&format!("delete {id:.8}")), format!("deleted {id}\n"));
    assert_eq!(rig.log_paths().len(), 2);

    rig.run(&["run", "-r", fork.trim(), "instead"]).succeeded();
    let (second, last) = (rig.model.request(1), rig.model.last());
    assert_eq!(last.messages().split_last().unwrap().1, second.messages());
}

#[test]
fn a_fork_at_any_event_can_be_sent() {
    let rig = Rig::calling([Reply::bash("true")]);
    let id = rig.start("go");
    rig.file("other/file", "");
    for seq in 0..rig.log().len() {
        let fork = rig.session(&format!("fork {id} --event {seq} --here --cwd other"));
        rig.model.script([Reply::text("On.")]);
        rig.run(&["run", "-r", fork.trim(), "on"]).succeeded();
        rig.model.last().assert_sendable();
        assert_has(rig.model.last().raw, "work/other");
    }
    rig.session("verify");
}

#[test]
fn verify_names_each_fault_and_show_goes_up_to_it() {
    let (rig, id) = two_steps_and_one();
    assert_has(rig.session("verify"), &format!("{id}: ok, {} events, 3 requests", rig.log().len()));
    let (path, good) = (rig.log_path(), rig.read(rig.log_path()));
    let verdict = || rig.run(&["session", "verify"]).failed(1, &["1 log is not sound"]).stdout;

    rig.file(&path, good.replace(r#""type":"tool/result""#, r#""type":"lost""#));
    assert_has(verdict(), "has no result");

    let line = good.lines().position(|line| line.contains("Second.")).unwrap() + 1;
    rig.file(&path, good.replace("Second.", "\""));
    let place = format!("jsonl:{line}: the log is damaged");
    assert_has(verdict(), &place);
    assert_has(rig.run(&["session", "show", &id]).failed(1, &[&place]).stdout, "Done.");
    let page = rig.run(&["session", "export", &id, "-f", "html"]).failed(1, &[&place]).stdout;
    assert!(page.contains("Done.") && page.ends_with("</html>\n"));
    assert_eq!(rig.session_json("search again").len(), 1);

    rig.file(&path, good).file(path.with_file_name("junk.jsonl"), "junk");
    assert!(verdict().contains("junk.jsonl:1") && verdict().contains(": ok"));
}

#[test]
fn verify_finds_a_request_that_cannot_be_written_wherever_it_is() {
    let (rig, _) = two_steps_and_one();
    rig.run(&["run", "-c", "--mode", "minimal", "on"]).succeeded();
    let path = rig.log_path();
    let good = rig.read(&path);
    let protocols: Vec<_> = good.match_indices(r#""api":""#).collect();
    assert_eq!(protocols.len(), 2);
    for (start, found) in protocols {
        let (before, after) = good.split_at(start + found.len());
        rig.file(&path, format!("{before}unknown-{after}"));
        let verdict = rig.run(&["session", "verify"]).failed(1, &["not sound"]).stdout;
        assert_has(verdict, "no loaded protocol wrote this request");
    }
}

#[test]
fn the_sqlite_store_does_all_that_the_other_does() {
    let (rig, id) = two_steps_and_one();
    let shown = rig.session(&format!("show {id} --json"));
    rig.home_file("cordis.patch.yml", SQLITE);
    rig.session(&format!("import {}", rig.home.join("trajectories").display()));
    fs::remove_file(rig.log_path()).unwrap();
    assert_eq!(rig.session(&format!("show {id} --json")), shown);
    rig.run(&["run", "-c", "more"]).succeeded();
    assert_eq!(rig.model.last().contents("assistant")[1..], ["Done.", "Second."]);
    assert_eq!(rig.session_json("search third")[0]["id"], *id);

    rig.model.script([Reply::stream().stalls(), Reply::text("Back.")]);
    let killed = rig.spawn(&["run", "doomed"]);
    rig.model.request(4);
    rig.run(&["run", "-c", "me too"]).failed(1, &["in use by another dsh"]);
    drop(killed);
    rig.run(&["run", "-c", "back?"]).succeeded();
    assert_has(rig.model.last().raw, "doomed");
    assert_eq!(rig.session("verify").matches(": ok").count(), 2);
    assert!(rig.log_paths().is_empty());
}
