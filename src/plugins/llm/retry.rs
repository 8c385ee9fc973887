//! Sends a failed request again, after a wait that is logged and can be cancelled.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use uuid::Uuid;

use crate::core::agent::{Recovery, RequestFailed};
use crate::core::llm::{AsideFailed, Llm, RetryMode, RetryPolicy, RetryScheduled, RetryStarted};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::{Failure, FailureCode};

/// The longest wait that a server may ask for, unless `backoff.maxDelayMs` is longer. A limit by
/// the minute can ask for a little over one.
const PATIENCE_MS: u64 = 120_000;

pub struct RetryPlugin;

impl Plugin for RetryPlugin {
    const NAME: &str = "llm-retry";
    const ABOUT: &str = "Retries failed requests by each route's retryPolicy";
    type Inject = Arc<Llm>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, llm: Arc<Llm>, _: NoConfig) -> anyhow::Result<()> {
        ctx.intercept(llm.clone(), recover);
        ctx.on_serial(llm, recover_aside);
        Ok(())
    }
}

async fn recover(llm: Arc<Llm>, event: RequestFailed, next: Next<RequestFailed>) -> Recovery {
    let (step, provider, retry) = (event.step.clone(), event.provider.clone(), event.attempts);
    // Whoever can remove the cause goes first: waiting is the last resort.
    let Recovery::GiveUp(failure) = next.run(event).await else { return Recovery::Retry };
    let Ok(adapter) = llm.adapter(step.agent.ctx(), &provider) else {
        return Recovery::GiveUp(failure);
    };
    let mut policy = adapter.retry_policy();
    // The attempts of a step are counted together, so a rate limit's higher number must last.
    let earlier = step.agent.session().latest::<RetryScheduled>();
    let earlier = earlier.filter(|it| it.at == step.at && it.provider == provider);
    let own = Some(policy.most_retries(&failure.code));
    policy.max_retries = own.max(earlier.and_then(|it| it.max_retries));
    let delay_ms = match plan(&policy, &failure, retry, fastrand::f64()) {
        RetryDecision::Wait(delay_ms) => delay_ms,
        RetryDecision::Stop => return Recovery::GiveUp(failure),
        RetryDecision::ComeBack(after_ms) => return Recovery::GiveUp(come_back(failure, after_ms)),
    };
    let (session, at, retry_id) = (step.agent.session(), step.at, Uuid::new_v4().to_string());
    session.append(&RetryScheduled {
        retry_id: retry_id.clone(),
        at,
        provider,
        mode: policy.mode,
        retry,
        max_retries: (policy.mode == RetryMode::Normal).then(|| policy.most_retries(&failure.code)),
        delay_ms,
        failure: failure.clone(),
    });
    let wait = tokio::time::sleep(Duration::from_millis(delay_ms));
    if step.cancel.run_until_cancelled(wait).await.is_none() {
        return Recovery::GiveUp(failure);
    }
    session.append(&RetryStarted { retry_id, at, retry });
    Recovery::Retry
}

/// Nobody watches these waits, so `always` is not taken at its word.
async fn recover_aside(llm: Arc<Llm>, event: Arc<AsideFailed>) -> Option<()> {
    let policy = llm.adapter(event.agent.ctx(), &event.provider).ok()?.retry_policy();
    let policy = RetryPolicy { mode: RetryMode::Normal, ..policy };
    let RetryDecision::Wait(delay_ms) =
        plan(&policy, &event.failure, event.attempts, fastrand::f64())
    else {
        return None;
    };
    tokio::time::sleep(Duration::from_millis(delay_ms)).await;
    Some(())
}

/// Times are in milliseconds.
#[derive(Debug, PartialEq)]
enum RetryDecision {
    Wait(u64),
    ComeBack(u64),
    Stop,
}

