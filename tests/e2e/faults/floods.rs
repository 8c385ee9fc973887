//! More output, longer lines and deeper nesting than any real use, in bounded memory.

#![cfg(target_os = "linux")]

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use crate::harness::{Gate, PATIENCE, Reply, Rig, assert_has};

/// For all processes together, without their code, of which a debug build has far more.
const MOST_BYTES: u64 = 80_000_000;

/// What a process holds, besides the files that it has mapped.
fn held(pid: Pid) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

/// Plays `script` on the screen, with every process capped, until `end` shows.
#[track_caller]
fn endure(rig: &Rig, script: impl IntoIterator<Item = Reply>, end: &str) {
    let gate = Gate::default();
    let start = Reply::stream().waits(&gate).calls("bash", json!({"command": "true"}));
    rig.model.script([start.finish("tool_calls")].into_iter().chain(script));
    let mut tui = rig.tui(&["go"], 100, 30);
    tui.wait_until("the first request", |_| !rig.model.requests().is_empty());
    for pid in rig.processes() {
        // It counts stacks and room that is only reserved, and catches what polling would miss.
        let cap = Some(200_000_000);
        let _ = prlimit(Some(pid), Resource::Data, Rlimit { current: cap, maximum: cap });
    }
    gate.open();
    let mut most = 0;
    tui.wait_within(PATIENCE * 3, end, |tui| {
        most = most.max(rig.processes().into_iter().filter_map(held).sum());
        tui.screen().contains(end)
    });
    println!("{most} bytes at most");
    assert!((1_000_000..MOST_BYTES).contains(&most), "{most} bytes");
}

#[test]
fn a_gigabyte_of_output() {
    let rig = Rig::new([]);
    let flood =
        json!({"command": "yes 'a line of output' | head -c 1000000000", "timeoutMs": 170_000});
    endure(&rig, [Reply::call("bash", flood), Reply::text("Survived.")], "Survived.");
    assert_has(&rig.model.last().tool_results()[1], "bytes omitted");
}

#[test]
fn a_line_of_five_megabytes_from_a_command_or_a_file() {
    let rig = Rig::new([]);
    rig.file("long", "word ".repeat(1_000_000) + "last\n");
    let edit = json!({"file_path": "long", "old_string": "last", "new_string": "end"});
    let script = [
        Reply::bash("cat long"),
        Reply::call("grep", json!({"pattern": "last"})),
        Reply::call("read", json!({"file_path": "long"})),
        Reply::call("edit", edit),
        Reply::text("Survived."),
    ];
    endure(&rig, script, "Survived.");
    assert!(rig.model.last().raw.len() < 50_000 && rig.read("long").ends_with("word end\n"));
}

#[test]
fn an_endless_reply_of_any_kind() {
    let line = "All work and no play makes a long reply, and it never comes to any end at all.\n\n";
    let call = |index: u8| json!({"tool_calls": [{"index": index, "function": {"arguments": line.repeat(4)}}]});
    let kinds = [
        vec![json!({"content": line.repeat(4)})],
        vec![json!({"reasoning_content": line.repeat(4)})],
        vec![call(0)],
        vec![json!({"content": "a"}), json!({"reasoning_content": "b"})],
    ];
    for deltas in kinds {
        let turn = deltas.into_iter().fold(Reply::stream(), Reply::delta).bytes();
        endure(&Rig::new([]), [Reply::stream().repeats(turn)], "was stopped");
    }
}

#[test]
fn deep_nesting_is_refused_or_flattened() {
    let nested = |open: &str, close: &str| open.repeat(50_000) + &close.repeat(50_000);
    let arguments = format!(r#"{{"command": {}}}"#, nested("[", "]"));
    let rig = Rig::new([]);
    let script = [
        Reply::stream().calls_raw("deep", "bash", &arguments).finish("tool_calls"),
        Reply::stream()
            .delta(json!({"content": nested("> ", "") + "a\n\n" + &nested("[*", "*]") + "\n\nSurvived."}))
            .finish("stop"),
    ];
    endure(&rig, script, "Survived.");
    assert_has(&rig.model.last().tool_results()[1], "recursion limit");

    rig.home_file("settings.yaml", format!("tools: {}", nested("[", "]")));
    rig.run(&["run", "go"]).failed(1, &["settings.yaml:1", "nested too deeply"]);
}
