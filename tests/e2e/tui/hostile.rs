//! Text from outside never reaches the terminal as a control sequence.

use serde_json::json;

use super::driver::{asking, escalated};
use crate::harness::{Reply, Rig, Tui};

/// Each sets a mode, the title or the clipboard, wipes the scrollback, or reorders text.
const CONTROLS: [&str; 7] = [
    "\x1b[?1004h",
    "\x1b]2;owned\x07",
    "\x1b]52;c;eA==\x07",
    "\x1b[3J",
    "\x1bP+q\x1b\\",
    "\u{9b}",
    "\u{202e}",
];

/// `label`, which must come to show, and then all of the controls.
fn bad(label: &str) -> String {
    format!("{label} {} z", CONTROLS.concat())
}

/// Runs `steps` in each layout, and then opens the pager on what they left.
fn check(rig: impl Fn() -> Rig, steps: impl Fn(&mut Tui)) {
    for layout in ["{}", "{fullscreen: true}", "{plain: true}"] {
        let rig = rig();
        let quiet = format!("\ntui: {layout}\ntui-notify: {{bell: false}}");
        let mut tui =
            rig.home_file("settings.yaml", rig.saved_settings() + &quiet).open_at(160, 50);
        steps(&mut tui);
        tui.keys("<ctrl+o>").shows("/ search").keys("q<ctrl+u>").quit();
        let raw = tui.raw();
        assert_eq!(CONTROLS.iter().find(|it| raw.contains(**it)), None, "{layout}: {raw:?}");
        assert_eq!((tui.signals().bells, tui.signals().clipboard), (0, None), "{layout}");
    }
}

#[test]
fn from_the_model() {
    let text = bad("x");
    let answer = format!(
        "# {text}\n\n`{text}` [{text}](<{text}>) &#27;[3J &#x9b; &#x202e;\n\n```{text}\n{text}\n```\n\n\
        |{text}|\n|-|\n|{text}|\n\nDone."
    );
    let reply = Reply::stream().thinks(&text).says(&answer).finish("stop");
    check(
        || Rig::new([Reply::call(&bad("tool"), json!({})), reply.clone()]),
        |tui| {
            tui.keys("go<enter>")
                .wait_for("Done.")
                .keys("<ctrl+x>y")
                .shows("newest first")
                .keys("<esc>");
        },
    );
}

#[test]
fn from_tools_and_files() {
    let name = bad("file");
    let rig = || {
        let rig = Rig::calling([
            Reply::bash(&format!("cat file*; exit 1 # {}", bad("title"))),
            Reply::call("read", json!({"file_path": name})),
            Reply::call("write", json!({"file_path": name, "content": bad("new")})),
            Reply::call("grep", json!({"pattern": "new"})),
            Reply::call(
                "todo_write",
                json!({"todos": [{"content": name, "status": "in_progress"}]}),
            ),
        ]);
        rig.file(&name, bad("old")).file("filed", "");
        rig
    };
    check(rig, |tui| {
        tui.keys("go<enter>").wait_for("Done.").keys("!ls; cat file*<enter>").shows("filed");
        tui.keys("@fil").shows("tab complete").keys("<tab> ");
    });
}

#[test]
fn from_a_paste_in_the_draft_the_history_and_the_session_list() {
    check(
        || Rig::calling([]),
        |tui| {
            tui.paste(&bad("pasted")).shows("pasted").keys("<enter>").wait_for("Done.");
            tui.keys("<ctrl+r>")
                .shows("Earlier prompts")
                .paste(&bad("query"))
                .shows("query")
                .keys("<esc>");
        },
    );
}

#[test]
fn from_a_prompt_in_an_old_session_and_the_name_of_the_folder() {
    let rig = || {
        let mut rig = Rig::saying([&bad("answer")]);
        rig.workspace = rig.file(bad("folder") + "/file", "").workspace.join(bad("folder"));
        rig.run(&["run", &bad("prompt")]).succeeded();
        rig
    };
    check(rig, |tui| {
        tui.keys("<f5>").shows("just now").keys("<enter>").shows("Resumed");
    });
}

#[test]
fn from_the_names_of_presets_models_and_themes() {
    let rig = || {
        let (rig, quoted) = (Rig::new([]), |label| {
            format!("{:?}", bad(label))
                .replace("u{1b}", "e")
                .replace("u{7}", "a")
                .replace("u{9b}", "x9b")
                .replace("u{202e}", "u202e")
        });
        let about = format!("name: {}\ndescription: {}", quoted("Odd"), quoted("about"));
        rig.home_file(".agent-presets/odd/preset.yml", about);
        rig.home_file(".agent-presets/odd/agent.cordis.yml", "[]");
        rig.home_file(&format!("themes/{}.yaml", bad("a-theme")), bad("broken"));
        rig.home_file(
            "settings.yaml",
            rig.saved_settings().replace("mock-1", &quoted("odd-model")),
        );
        rig
    };
    check(rig, |tui| {
        tui.keys("<f2>").shows("about").keys("5").shows("Mode: Odd");
        tui.keys("<f4>").shows("mock/odd-model").keys("<enter>").shows("Model: mock/odd-model");
        tui.keys("/theme<enter>").shows("nord").keys("a-theme").shows("broken");
        tui.keys("<esc><f6>default-model.model").shows("agent-default-model.model").keys("<enter>");
        tui.shows("enter done").keys("<esc><esc>");
    });
}

#[test]
fn from_a_servers_errors() {
    let error = |status, label| Reply::status(status, json!({"error": {"message": bad(label)}}));
    check(
        || Rig::new([error(500, "busy"), error(400, "refused")]),
        |tui| {
            tui.keys("go<enter>").wait_for("busy").wait_for("refused");
        },
    );
}

#[test]
fn from_a_question_and_an_approval() {
    let options = [json!({"label": bad("label"), "description": bad("detail")})];
    let question = json!([
        {"id": "a", "header": bad("header"), "question": bad("first"), "options": options},
        {"id": "b", "header": bad("header"), "question": bad("second")},
    ]);
    check(
        || Rig::calling([asking(question.clone()), escalated(&bad(": command"))]),
        |tui| {
            tui.keys("go<enter>")
                .shows("enter choose")
                .keys("1")
                .shows("enter done")
                .keys("<enter>");
            tui.shows(r"command \x1b[?1004h").shows("Allow once").wait_until("the keys", |tui| {
                tui.screen().rsplit("Allow once").next().unwrap().contains("enter choose")
            });
            tui.keys("<esc>").wait_for("Done.");
        },
    );
}
