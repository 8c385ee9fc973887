//! What the conversation shows of a turn.

use alacritty_terminal::vte::ansi::Color;
use alacritty_terminal::vte::ansi::NamedColor;
use serde_json::json;

use crate::harness::{Gate, Reply, Rig, Tui, assert_has, assert_lacks};

const NO_TINT: Color = Color::Named(NamedColor::Background);

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

/// The rows after the prompt `go`, up to the composer.
fn turn_rows(tui: &Tui) -> Vec<String> {
    let text = tui.text();
    let rows = text.lines().skip_while(|row| *row != "› go").skip(1);
    rows.take_while(|row| !row.starts_with('─')).map(str::to_owned).collect()
}

#[test]
fn a_command_is_shown_whole_at_any_width_with_nothing_hidden() {
    let command = format!("echo {} >/dev/null && rm -rf build\ntrue \r# end", "x".repeat(120));
    for columns in [40, 80, 180] {
        let rig = Rig::calling([Reply::bash(&command)]);
        let mut tui = rig.open_at(columns, 30);
        tui.turn("go", "Done.");
        let shown = turn_rows(&tui).concat().replace(' ', "");
        assert_has(shown, &command.replace([' ', '\n'], "").replace('\r', "\\r"));
        assert_eq!(tui.text().contains(command.lines().next().unwrap()), columns == 180);
    }
}

#[test]
fn a_card_names_what_its_command_changed_and_the_turn_ends_with_the_net_change() {
    let rig = Rig::calling([
        edit("a.txt", "one", "two"),
        Reply::bash("echo three >a.txt; echo new >b.txt; rm c.txt"),
        Reply::bash("cat a.txt"),
    ]);
    rig.file("a.txt", "one\n").file("c.txt", "old\n");
    let mut tui = rig.open();
    tui.turn("go", "Done.");
    let changed =
        "\n      changed 3 files  a.txt +1 -1 · b.txt +1 -0 · c.txt deleted\n  ● bash  cat";
    let total = "s · 3 files +2 -2 · /diff";
    assert_has(tui.text(), changed);
    assert_has(tui.text(), total);
    assert_eq!(tui.text().matches("changed").count(), 1);
    tui.quit();
    let mut resumed = rig.tui(&["-c"], 80, 24);
    resumed.wait_for(changed).wait_for(total);
}

#[test]
fn calls_of_one_step_share_the_list_and_an_edit_is_not_in_it() {
    let step = Reply::stream()
        .calls("bash", json!({"command": "for n in $(seq 40); do echo $n >file$n; done"}))
        .calls("bash", json!({"command": "true"}))
        .calls("write", json!({"file_path": "a.txt", "content": "a\n"}));
    let rig = Rig::calling([step.finish("tool_calls")]);
    let mut tui = rig.open();
    tui.turn("go", "Done.");
    assert_has(tui.text(), "these 2 calls changed 40 files  file1 +1 -0");
    assert_has(tui.text(), " more\n  ● write");
    assert_has(tui.text(), "41 files +41 -0");
}

#[test]
fn an_interrupted_command_still_names_its_files() {
    let rig = Rig::new([Reply::bash("echo a >a.txt; echo step $((1+1)); sleep 600")]);
    let mut tui = rig.open();
    tui.keys("go<enter>").shows("step 2").keys("<esc>");
    tui.shows("changed 1 file  a.txt +1 -0\n\n  ! interrupted").shows("1 file +1 -0 · /diff");
}

#[test]
fn without_checkpoints_the_turn_counts_its_edits() {
    let rig = Rig::calling([edit("a.txt", "one", "two"), Reply::bash("true")]);
    rig.file("a.txt", "one\n").settings("changes: {every: never}");
    rig.open().turn("go", "Done.").shows("1 file +1 -1 · /diff");
}

#[test]
fn reads_and_searches_are_one_row_but_a_failure_has_its_own() {
    let thinking =
        Reply::stream().thinks("Now b.").calls("read", json!({"file_path": "src/b.txt"}));
    let rig = Rig::calling([
        read("a.txt"),
        Reply::call("grep", json!({"pattern": "needle"})),
        thinking.finish("tool_calls"),
        read("a.txt"),
        read("missing.txt"),
    ]);
    rig.file("a.txt", "a\n").file("src/b.txt", "b\n");
    let mut tui = rig.open();
    tui.turn("go", "Done.");
    let rows = turn_rows(&tui);
    assert_eq!(rows[1], "  ● Looked at 2 files, 1 search  a.txt, b.txt, \"needle\"");
    assert_has(&rows[2], "✗ read  missing.txt");
}

#[test]
fn a_rename_in_six_files_takes_under_thirty_rows() {
    let names = ["a", "b", "c", "d", "e", "f"].map(|name| format!("{name}.py"));
    let reads = names.iter().map(|name| read(name));
    let edits = names.iter().map(|name| edit(name, "make_step", "advance"));
    let rig = Rig::calling(reads.chain(edits).chain([Reply::bash("echo passed")]));
    for name in &names {
        rig.file(name, "a = 1\nb = 2\nc = 3\nmake_step()\nd = 4\ne = 5\nf = 6\n");
    }
    let mut tui = rig.open();
    tui.turn("go", "Done.");
    assert_eq!(tui.text().matches("4 +advance()").count(), 6);
    assert!(turn_rows(&tui).len() < 30, "{}", tui.text());
}

