//! A fork's log ends in the past, where a schedule may not yet have fired or been deleted.

use std::sync::Arc;

use super::{Schedule, Schedules};
use crate::core::agent::{Agent, HandOver};
use crate::core::session::{Flow, SessionStore, now};
use crate::log::History;
use crate::support::task;

impl Schedule {
    fn is(&self, other: &Self) -> bool {
        self.id == other.id && self.prompt == other.prompt
    }
}

/// Keeps only the schedules that the parent still has, at the times that it has for them.
pub async fn catch_up_with_parent(agent: &Arc<Agent>) -> anyhow::Result<()> {
    let header = agent.session().header();
    let last_change = agent.session().history(History::latest_seq::<Schedules>);
    let is_inherited =
        last_change.zip(header.seed_length).is_some_and(|(seq, length)| seq < length);
    let mut own = Schedules::of(agent);
    let Some(parent) =
        header.parent_session.clone().filter(|_| is_inherited && !own.schedules.is_empty())
    else {
        return Ok(());
    };
    let store = agent.ctx().need::<dyn SessionStore>()?;
    let reading = move || store.fold(&parent, &mut |_, _| Flow::Continue(())).ok()?.latest();
    match task::spawn_blocking(reading).await? {
        Some(Schedules { mut schedules, created }) => {
            schedules.retain(|theirs| own.schedules.iter().any(|ours| ours.is(theirs)));
            own = Schedules { schedules, created };
        }
        // The parent has gone, and what is overdue may have fired there.
        None => own.schedules.retain(|schedule| schedule.due > now()),
    }
    agent.session().append(&own);
    Ok(())
}

/// A schedule is in one branch at a time, so that going back to another does not fire it again.
pub fn hand_over(HandOver { from, to }: &HandOver) {
    let [ours, theirs] = [from, to].map(|agent| agent.session().header());
    let is_our_fork = theirs.parent_session.as_ref() == Some(&ours.id);
    let is_kin = ours.parent_session.as_ref().is_some_and(|parent| {
        *parent == theirs.id || theirs.parent_session.as_ref() == Some(parent)
    });
    let Schedules { created, schedules } = Schedules::of(from);
    let held = Schedules::of(to).schedules;
    let is_held = |schedule: &Schedule| held.iter().any(|other| other.is(schedule));
    // A fork leaves behind, with the chat, those that were made after its point.
    let (moving, staying): (Vec<_>, _) =
        schedules.into_iter().partition(|it| is_kin || (is_our_fork && is_held(it)));
    if moving.is_empty() {
        return;
    }
    from.session().append(&Schedules { created, schedules: staying });
    if is_kin {
        // The change cannot fail.
        let _ = Schedules::change(to, |all| {
            all.schedules.retain(|old| !moving.iter().any(|new| new.is(old)));
            all.schedules.extend(moving);
            all.created = all.created.max(created);
            Ok(())
        });
    }
}
