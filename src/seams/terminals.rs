//! Terminals in the execution world, which the agent and the user share.
//!
//! What a program prints stops at the emulator behind this seam: only text and styles come out.

use std::sync::Arc;

use async_trait::async_trait;
use ratatui::layout::Position;
use ratatui::style::Style;
use serde::Serialize;
use tokio::sync::watch;

use super::sandbox::SandboxMode;
use super::subprocess::{Exit, Process, Signal};
use super::terminal::Size;
use super::tools::ToolError;
use crate::core::agent::Agent;
use crate::kernel::{Bail, Emit, Event, Service};
use crate::log::SessionId;
use crate::support::key::Key;

/// `Err` means that the world cannot be reached, or that there are too many terminals. A shell
/// that fails to start is a terminal that has ended.
#[async_trait]
pub trait Terminals: Send + Sync {
    /// A shell in the agent's sandbox. It ends with the agent, unless it is handed over.
    async fn open(
        &self,
        agent: &Arc<Agent>,
        name: Option<String>,
        cwd: Option<&str>,
    ) -> Result<Arc<dyn Pty>, ToolError>;

    /// The user's own shell, in the agent's folder but with all of the user's rights and variables.
    /// It takes keys at once, and keeps them for the shell.
    fn open_own(&self, beside: &Agent, name: String) -> Arc<dyn Pty>;

    /// Like [`Self::open_own`], for one script of bash's. The terminal ends with it.
    fn run_own(&self, beside: &Agent, name: String, script: String) -> Arc<dyn Pty>;

    /// Lets the user watch and type into the agent's persistent shell, in place of its last one.
    /// The caller goes on driving it through the process that is returned.
    fn share(
        &self,
        agent: &Agent,
        mode: SandboxMode,
        process: Box<dyn Process>,
    ) -> (Arc<dyn Pty>, Box<dyn Process>);

    /// Oldest first. One that has ended stays until it is closed, so that it can be read.
    fn all(&self) -> Vec<Arc<dyn Pty>>;
}

impl Service for dyn Terminals {
    const NAME: &str = "terminals";
}

/// Nothing here waits for the program, so all of it may be called from the interface's thread.
pub trait Pty: Send + Sync {
    fn info(&self) -> &Info;

    fn owner(&self) -> Owner;

    /// The screen, and the scrollback from the row numbered `first` on.
    fn page(&self, first: u64) -> TerminalPage;

    /// The row that the cursor is on.
    fn prompt(&self) -> String;

    /// Marked as changed whenever the program prints.
    fn status(&self) -> watch::Receiver<TerminalStatus>;

    /// Encoded as the program has asked for. It is never logged.
    fn send(&self, input: TerminalInput);

    /// Puts plain text on the screen, as if the program had printed it.
    fn print(&self, text: &str);

    /// Takes the size of the place where it is shown, but an agent's terminal stays usable.
    fn fit(&self, size: Size);

    /// Goes to the process group in the foreground.
    fn signal(&self, signal: Signal);

    /// Takes it off the list, and ends all that runs in it. [`Self::status`] soon reports the end.
    fn close(&self);

    fn screen(&self) -> TerminalPage {
        self.page(u64::MAX)
    }

    fn is_running(&self) -> bool {
        *self.status().borrow() == TerminalStatus::Running
    }
}

pub struct Info {
    pub id: String,
    /// For people. It is the id, unless one was given.
    pub name: String,
    /// What it is held to, for all of its life.
    pub mode: SandboxMode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    /// An agent drives it with the terminal tools.
    Agent(SessionId),
    /// It is an agent's persistent shell.
    Shell(SessionId),
}

impl Owner {
    pub fn is(&self, agent: &Agent) -> bool {
        matches!(self, Self::Agent(id) | Self::Shell(id) if id == agent.session().id())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TerminalStatus {
    Running,
    Exited(Exit),
    /// It never started, or the world was lost with it.
    Failed(String),
}

impl std::fmt::Display for TerminalStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Running => f.write_str("running"),
            Self::Exited(exit) => exit.fmt(f),
            Self::Failed(reason) => write!(f, "failed: {reason}"),
        }
    }
}

pub enum TerminalInput {
    /// As if typed: a line break is Enter.
    Text(String),
    Key(Key),
    Paste(String),
}

/// Rows are numbered from the first that the terminal ever had, so a number outlasts scrolling.
pub struct TerminalPage {
    pub rows: Vec<TerminalRow>,
    /// The number of `rows[0]`.
    pub first: u64,
    /// The index in `rows` at which the screen starts.
    pub top: usize,
    /// How many rows of scrollback there are, given or not.
    pub scrollback: usize,
    /// On the screen. `None` if the program hides it.
    pub cursor: Option<Position>,
    /// A full-screen program has the terminal, and there is no scrollback meanwhile.
    pub alternate: bool,
}

impl TerminalPage {
    /// The rows down to the last that shows anything.
    pub fn used(&self) -> &[TerminalRow] {
        let blank = self.rows.iter().rev().take_while(|row| row.runs.is_empty()).count();
        &self.rows[..self.rows.len() - blank]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TerminalRow {
    /// Printable text, without the blanks at the end.
    pub runs: Vec<(Style, String)>,
    /// Its line goes on in the next row.
    pub wraps: bool,
}

impl TerminalRow {
    pub fn text(&self) -> String {
        self.runs.iter().map(|(_, text)| text.as_str()).collect()
    }
}

/// The lines as the program printed them, each with the index of its first row.
pub fn lines(rows: &[TerminalRow]) -> impl Iterator<Item = (usize, String)> {
    rows.chunk_by(|row, _| row.wraps).scan(0, |next, rows| {
        let start = std::mem::replace(next, *next + rows.len());
        Some((start, rows.iter().map(TerminalRow::text).collect::<String>().trim_end().to_owned()))
    })
}

pub fn text(rows: &[TerminalRow]) -> String {
    lines(rows).map(|(_, line)| line).collect::<Vec<_>>().join("\n")
}

/// A terminal has opened, printed, ended or gone. Dispatched in the root scope, from a task of the
/// terminal's own.
#[derive(Serialize)]
pub struct TerminalsChanged {
    pub id: String,
}

impl Event for TerminalsChanged {
    const NAME: &str = "terminals/changed";
}

impl Emit for TerminalsChanged {}

/// Asks whether a person could type into a terminal. With no answer, nobody can.
#[derive(Serialize)]
pub struct IsTerminalAttended {
    pub id: String,
}

impl Event for IsTerminalAttended {
    const NAME: &str = "terminals/attended";
}

impl Bail for IsTerminalAttended {
    type Answer = Audience;
}

pub enum Audience {
    /// It is open in a pane.
    Watching,
    /// Somebody could open it.
    Nearby,
}
