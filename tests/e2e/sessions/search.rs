//! Searching, from the command line and by the model.

use std::fs;

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

const INDEX: &str = "cache/session-search-1.sqlite";

impl Rig {
    /// The id of each session that is found.
    #[track_caller]
    fn finds(&self, words: &str) -> Vec<String> {
        let run = self.run(&["session", "search", "--json", "--", words]).succeeded();
        let hits: Vec<serde_json::Value> = serde_json::from_str(&run.stdout).unwrap();
        hits.iter().map(|hit| hit["id"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn words_are_found_however_they_are_typed() {
    let answer = "请修复数据库连接。 Crème brûlée, parse_header(x) AND c++ \x1b[31mПривет";
    let rig = Rig::new([answer, "Nothing."].map(Reply::text));
    let id = [rig.start("rhubarb crumble"), rig.start("crumble topping")];
    for words in [
        "RHUB",
        "\u{feff} rhubarb\r",
        "rhubarb creme",
        "\"rhubarb crumble\"",
        "“rhubarb crumble”",
        "数据",
        "连接 修复",
        "привет",
        "parse_header(",
        "AND",
        "c++",
        "-rhubarb",
        "\"rhubarb",
        "x) *",
    ] {
        assert_eq!(rig.finds(words), id[..1], "{words}");
    }
    for words in ["\"crumble rhubarb\"", "rhubarb topping", "库数", "text:rhubarb", "sandbox"] {
        assert!(rig.finds(words).is_empty(), "{words}");
    }
    assert_eq!(rig.finds("crumble").len(), 2);
    let table = rig.session("search 数据库");
    assert!(table.contains(&id[0]) && table.contains("请修复数据库连接。 Crème"), "{table}");
    rig.run(&["session", "search", "*"]).failed(1, &["give a word"]);
}

#[test]
fn the_index_is_made_on_demand_follows_the_logs_and_can_always_be_rebuilt() {
    let rig = Rig::new(["Alpha.", "Beta."].map(Reply::text));
    let (id, index) = (rig.start("go"), rig.home.join(INDEX));
    assert!(!index.exists());
    assert_eq!(rig.finds("alpha"), [&*id]);
    rig.run(&["run", "-c", "more"]).succeeded();
    assert_eq!(rig.finds("beta"), [&*id]);
    assert_eq!(rig.session_json(&format!("search alpha --in {id}")).len(), 1);

    rig.file(rig.log_path(), rig.read(rig.log_path()).replace("Beta", "Zeta"));
    assert!(rig.finds("beta").is_empty());
    let whole = fs::read(&index).unwrap();
    for broken in [&b"junk"[..], &whole[..5000], b""] {
        rig.file(&index, broken);
        assert_eq!(rig.finds("zeta"), [&*id]);
    }
    assert_eq!(rig.session_json("search --rebuild zeta").len(), 1);

    rig.session(&format!("delete {id}"));
    assert_lacks(String::from_utf8_lossy(&fs::read(&index).unwrap()).to_lowercase(), "zeta");
}

#[test]
fn the_model_searches_and_reads_only_its_own_workspace() {
    let rig = Rig::new(["The port is 7431.", "The port is 9999."].map(Reply::text));
    let ours = rig.start("which port?");
    rig.file("other/file", "").run(&["run", "--cwd", "other", "which port?"]).succeeded();
    let theirs = &rig.session_json("list --all")[0]["id"];
    let call = |name, arguments| Reply::call("tool", json!({"name": name, "arguments": arguments}));
    rig.model.script([
        call("session_search", json!({"query": "port"})),
        call("session_event_read", json!({"session_id": ours, "seq": 0})),
        call("session_event_read", json!({"session_id": theirs, "seq": 0})),
        call("session_search", json!({"session_id": theirs, "query": "port"})),
        Reply::text("Done."),
    ]);
    let results = rig.results();
    assert!(
        results[0].starts_with(&format!("session_id {ours}")) && results[0].lines().count() == 1
    );
    assert_has(&results[1], "assistant:\nThe port is 7431.");
    for result in &results[2..] {
        assert_has(result, "has no session");
    }
    assert_lacks(rig.model.last().raw, "port is 9999");
}
