//! Questions that can be answered in the task itself or from the board, whichever comes first.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, ensure};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::dialog::Dialog;
use crate::kernel::Service;
use crate::seams::tasks::{OpenQuestion, Tasks};
use crate::support::on_drop::OnDrop;

/// A longer text is not sent to the board, and so cannot be agreed to there.
const MOST_BYTES: usize = 128 * 1024;

/// A dialog as the board shows it.
pub struct Summary {
    pub title: String,
    pub text: String,
    /// Only those that lead to no further dialog.
    pub choices: Vec<String>,
}

pub enum Answered<T> {
    /// `None` if the user closed the dialog.
    Here(Option<T>),
    /// With the place of one of the summary's choices.
    OnBoard(usize),
}

/// Like [`Screen::ask_unprompted`]. An answer from the board closes the dialog.
pub async fn ask_here_or_on_board<D: Dialog>(
    screen: &Screen,
    dialog: D,
    summary: Summary,
) -> Answered<D::Answer> {
    let Some(questions) = screen.ctx().get::<OpenQuestions>() else {
        return Answered::Here(screen.ask_unprompted(dialog).await);
    };
    let (sender, mut chosen) = mpsc::channel(1);
    let number = questions.open(summary, sender);
    let _close = OnDrop(|| questions.close(number));
    tokio::select! {
        biased;
        Some(choice) = chosen.recv() => Answered::OnBoard(choice),
        answer = screen.ask_unprompted(dialog) => Answered::Here(answer),
    }
}

pub struct OpenQuestions {
    tasks: Arc<dyn Tasks>,
    asked: AtomicU64,
    /// Oldest first, as the screen shows them.
    waiting: Mutex<Vec<(OpenQuestion, mpsc::Sender<usize>)>>,
}

impl Service for OpenQuestions {
    const NAME: &str = "openQuestions";
}

impl OpenQuestions {
    pub fn new(tasks: Arc<dyn Tasks>) -> Self {
        Self { tasks, asked: AtomicU64::new(0), waiting: Mutex::default() }
    }

    pub fn first(&self) -> Option<OpenQuestion> {
        self.waiting.lock().first().map(|(question, _)| question.clone())
    }

    pub fn answer(&self, number: u64, choice: usize) -> anyhow::Result<()> {
        const TOO_LATE: &str = "that question is no longer open";
        let waiting = self.waiting.lock();
        let (question, asker) =
            waiting.iter().find(|(question, _)| question.number == number).context(TOO_LATE)?;
        ensure!(choice < question.choices.len(), "that question has no such choice");
        asker.try_send(choice).ok().context(TOO_LATE)
    }

    fn open(&self, summary: Summary, asker: mpsc::Sender<usize>) -> u64 {
        let Summary { title, mut text, mut choices } = summary;
        if text.len() + choices.iter().map(String::len).sum::<usize>() > MOST_BYTES {
            text = "It is too long to read on the board.".to_owned();
            choices.clear();
        }
        let number = self.asked.fetch_add(1, Ordering::Relaxed) + 1;
        self.waiting.lock().push((OpenQuestion { number, title, text, choices }, asker));
        self.tasks.changed();
        number
    }

    fn close(&self, number: u64) {
        self.waiting.lock().retain(|(question, _)| question.number != number);
        self.tasks.changed();
    }
}
