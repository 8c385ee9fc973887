//! Keeps the board's contents up to date. All that reads the disk runs on another thread.

use std::sync::Arc;

use super::SharedContents;
use super::contents::{Contents, Wakers};
use super::earlier::{self, Summary};
use super::place::Place;
use crate::apps::tui::features::sessions::open::SessionOpener;
use crate::apps::tui::features::tasks::known_board;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::core::session::SessionStore;
use crate::log::{Header, SessionId};
use crate::seams::session_search::{SearchScope, SessionQuery, SessionSearch};
use crate::seams::tasks::Tasks;
use crate::support::task;

/// How many sessions are read between two frames.
const BATCH: usize = 64;
/// How many are read with the list, so that its first rows come with their titles.
const FIRST: usize = 24;
const MOST_HITS: usize = 100;

pub struct Reader {
    screen: Screen,
    contents: SharedContents,
    store: Arc<dyn SessionStore>,
    tasks: Option<Arc<dyn Tasks>>,
    wake: Arc<Wakers>,
}

impl Reader {
    pub fn new(screen: &Screen, contents: SharedContents, opener: &SessionOpener) -> Self {
        let wake = contents.lock().wake.clone();
        let tasks = screen.ctx().get::<dyn Tasks>();
        Self { screen: screen.clone(), contents, store: opener.store.clone(), tasks, wake }
    }

    /// Never returns.
    pub async fn run(&self) {
        tokio::join!(self.follow_tasks(), self.list(), self.summarise(), self.search());
    }

    fn update(&self, change: impl FnOnce(&mut Contents)) {
        change(&mut self.contents.lock());
        self.screen.repaint();
    }

    async fn follow_tasks(&self) {
        let Some(mut followed) = self.tasks.as_ref().map(|tasks| tasks.board()) else { return };
        loop {
            let board = followed.borrow_and_update().clone();
            self.update(|contents| contents.set_board(board));
            if followed.changed().await.is_err() {
                return;
            }
        }
    }

    async fn list(&self) {
        loop {
            if let Err(error) = self.list_once().await {
                self.update(|contents| {
                    contents.set_sessions(Vec::new());
                    contents.tell(Tone::Error, format!("cannot list the sessions: {error:#}"));
                });
            }
            self.wake.search.notify_one();
            self.wake.summaries.notify_one();
            self.wake.listing.notified().await;
        }
    }

    async fn list_once(&self) -> anyhow::Result<()> {
        let store = self.store.clone();
        let folder = self.screen.agent().session_folder().to_owned();
        let reading = task::spawn_blocking(move || {
            let place = Place::of(&folder);
            let sessions = earlier::list(&*store, &place)?;
            let near = sessions.iter().filter(|session| session.is_near).take(FIRST);
            let summaries = summaries(&*store, near.map(|it| it.stored.header.clone()).collect());
            anyhow::Ok((place, sessions, summaries))
        });
        let (place, sessions, summaries) = reading.await??;
        // A host that has only just started would show the live sessions as earlier ones.
        if let Some(tasks) = &self.tasks {
            let board = known_board(&**tasks).await;
            self.update(|contents| contents.set_board(board));
        }
        self.update(|contents| {
            contents.is_repository = place.is_repository();
            contents.add_summaries(summaries);
            contents.set_sessions(sessions);
        });
        Ok(())
    }

    async fn summarise(&self) {
        loop {
            let headers = self.contents.lock().unread(BATCH);
            if headers.is_empty() {
                self.wake.summaries.notified().await;
                continue;
            }
            let store = self.store.clone();
            match task::spawn_blocking(move || summaries(&*store, headers)).await {
                Ok(summaries) => self.update(|contents| contents.add_summaries(summaries)),
                Err(error) => {
                    let text = format!("cannot read the sessions: {error}");
                    return self.update(|contents| contents.tell(Tone::Error, text));
                }
            }
        }
    }

    /// One search at a time, for the newest words.
    async fn search(&self) {
        let mut index = self.screen.ctx().get::<dyn SessionSearch>();
        loop {
            self.wake.search.notified().await;
            let search = self.contents.lock().search();
            let mut hits = Vec::new();
            let has_words = search.words.contains(char::is_alphanumeric);
            if let Some(searcher) = index.clone().filter(|_| has_words) {
                let among = SearchScope::Sessions(self.contents.lock().searchable());
                let query = SessionQuery { words: search.words.clone(), among, limit: MOST_HITS };
                match searcher.search(query).await {
                    Ok(found) => hits = found,
                    Err(error) => {
                        let text = format!("only titles are searched: {error:#}");
                        self.update(|contents| contents.tell(Tone::Warning, text));
                        index = None;
                    }
                }
            }
            self.update(|contents| contents.set_hits(search, hits));
        }
    }
}

/// Blocks.
fn summaries(store: &dyn SessionStore, headers: Vec<Header>) -> Vec<(SessionId, Summary)> {
    let read = |header: Header| (header.id.clone(), Summary::read(store, &header));
    headers.into_iter().map(read).collect()
}