/// `retry` counts from 1. `chance` lies between 0 and 1.
fn plan(policy: &RetryPolicy, failure: &Failure, retry: u32, chance: f64) -> RetryDecision {
    let code = &failure.code;
    let allowed = match policy.mode {
        // To ask again for what a provider's policy has stopped can count against the account.
        RetryMode::Always => *code != FailureCode::content_filter(),
        RetryMode::Normal => {
            retry <= policy.most_retries(code) && policy.retryable_codes.contains(code)
        }
    };
    let own_ms = backoff_ms(policy, retry, chance);
    match failure.provider_retry_after_ms {
        Some(asked) if asked > PATIENCE_MS.max(policy.backoff.max_delay_ms) => {
            RetryDecision::ComeBack(asked)
        }
        _ if !allowed => RetryDecision::Stop,
        Some(asked @ 1..) if retry == 1 => RetryDecision::Wait(asked),
        // A short wait that proved too short must not use up the retries within the minute.
        asked => RetryDecision::Wait(own_ms.max(asked.unwrap_or(0))),
    }
}

fn backoff_ms(policy: &RetryPolicy, retry: u32, chance: f64) -> u64 {
    let backoff = &policy.backoff;
    let doubled = 2u64.saturating_pow(retry.saturating_sub(1));
    let delay = backoff.initial_delay_ms.saturating_mul(doubled).min(backoff.max_delay_ms);
    let jitter = 1.0 + backoff.jitter_ratio.clamp(0.0, 1.0) * (2.0 * chance - 1.0);
    ((delay as f64 * jitter).round() as u64).min(backoff.max_delay_ms)
}

fn come_back(mut failure: Failure, after_ms: u64) -> Failure {
    let wait = SignedDuration::from_secs(after_ms.div_ceil(1000).cast_signed());
    failure.message += &format!("; the server asks for a wait of {wait:#}");
    if let Ok(then) = jiff::ZonedDateTime::now().checked_add(wait) {
        failure.message += &format!(", so try again after {}", then.strftime("%F %H:%M %Z"));
    }
    failure
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(code: FailureCode, provider_retry_after_ms: Option<u64>) -> Failure {
        Failure { provider_retry_after_ms, ..Failure::new(code, "no") }
    }

    #[test]
    fn waits_double_up_to_a_ceiling_and_then_stop() {
        let policy = RetryPolicy { max_retries: Some(6), ..RetryPolicy::default() };
        let server = failure(FailureCode::Server, None);
        let plans = [1, 2, 3, 6, 7].map(|retry| plan(&policy, &server, retry, 0.5));
        use RetryDecision::*;
        assert_eq!(plans, [Wait(500), Wait(1000), Wait(2000), Wait(10_000), Stop]);
        assert_eq!(
            [0.0, 1.0].map(|chance| plan(&policy, &server, 1, chance)),
            [Wait(450), Wait(550)]
        );
    }

    #[test]
    fn only_always_retries_a_failure_that_is_not_listed() {
        let auth = failure(FailureCode::Auth, None);
        assert_eq!(plan(&RetryPolicy::default(), &auth, 1, 0.5), RetryDecision::Stop);
        let always = RetryPolicy { mode: RetryMode::Always, ..RetryPolicy::default() };
        assert_eq!(plan(&always, &auth, u32::MAX, 0.5), RetryDecision::Wait(10_000));
    }

    #[test]
    fn retries_outlast_a_limit_by_the_minute_whatever_wait_is_named() {
        for asked in [None, Some(200)] {
            let limited = failure(FailureCode::RateLimit, asked);
            let plans = (1..).map(|retry| plan(&RetryPolicy::default(), &limited, retry, 0.0));
            let waits = plans.map_while(|plan| match plan {
                RetryDecision::Wait(ms) => Some(ms),
                _ => None,
            });
            assert!((65_000..90_000).contains(&waits.sum::<u64>()));
        }
    }

    #[test]
    fn the_servers_wait_wins_up_to_two_minutes() {
        let asked =
            |ms| plan(&RetryPolicy::default(), &failure(FailureCode::RateLimit, Some(ms)), 1, 0.5);
        assert_eq!(asked(120_000), RetryDecision::Wait(120_000));
        assert_eq!(asked(120_001), RetryDecision::ComeBack(120_001));
        assert_eq!(asked(0), RetryDecision::Wait(500));
        let longest = come_back(failure(FailureCode::RateLimit, None), u64::MAX);
        assert!(longest.message.starts_with("no; the server asks for a wait of"));
    }
}
