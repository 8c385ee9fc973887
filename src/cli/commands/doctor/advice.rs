//! What a failed request says of its cause, and what to do about it.

use super::{CheckResult, CheckStatus};
use crate::core::llm::RouteSetup;
use crate::log::{Failure, FailureCode, ModelChoice};

pub fn explain(
    check: &'static str,
    failure: &Failure,
    at: &ModelChoice,
    setup: &RouteSetup,
) -> CheckResult {
    use FailureCode::*;
    let (id, api) = (&at.provider, &setup.api);
    let list = format!("`dsh models {id} --fetch` lists the models");
    let (cause, fix) = match &failure.code {
        Auth if setup.key.source.is_none() => {
            ("the server wants a key", format!("store one with `dsh login {id}`"))
        }
        Auth | InvalidCredential => (
            "bad key",
            format!(
                "check that it is for this provider and model; `dsh login {id}` stores another"
            ),
        ),
        Quota => ("out of credit", "the key is good; add credit, or raise its limit".to_owned()),
        RateLimit | Server => (
            "overloaded provider",
            "try again later, or name another model under `llm-fallback.model`".to_owned(),
        ),
        InvalidRequest => (
            "bad request shape",
            format!(
                "the key was not refused. If the message names a field, set its switch under the \
                route's `compat`. Otherwise check the model's id, and that the server speaks {api}"
            ),
        ),
        ContextWindowExceeded => (
            "too small a window",
            "lower the model's `maxTokens`, or start the server with a larger context".to_owned(),
        ),
        Transport | Timeout => (
            "no answer",
            "check `baseURL`, that the server runs, and the proxy variables".to_owned(),
        ),
        MalformedResponse | StreamClosed | EmptyResponse => (
            "unusable reply",
            format!("check that `baseURL` speaks {api}, and that no proxy cuts streams short"),
        ),
        code if *code == FailureCode::incomplete() => (
            "unknown finish reason",
            "if that is this server's word for success, set the route's \
            `compat.supportsFinishReason` to false"
                .to_owned(),
        ),
        _ if failure.status == Some(404) => {
            ("wrong address or model", format!("check `baseURL` and `api`; {list}"))
        }
        // Our own failures name their next step.
        _ => return CheckStatus::Fail.of(check, &failure.message),
    };
    CheckStatus::Fail.of(check, format!("{cause}: {}", failure.message)).fix(fix)
}
