//! `glob` and `grep`, and the spill of a large result.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::{Value, json};

use crate::bash::saved_path;
use crate::files::{codes, summaries};
use crate::harness::{Reply, Rig, assert_has};

/// Each file is a second newer than the one before.
fn project(tool: &str, calls: impl IntoIterator<Item = Value>) -> Rig {
    let rig = Rig::calling(calls.into_iter().map(|arguments| Reply::call(tool, arguments)));
    let files: [(&str, &[u8]); 8] = [
        ("target/built.rs", b"needle\n"),
        ("src/deep/b.rs", b"caf\xe9 needle\r\nhay\r\nneedle\r\n"),
        ("src/a.rs", b"hay\nneedle(1)\n"),
        (".ci/notes.md", b"needle\n"),
        (".git/HEAD", b"needle\n"),
        (".gitignore", b"target\n"),
        ("blob.bin", b"\0needle\n"),
        ("../home/far.rs", b"needle\n"),
    ];
    for ((path, content), second) in files.into_iter().zip(1..) {
        let file = File::open(rig.file(path, content).workspace.join(path)).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(second)).unwrap();
    }
    mkfifoat(CWD, rig.workspace.join("fifo"), Mode::RWXU).unwrap();
    rig
}

#[test]
fn glob_lists_the_oldest_first_and_the_ignored_last() {
    let cases = [
        (json!({"pattern": "*.rs"}), "src/deep/b.rs\nsrc/a.rs\ntarget/built.rs"),
        (json!({"pattern": "./src/*.rs"}), "src/a.rs"),
        (json!({"pattern": "*/*.{md,rs}"}), "src/a.rs\n.ci/notes.md\ntarget/built.rs"),
        (json!({"pattern": "**/b.rs", "path": "src"}), "src/deep/b.rs"),
        (json!({"pattern": "src/a.rs", "path": "."}), "src/a.rs"),
        (json!({"pattern": "nowhere/*"}), "No files found"),
        (json!({"pattern": "src/a.rs/*"}), "No files found"),
    ];
    let rig = project("glob", cases.iter().map(|(arguments, _)| arguments.clone()));
    assert_eq!(rig.results(), cases.map(|(_, expected)| expected));
    assert_eq!(summaries(&rig)[..2], ["3 files", "1 file"]);
}

#[test]
fn grep_groups_lines_by_file_and_obeys_ignore_rules() {
    let all = ".ci/notes.md\n1:needle\n\nsrc/a.rs\n2:needle(1)\n\n\
        src/deep/b.rs\n1:caf\u{fffd} needle\n3:needle";
    let cases = [
        (json!({"pattern": "needle"}), all),
        (json!({"pattern": "^needle$", "include": "*.rs"}), "src/deep/b.rs\n3:needle"),
        (json!({"pattern": "needle", "include": "!*.rs"}), ".ci/notes.md\n1:needle"),
        (json!({"pattern": "needle", "include": "!src/"}), ".ci/notes.md\n1:needle"),
        (json!({"pattern": "needle", "include": "!./src/**"}), ".ci/notes.md\n1:needle"),
        (json!({"pattern": "hay", "include": "*.rs,!deep"}), "src/a.rs\n1:hay"),
        (json!({"pattern": "(?i)HAY", "path": "src/a.rs"}), "src/a.rs\n1:hay"),
        (json!({"pattern": "needle", "path": "target"}), "target/built.rs\n1:needle"),
        (json!({"pattern": "--files"}), "No matches found"),
    ];
    let rig = project("grep", cases.iter().map(|(arguments, _)| arguments.clone()));
    assert_eq!(rig.results(), cases.map(|(_, expected)| expected));
    assert_eq!(summaries(&rig)[0], "4 matches");
}

#[test]
fn a_bad_search_names_the_cause() {
    let rig = project(
        "grep",
        [
            json!({"pattern": "needle("}),
            json!({"pattern": "a", "include": "*.{rs"}),
            json!({"pattern": "a", "path": "scr"}),
            json!({"pattern": "a", "path": "fifo"}),
        ],
    );
    assert_has(&rig.results()[2], "did you mean \"src\"?");
    let invalid = "SEARCH_INVALID_PATTERN";
    assert_eq!(codes(&rig), [invalid, invalid, "FS_NOT_FOUND", "FS_NOT_REGULAR_FILE"]);
}

