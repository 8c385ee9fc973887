//! A shell that lasts, on a terminal of its own.
//!
//! It runs a small loop that reads a command, evaluates it and prints a mark with its status. So no
//! prompt has to be recognised, and a command that is incomplete fails instead of waiting for more.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::oneshot;
use tokio::time::{Instant, interval_at};

use super::denial::note_denial;
use super::watch::Watch;
use super::{ShellRow, asks_to_detach};
use crate::seams::sandbox::{Confinement, SandboxMode};
use crate::seams::shell::{Bounds, End, Ran, Reset, ShellSession};
use crate::seams::subprocess::{Activity, Exit, Process, Spec, Terminal, TerminalOwner};
use crate::seams::terminals::{Audience, IsTerminalAttended, Pty, Terminals};
use crate::seams::tools::{Execution, ToolError};
use crate::support::capture::Capture;
use crate::support::task;

const TERMINAL: Terminal =
    Terminal { rows: 50, cols: 200, echo: false, owner: TerminalOwner::Agent };

/// A program that asks on the terminal, as `sudo` does, gets an end of file this soon.
const ANSWER_EVERY: Duration = Duration::from_secs(1);
/// Unless a user could come and answer. They have this long from its last output to open the pane.
const TIME_TO_COME: Duration = Duration::from_secs(30);
const END_OF_FILE: Bytes = Bytes::from_static(b"\x04");

pub struct Session {
    row: ShellRow,
    bounds: Bounds,
    idle: Option<Idle>,
}

struct Running {
    process: Box<dyn Process>,
    /// Where the user can watch it.
    shared: Option<Arc<dyn Pty>>,
    within: Confinement,
    name: String,
    marks: Marks,
    /// Since the last result, so it starts with whatever jobs printed in between.
    output: Capture,
}

/// Between commands a task takes the output, so that jobs never block. Dropping this ends the shell.
struct Idle {
    wake: oneshot::Sender<()>,
    task: task::Task<Option<Running>>,
}

#[async_trait]
impl ShellSession for Session {
    async fn run(
        &mut self,
        call: &Execution,
        script: &str,
    ) -> Result<(Ran, Vec<Reset>), ToolError> {
        let (within, mut resets) = (self.row.policy.confinement_of(call), Vec::new());
        let mut kept = None;
        if let Some(idle) = self.idle.take() {
            match idle.wake().await {
                Some(shell) if shell.within == within => kept = Some(shell),
                Some(_) => resets.push(Reset::SandboxChanged),
                None => resets.push(Reset::Ended),
            }
        }
        let mut shell = match kept {
            Some(shell) => shell,
            None => self.start(call, within).await?,
        };

        let mut watch = Watch::new(call, Some(self.bounds.timeout));
        let (end, lives) = match shell.evaluate(call, script, &mut watch).await? {
            Finish::Marked(status) => (End::Exited(Exit::Code(status)), true),
            Finish::Exited(exit) => (watch.end(exit), false),
        };
        let output = std::mem::replace(&mut shell.output, self.capture(call)).finish();
        if end.is_failure() {
            note_denial(call, &shell.within, &output);
        }
        // The shell lives on, so only the command's words tell what it has left running.
        let is_confined = shell.within.mode != SandboxMode::DangerFullAccess;
        let detached_in_vain = lives && is_confined && asks_to_detach(script);
        if lives {
            self.idle = Some(Idle::new(shell));
        } else {
            resets.push(Reset::After);
        }
        Ok((Ran { detached_in_vain, ..Ran::new(output, end) }, resets))
    }
}

impl Session {
    pub fn new(row: ShellRow, bounds: Bounds) -> Self {
        Self { row, bounds, idle: None }
    }

    async fn start(&self, call: &Execution, within: Confinement) -> Result<Running, ToolError> {
        let name = format!("dsh-{:x}", fastrand::u64(..));
        let driver = (self.row.interpreter.lasting)(&name);
        let spec = Spec { terminal: Some(TERMINAL), ..self.row.spec(call, driver, None) };
        let process = self.row.subprocess.spawn(&within, spec).await?;
        let (shared, process) = match call.agent().ctx().get::<dyn Terminals>() {
            Some(terminals) => {
                let (pty, process) = terminals.share(call.agent(), within.mode, process);
                (Some(pty), process)
            }
            None => (None, process),
        };
        Ok(Running {
            process,
            shared,
            within,
            marks: Marks::new(&name),
            name,
            output: self.capture(call),
        })
    }

    fn capture(&self, call: &Execution) -> Capture {
        Capture::new(self.row.limits(self.bounds.output_bytes), call.agent().ctx().get())
    }
}

