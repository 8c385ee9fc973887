//! Fetching and searching, against sites on loopback.

use serde_json::{Value, json};

use crate::harness::{Model, Reply, Request, Rig, assert_has, assert_lacks};

fn page(kind: &str, body: impl ToString) -> Reply {
    Reply::status(200, body).header("content-type", kind)
}

fn site(request: &Request) -> Reply {
    match request.path.split_once("?to=") {
        Some((_, to)) => Reply::status(302, "").header("location", to),
        None => match &*request.path {
            "/loop" => Reply::status(301, "").header("location", "/loop"),
            "/huge" => page("text/plain", "").repeats("x".repeat(60_000)),
            "/image" => page("image/png", "PNG"),
            "/binary" => page("text/html", "a\0b"),
            "/deep" => page("text/html", "<div>".repeat(200_000)),
            "/slow" => page("text/html", "<p>").stalls(),
            "/gone" => Reply::status(404, "{\"error\": \"no\"}"),
            _ => page(
                "text/html; charset=utf-8",
                "<style>p{}</style><h1>Café</h1><script>bad()</script><p>See <a href='/x'>this</a>\u{1b}[2J</p>",
            ),
        },
    }
}

fn fetching(urls: impl IntoIterator<Item = String>) -> Rig {
    Rig::calling(urls.into_iter().map(|url| Reply::call("web_fetch", json!({ "url": url }))))
}

#[test]
fn a_page_is_markdown_and_a_bad_one_is_a_short_error() {
    let site = Model::site(site);
    let paths = [
        "/?to=/page",
        "/gone",
        "/loop",
        "/huge",
        "/image",
        "/binary",
        "/deep",
        "/?to=file:///etc/passwd",
    ];
    let rig = fetching(paths.map(|path| format!("{}{path}", site.origin())));
    let results = rig.settings("web-fetch-http: {allowPrivate: [127.0.0.1]}").results();
    assert_eq!(
        results[0],
        format!("{}/page (200 OK)\n\n# Café\n\nSee [this](/x)[2J", site.origin())
    );
    let expected = [
        "(404 Not Found)",
        "more than 5 times",
        "over 5 MB",
        "image/png, not text",
        "is binary",
        "nested too deeply",
        "only http and https",
    ];
    for (result, words) in results[1..].iter().zip(expected) {
        assert!(result.contains(words) && result.len() < 200, "{result}");
    }
    let slow = fetching([format!("{}/slow", site.origin())]);
    assert_has(
        &slow.settings("web-fetch-http: {allowPrivate: [127.0.0.1], timeoutMs: 300}").results()[0],
        "within 300ms",
    );
}

#[test]
fn a_page_is_read_in_the_encoding_that_it_declares() {
    /// "日本" in ISO-2022-JP.
    const JAPAN: &str = "\u{1b}$BF|K\\\u{1b}(B";
    let site = Model::site(|request: &Request| match &*request.path {
        "/header" => page("text/plain; Charset=\"ISO-2022-JP\"", format!("a\n\n{JAPAN}")),
        "/meta" => page("text/html", format!("<meta charset='iso-2022-jp'><p>{JAPAN}")),
        "/wide" => page("text/plain; charset=utf-16le", "o\0k\0"),
        "/wrong" => page("text/html; charset=iso-8859-1", "<p>Café"),
        _ => page("text/html; charset=none", "<meta charset=utf-16><p>plain"),
    });
    let paths = ["/header", "/meta", "/wide", "/wrong", "/unknown"];
    let rig = fetching(paths.map(|path| format!("{}{path}", site.origin())));
    let results = rig.settings("web-fetch-http: {allowPrivate: [127.0.0.1]}").results();
    let texts = Vec::from_iter(results.iter().map(|it| it.split_once("\n\n").unwrap().1));
    assert_eq!(texts, ["a\n\n日本", "日本", "ok", "Café", "plain"]);
}

