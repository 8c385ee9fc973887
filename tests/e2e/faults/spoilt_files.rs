//! Spoilt files that only the whole program reads.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::fuzz::{each_seed, spoil_text, spoilt_json};
use super::wait_for_no_process;
use crate::branches::disk_state::{assert_state, disk_state};
use crate::harness::{Reply, Rig};

const CODEX_CONFIG: &str = "model = 'big'\nmodel_provider = 'corp'\n\
    [model_providers.corp]\nbase_url = 'http://127.0.0.1:1/v1'\nenv_key = 'KEY'\n\
    query_params = { v = '2' }\nhttp_headers = { a = 'b' }\n\
    [mcp_servers.docs]\ncommand = 'true'\nargs = ['你']\ntool_timeout_sec = 1.5\n";

#[test]
fn fuzz_what_is_imported_of_spoilt_settings_leaves_ours_readable() {
    let settings = json!({
        "env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "ANTHROPIC_AUTH_TOKEN": "not-a-real-key"},
        "model": "big-1[1m]",
        "permissions": {"allow": ["Bash(git status:*)", "Edit(src/**)"], "ask": ["Bash(git push)"]},
    });
    let state = json!({"mcpServers": {
        "near": {"command": "true", "args": ["你"], "env": {"A": "b"}},
        "far": {"type": "http", "url": "http://127.0.0.1:1/mcp", "headers": {"A": "${B}"}},
    }});
    each_seed(12, |rng| {
        let rig = Rig::new([]);
        rig.home_file("../.claude/settings.json", spoilt_json(rng, &settings))
            .home_file("../.claude.json", spoilt_json(rng, &state))
            .home_file("../.codex/config.toml", spoil_text(rng, CODEX_CONFIG));
        for program in ["claude", "codex"] {
            let run = rig.run(&["import", program]);
            let told = run.stdout + &run.stderr;
            assert!(matches!(run.status, Some(0 | 1)) && !told.contains("panicked"), "{told}");
            assert!(!told.contains('\x1b'), "{told:?}");
        }
        assert_eq!(rig.run(&["session", "list", "--json"]).succeeded().stderr, "");
    });
}

#[test]
fn fuzz_a_damaged_store_rewinds_exactly_or_changes_nothing() {
    let rig = Rig::calling([Reply::bash("rm -r old; echo more >>a; echo new >b")]);
    for number in 0..20 {
        rig.file(format!("old/{number}"), format!("{number}\n"));
    }
    let before = disk_state(rig.file("a", "a\n"));
    rig.run(&["run", "go"]).succeeded();
    wait_for_no_process(&rig);
    let wrecked = disk_state(&rig);
    let id = rig.session_id();
    // This moves all from the write-ahead log, which has checksums, to the database, which has none.
    rig.session(&format!("rewind {id}"));
    rig.session(&format!("rewind {id} --undo"));
    wait_for_no_process(&rig);
    let store = fs::read_dir(rig.home.join("checkpoints")).unwrap().next().unwrap().unwrap().path();
    let database = store.join("store.sqlite");
    let saved: [(PathBuf, Vec<u8>); 2] =
        [database.clone(), rig.log_path()].map(|path| (path.clone(), fs::read(path).unwrap()));
    let used: Vec<usize> = (0..saved[0].1.len()).filter(|at| saved[0].1[*at] != 0).collect();

    each_seed(12, |rng| {
        fs::remove_dir_all(&store).unwrap();
        for (path, bytes) in &saved {
            rig.file(path, bytes);
        }
        let mut damaged = saved[0].1.clone();
        for _ in 0..rng.usize(1..6) {
            damaged[*rng.choice(&used).unwrap()] = rng.u8(..);
        }
        let run = rig.file(&database, damaged).run(&[
            "session",
            "rewind",
            &id,
            "--turn",
            "1",
            "--exactly",
        ]);
        wait_for_no_process(&rig);
        let told = run.stdout + &run.stderr;
        assert!(matches!(run.status, Some(0 | 1)) && !told.contains("panicked"), "{told}");
        assert_state(&rig, if run.status == Some(0) { &before } else { &wrecked }, &told);
        let _ = fs::remove_dir_all(rig.workspace.join("old"));
        rig.file("a", "a\nmore\n").file("b", "new\n");
    });
}
