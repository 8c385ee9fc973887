//! AGENTS.md and its kin.

use serde_json::json;

use crate::harness::{Reply, Rig, Running, assert_has, assert_lacks};

#[test]
fn files_load_from_the_home_and_then_from_the_repositorys_root_down() {
    let rig = Rig::calling([]);
    rig.home_file("AGENTS.md", "rule-home")
        .file("../AGENTS.md", "rule-outside")
        .file(".git/HEAD", "");
    rig.file("AGENTS.md", "rule-root").file("sub/CLAUDE.md", "rule-sub");
    rig.file("sub/AGENTS.local.md", "rule-local").file("sub/deeper/AGENTS.md", "rule-deeper");
    rig.run(&["run", "--cwd", "sub", "go"]).succeeded();
    let sent = rig.model.last().contents("user").concat();
    let rules: Vec<_> = sent.lines().filter(|line| line.starts_with("rule-")).collect();
    assert_eq!(rules, ["rule-home", "rule-root", "rule-sub", "rule-local"]);
}

#[test]
fn twins_load_once_however_they_were_saved_and_again_only_when_changed() {
    let rig = Rig::new(vec![Reply::text("Done."); 3]);
    rig.file("AGENTS.md", "# Rules\n\nuse-rivers\n")
        .file("CLAUDE.md", "\u{feff}# Rules\r\n\r\nuse-rivers \r\n\r\n");
    std::os::unix::fs::symlink("AGENTS.md", rig.workspace.join("AGENTS.local.md")).unwrap();
    rig.run(&["run", "go"]).succeeded();
    rig.run(&["run", "-c", "again"]).succeeded();
    assert_eq!(rig.model.last().raw.matches("use-rivers").count(), 1);

    rig.file("CLAUDE.md", "use-lakes").run(&["run", "-c", "again"]).succeeded();
    assert_has(&rig.model.last().raw, "use-lakes");
}

#[test]
fn odd_files_are_passed_over_or_named_and_never_stop_the_run() {
    let rig = Rig::calling([]);
    rig.settings("agent-instructions: {maxBytes: 20}")
        .home_file("AGENTS.md", "the broadest goes first");
    rig.file("AGENTS.md/is-a-folder", "").file("CLAUDE.md", b"\xff\xfeh\0i\0");
    rig.file("AGENTS.local.md", b"caf\xe9 rules");
    std::os::unix::fs::symlink("/dev/zero", rig.workspace.join("CLAUDE.local.md")).unwrap();
    let run = rig.run(&["run", "go"]).succeeded();
    assert_has(&run.stderr, "CLAUDE.md is not loaded: it is UTF-16 or binary; save it as UTF-8");
    assert_has(&run.stderr, "AGENTS.local.md is not UTF-8");
    assert_has(&run.stderr, ".dsh/AGENTS.md is left out");
    assert_has(&rig.model.last().raw, " rules");
    assert_lacks(&rig.model.last().raw, "broadest");
}

#[test]
fn each_kind_of_file_that_is_not_utf_8_is_named_with_its_line_and_the_cure() {
    let paths = [
        "AGENTS.md",
        "docs/imported.md",
        "web/CLAUDE.md",
        ".agents/skills/ship/SKILL.md",
        ".claude/commands/fix.md",
        ".claude/agents/critic.md",
    ];
    let gbk = &b"Rules\n\xb2\xbb\xd2\xaa\n"[..];
    let utf_16 = &b"\xff\xfeh\0i\0\r\0\n\0"[..];
    for (bytes, problem) in [
        (gbk, "is not UTF-8, so the model cannot read some of it, first on line 2"),
        (utf_16, "is not loaded: it is UTF-16 or binary"),
    ] {
        let rig = Rig::calling([Reply::call("read", json!({"file_path": "web/a.txt"}))]);
        rig.file("web/a.txt", "a").file("CLAUDE.md", "Café rules: @docs/imported.md");
        for path in paths {
            rig.file(path, bytes);
        }
        let stderr = rig.run(&["run", "go"]).succeeded().stderr;
        for path in paths {
            assert_has(&stderr, &format!("{path} {problem}; save it as UTF-8"));
        }
        assert_eq!(stderr.matches("save it as UTF-8").count(), paths.len(), "{stderr}");
    }
}

