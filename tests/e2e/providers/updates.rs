//! `dsh models --update`, and the lists that it leaves.

use std::fs;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::harness::{Model, Reply, Rig, assert_has};

const DATA: &str = "package/dist/providers/data";

fn model(id: &str, compat: Value) -> Value {
    let tiers = json!([{"inputTokensAbove": 1000, "input": 4, "output": 15}]);
    json!({
        "id": id, "type": "chat", "api": "openai-completions", "reasoning": true, "input": ["text"],
        "cost": {"input": 2, "output": 10, "cacheRead": 0, "cacheWrite": 0, "tiers": tiers},
        "contextWindow": 4444, "maxTokens": 100, "compat": compat,
        "baseUrl": "https://elsewhere.test", "headers": {"x-theirs": "1"},
    })
}

/// The source package in the workspace, with one provider.
fn source(rig: &Rig, time: &str) {
    let models = json!({"openai-completions": {
        "a": model("new", json!({"sessionHeader": "x-theirs", "fromTheFuture": true})),
        "b": model("strange", json!({"thinkingFormat": "from-the-future"})),
        "c": model("line\nbreak", json!({})),
        "d": {"id": "half"},
    }});
    rig.file(format!("{DATA}/.manifest.json"), json!({"generatedAt": time}).to_string());
    rig.file(format!("{DATA}/groq.json"), models.to_string());
}

fn listed(rig: &Rig) -> Value {
    serde_json::from_str(&rig.run(&["models", "groq", "--json"]).succeeded().stdout).unwrap()
}

#[test]
fn an_update_comes_from_the_registry_and_brings_only_what_is_understood() {
    let rig = Rig::new([]);
    source(&rig, "2999-01-02T03:04:05.678Z");
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.append_dir_all("package", rig.workspace.join("package")).unwrap();
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let registry = Model::site(move |request| {
        if request.path == "/a.tgz" {
            return Reply::status(200, "").raw(&archive);
        }
        assert_eq!(request.path, "/@earendil-works%2fpi-ai");
        let dist = json!({"tarball": format!("http://{}/a.tgz", request.headers["host"])});
        let versions = json!({"9.0.0": {"dist": dist}});
        Reply::status(200, json!({"dist-tags": {"latest": "9.0.0"}, "versions": versions}))
    });
    let rig = rig.with_env("npm_config_registry", registry.origin());
    assert_has(rig.run(&["models", "--update"]).succeeded().stdout, "as of 2999-01-02");

    let models = listed(&rig);
    assert_eq!(models.as_array().unwrap().len(), 1);
    assert_eq!(json!([models[0]["id"], models[0]["contextWindow"]]), json!(["new", 4444]));
    assert_eq!(models[0]["cost"]["long"], json!({"above": 1000, "input": 2.0, "output": 1.5}));
    assert!(!rig.read(rig.home.join("models/groq.yml")).contains("theirs"));

    // A model that the update dropped still has its built-in entry.
    rig.model.script([Reply::text("Done.")]);
    rig.settings(&format!("    groq: {{baseURL: '{}'}}", rig.model.url));
    rig.run(&["run", "--model", "groq/openai/gpt-oss-20b", "hi"]).succeeded();
    assert_eq!(rig.logged("request/context")[0]["contextWindow"], 131_072);
}

#[test]
fn an_older_a_damaged_or_a_failed_update_leaves_the_built_in_list() {
    let rig = Rig::new([]);
    let built_in = listed(&rig);
    let update = ["models", "--update", "--from", "./package"];
    rig.run(&update).failed(1, &["in a form that this version of dsh reads"]);

    source(&rig, "2020-01-01T00:00:00Z");
    rig.run(&update).succeeded();
    assert_eq!(listed(&rig), built_in);

    source(&rig, "2999-01-01T00:00:00Z");
    rig.file(format!("{DATA}/zai.json"), "{\"cut");
    rig.run(&update).failed(1, &["zai.json"]);
    assert_eq!(listed(&rig), built_in);

    rig.home_file("models/groq.yml", "# Figures of 2999\n- {\"id\":\"cut");
    assert_eq!(listed(&rig), built_in);
}

#[test]
fn a_plan_names_its_terms_and_has_no_prices() {
    let rig = Rig::new([]);
    let plan = rig.run(&["models", "zai", "--json"]).succeeded();
    assert!(!plan.stdout.contains("cost"));
    assert_has(rig.run(&["models", "zai"]).succeeded().stderr, "`zai-api` is paid by use");
    assert_has(rig.run(&["models", "zai-api", "--json"]).succeeded().stdout, "cost");
}

#[test]
#[ignore = "needs @earendil-works/pi-ai"]
fn the_built_in_lists_are_what_the_pinned_source_gives() {
    let peers = std::env::var("DSH_TEST_PEERS").expect("set by .ci/run");
    let package = format!("{peers}/node_modules/@earendil-works/pi-ai");
    let rig = Rig::new([]);
    rig.run(&["models", "--update", "--from", &package]).succeeded();
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/models");
    for file in fs::read_dir(built_in).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(file.path()).unwrap();
        let made = fs::read_to_string(rig.home.join("models").join(file.file_name())).ok();
        let expected = Some(text).filter(|text| !text.contains("# Not generated."));
        assert!(made == expected, "{} differs; run .ci/catalogue", file.path().display());
    }
}
