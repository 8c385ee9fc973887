//! `terminal_open`, `_send`, `_read`, `_signal`, `_close` and `_list`.

mod send;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::wait::{Known, Until, Wait, Waited};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{Body, Card};
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::subprocess;
use crate::seams::terminals::{Owner, Pty, TerminalStatus, Terminals, text};
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};
use crate::support::text::join_lines;
use crate::support::words::counted;

const QUIET: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST: Duration = Duration::from_secs(600);
const MOST_ROWS: usize = 1000;

#[derive(Clone)]
pub struct TerminalTools {
    terminals: Arc<dyn Terminals>,
    policy: Arc<dyn SandboxPolicy>,
}

impl Plugin for TerminalTools {
    const NAME: &str = "tool-terminal";
    const ABOUT: &str = "The terminal tools, for REPLs, debuggers and servers";
    type Inject = (Arc<dyn Tools>, Arc<dyn Terminals>, Arc<dyn SandboxPolicy>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (tools, terminals, policy) = services;
        let this = Self { terminals, policy };
        tools.add(ctx, Arc::new(Open(this.clone())))?;
        tools.add(ctx, Arc::new(send::Type(this.clone())))?;
        tools.add(ctx, Arc::new(ReadTerminal(this.clone())))?;
        tools.add(ctx, Arc::new(Signal(this.clone())))?;
        tools.add(ctx, Arc::new(Close(this.clone())))?;
        tools.add(ctx, Arc::new(ListTerminals(this)))
    }
}

impl TerminalTools {
    /// The only way to a terminal from here, so no tool reaches the user's or another agent's.
    fn owned(&self, call: &Execution) -> Vec<Arc<dyn Pty>> {
        let owner = Owner::Agent(call.agent().session().id().clone());
        self.terminals.all().into_iter().filter(|pty| pty.owner() == owner).collect()
    }

    fn find(
        &self,
        call: &Execution,
        Which { session_id }: &Which,
    ) -> Result<Arc<dyn Pty>, ToolError> {
        let (owned, wanted) = (self.owned(call), session_id.trim());
        let by_name = || owned.iter().rfind(|pty| pty.info().name == wanted);
        owned.iter().find(|pty| pty.info().id == wanted).or_else(by_name).cloned().ok_or_else(
            || {
                let ids: Vec<_> = owned.iter().map(|pty| pty.info().id.as_str()).collect();
                let next = if ids.is_empty() {
                    "start one with terminal_open".to_owned()
                } else {
                    format!("yours are: {}", ids.join(", "))
                };
                ToolError::new(
                    "TERMINAL_NOT_FOUND",
                    format!("there is no terminal `{wanted}`; {next}"),
                )
            },
        )
    }

    fn running(&self, call: &Execution, which: &Which) -> Result<Arc<dyn Pty>, ToolError> {
        let pty = self.find(call, which)?;
        if pty.is_running() {
            return Ok(pty);
        }
        let (id, status) = (&pty.info().id, pty.status().borrow().clone());
        let message = format!("{id} has ended ({status}); read or close it, and open another");
        Err(ToolError::new("TERMINAL_ENDED", message))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// From terminal_open
    #[serde(rename = "sessionId")]
    session_id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Waiting {
    /// Wait until a line matches this regular expression
    wait_for: Option<String>,
    /// Or wait until nothing has been printed for this long
    quiet_ms: Option<u64>,
    /// Default 30000, at most 600000
    timeout_ms: Option<u64>,
}

impl Waiting {
    fn plan(&self, quiet: Duration, timeout: Duration, known: Known) -> Result<Wait, ToolError> {
        let until = match self.wait_for.as_deref().filter(|pattern| !pattern.is_empty()) {
            Some(pattern) => Until::Match(Regex::new(pattern).map_err(|error| {
                ToolError::invalid_args(format!("`wait_for` is no regular expression: {error}"))
            })?),
            None => Until::Quiet(self.quiet_ms.map_or(quiet, Duration::from_millis).min(LONGEST)),
        };
        let asked = self.timeout_ms.filter(|ms| *ms > 0).map(Duration::from_millis);
        Ok(Wait { until, timeout: asked.unwrap_or(timeout).min(LONGEST), known })
    }
}

/// `shown`, and then how things stand.
fn report(pty: &dyn Pty, shown: String, waited: Option<Waited>, above: usize) -> Output {
    let status = pty.status().borrow().clone();
    let waited = waited.filter(|it| *it != Waited::Ended).map(|it| it.to_string());
    let above = (above > 0).then(|| format!("{} above", counted(above, ["row", "rows"])));
    let summary = waited.clone().filter(|_| status == TerminalStatus::Running);
    let facts: Vec<_> = [Some(status.to_string()), waited, above].into_iter().flatten().collect();
    Output {
        text: join_lines([&shown, &format!("[{}: {}]", pty.info().id, facts.join("; "))]),
        card: Card {
            summary: summary.unwrap_or_else(|| status.to_string()),
            failed: matches!(status, TerminalStatus::Failed(_)),
            body: (!shown.is_empty()).then_some(Body::Output { text: shown }),
            ..Card::default()
        },
        ..Output::default()
    }
}

fn report_screen(pty: &dyn Pty, waited: Option<Waited>) -> Output {
    let screen = pty.screen();
    report(pty, text(screen.used()), waited, screen.scrollback)
}

struct Open(TerminalTools);

#[derive(Deserialize, JsonSchema)]
struct OpenArgs {
    /// "shell"
    #[serde(rename = "type")]
    kind: Option<String>,
    /// For the user, who can watch it
    name: Option<String>,
    /// Default: .
    cwd: Option<String>,
}

#[async_trait]
impl Tool for Open {
    const NAME: &str = "terminal_open";
    const DESCRIPTION: &str = "Open a lasting bash on a terminal, for a REPL, a debugger, a server \
        or anything else that needs input. Returns its sessionId. The user can type into it too, \
        so leave passwords to them.";
    const ACCESS: Access = Access::Attached;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = OpenArgs;

    fn title(args: &OpenArgs) -> String {
        args.name.clone().unwrap_or_default()
    }

    async fn run(&self, args: OpenArgs, call: &Execution) -> Outcome {
        if !matches!(args.kind.as_deref(), None | Some("" | "shell" | "bash")) {
            let message = r#"the only `type` is "shell"; start your program with terminal_send"#;
            return Err(ToolError::invalid_args(message));
        }
        let name = args.name.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        let pty = self.0.terminals.open(call.agent(), name, args.cwd.as_deref()).await?;
        // Its first output is its prompt.
        let mut status = pty.status();
        let ready =
            status.wait_for(|it| *it != TerminalStatus::Running || !pty.prompt().is_empty());
        drop(call.step.cancel.run_until_cancelled(tokio::time::timeout(TIMEOUT, ready)).await);
        if let TerminalStatus::Failed(reason) = pty.status().borrow().clone() {
            pty.close();
            return Err(ToolError::new("SPAWN_FAILED", reason));
        }
        let id = &pty.info().id;
        Ok(Output::new(format!("Opened a terminal with sessionId {id}."), id))
    }
}

struct ReadTerminal(TerminalTools);

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    #[serde(flatten)]
    which: Which,
    /// How many of the newest rows to skip
    offset: Option<usize>,
    /// How many rows, scrollback included. Default: a screenful. At most 1000
    count: Option<usize>,
    #[serde(flatten)]
    waiting: Waiting,
}

#[async_trait]
impl Tool for ReadTerminal {
    const NAME: &str = "terminal_read";
    const DESCRIPTION: &str = "Read a terminal's screen as a person would see it, or its \
        scrollback. It returns at once, unless wait_for or quiet_ms is given.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = ReadArgs;

