//! Copies the start of one session into a new one.

use anyhow::ensure;

use crate::seams::sessions::{Flow, Fork, Reopened, SessionStore, now};
use crate::session::Header;

/// Blocks. The copy is not stored before its first flush, and may end inside a turn.
pub fn copy(store: &dyn SessionStore, fork: Fork) -> anyhow::Result<Reopened> {
    let parent = store.find(&fork.id.0)?.header;
    let (mut events, length) = (Vec::new(), fork.through.map(|last| last.saturating_add(1)));
    let history = store.fold(&parent.id, &mut |event, history| {
        events.push(event.clone());
        if Some(history.next_seq()) == length { Flow::Break(()) } else { Flow::Continue(()) }
    })?;
    let copied = history.next_seq();
    ensure!(
        length.is_none_or(|length| length == copied),
        "session {} has only {copied} events, numbered from 0",
        parent.id
    );
    let header = Header {
        parent_session: Some(parent.id),
        is_seeded: true,
        seed_length: Some(copied),
        ..Header::new(fork.cwd.unwrap_or(parent.cwd), now())
    };
    let mut sink = store.create(&header);
    events.iter().for_each(|event| sink.append(event));
    Ok(Reopened { header, history, sink })
}
