//! The steps and the props that these tests share.

use std::time::{Duration, Instant};

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::harness::{Reply, Rig, Tui};

pub const EMPTY_DRAFT: &str = "Ask anything";
/// A command that prints, and then runs until it is stopped.
pub const ENDLESS: &str = "echo step $((1+1)); sleep 600";
/// The settings under which the work ends with the terminal.
pub const ONE_PROCESS: &str = "host: {enabled: false}";

impl Rig {
    /// The interface at 80 by 24, ready for keys.
    #[track_caller]
    pub fn open(&self) -> Tui {
        self.open_at(80, 24)
    }

    #[track_caller]
    pub fn open_at(&self, columns: u16, rows: u16) -> Tui {
        let mut tui = self.tui(&[], columns, rows);
        tui.idle();
        tui
    }

    /// The model gives these answers in turn.
    pub fn saying<const N: usize>(answers: [&str; N]) -> Self {
        Self::new(answers.map(Reply::text))
    }

    pub fn saved_settings(&self) -> String {
        self.read(self.home.join("settings.yaml"))
    }

    /// What the user has said, as the request at `index` has it.
    #[track_caller]
    pub fn prompts(&self, index: usize) -> Vec<String> {
        let sent = self.model.request(index).contents("user");
        let typed = |event: Value| {
            let text = event["content"][0]["text"].as_str()?.to_owned();
            (event["source"]["kind"] == "user").then_some(text)
        };
        let logs = self.log_paths().into_iter().map(|path| self.read(path)).collect::<String>();
        let events = logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let typed: Vec<_> = events.filter_map(|event| typed(event["data"].clone())).collect();
        sent.into_iter().filter(|text| typed.contains(text)).collect()
    }
}

impl Tui {
    /// Waits for `text` in view. What has scrolled away does not count.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.wait_until(&format!("{text:?} in view"), |tui| tui.screen().contains(text))
    }

    /// Waits until no turn runs and no dialog is open.
    #[track_caller]
    pub fn idle(&mut self) -> &mut Self {
        self.shows("enter send")
    }

    /// Sends `prompt`, and waits for the end of the turn that says `answer`.
    #[track_caller]
    pub fn turn(&mut self, prompt: &str, answer: &str) -> &mut Self {
        self.keys(prompt).keys("<enter>").wait_for(answer).idle()
    }

    /// Waits until a dialog that opened by itself has the keys.
    #[track_caller]
    pub fn asks(&mut self, text: &str) -> &mut Self {
        self.shows(text).shows("enter ").shows("▸")
    }

    /// Waits until the composer holds exactly `text`.
    #[track_caller]
    pub fn drafts(&mut self, text: &str) -> &mut Self {
        let rows = format!("─\n› {}\n─", text.replace('\n', "\n  "));
        self.shows(&rows)
    }

    /// Takes in output for at least `time`, for when it is the passing of time that is tested.
    pub fn watch(&mut self, time: Duration) -> &mut Self {
        let start = Instant::now();
        self.wait_until("time to pass", |_| start.elapsed() > time)
    }

    #[track_caller]
    pub fn quit(&mut self) {
        assert_eq!(self.keys("<ctrl+d>").finish(), Some(0), "{}", self.text());
    }

    /// Declines the offer to detach.
    #[track_caller]
    pub fn quit_though_busy(&mut self) {
        self.keys("<ctrl+d>").shows("Still busy with");
        assert_eq!(self.keys("<down><enter>").finish(), Some(0), "{}", self.text());
    }

    /// Once `cue` is in view, compares the terminal with the snapshot called `name`. The scrollback
    /// is part of it, since how far the screen has scrolled depends on which frames were skipped.
    #[track_caller]
    pub fn looks_like(&mut self, name: &str, cue: &str) -> &mut Self {
        /// The cue may come a frame before the rest.
        const GRACE: Duration = Duration::from_secs(5);
        let path = format!("{}/tests/e2e/tui/snapshots/{name}.snap", env!("CARGO_MANIFEST_DIR"));
        let stored = std::fs::read_to_string(path).unwrap_or_default();
        let stored = stored.splitn(3, "---\n").nth(2).map(str::trim);
        let start = (self.shows(cue), Instant::now()).1;
        self.wait_until("the screen to settle", |tui| {
            stored.is_none_or(|it| it == mask(&tui.text()).trim()) || start.elapsed() > GRACE
        });
        let mut settings = insta::Settings::clone_current();
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(name, mask(&self.text())));
        self
    }
}

/// Hides what differs from run to run or from machine to machine, whatever its length.
fn mask(screen: &str) -> String {
    const MASKS: [(&str, &str); 11] = [
        // The row that ends a turn.
        (r"(?m)^(  |Took: )\d+s( [·-] |$)", "${1}[time]${2}"),
        // A call shows its time only if it was slow.
        (r"(?m)( {2,}|, )\d[\d.]*s$", ""),
        (r"(?m) \d+s$", " [time]"),
        (r"dsh \d+\.\d+\.\d+", "dsh [version]"),
        (r"(session-)?[0-9a-f]{8}-[0-9a-f-]{27}", "[id]"),
        (r"( \S*…)?,? +(current . )?\d+ tools?.* tok", "  ${2}[cost]"),
        (r"127.0.0.1:\d+", "[server]"),
        (r" +\d+ active.*", "  [count]"),
        (r"(?m) {2,}\d+ of \d+$", "  [place]"),
        (r"(?m) +lines 1-(\d+) of \d+$", "  lines 1-$1 of [all]"),
        (r"(?s)Enforced by .*?\n─", "[what this kernel enforces]\n─"),
    ];
    // A summary moves over to make room for the time.
    let timed = Regex::new(r"(?m)^(  [●✗*x] .*  )(\S+(?: \S+)*)(  \d[\d.]*s)$").unwrap();
    let realign = |it: &Captures| format!("{}{}{}", &it[1], " ".repeat(it[3].len()), &it[2]);
    let screen = timed.replace_all(screen.trim_start_matches('\n'), realign).into_owned();
    MASKS.iter().fold(screen, |screen, (pattern, with)| {
        Regex::new(pattern).unwrap().replace_all(&screen, *with).into_owned()
    })
}

/// A command that needs the user's approval.
pub fn escalated(command: &str) -> Reply {
    let why = "It writes beside the workspace";
    let wider = "danger-full-access";
    Reply::call(
        "bash",
        json!({"command": command, "sandbox_permissions": wider, "justification": why}),
    )
}

pub fn asking(questions: Value) -> Reply {
    Reply::call("ask_user_question", json!({"questions": questions}))
}

/// One of each kind: a single choice, several, and a free answer.
pub fn three_questions() -> Reply {
    asking(json!([
        {"id": "store", "header": "Storage", "question": "Stored how?", "options": [
            {"label": "SQLite", "description": "one file"},
            {"label": "Postgres", "description": "a server"},
        ]},
        {"id": "os", "question": "Runs on?", "multi_select": true, "options": [
            {"label": "Linux"}, {"label": "macOS"}, {"label": "BSD"},
        ]},
        {"id": "name", "question": "Named?"},
    ]))
}

/// `line 001` to `line N`, a paragraph each.
pub fn numbered(lines: std::ops::RangeInclusive<usize>) -> String {
    lines.map(|number| format!("line {number:03}\n\n")).collect()
}
