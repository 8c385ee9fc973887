//! Messages that wait for a step or for a turn. Every change is staged in the log, and the agent
//! publishes it once its own lock is free.

use serde::{Deserialize, Serialize};

use crate::core::session::Session;
use crate::log::{Message, Record, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Queue {
    /// Steering: all of it joins the running turn at its next step.
    NextStep,
    /// Follow-ups: each gets a turn of its own.
    NextTurn,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InboxSpliced {
    pub target: Queue,
    pub start: usize,
    #[serde(default)]
    pub removed_count: usize,
    pub inserted: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outcome: Option<InboxOutcome>,
}

impl Record for InboxSpliced {
    const TYPE: &str = "agent/inbox/spliced";
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum InboxOutcome {
    Canceled,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Inbox(Vec<(Queue, Message)>);

impl Inbox {
    pub fn has_prompt(&self) -> bool {
        self.0.iter().any(|(_, message)| message.source == Source::User)
    }

    pub fn holds(&self, id: &str) -> bool {
        self.0.iter().any(|(_, message)| message.id == id)
    }

    pub fn push(&mut self, session: &Session, queue: Queue, message: Message) {
        let inserted = vec![message.clone()];
        session.stage(&InboxSpliced { inserted, ..splice(queue, self.len(queue), 0) });
        self.0.push((queue, message));
    }

    pub fn withdraw(&mut self, session: &Session) -> Option<Message> {
        self.remove_last(session, |message| message.source == Source::User)
    }

    pub fn remove_last(
        &mut self,
        session: &Session,
        is_wanted: impl Fn(&Message) -> bool,
    ) -> Option<Message> {
        let at = self.0.iter().rposition(|(_, message)| is_wanted(message))?;
        let (queue, message) = self.0.remove(at);
        let start = self.0[..at].iter().filter(|(queued_in, _)| *queued_in == queue).count();
        session.stage(&InboxSpliced {
            outcome: Some(InboxOutcome::Canceled),
            ..splice(queue, start, 1)
        });
        Some(message)
    }

    pub fn claim(&mut self, session: &Session, queue: Queue) -> Vec<Message> {
        let most = if queue == Queue::NextTurn { 1 } else { usize::MAX };
        let claimed = self.0.extract_if(.., |(queued_in, _)| *queued_in == queue).take(most);
        let claimed: Vec<_> = claimed.map(|(_, message)| message).collect();
        if !claimed.is_empty() {
            session.stage(&splice(queue, 0, claimed.len()));
        }
        claimed
    }

    fn len(&self, queue: Queue) -> usize {
        self.0.iter().filter(|(queued_in, _)| *queued_in == queue).count()
    }
}

fn splice(target: Queue, start: usize, removed_count: usize) -> InboxSpliced {
    InboxSpliced { target, start, removed_count, inserted: Vec::new(), outcome: None }
}
