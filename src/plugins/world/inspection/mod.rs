//! Has the worker look over its files round each call, and acts on what it finds.

mod put_back;
mod withheld;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use self::withheld::Told;
use super::connection::Connection;
use super::fs::answer;
use super::protocol::{InspectOp, InspectionReport, Look, WorkerRequest};
use super::workers::Workers;
use crate::core::agent::{Agent, PerAgent};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::seams::launch::Notices;
use crate::seams::run::RunEnded;
use crate::seams::sandbox::{
    Confinement, Denial, OutsideCode, RanBetweenCalls, SandboxMode, SandboxPolicy,
};
use crate::seams::secrets::{AreTracked, FilesNamed};
use crate::seams::subprocess::locate;
use crate::seams::tools::{Access, Execute, Execution, Outcome, ToolError, text_mut};
use crate::support::secrets::{Redactor, is_env_file, is_key_file};
use crate::support::task;
use crate::support::text::join_lines;

/// A call with one of these may make a repository, or touch one that is not known yet.
const TELLING_WORDS: [&str; 6] = ["clone", "init", "submodule", "worktree", "hooks", "env"];

pub struct SandboxInspection {
    workers: Arc<Workers>,
    policy: Arc<dyn SandboxPolicy>,
    notices: Arc<Notices>,
    told: PerAgent<Told>,
}

/// A report, and the worker that holds the changes which it names.
struct Inspected {
    report: InspectionReport,
    worker: Arc<Connection>,
}

impl Plugin for SandboxInspection {
    const NAME: &str = "sandbox-inspection";
    const ABOUT: &str =
        "Finds the secrets that commands can read, and puts back changes to what runs outside";
    type Inject = (Arc<Workers>, Arc<dyn SandboxPolicy>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (workers, policy, notices) = services;
        let this = Arc::new(Self { workers, policy, notices, told: PerAgent::new(ctx) });
        ctx.intercept(this.clone(), Self::around_call);
        ctx.intercept(this.clone(), Self::after_run);
        ctx.on_parallel(this.clone(), Self::learn_named);
        ctx.on_parallel(this.clone(), Self::between_calls);
        ctx.on_serial(this, Self::tracked);
        Ok(())
    }
}

