//! URLs, proxies, event framing and refusals.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::json;

use super::refusal::retry_after_ms;
use super::*;
use crate::seams::launch::Environment;
use crate::seams::proxy::Proxies;

#[test]
fn base_urls_work_as_people_type_them() {
    for (typed, url) in [
        ("https://a.test/v1", "https://a.test/v1/x"),
        (" https://a.test/v1// \n", "https://a.test/v1/x"),
        ("HTTPS://A.test", "https://a.test/x"),
        ("http://a.test:81/v1/chat/completions/", "http://a.test:81/v1/x"),
        ("http://a.test/v1/models", "http://a.test/v1/x"),
        ("http://a.test/d/chat/completions?api-version=1", "http://a.test/d/x?api-version=1"),
    ] {
        assert_eq!(BaseUrl::parse(typed).unwrap().join("x").as_str(), url);
    }
    for typed in ["", "localhost:8080/v1", "a.test/v1", "ftp://a.test", "http://", "http://a:x/"] {
        let failure = BaseUrl::parse(typed).err().unwrap();
        assert!(failure.message.contains("write it like https://host/v1"), "{failure}");
    }
    let private = BaseUrl::parse("https://me:secret@a.test/v1?key=secret").unwrap();
    assert_eq!(private.to_string(), "https://a.test/v1");
}

