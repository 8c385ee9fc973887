//! Builds a transcript from a stored log, off the interface's thread.

use super::{Tone, Transcript, TranscriptEntry};
use crate::core::agent::Agent;
use crate::core::session::{Flow, SessionStore};
use crate::log::{History, Seq, TurnStart};
use crate::seams::launch::Launch;
use crate::support::task;

/// A resume decodes only so many events for the screen. The pager reads the rest when it is opened.
const LAST_EVENTS: Seq = 5000;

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
        let first = agent.session().history(History::next_seq).saturating_sub(LAST_EVENTS);
        let mut transcript = Self::read(agent, first, Self::trim).await?;
        transcript.opening = transcript.end().saturating_sub(Self::REPRINTED);
        // What a dead process had queued will never be sent.
        transcript.waiting.clear();
        let text = format!("Resumed session {}", agent.session().id());
        transcript.push(TranscriptEntry::Notice { tone: Tone::Info, text });
        Ok(transcript)
    }

    /// Every entry that the log makes, however many there are.
    pub async fn whole(agent: &Agent) -> anyhow::Result<Vec<TranscriptEntry>> {
        Ok(Self::read(agent, 0, |_| {}).await?.entries.into())
    }

    async fn read(agent: &Agent, first: Seq, after_each: fn(&mut Self)) -> anyhow::Result<Self> {
        let (store, id) = (agent.ctx().get::<dyn SessionStore>(), agent.session().id().clone());
        let mut transcript = Self { dropped: usize::from(first > 0), ..Self::default() };
        let Some(store) = store else { return Ok(transcript) };
        let read = move || {
            store.read_from(&id, first, &mut |event| {
                transcript.apply(&event);
                after_each(&mut transcript);
                Flow::Continue(())
            })?;
            Ok(transcript)
        };
        task::spawn_blocking(read).await?
    }
}
