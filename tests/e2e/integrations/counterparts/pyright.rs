//! pyright, which answers before it has listed a project's files.

use serde_json::json;

use super::with_peers;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

const PATIENT: &str =
    "lsp-stdio: {timeoutMs: 50000, readyWaitMs: 50000}\nlsp-diagnostics: {waitMs: 50000}";

fn references() -> Reply {
    let asked =
        json!({"operation": "findReferences", "file_path": "lib.py", "line": 1, "character": 6});
    Reply::call("lsp", asked)
}

#[test]
#[ignore = "needs pyright"]
fn its_first_list_of_references_is_whole() {
    let rig = with_peers(Rig::calling([references()]));
    rig.settings(PATIENT).file("lib.py", "def greet(name):\n    return name\n");
    for n in 0..20 {
        rig.file(format!("uses/m{n}.py"), "from lib import greet\ngreet(1)\n");
    }
    let found = rig.results().remove(0);
    assert_eq!(found.lines().count(), 41, "{found}");
    assert_has(found, "uses/m19.py:2:1: greet(1)");
    rig.leaves_no_process();
}

#[test]
#[ignore = "needs pyright"]
fn of_thirty_edits_the_error_that_stays_is_told_and_the_one_that_was_mended_is_not() {
    let content = |n| match n {
        0 => "print(typo)\n",
        1 => "from m29 import late\nprint(late)\n",
        29 => "late = 1\n",
        _ => "x = 1\n",
    };
    let write = |reply: Reply, n| {
        let arguments = json!({"file_path": format!("m{n}.py"), "content": content(n)});
        reply.calls("write", arguments)
    };
    let edits = (0..30).fold(Reply::stream(), write).finish("tool_calls");
    let rig = with_peers(Rig::new([edits, Reply::text("Done."), Reply::text("I see.")]));
    rig.settings(PATIENT).results();
    assert_has(rig.model.last().told(), "m0.py:1: \"typo\" is not defined");
    assert_lacks(rig.model.last().told(), "m1.py:1");
}

#[test]
#[ignore = "needs pyright"]
fn it_finds_uses_in_files_that_a_command_made_moved_or_changed() {
    let command = "cp old.py a.py; cp old.py b.py; mv old.py moved.py; sed -i '1i # new' kept.py";
    let rig = with_peers(Rig::calling([references(), Reply::bash(command), references()]));
    rig.settings(PATIENT).file("lib.py", "def greet(name):\n    return name\n");
    for name in ["old.py", "kept.py"] {
        rig.file(name, "import lib\nlib.greet(1)\n");
    }
    let found = rig.results().remove(2);
    let mut places = Vec::from_iter(found.lines().map(|line| line.split(": ").next().unwrap()));
    places.sort_unstable();
    assert_eq!(places, ["a.py:2:5", "b.py:2:5", "kept.py:3:5", "lib.py:1:5", "moved.py:2:5"]);
}