#[test]
fn only_the_homes_file_may_link_outside_the_project() {
    let rig = Rig::calling([]);
    rig.file("../private", "Outside").file("../dotfile", "Personal").file("docs/rules", "Inside");
    for (target, link) in [
        ("../private", rig.workspace.join("AGENTS.md")),
        ("docs/rules", rig.workspace.join("CLAUDE.md")),
        ("../../dotfile", rig.home.join("AGENTS.md")),
    ] {
        std::os::unix::fs::symlink(target, link).unwrap();
    }
    assert_has(rig.run(&["run", "go"]).succeeded().stderr, "AGENTS.md is not loaded: it leads to");
    let sent = ["Outside", "Personal", "Inside"].map(|word| rig.model.last().raw.contains(word));
    assert_eq!(sent, [false, true, true]);
}

#[test]
fn a_project_imports_no_file_that_is_hidden_or_denied() {
    let rig = Rig::calling([]);
    rig.settings("approval-rules: {deny: [{path: denied.md}]}");
    rig.home_file("preferences.yaml", "sandbox: {hidden: [private]}");
    rig.file("AGENTS.md", "See @denied.md, @private/a.md and @open.md")
        .file("denied.md", "Denied")
        .file("private/a.md", "Concealed")
        .file("open.md", "Shared");
    let stderr = rig.run(&["run", "go"]).succeeded().stderr;
    assert_has(&stderr, "denied.md is not imported: a rule denies reading it");
    assert_has(&stderr, "a.md is not imported: the sandbox hides it");
    let sent = ["Denied", "Concealed", "Shared"].map(|word| rig.model.last().raw.contains(word));
    assert_eq!(sent, [false, false, true]);
}

#[test]
fn an_instruction_file_links_to_nothing_hidden_or_private() {
    for (target, why) in [
        ("private/a.md", "the sandbox hides it"),
        (".env.notes", "may hold secrets"),
        (".git/description", "may hold secrets"),
    ] {
        let rig = Rig::calling([]);
        rig.home_file("preferences.yaml", "sandbox: {hidden: [private]}");
        rig.file(target, "Concealed").file("docs/open.md", "Shared");
        std::os::unix::fs::symlink(target, rig.workspace.join("AGENTS.md")).unwrap();
        std::os::unix::fs::symlink("docs/open.md", rig.workspace.join("CLAUDE.md")).unwrap();
        assert_has(&rig.run(&["run", "go"]).succeeded().stderr, why);
        let sent = ["Concealed", "Shared"].map(|word| rig.model.last().raw.contains(word));
        assert_eq!(sent, [false, true], "{target}");
    }
}

#[test]
fn an_override_takes_the_place_of_the_agents_md_beside_it_unless_it_is_empty() {
    let rig = Rig::calling([Reply::call("read", json!({"file_path": "web/a.txt"}))]);
    rig.home_file("../.codex/AGENTS.md", "rule-old-home")
        .home_file("../.codex/AGENTS.override.md", "rule-home")
        .file("AGENTS.md", "rule-old-top")
        .file("AGENTS.override.md", "rule-top")
        .file("web/AGENTS.md", "rule-web")
        .file("web/AGENTS.override.md", "")
        .file("web/a.txt", "a")
        .results();
    assert_eq!(rules_sent(&rig, 1), ["rule-home", "rule-top", "rule-web"]);
}

