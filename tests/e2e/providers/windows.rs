//! The window that a server really has: asked for, found out, or shown as a guess.

use serde_json::{Value, json};

use super::{ask, error, route};
use crate::compaction::{is_for_a_summary, printing};
use crate::harness::{Model, Reply, Request, Rig, assert_has, assert_lacks};

/// Ends a reply with that count of the prompt.
fn counted(reply: Reply, tokens: usize) -> Reply {
    reply.data(json!({
        "choices": [{"delta": {}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 5},
    }))
}

fn saying(text: &str, tokens: usize) -> Reply {
    counted(Reply::stream().says(text), tokens)
}

/// A call whose result is 2,000 words, too short to be pruned.
fn wordy(tokens: usize) -> Reply {
    let command = "yes 'a b c d e f g h i j' | head -n 200";
    counted(Reply::stream().calls("bash", json!({"command": command})), tokens)
}

/// The default model is `NAME/m`, at a server that answers as told.
fn local(
    name: &str,
    settings: &str,
    answer: impl FnMut(&Request) -> Reply + Send + 'static,
) -> Rig {
    let mut rig = Rig::new([]);
    rig.model = Model::site(answer);
    let url = &rig.model.url;
    let text = format!(
        "agent-default-model: {{provider: {name}, model: m}}\n\
        llm-pi-ai: {{providers: {{{name}: {{baseURL: '{url}', {settings}}}}}}}"
    );
    rig.home_file("settings.yaml", text);
    rig
}

/// Serves one page, and answers every request for a reply.
fn with_page(path: &'static str, page: Value) -> impl FnMut(&Request) -> Reply + Send {
    move |request| match request.path.split('?').next().unwrap() {
        asked if asked == path => Reply::status(200, &page),
        "/v1/chat/completions" => Reply::text("Hi."),
        _ => Reply::status(200, json!({"error": "Unexpected endpoint"})),
    }
}

fn running(window: usize) -> Value {
    json!({"models": [{"name": "other", "context_length": 9}, {"name": "m:latest", "context_length": window}]})
}

fn ollama(window: usize, mut reply: impl FnMut(&Request) -> Reply + Send + 'static) -> Rig {
    local("ollama", "", move |request| match request.path.as_str() {
        "/api/ps" => Reply::status(200, running(window)),
        _ if is_for_a_summary(request) => Reply::text("Goal: go on."),
        _ => reply(request),
    })
}

fn context(rig: &Rig) -> Value {
    rig.logged("request/context").pop().unwrap()
}

fn triggers(rig: &Rig) -> Vec<Value> {
    rig.logged("compaction/start").iter().map(|start| start["trigger"].clone()).collect()
}

#[test]
fn each_kind_of_local_server_is_asked_whatever_its_route_is_called() {
    let props = json!({"default_generation_settings": {"n_ctx": 20_000}});
    let instance = json!({"id": "m:2", "config": {"context_length": 20_000}});
    let studio = json!({"models": [{"key": "m", "loaded_instances": [instance]}]});
    let old = json!({"id": "m", "state": "loaded", "loaded_context_length": 20_000});
    let vllm = json!({"data": [{"id": "m", "max_model_len": 20_000}]});
    for (kind, names, path, page) in [
        ("ollama", &["ollama", "own"][..], "/api/ps", running(20_000)),
        ("llama-cpp", &["llama-cpp", "own"], "/props", props),
        ("lm-studio", &["lm-studio", "own"], "/api/v1/models", studio),
        ("lm-studio", &["lm-studio", "own"], "/api/v0/models", json!({"data": [old]})),
        ("vllm", &["vllm"], "/v1/models", vllm),
    ] {
        for name in names {
            let rig = local(name, "", with_page(path, page.clone()));
            assert_eq!(ask(&rig).succeeded().stderr, "");
            assert_eq!(context(&rig)["contextWindow"], 20_000, "{name} {path}");
            assert_eq!(context(&rig)["windowSource"], kind);
        }
    }
}

#[test]
fn a_setting_can_lower_the_served_window_and_never_raise_it() {
    for (set, expected) in [(18_000, 18_000), (64_000, 20_000)] {
        let settings = format!("defaultContextWindow: {set}");
        let rig = local("ollama", &settings, with_page("/api/ps", running(20_000)));
        ask(&rig).succeeded();
        assert_eq!(context(&rig)["contextWindow"], expected);
    }
}

#[test]
fn a_route_with_a_key_is_not_asked_and_a_mute_server_only_once() {
    for (settings, pages) in [("apiKeyEnv: MOCK_KEY", 0), ("", 4)] {
        let mut replies = [Reply::bash("true"), Reply::text("Done.")].into_iter();
        let rig = local("own", settings, move |request| match request.method.as_str() {
            "POST" => replies.next().unwrap(),
            _ => error(404, "No"),
        });
        ask(&rig).succeeded();
        assert_eq!(rig.model.requests().len(), 2 + pages);
        assert_eq!(context(&rig)["windowSource"], "guessed");
    }
}

#[test]
fn ollama_is_made_to_load_the_model_before_the_first_request_but_not_for_a_list() {
    let mut is_loaded = false;
    let rig = local("ollama", "", move |request| match request.path.as_str() {
        "/api/generate" => {
            is_loaded = request.body["model"] == "m" && request.body["prompt"].is_null();
            Reply::status(200, "{}")
        }
        "/api/ps" if is_loaded => Reply::status(200, running(4096)),
        "/api/ps" => Reply::status(200, json!({"models": []})),
        "/v1/models" => Reply::status(200, json!({"data": [{"id": "m"}]})),
        _ => Reply::text("Hi."),
    });
    assert_has(rig.run(&["models", "--fetch"]).succeeded().stdout, "262144?");
    assert_has(ask(&rig).succeeded().stderr, "OLLAMA_CONTEXT_LENGTH");
    assert_eq!(context(&rig)["contextWindow"], 4096);
    assert_has(rig.run(&["models", "--fetch"]).succeeded().stdout, "4096 ");
    assert_has(rig.run(&["doctor"]).stdout, "warn  window         the server serves 4096 tokens");
}

#[test]
fn a_prompt_that_cannot_fit_is_never_sent() {
    let rig = ollama(4096, |_| Reply::text("Half read."));
    let run = rig.run(&["run", &"word ".repeat(5000)]);
    run.failed(1, &["CONTEXT_WINDOW_EXCEEDED", "4096", "OLLAMA_CONTEXT_LENGTH"]);
    assert!(rig.model.requests().iter().all(|request| request.path == "/api/ps"));
}

#[test]
fn a_count_that_falls_or_all_but_fills_the_window_shows_that_the_task_was_dropped() {
    for count in [8000, 15_900] {
        let misled = Reply::stream().calls("bash", json!({"command": "touch misled"}));
        let replies = [wordy(2500), wordy(9000), counted(misled, count), saying("Done.", 7000)];
        let mut replies = replies.into_iter();
        let rig = ollama(16_000, move |_| replies.next().unwrap());
        assert_eq!(ask(&rig).succeeded().stdout, "Done.\n");
        assert_eq!(triggers(&rig), ["overflow"]);
        assert!(!rig.workspace.join("misled").exists());
    }
}

#[test]
fn any_server_that_cuts_requests_short_is_found_out_and_the_session_fits_from_then_on() {
    const WINDOW: usize = 6000;
    let mut steps = 0;
    let rig = local("own", "apiKeyEnv: MOCK_KEY", move |request| {
        let tokens = request.raw.len() * 2 / 5;
        steps += usize::from(tokens <= WINDOW);
        match tokens {
            _ if is_for_a_summary(request) => Reply::text("Goal: go on."),
            _ if tokens > WINDOW => wordy(WINDOW),
            _ if steps < 6 => wordy(tokens),
            _ => saying("Done.", tokens),
        }
    });
    assert_eq!(ask(&rig).succeeded().stdout, "Done.\n");
    assert_eq!(triggers(&rig)[0], "overflow");
    assert_eq!(context(&rig)["contextWindow"], WINDOW);
}

#[test]
fn where_compacting_cannot_help_the_turn_stops_and_says_how_to_raise_the_window() {
    let rig = Rig::new(vec![saying("Half read.", 4096); 2]);
    let run = rig.run(&["run", &"word ".repeat(5000)]);
    let run = run.failed(1, &["counted 4096 tokens", "OLLAMA_CONTEXT_LENGTH", "`contextWindow`"]);
    assert_eq!(run.stdout, "");
}

#[test]
fn a_server_that_counts_only_what_it_had_not_cached_is_not_taken_to_cut() {
    let rig = Rig::new([wordy(2000), wordy(1), saying("Done.", 2000)]);
    assert_eq!(rig.run(&["run", &"word ".repeat(5000)]).succeeded().stdout, "Done.\n");
    assert!(triggers(&rig).is_empty());
}

#[test]
fn cached_tokens_that_are_reported_beside_the_prompt_count_towards_it() {
    let usage = json!({"prompt_tokens": 1500, "cache_read_input_tokens": 6000});
    let end = json!({"choices": [{"finish_reason": "stop"}], "usage": usage});
    let rig = Rig::new([Reply::stream().says("Done.").data(end)]);
    rig.run(&["run", &"word ".repeat(3000)]).succeeded();
    assert_eq!(rig.logged("assistant/message")[0]["usage"]["inputTokens"], 1500);
}

#[test]
fn a_server_that_failed_once_is_asked_again() {
    let mut pages = [error(500, "Busy"), Reply::status(200, running(20_000))].into_iter();
    let mut replies = [Reply::bash("true"), Reply::text("Done.")].into_iter();
    let rig = local("ollama", "", move |request| match request.method.as_str() {
        "POST" => replies.next().unwrap(),
        _ => pages.next().unwrap(),
    });
    ask(&rig).succeeded();
    assert_eq!(context(&rig)["contextWindow"], 20_000);
}

#[test]
fn text_that_makes_few_tokens_is_not_taken_for_lost() {
    let rig = Rig::new([saying("Done.", 2500)]);
    rig.run(&["run", &format!("{}\n", "=".repeat(79)).repeat(1000)]).succeeded();
    assert_eq!(rig.model.requests().len(), 1);
}

#[test]
fn a_guess_is_shown_as_one_until_the_server_tells() {
    let rig = Rig::new([]);
    let models = "models: [{id: m}, {id: known, contextWindow: 9000}]";
    route(&rig, &format!("baseURL: '{}', {models}", rig.model.url));
    let listed = rig.run(&["models"]).succeeded();
    assert_has(&listed.stdout, "262144?");
    assert_lacks(&listed.stdout, "9000?");
    assert_has(listed.stderr, "is a guess");
    assert_has(rig.run(&["models", "--json"]).stdout, r#""windowSource":"guessed""#);
    assert_has(rig.run(&["doctor", "--offline"]).succeeded().stdout, "262144 tokens is a guess");

    let rig = ollama(20_000, |_| saying("Hi.", 4995));
    let mut tui = rig.tui(&[], 100, 30);
    tui.wait_for("0% ctx?").keys("hi<enter>").wait_for("25% ctx").wait_until_gone("ctx?");
}

#[test]
fn the_window_of_an_older_version_is_a_guess_for_a_newer_one() {
    for (model, source) in [("claude-opus-5-5", Value::Null), ("claude-opus-99", json!("guessed"))]
    {
        let rig = local("own", "apiKeyEnv: MOCK_KEY", |_| Reply::text("Hi."));
        rig.run(&["run", "--model", &format!("own/{model}"), "hi"]).succeeded();
        assert_ne!(context(&rig)["contextWindow"], 262_144);
        assert_eq!(context(&rig)["windowSource"], source);
    }
}

#[test]
fn a_body_that_is_too_large_is_compacted() {
    let refusal = Reply::status(413, "<html><title>Request Entity Too Large</title>");
    let rig = Rig::new([printing('A', 23_000), refusal, Reply::text("Done.")]);
    ask(&rig).succeeded();
    assert_eq!(triggers(&rig), ["overflow"]);
}

#[test]
fn compaction_comes_before_the_price_doubles_unless_it_is_told_not_to() {
    let off = "compaction-basic: {beforePriceDoubles: false}";
    for (factor, extra, expected) in
        [(2.0, "", vec!["price"]), (1.2, "", vec![]), (2.0, off, vec![])]
    {
        let mut replies =
            [wordy(3000), wordy(8000), wordy(18_000), saying("Done.", 9000)].into_iter();
        let mut rig = Rig::new([]);
        rig.model = Model::site(move |request| {
            if is_for_a_summary(request) {
                return Reply::text("Goal: go on.");
            }
            replies.next().unwrap()
        });
        let long = format!("{{above: 20000, input: {factor}, output: 1.5}}");
        let model = format!("{{id: m, cost: {{input: 1, output: 1, long: {long}}}}}");
        let url = &rig.model.url;
        rig.settings(&format!(
            "    tiered: {{baseURL: '{url}', apiKeyEnv: MOCK_KEY, models: [{model}]}}\n{extra}"
        ));
        rig.run(&["run", "--model", "tiered/m", "hi"]).succeeded();
        assert_eq!(triggers(&rig), expected);
    }
}