impl SandboxInspection {
    async fn around_call(self: Arc<Self>, event: Execute, next: Next<Execute>) -> Outcome {
        let call = event.0.clone();
        if call.access == Access::Session {
            return next.run(event).await;
        }
        let within = self.policy.confinement_of(&call);
        let look = look_for(call.agent(), &call.title);
        let mut before = String::new();
        // What a command prints is masked as it comes, so its secrets must be known beforehand.
        if call.access.writes() {
            match call.step.unless_cancelled(self.look(call.agent(), &within, look.clone())).await?
            {
                Ok(inspected) => before = put_back::offer(&call, &inspected).await,
                // The tool would need the same worker, and fail in the same way after as long.
                Err(error) if call.access == Access::Write && call.script().is_some() => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        if within.mode == SandboxMode::WorkspaceWrite
            && let Some(refusal) = self.refuse_half_a_checkout(&call, &within).await
        {
            call.scope.replace_denial(Some(Denial::Files(within.mode)));
            return Err(ToolError::new("SANDBOX_DENIED", join_lines([&before, &refusal])));
        }
        let mut outcome = next.run(event).await;
        let mut after = String::new();
        let was_lost = outcome.as_ref().is_err_and(|error| error.code == "WORKER_LOST");
        if !was_lost && let Ok(inspected) = self.look(call.agent(), &within, look).await {
            after = put_back::offer(&call, &inspected).await;
            if within.mode != SandboxMode::DangerFullAccess && call.script().is_some() {
                let told = self.told.of(call.agent());
                withheld::explain(&call, &mut outcome, inspected.report.withheld, &told);
            }
        }
        if within.mode == SandboxMode::DangerFullAccess && call.access.writes() {
            self.accept_changes(call.agent()).await;
        }
        if !before.is_empty() || !after.is_empty() {
            let text = text_mut(&mut outcome);
            *text = join_lines([text, &before, &after]);
        }
        outcome
    }

    /// Git would move its branch, leave the files that it cannot write, and report success.
    async fn refuse_half_a_checkout(
        &self,
        call: &Execution,
        within: &Confinement,
    ) -> Option<String> {
        let script = call.script().filter(|script| script.text.contains("git"))?;
        let folder = locate(&call.agent().here(), script.folder.as_deref().unwrap_or("."));
        let worker = self.workers.latest(within).await.ok()?;
        let asking = ask(&worker, InspectOp::Checkouts { script: script.text, folder });
        let command: Option<String> = call.step.unless_cancelled(asking).await.ok()?.ok()?;
        Some(format!(
            "not run: `{}` would change files of the repository that lie outside the workspace, \
            and so would stop half-way",
            command?
        ))
    }

    /// What a call with full access did is as good as the user's own doing.
    async fn accept_changes(&self, agent: &Agent) {
        if let Some(code) = agent.ctx().get::<OutsideCode>() {
            code.accept_all();
        }
        let own = self.policy.confinement(agent);
        if own.mode == SandboxMode::WorkspaceWrite {
            let look = Look { accepts_changes: true, ..Look::default() };
            // A worker that cannot be reached has no old bytes to put back.
            let _ = self.look(agent, &own, look).await;
        }
    }

    /// A job may have changed something since the last call.
    async fn after_run(self: Arc<Self>, ended: RunEnded, next: Next<RunEnded>) -> RunEnded {
        let within = self.policy.confinement(&ended.agent);
        let mut ended = next.run(ended).await;
        if within.mode == SandboxMode::WorkspaceWrite
            && self.told.get(ended.agent.session().id()).is_some()
            && self.workers.is_serving(&within)
            && let Ok(inspected) = self.look(&ended.agent, &within, Look::default()).await
            && !inspected.report.put_back.is_empty()
        {
            ended.shortfalls.push(put_back::describe(&inspected.report.put_back));
        }
        ended
    }

    async fn between_calls(self: Arc<Self>, ran: Arc<RanBetweenCalls>) -> anyhow::Result<()> {
        let look =
            Look { accepts_changes: ran.is_users_doing, is_thorough: true, ..Look::default() };
        let Inspected { report, .. } = self.look(&ran.agent, &ran.within, look).await?;
        if !report.put_back.is_empty() {
            self.notices.post(put_back::describe(&report.put_back));
        }
        Ok(())
    }

    async fn learn_named(self: Arc<Self>, named: Arc<FilesNamed>) -> anyhow::Result<()> {
        let look = look_for(&named.agent, &named.text);
        if !look.named_files.is_empty() {
            let within = self.policy.confinement(&named.agent);
            let Inspected { report, .. } = self.look(&named.agent, &within, look).await?;
            if !report.put_back.is_empty() {
                self.notices.post(put_back::describe(&report.put_back));
            }
        }
        Ok(())
    }

    async fn tracked(self: Arc<Self>, asked: Arc<AreTracked>) -> Option<Vec<String>> {
        let worker = self.workers.latest(&self.policy.confinement(&asked.agent)).await.ok()?;
        ask(&worker, InspectOp::Tracked { values: asked.values.clone() }).await.ok()
    }

    async fn look(
        &self,
        agent: &Agent,
        within: &Confinement,
        look: Look,
    ) -> Result<Inspected, ToolError> {
        let worker = self.workers.latest(within).await?;
        let look = Look { others_run: self.workers.has_others_running(), ..look };
        let redactor = agent.ctx().get::<Redactor>();
        // A worker reports a secret once, so that must be learnt even if the caller has given up.
        let looking = task::spawn(async move {
            let mut report: InspectionReport = ask(&worker, InspectOp::Look(look)).await?;
            if let Some(redactor) = redactor {
                redactor.learn(std::mem::take(&mut report.secrets));
            }
            Ok(Inspected { report, worker })
        });
        looking.await.unwrap_or_else(|_| Err(ToolError::aborted()))
    }
}

fn look_for(agent: &Agent, text: &str) -> Look {
    /// A script may list any number of names.
    const MOST_FILES: usize = 50;

    let words = text.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=@,".contains(c));
    let holds_secrets = |name: &str| is_env_file(name) || is_key_file(name);
    let named = words.filter(|word| word.rsplit('/').next().is_some_and(holds_secrets));
    let named_files: Vec<PathBuf> =
        named.take(MOST_FILES).map(|word| locate(&agent.here(), word)).collect();
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let is_thorough = words.any(|word| TELLING_WORDS.contains(&word));
    Look { is_thorough, named_files, ..Look::default() }
}

async fn ask<T: DeserializeOwned>(worker: &Arc<Connection>, op: InspectOp) -> Result<T, ToolError> {
    let mut pending = worker.clone().call(&WorkerRequest::Inspect(op), Bytes::new())?;
    Ok(answer(&mut pending).await?.0)
}
