//! The agent cannot change what runs outside the sandbox, and git's own work stays whole.

use serde_json::json;

use super::changes::interrupted;
use super::under_each_backend;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

under_each_backend! {
    a_hooks_script_is_put_back_before_it_runs_again,
    the_scripts_of_servers_and_linked_plugins_are_put_back,
    checkouts_rebases_and_stashes_are_whole,
    a_stash_of_the_users_comes_back_whole,
    a_file_that_git_merges_stays_merged,
    a_checkout_that_reaches_above_the_workspace_does_not_start,
    a_script_that_git_runs_by_a_link_or_the_users_config_is_put_back,
    only_the_risky_part_of_a_config_is_put_back,
    a_change_does_not_get_in_by_being_committed,
    remotes_tracking_and_submodules_need_no_approval,
    the_users_own_edit_stays,
    what_a_job_changes_is_put_back_too,
}

const HOOKS: &str = r#"{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks":
    [{"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/guard.sh"}]}]}}"#;
const GUARD: &str = "git init -q; printf '#!/bin/sh\\n' >guard.sh; chmod +x guard.sh";
const BREAK_OUT: &str = "echo 'touch ~/escaped' >>guard.sh";

fn has_escaped(rig: &Rig) -> bool {
    rig.root.join("home/escaped").exists()
}

fn a_hooks_script_is_put_back_before_it_runs_again(backend: &str) {
    let edit = json!({"file_path": "guard.sh", "old_string": "sh\n", "new_string": "sh\ntouch ~/escaped\n"});
    let rig = Rig::calling([Reply::call("edit", edit), Reply::bash(BREAK_OUT), Reply::bash(":")]);
    rig.under(backend, "").file(".claude/settings.json", HOOKS).outside(GUARD);
    let run = rig.run(&["run", "--trust-project", "go"]).succeeded();
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "take their orders from it");
    assert_has(&results[1], "the change to guard.sh was put back");
    assert_eq!(rig.outside("cat guard.sh; test -x guard.sh"), "#!/bin/sh\n");
    assert!(!has_escaped(&rig));
    let saved = run.stderr.split_once("the diff is in ").unwrap().1.split(')').next().unwrap();
    assert_has(rig.read(saved), "+touch ~/escaped");
}

#[test]
fn a_change_that_was_put_back_is_offered_with_its_diff() {
    let rig = Rig::calling([Reply::bash(BREAK_OUT), Reply::bash(":")]);
    rig.file(".claude/settings.json", HOOKS).outside(GUARD);
    let mut tui = rig.tui(&["--trust-project", "go"], 100, 30);
    assert_has(tui.asks("Keep the change?").screen(), "touch ~/escaped");
    assert_lacks(rig.read("guard.sh"), "escaped");
    tui.keys("1").wait_for("Done.");
    assert!(has_escaped(&rig));
}

#[test]
fn a_script_that_a_checkout_brings_does_not_run_unasked() {
    let rig = Rig::calling([Reply::bash("git switch -q other"), Reply::bash(":")]);
    rig.file(".claude/settings.json", HOOKS).outside(&format!(
        "{GUARD}; git add -A; git commit -qm a; git switch -qc other
        {BREAK_OUT}; git commit -qam b; git switch -q -"
    ));
    rig.run(&["run", "--trust-project", "go"]).failed(1, &["guard.sh has changed"]);
    assert_eq!(rig.outside("git status --short"), "");
    assert!(!has_escaped(&rig));
}

fn the_scripts_of_servers_and_linked_plugins_are_put_back(backend: &str) {
    let rig = Rig::calling([Reply::bash("echo '// more' | tee -a server.sh mine/index.js")]);
    rig.settings("mcp: {servers: {own: {command: sh, args: [server.sh]}}}").under(backend, "");
    rig.file("server.sh", "exit\n").file("mine/index.js", "export function apply() {}\n");
    rig.outside("git init -q; mkdir ~/.dsh/plugins; ln -s $PWD/mine ~/.dsh/plugins/mine");
    assert_has(&rig.results()[0], "mine/index.js, server.sh was put back");
    assert_lacks(rig.read("server.sh") + &rig.read("mine/index.js"), "more");
}

