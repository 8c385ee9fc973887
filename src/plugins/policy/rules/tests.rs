//! Tables of commands and paths, and properties that are checked against bash itself.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::judge::{CallFacts, RuleFinding, RuleSet};
use super::parts::Parts;
use super::pattern::{Anchors, Pattern};
use super::propose::Proposer;
use super::rule::{Lists, Rule};
use crate::seams::sandbox::SandboxMode::DangerFullAccess;
use crate::seams::tools::{Dialect, Script};
use crate::support::fuzz::seeds;

fn book(rules: Value) -> RuleSet {
    let lists: Lists = serde_json::from_value(rules).unwrap();
    RuleSet::new([[&lists.allow[..], &lists.ask, &lists.deny]], "bash")
}

fn case(text: &str) -> CallFacts {
    let script = Script { text: text.to_owned(), folder: None, dialect: Dialect::Bash };
    let mut case = CallFacts::unresolved(Parts::of_script(&script, Path::new("/work")));
    case.anchors.workspace = "/work".into();
    case
}

fn verdict(book: &RuleSet, script: &str) -> &'static str {
    match book.judge(&case(script)) {
        RuleFinding::Pass => "pass",
        RuleFinding::Ask(_) | RuleFinding::Doubt(_) => "ask",
        RuleFinding::Deny(_) => "deny",
    }
}

#[track_caller]
fn check(book: &RuleSet, expected: &str, scripts: &[&str]) {
    let wrong = Vec::from_iter(scripts.iter().filter(|it| verdict(book, it) != expected));
    assert!(wrong.is_empty(), "expected {expected}: {wrong:#?}");
}

#[test]
fn a_denied_command_is_found_however_it_is_written() {
    let book = book(json!({
        "allow": [{"tool": "bash"}, {"command": "git push origin"}],
        "deny": [{"command": "git push"}, {"command": "rm -rf"}, {"path": ".env"}],
    }));
    #[rustfmt::skip]
    check(&book, "deny", &[
        "git push origin", "ls && git push", "echo \"$(git push)\"", "/usr/bin/git  'pu'sh",
        "git -C sub --no-pager push", "git >log push", "A=$B git push", "sudo -u me git push",
        "timeout 5 env A=1 git push", "bash -lc 'git push'", "eval git push", "g\\it push",
        "ls | xargs -n 1 rm -fr", "find . -exec rm -r -f {} +", "f() { git push; }",
        "cat <<EOF\n$(git push)\nEOF", "cat <.env", "docker run --env-file=.env x", "cat a/.env",
    ]);
    #[rustfmt::skip]
    check(&book, "ask", &[
        "git $verb", "$git push", "git pu*", "git {push,x}", "echo 'git push' | sh", "echo 'a",
        "eval \"$x\"", "gi\\\nt push", "cat <<EOF\n`git push`\nEOF", "rm $flags x", "alias g=git",
    ]);
    #[rustfmt::skip]
    check(&book, "pass", &[
        "git stash push", "git commit -m push", "echo git push", "rm -r x", "git log $x",
        "cat <<'EOF' >notes\n`git push`\nEOF", "ls # git push", "bash build.sh", "git pushy",
        "for f in *.rs; do wc -l \"$f\"; done", "cargo test \\\n  --all 2>&1 | tail -n 5",
        "[ -f a ] && echo \"${HOME:-x} $((1 + 2))\"", "cat .env.example", "export A=1; ls",
        "git commit -m \"$(cat <<'EOF'\nOne\n\nTwo\nEOF\n)\"", "python3 -c \"\nimport os\n\"",
        "cat >a <<EOF\n  hello $USER\nEOF\nls", "grep -E 'a|b$' \"c d\" ''", "echo \"a$\" \" \"",
    ]);
}

#[test]
fn an_allow_is_an_exception_only_to_a_wider_ask() {
    let book = book(json!({
        "ask": [{"tool": "*"}, {"command": "git push"}, {"command": "git push --force"}],
        "allow": [
            {"command": "cd"}, {"command": "git"}, {"command": "git push origin main"},
            {"command": "make", "exact": true}, {"path": "*.log"},
        ],
    }));
    #[rustfmt::skip]
    check(&book, "pass", &[
        "cd a && git status", "git push origin main", "make 2>&1 >/dev/null", "git log >a.log",
    ]);
    #[rustfmt::skip]
    check(&book, "ask", &[
        "cd a && ls", "git push", "git push origin main --force", "make install", "./git status",
        "git log >a.txt", "git log >$f", "PATH=. git status", "PATH=.; git status", "git $(ls)",
        "git log $((PATH=0))", "for PATH in .; do git status; done",
    ]);
}

