//! `terminal_send`: types into a terminal, and waits for what comes of it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{LONGEST, QUIET, TIMEOUT, TerminalTools, Waiting, Which, report_screen};
use crate::log::Body;
use crate::plugins::pty::wait::{Known, Wait, Waited};
use crate::seams::jobs::{self, JobEnding, Printed, Work};
use crate::seams::subprocess;
use crate::seams::terminals::{Pty, TerminalInput, text};
use crate::seams::tools::{
    Access, Dialect, Execution, Exposure, Outcome, Output, Script, Tool, ToolError,
};
use crate::support::key::Key;
use crate::support::text::visible;

const QUIET_IN_BACKGROUND: Duration = Duration::from_secs(5);

pub struct Type(pub TerminalTools);

#[derive(Deserialize, JsonSchema)]
pub struct SendArgs {
    #[serde(flatten)]
    which: Which,
    #[serde(default)]
    text: String,
    /// Pressed after the text: "ctrl+c", "esc", "up", "tab", "f1"
    #[serde(default)]
    keys: Vec<String>,
    /// Press Enter last. Default: true, unless there are keys
    submit: Option<bool>,
    #[serde(flatten)]
    waiting: Waiting,
    /// Return a job's id at once, and be told when the wait is over
    run_in_background: Option<bool>,
}

#[async_trait]
impl Tool for Type {
    const NAME: &str = "terminal_send";
    const DESCRIPTION: &str = "Type into a terminal, and get its screen once it has been quiet for \
        500 ms, or once new output matches wait_for. Quiet does not mean finished.";
    const ACCESS: Access = Access::Attached;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = SendArgs;

    fn title(args: &SendArgs) -> String {
        let keys: String = args.keys.iter().map(|key| format!("<{key}>")).collect();
        format!("{} {}{keys}", args.which.session_id, visible(&args.text))
    }

    fn script(args: SendArgs) -> Option<Script> {
        let abandons = |key: &String| matches!(key.as_str(), "ctrl+c" | "ctrl+d");
        let ends = args.submit != Some(false) || args.text.is_empty() || args.text.ends_with('\n');
        let edits = args.text.contains(|c: char| c.is_control() && c != '\n');
        let is_whole = ends && !edits && args.keys.iter().all(abandons);
        let dialect = if is_whole { Dialect::Bash } else { Dialect::Keystrokes };
        Some(Script { text: args.text, folder: None, dialect })
    }

    async fn preview(&self, args: SendArgs, _: &Execution) -> Option<Body> {
        Some(Body::Code { language: "text".to_owned(), text: <Self as Tool>::title(&args) })
    }

    async fn run(&self, args: SendArgs, call: &Execution) -> Outcome {
        let (pty, now) = (self.0.running(call, &args.which)?, self.0.policy.mode(call.agent()));
        let (id, mode) = (&pty.info().id, pty.info().mode);
        if mode > now {
            let message = format!(
                "nothing was sent: {id} runs under {mode}, and the sandbox is now {now}. \
                Open another terminal; this one can still be read and closed"
            );
            return Err(ToolError::new("TERMINAL_SANDBOX", message));
        }
        let keys: Result<Vec<Key>, _> = args.keys.iter().map(|key| key.parse()).collect();
        let keys = keys.map_err(|error| ToolError::invalid_args(format!("in `keys`, {error}")))?;
        let jobs =
            (args.run_in_background == Some(true)).then(|| jobs::service_with_room(call.agent()));
        let (jobs, known) = (jobs.transpose()?, Known::before(&pty.screen(), &args.text));
        let wait = match jobs {
            Some(_) => args.waiting.plan(QUIET_IN_BACKGROUND, LONGEST, known)?,
            None => args.waiting.plan(QUIET, TIMEOUT, known)?,
        };

        // Text that ends its own line is not entered twice unless that was asked for.
        let submit = args.submit.unwrap_or(keys.is_empty() && !args.text.ends_with(['\n', '\r']));
        pty.send(TerminalInput::Text(args.text));
        for key in keys {
            pty.send(TerminalInput::Key(key));
        }
        if submit {
            pty.send(TerminalInput::Text("\n".to_owned()));
        }
        let Some(jobs) = jobs else {
            return Ok(report_screen(&*pty, Some(wait.on(&*pty, &call.step.cancel).await)));
        };
        let job = jobs.start(call.agent(), in_background(pty, wait, call.title.clone()));
        Ok(Output::new(job.introduction(), &job.id))
    }
}

/// Killing the job interrupts what was typed.
fn in_background(pty: Arc<dyn Pty>, wait: Wait, title: String) -> Work {
    let (stop, mode) = (CancellationToken::new(), pty.info().mode);
    let (stopped, output) = (stop.clone(), Arc::new(Screen(pty.clone())));
    let run = Box::pin(async move {
        match wait.on(&*pty, &stopped).await {
            Waited::Stopped => {
                pty.signal(subprocess::Signal::Interrupt);
                JobEnding::Killed
            }
            waited => JobEnding::Done(waited.to_string()),
        }
    });
    Work { kind: "pty-send", title, mode, output, stop, run }
}

struct Screen(Arc<dyn Pty>);

impl Printed for Screen {
    fn take(&self) -> String {
        self.recent()
    }

    fn recent(&self) -> String {
        text(self.0.screen().used())
    }
}
