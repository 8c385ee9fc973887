//! The network switch and the list of domains. Other loopback addresses stand in for other hosts.

use std::io::Read;

use serde_json::json;

use super::{hello, server, under_each_backend};
use crate::harness::{Reply, Rig, assert_has};

under_each_backend! {
    only_listed_hosts_are_reached_and_only_through_the_proxy,
    #[ignore = "needs curl"]
    a_large_body_passes_both_ways_whole,
}

/// Sends a request's first line to the proxy, and prints the answer.
fn through_proxy(line: &str) -> Reply {
    Reply::bash(&format!(
        r"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{line} HTTP/1.1\r\n\r\n' >&3; cat <&3"
    ))
}

fn get(address: &str) -> Reply {
    through_proxy(&format!("GET http://{address}/"))
}

fn direct(address: &str) -> Reply {
    Reply::bash(&format!(": <>/dev/tcp/{}", address.replace(':', "/")))
}

fn only_listed_hosts_are_reached_and_only_through_the_proxy(backend: &str) {
    let [listed, other] = ["127.0.0.2", "127.0.0.3"].map(|host| server(host, hello));
    let rig = Rig::calling([get(&listed), get(&other), direct(&listed)]);
    let run = rig.under(backend, "").run(&["run", "--network", "127.0.0.2", "go"]).succeeded();
    assert_has(run.stderr, "127.0.0.3 is not an allowed domain, and nobody can be asked");
    let results = rig.model.last().tool_results();
    assert!(results[0].ends_with("hello\n"), "{}", results[0]);
    assert_has(&results[1], "403 Forbidden");
    assert_has(&results[1], "[sandbox: the connection to 127.0.0.3 was denied");
    assert_has(&results[2], "[exit code: 1]");
    assert_has(rig.model.last().contents("user").concat(), "Network: 127.0.0.2, hosts that");
}

fn a_large_body_passes_both_ways_whole(backend: &str) {
    const SIZE: usize = 5_000_000;
    let echo = server("127.0.0.2", |_, body| {
        let mut reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {SIZE}\r\n\r\n").into_bytes();
        body.take(SIZE as u64).read_to_end(&mut reply).unwrap();
        reply
    });
    let send =
        |flag| Reply::bash(&format!("curl -sS {flag} -H Expect: -T sent {echo} | cmp - sent"));
    let rig = Rig::calling([send(""), send("--proxytunnel")]);
    rig.under(backend, "").outside(&format!("head -c {SIZE} /dev/urandom >sent"));
    assert_eq!(rig.results_with(&["--network=127.0.0.2"]), ["(no output)"; 2]);
}

#[test]
fn the_users_own_proxy_is_used_for_an_allowed_host() {
    // The header is renamed, or its value would be masked.
    let proxy = server("127.0.0.1", |head, _| {
        format!("HTTP/1.1 200 OK\r\n\r\n{}", head.replace("Authorization", "Login")).into_bytes()
    });
    let rig = Rig::calling([through_proxy("CONNECT a.registry.test:443")])
        .with_env("https_proxy", format!("http://me:word@{proxy}"));
    let results = rig.settings("sandbox-policy: {allowedDomains: ['*.registry.test']}").results();
    assert_has(&results[0], "CONNECT a.registry.test:443");
    assert_has(&results[0], "Proxy-Login: Basic bWU6d29yZA==");
}

#[test]
fn a_proxy_in_the_home_env_file_is_used_for_an_allowed_host() {
    let proxy =
        server("127.0.0.1", |head, _| format!("HTTP/1.1 200 OK\r\n\r\n{head}").into_bytes());
    let rig = Rig::calling([through_proxy("CONNECT registry.test:443")]);
    rig.home_file(".env", format!("https_proxy=http://{proxy}\n"));
    let results = rig.settings("sandbox-policy: {allowedDomains: [registry.test]}").results();
    assert_has(&results[0], "CONNECT registry.test:443");
}

#[test]
fn the_user_is_asked_about_another_host_and_the_answer_lasts_as_long_as_it_says() {
    let address = server("127.0.0.2", hello);
    let rig = Rig::calling([(); 4].map(|()| get(&address)));
    let mut tui = rig.tui(&["--network=ask", "go"], 100, 40);
    for (index, keys) in ["1", "3not that one<enter>", "2"].into_iter().enumerate() {
        tui.wait_until("a new question", |_| {
            !rig.log_paths().is_empty() && rig.logged("approval/asked").len() > index
        });
        tui.asks("Wants to connect to 127.0.0.2").keys(keys).wait_until_gone("Tell the model");
    }
    tui.wait_for("Done.").shows("network ask");
    let results = rig.model.last().tool_results();
    assert_eq!(
        Vec::from_iter(results.iter().map(|it| it.contains("hello"))),
        [true, false, true, true]
    );
    assert_has(&results[1], "the user refused, and said: not that one");
}

#[test]
fn a_question_that_outlasts_its_call_goes_away_and_the_model_is_told() {
    let address = server("127.0.0.2", hello);
    let rig = Rig::calling([Reply::bash(&format!(
        r"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf 'CONNECT {address} HTTP/1.1\r\n\r\n' >&3
        until test -e enough; do sleep 0.02; done"
    ))]);
    let mut tui = rig.tui(&["--network=ask", "go"], 100, 40);
    tui.asks("Allow once");
    rig.file("enough", "");
    tui.wait_for("Done.").wait_until_gone("Allow once");
    assert_has(&rig.model.last().tool_results()[0], "the user had yet to answer");
}

#[test]
fn the_switch_is_apart_from_the_mode_and_a_resumed_session_keeps_it() {
    let address = server("127.0.0.1", hello);
    let rig = Rig::new([]);
    let result = |flags: &[&str]| {
        rig.model.script([direct(&address), Reply::text("Done.")]);
        rig.results_with(flags).pop().unwrap()
    };
    assert_has(result(&["--sandbox=read-only"]), "[sandbox: network access denied");
    assert_eq!(result(&["-c", "--sandbox=workspace-write"]), "(no output)");
    assert_has(result(&["-c", "--network=off"]), "danger-full-access");
    assert_has(result(&["-c"]), "[sandbox: network access denied");
    assert_eq!(result(&["-c", "--sandbox=read-only", "--network=on"]), "(no output)");
    rig.run(&["run", "--network=of", "go"]).failed(2, &["on, off, ask"]);
    rig.settings("sandbox-policy: {network: off}");
    assert_has(result(&[]), "[sandbox: network access denied");
}

#[test]
fn the_network_is_switched_from_the_interface() {
    let rig = Rig::calling([direct(&server("127.0.0.1", hello))]);
    let mut tui = rig.open();
    tui.keys("/network crates.io<enter>").shows("Network: Ask. Allowed: crates.io");
    tui.keys("/network<enter>").asks("no host can be reached").keys("1").shows("network off");
    tui.keys("go<enter>").wait_for("Done.").shows("The sandbox has the network off");
    assert_eq!(
        rig.logged("sandbox/network")[1],
        json!({"network": "off", "domains": ["crates.io"]})
    );
}