#[test]
fn large_results_are_capped_and_spilled() {
    let rig = Rig::calling([
        Reply::call("glob", json!({"pattern": "*.txt"})),
        Reply::call("grep", json!({"pattern": "needle"})),
        Reply::call("grep", json!({"pattern": "pin"})),
    ]);
    for number in 0..130 {
        rig.file(format!("{number}.txt"), format!("needle {}\n", "é".repeat(200)).repeat(2));
    }
    rig.file("min.js", format!("{0}pin{0}", "é".repeat(100_000)));
    let results = rig.results();
    assert_eq!(summaries(&rig), ["100+ files", "250+ matches", "1 match"]);
    assert_has(&results[0], "(Only the first 100 files.");
    assert!(results[1].len() <= 50_000 && results[1].ends_with("Narrow the pattern or the path.)"));
    let saved = fs::read_to_string(saved_path(&results[1])).unwrap();
    assert_eq!(saved.matches("needle").count(), 250);
    assert!(results[2].len() < 2100 && results[2].contains("épiné"), "{}", results[2]);
}

#[test]
fn a_capped_search_keeps_the_first_in_order_whichever_thread_found_them() {
    let rig = Rig::calling([
        Reply::call("grep", json!({"pattern": "needle"})),
        Reply::call("glob", json!({"pattern": "*.txt"})),
        Reply::call("glob", json!({"pattern": "*/9.txt"})),
    ]);
    let names = Vec::from_iter((0..400).map(|it| format!("{:02}/{}.txt", it / 10, it % 10)));
    for name in &names {
        let file = File::open(rig.file(name, "needle\n").workspace.join(name)).unwrap();
        file.set_modified(UNIX_EPOCH).unwrap();
    }
    let results = rig.file(".gitignore", "00\n01/9.txt\n").results();
    let listed = |result: &str| -> Vec<String> {
        result.lines().filter(|line| line.ends_with(".txt")).map(str::to_owned).collect()
    };
    let kept = Vec::from_iter(names[10..].iter().filter(|it| *it != "01/9.txt").cloned());
    assert_eq!([listed(&results[0]), listed(&results[1])], [&kept[..250], &kept[..100]]);
    assert_eq!(listed(&results[2])[37..], ["39/9.txt", "00/9.txt", "01/9.txt"]);
}

#[test]
fn ignore_rules_above_the_repository_do_not_apply() {
    let rig = project("grep", [json!({"pattern": "hay", "include": "a.rs"})]);
    assert_eq!(rig.file("../.gitignore", "*\n").results(), ["src/a.rs\n1:hay"]);
}

#[test]
fn a_search_does_not_come_up_empty_for_a_hidden_reason() {
    let rig = Rig::calling([
        Reply::call("grep", json!({"pattern": "needle", "path": "log"})),
        Reply::call("grep", json!({"pattern": "needle", "include": "*.{c,ts}, *.tsx"})),
        Reply::call("glob", json!({"pattern": "app/[id]/*.tsx"})),
        Reply::call("glob", json!({"pattern": "[a-c].ts"})),
    ]);
    rig.file("log", "a\0\nneedle\n").file("b.ts", "needle").file("app/[id]/page.tsx", "needle");
    let results = rig.results();
    assert_has(&results[0], "log is binary and was not searched");
    let both = "app/[id]/page.tsx\n1:needle\n\nb.ts\n1:needle";
    assert_eq!(results[1..], [both, "app/[id]/page.tsx", "b.ts"]);
}

#[test]
fn a_repository_of_dotfiles_that_ignores_everything_hides_nothing_below_it() {
    let rig = Rig::calling([Reply::call("grep", json!({"pattern": "needle"}))]);
    // The rig's root holds both the workspace and the home folder.
    rig.file("../.git/HEAD", "ref: refs/heads/main\n").file("../.gitignore", "*\n");
    rig.file(".gitignore", "b.txt\n").file("a.txt", "needle\n").file("b.txt", "needle\n");
    let found = rig.results().concat();
    assert!(found.contains("a.txt") && !found.contains("b.txt"), "{found}");
}
