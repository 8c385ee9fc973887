//! The fs seam, served by workers, so that the OS confines file tools as it does commands.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::connection::{Connection, WorkerCall};
use super::protocol::{FaultCode, FileOp, WorkerReply, WorkerRequest};
use super::workers::Workers;
use crate::core::agent::{Agent, Step};
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::seams::fs::{
    FileChannel, Found, Fs, Match, Observed, Opened, Page, Resolved, Restricted, Saving, Search,
    Searched, Stamp, Window,
};
use crate::seams::sandbox::{Confinement, Denial, SandboxPolicy};
use crate::seams::subprocess::locate;
use crate::seams::tools::{Caller, Execution, ToolError};
use crate::support::file_calls::{FileCall, FileFailure, FileOutcome, Reach};
use crate::support::folder_summary::FolderSummary;
use crate::support::project;

pub struct FsSandbox {
    workers: Arc<Workers>,
    policy: Arc<dyn SandboxPolicy>,
}

impl Plugin for FsSandbox {
    const NAME: &str = "fs-sandbox";
    const ABOUT: &str = "Reads, writes and searches files in the sandbox";
    const PROVIDES: &[&str] = &[<dyn Fs>::NAME];
    type Inject = (Arc<Workers>, Arc<dyn SandboxPolicy>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (workers, policy): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn Fs>(Arc::new(Self { workers, policy }))?)
    }
}

#[async_trait]
impl Fs for FsSandbox {
    async fn read(&self, call: &Execution, path: &str, window: Window) -> Result<Page, ToolError> {
        let path = locate(&call.agent().here(), path);
        let page = self.look(call, FileOp::Read { path, window }).await?;
        if let Page::File(file) = &page {
            observed(call, file.stamp.clone());
        }
        Ok(page)
    }

    async fn bytes(&self, step: &Step, path: &str) -> Result<Bytes, ToolError> {
        let load = async {
            let request =
                WorkerRequest::File(FileOp::Load { path: locate(&step.agent.here(), path) });
            let worker = self.workers.shared(&self.policy.confinement(&step.agent)).await?;
            answer::<Stamp>(&mut worker.call(&request, Bytes::new())?).await
        };
        match step.unless_cancelled(load).await?? {
            (Stamp { version: Some(_), .. }, content) => Ok(content),
            (Stamp { path, .. }, _) => {
                Err(ToolError::new(FaultCode::NotFound.name(), format!("{path} does not exist")))
            }
        }
    }

    async fn open(&self, call: &Execution, path: &str) -> Result<Opened, ToolError> {
        let load = FileOp::Load { path: locate(&call.agent().here(), path) };
        let (stamp, content) = self.query(call, load).await?;
        Ok(Opened { path: path.to_owned(), stamp, content })
    }

    async fn save(
        &self,
        call: &Execution,
        file: &Opened,
        content: Bytes,
    ) -> Result<Stamp, ToolError> {
        let path = locate(&call.agent().here(), &file.path);
        let saving = Saving { agent: call.agent().clone(), path: path.clone() };
        if let Err(error) = call.agent().ctx().parallel(saving).await {
            call.scope.remark(format!("A rewind may not undo this: {error:#}."));
        }
        let store = FileOp::Store { path, expected: file.stamp.version };
        let (stamp, _): (Stamp, _) = self.ask(call, store, content).await?;
        observed(call, stamp.clone());
        Ok(stamp)
    }

    async fn glob(&self, call: &Execution, search: Search) -> Result<Found<String>, ToolError> {
        let cwd = call.agent().here();
        self.look(call, FileOp::Glob { cwd, search }).await
    }

    async fn grep(&self, call: &Execution, search: Search) -> Result<Found<Match>, ToolError> {
        let (agent, cwd) = (call.agent(), &call.agent().here());
        let root = locate(cwd, search.path.as_deref().unwrap_or_default());
        let grep = FileOp::Grep { cwd: cwd.to_owned(), search };
        let mut found: Found<Match> = self.look(call, grep).await?;
        let mut files = Vec::from_iter(found.items.iter().map(|it| cwd.join(&it.path)));
        files.dedup();
        let searched = Searched { agent: agent.clone(), root, files };
        let withheld = agent.ctx().serial(searched).await.unwrap_or_default();
        found.items.retain(|it| !withheld.contains(&cwd.join(&it.path)));
        Ok(found)
    }

    async fn gather(
        &self,
        agent: &Agent,
        names: &[&str],
        most: u64,
    ) -> Result<Vec<project::Page>, ToolError> {
        let (cwd, names) = (agent.cwd().to_owned(), names.iter().map(PathBuf::from).collect());
        let mut pending = self.begin(agent, FileOp::Gather { cwd, names, most }).await?;
        Ok(answer(&mut pending).await?.0)
    }

