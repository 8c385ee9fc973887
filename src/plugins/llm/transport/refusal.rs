//! What a server's complaint says, and which failure it is.

use std::time::SystemTime;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::log::{Failure, FailureCode};
use crate::support::file::without_bom;

const OVERFLOW: [&str; 14] = [
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum model length",
    "maximum prompt length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "too long and exceeds limit",
    "input token count",
    "range of input length",
    "exceeded model token limit",
    "reduce the length of the",
];

/// Waiting does not help with these. The bare word "quota" also turns up in per-minute limits.
const QUOTA: [&str; 11] = [
    "insufficient quota",
    "insufficient balance",
    "insufficient credit",
    "insufficient funds",
    "exceeded your current quota",
    "credit balance",
    "out of credits",
    "billing hard limit",
    "budget has been exceeded",
    "sharing usage limit exceeded",
    "individual usage limit exceeded",
];

const RATE_LIMIT: [&str; 3] = ["rate limit", "too many requests", "per minute"];
const AUTH: [&str; 3] = ["authentication", "invalid api key", "unauthorized"];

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
    let code = classify(status, &clues.to_lowercase().replace('_', " "));
    Failure {
        status,
        provider_retry_after_ms: retry_delay_ms(error),
        ..Failure::new(code, message)
    }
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
    // OpenRouter keeps the words of the provider behind it apart.
    Some(match error["metadata"]["raw"].as_str() {
        Some(raw) => format!("{said}: {raw}"),
        None => said.to_owned(),
    })
}

fn classify(status: Option<u16>, clues: &str) -> FailureCode {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| clues.contains(phrase));
    match status {
        Some(402) => FailureCode::Quota,
        _ if says(&QUOTA) && !says(&["per minute", "retry in"]) => FailureCode::Quota,
        Some(401 | 403) => FailureCode::Auth,
        // Google answers a bad key with 400.
        Some(400) if says(&["api key not valid", "api key expired"]) => FailureCode::Auth,
        Some(429) => FailureCode::RateLimit,
        _ if says(&OVERFLOW) => FailureCode::ContextWindowExceeded,
        Some(408) => FailureCode::Timeout,
        Some(400 | 413 | 422) => FailureCode::InvalidRequest,
        Some(500..) => FailureCode::Server,
        Some(other) => FailureCode::Other(format!("HTTP_{other}")),
        None if says(&RATE_LIMIT) => FailureCode::RateLimit,
        None if says(&AUTH) => FailureCode::Auth,
        None if says(&["invalid request", "invalid image", "invalid prompt"]) => {
            FailureCode::InvalidRequest
        }
        None => FailureCode::Server,
    }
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