fn proxy(process: &[(&str, &str)], files: &[(&str, &str)], url: &str) -> Option<String> {
    let map = |pairs: &[(&str, &str)]| -> HashMap<_, _> {
        pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let proxies = Proxies::new(&Environment {
        process: map(process),
        files: map(files),
        ..Default::default()
    });
    match proxies.choose(&url.parse().unwrap()) {
        Ok(proxy) => Some(proxy?.host_str()?.to_owned()),
        Err(failure) => Some(failure.code.to_string()),
    }
}

#[test]
fn the_process_beats_files_and_lower_case_beats_upper() {
    let url = "https://a.test";
    let all = [("HTTPS_PROXY", "upper:1"), ("https_proxy", "http://lower"), ("all_proxy", "all")];
    assert_eq!(proxy(&all, &[], url).unwrap(), "lower");
    assert_eq!(proxy(&all[..1], &all[1..], url).unwrap(), "upper");
    assert_eq!(proxy(&[], &all, "http://a.test").unwrap(), "all");
    assert_eq!(proxy(&all[..2], &[], "http://a.test"), None);
    assert_eq!(proxy(&[("all_proxy", "socks5://s")], &[], url).unwrap(), "INVALID_CONFIG");
}

#[test]
fn loopback_and_exempt_hosts_go_direct() {
    for (exempt, host, direct) in [
        ("", "localhost:1", true),
        ("", "127.0.0.2", true),
        ("", "[::1]", true),
        ("", "a.test", false),
        ("*", "10.0.0.1", true),
        ("b.test, a.test", "x.a.test", true),
        ("b.test *.a.test", "x.a.test", true),
        (".a.test", "xa.test", false),
        ("10.0.0.0/8", "10.1.2.3", true),
        ("a.test:81", "a.test:81", true),
        ("a.test:81", "a.test", false),
    ] {
        let env = [("http_proxy", "proxy:1"), ("NO_PROXY", exempt)];
        assert_eq!(
            proxy(&env, &[], &format!("http://{host}")).is_none(),
            direct,
            "{exempt} {host}"
        );
    }
}

#[test]
fn events_are_found_however_they_are_framed_and_cut() {
    let cases: [(&[u8], &[&str]); 9] = [
        (b"data: 1\n\ndata:2\n\n", &["1", "2"]),
        (b"\xef\xbb\xbfdata: 1\r\n\r\n: ping\r\n\r\nid: 7\rdata: 2\r\r", &["1", "2"]),
        (b"data: {}\ndata: {}\ndata: [DONE]", &["{}", "{}", "[DONE]"]),
        (b"data: {\r\ndata: }\r\n\r\ndata:\n\n", &["{\n}"]),
        ("data: \"你好\"\n".as_bytes(), &["\"你好\""]),
        (b"data: \"a\xffb\"\n", &["\"a\u{fffd}b\""]),
        (b"{\n  \"data\": 1\n\n}\n", &["{\n\"data\": 1\n\n}\n"]),
        (b"{}\n{}", &["{}", "{}"]),
        (b"data: 1\n\ndata: {\"cut\":", &["1"]),
    ];
    for (bytes, expected) in cases {
        for size in [1, 2, bytes.len()] {
            let mut splitter = Splitter::default();
            let pieces = bytes.chunks(size).flat_map(|piece| splitter.push(piece).unwrap());
            let mut events: Vec<_> = pieces.collect();
            events.extend(splitter.finish());
            let data: Vec<_> = events.iter().map(|event| event.data.trim_end()).collect();
            let expected: Vec<_> = expected.iter().map(|data| data.trim_end()).collect();
            assert_eq!(data, expected, "{}", bytes.escape_ascii());
        }
    }
}

#[test]
fn an_endless_line_is_refused() {
    let (mut splitter, mebibyte) = (Splitter::default(), vec![b'x'; 1 << 20]);
    assert_eq!((1..=20).find(|_| splitter.push(&mebibyte).is_err()), Some(17));
}

#[test]
fn refusals_are_told_apart() {
    let overflow = "CONTEXT_WINDOW_EXCEEDED";
    for (status, message, code) in [
        (400, "This model's maximum context length is 8192 tokens. However, you", overflow),
        (400, "Your input exceeds the context window of this model.", overflow),
        (
            400,
            "The decoder prompt (length 9) is longer than the maximum model length of 8",
            overflow,
        ),
        (400, "request (9071 tokens) exceeds the available context size (8192 tokens)", overflow),
        (500, "Context size has been exceeded.", overflow),
        (400, "prompt is too long: 9 tokens > 8 maximum", overflow),
        (400, "Prompt exceeds max length", overflow),
        (400, "Input length 9 exceeds the maximum allowed input length of 8 tokens.", overflow),
        (400, "prompt token count of 9 exceeds the limit of 8", overflow),
        (400, "decoded body exceeds 50331648 bytes", overflow),
        (413, "failed to parse request", overflow),
        (429, "Request too large for m on tokens per min (TPM): Limit 8, Requested 9", overflow),
        (400, "Content Exists Risk", "CONTENT_FILTER"),
        (400, "Input data may contain inappropriate content.", "CONTENT_FILTER"),
        (403, "m requires moderation. Your input was flagged for violence", "CONTENT_FILTER"),
        (403, "Your account has been disabled under our usage policies", "AUTH"),
        (503, "The content filter is unavailable", "SERVER"),
        (503, "Too many tokens, please wait before trying again.", "RATE_LIMIT"),
        (429, "Usage limit reached for 5 hour", "QUOTA"),
        (400, "Unknown parameter", "INVALID_REQUEST"),
        (401, "Incorrect API key", "AUTH"),
        (402, "Insufficient Balance", "QUOTA"),
        (429, "You exceeded your current quota, please check your plan", "QUOTA"),
        (429, "You exceeded your current quota. Please retry in 7s.", "RATE_LIMIT"),
        (429, "Too many tokens; reduce the length of the prompt or wait", "RATE_LIMIT"),
        (404, "No such model", "HTTP_404"),
        (408, "Slow", "TIMEOUT"),
        (529, "Overloaded", "SERVER"),
    ] {
        let failure = refusal(Some(status), &json!({"error": {"message": message}}).to_string());
        assert_eq!((failure.code.to_string().as_str(), failure.message.as_str()), (code, message));
    }
}

#[test]
fn the_servers_words_are_found_in_any_envelope() {
    for (body, expected) in [
        (r#"{"error": "no"}"#, "SERVER: no"),
        (r#"{"object": "error", "message": "no", "code": 400}"#, "INVALID_REQUEST: no"),
        (r#"[{"error": {"message": "no", "code": "429"}}]"#, "RATE_LIMIT: no"),
        (r#"{"error": {"message": "no", "type": "rate_limit_error"}}"#, "RATE_LIMIT: no"),
        (r#"{"error": {"message": "no", "code": "insufficient_quota"}}"#, "QUOTA: no"),
        (r#"{"error": {"message": "no", "metadata": {"raw": "why"}}}"#, "SERVER: no: why"),
        (r#"{"detail": "no"}"#, "SERVER: no"),
        (r#"{"odd": 1}"#, r#"SERVER: {"odd": 1}"#),
        ("upstream went away\n", "SERVER: upstream went away"),
        ("<!DOCTYPE html><title>502</title>", "SERVER: an HTML page titled \"502\""),
    ] {
        assert_eq!(refusal(None, body).to_string(), expected);
    }
}

#[test]
fn a_wait_is_read_from_the_words() {
    for (message, expected) in [
        ("Used 480000, Requested 90000. Please try again in 3.2s.", Some(3200)),
        ("Please try again in 1m3.5s. Visit", Some(63_500)),
        ("Please try again in 120ms", Some(120)),
        ("Please retry after 60 seconds.", Some(60_000)),
        ("Wait 2 minutes, 5 seconds", Some(125_000)),
        ("The limit resets in 1h", Some(3_600_000)),
        ("Retry in 2 months", None),
        ("It took 30s; try again later", None),
    ] {
        assert_eq!(refusal(None, message).provider_retry_after_ms, expected, "{message}");
    }
}

#[test]
fn a_character_that_is_cut_between_events_is_joined() {
    let cases: [(&[&[u8]], &str); 7] = [
        (&[br"a\ud83d", b"", br"\uDE80b"], "a🚀b"),
        (&[br"\ud83d", br"\ude80\ud83d", br"\ude80\ud83d\ude80"], "🚀🚀🚀"),
        (&[b"a\xf0", b"\x9f", b"\x9a\x80b"], "a🚀b"),
        (&[br"\ud83d a \ude80"], "\u{fffd} a \u{fffd}"),
        (&[br"\ude80"], "\u{fffd}"),
        (&[b"\x80"], "\u{fffd}"),
        (&[br"\\ud83d", br"\\ude80"], r"\ud83d\ude80"),
    ];
    for (pieces, expected) in cases {
        let mut characters = SplitCharacters::default();
        let texts = pieces.iter().map(|&piece| {
            let event = [br#"{"a":""#, piece, br#"","b":""#, piece, br#""}"#].concat();
            let event: serde_json::Value = serde_json::from_str(&characters.mend(&event)).unwrap();
            assert_eq!(event["a"], event["b"]);
            event["a"].as_str().unwrap().to_owned()
        });
        assert_eq!(texts.collect::<String>(), expected);
    }
}

#[test]
fn retry_after_is_read_in_each_form() {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(10);
    let (earlier, later) = ("Thu, 01 Jan 1970 00:00:05 GMT", "Thu, 01 Jan 1970 00:00:30 GMT");
    let cases: [(&[(&str, &str)], _); 8] = [
        (&[("retry-after", "2")], Some(2000)),
        (&[("retry-after", "0.25")], Some(250)),
        (&[("retry-after", "2"), ("retry-after-ms", "1500")], Some(1500)),
        (&[("retry-after", later)], Some(20_000)),
        (&[("retry-after", later), ("date", earlier)], Some(25_000)),
        (&[("retry-after", earlier)], None),
        (&[("retry-after", "-1")], None),
        (&[("retry-after", "soon")], None),
    ];
    for (pairs, expected) in cases {
        let pairs =
            pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let headers: HeaderMap = pairs.collect();
        assert_eq!(retry_after_ms(&headers, now), expected, "{headers:?}");
    }
}
