//! The fs seam, served by workers, so that the OS confines file tools as it does commands.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::protocol::{Code, FileOp, Reply, Request};
use super::workers::Workers;
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::seams::fs::{
    Found, Fs, Match, Observed, Opened, Page, Search, Stamp, Window, WriteIntent,
};
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::subprocess::locate;
use crate::seams::tools::{Execution, ToolError};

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
        let path = locate(call.agent().cwd(), path);
        let (page, _) = self.query(call, FileOp::Read { path, window }).await?;
        if let Page::File(file) = &page {
            observed(call, file.stamp.clone());
        }
        Ok(page)
    }

    async fn open(&self, call: &Execution, path: &str) -> Result<Opened, ToolError> {
        let (agent, load) = (call.agent(), FileOp::Load { path: locate(call.agent().cwd(), path) });
        let (stamp, content): (Stamp, _) = self.query(call, load).await?;
        match agent.ctx().bail(&WriteIntent { agent: agent.clone(), file: stamp.clone() }) {
            Some(refusal) => Err(refusal),
            None => Ok(Opened { path: path.to_owned(), stamp, content }),
        }
    }

    async fn save(&self, call: &Execution, file: &Opened, content: Bytes) -> Result<(), ToolError> {
        let (path, expected) = (locate(call.agent().cwd(), &file.path), file.stamp.version);
        let (stamp, _) = self.ask(call, FileOp::Store { path, expected }, content).await?;
        observed(call, stamp);
        Ok(())
    }

    async fn glob(&self, call: &Execution, search: Search) -> Result<Found<String>, ToolError> {
        let cwd = call.agent().cwd().to_owned();
        Ok(self.query(call, FileOp::Glob { cwd, search }).await?.0)
    }

    async fn grep(&self, call: &Execution, search: Search) -> Result<Found<Match>, ToolError> {
        let cwd = call.agent().cwd().to_owned();
        Ok(self.query(call, FileOp::Grep { cwd, search }).await?.0)
    }
}

impl FsSandbox {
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
        let mut pending = self.workers.shared(&within).await?.call(&Request::File(op), data)?;
        match pending.reply().await {
            Ok((Reply::Done(answer), data)) => {
                Ok((serde_json::from_str(answer.get()).map_err(|_| pending.hang_up())?, data))
            }
            Ok(_) => Err(pending.hang_up()),
            Err(error) => {
                if error.code == Code::Sandboxed.name() {
                    call.notes.lock().denied_by = Some(within.mode);
                }
                Err(error)
            }
        }
    }
}

fn observed(call: &Execution, file: Stamp) {
    call.agent().ctx().emit(&Observed { agent: call.agent().clone(), file });
}
