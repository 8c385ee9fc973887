//! `job_output`, `job_list` and `job_kill`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Card;
use crate::seams::jobs::{JOB_OUTPUT, Job, JobEnding, Jobs};
use crate::seams::shell::output_body;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};
use crate::support::text::join_lines;
use crate::support::words::counted;

const WAIT: Duration = Duration::from_secs(600);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct JobTools(Arc<dyn Jobs>);

impl Plugin for JobTools {
    const NAME: &str = "tool-jobs";
    const ABOUT: &str = "The job_output, job_list and job_kill tools";
    type Inject = (Arc<dyn Tools>, Arc<dyn Jobs>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, jobs): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(ReadJob(Self(jobs.clone()))))?;
        tools.add(ctx, Arc::new(Kill(Self(jobs.clone()))))?;
        tools.add(ctx, Arc::new(ListJobs(jobs)))
    }
}

impl JobTools {
    fn find(&self, call: &Execution, id: &str) -> Result<Arc<Job>, ToolError> {
        let jobs = self.0.list(call.agent());
        jobs.iter().find(|job| job.id == id.trim()).cloned().ok_or_else(|| {
            let ids: Vec<_> = jobs.iter().map(|job| job.id.as_str()).collect();
            let known = if ids.is_empty() {
                "you have none, and none outlasts the run of dsh that started it".to_owned()
            } else {
                format!("yours are: {}", ids.join(", "))
            };
            ToolError::new("JOB_NOT_FOUND", format!("there is no job `{id}`; {known}"))
        })
    }

    fn report(&self, call: &Execution, job: &Job) -> Outcome {
        // In this order, since all the output is in by the time that it has ended.
        let ending = job.ending();
        let printed =
            if call.is_from_program() { job.output.take_whole()? } else { job.output.take() };
        if ending.is_some() {
            // The model reads here how the job ended.
            self.0.take_notice(call.agent(), job);
        }
        let status = ending.as_ref().map_or_else(|| "running".to_owned(), JobEnding::to_string);
        let shown = if printed.is_empty() { "(no new output)" } else { &printed };
        Ok(Output {
            text: join_lines([shown, &format!("[status: {status}]")]),
            card: Card {
                summary: status,
                failed: ending.is_some_and(|ending| ending.is_failure()),
                body: output_body(&printed),
                ..Card::default()
            },
            ..Output::default()
        })
    }
}

struct ReadJob(JobTools);

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    job_id: String,
    /// First wait for the job to end
    wait: Option<bool>,
    /// How long to wait. Default 600000, at most 3600000
    timeout_ms: Option<u64>,
}

#[async_trait]
impl Tool for ReadJob {
    const NAME: &str = JOB_OUTPUT;
    const DESCRIPTION: &str = "Read what a background job has printed since you last did. Wait \
        for it rather than poll.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = ReadArgs;

    fn title(args: &ReadArgs) -> String {
        args.job_id.clone()
    }

    async fn run(&self, args: ReadArgs, call: &Execution) -> Outcome {
        let job = self.0.find(call, &args.job_id)?;
        if args.wait.unwrap_or(args.timeout_ms.is_some_and(|ms| ms > 0)) {
            let limit = args.timeout_ms.filter(|ms| *ms > 0).map_or(WAIT, Duration::from_millis);
            let ended = timeout(limit.min(LONGEST_WAIT), job.ended());
            call.step.cancel.run_until_cancelled(ended).await;
        }
        self.0.report(call, &job)
    }
}

struct Kill(JobTools);

#[derive(Deserialize, JsonSchema)]
struct KillArgs {
    job_id: String,
    /// For the user
    reason: Option<String>,
}

#[async_trait]
impl Tool for Kill {
    const NAME: &str = "job_kill";
    const DESCRIPTION: &str = "End a background job, and read the rest of its output.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = KillArgs;

    fn title(KillArgs { job_id, reason }: &KillArgs) -> String {
        reason.as_ref().map_or_else(|| job_id.clone(), |reason| format!("{job_id}: {reason}"))
    }

    async fn run(&self, args: KillArgs, call: &Execution) -> Outcome {
        let job = self.0.find(call, &args.job_id)?;
        job.stop.cancel();
        job.ended().await;
        self.0.report(call, &job)
    }
}

struct ListJobs(Arc<dyn Jobs>);

#[derive(Deserialize, JsonSchema)]
struct NoArgs {}

#[async_trait]
impl Tool for ListJobs {
    const NAME: &str = "job_list";
    const DESCRIPTION: &str = "List your background jobs.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = NoArgs;

    fn title(_: &NoArgs) -> String {
        String::new()
    }

    async fn run(&self, _: NoArgs, call: &Execution) -> Outcome {
        let describe = |job: &Arc<Job>| {
            let title = job.title.trim().lines().next().unwrap_or_default();
            format!("{} [{}] {}", job.id, job.status(), &title[..title.floor_char_boundary(200)])
        };
        let lines: Vec<_> = self.0.list(call.agent()).iter().map(describe).collect();
        let text = if lines.is_empty() { "(no jobs)".to_owned() } else { lines.join("\n") };
        Ok(Output::new(text, counted(lines.len(), ["job", "jobs"])))
    }
}
