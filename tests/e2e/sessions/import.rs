//! Importing logs in each of upstream's formats.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

/// Writes a log as a given version of upstream would.
struct Log {
    version: u32,
    lines: Vec<Value>,
    seq: u64,
}

impl Log {
    /// A prompt that was summarised, then a call and an answer.
    fn new(rig: &Rig, id: &str, version: u32) -> Self {
        let header = json!({
            "type": "session", "version": version, "id": id, "createdAt": 1000,
            "cwd": rig.workspace, "delegationDepth": 0,
        });
        let mut log = Self { version, lines: vec![header], seq: 0 };
        log.add("turn/start", json!({"turn": 1}));
        log.add("step/start", json!({"turn": 1, "step": 1}));
        if version >= 3 {
            log.say("system/message", message("system", "plugin", text("Old prompt.")));
        }
        let first = log.prompt("user", "weigh the quince", json!("append"));
        let mut header =
            json!({"config": {"provider": "p", "model": "m", "reasoningEffort": "odd"}});
        if version < 3 {
            header["system"] = "Old prompt.".into();
        }
        log.add("request/header", json!({"header": header, "reason": "initial"}));
        let last = log.reply(text("Forgotten."));
        let span = match version {
            ..3 => json!({"op": "replace", "start": first, "end": last}),
            _ => json!({"op": "replace", "startSeq": first, "endSeq": last}),
        };
        log.prompt("plugin", "The summary.", span);
        let arguments = r#"{"command":"weigh"}"#;
        log.reply(
            json!([{"type": "tool-call", "id": "c", "name": "bash", "arguments": arguments}]),
        );
        let call =
            json!({"turn": 1, "step": 1, "callId": "c", "name": "bash", "arguments": arguments});
        log.add("tool/call", call);
        let result = json!([{"type": "tool-result", "toolCallId": "c", "content": text("310 g")}]);
        let mut result = message("user", "tool", result);
        if version == 4 {
            result = message("tool", "tool", text("310 g"));
            result["toolCallId"] = "c".into();
        }
        log.say("tool/result", result);
        log.lines.last_mut().unwrap()["data"]["meta"] = json!({"body": 7});
        log.reply(text("It is 310 g. HALF"));
        log.add("something/new", json!(null));
        log
    }

    fn add(&mut self, kind: &str, data: Value) -> u64 {
        self.lines.push(json!({"type": kind, "seq": self.seq, "time": 2000, "data": data}));
        self.seq += 1;
        self.seq - 1
    }

    fn place(&mut self, kind: &str, data: Value, op: Value) -> u64 {
        let seq = self.add(kind, data);
        self.lines.last_mut().unwrap()["surfaceOp"] = op;
        seq
    }

    fn prompt(&mut self, source: &str, words: &str, op: Value) -> u64 {
        self.place("user/message", message("user", source, text(words)), op)
    }

    fn say(&mut self, kind: &str, message: Value) -> u64 {
        self.place(kind, json!({"turn": 1, "step": 1, "message": message}), json!("append"))
    }

    fn reply(&mut self, content: Value) -> u64 {
        if self.version < 2 {
            self.add("assistant/chunk", json!({"chunk": {"type": "block-start"}}));
            let run = json!({"texts": ["a", "b", "c"], "dt": [0, 0]});
            self.lines.push(json!({"type": "text-chunks", "seq0": self.seq, "data": run}));
            self.seq += 3;
        }
        self.say("assistant/message", message("assistant", "model", content))
    }

    fn text_lines(&self) -> impl Iterator<Item = String> {
        self.lines.iter().map(|line| line.to_string().replace("HALF", r"\ud83d") + "\n")
    }

    /// A frame to each line.
    fn compressed(&self) -> Vec<u8> {
        self.text_lines().flat_map(|line| zstd::encode_all(line.as_bytes(), 0).unwrap()).collect()
    }
}