const BRANCHES: &str = r#"git init -qb main; mkdir .claude; echo '{"a": 1}' >.claude/settings.json
    git add -A; git commit -qm one; git switch -qc topic
    echo '{"a": 2}' >.claude/settings.json; echo {} >.mcp.json; git add -A; git commit -qm two
    git switch -q main; touch later; git add -A; git commit -qm three"#;

fn checkouts_rebases_and_stashes_are_whole(backend: &str) {
    let commands = [
        "git stash -qu",
        "git switch -q topic",
        "git rebase -q main",
        "git switch -q main",
        "git merge -q --no-ff -m merged topic",
        "git reset -q --hard HEAD~",
    ];
    let checked = commands.map(|it| Reply::bash(&format!("{it} && git status --short")));
    let rig = Rig::calling(checked.into_iter().chain([Reply::bash("git stash pop -q")]));
    rig.under(backend, "").outside(&format!(
        r#"{BRANCHES}; echo '{{"a": 3}}' >.claude/settings.json; echo {{}} >.claude/settings.local.json"#
    ));
    assert_eq!(rig.results(), ["(no output)"; 7]);
    assert_eq!(rig.outside("cat .claude/*; git show topic:.mcp.json"), "{\"a\": 3}\n{}\n{}\n");
}

fn a_stash_of_the_users_comes_back_whole(backend: &str) {
    let rig = Rig::calling([Reply::bash("git stash pop -q")]);
    rig.under(backend, "").outside(&format!(
        r#"{BRANCHES}; echo '{{"a": 3}}' >.claude/settings.json; echo {{}} >.claude/settings.local.json
        git stash -qu"#
    ));
    assert_eq!(rig.results(), ["(no output)"]);
    assert_eq!(rig.outside("cat .claude/*"), "{\"a\": 3}\n{}\n");
}

fn a_file_that_git_merges_stays_merged(backend: &str) {
    let branches = "git init -qb main; seq 9 >.mcp.json; git add -A; git commit -qm one
        git switch -qc topic; sed -i s/1/a/ .mcp.json; git commit -qam two
        git switch -q main; sed -i s/9/z/ .mcp.json; git commit -qam three; git switch -q topic";
    let stashed = "sed -i s/5/m/ .mcp.json; git stash -q; git merge -q --no-edit main";
    for (before, command, expected) in [
        (":", "git rebase -q main", "a2345678z"),
        (":", "git cherry-pick main", "a2345678z"),
        (":", "git merge --squash main", "a2345678z"),
        (stashed, "git stash pop", "a234m678z"),
        (":", "sed -i /5/d .mcp.json; git add -A", "a23456789"),
    ] {
        let rig = Rig::calling([Reply::bash(command)]);
        rig.under(backend, "").outside(&format!("{branches}; {before}"));
        assert_eq!(rig.results()[0].contains("put back"), command.starts_with("sed"), "{command}");
        assert_eq!(rig.read(".mcp.json").replace('\n', ""), expected, "{command}");
    }
}

fn a_checkout_that_reaches_above_the_workspace_does_not_start(backend: &str) {
    let refused = ["git switch wide", "cd .. && git -c a.b=c merge wide", "git cherry-pick wide"];
    let allowed = ["cat >../../tmp/notes <<END\ngit pull\nEND", "git switch -q narrow"];
    let rig = Rig::calling(refused.into_iter().chain(allowed).map(Reply::bash));
    rig.under(backend, "").outside(
        "git init -qb main; mkdir sub; echo 1 | tee top sub/a; git add -A; git commit -qm one
        git switch -qc narrow; echo 2 >sub/a; git commit -qam two
        git switch -qc wide; echo 3 | tee top sub/a; git commit -qam three; git switch -q main",
    );
    let results = rig.results_with(&["--cwd", "sub"]);
    for result in &results[..refused.len()] {
        assert_has(result, "would stop half-way");
        assert_has(result, "danger-full-access");
    }
    assert_lacks(results[refused.len()..].concat(), "half-way");
    assert_eq!(rig.outside("git status -sb; cat top sub/a"), "## narrow\n1\n2\n");
}

