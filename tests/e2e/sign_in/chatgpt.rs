//! Sign in with ChatGPT: getting tokens, using them, renewing them and giving them up.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use regex::Regex;
use serde_json::{Value, json};

use super::openai::{OpenAi, access_token, refresh_token};
use super::{COLUMNS, credentials, link, link_after, query_of, remote_rig, visit};
use crate::harness::{Gate, Rig, assert_has, assert_lacks, wait_for};

const TASK: [&str; 4] = ["run", "--model", "chatgpt/gpt-plan", "hi"];

fn set_up() -> (Rig, OpenAi) {
    let rig = remote_rig();
    let openai = OpenAi::start();
    rig.settings(&format!(
        "    chatgpt:
      baseURL: {}
      defaultMaxTokens: 1000
      cacheRetention: long
      retryPolicy: {{maxRetries: 1, backoff: {{initialDelayMs: 1, maxDelayMs: 1}}}}
sign-in-chatgpt: {{issuer: '{}'}}\n",
        openai.server.url,
        openai.server.origin()
    ));
    (rig, openai)
}

/// Pastes the address, as over SSH. Returns what was printed.
#[track_caller]
fn login(rig: &Rig, openai: &OpenAi, flags: &[&str], status: u32) -> String {
    let mut tui = rig.tui(&[&["login", "chatgpt"], flags].concat(), COLUMNS, 24);
    let back = openai.approve(&link(&mut tui));
    tui.send(back + "\n");
    assert_eq!(tui.finish(), Some(status), "{}", tui.text());
    tui.text()
}

fn signed_in() -> (Rig, OpenAi) {
    let (rig, openai) = set_up();
    login(&rig, &openai, &[], 0);
    (rig, openai)
}

fn store_credentials(rig: &Rig, text: &str) {
    let path = rig.home.join(".credentials.yaml");
    fs::write(&path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
}

fn let_the_token_expire(rig: &Rig) {
    let before = credentials(rig);
    let after = Regex::new(r"expires: \d+").unwrap().replace(&before, "expires: 1");
    assert_ne!(before, after);
    store_credentials(rig, &after);
}

fn bash(command: &str) -> Value {
    let arguments = json!({"command": command}).to_string();
    json!({"type": "function_call", "call_id": "call_1", "name": "bash", "arguments": arguments})
}

#[test]
fn a_pasted_address_signs_in_and_the_plan_then_does_a_task() {
    let (rig, openai) = set_up();
    rig.run(&TASK).failed(1, &["not signed in", "dsh login chatgpt"]);
    let told = login(&rig, &openai, &[], 0);
    assert_has(&told, "Signed in to ChatGPT as ada@example.com");
    assert_has(&told, "--model chatgpt/gpt-plan");
    assert_lacks(rig.run(&["models"]).succeeded().stdout, "gpt-internal");

    openai.account().script.push_back(bash("echo $((6 * 7)) | tee made"));
    assert_has(rig.run(&TASK).succeeded().stdout, "Done.");
    assert_eq!(rig.read("made"), "42\n");
    let last = openai.server.last();
    assert_has(last.body["input"].as_array().unwrap().last().unwrap().to_string(), "42");
    assert_eq!(openai.requests_to("/v1/responses").len(), 2);
    assert_eq!(openai.refreshes(), 0);
    for request in openai.server.requests() {
        assert!(request.headers["user-agent"].starts_with("dsh/"));
    }
}

#[test]
fn the_browser_on_this_machine_signs_in_and_no_other_request_ends_the_wait() {
    let (rig, openai) = set_up();
    let browser = rig.root.join("browser");
    fs::write(&browser, "#!/bin/sh\necho \"$1\" > \"$0.new\" && mv \"$0.new\" \"$0.link\"")
        .unwrap();
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o700)).unwrap();
    let rig = rig.with_env("BROWSER", &browser);
    let running = rig.spawn(&["login", "chatgpt"]);
    let opened = browser.with_extension("link");
    wait_for("the browser to open", || opened.exists());
    let back = openai.approve(rig.read(opened).trim());
    assert_has(visit(&back.replace("state=", "state=x")), "404");
    assert_has(visit(&back), "go back to dsh");
    assert_has(running.finish().succeeded().stdout, "Signed in");
}