fn text(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

fn message(role: &str, source: &str, content: Value) -> Value {
    json!({"id": fastrand::u64(..).to_string(), "role": role, "content": content, "source": {"kind": source}})
}

#[test]
fn each_format_is_imported_once_and_can_be_continued() {
    for version in 0..=4 {
        let rig = Rig::new([Reply::text("Yes.")]);
        let name = if version == 0 { String::new() } else { format!(".v{version}") };
        let path = rig.home.join(format!("sessions/--work--/a~0020b/session{name}.jsonl.zstd"));
        let bytes = Log::new(&rig, "a b", version).compressed();
        rig.file(path.with_file_name("session.jsonl"), "left by a migration").file(&path, &bytes);
        assert_has(rig.session("import"), "imported a b: ");
        assert_has(rig.session("import"), "skipped a b");
        assert_eq!(fs::read(path).unwrap(), bytes);
        let listed = &rig.session_json("list")[0];
        assert_eq!(
            (&listed["title"], &listed["usedAt"]),
            (&json!("weigh the quince"), &json!(2000))
        );
        assert_has(rig.session("export a"), "Old prompt.");

        rig.run(&["run", "-r", "a b", "--model", "mock-1", "sure?"]).succeeded();
        let request = rig.model.last();
        request.assert_sendable();
        assert_eq!(request.messages()[1]["content"], "The summary.", "{version}");
        assert_eq!(request.tool_results(), ["310 g"]);
        assert_has(&request.raw, "It is 310 g. \u{fffd}");
        for gone in ["Forgotten", "Old prompt"] {
            assert_lacks(&request.raw, gone);
        }
        rig.session("verify");
    }
}

#[test]
fn a_bad_log_is_named_and_stops_no_other() {
    let rig = Rig::new([]);
    assert_has(rig.run(&["session", "import"]).succeeded().stderr, "has no logs");
    rig.run(&["session", "import", "nowhere"]).failed(1, &["no log at nowhere"]);
    let torn = Log::new(&rig, "torn", 3).compressed();
    let damaged: String = Log::new(&rig, "damaged", 3).text_lines().collect();
    rig.home_file("sessions/p/torn/session.v3.jsonl.zstd", &torn[..torn.len() - 9]);
    rig.home_file("sessions/p/damaged/session.v3.jsonl", damaged.replace("The summary.", "\""));
    rig.home_file(
        "sessions/p/newer/session.v5.jsonl.zstd",
        Log::new(&rig, "newer", 5).compressed(),
    );
    rig.home_file("sessions/p/junk/session.jsonl", b"\xff\x00");
    let told =
        ["format 5", "session.v3.jsonl:8: damaged is imported only", "junk/session.jsonl is not"];
    assert_has(rig.run(&["session", "import"]).failed(1, &told).stdout, "imported torn");
    assert_eq!(rig.session_json("list").len(), 2);
    assert_has(rig.session("show torn"), "It is 310 g.");
    assert_has(rig.session("show damaged"), "Forgotten.");
}

#[test]
fn a_log_does_not_bring_an_open_sandbox_with_it() {
    let rig = Rig::new([]);
    let mut log = Log::new(&rig, "wide", 3);
    log.add("sandbox/mode", json!({"mode": "danger-full-access"}));
    log.add("sandbox/network", json!({"network": "on"}));
    assert_has(rig.file("log", log.compressed()).session("import log"), "is not kept");
    assert_eq!(rig.logged("sandbox/mode").last().unwrap()["mode"], "workspace-write");
    assert_eq!(rig.logged("sandbox/network").last().unwrap()["network"], "ask");
}

#[test]
fn a_session_goes_on_in_the_folder_that_it_had_moved_to() {
    let rig = Rig::calling([Reply::bash("cat a.txt")]);
    let mut log = Log::new(&rig, "moved", 4);
    log.add("working-directory/change", json!({"cwd": rig.workspace.join("sub")}));
    rig.file("sub/a.txt", "deeper").file("log", log.compressed()).session("import log");
    rig.run(&["run", "--session-id", "moved", "--model", "mock-1", "go"]).succeeded();
    assert_eq!(rig.model.last().tool_results().last().unwrap(), "deeper");
}
