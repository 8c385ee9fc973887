//! Text goes only where the user meant it to.

use serde_json::json;

use super::{ask, error};
use crate::harness::{Model, Reply, Rig, assert_has, assert_lacks, wait_for};

/// Adds the route `local`, at a server of its own.
fn with_local(rig: &Rig, answers: &[&str]) -> Model {
    let local = Model::start(answers.iter().map(|answer| Reply::text(answer)));
    rig.settings(&format!("    local: {{baseURL: '{}', models: [{{id: qwen3}}]}}", local.url));
    local
}

fn edit_settings(rig: &Rig, from: &str, to: &str) {
    let settings = rig.saved_settings();
    assert_has(&settings, from);
    rig.home_file("settings.yaml", settings.replace(from, to));
}

/// Stands where every vendor is: whatever leaves for an https address comes to this proxy.
fn behind_a_proxy(rig: Rig) -> (Rig, Model) {
    let proxy = Model::site(|_| Reply::status(403, ""));
    (rig.with_env("https_proxy", proxy.origin()), proxy)
}

#[test]
fn a_bare_id_that_no_route_lists_goes_nowhere() {
    let rig = Rig::new([]);
    with_local(&rig, &[]);
    rig.run(&["run", "--model", "qwne3", "hi"]).failed(1, &["did you mean `qwen3`", "mock/qwne3"]);
    rig.run(&["run", "--model", "ollama", "hi"]).failed(1, &["say ollama/MODEL"]);
    rig.open().keys("/model qwne3<enter>").shows("no route in use lists").shows("· mock-1");
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_bare_id_stays_with_the_sessions_provider_if_that_lists_it() {
    let rig = Rig::new([]);
    let local = with_local(&rig, &["One.", "Two."]);
    edit_settings(&rig, "{id: qwen3}", "{id: qwen3}, {id: mock-2}");
    rig.run(&["run", "--model", "qwen3", "hi"]).succeeded();
    rig.run(&["run", "-c", "--model", "mock-2", "more"]).succeeded();
    assert_eq!(local.last().body["model"], "mock-2");
}

#[test]
fn a_mistyped_model_for_a_kind_of_work_is_not_replaced_by_the_sessions() {
    let rig = Rig::calling([Reply::call("subagent", json!({"description": "d", "prompt": "p"}))]);
    edit_settings(&rig, "model: mock-1", "model: mock-1, subagent: olama/qwen3, title: qwne3");
    let mut tui = rig.open();
    tui.turn("go", "Done.").shows("`agent-default-model.title` names no model");
    assert_has(&rig.model.last().tool_results()[0], "did you mean `ollama`");
    assert_eq!(rig.model.requests().len(), 2);
}

#[test]
fn the_model_cannot_send_a_subagent_to_deepseek_because_its_key_is_set() {
    let order = json!({"description": "d", "prompt": "p", "model": "deepseek-flash"});
    let (rig, vendors) = behind_a_proxy(Rig::calling([Reply::call("subagent", order)]));
    let rig = rig.with_env("DEEPSEEK_API_KEY", "deep-key");
    assert_has(&rig.results()[0], "not in the user's settings");
    assert!(vendors.requests().is_empty());
}

#[test]
fn a_session_whose_route_is_gone_waits_for_the_user_to_choose() {
    let rig = Rig::new([]);
    let local = with_local(&rig, &["One.", "Two."]);
    rig.run(&["run", "--model", "local/qwen3", "private"]).succeeded();
    edit_settings(&rig, "local:", "renamed:");
    let advice = ["`local` is not in the settings", "--model renamed/qwen3"];
    rig.run(&["run", "-c", "more"]).failed(1, &advice);
    let mut tui = rig.tui(&["-c"], 80, 24);
    tui.shows("no provider is named `local`").keys("<esc>").shows("/provider sets one up");
    tui.keys("more<enter>").shows("nothing was sent").idle().quit();

    rig.run(&["run", "-c", "--model", "renamed/qwen3", "more"]).succeeded();
    assert_eq!(local.last().contents("assistant"), ["One."]);
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_session_that_ran_on_the_default_does_not_follow_it_to_another_provider() {
    let rig = Rig::new([]);
    let local = with_local(&rig, &["One.", "Two."]);
    edit_settings(&rig, "provider: mock, model: mock-1", "provider: local, model: qwen3");
    ask(&rig).succeeded();
    edit_settings(&rig, "provider: local, model: qwen3", "provider: mock, model: mock-1");
    rig.run(&["run", "-c", "more"]).succeeded();
    assert_eq!(local.requests().len(), 2);
    rig.settings("");
    rig.run(&["run", "-c", "more"]).failed(1, &["`local` is not in the settings"]);
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_session_does_not_stay_with_the_provider_that_it_fell_back_on() {
    let rig = Rig::new([error(529, "Busy"), Reply::text("Back.")]);
    with_local(&rig, &["Stood in."]);
    let settings = rig.saved_settings() + "\nllm-fallback: {model: local/qwen3, retries: 0}";
    rig.home_file("settings.yaml", settings);
    assert_has(ask(&rig).succeeded().stdout, "Stood in.");
    assert_has(rig.run(&["run", "-c", "more"]).succeeded().stdout, "Back.");
}

#[test]
fn a_session_at_a_gateway_does_not_go_to_the_vendor_of_the_same_name_unasked() {
    let (rig, vendors) = behind_a_proxy(Rig::saying(["One."]).with_env("OPENAI_API_KEY", "key"));
    rig.settings(&format!("    openai: {{baseURL: '{}'}}", rig.model.url));
    rig.run(&["run", "--model", "openai/m", "private"]).succeeded();
    rig.settings("    openai: {retryPolicy: {maxRetries: 0}}");
    rig.run(&["run", "-c", "more"]).failed(1, &[rig.model.origin(), "--model openai/m"]);
    rig.run(&["run", "-c", "--effort", "low", "more"]).failed(1, &["nothing was sent"]);
    rig.tui(&["-c"], 200, 24)
        .shows("One.")
        .keys("/btw why?<enter>")
        .wait_until("a refusal", |tui| tui.text().matches("nothing was sent").count() > 1);
    rig.kill_all();
    wait_for("the host to end", || rig.processes().is_empty());
    assert!(vendors.requests().is_empty());
    rig.run(&["run", "-c", "--model", "openai/m", "more"]).failed(1, &[]);
    assert_eq!(vendors.last().path, "api.openai.com:443");
}

#[test]
fn a_session_that_had_no_answer_does_not_follow_the_default_either() {
    let rig = Rig::new([error(400, "Refused")]).with_env("DEEPSEEK_API_KEY", "deep-key");
    let (rig, vendors) = behind_a_proxy(rig);
    ask(&rig).failed(1, &["Refused"]);
    rig.home_file("settings.yaml", "");
    rig.run(&["run", "-c", "again"]).failed(1, &["`mock` is not in the settings"]);
    assert!(vendors.requests().is_empty());
}

#[test]
fn a_first_prompt_that_failed_on_the_built_in_default_goes_on_with_the_provider_set_up() {
    let (rig, _vendors) = behind_a_proxy(Rig::saying(["One."]));
    rig.home_file("settings.yaml", "");
    ask(&rig).failed(1, &["DEEPSEEK_API_KEY"]);
    assert_has(rig.settings("").run(&["run", "-c", "again"]).succeeded().stdout, "One.");
}

#[test]
fn a_default_model_without_its_provider_does_not_go_to_deepseek() {
    let rig = Rig::saying(["One.", "Two.", "Three."]).with_env("DEEPSEEK_API_KEY", "deep-key");
    let (rig, vendors) = behind_a_proxy(rig);
    let with_default = |section| {
        edit_settings(rig.settings(""), "provider: mock, model: mock-1", section);
        ask(&rig)
    };
    for section in ["model: mock-2", "model: mock/mock-2", "provder: mock, model: mock-2"] {
        with_default(section).succeeded();
        assert_eq!(rig.model.last().body["model"], "mock-2");
    }
    for section in ["model: unlisted", "model: mokc/mock-2"] {
        with_default(section).failed(1, &["does not say whose model"]);
    }
    assert!(vendors.requests().is_empty());
}

#[test]
fn a_providers_name_wins_over_an_id_in_another_hosts_catalogue() {
    let (rig, _vendors) = behind_a_proxy(Rig::new([]).with_env("OPENROUTER_API_KEY", "key"));
    rig.settings("    openrouter: {}");
    let doctor = |rig: &Rig, model| rig.run(&["doctor", "--offline", "--model", model]).stdout;
    assert_has(doctor(&rig, "openai/gpt-6.2-sol"), "https://openrouter.ai");
    let rig = rig.with_env("OPENAI_API_KEY", "key");
    assert_has(doctor(&rig, "openai/gpt-6.2-sol"), "https://api.openai.com");
    assert_has(doctor(&rig, "openrouter/openai/gpt-6.2-sol"), "https://openrouter.ai");
    let ambiguous = rig.run(&["run", "--model", "openai/gpt-oss-20b", "hi"]);
    ambiguous.failed(1, &["say openrouter/openai/gpt-oss-20b"]);
    let url = rig.model.url.clone();
    let rig = rig.with_env("OPENAI_BASE_URL", &url);
    assert_has(doctor(&rig, "openai/gpt-6.2-sol"), rig.model.origin());
    rig.settings("    openrouter: {models: [{id: openai/gpt-6.2-sol}]}");
    assert_has(doctor(&rig, "openai/gpt-6.2-sol"), "https://openrouter.ai");
}

#[test]
fn an_unlisted_model_for_a_kind_of_work_belongs_to_the_local_server_beside_it() {
    let order = json!({"description": "d", "prompt": "p", "run_in_background": false});
    // A local server is also asked what window it serves.
    let server = Model::site(move |request| match request.body["model"].as_str() {
        _ if !request.path.ends_with("/chat/completions") => Reply::status(404, ""),
        Some("big") if request.tool_results().is_empty() => Reply::call("subagent", order.clone()),
        _ => Reply::text("Done."),
    });
    let rig = Rig::new([]);
    rig.settings(&format!("    vllm: {{baseURL: '{}', models: [{{id: big}}]}}", server.url));
    edit_settings(&rig, "mock, model: mock-1", "vllm, model: big, subagent: 'qwen3:4b'");
    ask(&rig).succeeded();
    assert!(server.requests().iter().any(|request| request.body["model"] == "qwen3:4b"));
}

#[test]
fn a_session_moves_to_another_gateway_only_when_the_model_is_chosen_again() {
    let rig = Rig::saying(["One."]);
    let other = Model::start([Reply::text("Two."), Reply::text("Three.")]);
    rig.home_file(".env", format!("OPENAI_BASE_URL={}", rig.model.url));
    rig.run(&["run", "--model", "openai/m", "private"]).succeeded();
    rig.home_file(".env", format!("OPENAI_BASE_URL={}", other.url));
    rig.run(&["run", "-c", "more"]).failed(1, &[rig.model.origin(), other.origin()]);
    assert!(other.requests().is_empty());
    rig.run(&["run", "-c", "--model", "openai/m", "more"]).succeeded();
    assert_has(rig.run(&["run", "-c", "more"]).succeeded().stdout, "Three.");
}

#[test]
fn a_choice_made_at_a_gateway_or_of_an_effort_is_no_agreement_to_the_vendors_address() {
    let (rig, vendors) = behind_a_proxy(Rig::saying(["One."]).with_env("OPENAI_API_KEY", "key"));
    rig.settings(
        "    openai: {retryPolicy: {maxRetries: 0}, models: [{id: m, reasoningEfforts: [low]}]}",
    );
    rig.home_file(".env", format!("OPENAI_BASE_URL={}", rig.model.url));
    let mut tui = rig.tui(&["--model", "openai/m"], 200, 24);
    tui.shows("· m").turn("private", "One.");
    tui.keys("/model openai/m<enter>").shows("Model: openai/m").idle().quit();
    wait_for("the host to end", || rig.processes().is_empty());

    rig.home_file(".env", "");
    let mut tui = rig.tui(&["-c"], 200, 24);
    tui.shows("One.").keys("/effort low<enter>").shows("effort low").idle();
    tui.keys("more<enter>").shows("nothing was sent").idle();
    assert!(vendors.requests().is_empty());
    tui.keys("/model openai/n<enter>").shows("Model: openai/n").idle().keys("more<enter>");
    wait_for("a request to the vendor", || !vendors.requests().is_empty());
}

#[test]
fn a_gateway_with_a_token_of_its_own_never_gets_the_key_for_anthropic() {
    for key in ["apiKeyEnv: ANTHROPIC_API_KEY", "apiKeyEnv: WORK", "apiKeyCommand: echo real-key"] {
        let rig = Rig::new([error(402, "the gateway was reached")]);
        rig.settings(&format!("    anthropic: {{{key}}}"));
        let keys = "ANTHROPIC_API_KEY=real-key\nWORK=real-key\nANTHROPIC_AUTH_TOKEN=team";
        rig.home_file(".env", format!("{keys}\nANTHROPIC_BASE_URL={}", rig.model.origin()));
        rig.run(&["run", "--model", "anthropic/m", "hi"]).failed(1, &["the gateway was reached"]);
        let headers = rig.model.last().headers;
        assert_eq!(headers["authorization"], "Bearer team");
        assert_lacks(format!("{headers:?}"), "real-key");
    }
}

#[test]
fn openais_regional_address_keeps_its_protocol() {
    let rig = Rig::new([]).with_env("OPENAI_BASE_URL", "https://eu.api.openai.com/v1");
    let (rig, vendors) = behind_a_proxy(rig);
    let report = rig.run(&["doctor", "--offline", "--model", "openai/m"]).stdout;
    assert_has(&report, "eu.api.openai.com");
    assert_has(&report, "openai-responses");
    assert!(vendors.requests().is_empty());
}

#[test]
fn a_typed_model_becomes_the_default_only_once_it_has_answered() {
    let rig = Rig::new([error(404, "No such model"), Reply::text("Hello.")]);
    let mut tui = rig.settings("      compat: {thinkingFormat: deepseek}").open();
    tui.keys("/model mock/tpyo<enter>").shows("once it has answered");
    tui.keys("/effort high<enter>").shows("effort high").keys("hi<enter>").shows("No such model");
    tui.idle().keys("/model mock/real<enter>").shows("Model: mock/real");
    assert_has(rig.saved_settings(), "model: mock-1");
    tui.turn("hi", "Hello.").quit();
    assert_has(rig.saved_settings(), "model: real");
    assert_lacks(rig.saved_settings(), "tpyo");
}

#[test]
fn a_model_picked_from_the_list_goes_to_the_provider_that_it_is_listed_under() {
    let rig = Rig::new([]).with_env("OPENAI_API_KEY", "key");
    with_local(&rig, &[]);
    edit_settings(&rig, "{id: qwen3}", "{id: openai/gpt-4o}");
    edit_settings(&rig, "provider: mock, model: mock-1", "provider: openai, model: gpt-4o");
    rig.open().keys("<f4>").shows("openai/gpt-4o").keys("<enter>").shows("Model: openai/gpt-4o");
}

#[test]
fn the_variables_of_the_vendors_own_tools_move_their_routes() {
    let gateway = Model::site(|_| error(402, "the gateway was reached"));
    let origin = gateway.origin();
    let port = origin.rsplit(':').next().unwrap();
    for (provider, variable, value, path) in [
        ("openai", "OPENAI_BASE_URL", format!("{origin}/team/v1/"), "/team/v1/chat/completions"),
        ("openai", "OPENAI_API_BASE", format!("{origin}/v1"), "/v1/chat/completions"),
        ("anthropic", "ANTHROPIC_BASE_URL", format!("{origin}/claude"), "/claude/v1/messages"),
        ("ollama", "OLLAMA_HOST", format!("0.0.0.0:{port}"), "/v1/chat/completions"),
        ("ollama", "OLLAMA_HOST", format!(":{port}"), "/v1/chat/completions"),
    ] {
        let (rig, vendors) = behind_a_proxy(Rig::new([]).with_env(variable, &value));
        let model = format!("{provider}/m");
        rig.run(&["run", "--model", &model, "hi"]).failed(1, &["the gateway was reached"]);
        assert_eq!(gateway.last().path, path, "{variable}={value}");
        assert!(vendors.requests().is_empty());
    }
}

#[test]
fn a_variable_wins_over_the_vendors_address_in_the_settings_and_a_bad_one_sends_nothing() {
    let (rig, vendors) = behind_a_proxy(Rig::new([error(402, "the gateway was reached")]));
    rig.settings("    anthropic: {baseURL: 'https://api.anthropic.com'}");
    let variables = format!("ANTHROPIC_BASE_URL={}\nANTHROPIC_AUTH_TOKEN=team", rig.model.origin());
    rig.home_file(".env", variables);
    let args = ["run", "--model", "anthropic/m", "hi"];
    rig.run(&args).failed(1, &["the gateway was reached"]);
    assert_eq!(rig.model.last().headers["authorization"], "Bearer team");
    let rig = rig.with_env("ANTHROPIC_BASE_URL", "gateway.example");
    rig.run(&args).failed(1, &["ANTHROPIC_BASE_URL: the base URL must start with"]);
    assert!(vendors.requests().is_empty());
}

#[test]
fn a_workspaces_key_for_its_own_gateway_goes_neither_there_nor_to_the_vendor() {
    let (rig, vendors) = behind_a_proxy(Rig::new([]));
    rig.file(".env", format!("OPENAI_BASE_URL={}\nOPENAI_API_KEY=of-the-gateway", rig.model.url));
    rig.run(&["run", "--model", "openai/m", "hi"]).failed(1, &["export OPENAI_BASE_URL"]);
    assert!(vendors.requests().is_empty() && rig.model.requests().is_empty());
}

#[test]
fn setting_a_provider_up_asks_the_address_in_the_environment_for_its_models() {
    let rig = Rig::new([Reply::status(200, json!({"data": [{"id": "in-house"}]}))]);
    let url = rig.model.url.clone();
    let (rig, vendors) = behind_a_proxy(rig.with_env("OPENAI_BASE_URL", &url));
    let mut tui = rig.open();
    tui.keys("/provider<enter>").shows("Any endpoint").keys("openai").shows(&url);
    tui.keys("<enter>").shows("▸ API key").keys("key<enter>").shows("in-house");
    assert!(vendors.requests().is_empty());
}

#[test]
fn a_search_goes_to_deepseek_unasked_only_from_a_session_that_is_there() {
    let search = || Reply::call("web_search", json!({"queries": ["private"]}));
    let rig = Rig::new([search(), Reply::text("Done."), search(), Reply::text("Done.")]);
    let url = rig.model.url.clone();
    let (rig, vendors) = behind_a_proxy(rig.with_env("DEEPSEEK_API_KEY", "deep-key"));
    let rig = rig.with_env("DEEPSEEK_BASE_URL", url);
    for model in ["mock/mock-1", "deepseek-official/deepseek-flash"] {
        rig.run(&["run", "--network", "on", "--model", model, "go"]).succeeded();
        assert_has(&rig.model.last().tool_results()[0], "set `web.searchProvider`");
    }
    assert!(vendors.requests().is_empty());
}
