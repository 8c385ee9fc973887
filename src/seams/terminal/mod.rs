//! The terminal port: raw bytes and sizes in, bytes and a few requests out.
//!
//! Both directions are plain data on a channel, so a real tty, a socket and a test provide the
//! same port.

mod facts;
mod images;

use std::collections::VecDeque;
use std::io;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub use self::images::{
    ImageBytes, ImageRead, ImageSource, LONGEST_DROP, dropped_images, ensure_image_fits,
    read_image_file,
};
use crate::kernel::Service;

/// What a frame may cost on a link that has not been measured yet.
const FIRST_BUDGET: usize = 256;

/// A terminal that an app can take over.
#[async_trait]
pub trait Terminal: Send + Sync {
    /// Puts the terminal in raw mode until the port is closed or dropped. `Err` means that there
    /// is no terminal to use; losing one later is [`TerminalEvent::Closed`].
    async fn open(&self) -> io::Result<Port>;

    /// Waits for a terminal to take the place of one that closed, if any ever can. Cancel-safe.
    async fn reopen(&self) -> Option<Port> {
        None
    }
}

impl Service for dyn Terminal {
    const NAME: &str = "terminal";
}

/// A size in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}

/// What is known about the terminal. All but its [`Answers`] comes from the user's environment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    /// `$TERM`, or empty.
    pub term: String,
    /// `$COLORTERM`, or empty.
    pub color_term: String,
    pub no_color: bool,
    pub utf8: bool,
    pub tmux: bool,
    /// It is at the far end of a link that may be slow.
    pub remote: bool,
    pub overflow: Overflow,
    /// `$COLORFGBG` says that its background is light.
    #[serde(default)]
    pub light: bool,
    /// It is known to make links of the text that OSC 8 marks.
    #[serde(default)]
    pub links: bool,
    /// The app runs on another machine than the terminal's client, as with `dsh --ssh`.
    #[serde(default)]
    pub far_host: bool,
    /// It answers [`Request::ReadImage`], which an older client does not.
    #[serde(default)]
    pub reads_images: bool,
    #[serde(default)]
    pub answers: Answers,
}

/// What the terminal has said of itself so far. Nothing waits for it to say more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answers {
    pub has_light_background: Option<bool>,
    /// Mosh has no scrollback and no alternate screen.
    pub is_mosh: bool,
}

/// What a terminal does with rows that no longer fit when its window narrows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overflow {
    /// Cuts them off. Assumed when in doubt: the wrong guess then leaves a stale row behind, where
    /// the opposite one would erase history.
    #[default]
    Clip,
    /// Wraps them onto further rows.
    Reflow,
}

/// The modes that an app chooses. Bracketed paste and the richer keyboard protocols are always on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Modes {
    pub alternate_screen: bool,
    pub mouse: bool,
}

/// What a terminal tells its app.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TerminalEvent {
    /// The bytes of one read.
    Input(#[serde(with = "bytes")] Vec<u8>),
    Resized(Size),
    /// The new [`Facts::answers`].
    Answered(Answers),
    /// Every request so far has been carried out, so a frame written now will not queue.
    Drained,
    /// The new [`Port::budget`].
    Budget(usize),
    /// The text that the editor saved, or why there is none. [`Self::Resumed`] follows.
    Edited(Result<String, String>),
    /// Something else had the terminal. The modes are back, but the screen must be drawn anew.
    Resumed,
    /// The terminal is about to go, and would like its screen handed back first.
    Leaving,
    /// The answer to the [`Request::ReadImage`] that had this number.
    Image(u64, ImageRead),
    /// The terminal is gone for good.
    Closed,
}

/// What an app asks of its terminal. A provider carries requests out in order, and answers each
/// with one [`TerminalEvent::Drained`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    Write(#[serde(with = "bytes")] Vec<u8>),
    SetModes(Modes),
    Edit(String),
    Suspend,
    FillTmuxBuffer(String),
    /// With a number for its answer, which later requests do not wait for.
    ReadImage(u64, ImageSource),
    Close,
}

/// The provider's end of a [`Port`].
pub struct Peer {
    pub events: UnboundedSender<TerminalEvent>,
    pub requests: UnboundedReceiver<Request>,
}

/// The app's end of an open terminal. No request blocks.
pub struct Port {
    size: Size,
    facts: Facts,
    events: UnboundedReceiver<TerminalEvent>,
    /// The events that [`Self::latest_facts`] has looked ahead at.
    looked_at: VecDeque<TerminalEvent>,
    requests: UnboundedSender<Request>,
    unanswered: usize,
    budget: usize,
    guard: Option<Box<dyn Send + Sync>>,
}

