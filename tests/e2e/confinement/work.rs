//! Ordinary work in Workspace Write needs no approval. Nothing here goes beyond loopback.

use std::path::Path;

use super::under_each_backend;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

under_each_backend! {
    git_commits_in_a_linked_worktree_a_subfolder_and_a_submodule,
    cargo_fetches_and_builds,
    #[ignore = "needs npm"]
    npm_installs,
    #[ignore = "needs Debian's python3-venv and python3-pytest"]
    pytest_runs_in_a_venv,
    #[ignore = "needs python3 and curl"]
    a_server_is_started_in_one_call_reached_in_the_next_and_stopped,
}

/// Each script must succeed, with all reads open and with reads confined.
#[track_caller]
pub(super) fn works(backend: &str, rig: impl Fn() -> Rig, flags: &[&str], scripts: &[&str]) {
    for reads in ["all", "workspace"] {
        let rig = rig();
        rig.model.script(scripts.iter().map(|it| Reply::bash(&format!("set -e; {it}; echo fine"))));
        rig.model.script([Reply::text("Done.")]);
        for result in rig.under(backend, &format!("reads: {reads}")).results_with(flags) {
            assert_has(&result, "fine\n");
            assert_lacks(&result, "[sandbox: ");
        }
    }
}

pub(super) fn prepared(script: &str) -> Rig {
    let rig = Rig::new([]);
    rig.outside(script);
    rig
}

fn git_commits_in_a_linked_worktree_a_subfolder_and_a_submodule(backend: &str) {
    let repositories = "mkdir sub; for it in . ../lib; do git init -q $it
        git -C $it commit -q --allow-empty -m first; done; git worktree add -q ../linked
        git -c protocol.file.allow=always submodule -q add ../lib";
    let work = "echo 1 >a; git add a; git commit -qm second; echo 2 >a; git stash -q
        git checkout -qb side; git stash pop -q; git commit -qam third";
    for folder in ["../linked", "sub", "lib"] {
        works(backend, || prepared(repositories), &["--cwd", folder], &[work]);
        if backend == "bubblewrap" {
            let rig = prepared(repositories);
            let hook = "touch $(git rev-parse --git-path hooks)/pre-push";
            rig.model.script([
                Reply::bash(hook),
                Reply::bash("git config core.pager cat"),
                Reply::text("Done."),
            ]);
            for result in rig.under(backend, "").results_with(&["--cwd", folder]) {
                assert_has(result, "[sandbox: ");
            }
        }
    }
}

fn cargo_fetches_and_builds(backend: &str) {
    let setup = r#"cargo new -q --lib ../tmp/dependency; git -C ../tmp/dependency add .
        git -C ../tmp/dependency commit -qm first; cargo init -q
        echo "dependency = { git = 'file://$TMPDIR/dependency' }" >>Cargo.toml
        mkdir -p ~/.cargo; printf '[registry]\ntoken = "x"\n' >~/.cargo/credentials.toml"#;
    let rig = || {
        // The toolchain itself, since rustup would look for one in the rig's home.
        let bin = Path::new(env!("CARGO")).parent().unwrap();
        let rig = Rig::new([]).with_env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        let rig = rig.with_env("RUSTUP_HOME", bin.parent().unwrap());
        rig.outside(setup);
        rig
    };
    works(
        backend,
        rig,
        &["--network=off"],
        &["cargo run -q; ls ~/.cargo/git/checkouts/dependency-*"],
    );
}

fn npm_installs(backend: &str) {
    let setup = r#"mkdir package; echo '{"name": "left", "version": "1.0.0"}' >package/package.json
        echo 'exports.a = 1' >package/index.js; tar czf left.tgz package; rm -r package
        echo {} >package.json"#;
    let install = "npm install --offline --no-audit --no-update-notifier ./left.tgz
        node -e 'require(\"left\")'; ls ~/.npm/_cacache";
    works(backend, || prepared(setup), &["--network=off"], &[install]);
}

fn pytest_runs_in_a_venv(backend: &str) {
    let setup = r"printf 'def test_a(tmp_path):\n  (tmp_path / \042a\042).touch()\n' >test_a.py";
    let scripts =
        ["/usr/bin/python3 -m venv --system-site-packages .venv", ".venv/bin/python -m pytest"];
    works(backend, || prepared(setup), &["--network=off"], &scripts);
}

fn a_server_is_started_in_one_call_reached_in_the_next_and_stopped(backend: &str) {
    let start = "/usr/bin/python3 -u -m http.server -b 127.0.0.1 0 >log 2>&1 & echo $! >pid
        until grep -qs port log; do sleep 0.05; done";
    let scripts =
        [start, "curl -fsS $(grep -o 'http://[^)]*' log)pid | cmp - pid", "kill $(cat pid)"];
    // Under Landlock, a closed network has no loopback.
    for network in if backend == "bubblewrap" { &["on", "ask", "off"][..] } else { &["on"] } {
        works(backend, || Rig::new([]), &["--network", network], &scripts);
    }
}
