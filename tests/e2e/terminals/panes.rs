//! Terminals as the user meets them, in panes.

use std::fs;

use alacritty_terminal::vte::ansi::{Color, NamedColor};
use serde_json::json;

use super::{first, open, send};
use crate::bash::{is_running, pid_in};
use crate::files::codes;
use crate::harness::{Reply, Rig, Tui, assert_has, assert_lacks, wait_for};
use crate::jobs;

/// With a terminal of the user's own at its prompt, which reads `own>`.
fn in_terminal(rig: &Rig, columns: u16) -> Tui {
    rig.file(rig.root.join("home/.bashrc"), "PS1='own> '");
    let mut tui = rig.tui(&[], columns, 24);
    tui.wait_for("Ask anything").keys("<ctrl+x>t").wait_for("own>");
    tui
}

#[test]
fn your_own_terminal_has_your_rights_and_is_hidden_from_the_agent() {
    let to_own = |id| Reply::call("terminal_send", json!({"sessionId": id, "text": "touch hit"}));
    let list = Reply::call("terminal_list", json!({}));
    let rig = Rig::calling([list, to_own("own-1"), to_own("Terminal 1")]);
    let mut tui = in_terminal(&rig, 140);
    assert_has(tui.screen(), "Terminal 1 (not sandboxed)");
    tui.keys("touch ../out; echo $MOCK_KEY<enter>").wait_for("not-a-real-key");
    assert!(rig.root.join("out").exists());

    tui.keys("<ctrl+\\>look<enter>").wait_for("Done.");
    assert_eq!(rig.model.last().tool_results()[0], "(no terminals)");
    assert_eq!(codes(&rig), ["", "TERMINAL_NOT_FOUND", "TERMINAL_NOT_FOUND"]);
    assert_lacks(fs::read_to_string(rig.log_path()).unwrap(), "MOCK_KEY");
    tui.keys("<ctrl+\\>exit<enter>").wait_until_gone("Terminal 1 (");
}

#[test]
fn keys_pastes_and_sizes_reach_the_program_as_it_asked() {
    let rig = Rig::calling([]);
    let script = r#"printf '\e[?1h\e[?2004h'; stty raw -echo; printf 'ready\r\n'
        head -c 27 >typed; stty sane; printf '\e[6n'; read -rsdR at; echo "answered ${at:1:1}""#;
    let mut tui = in_terminal(rig.file("probe", script), 80);
    tui.keys("bash probe<enter>").wait_for("ready").keys("<up><ctrl+c><ctrl+x><f5><esc>");
    tui.paste("a\nbc").wait_for("answered [");
    assert_eq!(rig.read("typed"), "\x1bOA\x03\x18\x1b[15~\x1b\x1b[200~a\rbc\x1b[201~");
    tui.keys("stty size<enter>").wait_for("20 80").resize(60, 30);
    tui.keys("until [ $(stty size | tr ' ' x) = 26x60 ]; do :; done; echo re''sized<enter>");
    tui.wait_for("resized");
}

#[test]
fn colours_come_through_and_control_sequences_do_not() {
    let rig = Rig::calling([]);
    let mut tui = in_terminal(&rig, 80);
    tui.keys(r"printf '\e]52;c;aGk=\a\e]0;taken\a\a\e[31m%s\e[0m\n' RE''D<enter>").wait_for("RED");
    assert_eq!(tui.cell("RED").fg, Color::Named(NamedColor::Red));
    let signals = tui.signals();
    assert_eq!((signals.clipboard, signals.bells), (None, 0));
    assert_eq!(signals.title.as_deref(), Some("dsh: work"));
}

#[test]
fn scrollback_is_searched_copied_and_quoted() {
    let rig = Rig::new([Reply::text("Seen.")]);
    let mut tui = in_terminal(&rig, 80);
    tui.keys("seq -f 'row %g.' 200<enter>").wait_for("row 200.\nown>");
    tui.keys("<ctrl+\\><ctrl+x>[/ROW 42.<enter>").wait_for("match 1 of 1").keys("vjy");
    tui.wait_until("the copy", |tui| tui.signals().clipboard.is_some());
    assert_eq!(tui.signals().clipboard.unwrap(), "row 42.\nrow 43.");

    tui.keys("<ctrl+\\><ctrl+x>[gjc<ctrl+x>cwhy?<enter>").wait_for("Seen.");
    let said = rig.model.last().contents("user").pop().unwrap();
    assert!(said.starts_with("```\nrow 1.\n```\n\n```\nrow 182.\n"), "{said}");
    assert!(said.ends_with("row 200.\nown>\n```\nwhy?"), "{said}");
}

#[test]
fn named_terminals_run_on_behind_a_closed_pane_until_they_are_ended() {
    let rig = Rig::calling([]);
    let mut tui = in_terminal(&rig, 140);
    tui.keys("<ctrl+\\>/terminal build<enter>echo $$ >pid; echo mar''ked<enter>");
    tui.wait_for("build (not sandboxed)").wait_for("marked").keys("<ctrl+\\><ctrl+x>x");
    tui.wait_until_gone("marked").keys("/terminals<enter>").wait_for("New terminal").keys("2");
    let pid = pid_in(&rig, "pid");
    tui.wait_until_gone("New terminal").wait_for("marked").keys("<ctrl+\\><ctrl+x>k");
    tui.wait_for("End it, and all").keys("1");
    wait_for("the shell to end", || !is_running(pid));
}

#[test]
fn a_shell_that_cannot_start_is_named() {
    let rig = Rig::calling([]).with_env("SHELL", "/no/such/shell");
    let mut tui = rig.tui(&[], 100, 24);
    tui.wait_for("Ask anything").keys("<ctrl+x>t").wait_for("cannot start /no/such/shell");
}

