//! `acpx`, a client for the Agent Client Protocol on the command line.

use serde_json::json;

use super::{with_new_node, with_peers};
use crate::harness::{Reply, Rig, Run, Running, assert_has};
use crate::tui::driver::escalated;

fn acpx(rig: &Rig, args: &[&str]) -> Run {
    let mut acpx = with_new_node(rig, "acpx");
    acpx.args(["--agent", &format!("{} --profile acp", env!("CARGO_BIN_EXE_dsh"))]).args(args);
    Running::start(acpx).finish()
}

#[test]
#[ignore = "needs acpx"]
fn it_chooses_a_model_approves_a_call_and_shows_what_is_held_back() {
    let rig = with_peers(Rig::calling([escalated("touch made"), Reply::bash("true")]));
    rig.file(".mcp.json", json!({"mcpServers": {"s": {"command": "true"}}}).to_string());
    let run = acpx(&rig, &["--model", "mock/mock-2", "--approve-all", "exec", "go"]).succeeded();
    assert_has(&run.stdout, "not using this folder's MCP servers");
    assert_has(&run.stdout, "Done.");
    assert_eq!(rig.model.last().body["model"], "mock-2");
    assert!(rig.workspace.join("made").exists());
    rig.leaves_no_process();
}

#[test]
#[ignore = "needs acpx"]
fn it_runs_a_command_and_knows_a_missing_key_for_what_it_is() {
    let mut rig = with_peers(Rig::new([]));
    assert_has(acpx(&rig, &["exec", "/status"]).succeeded().stdout, "Model: mock/mock-1");
    rig.env.remove("MOCK_KEY");
    let run = acpx(&rig, &["--format", "quiet", "exec", "go"]);
    assert_ne!(run.status, Some(0));
    assert_has(run.stderr, "AUTH_REQUIRED");
}