enum Finish {
    Marked(i32),
    Exited(Exit),
}

impl Running {
    async fn evaluate(
        &mut self,
        call: &Execution,
        script: &str,
        watch: &mut Watch<'_>,
    ) -> Result<Finish, ToolError> {
        if let Some(pty) = &self.shared {
            pty.print(&format!("$ {}\n", &script[..script.floor_char_boundary(4000)]));
        }
        self.process.write(encode(&self.name, script).into());
        let mut heard = Instant::now();
        let mut answer = interval_at(Instant::now() + ANSWER_EVERY, ANSWER_EVERY);
        loop {
            let activity = tokio::select! {
                activity = watch.next(&mut *self.process) => activity?,
                _ = answer.tick() => {
                    match self.audience(call) {
                        Some(Audience::Watching) => heard = Instant::now(),
                        Some(Audience::Nearby) if heard.elapsed() < TIME_TO_COME => {}
                        _ => self.process.write(END_OF_FILE),
                    }
                    continue;
                }
            };
            let data = match activity {
                Activity::Output(_, data) => data,
                Activity::Exited(exit) => return Ok(Finish::Exited(exit)),
            };
            heard = Instant::now();
            let (output, status) = self.marks.sift(&data);
            watch.show(&output);
            self.output.push(&output);
            if let Some(status) = status.filter(|_| !watch.has_stopped_it()) {
                return Ok(Finish::Marked(status));
            }
        }
    }

    fn audience(&self, call: &Execution) -> Option<Audience> {
        call.agent().ctx().bail(&IsTerminalAttended { id: self.shared.as_ref()?.info().id.clone() })
    }
}

impl Idle {
    fn new(mut shell: Running) -> Self {
        let (wake, mut woken) = oneshot::channel();
        let task = task::spawn(async move {
            loop {
                tokio::select! {
                    _ = &mut woken => return Some(shell),
                    activity = shell.process.next() => {
                        let Ok(Activity::Output(_, data)) = activity else { return None };
                        shell.output.push(&shell.marks.sift(&data).0);
                    }
                }
            }
        });
        Self { wake, task }
    }

    /// `None` if the shell has ended meanwhile.
    async fn wake(self) -> Option<Running> {
        drop(self.wake);
        self.task.await.ok()?
    }
}

/// Short lines of plain ASCII, which no terminal cuts or acts on. Each starts with the mark's name,
/// before which stray input is dropped, and a bare one ends the command.
fn encode(name: &str, script: &str) -> String {
    let mut lines = String::new();
    for chunk in script.as_bytes().chunks(200) {
        lines.extend([name, ":"]);
        for &byte in chunk {
            match byte {
                b' '..=b'~' if byte != b'\\' && byte != b':' => lines.push(char::from(byte)),
                _ => lines.push_str(&format!("\\x{byte:02x}")),
            }
        }
        lines.push('\n');
    }
    lines + name + ":\n"
}

/// Takes the driver's marks out of the output, wherever reads happen to split them.
struct Marks {
    opening: Vec<u8>,
    /// What may yet turn out to be a mark.
    held: Vec<u8>,
}

impl Marks {
    fn new(name: &str) -> Self {
        Self { opening: format!("\x1b]{name};").into_bytes(), held: Vec::new() }
    }

    fn sift(&mut self, data: &[u8]) -> (Vec<u8>, Option<i32>) {
        let (mut output, mut status) = (Vec::with_capacity(data.len()), None);
        for &byte in data {
            let digits = self.held.get(self.opening.len()..);
            let goes_on = match digits {
                Some(digits) => byte.is_ascii_digit() && digits.len() < 3,
                None => byte == self.opening[self.held.len()],
            };
            if goes_on {
                self.held.push(byte);
            } else if let (Some(digits), b'\x07') = (digits, byte) {
                status = String::from_utf8_lossy(digits).parse().ok();
                self.held.clear();
            } else {
                output.append(&mut self.held);
                if byte == self.opening[0] { &mut self.held } else { &mut output }.push(byte);
            }
        }
        (output, status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_found_however_it_is_split() {
        let stream = b"a\x1b]other;1\x07\x1b\x1b]name;127\x07b";
        for size in 1..stream.len() {
            let mut marks = Marks::new("name");
            let (outputs, statuses): (Vec<_>, Vec<_>) =
                stream.chunks(size).map(|chunk| marks.sift(chunk)).unzip();
            assert_eq!(outputs.concat(), b"a\x1b]other;1\x07\x1bb");
            assert_eq!(statuses.into_iter().flatten().collect::<Vec<_>>(), [127]);
        }
    }
}