#[test]
fn keys_still_work_during_a_flood() {
    let rig = Rig::calling([]);
    let mut tui = in_terminal(&rig, 140);
    tui.keys("yes fl''ood<enter>").wait_for("flood").keys("<ctrl+\\>still here");
    tui.wait_for("still here").keys("<ctrl+\\><ctrl+c>").wait_for("own>");
    tui.keys("echo ba''ck<enter>").wait_for("back");
}

#[test]
fn a_password_typed_into_the_agents_terminal_is_not_logged() {
    let ask = r#"read -rsp 'Password: ' p; echo; echo "got ${#p} at $(stty size)""#;
    let rig = Rig::calling([open(), send(ask, "^got")]);
    let mut tui = rig.tui(&["go"], 60, 12);
    tui.wait_for("terminal asks: Password:").keys("<ctrl+x>t").wait_for("Agent: pty-1");
    tui.keys("hunter2<enter><ctrl+\\>").wait_for("Done.");
    assert_has(&rig.model.last().tool_results()[1], "got 7 at 24 80");
    assert_lacks(fs::read_to_string(rig.log_path()).unwrap(), "hunter2");
}

#[test]
fn minimals_shell_waits_for_a_password_and_drops_what_no_program_read() {
    let ask = r#"read -rsp 'Password: ' p </dev/tty; echo "got ${#p}""#;
    let rig = Rig::new([
        Reply::call("bash", json!({"command": ask})),
        Reply::text("In."),
        Reply::call("bash", json!({"command": "echo next"})),
        Reply::text("Done."),
    ]);
    let mut tui = rig.tui(&["--mode", "minimal", "go"], 140, 24);
    // By then an unattended shell would have had its end of file.
    tui.wait_for("terminal asks: Password:").wait_until("the card's clock to run on", |tui| {
        let screen = tui.screen();
        (2..25).any(|seconds| screen.contains(&format!(" {seconds}s")))
    });
    tui.keys("<ctrl+x>t").wait_for("Agent: bash").keys("hunter2<enter>").wait_for("In.");
    tui.keys("x:hunter2<enter>hunter2:<enter>hunter2<ctrl+\\>more<enter>").wait_for("Done.");
    assert_eq!(rig.model.last().tool_results(), ["Password: got 7\n", "next\n"]);
    assert_lacks(fs::read_to_string(rig.log_path()).unwrap(), "hunter2");
    tui.wait_for("$ echo next");
}

#[test]
fn a_narrower_sandbox_shuts_the_agent_out_of_a_terminal_and_offers_to_stop_it() {
    let rig = Rig::new([
        open(),
        send("echo $$ >shell", r"^\$ $"),
        jobs::start("echo $$ >job; exec sleep 600"),
        Reply::text("Started."),
        send("touch ../out", ""),
        first("terminal_read", json!({})),
        Reply::text("Refused."),
    ]);
    let mut tui = rig.tui(&["--sandbox", "danger-full-access", "go"], 120, 30);
    tui.wait_for("Started.").wait_for("1 agent terminal").wait_until_gone("interrupt");
    tui.keys("/sandbox workspace-write<enter>").wait_for("terminal pty-1");
    tui.wait_for("▸ 1 Stop them").keys("2");
    tui.keys("try<enter>").wait_for("Refused.");
    assert_eq!(codes(&rig)[3..], ["TERMINAL_SANDBOX", ""]);
    let pids = ["shell", "job"].map(|file| pid_in(&rig, file));
    assert!(pids.into_iter().all(is_running) && !rig.root.join("out").exists());

    tui.keys("/sandbox read-only<enter>").wait_for("job bash-1: echo");
    tui.wait_for("▸ 1 Stop them").keys("1");
    wait_for("both to end", || !pids.into_iter().any(is_running));
}

#[test]
fn terminals_and_jobs_outlive_their_session_and_end_with_dsh() {
    let job = jobs::start("echo $$ >job; exec sleep 600");
    let rig = Rig::calling([open(), send("echo $$ >shell", r"^\$ $"), job]);
    let mut tui = rig.tui(&["go"], 120, 30);
    tui.wait_for("Done.").wait_until_gone("interrupt");
    let pids = ["shell", "job"].map(|file| pid_in(&rig, file));
    tui.keys("/new<enter>").wait_for("Still running: bash-1");
    assert!(pids.into_iter().all(is_running));
    tui.quit_though_busy();
    wait_for("both to end", || !pids.into_iter().any(is_running));
}

#[test]
#[ignore = "needs vim, less, top and python3"]
fn full_screen_programs_and_a_repl_work() {
    let rig = Rig::calling([]);
    let mut tui = in_terminal(rig.file("note", "one\ntwo\n"), 80);
    tui.keys("vim -u NONE -N note<enter>")
        .wait_for("two\n~")
        .keys("<down>A too")
        .wait_for("two too");
    tui.keys("<esc>:wq<enter>").wait_for("note\nown>");
    assert_eq!(rig.read("note"), "one\ntwo too\n");
    tui.keys("seq 500 | less<enter>").wait_for("19\n:").keys("<pagedown>").wait_for("38\n:");
    tui.keys("q").wait_for("less\nown>").keys("top<enter>").wait_for("%CPU").keys("q");
    tui.wait_for("\nown>").keys("python3<enter>").wait_for(">>>").keys("6 * 7000<enter>");
    tui.wait_for("42000\n>>>").keys("<up>0<enter>").wait_for("420000");
}
