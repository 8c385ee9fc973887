//! All that the board shows, and which of it the user has chosen.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::Notify;

use super::earlier::{Earlier, Summary};
use super::live::{self, LiveTask};
use super::rows::{Row, Sources};
use crate::apps::tui::composer::Editor;
use crate::apps::tui::input::Nav;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::list::{Ends, List};
use crate::log::{Header, SessionId};
use crate::seams::launch::Launch;
use crate::seams::session_search::SessionHit;
use crate::seams::tasks::{Board, TaskId};

pub struct Contents {
    pub launch: Arc<Launch>,
    pub board: Arc<Board>,
    pub tasks: Vec<LiveTask>,
    /// Empty until the store has been read, which `is_listed` says.
    pub sessions: Vec<Earlier>,
    pub is_listed: bool,
    pub is_repository: bool,
    pub summaries: HashMap<SessionId, Summary>,
    pub of_all_folders: bool,
    pub query: Editor,
    /// What the search of the contents was last asked, and what it found.
    searched: Search,
    hits: Vec<SessionHit>,
    pub rows: Vec<Row>,
    /// The earlier sessions that are on the board while nothing is typed.
    in_scope: Vec<usize>,
    own_session: SessionId,
    /// The task that the user was in, if it is not this one.
    pub from: Option<TaskId>,
    /// The selection is kept by what is chosen and not by its row, since rows move by themselves.
    chosen: Option<Key>,
    chosen_row: usize,
    /// It is chosen as soon as it is on the board, unless the user has done something else by then.
    awaited: Option<Key>,
    /// It stands in for the details until the next key.
    pub message: Option<(Tone, String)>,
    /// The window on the lines of the list, and the row of each line that was last drawn.
    pub window: List,
    pub drawn: Vec<usize>,
    pub wake: Arc<Wakers>,
}

/// Each wakes one of the readers.
#[derive(Default)]
pub struct Wakers {
    pub listing: Notify,
    pub summaries: Notify,
    pub search: Notify,
}

#[derive(Clone, Default, PartialEq)]
pub struct Search {
    pub words: String,
    of_all_folders: bool,
}

#[derive(Clone, PartialEq)]
enum Key {
    Task(TaskId),
    Session(SessionId),
}

/// What a row stood for when a key was pressed on it.
pub enum Target {
    Task(Box<LiveTask>),
    Session { header: Header, title: String },
}

impl Target {
    pub fn title(&self) -> &str {
        match self {
            Self::Task(task) => &task.title,
            Self::Session { title, .. } => title,
        }
    }
}

impl Contents {
    pub fn new(launch: Arc<Launch>, own_session: SessionId, from: Option<TaskId>) -> Self {
        Self {
            launch,
            board: Arc::default(),
            tasks: Vec::new(),
            sessions: Vec::new(),
            is_listed: false,
            is_repository: true,
            summaries: HashMap::new(),
            of_all_folders: false,
            query: Editor::single_line(),
            searched: Search::default(),
            hits: Vec::new(),
            rows: Vec::new(),
            in_scope: Vec::new(),
            own_session,
            from,
            chosen: None,
            chosen_row: 0,
            awaited: None,
            message: None,
            window: List::default(),
            drawn: Vec::new(),
            wake: Arc::default(),
        }
    }

    pub fn tell(&mut self, tone: Tone, text: impl Into<String>) {
        self.message = Some((tone, text.into()));
    }