#[test]
fn a_private_address_is_refused_by_number_by_name_and_after_a_redirect() {
    let (open, closed) = (Model::site(site), Model::site(site));
    let port = closed.origin().rsplit(':').next().unwrap();
    let hosts = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]
        .map(|host| format!("http://{host}:{port}/"));
    let rig =
        fetching(hosts.into_iter().chain([format!("{}/?to={}", open.origin(), closed.origin())]));
    let results = rig
        .settings(&format!(
            "web-fetch-http: {{allowPrivate: ['{}']}}",
            &open.origin()["http://".len()..]
        ))
        .results();
    assert!(results.iter().all(|it| it.contains("which is not public")), "{results:#?}");
    assert_eq!((results.len(), open.requests().len(), closed.requests().len()), (5, 1, 0));
}

#[test]
fn both_tools_obey_the_network_policy() {
    let site = Model::site(site);
    let elsewhere = site.origin().replace("127.0.0.1", "localhost");
    let run = |network| {
        let rig =
            fetching([site.origin().to_owned(), format!("{}/?to={elsewhere}", site.origin())]);
        rig.run(&["run", "--network", network, "go"]).succeeded();
        rig.model.last().tool_results()
    };
    assert_has(&run("off")[0], "the network is off");
    let rig = Rig::calling([Reply::call("web_search", json!({"queries": ["a"]}))])
        .with_env("SEARXNG_URL", site.origin());
    rig.run(&["run", "--network", "off", "go"]).succeeded();
    assert_has(&rig.model.last().tool_results()[0], "the network is off");
    assert!(site.requests().is_empty());

    let results = run("127.0.0.1");
    assert_has(&results[0], "# Café");
    assert_has(&results[1], "localhost was denied");
}

#[test]
fn each_search_provider_is_asked_in_its_own_way() {
    let hit = |field: &str, snippet: Value| json!({"url": "https://a.example/", "title": "A\ntitle", field: snippet});
    let cited = json!({"type": "text", "citations": [hit("cited_text", "Found.".into())]});
    let cases = [
        (
            "deepseek",
            "/messages",
            "x-api-key",
            json!({"content": [{"type": "web_search_tool_result", "content": [hit("x", 1.into())]}, cited]}),
        ),
        ("exa", "/search", "x-api-key", json!({"results": [hit("highlights", json!(["Found."]))]})),
        (
            "perplexity",
            "/chat/completions",
            "authorization",
            json!({"search_results": [hit("snippet", "Found.".into())], "citations": ["https://a.example/"]}),
        ),
        (
            "searxng",
            "/search?q=a+%26+b&format=json",
            "",
            json!({"results": [hit("content", "Found.".into())]}),
        ),
    ];
    for (provider, path, header, found) in cases {
        let site =
            Model::start([Reply::status(200, found), Reply::status(401, "bad key not-a-real-key")]);
        let rig =
            Rig::calling([1, 2].map(|_| Reply::call("web_search", json!({"queries": ["a & b"]}))));
        let row = json!({"id": format!("web-search-{provider}"), "name": format!("@deepseek-ai/dsh-web-search-{provider}"), "config": {"baseURL": site.origin(), "apiKeyEnv": "MOCK_KEY"}});
        let results = rig
            .home_file("cordis.patch.yml", format!("- insert: [{row}]"))
            .settings(&format!("web: {{searchProvider: {provider}}}"))
            .results();
        assert_eq!(results[0], "A title\nhttps://a.example/\nFound.", "{provider}");
        assert_has(&results[1], "401");
        assert_lacks(&results[1], "not-a-real-key");
        let asked = site.request(0);
        assert_eq!(asked.path, path);
        assert!(
            header.is_empty()
                || asked.headers[header].ends_with("not-a-real-key") && asked.raw.contains("a & b")
        );
    }
    let rig = Rig::calling([Reply::call("web_search", json!({"queries": ["a"]}))]);
    rig.settings("web: {searchProvider: deepseek}");
    assert_has(&rig.results()[0], "there is no key in DEEPSEEK_API_KEY");
}
