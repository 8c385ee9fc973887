//! Puts a question to whichever app can ask it, remembers grants, and logs the outcome.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use crate::kernel::{Context, Live, Plugin, Service};
use crate::log::SessionId;
use crate::seams::approval::{
    ApprovalAsked, ApprovalOutcome, ApprovalRequest, ApprovalWait, Approvals, Decided, Policy,
    PolicySet, Verdict,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// `never` rejects, without asking, whatever would need approval.
    policy: Policy,
}

pub struct UserApproval {
    /// Grants are kept in memory only, so a resumed session asks afresh. Each holds in one folder,
    /// since the same words do something else in another.
    grants: Mutex<HashSet<(SessionId, PathBuf, String)>>,
    config: Live<Config>,
}

impl Plugin for UserApproval {
    const NAME: &str = "user-approval";
    const ABOUT: &str = "Asks the user before a call that needs it";
    const PROVIDES: &[&str] = &[<dyn Approvals>::NAME];
    type Inject = ();
    type Config = Config;

    async fn apply(ctx: &Context, (): (), config: Config) -> anyhow::Result<()> {
        let this = Self { grants: Mutex::default(), config: ctx.live(config) };
        Ok(ctx.provide::<dyn Approvals>(Arc::new(this))?)
    }
}

#[async_trait]
impl Approvals for UserApproval {
    async fn request(&self, request: ApprovalRequest) -> Verdict {
        let call = request.call.clone();
        let ctx = call.agent().ctx();
        let session = call.agent().session();
        let id = Uuid::new_v4().to_string();
        session.append(&ApprovalAsked {
            id: id.clone(),
            tool_name: call.name.clone(),
            call_id: call.call_id.clone(),
            reason: request.question.reason.clone(),
        });
        let grant = (session.id().clone(), call.agent().here(), request.question.grant_key.clone());
        let settings_forbid = self.config.get().policy == Policy::Never;
        let session_forbids =
            session.latest::<PolicySet>().is_some_and(|set| set.policy == Policy::Never);
        let verdict = if settings_forbid || session_forbids {
            Verdict::Forbidden
        } else if self.grants.lock().contains(&grant) {
            Verdict::AllowedForSession
        } else {
            // A listener that fails must not decide the answer.
            let announce =
                |is_over| ctx.parallel(ApprovalWait { step: call.step.clone(), is_over });
            let _ = announce(false).await;
            let asking = ctx.waterfall(request, async |_| Verdict::Unavailable);
            let answer = call.step.cancel.run_until_cancelled(asking).await;
            let _ = announce(true).await;
            answer.unwrap_or(Verdict::Cancelled)
        };
        if verdict == Verdict::AllowedForSession {
            self.grants.lock().insert(grant);
        }
        session.append(&Decided { id, outcome: ApprovalOutcome::from(&verdict) });
        verdict
    }
}
