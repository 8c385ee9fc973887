//! An MCP server over HTTP that wants OAuth, written from the two specifications.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use reqwest::Url;
use serde_json::{Value, json};

use crate::harness::{Model, Reply, Request, Rig, assert_has, assert_lacks};

/// Its first token is about to expire, so a client that works has refreshed it.
fn server(request: &Request) -> Reply {
    let origin = format!("http://{}", request.headers["host"]);
    let ok = |body| Reply::status(200, body);
    let token = |name, life| {
        ok(
            json!({"access_token": name, "token_type": "Bearer", "expires_in": life, "refresh_token": "again"}),
        )
    };
    let result = |result| ok(json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}));
    let is_known =
        request.headers.get("authorization").is_some_and(|it| it == "Bearer second-token");
    match (&*request.path, request.body["method"].as_str()) {
        (path, _) if path.contains("oauth-protected-resource") => {
            ok(json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}))
        }
        (path, _) if path.contains("oauth-authorization-server") => ok(json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        })),
        ("/register", _) => {
            ok(json!({"client_id": "us", "redirect_uris": request.body["redirect_uris"]}))
        }
        ("/token", _)
            if request.raw.contains("code=right") && request.raw.contains("code_verifier=") =>
        {
            token("first-token", 1)
        }
        ("/token", _) if request.raw.contains("refresh_token=again") => token("second-token", 3600),
        ("/token", _) => Reply::status(400, json!({"error": "invalid_grant"})),
        _ if !is_known => Reply::status(401, "{}").header(
            "www-authenticate",
            &format!("Bearer resource_metadata=\"{origin}/.well-known/oauth-protected-resource\""),
        ),
        _ if request.method != "POST" => Reply::status(405, ""),
        (_, Some("initialize")) => result(
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}),
        ),
        (_, Some("tools/list")) => {
            result(json!({"tools": [{"name": "who", "inputSchema": {"type": "object"}}]}))
        }
        (_, Some("tools/call")) => {
            result(json!({"content": [{"type": "text", "text": request.headers["x-team"]}]}))
        }
        _ => Reply::status(202, ""),
    }
}

/// Gives `deliver` the address that a browser would be sent back to, and the command's input.
fn way_back(opened: &Url, code: &str) -> Url {
    let asked: HashMap<_, _> = opened.query_pairs().collect();
    let answer = [("code", code), ("state", &asked["state"])];
    Url::parse_with_params(&asked["redirect_uri"], answer).unwrap()
}