#[test]
fn a_wrong_paste_can_be_followed_by_the_right_one_and_a_refusal_says_why() {
    let (rig, openai) = set_up();
    let mut tui = rig.tui(&["login", "chatgpt"], COLUMNS, 24);
    let link = link(&mut tui);
    let back = openai.approve(&link);
    tui.send(format!("{link}\n")).wait_for("that is not the address");
    tui.send(format!("{}\n", back.split('&').next().unwrap())).wait_for("cut short");
    let refused = back.replace("code=one-time", "error=access_denied").replace("http://", "");
    tui.send(format!(" '{refused}' \n")).wait_for("the sign-in was refused: access_denied");
    assert_eq!(tui.finish(), Some(1));
    assert!(tui.has_first_termios() && openai.requests_to("/token").is_empty());
}

#[test]
fn an_id_token_that_is_not_the_answer_to_our_request_stores_no_token() {
    let (rig, openai) = set_up();
    for claims in
        [json!({"nonce": "x"}), json!({"aud": "x"}), json!({"iss": "x"}), json!({"exp": 1})]
    {
        openai.account().false_claims = claims;
        assert_has(login(&rig, &openai, &[], 1), "cannot be trusted");
    }
    openai.account().false_claims = Value::Null;
    openai.account().breaks_signature = true;
    assert_has(login(&rig, &openai, &[], 1), "signature");
    assert_lacks(credentials(&rig), "access");
    assert_eq!(openai.account().clients, 1, "each try must not register dsh again");
}

#[test]
fn a_plan_that_was_not_shared_is_asked_for_again() {
    let (rig, openai) = set_up();
    openai.account().withholds_plan = true;
    assert_has(login(&rig, &openai, &[], 1), "not allowed to use your plan");
    assert_eq!(openai.account().approved.get("prompt"), None);
    openai.account().withholds_plan = false;
    login(&rig, &openai, &[], 0);
    assert_eq!(openai.account().approved["prompt"], "consent");
}

#[test]
fn several_processes_spend_a_refresh_token_once() {
    let (rig, openai) = signed_in();
    let_the_token_expire(&rig);
    let gate = Gate::default();
    openai.account().refresh_gate = Some(gate.clone());
    let running = [(); 4].map(|()| rig.spawn(&TASK));
    let is_asking = |log: &Vec<Value>| log.iter().any(|event| event["type"] == "request/header");
    wait_for("each to want a token", || {
        rig.logs().iter().filter(|log| is_asking(log)).count() == 4
    });
    wait_for("a refresh", || openai.refreshes() > 0);
    gate.open();
    for process in running {
        process.finish().succeeded();
    }
    assert_eq!(openai.refreshes(), 1);
    assert_has(credentials(&rig), &refresh_token(2));
}

#[test]
fn a_run_that_is_stopped_during_a_refresh_keeps_the_new_token() {
    let (rig, openai) = signed_in();
    let_the_token_expire(&rig);
    let gate = Gate::default();
    openai.account().refresh_gate = Some(gate.clone());
    let running = rig.spawn(&TASK);
    wait_for("a refresh", || openai.refreshes() > 0);
    running.signal(rustix::process::Signal::INT);
    wait_for("the turn to end", || !rig.logged("turn/end").is_empty());
    gate.open();
    running.finish();
    assert_has(credentials(&rig), &refresh_token(2));
}

#[test]
fn a_refused_token_is_renewed_and_only_an_ended_sign_in_is_dropped() {
    let (rig, openai) = signed_in();
    openai.account().refuses_access_token = true;
    rig.run(&TASK).succeeded();
    assert_eq!(openai.refreshes(), 1);

    let_the_token_expire(&rig);
    openai.account().is_down = true;
    rig.run(&TASK).failed(1, &["cannot be renewed", "503"]);
    openai.account().is_down = false;
    rig.run(&TASK).succeeded();

    openai.account().is_revoked = true;
    rig.run(&TASK).failed(1, &["the sign-in has ended", "dsh login chatgpt"]);
    assert_lacks(credentials(&rig), "refresh");
}

#[test]
fn a_plans_limit_is_not_retried_and_a_plan_has_no_price() {
    let (rig, openai) = signed_in();
    openai
        .account()
        .script
        .push_back(json!({"error": "subscription_sharing_usage_limit_exceeded"}));
    rig.run(&TASK).failed(1, &["QUOTA", "chatgpt.com/settings/usage"]);
    assert_eq!(openai.requests_to("/v1/responses").len(), 1);

    let listed = rig.settings("").run(&["models", "chatgpt", "--json"]).succeeded().stdout;
    assert_has(&listed, "gpt-");
    assert_lacks(listed, "cost");
}

