//! Standard input beside a task, as in `git diff | dsh run "review this"`.
//!
//! A pipe may be left open by a parent that will never write to it, so no wait for it is long.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::core::agent::{Agent, PreStep, Queue, TurnStopping};
use crate::kernel::Next;
use crate::log::Message;
use crate::seams::launch::Notices;
use crate::seams::run::PIPED_INPUT;
use crate::support::capture::{Capture, Limits};
use crate::support::secrets::Redactor;
use crate::support::task;

const WAIT: Duration = Duration::from_secs(3);
/// How often input that is still coming may keep the turn going, since it may never end.
const MAX_EXTRA_STEPS: u32 = 2;
/// No more than this is read.
const MAX_BYTES: u64 = 64 << 20;
/// Once the model has been sent its fill, each further part still shows this much.
const MIN_PART_BYTES: usize = 2000;
/// A longer part is saved too, since a compaction may cut it and it cannot be read again.
const MAX_UNSAVED_BYTES: u64 = 2000;

pub struct PipedInput {
    notices: Arc<Notices>,
    opened: Instant,
    /// Fires when nothing more will be read.
    ended: CancellationToken,
    state: Mutex<State>,
}

struct State {
    unsent: Capture,
    /// How many more bytes the model may be sent as they are.
    room: usize,
    has_sent: bool,
    extra_steps: u32,
}

impl PipedInput {
    /// Starts to read, unless standard input is a terminal.
    pub fn open(
        notices: Arc<Notices>,
        redactor: Option<Arc<Redactor>>,
        room: usize,
    ) -> Option<Arc<Self>> {
        if io::stdin().is_terminal() {
            return None;
        }
        let unsent = Capture::new(limits(room), redactor);
        let state = Mutex::new(State { unsent, room, has_sent: false, extra_steps: 0 });
        let ended = CancellationToken::new();
        let this = Arc::new(Self { notices, opened: Instant::now(), ended, state });
        let reader = this.clone();
        task::spawn_blocking(move || {
            if let Err(error) = reader.read_to_end() {
                reader.notices.post(format!("standard input was not read to its end: {error}"));
            }
            reader.state.lock().unsent.close();
            reader.ended.cancel();
        });
        Some(this)
    }

    /// Queues what has come, to go with the task. What comes later joins the turn.
    pub async fn send_to(self: &Arc<Self>, agent: &Agent) {
        if timeout_at(self.opened + WAIT, self.ended.cancelled()).await.is_err() {
            self.notices.post(
                "standard input is still open after 3 s, so the task starts and what comes later \
                joins it; to skip the wait, add </dev/null",
            );
        }
        if let Some(message) = self.take() {
            agent.send(Queue::NextStep, message);
        }
        agent.ctx().intercept(self.clone(), Self::before_step);
        agent.ctx().on_serial(self.clone(), Self::stopping);
    }

    /// Tells the user if the model may have missed some.
    pub fn finish(&self) {
        if !self.ended.is_cancelled() || self.state.lock().unsent.total() > 0 {
            self.notices.post(
                "the run ended before standard input did; to wait for all of it, pipe the task \
                too: `{ echo TASK; COMMAND; } | dsh run -`",
            );
        }
    }

    fn read_to_end(&self) -> io::Result<()> {
        let stdin = io::stdin();
        let mut buffer = vec![0; 64 << 10];
        let mut total = 0;
        while total <= MAX_BYTES {
            match rustix::io::read(&stdin, &mut buffer[..]) {
                Ok(0) => return Ok(()),
                Ok(length) => {
                    total += length as u64;
                    self.state.lock().unsent.push(&buffer[..length]);
                }
                // Some parents hand over a descriptor that does not block.
                Err(Errno::AGAIN) => match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None) {
                    Ok(_) | Err(Errno::INTR) => {}
                    Err(error) => return Err(error.into()),
                },
                Err(Errno::INTR) => {}
                // `nohup` leaves a descriptor that cannot be read, in place of a terminal.
                Err(Errno::BADF) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
        Err(io::Error::other(format!("it is over {} MiB", MAX_BYTES >> 20)))
    }

    /// What has come since this was last called.
    fn take(&self) -> Option<Message> {
        let may_go_on = !self.ended.is_cancelled();
        let mut state = self.state.lock();
        let mut part = state.unsent.take();
        let text = part.text_as_data();
        let text = text.trim_end_matches('\n');
        if text.trim().is_empty() {
            return None;
        }
        let mut ending = String::new();
        if part.was_cut() {
            self.notices.post("standard input is long or binary, so the model gets it as a file");
        } else if part.total() > MAX_UNSAVED_BYTES {
            ending += &format!("\n[{}]", part.whereabouts());
        }
        if may_go_on {
            ending += "\nMore may follow.";
        }
        state.room = state.room.saturating_sub(text.len());
        let limits = limits(state.room);
        state.unsent.set_limits(limits);
        let heading = if state.has_sent { "More of the" } else { "The" };
        state.has_sent = true;
        let text =
            format!("{heading} input piped to this task:\n<stdin>\n{text}\n</stdin>{ending}");
        Some(Message::context(PIPED_INPUT, text))
    }

    async fn before_step(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        event.messages.extend(self.take());
        next.run(event).await
    }

    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let has_begun = {
            let state = self.state.lock();
            if state.extra_steps == MAX_EXTRA_STEPS {
                return None;
            }
            state.has_sent || state.unsent.total() > 0
        };
        if has_begun {
            stopping.0.cancel.run_until_cancelled(timeout(WAIT, self.ended.cancelled())).await;
        }
        let message = self.take()?;
        self.state.lock().extra_steps += 1;
        Some(message)
    }
}

fn limits(room: usize) -> Limits {
    let inline = room.max(MIN_PART_BYTES);
    Limits { inline, line: inline, saved: MAX_BYTES }
}
