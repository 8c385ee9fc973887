//! Skills, Markdown commands, and instruction files that lie deeper or are imported.

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn skill(name: &str, more: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n{more}---\n{body}\n")
}

#[test]
fn a_skill_is_listed_by_name_and_loaded_on_demand() {
    let load = |name| Reply::call("tool", json!({"name": "skill", "arguments": {"name": name}}));
    let rig = Rig::calling(["deploy", "notes", "secret", "deplyo"].map(load));
    rig.file(
        ".claude/skills/deploy/SKILL.md",
        format!("\u{feff}{}", skill("deploy", "", "Run ./ship").replace('\n', "\r\n")),
    )
    .home_file("skills/deploy/SKILL.md", skill("deploy", "", "The project's wins"))
    .home_file("../.agents/skills/notes.md", skill("notes", "", "Take notes"))
    .file(
        ".dsh/skills/secret/SKILL.md",
        skill("secret", "disable-model-invocation: true\n", "Hush"),
    );
    let results = rig.results();
    let first = rig.model.request(0).told();
    assert_has(&first, "\n- deploy: About deploy\n- notes: About notes");
    assert_lacks(&first, "secret");
    assert_lacks(first, "./ship");
    assert_eq!(
        results[0],
        format!(
            "(The files of this skill are in {}/.claude/skills/deploy)\n\nRun ./ship",
            rig.workspace.display()
        )
    );
    assert_eq!(results[1], "Take notes");
    assert_has(&results[2], "there is no skill `secret`");
    assert_has(&results[3], "deploy");
}

#[test]
fn skills_beyond_the_budget_are_counted_and_can_be_found_and_loaded() {
    let call = |arguments| Reply::call("tool", json!({"name": "skill", "arguments": arguments}));
    let rig = Rig::calling([json!({"query": "Topic499"}), json!({"name": "s499"})].map(call));
    rig.settings("      defaultContextWindow: 32768");
    for number in 0..500 {
        let about = format!("Use this for topic{number} when the work must be careful. ").repeat(5);
        let text = format!("---\ndescription: {about}\n---\nBody {number}");
        rig.home_file(&format!("skills/s{number:03}/SKILL.md"), text);
    }
    rig.file(".agents/skills/zebra.md", skill("zebra", "", "Stripes"));
    let stderr = rig.run(&["run", "go"]).succeeded().stderr;
    assert_has(&stderr, "the list of 501 skills passes");
    assert_has(&stderr, "tool-skill.maxListBytes");

    let told = rig.model.request(0).told();
    assert!(told.len() < 4000, "{} bytes", told.len());
    assert_has(&told, "- zebra: About zebra");
    assert_has(&told, &format!("{} more are not listed", 501 - told.matches("\n- ").count()));
    let results = rig.model.last().tool_results();
    assert_eq!(results[0].matches("\n- ").count(), 1);
    assert_has(&results[0], "- s499: Use this for topic499");
    assert_has(&results[1], "Body 499");
}

#[test]
fn descriptions_are_shortened_before_any_skill_is_left_out() {
    let rig = Rig::calling([]);
    rig.settings("tool-skill: {maxListBytes: 400}");
    for name in ["a", "b"] {
        rig.file(format!(".agents/skills/{name}.md"), "x".repeat(450));
    }
    assert_has(rig.run(&["run", "go"]).succeeded().stderr, "cut to 160 characters");
    let about = "x".repeat(160);
    assert_has(rig.model.last().told(), &format!("\n- a: {about}\n- b: {about}\n"));
}

#[test]
fn skills_and_markdown_files_are_commands_on_the_screen_and_off_it() {
    let rig = Rig::saying(["One.", "Two.", "Three.", "Four."]);
    rig.file(".claude/commands/git/fix.md", "---\ndescription: Fix: an issue\nargument-hint: [id] [why]\n---\nFix $1 (all: $ARGUMENTS) after !`touch ran`")
        .file(".claude/skills/deploy/SKILL.md", skill("deploy", "", "Run ./ship"));
    rig.run(&["run", "/git:fix 12 soon"]).succeeded();
    assert_has(rig.model.last().told(), "Fix 12 (all: 12 soon)");
    assert!(!rig.workspace.join("ran").exists());
    rig.run(&["run", "/etc is a folder"]).succeeded();

    let mut tui = rig.open();
    tui.keys("/git")
        .shows("/git:fix [id] [why]")
        .shows("Fix: an issue")
        .keys("<esc><ctrl+c>")
        .idle();
    tui.turn("/deploy now", "Three.").shows("› /deploy now");
    assert_has(rig.model.last().told(), "Run ./ship");
    tui.turn("/init", "Four.");
    assert_has(rig.model.last().told(), "Write AGENTS.md");
}

