//! Copies the start of one session into a new one.

use anyhow::{Context as _, ensure};

use crate::core::session::{Flow, Fork, Reopened, SessionStore, now};
use crate::log::Header;

/// Blocks. The copy is not stored before its first flush, and may end inside a turn.
pub fn copy(store: &dyn SessionStore, fork: Fork) -> anyhow::Result<Reopened> {
    let parent = store.find(&fork.id.0)?.header;
    let header = Header {
        parent_session: Some(parent.id),
        seed_length: fork.through.map(|last| last.saturating_add(1)),
        ..Header::new(fork.cwd.unwrap_or(parent.cwd), now())
    };
    seed(store, header)
}

/// Blocks. Copies as many of its parent's events as the header says, or else all.
pub fn seed(store: &dyn SessionStore, header: Header) -> anyhow::Result<Reopened> {
    let parent = header.parent_session.as_ref().context("a fork needs a parent")?;
    let mut events = Vec::new();
    let length = header.seed_length;
    let history = store.fold(parent, &mut |event, history| {
        events.push(event.clone());
        if Some(history.next_seq()) == length { Flow::Break(()) } else { Flow::Continue(()) }
    })?;
    let copied = history.next_seq();
    ensure!(
        length.is_none_or(|length| length == copied),
        "session {parent} has only {copied} events, numbered from 0"
    );
    let header = Header { is_seeded: true, seed_length: Some(copied), ..header };
    let mut sink = store.create(&header);
    for event in &events {
        sink.append(event);
    }
    Ok(Reopened { header, history, sink })
}