impl Port {
    pub fn pair(size: Size, facts: Facts) -> (Self, Peer) {
        let (event_sender, events) = unbounded_channel();
        let (requests, request_receiver) = unbounded_channel();
        let budget = if facts.remote { FIRST_BUDGET } else { usize::MAX };
        let port = Self {
            size,
            facts,
            events,
            looked_at: VecDeque::new(),
            requests,
            unanswered: 0,
            budget,
            guard: None,
        };
        (port, Peer { events: event_sender, requests: request_receiver })
    }

    /// Ties `guard` to the port, for clean-up that must be over by the time a drop returns.
    pub fn with_guard(self, guard: impl Send + Sync + 'static) -> Self {
        Self { guard: Some(Box::new(guard)), ..self }
    }

    /// The size at opening, or in the last [`TerminalEvent::Resized`].
    pub fn size(&self) -> Size {
        self.size
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// The same, with any answers that still wait behind other events. Those are then not told.
    pub fn latest_facts(&mut self) -> &Facts {
        while let Ok(event) = self.events.try_recv() {
            match event {
                TerminalEvent::Answered(answers) => self.facts.answers = answers,
                other => self.looked_at.push_back(other),
            }
        }
        &self.facts
    }

    /// Waits for the next event. Cancel-safe.
    pub async fn next(&mut self) -> TerminalEvent {
        loop {
            let event = match self.looked_at.pop_front() {
                Some(event) => event,
                None => self.events.recv().await.unwrap_or(TerminalEvent::Closed),
            };
            match event {
                TerminalEvent::Resized(size) => self.size = size,
                TerminalEvent::Answered(answers) => self.facts.answers = answers,
                TerminalEvent::Budget(bytes) => self.budget = bytes,
                TerminalEvent::Drained => {
                    self.unanswered = self.unanswered.saturating_sub(1);
                    if !self.is_drained() {
                        continue;
                    }
                }
                _ => {}
            }
            return event;
        }
    }

    /// False while the link is behind, the editor runs or the process is suspended. An app that
    /// then puts off painting until [`TerminalEvent::Drained`] never queues a stale frame.
    pub fn is_drained(&self) -> bool {
        self.unanswered == 0
    }

    /// How many bytes a frame can have without holding up the echo of a key.
    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn write(&mut self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.send(Request::Write(bytes));
        }
    }

    pub fn set_modes(&mut self, modes: Modes) {
        self.send(Request::SetModes(modes));
    }

    /// Runs `$VISUAL` or `$EDITOR` on `text`. [`TerminalEvent::Edited`] has the result.
    pub fn edit(&mut self, text: String) {
        self.send(Request::Edit(text));
    }

    /// Stops the process as Ctrl+Z does. [`TerminalEvent::Resumed`] tells when it runs again.
    pub fn suspend(&mut self) {
        self.send(Request::Suspend);
    }

    /// Puts `text` in tmux's paste buffer. Does nothing outside tmux.
    pub fn fill_tmux_buffer(&mut self, text: String) {
        if self.facts.tmux {
            self.send(Request::FillTmuxBuffer(text));
        }
    }

    /// Asks for the image that the user has just pasted or dropped. Any other is refused.
    pub fn read_image(&mut self, number: u64, source: ImageSource) {
        self.send(Request::ReadImage(number, source));
    }

    /// Asks for the terminal to be put back as it was found. It has been by the next
    /// [`TerminalEvent::Drained`] or [`TerminalEvent::Closed`].
    pub fn release(&mut self) {
        self.send(Request::Close);
    }

    /// Waits until everything is written and the terminal is as it was found.
    pub async fn close(mut self) {
        self.release();
        while !matches!(self.next().await, TerminalEvent::Drained | TerminalEvent::Closed) {}
        drop(self.guard);
    }

    fn send(&mut self, request: Request) {
        // A provider that has gone is reported once, by `next`.
        let _ = self.requests.send(request);
        self.unanswered += 1;
    }
}

/// As base64, which is a third the size of a list of numbers.
mod bytes {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn pair() -> (Port, Peer) {
        Port::pair(Size { columns: 80, rows: 24 }, Facts::default())
    }

    #[test]
    fn drained_waits_for_the_last_request() {
        let (mut port, peer) = pair();
        port.write(b"one".to_vec());
        port.write(b"two".to_vec());
        peer.events.send(TerminalEvent::Drained).unwrap();
        assert_eq!(port.next().now_or_never(), None);
        assert!(!port.is_drained());
        peer.events.send(TerminalEvent::Drained).unwrap();
        assert_eq!(port.next().now_or_never(), Some(TerminalEvent::Drained));
        assert!(port.is_drained());
    }

    #[test]
    fn a_provider_that_goes_away_closes_the_port() {
        let (mut port, _) = pair();
        assert_eq!(port.next().now_or_never(), Some(TerminalEvent::Closed));
        assert_eq!(port.close().now_or_never(), Some(()));
    }
}