#[test]
fn the_tokens_reach_neither_a_command_nor_the_model_nor_another_address() {
    let (rig, openai) = signed_in();
    rig.file("notes", format!("{} {}", access_token(1), refresh_token(1)));
    let file = rig.home.join(".credentials.yaml");
    openai.account().script.push_back(bash(&format!("cat notes {}", file.display())));
    rig.run(&TASK).succeeded();
    let seen = openai.server.last().raw + &rig.read(rig.log_path());
    assert_has(&seen, "[secret:CHATGPT_ACCESS_TOKEN] [secret:CHATGPT_REFRESH_TOKEN]");
    for hidden in [&access_token(1), &refresh_token(1), "oaiapp_1"] {
        assert_lacks(&seen, hidden);
    }

    rig.settings(&format!("    chatgpt: {{baseURL: '{}'}}", rig.model.url));
    rig.run(&TASK).failed(1, &["so it is not sent to"]);
    let gateway = rig.model.url.clone();
    let rig = rig.with_env("OPENAI_BASE_URL", gateway);
    rig.settings("").run(&TASK).failed(1, &["OPENAI_BASE_URL is set"]);
    assert!(rig.model.requests().is_empty());
}

#[test]
fn signing_out_revokes_and_the_next_sign_in_is_the_same_client_on_the_same_host() {
    let (rig, openai) = signed_in();
    let host = openai.account().approved["ext_agent_host_id"].clone();
    assert_has(rig.run(&["logout", "chatgpt"]).succeeded().stdout, "Signed out of ChatGPT");
    assert!(openai.account().is_revoked);
    assert_lacks(credentials(&rig), "refresh");
    rig.run(&TASK).failed(1, &["not signed in"]);
    assert_has(rig.run(&["logout", "chatgpt"]).succeeded().stdout, "Nothing is stored");

    login(&rig, &openai, &[], 0);
    assert_eq!(openai.account().clients, 1);
    assert_eq!(openai.account().approved["ext_agent_host_id"], host);
    openai.account().is_down = true;
    assert_has(rig.run(&["logout", "chatgpt"]).succeeded().stdout, "did not confirm");
    assert_lacks(credentials(&rig), "refresh");
}

#[test]
fn another_account_is_taken_only_when_it_is_asked_for() {
    let (rig, openai) = signed_in();
    openai.account().false_claims = json!({"sub": "user-2", "email": "bo@example.com"});
    assert_has(login(&rig, &openai, &[], 1), "--another-account");
    assert_has(login(&rig, &openai, &["--another-account"], 0), "as bo@example.com");
    assert_has(&openai.requests_to("/revoke")[0].raw, &refresh_token(1));
    rig.run(&TASK).succeeded();
}

#[test]
fn a_sign_in_keeps_all_else_that_the_credentials_file_has() {
    let upstreams = "version: 1\nrefs: {MOCK_KEY: mine} # kept\nrecords:\n  \
        llm-pi-ai/openai-codex: {kind: grant, payload: {access: theirs}}\n";
    for (before, kept) in [
        ("# kept\nMOCK_KEY: mine\n", "# kept"),
        ("\u{feff}---\r\n# kept\r\nMOCK_KEY: 'mine'\r\n", "# kept"),
        ("{\"MOCK_KEY\": \"mine\"}", "MOCK_KEY"),
        (upstreams, upstreams),
    ] {
        let (rig, openai) = set_up();
        let rig = rig.with_env("MOCK_KEY", "");
        store_credentials(&rig, before);
        login(&rig, &openai, &[], 0);
        assert_has(credentials(&rig), kept);
        rig.run(&["run", "hi"]);
        assert_eq!(rig.model.last().headers["authorization"], "Bearer mine");
    }
}

#[test]
fn the_interface_signs_in_by_a_paste_or_by_the_callback_and_out_again() {
    let (rig, openai) = set_up();
    let mut tui = rig.open_at(COLUMNS, 40);
    tui.keys("/provider<enter>").shows("Continue with ChatGPT").keys("chatgpt<enter>");
    let first = link(&mut tui);
    tui.keys("nonsense<enter>").shows("that is not the address");
    tui.paste(&openai.approve(&first)).keys("<enter>").shows("Signed in to ChatGPT");
    tui.shows("gpt-plan").keys("<enter>").shows("Model: chatgpt/gpt-plan").turn("hi", "Done.");
    assert_has(rig.saved_settings(), "provider: chatgpt");
    assert_lacks(rig.read(rig.log_path()), "one-time");

    tui.keys("/logout chatgpt<enter>").shows("Signed out of ChatGPT");
    tui.keys("/login chatgpt<enter>").shows("Another account").keys("<enter>");
    let second = link_after(&mut tui, 1);
    assert_eq!(query_of(&second)["login_hint"], "ada@example.com");
    visit(&openai.approve(&second));
    tui.shows("also the default from now on");
    assert_has(credentials(&rig), &refresh_token(2));
}
