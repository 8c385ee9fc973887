//! Providers that need no settings, `dsh models`, `dsh login`, and keys from a command.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{ask, error, route};
use crate::harness::{Reply, Rig, Run, Running, assert_has, assert_lacks};

fn listed(rig: &Rig, args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&rig.run(&[&["models", "--json"], args].concat()).succeeded().stdout)
        .unwrap()
}

fn login(rig: &Rig, provider: &str, piped: &str) -> Run {
    let mut command = rig.file("key.txt", piped).command(&["login", provider]);
    command.stdin(fs::File::open(rig.workspace.join("key.txt")).unwrap());
    Running::start(command).finish()
}

/// The scripted server as the proxy: it hears where a request was bound for, and refuses it.
fn behind_proxy() -> Rig {
    let rig = Rig::new(std::iter::repeat_n(error(403, "not here"), 10));
    let proxy = rig.model.url.replace("/v1", "");
    rig.with_env("https_proxy", proxy)
}

#[test]
fn a_key_in_the_environment_is_enough() {
    let rig = behind_proxy();
    let args = ["doctor", "--model", "deepinfra/some/unlisted-model"];
    assert_has(rig.run(&args).failed(1, &[]).stdout, "dsh login deepinfra");
    assert!(rig.model.requests().is_empty());
    let rig = rig.with_env("DEEPINFRA_API_KEY", "infra-key");
    assert_has(rig.run(&args).stdout, "DEEPINFRA_API_KEY, from the environment");
    assert_eq!(rig.model.request(0).path, "api.deepinfra.com:443");
}

#[test]
fn a_key_that_happens_to_be_there_takes_no_model_from_the_users_routes() {
    let rig = behind_proxy().with_env("OPENAI_API_KEY", "open-key");
    route(&rig, &format!("baseURL: '{}', models: [{{id: openai/gpt-oss-20b}}]", rig.model.url));
    rig.run(&["run", "--model", "gpt-5", "hi"]).failed(1, &["own/gpt-5"]);
    rig.run(&["run", "--model", "openai/gpt-oss-20b", "hi"]);
    assert_eq!(rig.model.request(0).body["model"], "openai/gpt-oss-20b");
}

#[test]
fn the_list_has_the_providers_with_a_key_and_settings_win_over_the_catalogue() {
    let rig = Rig::new([]).with_env("ANTHROPIC_API_KEY", "secret-value");
    rig.settings("    groq: {modelOverrides: {openai/gpt-oss-20b: {contextWindow: 999}}}");
    let models = listed(&rig, &[]);
    let find = |provider: &str, id: &str| {
        models.iter().find(|it| it["provider"] == provider && it["id"] == id).cloned()
    };
    assert_eq!(find("mock", "mock-1").unwrap()["default"], true);
    assert_eq!(find("anthropic", "claude-haiku-4-5").unwrap()["contextWindow"], 200_000);
    let flash = find("deepseek-official", "deepseek-flash").unwrap();
    assert_eq!(flash["cost"]["offPeak"]["factor"], 0.5);
    let groq = find("groq", "openai/gpt-oss-20b").unwrap();
    assert_eq!(json!([groq["contextWindow"], groq["cost"]["input"]]), json!([999, 0.17]));
    assert_eq!(find("openai", "gpt-5.2"), None);
    assert!(listed(&rig, &["openai"]).iter().any(|model| model["id"] == "gpt-5.2"));

    let providers = rig.run(&["models", "--providers"]).succeeded().stdout;
    for part in ["ANTHROPIC_API_KEY, from the environment", "needs OPENAI_API_KEY", ":11434/v1"] {
        assert_has(&providers, part);
    }
    assert_lacks(providers, "secret-value");
    rig.run(&["models", "antropic"]).failed(1, &["`anthropic`"]);
}