    pub fn set_board(&mut self, mut board: Arc<Board>) {
        // Word of this task comes back a moment late, and would hide the session that it just left.
        let Board { own, tasks, .. } = Arc::make_mut(&mut board);
        if let Some(task) = tasks.iter_mut().find(|task| Some(&task.id) == own.as_ref())
            && let Ok(status) = &mut task.status
        {
            status.session.take_if(|session| *session != self.own_session);
        }
        let tasks = live::tasks_on(&board, &self.launch);
        let is_live = |id| tasks.iter().any(|task| task.local_session() == Some(id));
        for ended in self.tasks.iter().filter_map(LiveTask::local_session).filter(|id| !is_live(id))
        {
            // It is an earlier session now, and may be newer than the list.
            self.summaries.remove(ended);
            self.wake.listing.notify_one();
        }
        // The selection follows a task that ends to its session.
        if let Some(Target::Task(chosen)) = self.target()
            && tasks.iter().all(|task| task.id != chosen.id)
        {
            self.awaited = chosen.local_session().cloned().map(Key::Session);
        }
        self.tasks = tasks;
        self.board = board;
        self.arrange();
    }

    pub fn set_sessions(&mut self, sessions: Vec<Earlier>) {
        self.sessions = sessions;
        self.is_listed = true;
        self.arrange();
    }

    pub fn add_summaries(&mut self, summaries: Vec<(SessionId, Summary)>) {
        self.summaries.extend(summaries);
        if !self.words().is_empty() {
            self.arrange();
        }
    }

    pub fn set_hits(&mut self, searched: Search, hits: Vec<SessionHit>) {
        self.searched = searched;
        self.hits = hits;
        self.arrange();
    }

    /// The query or the scope has changed, so the selection goes back to the top.
    pub fn search_again(&mut self) {
        self.chosen = None;
        self.awaited = None;
        self.arrange();
        self.wake.search.notify_one();
        self.wake.summaries.notify_one();
    }

    pub fn await_task(&mut self, task: TaskId) {
        self.query.clear();
        self.search_again();
        self.awaited = Some(Key::Task(task));
        self.arrange();
    }

    pub fn words(&self) -> String {
        self.query.text().trim().to_owned()
    }

    pub fn search(&self) -> Search {
        Search { words: self.words(), of_all_folders: self.of_all_folders }
    }

    pub fn is_searching(&self) -> bool {
        !self.words().is_empty() && self.searched != self.search()
    }

    /// The sessions that a search of the contents covers.
    pub fn searchable(&self) -> HashSet<SessionId> {
        let earlier = self.in_scope.iter().map(|index| self.sessions[*index].stored.id());
        earlier.chain(self.tasks.iter().filter_map(LiveTask::local_session)).cloned().collect()
    }

    pub fn snippet(&self, session: &SessionId) -> Option<&str> {
        let hit = self.current_hits().iter().find(|hit| hit.id == *session)?;
        Some(&hit.snippet)
    }

    /// The sessions whose summaries are needed next: those in sight, and during a search all.
    pub fn unread(&self, most: usize) -> Vec<Header> {
        let first = self.drawn.first().map_or(0, |row| row.saturating_sub(most / 4));
        let near_sight = self.rows.iter().skip(first).take(self.drawn.len() + most / 2);
        let wanted: Vec<_> = if self.words().is_empty() {
            near_sight.filter_map(session_index).collect()
        } else {
            self.in_scope.clone()
        };
        let headers = wanted.into_iter().map(|index| &self.sessions[index].stored.header);
        headers.filter(|it| !self.summaries.contains_key(&it.id)).take(most).cloned().collect()
    }

    pub fn chosen_row(&self) -> Option<usize> {
        self.chosen.as_ref().map(|_| self.chosen_row)
    }

    /// The rows that can be chosen.
    pub fn choices(&self) -> Vec<usize> {
        (0..self.rows.len()).filter(|row| self.rows[*row].can_be_chosen()).collect()
    }

    pub fn target(&self) -> Option<Target> {
        match self.rows[self.chosen_row()?] {
            Row::Task(index) => Some(Target::Task(Box::new(self.tasks[index].clone()))),
            Row::Session { index, .. } => {
                let header = self.sessions[index].stored.header.clone();
                let title = self.summaries.get(&header.id).map(|summary| summary.title.clone());
                let title = title.unwrap_or_else(|| live::clean(&header.id.short()));
                Some(Target::Session { header, title })
            }
            Row::Heading(_) | Row::Machine(_) => None,
        }
    }

