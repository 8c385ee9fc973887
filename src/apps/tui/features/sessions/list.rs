//! The list of a folder's sessions. Typing matches titles at once, and then all that they hold.

use std::sync::Arc;

use tokio::sync::watch;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::session_preview::SessionPreview;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, age};
use crate::apps::tui::widgets::dialog::{Item, Lookup, LookupResults, LookupSearcher, Picker};
use crate::core::session::{Flow, SessionStore, Stored, now};
use crate::log::SessionId;
use crate::seams::session_search::{SearchScope, SessionQuery, SessionSearch};
use crate::support::task;

/// A preview comes from the start of a log, so that a huge one costs no more than another.
const PREVIEW_EVENTS: u64 = 80;
const MOST_HITS: usize = 100;
/// The list opens once this many have been read, and the older ones follow.
const FIRST: usize = 50;

struct Summary {
    place: usize,
    id: SessionId,
    opening: SessionPreview,
}

pub async fn choose(
    screen: &Screen,
    store: Arc<dyn SessionStore>,
) -> anyhow::Result<Option<SessionId>> {
    let (agent, reader) = (screen.agent(), store.clone());
    let listing = task::spawn_blocking(move || {
        let mut stored = reader.list(Some(agent.session_folder()))?;
        stored.retain(|it| it.id() != agent.session().id() && !it.header.is_subagent());
        let first = stored.iter().enumerate().take(FIRST).map(|(at, it)| item(&*reader, at, it));
        anyhow::Ok((Vec::from_iter(first), stored))
    });
    let Some(listed) = screen.wait("Reading sessions", listing).await else { return Ok(None) };
    let (items, stored) = listed??;
    if items.is_empty() {
        screen.tell(Tone::Info, "This folder has no other session.");
        return Ok(None);
    }
    let found = watch::Sender::default();
    let hits = found.subscribe();
    let picker = Picker::new("Sessions", items)
        .preview(move |summary, canvas| preview(summary, &hits.borrow(), canvas));
    let (lookup, LookupSearcher { rest, typed, found }) = Lookup::new(picker, found);
    let ids = Vec::from_iter(stored.iter().map(|it| it.id().clone()));
    if stored.len() > FIRST {
        let screen = screen.sender();
        task::spawn_blocking(move || {
            let older = stored.iter().enumerate().skip(FIRST).take_while(|_| !rest.is_closed());
            let items = older.map(|(at, it)| item(&*store, at, it)).collect();
            drop(rest.send(items));
            screen.repaint();
        });
    }
    let mut asking = std::pin::pin!(screen.ask(lookup));
    let picked = tokio::select! {
        biased;
        picked = &mut asking => picked,
        () = search(screen, typed, found, &ids) => asking.await,
    };
    Ok(picked.map(|picked| picked.value.id))
}

/// One search at a time, for the newest words, until the list is closed.
async fn search(
    screen: &Screen,
    mut typed: watch::Receiver<String>,
    found: watch::Sender<LookupResults>,
    ids: &[SessionId],
) {
    let mut index = screen.ctx().get::<dyn SessionSearch>();
    while typed.changed().await.is_ok() {
        let (words, mut hits) = (typed.borrow_and_update().clone(), Vec::new());
        if let Some(search) = index.clone().filter(|_| words.contains(char::is_alphanumeric)) {
            let among = SearchScope::Workspace(screen.agent().session_folder().to_owned());
            match search
                .search(SessionQuery { words: words.clone(), among, limit: MOST_HITS })
                .await
            {
                Ok(all) => hits = all,
                Err(error) => {
                    screen.tell(Tone::Warning, format!("only titles are searched: {error:#}"));
                    index = None;
                }
            }
        }
        let place = |id| ids.iter().position(|listed| *listed == id);
        let items = hits.into_iter().filter_map(|hit| Some((place(hit.id)?, hit.snippet)));
        found.send_replace(LookupResults { words, items: items.collect() });
        screen.repaint();
    }
}

fn item(store: &dyn SessionStore, place: usize, stored: &Stored) -> Item<Summary> {
    let (id, mut opening) = (stored.id().clone(), SessionPreview::default());
    let read = store.read(&id, &mut |event| {
        opening.hear(&event);
        let enough = opening.is_full() || event.seq >= PREVIEW_EVENTS;
        if enough { Flow::Break(()) } else { Flow::Continue(()) }
    });
    let title = store.title(&id).unwrap_or_else(|| "(no prompt)".to_owned());
    let age = if read.is_ok() { age(now() - stored.used_at) } else { "damaged".to_owned() };
    let aside = if stored.header.is_seeded { format!("fork, {age}") } else { age };
    Item::new(Summary { place, id, opening }, &title).aside(&aside)
}

fn preview(summary: &Summary, found: &LookupResults, canvas: &Canvas) -> Lines {
    let hit = found.items.iter().find(|(place, _)| *place == summary.place);
    let hit =
        hit.map(|(_, text)| concat([canvas.styled("accent", "match: "), text.clone().into()]));
    let hit = hit.map(|line| canvas.clip(line));
    hit.into_iter().chain(summary.opening.rows(&summary.id, canvas)).collect()
}