    async fn folder_summary(&self, agent: &Agent) -> Result<FolderSummary, ToolError> {
        let mut pending = self.begin(agent, FileOp::Glance { folder: agent.here() }).await?;
        Ok(answer(&mut pending).await?.0)
    }

    async fn resolve(
        &self,
        agent: &Agent,
        paths: Vec<PathBuf>,
    ) -> Result<Vec<Resolved>, ToolError> {
        self.resolve_within(&self.policy.confinement(agent), paths).await
    }

    async fn resolve_within(
        &self,
        within: &Confinement,
        paths: Vec<PathBuf>,
    ) -> Result<Vec<Resolved>, ToolError> {
        let count = paths.len();
        let request = WorkerRequest::File(FileOp::Resolve { paths });
        let mut pending = self.workers.shared(within).await?.call(&request, Bytes::new())?;
        let (resolved, _): (Vec<_>, _) = answer(&mut pending).await?;
        if resolved.len() == count { Ok(resolved) } else { Err(pending.hang_up()) }
    }

    async fn restricted(&self, within: &Confinement) -> Result<Vec<Restricted>, ToolError> {
        let worker = self.workers.shared(within).await?;
        let mut pending = worker.call(&WorkerRequest::File(FileOp::Restricted), Bytes::new())?;
        Ok(answer(&mut pending).await?.0)
    }

    async fn channel(&self, within: &Confinement) -> Result<Arc<dyn FileChannel>, ToolError> {
        Ok(Arc::new(WorkerChannel(self.workers.shared(within).await?)))
    }
}

struct WorkerChannel(Arc<Connection>);

#[async_trait]
impl FileChannel for WorkerChannel {
    async fn call(
        &self,
        call: FileCall,
        reach: Reach,
        data: Bytes,
    ) -> Result<FileOutcome, ToolError> {
        let request = WorkerRequest::File(FileOp::Call(call, reach));
        let mut pending = self.0.clone().call(&request, data)?;
        let (outcome, read) = answer::<Result<Value, FileFailure>>(&mut pending).await?;
        Ok(outcome.map(|value| (value, read.into())))
    }
}

impl FsSandbox {
    /// For what shows the model something. The user is told if that lay outside the workspace.
    async fn look<T: DeserializeOwned>(
        &self,
        call: &Execution,
        op: FileOp,
    ) -> Result<T, ToolError> {
        let (answer, outside) = self.query(call, op).await?;
        if !outside.is_empty() {
            let path = String::from_utf8_lossy(&outside[..outside.len().min(4096)]);
            call.scope.remark(format!("Outside the workspace: {path}"));
        }
        Ok(answer)
    }

    /// For what is done outside any call.
    async fn begin(&self, agent: &Agent, op: FileOp) -> Result<WorkerCall, ToolError> {
        let worker = self.workers.shared(&self.policy.confinement(agent)).await?;
        worker.call(&WorkerRequest::File(op), Bytes::new())
    }

    /// For what changes nothing, and so can be dropped at any point.
    async fn query<T: DeserializeOwned>(
        &self,
        call: &Execution,
        op: FileOp,
    ) -> Result<(T, Bytes), ToolError> {
        let answer = call.step.cancel.run_until_cancelled(self.ask(call, op, Bytes::new())).await;
        answer.unwrap_or_else(|| Err(ToolError::aborted()))
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        call: &Execution,
        op: FileOp,
        data: Bytes,
    ) -> Result<(T, Bytes), ToolError> {
        let within = self.policy.confinement_of(call);
        let mut pending =
            self.workers.shared(&within).await?.call(&WorkerRequest::File(op), data)?;
        answer(&mut pending).await.inspect_err(|error| {
            if error.code == FaultCode::Sandboxed.name() {
                call.scope.replace_denial(Some(Denial::Files(within.mode)));
            }
        })
    }
}

pub(super) async fn answer<T: DeserializeOwned>(
    pending: &mut WorkerCall,
) -> Result<(T, Bytes), ToolError> {
    let (WorkerReply::Done(answer), data) = pending.reply().await? else {
        return Err(pending.hang_up());
    };
    Ok((serde_json::from_str(answer.get()).map_err(|_| pending.hang_up())?, data))
}

fn observed(call: &Execution, file: Stamp) {
    if call.caller != Caller::Plugin {
        call.agent().ctx().emit(&Observed { agent: call.agent().clone(), file });
    }
}