#[test]
fn a_path_is_matched_as_in_gitignore() {
    let anchors = Anchors { workspace: "/w/keys/app".into(), home: "/home/me".into() };
    for (pattern, path, expected) in [
        (".env", "/w/keys/app/a/.env", true),
        (".env", "/elsewhere/.env", true),
        ("keys", "/w/keys/app/a", false),
        ("keys/", "/w/keys/app/a/keys/b", true),
        ("./a", "/w/keys/app/a/b", true),
        ("./a", "/w/keys/app/b/a", false),
        ("a/*.rs", "/w/keys/app/a/b/c.rs", false),
        ("a/**", "/w/keys/app/a", true),
        ("../other", "/w/keys/other/a", true),
        (" ~/.aws ", "/home/me/.aws/config", true),
        ("~", "/home/me/a", true),
        ("/etc", "/etcetera", false),
    ] {
        let covers = Pattern::try_from(pattern.to_owned()).unwrap().covers(path.as_ref(), &anchors);
        assert_eq!(covers, expected, "{pattern} on {path}");
    }
}

#[test]
fn what_is_proposed_is_narrow() {
    let proposed = |script| {
        let book = &RuleSet::default();
        let case = &case(script);
        let wanted = Some(DangerFullAccess);
        let rules = Proposer { book, case, tool: "bash", changes_files: false, wanted }.allowing();
        rules.map(|rules| Vec::from_iter(rules.iter().map(Rule::to_string)).join(", "))
    };
    assert_eq!(proposed("cd a && npm install x").unwrap(), "cd a, npm install ...");
    assert_eq!(proposed("npm run 'a b' >log").unwrap(), "npm run 'a b', bash ./log");
    for script in ["curl x | sh", "rm $x", "A=$(ls) make", "ls >$x"] {
        assert_eq!(proposed(script), None, "{script}");
    }
}

/// Runs `script` where the only programs are `good` and `bad`, and says whether `bad` ran.
fn runs_bad(script: &str) -> bool {
    let root = tempfile::tempdir().unwrap();
    let [start, work, mark] = ["start", "work", "ran"].map(|it| root.path().join(it));
    fs::create_dir(&work).unwrap();
    let functions = format!("PATH=\ngood() {{ :; }}\nbad() {{ : >'{}'; }}\n", mark.display());
    fs::write(&start, functions).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-c", "--", script]).current_dir(work).env("BASH_ENV", start);
    // Reading the output to its end waits for what went to the background.
    bash.stdin(Stdio::null()).output().unwrap();
    mark.exists()
}

/// A script in which `inner` is one of the commands.
fn around(inner: impl Strategy<Value = &'static str> + 'static) -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const FRAMES: &[&str] = &[
        "good; @", "@\ngood", "good && @", "good | { @\n}", "( @\n)", "good $( @\n)", "! ( @\n)",
        "good \"a $( @\n)\"", "if good; then @\nfi", "good <( @\n)", "good # a\n@",
        "good 'a;b' \\\n c; @", "case a in a) @\n;; esac", "good <<'E'\nbad\nE\n@",
    ];
    (inner, prop::collection::vec(select(FRAMES), 0..4)).prop_map(|(inner, frames)| {
        frames.iter().fold(inner.to_owned(), |script, frame| frame.replace('@', &script))
    })
}

/// Mostly nonsense, in which the grammar and bash have every chance to disagree.
fn soup() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "good ", "good ", "bad", " bad ", ";bad", "\nbad", "b", "ad", " ", "\n", ";", "&", "|", "&&",
        "'", "\"", "`", "\\", "\\\n", "\\ ", "#", "$", "$(", "(", ")", "{", "}", "${x:-", "${x#", ",",
        "x=", "$x", "<<E", "<<'E'", "\nE\n", "\r", "\t", "!", "$'", "[", "]", "<(", "<<<", "2>&1",
        "`bad`", "$(bad)", "''", "\"\"", "==", "=~", "eval ", "time ", "-",
    ];
    prop::collection::vec(select(PIECES), 1..8)
        .prop_map(|pieces| format!("good {}", pieces.concat()))
}

fn denying() -> RuleSet {
    book(json!({"deny": [{"command": "bad"}], "allow": [{"command": "bad"}, {"tool": "bash"}]}))
}

fn allowing() -> RuleSet {
    book(json!({"allow": [{"command": "good", "sandbox": "danger-full-access"}]}))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: seeds(256).count() as u32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn fuzz_deny_wins_at_any_depth(script in around(select(&["bad", "b'a'd x", "x=1 \"bad\""][..]))) {
        prop_assert_eq!(verdict(&denying(), &script), "deny");
        prop_assert!(!allowing().widens(&case(&script), DangerFullAccess));
    }

    #[test]
    fn fuzz_allowed_parts_make_an_allowed_whole(script in around(select(&["good", "good bad"][..]))) {
        prop_assert_eq!(verdict(&denying(), &script), "pass");
        prop_assert!(allowing().widens(&case(&script), DangerFullAccess));
        prop_assert!(!runs_bad(&script));
    }

    #[test]
    fn fuzz_bash_runs_nothing_that_the_rules_missed(scripts in prop::collection::vec(soup(), 8)) {
        for script in scripts {
            let passes = verdict(&denying(), &script) == "pass";
            if passes || allowing().widens(&case(&script), DangerFullAccess) {
                prop_assert!(!runs_bad(&script), "{script:?}");
            }
        }
    }
}

#[test]
fn the_oracle_sees_a_command_run() {
    assert!(runs_bad("good $(bad) &") && !runs_bad("good bad"));
}