    /// Returns whether `nav` is a way to move.
    pub fn navigate(&mut self, nav: Nav) -> bool {
        let choices = self.choices();
        let mut list = List::default();
        list.select(choices.partition_point(|row| *row < self.chosen_row));
        let page =
            self.drawn.last().zip(self.drawn.first()).map_or(1, |(last, first)| last - first);
        list.scroll(choices.len(), page.max(1));
        let has_moved = list.navigate(nav, choices.len(), Ends::Wrap);
        if let Some(row) = choices.get(list.selected()).filter(|_| has_moved) {
            self.choose_by_hand(*row);
        }
        has_moved
    }

    pub fn choose_by_hand(&mut self, row: usize) {
        self.awaited = None;
        self.choose(Some(row));
    }

    fn choose(&mut self, row: Option<usize>) {
        self.chosen = row.and_then(|row| self.key_of(self.rows[row]));
        self.chosen_row = row.unwrap_or(0);
    }

    fn key_of(&self, row: Row) -> Option<Key> {
        match row {
            Row::Task(index) => Some(Key::Task(self.tasks[index].id.clone())),
            Row::Session { index, .. } => {
                Some(Key::Session(self.sessions[index].stored.id().clone()))
            }
            Row::Heading(_) | Row::Machine(_) => None,
        }
    }

    fn row_of(&self, key: &Key) -> Option<usize> {
        self.rows.iter().position(|row| match (*row, key) {
            (Row::Task(index), Key::Task(id)) => self.tasks[index].id == *id,
            (Row::Task(index), Key::Session(id)) => self.tasks[index].local_session() == Some(id),
            (Row::Session { index, .. }, Key::Session(id)) => {
                self.sessions[index].stored.id() == id
            }
            _ => false,
        })
    }

    fn current_hits(&self) -> &[SessionHit] {
        if self.is_searching() || self.words().is_empty() { &[] } else { &self.hits }
    }

    fn arrange(&mut self) {
        let sources = Sources {
            tasks: &self.tasks,
            machines: &self.board.machines,
            sessions: &self.sessions,
            own: &self.own_session,
            of_all_folders: self.of_all_folders,
        };
        let mut rows = sources.all_rows();
        let in_scope: Vec<_> = rows.iter().filter_map(session_index).collect();
        let words = self.words();
        if !words.is_empty() {
            let hits: Vec<_> = self.current_hits().iter().map(|hit| &hit.id).collect();
            rows = sources.matching_rows(&words, &in_scope, &self.summaries, &hits);
        }
        self.rows = rows;
        self.in_scope = in_scope;
        let row = self.row_to_choose();
        self.choose(row);
    }

    fn row_to_choose(&mut self) -> Option<usize> {
        if let Some(row) = self.awaited.as_ref().and_then(|key| self.row_of(key)) {
            self.awaited = None;
            return Some(row);
        }
        let choices = self.choices();
        if let Some(key) = &self.chosen {
            let neighbour = choices.iter().find(|row| **row >= self.chosen_row).or(choices.last());
            return self.row_of(key).or(neighbour.copied());
        }
        if !self.words().is_empty() {
            return choices.first().copied();
        }
        // The user came here to go somewhere else.
        let is_elsewhere = |row: &&usize| match self.rows[**row] {
            Row::Task(index) => {
                let task = &self.tasks[index];
                !task.is_own && Some(&task.id) != self.from.as_ref()
            }
            _ => true,
        };
        let first = choices.first().filter(|_| self.is_listed);
        choices.iter().find(is_elsewhere).or(first).copied()
    }
}

fn session_index(row: &Row) -> Option<usize> {
    if let Row::Session { index, .. } = row { Some(*index) } else { None }
}
