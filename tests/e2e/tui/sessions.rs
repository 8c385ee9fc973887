//! New sessions and old ones.

use super::driver::{ENDLESS, ONE_PROCESS};
use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks, wait_for};

/// Two sessions, of which "pears" is the later.
fn with_past() -> Rig {
    let rig = Rig::saying(["Red.", "Green.", "Again."]);
    for task in ["apples", "pears"] {
        rig.run(&["run", task]).succeeded();
    }
    rig
}

#[test]
fn new_forgets_the_conversation_and_keeps_the_choices() {
    let rig = Rig::saying(["First.", "Second."]);
    let mut tui = rig.open();
    tui.keys("<alt+2>/sandbox read-only<enter>").turn("one", "First.");
    tui.keys("/new<enter>").shows(" 0% ctx").turn("two", "Second.").shows("Minimal · Read Only");
    assert_eq!(rig.prompts(1), ["two"]);
    assert_eq!(rig.log_paths().len(), 2);
}

#[test]
fn flags_do_not_come_back_over_what_the_user_chose_in_a_session() {
    let rig = Rig::saying(["First.", "Second."]);
    let flags = ["--sandbox", "danger-full-access", "--model", "mock/mock-2", "--mode", "code"];
    let mut tui = rig.tui(&flags, 100, 24);
    tui.shows("Code").keys("<alt+2>/sandbox read-only<enter>").shows("Minimal · Read Only");
    tui.keys("/model mock-1<enter>").wait_for("Model: mock/mock-1").idle().turn("one", "First.");
    let first = rig.log_path().file_stem().unwrap().to_str().unwrap().to_owned();
    tui.keys("/new<enter>").shows(" 0% ctx").keys(&format!("/sessions {first}<enter>"));
    tui.shows("Resumed").turn("two", "Second.").shows("Minimal · Read Only");
    assert_eq!(rig.model.last().body["model"], "mock-1");
}

#[test]
fn a_narrow_flag_confines_an_older_session_that_is_opened_later() {
    let rig = Rig::saying(["First."]);
    rig.run(&["run", "--sandbox", "danger-full-access", "one"]).succeeded();
    let first = rig.log_path().file_stem().unwrap().to_str().unwrap().to_owned();
    let mut tui = rig.tui(&["--sandbox", "read-only"], 100, 24);
    tui.shows("Standard").keys(&format!("/sessions {first}<enter>")).shows("Resumed").quit();
    assert_eq!(rig.logged("sandbox/mode").last().unwrap()["mode"], "read-only");
}

#[test]
fn continue_shows_and_extends_the_last_session() {
    let rig = with_past();
    rig.tui(&["-c"], 80, 24).shows("› pears").shows("Green.").idle().turn("more", "Again.");
    assert_eq!(rig.prompts(2), ["pears", "more"]);
}

#[test]
fn the_picker_finds_a_session_by_its_words() {
    for (args, keys) in [(&["-r"][..], ""), (&[], "<f5>")] {
        let rig = with_past();
        let mut tui = rig.tui(args, 80, 24);
        tui.shows("enter ").keys(keys).shows("Green.").keys("appl").shows("Red.");
        tui.keys("<enter>").shows("Resumed").turn("more", "Again.").quit();
        assert_eq!(rig.prompts(2), ["apples", "more"]);
        assert_eq!(rig.log_paths().len(), 2, "an unused session leaves no log");
    }
}

#[test]
fn the_older_sessions_of_a_long_list_follow() {
    let rig = with_past();
    let pears = rig.log_paths().into_iter().find(|path| rig.read(path).contains("pears")).unwrap();
    let (id, log) = (pears.file_stem().unwrap().to_str().unwrap(), rig.read(&pears));
    for name in (0..60).map(|number| format!("copy-{number}")) {
        rig.file(pears.with_file_name(format!("{name}.jsonl")), log.replace(id, &name));
    }
    rig.tui(&["-r"], 80, 24).shows("1 of 62").keys("apples").shows("Red.");
}

#[test]
fn the_command_shown_on_leaving_resumes_with_the_cards_and_the_choices() {
    let rig = Rig::calling([Reply::bash("echo $((6*7))")]);
    let mut tui = rig.open_at(120, 24);
    tui.keys("<alt+2>").turn("go", "Done.").quit();
    let text = tui.text();
    let id = text.split_once("dsh --resume ").unwrap().1.trim();
    let mut tui = rig.tui(&["--resume", id], 80, 24);
    assert_has(tui.shows("Minimal · ").text(), "42");
    assert_lacks(tui.text(), "◐");
}

