//! What a server's complaint says, and which failure it is.

use std::time::SystemTime;

use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::failure_code::classify;
use crate::log::Failure;
use crate::support::file::without_bom;

/// As in "try again in 1m3.5s" or "retry after 20 seconds".
const NAMED_WAIT: &str = concat!(
    r"(?i)(?:try again|retry|retrying|wait|resets?) (?:in |after |for )?(?:about |~)?",
    r"((?:\d+(?:\.\d+)? ?(?:ms|(?:milli)?seconds?|secs?|s|minutes?|mins?|m|hours?|h)[ ,]*)+)\b",
);

/// `status` is absent for an error inside a stream, which may carry one of its own.
pub fn refusal(status: Option<u16>, body: &str) -> Failure {
    let body = without_bom(body).trim();
    let json = serde_json::from_str(body).unwrap_or(Value::Null);
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").filter(|error| error.is_object()).unwrap_or(json);
    let status = status.or_else(|| status_in(error));
    let message = match words(error) {
        Some(words) => words,
        None if is_page(body) => describe_page(body),
        None => body.to_owned(),
    };
    let clues = format!("{message} {} {}", error["type"], error["code"]);
    let wait = retry_delay_ms(error).or_else(|| named_wait_ms(&message));
    Failure {
        status,
        provider_retry_after_ms: wait,
        ..Failure::new(classify(status, &clues), message)
    }
}

/// An error inside a stream has no headers, so its words are the only place for a wait.
fn named_wait_ms(message: &str) -> Option<u64> {
    let wait = Regex::new(NAMED_WAIT).ok()?.captures(message)?.get(1)?.as_str().to_lowercase();
    let terms = Regex::new(r"([\d.]+) ?([a-z]+)").ok()?;
    let mut total = 0.0;
    for (_, [number, unit]) in terms.captures_iter(&wait).map(|term| term.extract()) {
        let unit_ms = match unit {
            "ms" | "millisecond" | "milliseconds" => 1.0,
            _ if unit.starts_with('s') => 1000.0,
            _ if unit.starts_with('m') => 60_000.0,
            _ => 3_600_000.0,
        };
        total += number.parse::<f64>().ok()? * unit_ms;
    }
    Some(total.ceil() as u64)
}

/// Google says how long to wait in the body.
fn retry_delay_ms(error: &Value) -> Option<u64> {
    let delay = error["details"].as_array()?.iter().find_map(|it| it["retryDelay"].as_str())?;
    Some((delay.trim_end_matches('s').parse::<f64>().ok()? * 1000.0).ceil() as u64)
}

fn status_in(error: &Value) -> Option<u16> {
    ["code", "status", "status_code"].iter().find_map(|key| {
        let status = error[key].to_string().trim_matches('"').parse().ok()?;
        (400..600).contains(&status).then_some(status)
    })
}

fn words(error: &Value) -> Option<String> {
    let places = [
        &error["message"],
        &error["error"],
        &error["detail"],
        &error["msg"],
        &error["Message"],
        error,
    ];
    let said = places.into_iter().filter_map(Value::as_str).find(|text| !text.trim().is_empty())?;
    // OpenRouter keeps the words of the provider behind it apart, and OpenAI those on a policy.
    let more = [&error["metadata"]["raw"], &error["misalignment"]["detailed_explanation"]];
    Some(match more.into_iter().find_map(Value::as_str) {
        Some(more) => format!("{said}: {more}"),
        None => said.to_owned(),
    })
}

pub fn is_page(body: &str) -> bool {
    let head: String = body.trim_start().chars().take(14).collect();
    ["<!doctype html", "<html", "<head"].iter().any(|tag| head.to_lowercase().starts_with(tag))
}

fn describe_page(page: &str) -> String {
    match page.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>")) {
        Some((title, _)) => format!("an HTML page titled {:?}", title.trim()),
        None => "an HTML page".to_owned(),
    }
}

pub fn retry_after_ms(headers: &HeaderMap, now: SystemTime) -> Option<u64> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| header(name)?.parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    // The server's own clock spares us any difference between the two.
    let until = |then: SystemTime| then.duration_since(date("date").unwrap_or(now)).ok();
    let seconds =
        || number("retry-after").or_else(|| Some(until(date("retry-after")?)?.as_secs_f64()));
    number("retry-after-ms").or_else(|| Some(seconds()? * 1000.0)).map(|ms| ms.ceil() as u64)
}

/// The innermost cause is the one that says something. The URL may hold a secret.
pub fn root_cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}
