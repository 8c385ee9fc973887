//! Read before edit: a file may be changed only as the session last saw it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::agent::PerAgent;
use crate::seams::fs::{Observed, Version, WriteIntent};
use crate::seams::tools::ToolError;

/// In memory only: a resumed session reads afresh.
pub struct Observations(PerAgent<Mutex<HashMap<String, Option<Version>>>>);

impl Plugin for Observations {
    const NAME: &str = "fs-observation-policy";
    const ABOUT: &str = "Refuses to change a file that was not read, or has changed since";
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        let recorder = Arc::new(Self(PerAgent::new(ctx)));
        let judge = recorder.clone();
        ctx.on(move |event| recorder.record(event));
        ctx.on_bail(move |intent| judge.refusal(intent));
        Ok(())
    }
}

impl Observations {
    fn record(&self, Observed { agent, file }: &Observed) {
        self.0.of(agent).lock().insert(file.path.clone(), file.version);
    }

    fn refusal(&self, WriteIntent { agent, file }: &WriteIntent) -> Option<ToolError> {
        // Creating a file loses nothing.
        let (path, current) = (&file.path, file.version?);
        let seen = self.0.of(agent).lock().get(path).copied();
        let (code, problem) = match seen {
            Some(seen) if seen == Some(current) => return None,
            Some(_) => ("FS_STALE_VERSION", "has changed since you read it"),
            None => ("FS_NOT_OBSERVED", "exists and you have not read it"),
        };
        let next = "Read it with the file tool (the shell does not count), then try again";
        Some(ToolError::new(code, format!("{path} {problem}, so it was not changed. {next}")))
    }
}