#[test]
fn a_session_that_was_killed_in_mid_call_resumes_at_rest() {
    let rig = Rig::calling([Reply::bash("echo step $((1+1)); read -t 20 <> <(:)")]);
    rig.settings(ONE_PROCESS).tui(&["go"], 80, 24).shows("step 2");
    rig.tui(&["-c"], 80, 24).shows("✗ bash").idle().turn("on", "Done.");
    rig.model.last().assert_sendable();
}

#[test]
fn a_running_shell_command_is_not_lost_to_a_new_session() {
    let rig = Rig::new([]);
    let mut tui = rig.settings(ONE_PROCESS).open();
    tui.keys(&format!("!{ENDLESS}<enter>/new<enter>")).shows("is running; let it end");
    tui.shows("step 2").quit();
}

#[test]
fn with_no_host_a_session_in_use_or_a_running_turn_stops_a_switch() {
    let rig = Rig::new([Reply::stream().says("Busy").stalls()]);
    let mut first = rig.settings(ONE_PROCESS).tui(&["go"], 80, 24);
    first.shows("Busy").keys("/new<enter>").shows("is running; let it end");
    rig.open().keys("<f5>").shows("just now").keys("<enter>").shows("in use by another dsh");
}

#[test]
fn the_picker_finds_a_session_by_what_is_deep_in_it() {
    let rig = Rig::calling([Reply::bash("echo quin$((1+1))ce jelly")]);
    rig.model.script(["Green.", "Again."].map(Reply::text));
    for task in ["apples", "pears"] {
        rig.run(&["run", task]).succeeded();
    }
    let mut tui = rig.open();
    tui.keys("<f5>").shows("Green.").keys("jelly quin2").shows("match: quin2ce jelly");
    assert_lacks(tui.text(), "pears");
    tui.keys("<enter>").shows("Resumed").turn("more", "Again.");
    assert_eq!(rig.prompts(3), ["apples", "more"]);
}

#[test]
fn a_title_is_typed_or_asked_for_and_otherwise_costs_no_request() {
    let rig = Rig::saying(["Red.", "**Title:** \"Apple colours\".\nI hope that helps"]);
    let listed = || rig.run(&["session", "list"]).succeeded().stdout;
    let mut tui = rig.open();
    tui.keys("/title<enter>").shows("nothing has been said").turn("apples", "Red.");
    assert!(listed().ends_with(" apples\n") && rig.model.requests().len() == 1);
    tui.keys("/title<enter>").shows("Title: Apple colours");
    assert!(listed().ends_with(" Apple colours\n"));
    tui.keys("/title  Fruit<enter>").shows("Title: Fruit").quit();
    rig.open().keys("<f5>").shows("Fruit");
}

#[test]
fn a_model_set_for_titles_is_asked_once_after_the_answer_and_holds_nothing_up() {
    let gate = Gate::default();
    let title = Reply::stream().waits(&gate).says("Fruit").finish("stop");
    let rig =
        Rig::new([Reply::text("Headless."), Reply::text("Red."), title, Reply::text("Green.")]);
    let settings = rig.saved_settings().replace("model: mock-1}", "model: mock-1, title: mock-2}");
    rig.home_file("settings.yaml", settings).run(&["run", "go"]).succeeded();
    let mut tui = rig.open();
    tui.turn("apples", "Red.");
    assert_eq!(rig.model.request(2).body["model"], "mock-2");
    assert_has(rig.model.request(2).raw, "Agent: Red.");
    tui.turn("pears", "Green.");
    gate.open();
    wait_for("the title", || rig.run(&["session", "list"]).stdout.contains(" Fruit\n"));
    assert_eq!(rig.model.requests().len(), 4);
}

#[test]
fn a_query_that_holds_the_sqlite_log_holds_up_no_key() {
    let rig = Rig::saying(["First.", "Second."]);
    rig.home_file("cordis.patch.yml", crate::sessions::SQLITE);
    let mut tui = rig.open();
    tui.turn("one", "First.");
    let folder = std::fs::read_dir(rig.home.join("trajectories")).unwrap().next().unwrap().unwrap();
    let mut files = std::fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path());
    let log = files.find(|path| path.extension().is_some_and(|it| it == "sqlite")).unwrap();
    let reader = rusqlite::Connection::open(log).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events;").unwrap();

    // The query is still open, so only a screen that waits for no write can show these.
    tui.keys("two<enter>typed on").drafts("typed on");
    tui.wait_for("end the query");
    assert_eq!(rig.model.requests().len(), 1);
}
