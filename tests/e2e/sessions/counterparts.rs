//! Sessions that the real Claude Code and Codex have logged go on here.

use std::io::Cursor;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Model, Reply, Request, Rig, Running, assert_has, assert_lacks, wait_for};
use crate::integrations::counterparts::{command, with_peers};
use crate::protocols::Api;
use crate::protocols::script::{End, Say};

/// One of the two programs, and the model that it talks to.
struct OtherAgent {
    rig: Rig,
    model: Model,
    api: Api,
    words: &'static [&'static str],
}

impl OtherAgent {
    fn new(api: Api, words: &'static [&'static str]) -> Self {
        let model = Model::start([]);
        let rig = with_peers(Rig::new([]))
            .with_env("ANTHROPIC_BASE_URL", model.origin())
            .with_env("ANTHROPIC_AUTH_TOKEN", "not-a-real-key")
            .with_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let mut png = Cursor::new(Vec::new());
        image::RgbImage::new(2, 2).write_to(&mut png, image::ImageFormat::Png).unwrap();
        rig.settings("      defaultInput: [text, image]")
            .file("p.png", png.into_inner())
            .file("a.txt", "alpha")
            .file("sub/b.txt", "beta");
        assert!(
            Command::new("git")
                .args(["init", "-q"])
                .current_dir(&rig.workspace)
                .status()
                .unwrap()
                .success()
        );
        Self { rig, model, api, words }
    }

    /// Each reply is a list of things that the model says.
    fn start(&self, args: &[&str], replies: &[&[Say]]) -> Running {
        self.model.script(replies.iter().map(|says| {
            let has_call = says.iter().any(|say| matches!(say, Say::Call(..)));
            let reply = self.api.reply(says, if has_call { End::Calls } else { End::Stop });
            // Claude Code's log tells replies apart by the id that the server gives each.
            let start =
                format!(r#""message":{{"id":"msg_{}","role":"assistant","#, fastrand::u64(..));
            Reply::stream()
                .raw(String::from_utf8_lossy(&reply.bytes()).replace(r#""message":{"#, &start))
        }));
        let mut program = command(&self.rig, self.words[0]);
        program.args(&self.words[1..]).args(args);
        Running::start(program)
    }

    #[track_caller]
    fn run(&self, args: &[&str], replies: &[&[Say]]) {
        self.start(args, replies).finish().succeeded();
    }

    /// Interrupts it in the middle of a command.
    fn interrupt(&self, args: &[&str], tool: &str, parameter: &str) {
        let arguments = json!({ parameter: "touch begun; sleep 600" }).to_string();
        let running = self.start(args, &[&[Say::Call("call_slow", tool, &arguments)]]);
        wait_for("the command to begin", || self.rig.workspace.join("begun").exists());
        running.signal(Signal::INT);
        running.finish();
    }

    /// Goes on with a copy of what has been logged so far, and gives the last request of that turn.
    #[track_caller]
    fn continued(&self, replies: impl IntoIterator<Item = Reply>) -> Request {
        let rig = &self.rig;
        for stored in rig.session_json("list") {
            rig.session(&format!("delete {}", stored["id"].as_str().unwrap()));
        }
        assert_has(rig.session("import"), "imported");
        assert_lacks(rig.session("import"), "imported");
        rig.model.script(replies.into_iter().chain([Reply::text("Yes.")]));
        rig.run(&["run", "-c", "go on"]).succeeded();
        rig.session("verify");
        let request = rig.model.last();
        request.assert_sendable();
        request
    }

    fn turn_endings(&self) -> Vec<Value> {
        self.rig.logged("turn/end").iter().map(|end| end["reason"]["kind"].clone()).collect()
    }
}

#[test]
#[ignore = "needs @anthropic-ai/claude-code"]
fn a_session_of_claude_code_goes_on_here() {
    let claude = OtherAgent::new(
        Api::Messages,
        &["claude", "--allowedTools=Bash,Read", "--permission-mode=acceptEdits", "-p"],
    );
    let rig = &claude.rig;
    let read = |name| json!({ "file_path": rig.workspace.join(name) }).to_string();
    claude.run(
        &["first task @sub/b.txt"],
        &[
            &[
                Say::Thought("a private thought", "c2ln"),
                Say::Text("Looking."),
                Say::Call("call_1", "Read", &read("a.txt")),
                Say::Call("call_2", "Read", &read("p.png")),
                Say::Call("call_3", "Bash", r#"{"command": "exit 7"}"#),
            ],
            &[Say::Text("One is done.")],
        ],
    );
    let request = claude.continued([]);
    let results = request.tool_results();
    assert_has(&results[0], "alpha");
    assert_has(&results[2], "7");
    for kept in ["first task", "beta", "Looking.", "data:image/png", "took place in Claude Code"] {
        assert_has(&request.raw, kept);
    }
    assert_lacks(&request.raw, "<system-reminder>");
    assert_has(rig.read(rig.log_path()), "a private thought");

    claude.run(&["-c", "/compact"], &[&[Say::Text("<summary>The gist.</summary>")]]);
    claude.interrupt(&["-c", "second task"], "Bash", "command");
    claude.run(
        &["-c", "third task"],
        &[
            &[Say::Call("call_4", "Bash", r#"{"command": "cd sub"}"#)],
            &[Say::Text("Three is done.")],
        ],
    );
    let request = claude.continued([Reply::bash("cat b.txt")]);
    for kept in ["The gist.", "One is done.", "second task", "sleep 600", "Three is done."] {
        assert_has(&request.raw, kept);
    }
    for gone in ["Looking.", "/compact", "No response requested"] {
        assert_lacks(&request.raw, gone);
    }
    assert_eq!(request.tool_results().last().unwrap(), "beta");
    assert_eq!(claude.turn_endings(), ["completed", "aborted", "completed", "completed"]);
    assert_has(rig.session(&format!("show {}", rig.session_id())), "Looking.");
}

#[test]
#[ignore = "needs @openai/codex"]
fn a_session_of_codex_goes_on_here_and_so_does_its_fork() {
    let codex = OtherAgent::new(Api::Responses, &["codex", "exec"]);
    let rig = &codex.rig;
    let configure = |more: &str| {
        let settings = format!(
            "model = 'mock-1'\nmodel_provider = 'mock'\nanalytics.enabled = false\nfeatures.plugins = false\n\
            sandbox_mode = 'danger-full-access'\n{more}\n\
            [model_providers.mock]\nname = 'mock'\nbase_url = '{}'\nenv_key = 'MOCK_KEY'\nwire_api = 'responses'\n",
            codex.model.url
        );
        rig.home_file("../.codex/config.toml", settings);
    };
    configure("");
    codex.run(
        &["first task", "-i", "p.png"],
        &[
            &[
                Say::Thought("a private thought", "c2ln"),
                Say::Text("Looking."),
                Say::Call("call_1", "exec_command", r#"{"cmd": "cat a.txt"}"#),
                Say::Call("call_2", "exec_command", r#"{"cmd": "exit 7"}"#),
            ],
            &[Say::Text("One is done.")],
        ],
    );
    let request = codex.continued([]);
    let results = request.tool_results();
    assert_has(&results[0], "alpha");
    assert_has(&results[1], "code 7");
    for kept in ["first task", "Looking.", "data:image/png", "took place in Codex"] {
        assert_has(&request.raw, kept);
    }
    assert_lacks(&request.raw, "<environment_context>");
    assert_has(rig.read(rig.log_path()), "a private thought");

    configure("model_auto_compact_token_limit = 100");
    codex.run(
        &["resume", "--last", "second task"],
        &[&[Say::Text("The gist.")], &[Say::Text("Two is done.")]],
    );
    configure("");
    codex.interrupt(&["resume", "--last", "third task"], "exec_command", "cmd");
    let request = codex.continued([]);
    for kept in ["The gist.", "first task", "second task", "Two is done.", "sleep 600"] {
        assert_has(&request.raw, kept);
    }
    assert_lacks(&request.raw, "Looking.");
    assert_eq!(codex.turn_endings(), ["completed", "completed", "aborted", "completed"]);

    codex.run(&["fork", &rig.session_id(), "forked task"], &[&[Say::Text("The fork is done.")]]);
    let request = codex.continued([]);
    for kept in ["The gist.", "Two is done.", "The fork is done."] {
        assert_has(&request.raw, kept);
    }
}
