//! Minimal mode: a shell that lasts, and one editor.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::bash::{is_running, pid_in};
use crate::files::codes;
use crate::harness::{Reply, Rig, assert_has, assert_lacks, wait_for};

const RUN: [&str; 4] = ["run", "--mode", "minimal", "go"];

fn shell<const N: usize>(commands: [&str; N]) -> Rig {
    Rig::calling(commands.map(|command| Reply::call("bash", json!({"command": command}))))
}

fn results(rig: &Rig) -> Vec<String> {
    rig.run(&RUN).succeeded();
    rig.model.last().tool_results()
}

#[test]
fn it_has_two_tools_and_a_small_first_request() {
    let rig = Rig::calling([]);
    results(&rig);
    let request = rig.model.last();
    assert_eq!(request.tool_names(), ["bash", "str_replace_editor"]);
    assert!(request.raw.len() <= 2000, "{} bytes: {}", request.raw.len(), request.body);
    let tools = &request.body["tools"];
    assert!(tools.to_string().len() <= 1400, "{} bytes: {tools}", tools.to_string().len());
    assert_eq!(
        tools[0]["function"]["parameters"]["properties"],
        json!({"command": {"type": "string"}})
    );
}

#[test]
fn state_lasts_from_call_to_call() {
    let rig = shell([
        "mkdir sub && cd sub; line=1; declare -A map=([k]=v); alias hi='echo hi'\nf() {\n  echo f$1\n}",
        "basename $PWD; echo $line ${map[k]}; f 2; hi; [ -t 1 ] && echo tty >/dev/stdout",
        "printf partial >&2; (exit 7)",
        "echo $?",
    ]);
    assert_eq!(
        results(&rig),
        ["(no output)", "sub\n1 v\nf2\nhi\ntty\n", "partial\n[exit code: 7]", "7\n"]
    );
}

#[test]
fn no_command_leaves_the_shell_waiting_or_confused() {
    let long = format!("echo {} | wc -c", "é".repeat(50_000));
    let cases = [
        ("kept=yes; cat", "(no output)"),
        ("cat <<EOF\nopen", "\nopen\n"),
        ("echo 'open", "[exit code: 2]"),
        ("if then", "[exit code: 2]"),
        ("echo $((1/0))", "[exit code: 1]"),
        ("read -r answer </dev/tty", "[exit code: 1]"),
        (&long, "100001\n"),
        ("printf %s '\t\x03\x04\r!a\\n:' | od -An -tx1", " 09 03 04 0d 21 61 5c 6e 3a\n"),
        ("printf '10%%\\r\\033[1m99%%\\033[0m\\n'", "99%\n"),
        ("seq 100000", "bytes omitted"),
        ("break", "(no output)"),
        ("continue", "(no output)"),
        (
            "stty raw </dev/tty; PS1=x PROMPT_COMMAND=false IFS=e; read -r </dev/null",
            "[exit code: 1]",
        ),
        ("set -x; echo \"$kept\"", "\nyes\n"),
        ("echo \"$kept\"", "\nyes\n"),
    ];
    for (result, (_, expected)) in results(&shell(cases.map(|case| case.0))).iter().zip(cases) {
        assert_has(result, expected);
        assert_lacks(result, "reset");
        assert_lacks(result, "__dsh");
        assert!(result.len() < 16_500 && !result.contains(['\x1b', '\r']), "{result:?}");
    }
}

#[test]
fn an_exit_or_a_timeout_resets_the_shell_and_says_so() {
    let rig = shell(["x=1; exit 3", "echo ${x-unset}; x=2; sleep 600", "echo ${x-unset}"]);
    let preset = "- {id: shell, name: tool-bash-persistent, config: {timeoutMs: 2000}}";
    rig.home_file(".agent-presets/quick/agent.cordis.yml", preset);
    rig.run(&["run", "--mode", "quick", "go"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "[exit code: 3]\n[the shell was reset after this command");
    assert_has(&results[1], "unset\n[timed out after 2000ms]\n[the shell was reset");
    assert_eq!(results[2], "unset\n");
}

#[test]
fn the_shell_is_confined_and_cannot_ask_for_more() {
    let wider = json!({"command": "touch in ../out", "sandbox_permissions": "danger-full-access"});
    let rig = Rig::calling([Reply::call("bash", wider)]);
    assert_has(&results(&rig)[0], "ask the user to switch the sandbox mode]");
    assert!(rig.workspace.join("in").exists() && !rig.root.join("out").exists());
}

#[test]
fn its_jobs_end_with_dsh() {
    for signal in [Signal::INT, Signal::KILL] {
        let rig =
            shell(["nohup sleep 600 >/dev/null 2>&1 & echo $! >job", "echo $$ >shell; sleep 600"]);
        let running = rig.spawn(&RUN);
        let pids = ["job", "shell"].map(|file| pid_in(&rig, file));
        assert!(pids.into_iter().all(is_running));
        running.signal(signal);
        wait_for("the shell and its job to end", || !pids.into_iter().any(is_running));
    }
}

#[test]
fn the_editor_views_creates_replaces_and_inserts() {
    let editor = |command: &str, mut arguments: Value| {
        arguments["command"] = command.into();
        Reply::call("str_replace_editor", arguments)
    };
    let rig = Rig::calling([
        editor("create", json!({"path": "old", "file_text": "lost"})),
        editor("create", json!({"path": "new", "file_text": "a\nb\nc\n"})),
        editor("str_replace", json!({"path": "new", "old_str": "b\n"})),
        editor("insert", json!({"path": "new", "insert_line": 1, "new_str": "x"})),
        editor("view", json!({"path": "new", "view_range": [2, -1]})),
        editor("view", json!({"path": "."})),
        editor("view", json!({"path": "new", "view_range": [3, 1]})),
        editor("insert", json!({"path": "new", "new_str": "x"})),
    ]);
    let results = results(rig.file("old", "kept"));
    assert_eq!(
        codes(&rig),
        ["FS_NOT_OBSERVED", "", "", "", "", "", "INVALID_ARGS", "INVALID_ARGS"]
    );
    assert_eq!([rig.read("old"), rig.read("new")], ["kept", "a\nx\nc\n"]);
    assert_has(&results[4], "2: x\n3: c\n");
    assert_has(&results[5], "new\nold\n");
    assert_has(&results[7], "needs `insert_line`");
}

#[test]
fn a_very_long_command_runs() {
    let rig = shell([&format!("wc -c <<END\n{}\nEND", "x".repeat(400_000))]);
    assert_eq!(results(&rig)[0].trim(), "400001");
}
