//! Every client scenario of `@modelcontextprotocol/conformance`, with the suite's own verdict.
//!
//! The suite starts its servers and runs a command as the client. Ours only hands over the address
//! and waits, while the test does what a user would do with `dsh`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{command, with_new_node, with_peers};
use crate::harness::{Reply, Rig, Running, assert_has, wait_for};

const HAND_OVER: &str = r#"
printf '{"url": "%s", "context": %s}' "$1" "${MCP_CONFORMANCE_CONTEXT:-null}" >given.new
mv given.new given.json
until [ -e over ]; do sleep 0.05; done
"#;

fn suite(host: &Rig, args: &[&str]) -> Running {
    let mut suite = with_new_node(host, "conformance");
    // It exits without flushing, which would cut a long report short in a pipe.
    suite.args(args).stdout(File::create(host.workspace.join("report")).unwrap());
    Running::start(suite)
}

#[test]
#[ignore = "needs @modelcontextprotocol/conformance"]
fn every_client_scenario_passes() {
    let host = with_peers(Rig::new([]));
    suite(&host, &["list", "--client"]).finish().succeeded();
    let listing = host.read("report");
    let scenarios = listing.lines().filter_map(|line| line.strip_prefix("  - ")?.split(' ').next());
    let scenarios = Vec::from_iter(scenarios);
    assert_eq!(scenarios.len(), 26, "{listing}");
    for scenario in scenarios {
        println!("{scenario}");
        pass(scenario);
    }
}

fn pass(scenario: &str) {
    let host = with_peers(Rig::new([]));
    host.file("client.sh", HAND_OVER);
    let client = ["--command", "bash client.sh", "--timeout", "600000"];
    let running =
        suite(&host, &[&["client", "--verbose", "--scenario", scenario], &client[..]].concat());
    wait_for("the suite's server", || host.workspace.join("given.json").exists());
    let given: Value = serde_json::from_str(&host.read("given.json")).unwrap();

    act_as_user(scenario, &configured(scenario, &given));

    host.file("over", "");
    let verdict = running.finish();
    let checks: Vec<Value> = serde_json::from_str(&host.read("report")).unwrap();
    let mut faults =
        checks.iter().filter(|it| it["status"] == "FAILURE" || it["status"] == "WARNING");
    // One check allows a reconnection to be 200 ms late, which measures the machine's load.
    let fault = faults.find(|it| it["details"]["slightlyLate"] != true);
    assert!(fault.is_none(), "{scenario}: {}", verdict.stderr);
    assert!(checks.iter().any(|it| it["status"] == "SUCCESS"), "{scenario}: {}", verdict.stderr);
}

/// The settings that a user would write from what the server's owner gave them.
fn configured(scenario: &str, given: &Value) -> Rig {
    let context = &given["context"];
    let secret = context["client_secret"].as_str().unwrap_or_default();
    let rig = Rig::new([]).with_env("CLIENT_SECRET", secret);
    let client = &context["client_id"];
    let oauth = match scenario {
        "auth/basic-cimd" => {
            json!({"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"})
        }
        "auth/pre-registration" => json!({"clientId": client, "clientSecret": "${CLIENT_SECRET}"}),
        "auth/client-credentials-basic" => {
            json!({"grant": "client_credentials", "clientId": client, "clientSecret": "${CLIENT_SECRET}"})
        }
        "auth/client-credentials-jwt" => {
            rig.home_file("key.pem", context["private_key_pem"].as_str().unwrap());
            json!({"grant": "client_credentials", "clientId": client, "privateKeyFile": "~/.dsh/key.pem"})
        }
        "auth/cross-app-access-complete-flow" => {
            let provider = json!({
                "tokenUrl": context["idp_token_endpoint"],
                "clientId": context["idp_client_id"],
                "idToken": context["idp_id_token"],
            });
            json!({"clientId": client, "clientSecret": "${CLIENT_SECRET}", "identityProvider": provider})
        }
        _ => json!({}),
    };
    let server = json!({"url": given["url"], "oauth": oauth});
    rig.settings(&format!("mcp: {{startupWaitMs: 60000, servers: {{s: {server}}}}}"));
    rig
}

fn act_as_user(scenario: &str, rig: &Rig) {
    match scenario {
        "initialize" => assert_has(rig.run(&["mcp", "list"]).succeeded().stdout, "ready"),
        "tools_call" => assert_has(call(rig, "add_numbers", json!({"a": 2, "b": 3})), "is 5"),
        "sse-retry" => assert_has(call(rig, "test_reconnection", json!({})), "successfully"),
        "elicitation-sep1034-client-defaults" => {
            let call = Reply::call("mcp__s__test_client_elicitation_defaults", json!({}));
            rig.model.script([call, Reply::text("Done.")]);
            rig.tui(&["go"], 100, 30).asks("name: John Doe").keys("<enter>").wait_for("Done.");
        }
        "auth/resource-mismatch" => {
            rig.run(&["mcp", "login", "s"]).failed(1, &["resource mismatch"]);
        }
        "auth/scope-retry-limit" => assert_has(sign_in(rig), "and yet `s` needs a sign-in"),
        "auth/scope-step-up" => {
            assert_has(sign_in(rig), "Signed in");
            let refusal = call(rig, "test-tool", json!({}));
            assert_has(refusal, "needs a sign-in for mcp:basic mcp:write: dsh mcp login s");
            assert_has(sign_in(rig), "Signed in");
            assert_eq!(call(rig, "test-tool", json!({})), "test");
        }
        _ => {
            if !scenario.contains("client-credentials") && !scenario.contains("cross-app") {
                assert_has(sign_in(rig), "Signed in");
            }
            assert_eq!(call(rig, "test-tool", json!({})), "test");
        }
    }
}

fn call(rig: &Rig, tool: &str, arguments: Value) -> String {
    rig.model.script([Reply::call(&format!("mcp__s__{tool}"), arguments), Reply::text("Done.")]);
    rig.results().remove(0)
}

/// With curl for a browser. Returns all that the command then says.
fn sign_in(rig: &Rig) -> String {
    let mut login = rig.command(&["mcp", "login", "s"]).stdin(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(login.stdout.take().unwrap()).lines().map(Result::unwrap);
    if let Some(link) = lines.find(|line| line.starts_with("http")) {
        let mut browser = command(rig, "curl");
        browser.args(["--silent", "--show-error", "--location", &link]);
        Running::start(browser).finish().succeeded();
    }
    let said: String = lines.collect();
    said + &String::from_utf8_lossy(&login.wait_with_output().unwrap().stderr)
}
