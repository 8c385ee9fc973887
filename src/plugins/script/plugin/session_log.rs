//! `session.events`. The script keeps the events that it has seen, and asks only for the newer ones.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::bridge::PluginBridge;
use crate::core::agent::{Agent, PerAgent};
use crate::core::session::{Flow, Logged, SessionStore};
use crate::kernel::Context;
use crate::log::{Event, History, Seq};

/// A script that falls further behind is served from the store.
const MOST_KEPT: usize = 1000;

/// The events that were logged since the script last asked, oldest first.
type Tail = Arc<Mutex<VecDeque<Arc<Event>>>>;

/// A session has a tail from the first time that the script reads its events.
#[derive(Default)]
pub struct LogTails(OnceLock<PerAgent<Tail>>);

impl LogTails {
    /// The events from `first` on. It blocks.
    pub fn read(&self, bridge: &PluginBridge, agent: &Agent, first: Seq) -> anyhow::Result<Value> {
        let tails = self.0.get_or_init(|| PerAgent::new(&bridge.ctx));
        let mut unread = std::mem::take(&mut *tails.get_or_insert_with(agent, follow).lock());
        unread.retain(|event| event.seq >= first);
        let session = agent.session();
        let has_no_gap = unread.front().is_none_or(|event| event.seq == first);
        // A listener of the script's may have been told of an event that has yet to reach the tail.
        if has_no_gap && first + unread.len() as Seq >= session.history(History::next_seq) {
            return Ok(json!(unread));
        }
        session.checkpoint()?;
        let mut events = Vec::new();
        bridge.need::<dyn SessionStore>()?.read_from(session.id(), first, &mut |event| {
            events.push(json!(event));
            Flow::Continue(())
        })?;
        Ok(events.into())
    }
}

fn follow(ctx: &Context) -> Tail {
    let tail = Tail::default();
    let kept = tail.clone();
    ctx.on(move |logged: &Logged| {
        let mut kept = kept.lock();
        if kept.len() == MOST_KEPT {
            kept.pop_front();
        }
        kept.push_back(logged.event.clone());
    });
    tail
}