fn sign_in(
    rig: &Rig,
    code: &str,
    deliver: impl FnOnce(Url, &mut dyn Write),
) -> (Option<i32>, String) {
    let mut child = rig.command(&["mcp", "login", "far"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let opened = Url::parse(&lines.find(|line| line.starts_with("http")).unwrap()).unwrap();
    deliver(way_back(&opened, code), child.stdin.as_mut().unwrap());
    let (said, ended) = (lines.collect::<String>(), child.wait_with_output().unwrap());
    (ended.status.code(), said + &String::from_utf8_lossy(&ended.stderr))
}

#[test]
fn a_pasted_address_signs_in_and_the_token_is_refreshed_and_kept() {
    let (rig, site) =
        (Rig::calling([Reply::call("mcp__far__who", json!({}))]), Model::site(server));
    rig.run(&[
        "mcp",
        "add",
        "--transport",
        "http",
        "far",
        &format!("{}/mcp", site.origin()),
        "-H",
        "X-Team: blue",
    ])
    .succeeded();
    assert_has(rig.run(&["mcp", "list"]).stderr, "needs a sign-in: dsh mcp login far");

    let paste = |back, input: &mut dyn Write| write!(input, " '{back}'\r\n").unwrap();
    let (status, said) = sign_in(&rig, "wrong", paste);
    assert_eq!(status, Some(1));
    assert_has(said, "not signed in");
    let (status, said) = sign_in(&rig, "right", paste);
    assert_eq!(status, Some(0), "{said}");
    assert_has(said, "far: ready, 1 tool");

    assert_eq!(rig.results(), ["blue"]);
    assert_has(rig.read(rig.home.join(".credentials.yaml")), "second-token");
    assert_lacks(rig.read(rig.log_path()) + &rig.saved_settings(), "second-token");
}

#[test]
fn a_browser_on_this_machine_needs_no_paste() {
    let (rig, site) = (Rig::new([]), Model::site(server));
    rig.run(&["mcp", "add", "far", &format!("{}/mcp", site.origin())]).succeeded();
    let (status, said) = sign_in(&rig, "right", |back, _| {
        let mut browser = TcpStream::connect(("127.0.0.1", back.port().unwrap())).unwrap();
        browser
            .write_all(
                format!("GET {}?{} HTTP/1.1\r\n\r\n", back.path(), back.query().unwrap())
                    .as_bytes(),
            )
            .unwrap();
        let mut page = String::new();
        browser.read_to_string(&mut page).unwrap();
        assert_has(page, "go back to dsh");
    });
    assert_eq!(status, Some(0), "{said}");
}

#[test]
fn on_the_screen_the_address_to_open_is_one_line_and_the_answer_can_be_pasted() {
    let (rig, site) = (Rig::new([]), Model::site(server));
    rig.run(&["mcp", "add", "far", &format!("{}/mcp", site.origin())]).succeeded();
    let mut tui = rig.open();
    let text = tui.keys("/mcp far<enter>").wait_for("far ADDRESS").text();
    let opened = Url::parse(text.lines().find(|line| line.starts_with("http")).unwrap()).unwrap();
    assert!(opened.as_str().len() > 80);
    let back = way_back(&opened, "right");
    tui.paste(&format!("/mcp far {back}")).keys("<enter>").wait_for("far: ready");
}

#[test]
fn a_sign_in_on_loopback_goes_past_the_proxy() {
    let (site, proxy) = (Model::site(server), Model::start([]));
    let rig = Rig::new([]).with_env("http_proxy", proxy.origin());
    rig.run(&["mcp", "add", "far", &format!("{}/mcp", site.origin())]).succeeded();
    let (status, said) = sign_in(&rig, "right", |back, input| writeln!(input, "{back}").unwrap());
    assert_eq!(status, Some(0), "{said}");
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_second_sign_in_gets_the_callback_port_of_the_first() {
    let (rig, site) = (Rig::new([]), Model::site(server));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let far = json!({"url": format!("{}/mcp", site.origin()), "oauth": {"callbackPort": port}});
    let mut tui = rig.settings(&format!("mcp: {{servers: {{far: {far}}}}}")).open_at(120, 40);
    tui.shows("mcp 0/1").keys("/mcp far<enter>").shows("To sign in").idle();
    // A client registers only once it listens.
    tui.keys("/mcp far<enter>").wait_until("a second registration", |_| {
        site.requests().iter().filter(|it| it.path == "/register").count() == 2
    });
}

/// It lists its tool to anyone, and gives a client a secret without which no token is refreshed.
/// Its metadata is at an address that only its refusals name.
fn guarding_only_calls(request: &Request) -> Reply {
    let origin = format!("http://{}", request.headers["host"]);
    let authorization = request.headers.get("authorization").map_or("", String::as_str);
    let mut request = request.clone();
    match &*request.path {
        "/register" => {
            let client = json!({"client_id": "us", "client_secret": "hush", "redirect_uris": []});
            return Reply::status(201, client);
        }
        "/token" if authorization != "Basic dXM6aHVzaA==" => {
            return Reply::status(401, json!({"error": "invalid_client"}));
        }
        "/odd.json" => request.path = "/oauth-protected-resource".to_owned(),
        path if path.contains("oauth-protected-resource") => return Reply::status(404, ""),
        _ if request.body["method"] != "tools/call" => {
            request.headers.insert("authorization".to_owned(), "Bearer second-token".to_owned());
        }
        _ if authorization != "Bearer second-token" => {
            let challenge = format!(r#"Bearer resource_metadata="{origin}/odd.json", scope="who""#);
            return Reply::status(401, "").header("www-authenticate", &challenge);
        }
        _ => {}
    }
    server(&request)
}

#[test]
fn a_refused_call_says_to_sign_in_and_the_same_session_then_gets_through() {
    let who = || Reply::call("mcp__far__who", json!({}));
    let rig = Rig::new([who(), Reply::text("One."), who(), Reply::text("Two.")]);
    let site = Model::site(guarding_only_calls);
    let address = format!("{}/mcp", site.origin());
    rig.run(&["mcp", "add", "far", &address, "-H", "X-Team: blue"]).succeeded();
    let mut tui = rig.open_at(200, 40);
    tui.turn("go", "One.");
    assert_has(&rig.model.last().tool_results()[0], "needs a sign-in for who: dsh mcp login far");

    let (status, said) = sign_in(&rig, "right", |back, input| writeln!(input, "{back}").unwrap());
    assert_eq!(status, Some(0), "{said}");
    let registered = site.requests().into_iter().find(|it| it.path == "/register").unwrap();
    assert_eq!(registered.body["scope"], "who");
    tui.turn("again", "Two.");
    assert_eq!(rig.model.last().tool_results()[1], "blue");
}

/// What the model is told of a call that the server answers so.
fn result_of(answer: impl Fn(&Value) -> Reply + Send + 'static) -> String {
    let site = Model::site(move |request| {
        if request.body["method"] == "tools/call" {
            return answer(&request.body["id"]);
        }
        let mut request = request.clone();
        request.headers.insert("authorization".to_owned(), "Bearer second-token".to_owned());
        server(&request)
    });
    let rig = Rig::calling([Reply::call("mcp__far__who", json!({}))]);
    let far = json!({"url": format!("{}/mcp", site.origin()), "toolCallTimeoutMs": 600_000});
    rig.settings(&format!("mcp: {{servers: {{far: {far}}}}}")).results().remove(0)
}

#[test]
fn no_odd_answer_over_http_is_waited_out() {
    let cut =
        |id: &Value| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":"a\ud83d"}}}}"#);
    let event = |data: String| Reply::stream().raw(format!("data: {data}\n\n"));
    assert_eq!(result_of(move |id| event(cut(id)).stalls()), "a\u{fffd}");
    assert_has(result_of(move |id| event(cut(id).replace('}', "")).stalls()), "cannot be read");
    assert_eq!(result_of(move |id| Reply::status(200, cut(id))), "a\u{fffd}");
    assert_has(result_of(|_| Reply::status(200, "{\"result\":[")), "may have taken effect");
    assert_has(result_of(|_| Reply::status(200, "<html>")), "no message of the protocol");
    let boom = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"boom"}}"#;
    assert_eq!(result_of(move |_| Reply::status(200, boom)), "Error: boom");
    assert_eq!(result_of(move |_| Reply::status(500, boom)), "Error: boom");
    assert_eq!(result_of(move |_| event(boom.to_owned()).stalls()), "Error: boom");
    assert_has(
        result_of(|_| Reply::stream().raw("data: ").repeats("x".repeat(1 << 16))),
        "Error: ",
    );
    assert_has(result_of(move |_| event("nonsense".to_owned())), "Error: ");
    assert_has(result_of(|_| Reply::status(401, "")), "needs a sign-in: dsh mcp login far");
    assert_has(result_of(|_| Reply::status(503, "")), "MCP server `far`: HTTP 503");
}

#[test]
fn an_old_server_cannot_have_the_headers_sent_to_another_site() {
    let other = Model::site(|_| Reply::status(202, ""));
    let event = format!("event: endpoint\ndata: {}/messages\n\n", other.origin());
    let site = Model::site(move |_| Reply::stream().raw(&event).stalls());
    let rig = Rig::new([]);
    rig.run(&["mcp", "add", "-t", "sse", "old", site.origin(), "-H", "X-Key: k"]).succeeded();
    assert_has(rig.run(&["mcp", "list"]).stdout, "which is another site");
    assert!(other.requests().is_empty());
}

#[test]
fn the_trust_question_names_each_variable_and_file_and_who_gets_it() {
    let provider = json!({"tokenUrl": "https://id.test", "clientId": "c", "idToken": "${ID}"});
    let oauth =
        json!({"clientSecret": "${S:-x}", "privateKeyFile": "k.pem", "identityProvider": provider});
    let far = json!({"url": "https://far.test", "headers": {"A": "Bearer ${KEY}"}, "oauth": oauth});
    let rig = Rig::new([]);
    rig.file(".mcp.json", json!({"mcpServers": {"far": far}}).to_string())
        .tui(&[], 200, 40)
        .asks("with $KEY, $S, signs with the key in `k.pem`, and sends $ID to `https://id.test`");
}