#[test]
fn a_rule_with_paths_comes_once_with_the_first_file_that_it_is_for() {
    let paths = ["README.md", "lib/api/a.tsx", "lib/api/b.ts", "web/app/[id]/x.css", "go.mod"];
    let rig = Rig::calling(paths.map(|path| Reply::call("read", json!({ "file_path": path }))));
    for path in paths {
        rig.file(path, "x");
    }
    let rule = |paths: &str, text: &str| format!("---\npaths: {paths}\n---\n{text}\n");
    let saved_on_windows = rule("\n  - \"lib/**/*.{ts,tsx}\"", "rule-api\n\n@../../docs/more.md");
    rig.file(".claude/rules/team/always.md", "---\ndescription: unsent\n---\nrule-always")
        .file(".claude/rules/api.md", format!("\u{feff}{}", saved_on_windows.replace('\n', "\r\n")))
        .file(".claude/rules/never.md", rule("[docs/**]", "rule-never"))
        .file(".claude/rules/odd.md", rule("'a{'", "rule-odd"))
        .file("docs/more.md", "rule-imported")
        .file("web/.claude/rules/css.md", rule("./app/**", "rule-css"))
        .home_file("../.claude/rules/go.md", rule("*.go, go.mod", "rule-go"));
    assert_has(rig.run(&["run", "go"]).succeeded().stderr, "odd.md is used for every file");
    let mut expected = vec!["rule-odd", "rule-always"];
    let added = [&[][..], &[], &["rule-api", "rule-imported"], &[], &["rule-css"], &["rule-go"]];
    for (index, added) in added.into_iter().enumerate() {
        expected.extend(added);
        assert_eq!(rules_sent(&rig, index), expected, "{index}");
    }
    assert_lacks(rig.model.last().raw, "unsent");
}

fn rules_sent(rig: &Rig, request: usize) -> Vec<String> {
    let told = rig.model.request(request).told();
    told.lines().filter(|line| line.starts_with("rule-")).map(str::to_owned).collect()
}

#[test]
fn a_projects_rules_do_not_push_out_the_users_instructions() {
    let rig = Rig::calling([]);
    rig.settings("agent-instructions: {maxBytes: 100}")
        .home_file("../.claude/CLAUDE.md", "never-push")
        .home_file("../.claude/rules/own.md", "own-rule")
        .file("CLAUDE.md", "main-file");
    for number in 1..=4 {
        rig.file(format!(".claude/rules/{number}.md"), format!("pack-{number} {}", "x".repeat(25)));
    }
    let run = rig.run(&["run", "go"]).succeeded();
    assert_eq!(run.stderr.matches("left out").count(), 1);
    assert_has(&run.stderr, "2 rules are left out");
    assert_has(&run.stderr, "rules/4.md");
    for kept in ["never-push", "own-rule", "main-file", "pack-2"] {
        assert_has(&rig.model.last().raw, kept);
    }
    assert_lacks(&rig.model.last().raw, "pack-3");
}

#[test]
fn a_stray_git_folder_or_one_of_dotfiles_does_not_widen_the_project() {
    for stray in [".git/", ".git", ".git/info/exclude", ".git/HEAD"] {
        let rig = Rig::calling([]);
        // The rig's root holds both the workspace and the home folder.
        let is_dotfiles = stray == ".git/HEAD";
        let rig = if is_dotfiles { rig } else { rig.with_env("HOME", "/nonexistent") };
        if stray.ends_with('/') {
            std::fs::create_dir(rig.root.join(stray)).unwrap();
        } else {
            rig.file(rig.root.join(stray), "");
        }
        rig.file("../notes.txt", "Concealed").file("AGENTS.md", "Shared. See @../notes.txt");
        let mut command = rig.command(&["run", "go"]);
        command.env("DSH_HOME", &rig.home);
        assert_has(Running::start(command).finish().succeeded().stderr, "outside the project");
        let sent = ["Concealed", "Shared"].map(|word| rig.model.last().raw.contains(word));
        assert_eq!(sent, [false, true], "{stray}");
    }
}