#[test]
fn the_band_and_the_tints_reach_the_edge_and_degrade() {
    let backgrounds = |settings: &str, colours: &str| {
        let rig = Rig::calling([edit("a.py", "one", "two")]).with_env("COLORFGBG", colours);
        rig.file("a.py", "x = one + 1\n").settings(settings);
        let mut tui = rig.open();
        tui.turn("go", "Done.");
        assert_lacks(tui.raw(), &format!("+ 1{}", " ".repeat(10)));
        ["› go", "-x = one", "+x = two"].map(|text| {
            let last_cell = tui.cells().nth(tui.find(text).1 * 80 + 79).unwrap();
            assert_eq!(last_cell.bg, tui.cell(text).bg);
            last_cell.bg
        })
    };
    assert_eq!(backgrounds("tui: {colors: ansi256}", ""), [237, 52, 22].map(Color::Indexed));
    assert_eq!(backgrounds("tui: {colors: ansi256}", "0;15"), [254, 224, 194].map(Color::Indexed));
    assert_eq!(backgrounds("tui: {colors: ansi16}", ""), [NO_TINT; 3]);
    assert_eq!(backgrounds("tui: {colors: none}", ""), [NO_TINT; 3]);
}

#[test]
fn a_long_write_counts_all_of_its_hidden_lines_and_links_from_the_working_directory() {
    let content = "a line of the file\n".repeat(3000);
    let rig = Rig::calling([
        Reply::call("working_directory", json!({"cd": "src"})),
        Reply::call("write", json!({"file_path": "long.txt", "content": content})),
        read("a.txt"),
    ]);
    let mut tui = rig.file("src/a.txt", "").open_at(80, 60);
    tui.turn("go", "Done.").shows("2970 more lines");
    let link = tui.cell("a.txt").hyperlink().map(|link| link.uri().to_owned());
    assert_eq!(link, Some(format!("file://{}/src/a.txt", rig.workspace.display())));
}

#[test]
fn paths_and_addresses_are_links_only_where_the_terminal_has_them() {
    // The emulator says that it is Alacritty, unless this variable says that it is a real xterm.
    for xterm_version in ["", "XTerm(390)"] {
        let answer = Reply::text("See `src/b.rs:7` and (https://example.test/a_b). The end.");
        let rig = Rig::new([read("a b.txt"), edit("a b.txt", "a", "b"), answer])
            .with_env("XTERM_VERSION", xterm_version);
        rig.file("a b.txt", "a\n");
        let mut tui = rig.open();
        tui.turn("go", "The end.");
        if !xterm_version.is_empty() {
            assert_lacks(tui.raw(), "\x1b]8;");
            continue;
        }
        let link = |text| tui.cell(text).hyperlink().map(|link| link.uri().to_owned());
        let folder = rig.root.join("work");
        assert_eq!(link("a b.txt"), Some(format!("file://{}/a%20b.txt", folder.display())));
        assert_eq!(link("src/b.rs"), Some(format!("file://{}/src/b.rs", folder.display())));
        assert_eq!(link("https://").as_deref(), Some("https://example.test/a_b"));
        assert_eq!(link("). The end"), None);
    }
}

#[test]
fn a_file_shows_its_path_and_size_while_it_is_written() {
    let start = format!(r#"{{"file_path": "src/big.rs", "content": "{}"#, "x".repeat(12_300));
    let rig = Rig::new([Reply::stream().calls_raw("one", "write", &start).stalls()]);
    rig.open().keys("go<enter>").shows("write  src/big.rs · 12.3 kB so far");
}

#[test]
fn retries_share_a_line_and_enter_tries_a_failed_turn_again() {
    let gate = Gate::default();
    let busy = || Reply::status(429, "{}").header("retry-after", "0");
    let answer = Reply::stream().waits(&gate).says("At last.").finish("stop");
    let rig = Rig::new([busy(), busy(), busy(), answer]);
    let mut tui = rig.open_at(120, 24);
    tui.keys("go<enter>").shows("enter to try again");
    assert_eq!(tui.text().matches("(retry ").count(), 1);
    assert_has(tui.text(), "(retry 2 of 2)");
    tui.keys("<enter><enter>").wait_until_gone("to try again");
    gate.open();
    tui.wait_for("At last.").idle().quit();
    assert_eq!(rig.prompts(3), ["go"]);
    assert_eq!(rig.logged("turn/start").len(), 2);
}

#[test]
fn an_approved_plan_is_rendered_whole() {
    let steps: String = (1..=40).map(|number| format!("- Change `file{number}.py`\n")).collect();
    let arguments = json!({"plan": format!("# Plan\n\n## Steps\n\n{steps}")});
    let exit = Reply::call("tool", json!({"name": "exit_plan_mode", "arguments": arguments}));
    let rig = Rig::calling([exit]);
    let mut tui = rig.open();
    tui.keys("/plan go<enter>").asks("Approve").keys("1").wait_for("Done.").idle();
    assert_has(tui.text(), "│  Steps\n");
    assert_has(tui.text(), "│  • Change file40.py\n");
}

#[test]
fn a_rewind_says_what_it_did_and_nothing_of_resuming() {
    let rig = Rig::saying(["One.", "Two."]);
    let mut tui = rig.open();
    tui.turn("first", "One.").turn("second", "Two.").keys("/rewind<enter>").shows("Rewind to");
    tui.keys("<enter>").shows("Chat only").keys("<enter>").wait_for("Rewound the chat");
    assert_lacks(tui.text(), "Resumed");
}
