//! Through a real SSH client and server. The server is only ever on loopback.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Gate, Reply, Rig, Speed, Sshd, Tui, assert_lacks, wait_for};
use crate::host::{allow, escalation, host_with, hosts};

fn drop_link(rig: &Rig, tui: &mut Tui) {
    tui.signal(Signal::KILL).finish();
    host_with(rig, "attached", json!(false));
}

fn numbered(lines: usize) -> Vec<String> {
    (0..lines)
        .map(|n| format!("Line {n:04} of a long answer, which has to arrive whole."))
        .collect()
}

#[track_caller]
fn assert_shows_once_in_order(tui: &Tui, lines: &[String]) {
    let text = tui.text();
    let shown = text.lines().map(str::trim).filter(|line| line.starts_with("Line "));
    assert_eq!(Vec::from_iter(shown), lines);
}

#[test]
#[ignore = "needs sshd"]
fn work_goes_on_when_the_link_drops() {
    let gate = Gate::default();
    let rig = Rig::calling([
        Reply::stream().says("Before.\n\n").waits(&gate).says("After.").finish("stop"),
        escalation("touch ../made"),
    ]);
    rig.file(rig.root.join("home/.bashrc"), "PS1='own> '");
    let sshd = Sshd::start(&rig, Speed::FULL);
    let mut first = sshd.dsh("go");
    first.wait_for("Before.").keys("and then<tab>").wait_for("queued");
    first.keys("<ctrl+x>t").wait_for("own>").keys("sed s/ping/pong/<enter>").wait_for("/pong/");
    drop_link(&rig, first.keys("<ctrl+\\>").wait_for("enter steer"));
    gate.open();
    wait_for("the question", || hosts(&rig)[0]["busy"].to_string().contains("your answer"));
    assert_eq!(rig.logged("turn/end")[0]["reason"]["kind"], "completed");

    let mut second = sshd.dsh("attach");
    allow(second.wait_for("After.")).wait_for("Done.");
    assert!(rig.root.join("made").exists());
    second.keys("<ctrl+\\>ping 2<enter>").wait_for("pong 2");
    second.keys("<ctrl+\\><ctrl+d>").wait_for("Still busy with").keys("<down><enter>");
    assert_eq!(second.finish(), Some(0));
    wait_for("every process to end", || rig.processes().is_empty());
}

#[test]
#[ignore = "needs sshd"]
fn fifty_drops_in_a_row_lose_nothing_and_leave_nothing() {
    let (lines, gates) = (numbered(50), Vec::from_iter((0..50).map(|_| Gate::default())));
    let say = |reply: Reply, (line, gate)| reply.says(&format!("{line}\n\n")).waits(gate);
    let rig = Rig::new([lines.iter().zip(&gates).fold(Reply::stream(), say).finish("stop")]);
    let sshd = Sshd::start(&rig, Speed::FULL);
    let (mut tui, mut draft) = (sshd.dsh("go"), "draft ".to_owned());
    tui.wait_for("Standard").keys(&draft);
    for (count, gate) in gates.iter().enumerate() {
        draft.push('x');
        tui.wait_for(&lines[count]).keys("x").wait_for(&draft);
        assert_shows_once_in_order(&tui, &lines[..=count]);
        drop_link(&rig, &mut tui);
        gate.open();
        tui = sshd.dsh("attach");
    }
    assert_shows_once_in_order(tui.wait_for(&draft).wait_for(&lines[49]), &lines);
    assert_eq!(tui.keys("<ctrl+c><ctrl+d>").finish(), Some(0));
    wait_for("every process to end", || rig.processes().is_empty());
}

#[test]
#[ignore = "needs sshd, and measures time"]
fn bench_echo_on_a_slow_link() {
    let (lines, gate) = (numbered(1200), Gate::default());
    let say = |reply: Reply, line| reply.delta(json!({"content": format!("{line}\n\n")}));
    let rig = Rig::new([lines.iter().fold(Reply::stream().waits(&gate), say).finish("stop")]);
    let speed = Speed { bits_per_second: 64_000.0, delay: Duration::from_millis(100) };
    let sshd = Sshd::start(&rig, speed);
    let (mut tui, mut draft) = (sshd.dsh(""), "typed ".to_owned());
    tui.wait_for("Standard").keys("go<enter>").wait_for("working").keys(&draft).wait_for("typed");
    let (start, mut echoes) = (Instant::now(), Vec::new());
    gate.open();
    while echoes.len() < 50 {
        draft.push('x');
        let pressed = Instant::now();
        tui.keys("x").wait_until("the echo", |tui| tui.screen().contains(&draft));
        echoes.push(pressed.elapsed());
    }
    assert_lacks(tui.text(), &lines[lines.len() - 1]);
    tui.wait_until("the last line", |tui| tui.screen().contains(&lines[lines.len() - 1]));
    let (took, bytes) = (start.elapsed(), tui.raw().len());
    assert_shows_once_in_order(&tui, &lines);
    echoes.sort();
    println!(
        "64 kbit/s, 200 ms round trip: echo median {:.0?}, 90th percentile {:.0?}, worst {:.0?}; \
         {bytes} bytes in {took:.1?}",
        echoes[25], echoes[45], echoes[49]
    );
}