#[test]
fn a_skill_that_links_out_of_the_project_is_named_and_not_sent() {
    let rig = Rig::calling([]);
    rig.home_file("../private.md", "my diary").file(".claude/skills/keep", "");
    std::os::unix::fs::symlink(
        rig.home.join("../private.md"),
        rig.workspace.join(".claude/skills/x.md"),
    )
    .unwrap();
    assert_has(rig.run(&["run", "go"]).succeeded().stderr, "outside the project");
    assert_lacks(rig.model.last().raw, "diary");
}

#[test]
fn imports_are_followed_within_the_project_and_a_circle_ends() {
    let rig = Rig::calling([]);
    rig.file(
        "CLAUDE.md",
        "See @docs/style_guide.md, `@docs/code.md`, @.env, @~/private.md and me@docs/code.md.",
    )
    .file("docs/style_guide.md", "Tabs. @../CLAUDE.md @more.md")
    .file("docs/more.md", "No trailing spaces.")
    .file("docs/code.md", "unwanted")
    .file(".env", "A=unwanted")
    .home_file("../private.md", "unwanted")
    .home_file("../.claude/CLAUDE.md", "Mine: @~/habits.md")
    .home_file("../habits.md", "Be brief.");
    rig.run(&["run", "go"]).succeeded();
    let told = rig.model.last().told();
    assert_eq!(
        ["Tabs.", "No trailing", "Be brief.", "unwanted"].map(|it| told.matches(it).count()),
        [1, 1, 1, 0],
        "{told}"
    );
}

#[test]
fn the_folders_above_a_project_do_not_make_its_imports_private() {
    let rig = Rig::calling([]);
    rig.file(".envs/app/AGENTS.md", "@style.md @.env.local")
        .file(".envs/app/style.md", "Tabs.")
        .file(".envs/app/.env.local", "A=unwanted");
    rig.run(&["run", "--cwd", ".envs/app", "go"]).succeeded();
    assert_has(rig.model.last().told(), "Tabs.");
    assert_lacks(rig.model.last().raw, "unwanted");
}

#[test]
fn a_deeper_file_joins_once_when_its_folder_is_entered() {
    let read = |path| Reply::call("read", json!({ "file_path": path }));
    let rig = Rig::calling(["top.txt", "web/ui/a.txt", "web/ui/a.txt"].map(read));
    rig.file("top.txt", "a")
        .file("web/ui/a.txt", "a")
        .file("web/AGENTS.md", "Use pnpm.")
        .file("api/AGENTS.md", "Use uv.")
        .results();
    assert_eq!(
        [1, 2, 3].map(|at| rig.model.request(at).told().matches("Use pnpm.").count()),
        [0, 1, 1]
    );
    assert_lacks(rig.model.last().raw, "Use uv.");
}

#[test]
fn a_command_of_the_users_comes_before_a_synonym_for_one_of_ours() {
    let rig = Rig::calling([]);
    let mut tui = rig.file(".claude/commands/clear.md", "Empty the build folder").open();
    tui.turn("/clear", "Done.");
    assert_has(rig.model.last().told(), "Empty the build folder");
    assert_eq!(tui.keys("/exit<enter>").finish(), Some(0));
}

#[test]
fn skills_are_found_in_collections_and_in_the_folders_that_the_agent_works_in() {
    let read = |path| Reply::call("read", json!({ "file_path": path }));
    let load = Reply::call("skill", json!({"name": "deep"}));
    let rig = Rig::calling([read("node_modules/x/a.txt"), read("web/src/a.txt"), load]);
    for (path, name) in [
        ("../home/.agents/skills/pack/skills/one/SKILL.md", "one"),
        ("../home/.agents/skills/pack/docs/notes.md", "unlisted"),
        (".claude/skills/top/SKILL.md", "top"),
        ("app/.agents/skills/near/SKILL.md", "near"),
        ("app/web/.claude/skills/deep/SKILL.md", "deep"),
        ("app/node_modules/x/.claude/skills/theirs/SKILL.md", "unlisted"),
    ] {
        rig.file(path, skill(name, "", "The text"));
    }
    std::os::unix::fs::symlink("..", rig.root.join("home/.agents/skills/pack/circle")).unwrap();
    rig.file(".git/HEAD", "").file("app/web/src/a.txt", "").file("app/node_modules/x/a.txt", "");
    rig.run(&["run", "--cwd", "app", "go"]).succeeded();
    assert_has(
        rig.model.request(0).told(),
        "\n- near: About near\n- top: About top\n- one: About one",
    );
    assert_lacks(rig.model.request(1).told(), "About deep");
    assert_has(rig.model.request(2).told(), "About deep");
    assert_has(&rig.model.last().tool_results()[2], "The text");
    assert_lacks(rig.model.last().told(), "About unlisted");
}