    fn title(args: &ReadArgs) -> String {
        args.which.session_id.clone()
    }

    async fn run(&self, args: ReadArgs, call: &Execution) -> Outcome {
        let pty = self.0.find(call, &args.which)?;
        let wait = args.waiting.plan(Duration::ZERO, TIMEOUT, Known::nothing(&pty.screen()))?;
        let waited = match wait.until {
            Until::Quiet(Duration::ZERO) => None,
            _ => Some(wait.on(&*pty, &call.step.cancel).await),
        };
        let (offset, count) = (args.offset.unwrap_or(0), args.count.filter(|count| *count > 0));
        if offset == 0 && count.is_none() {
            return Ok(report_screen(&*pty, waited));
        }
        let page = pty.page(0);
        let end = page.used().len().saturating_sub(offset);
        let start = end.saturating_sub(count.unwrap_or(page.rows.len() - page.top).min(MOST_ROWS));
        Ok(report(&*pty, text(&page.rows[start..end]), waited, start))
    }
}

struct Signal(TerminalTools);

#[derive(Deserialize, JsonSchema)]
struct SignalArgs {
    #[serde(flatten)]
    which: Which,
    signal: subprocess::Signal,
}

#[async_trait]
impl Tool for Signal {
    const NAME: &str = "terminal_signal";
    const DESCRIPTION: &str = "Signal the program in a terminal's foreground, and get the screen.";
    const ACCESS: Access = Access::Attached;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = SignalArgs;

    fn title(args: &SignalArgs) -> String {
        format!("{} {}", args.which.session_id, args.signal)
    }

    async fn run(&self, args: SignalArgs, call: &Execution) -> Outcome {
        let pty = self.0.running(call, &args.which)?;
        let known = Known::nothing(&pty.screen());
        let wait = Wait { until: Until::Quiet(QUIET), timeout: QUIET * 4, known };
        pty.signal(args.signal);
        Ok(report_screen(&*pty, Some(wait.on(&*pty, &call.step.cancel).await)))
    }
}

struct Close(TerminalTools);

#[async_trait]
impl Tool for Close {
    const NAME: &str = "terminal_close";
    const DESCRIPTION: &str = "Close a terminal, and end everything that runs in it.";
    const ACCESS: Access = Access::Attached;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Which;

    fn title(which: &Which) -> String {
        which.session_id.clone()
    }

    async fn run(&self, which: Which, call: &Execution) -> Outcome {
        let pty = self.0.find(call, &which)?;
        pty.close();
        drop(pty.status().wait_for(|status| *status != TerminalStatus::Running).await);
        Ok(Output::new(format!("Closed {}.", pty.info().id), "closed"))
    }
}

struct ListTerminals(TerminalTools);

#[derive(Deserialize, JsonSchema)]
struct NoArgs {}

#[async_trait]
impl Tool for ListTerminals {
    const NAME: &str = "terminal_list";
    const DESCRIPTION: &str = "List your terminals.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = NoArgs;

    fn title(_: &NoArgs) -> String {
        String::new()
    }

    async fn run(&self, _: NoArgs, call: &Execution) -> Outcome {
        let describe = |pty: &Arc<dyn Pty>| {
            let (info, status) = (pty.info(), pty.status().borrow().clone());
            let name =
                if info.name == info.id { String::new() } else { format!(" ({})", info.name) };
            format!("{}{name} [{status}] under {}", info.id, info.mode)
        };
        let lines: Vec<_> = self.0.owned(call).iter().map(describe).collect();
        let text = if lines.is_empty() { "(no terminals)".to_owned() } else { lines.join("\n") };
        Ok(Output::new(text, counted(lines.len(), ["terminal", "terminals"])))
    }
}
