//! Builds a transcript from a stored log, off the interface's thread.

use super::{PendingChanges, Tone, Transcript, TranscriptEntry};
use crate::core::agent::Agent;
use crate::core::session::{Flow, SessionStore};
use crate::log::{History, Seq, TurnStart};
use crate::seams::launch::Launch;
use crate::support::task;

/// A resume decodes only so many events for the screen. The pager reads the rest when it is opened.
const LAST_EVENTS: Seq = 5000;
/// Of those it keeps the entries that hold about this much text.
const LAST_BYTES: usize = 2 << 20;

impl Transcript {
    /// The opening of a new session, or the recent past of a resumed one.
    pub async fn of(agent: &Agent, launch: &Launch) -> anyhow::Result<Self> {
        if agent.session().latest::<TurnStart>().is_none() {
            let mut transcript = Self::default();
            let folder = match agent.machine() {
                Some(machine) => format!("{machine}:{}", agent.cwd().display()),
                None => launch.abbreviate(agent.cwd()),
            };
            transcript.push(TranscriptEntry::Banner { folder });
            return Ok(transcript);
        }
        let mut transcript = Self::recent(agent).await?;
        transcript.opening = transcript.end().saturating_sub(Self::REPRINTED);
        // What a dead process had queued will never be sent, nor its last checkpoint logged.
        transcript.waiting.clear();
        transcript.pending = PendingChanges::default();
        Ok(transcript)
    }

    /// Says which session this is, unless it is a new one.
    pub fn announce_resume(&mut self, agent: &Agent) {
        if agent.session().latest::<TurnStart>().is_some() {
            let text = format!("Resumed session {}", agent.session().id());
            self.push(TranscriptEntry::Notice { tone: Tone::Info, text });
        }
    }

    async fn recent(agent: &Agent) -> anyhow::Result<Self> {
        let first = agent.session().history(History::next_seq).saturating_sub(LAST_EVENTS);
        let id = agent.session().id().clone();
        let mut transcript = Self { dropped: usize::from(first > 0), ..Self::default() };
        let Some(store) = agent.ctx().get::<dyn SessionStore>() else { return Ok(transcript) };
        let read = move || {
            let mut bytes = 0;
            store.read_from(&id, first, &mut |event| {
                transcript.apply(&event);
                transcript.trim();
                bytes += event.data.get().len();
                if bytes > LAST_BYTES {
                    bytes = 0;
                    transcript.keep_last_bytes();
                }
                Flow::Continue(())
            })?;
            Ok(transcript)
        };
        task::spawn_blocking(read).await?
    }

    fn keep_last_bytes(&mut self) {
        let mut bytes = 0;
        let fitting = self.entries.iter().rev().take_while(|entry| {
            bytes += entry.texts().into_iter().map(str::len).sum::<usize>();
            bytes <= LAST_BYTES
        });
        let kept = fitting.count().max(Self::REPRINTED + 1);
        self.keep_last(kept);
    }
}
