//! Read before edit: a file may be changed only as the session last saw it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::agent::Created;
use crate::seams::fs::{Observed, Version, WriteIntent};
use crate::seams::tools::ToolError;
use crate::session::SessionId;

/// In memory only: a resumed session reads afresh.
#[derive(Default)]
pub struct Observations(Mutex<HashMap<SessionId, HashMap<String, Option<Version>>>>);

impl Plugin for Observations {
    const NAME: &str = "fs-observation-policy";
    const ABOUT: &str = "Refuses to change a file that was not read, or has changed since";
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        let recorder = Arc::<Self>::default();
        let judge = recorder.clone();
        ctx.on_parallel(recorder.clone(), Self::forget_on_close);
        ctx.on(move |event| recorder.record(event));
        ctx.on_bail(move |intent| judge.refusal(intent));
        Ok(())
    }
}

impl Observations {
    async fn forget_on_close(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        let session = created.agent.session().id().clone();
        created.agent.ctx().defer(async move { drop(self.0.lock().remove(&session)) });
        Ok(())
    }

    fn record(&self, Observed { agent, file }: &Observed) {
        let mut sessions = self.0.lock();
        let files = sessions.entry(agent.session().id().clone()).or_default();
        files.insert(file.path.clone(), file.version);
    }

    fn refusal(&self, WriteIntent { agent, file }: &WriteIntent) -> Option<ToolError> {
        // Creating a file loses nothing.
        let (path, current) = (&file.path, file.version?);
        let sessions = self.0.lock();
        let (code, problem) = match sessions.get(agent.session().id()).and_then(|it| it.get(path)) {
            Some(seen) if *seen == Some(current) => return None,
            Some(_) => ("FS_STALE_VERSION", "has changed since you read it"),
            None => ("FS_NOT_OBSERVED", "exists and you have not read it"),
        };
        let next = "Read it with the file tool (the shell does not count), then try again";
        Some(ToolError::new(code, format!("{path} {problem}, so it was not changed. {next}")))
    }
}