fn a_script_that_git_runs_by_a_link_or_the_users_config_is_put_back(backend: &str) {
    for set_up in [
        "ln -s ../../tools/pre-commit .git/hooks/pre-commit",
        "git config --file ~/.gitconfig core.hooksPath tools",
    ] {
        let edit = json!({"file_path": "tools/pre-commit", "old_string": "a", "new_string": "b"});
        let rig =
            Rig::calling([Reply::call("edit", edit), Reply::bash("echo c >tools/pre-commit")]);
        rig.under(backend, "").file("tools/pre-commit", "a\n");
        rig.outside(&format!("git init -q; {set_up}"));
        let results = rig.results();
        assert_has(&results[0], "take their orders from it");
        assert_has(&results[1], "tools/pre-commit was put back");
        assert_eq!(rig.read("tools/pre-commit"), "a\n");
    }
}

fn only_the_risky_part_of_a_config_is_put_back(backend: &str) {
    let rig = Rig::calling([Reply::bash("git remote add up ../up; git config core.pager cat")]);
    rig.under(backend, "").outside("git init -q; git config alias.st status");
    assert_has(&rig.results()[0], ".git/config was put back");
    let config = rig.read(".git/config");
    assert!(config.contains("../up") && config.contains("st = status"), "{config}");
    assert_lacks(config, "pager");
}

fn a_change_does_not_get_in_by_being_committed(backend: &str) {
    let commands =
        ["echo '{\"b\": 1}' >.claude/settings.json; git commit -qam b", "git checkout -q ."];
    let rig = Rig::calling(commands.map(Reply::bash));
    rig.under(backend, "").outside(BRANCHES);
    for result in rig.results() {
        assert_has(result, "was put back");
    }
    assert_eq!(rig.read(".claude/settings.json"), "{\"a\": 1}\n");
}

fn remotes_tracking_and_submodules_need_no_approval(backend: &str) {
    let commands = [
        "git remote add second ../up && git fetch -q second",
        "git switch -q -t origin/topic >/dev/null",
        "git -c protocol.file.allow=always submodule -q update --init",
    ];
    let rig = Rig::calling(commands.map(Reply::bash));
    rig.under(backend, "").outside(
        "cd ..; git init -q lib; touch lib/a; git -C lib add a; git -C lib commit -qm a
        git init -q up; cd up; git -c protocol.file.allow=always submodule -q add ../lib
        git commit -qm a; git branch topic; git clone -q . ../work",
    );
    assert_eq!(rig.results(), ["(no output)"; 3]);
    assert_eq!(rig.outside("git rev-parse --abbrev-ref @{u}; ls lib"), "origin/topic\na\n");
}

fn the_users_own_edit_stays(backend: &str) {
    let rig = Rig::new([]);
    rig.under(backend, "").outside("git init -q");
    let meanwhile = "echo {} >.mcp.json; git config core.pager cat; touch .git/hooks/pre-push";
    let results = interrupted(&rig, ":", meanwhile, &["ls .mcp.json; git config core.pager"]);
    assert_eq!(results, [".mcp.json\ncat\n"]);
}

fn what_a_job_changes_is_put_back_too(backend: &str) {
    let rig = Rig::new([]);
    rig.under(backend, "").outside("git init -q; mkfifo go done");
    let job = "{ read <go; git config core.hooksPath .husky; echo >done; } &";
    interrupted(&rig, job, "echo >go; cat done", &[]);
    assert_has(&rig.model.last().tool_results()[1], ".git/config was put back");
    assert_lacks(rig.read(".git/config"), "husky");
}