#[test]
fn a_known_name_at_another_address_keeps_chat_completions_and_has_no_price() {
    let rig = Rig::new([Reply::text("Done.")]);
    rig.settings(&format!(
        "    openai: {{baseURL: '{}', models: [{{id: gpt-5.2}}]}}",
        rig.model.url
    ));
    assert_lacks(rig.run(&["run", "--model", "openai/gpt-5.2", "hi"]).succeeded().stderr, "$");
    assert_eq!(rig.model.last().path, "/v1/chat/completions");
    assert_eq!(rig.logged("request/context")[0]["contextWindow"], 400_000);
}

#[test]
fn fetching_shows_what_the_server_has_as_text() {
    let pricing = json!({"prompt": "0.0000003", "completion": "0.0000012"});
    let list =
        json!({"data": [{"id": "big\u{1b}[2J", "context_length": 4096, "pricing": pricing}]});
    let rig = Rig::new([Reply::status(200, &list), Reply::status(200, &list), error(401, "No")]);
    let cost = json!({"input": 0.3, "output": 1.2});
    assert_eq!(listed(&rig, &["--fetch"])[0]["cost"], cost);
    assert_eq!(rig.model.last().headers["authorization"], "Bearer not-a-real-key");
    let table = rig.run(&["models", "mock", "--fetch"]).succeeded().stdout;
    assert_has(&table, "4096");
    assert_lacks(table, "\u{1b}");
    rig.run(&["models", "--fetch"]).failed(1, &["AUTH", "MOCK_KEY, from the environment"]);
}

#[test]
fn a_piped_key_is_stored_privately_and_then_sent() {
    let rig = Rig::new([Reply::text("Done.")]);
    route(&rig, &format!("baseURL: '{}'", rig.model.url));
    for bad in ["", " \n", "export KEY=sk-1", "sk-1\nsk-2", "“sk-1”"] {
        login(&rig, "own", bad).failed(1, &["nothing was saved"]);
    }
    let run = login(&rig, "own", "\u{feff} sk-piped\r\n").succeeded();
    assert_lacks(run.stdout + &run.stderr, "sk-piped");
    let file = fs::metadata(rig.home.join(".credentials.yaml")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    ask(&rig).succeeded();
    assert_eq!(rig.model.last().headers["authorization"], "Bearer sk-piped");

    assert_has(login(&rig, "groq", "gsk-1").succeeded().stdout, "Saved as GROQ_API_KEY");
    assert!(listed(&rig, &[]).iter().any(|model| model["provider"] == "groq"));
}

#[test]
fn a_typed_key_is_not_shown_and_the_terminal_is_put_back_however_it_ends() {
    let rig = Rig::new([]);
    for (keys, status) in [("<ctrl+c>", 130), ("<enter>", 0)] {
        let mut tui = rig.tui(&["login", "groq"], 80, 24);
        tui.wait_for("Key for groq").keys("gsk-typed").keys(keys);
        assert_eq!(tui.finish(), Some(status));
        assert!(tui.has_first_termios());
        assert_lacks(tui.text(), "gsk-typed");
    }
    assert_has(rig.read(rig.home.join(".credentials.yaml")), "GROQ_API_KEY: gsk-typed");
}

#[test]
fn a_command_gives_the_key_once_for_many_requests() {
    let rig = Rig::calling([Reply::call("glob", json!({"pattern": "*"}))]);
    let with =
        |command| route(&rig, &format!("baseURL: '{}', apiKeyCommand: '{command}'", rig.model.url));
    with("echo ran >> count; echo sk-$((6 * 7)); echo a note");
    ask(&rig).succeeded();
    assert_eq!(rig.model.last().headers["authorization"], "Bearer sk-42");
    assert_eq!(rig.read(rig.home.join("count")), "ran\n");
    assert_lacks(rig.read(rig.log_path()), "sk-42");

    with("echo sk-$((6 * 7)); echo the vault is locked >&2; exit 3");
    let run = ask(&rig).failed(1, &["`apiKeyCommand` gave no key", "the vault is locked"]);
    assert_lacks(run.stderr, "sk-42");
    with("true");
    ask(&rig).failed(1, &["it printed nothing"]);
}
