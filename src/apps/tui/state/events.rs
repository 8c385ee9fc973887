//! The moments at which the screen lets features have a say. Their listeners run on the screen's
//! own task.

use serde::Serialize;

use super::contents::ScreenRequest;
use super::screen::Screen;
use crate::core::agent::Queue;
use crate::kernel::{Emit, Event, Parallel, Serial};
use crate::log::Message;

impl Screen {
    /// Quits, unless a feature has a better idea.
    pub async fn quit(&self) {
        if self.ctx().serial(Quitting { screen: self.clone() }).await.is_none() {
            self.request(ScreenRequest::Quit);
        }
    }

    /// Puts `text` in the draft, unless a feature claims it.
    pub async fn paste(self, text: String) -> anyhow::Result<()> {
        if self.ctx().serial(Pasted { screen: self.clone(), text: text.clone() }).await.is_none() {
            self.with(|state| state.draft.editor.paste(&text));
        }
        Ok(())
    }

    /// Sends `text` as the user's, unless a feature claims it. With no turn running, it starts one.
    pub async fn submit(&self, text: String, queue: Queue) -> anyhow::Result<()> {
        self.with(|state| state.scroll = 0);
        let submitted = Submitted { screen: self.clone(), text: text.clone() };
        let is_claimed = self.ctx().serial(submitted).await.is_some();
        if is_claimed {
            return Ok(());
        }
        self.with_agent(move |agent| {
            let queue = if agent.is_idle() { Queue::NextTurn } else { queue };
            agent.send(queue, Message::user(text));
        })
        .await
    }
}

/// The screen is up. The prompt from the command line is sent once every listener has returned,
/// unless one answers, and then it is left in the draft.
#[derive(Serialize)]
pub struct UiStarted {
    #[serde(skip)]
    pub screen: Screen,
}

impl Event for UiStarted {
    const NAME: &str = "tui/started";
}

impl Serial for UiStarted {
    type Answer = ();
}

/// The user has sent the draft. A listener that answers has dealt with it, and no model sees it.
#[derive(Serialize)]
pub struct Submitted {
    #[serde(skip)]
    pub screen: Screen,
    pub text: String,
}

impl Event for Submitted {
    const NAME: &str = "tui/submitted";
}

impl Serial for Submitted {
    type Answer = ();
}

/// The user has pasted this into the draft. A listener that answers has dealt with it.
#[derive(Serialize)]
pub struct Pasted {
    #[serde(skip)]
    pub screen: Screen,
    pub text: String,
}

impl Event for Pasted {
    const NAME: &str = "tui/pasted";
}

impl Serial for Pasted {
    type Answer = ();
}

/// The user has asked to quit. A listener that answers has dealt with it.
#[derive(Serialize)]
pub struct Quitting {
    #[serde(skip)]
    pub screen: Screen,
}

impl Event for Quitting {
    const NAME: &str = "tui/quitting";
}

impl Serial for Quitting {
    type Answer = ();
}

/// The terminal has gone, and all that was typed on it has been dealt with. Another may come.
#[derive(Serialize)]
pub struct Abandoned {
    #[serde(skip)]
    pub screen: Screen,
}

impl Event for Abandoned {
    const NAME: &str = "tui/abandoned";
}

impl Emit for Abandoned {}

/// The interface is closing, for whatever reason. Listeners save what would be lost.
#[derive(Serialize)]
pub struct Closing {
    #[serde(skip)]
    pub screen: Screen,
}

impl Event for Closing {
    const NAME: &str = "tui/closing";
}

impl Parallel for Closing {}

/// Text that the user wrote and never sent, at the moment when it would be lost.
#[derive(Serialize)]
pub struct Unsent {
    #[serde(skip)]
    pub screen: Screen,
    pub text: String,
    /// What to call it, in telling the user where it went.
    pub name: String,
}

impl Event for Unsent {
    const NAME: &str = "tui/unsent";
}

impl Parallel for Unsent {}
