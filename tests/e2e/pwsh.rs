//! PowerShell in place of bash.

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn rig<const N: usize>(commands: [&str; N]) -> Rig {
    let rig =
        Rig::calling(commands.map(|command| Reply::call("pwsh", json!({"command": command}))));
    let swap = "- {id: bash-sandbox, disabled: true}\n- {id: pwsh-sandbox, disabled: false}";
    rig.home_file("cordis.patch.yml", swap);
    rig
}

#[test]
fn the_tool_is_named_after_the_shell_and_rules_ask_about_what_they_cannot_read() {
    let rig = rig(["remove-item a", "& ('Remove' + '-Item') a"]);
    rig.settings("approval-rules: {deny: [{command: Remove-Item}]}");
    let results = rig.results();
    let request = rig.model.last();
    assert!(request.tool_names().contains(&"pwsh") && !request.tool_names().contains(&"bash"));
    assert_has(&results[0], "rules deny");
    assert_has(&results[1], "needs approval");
}

#[test]
#[ignore = "needs PowerShell"]
fn a_command_gives_its_output_and_status_inside_the_sandbox() {
    let rig = rig([
        "$a = \"你好 `\"x`\"\"\n$a | Set-Content a.txt; 1..3 | Measure-Object -Sum | % Sum # six",
        "sh -c 'exit 7'",
        "Get-Item nothing",
        "Read-Host name",
        "Set-Content ../outside x",
    ]);
    let results = rig.results();
    assert_eq!((results[0].trim(), &*rig.read("a.txt")), ("6", "你好 \"x\"\n"));
    assert_has(&results[1], "[exit code: 7]");
    assert_has(&results[2], "Cannot find path");
    assert_has(&results[2], "[exit code: 1]");
    assert_has(&results[3], "NonInteractive");
    assert_has(&results[4], "[sandbox:");
    assert!(!rig.root.join("outside").exists());
}

#[test]
#[ignore = "needs PowerShell"]
fn it_starts_in_read_only() {
    let rig = rig(["2 + 3"]);
    rig.run(&["run", "--sandbox", "read-only", "go"]).succeeded();
    assert_eq!(rig.model.last().tool_results()[0].trim(), "5");
}

#[test]
#[ignore = "needs PowerShell"]
fn minimals_session_keeps_its_state_through_failures() {
    let rig = rig([
        "$a = '你好: \\x'; function twice($n) { 2 * $n }; Set-Location sub",
        "if (",
        "sh -c 'exit 7'",
        "break",
        "\"$a $(twice 2)\"; Get-ChildItem | Select-Object Name",
        "exit 3",
        "\"[$a]\"",
    ]);
    rig.file("sub/inner.txt", "").run(&["run", "--mode", "minimal", "go"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_eq!(results[0], "(no output)");
    assert_has(&results[1], "[exit code: 1]");
    assert_has(&results[2], "[exit code: 7]");
    assert_has(&results[4], "你好: \\x 4");
    assert_has(&results[4], "inner.txt");
    assert_lacks(&results[4], "exit code");
    assert_has(&results[5], "was reset");
    assert_eq!(results[6].trim(), "[]");
}

#[test]
#[ignore = "needs PowerShell"]
fn a_very_long_command_runs() {
    let rig = rig([&format!("'{}'.Length; sh -c 'cat; exit 7'", "你".repeat(200_000))]);
    assert_eq!(rig.results(), ["200000\n[exit code: 7]"]);
}
