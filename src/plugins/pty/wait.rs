//! Waits until a terminal shows a pattern, or has gone quiet.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use regex::Regex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::seams::terminals::{Pty, TerminalPage, TerminalStatus, lines};

/// The least time between two searches of a flood.
const PACE: Duration = Duration::from_millis(20);

pub struct Wait {
    pub until: Until,
    pub timeout: Duration,
    /// What does not count as a match.
    pub known: Known,
}

pub enum Until {
    Quiet(Duration),
    Match(Regex),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waited {
    Quiet,
    Matched,
    Ended,
    TimedOut(Duration),
    Stopped,
}

impl fmt::Display for Waited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Quiet => f.write_str("quiet"),
            Self::Matched => f.write_str("matched"),
            Self::Ended => f.write_str("ended"),
            Self::TimedOut(after) => write!(f, "stopped waiting after {}ms", after.as_millis()),
            Self::Stopped => f.write_str("interrupted by the user"),
        }
    }
}

impl Wait {
    pub async fn on(&self, pty: &dyn Pty, stop: &CancellationToken) -> Waited {
        let waiting = async {
            match &self.until {
                Until::Quiet(pause) => quiet(pty, *pause).await,
                Until::Match(pattern) => self.matched(pty, pattern).await,
            }
        };
        let waited = stop.run_until_cancelled(timeout(self.timeout, waiting)).await;
        waited.map_or(Waited::Stopped, |it| it.unwrap_or(Waited::TimedOut(self.timeout)))
    }

    async fn matched(&self, pty: &dyn Pty, pattern: &Regex) -> Waited {
        let (mut status, mut first) = (pty.status(), self.known.first);
        loop {
            let running = *status.borrow_and_update() == TerminalStatus::Running;
            let page = pty.page(first);
            if self.known.news(&page).any(|line| matches(pattern, &line)) {
                return Waited::Matched;
            }
            // Lines that have wholly left the screen cannot change any more.
            let settled = page.rows[..page.top].iter().rposition(|row| !row.wraps);
            first = page.first + settled.map_or(0, |last| last as u64 + 1);
            sleep(PACE).await;
            if !running || status.changed().await.is_err() {
                return Waited::Ended;
            }
        }
    }
}

/// A screen does not keep the space after a prompt, though a pattern may well ask for it.
fn matches(pattern: &Regex, line: &str) -> bool {
    pattern.is_match(line) || pattern.is_match(&format!("{line} "))
}

async fn quiet(pty: &dyn Pty, pause: Duration) -> Waited {
    let mut status = pty.status();
    while *status.borrow_and_update() == TerminalStatus::Running {
        if timeout(pause, status.changed()).await.is_err() {
            return Waited::Quiet;
        }
    }
    Waited::Ended
}

/// What a terminal showed before something was typed into it, and what that was.
pub struct Known {
    /// The number of the first row worth searching.
    first: u64,
    /// By the number of their first row.
    lines: HashMap<u64, String>,
    typed: Vec<String>,
}

impl Known {
    /// All that is on the screen counts.
    pub fn nothing(screen: &TerminalPage) -> Self {
        Self { first: screen.first, lines: HashMap::new(), typed: Vec::new() }
    }

    pub fn before(screen: &TerminalPage, typed: &str) -> Self {
        let numbered = |(index, line): (usize, String)| (screen.first + index as u64, line);
        // A full-screen program has no echo: what it shows of the text is its answer.
        let typed = typed.lines().map(str::trim).filter(|it| !it.is_empty() && !screen.alternate);
        Self {
            first: screen.first,
            lines: lines(screen.used()).map(numbered).collect(),
            typed: typed.map(str::to_owned).collect(),
        }
    }

    /// The lines that have changed, without the echo of what was typed.
    fn news(&self, page: &TerminalPage) -> impl Iterator<Item = String> {
        let mut echoes = self.typed.iter().peekable();
        let count = page.used().len();
        lines(page.used()).filter_map(move |(index, line)| {
            let before = self.lines.get(&(page.first + index as u64));
            if before == Some(&line) || echoes.next_if(|typed| line.ends_with(*typed)).is_some() {
                return None;
            }
            // An echo that is still coming is the last thing on the screen.
            let is_last = page.rows[index..count - 1].iter().all(|row| row.wraps);
            let added = line.strip_prefix(before.map_or("", String::as_str)).unwrap_or(&line);
            let partial = echoes.peek().is_some_and(|typed| typed.starts_with(added.trim()));
            (!(is_last && partial)).then_some(line)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::emulator::Emulator;
    use super::*;
    use crate::seams::terminal::Size;

    fn news(before: &str, typed: &str, after: &str) -> Vec<String> {
        let mut emulator = Emulator::new(Size { columns: 10, rows: 4 }, 100);
        emulator.feed(before.as_bytes());
        let known = Known::before(&emulator.page(u64::MAX), typed);
        emulator.feed(after.as_bytes());
        known.news(&emulator.page(known.first)).collect()
    }

    #[test]
    fn neither_old_output_nor_the_echo_is_news() {
        let old = "a\r\nb\r\ndone\r\n$ ";
        assert_eq!(news(old, "echo done; x", "echo done; x\r\ndone\r\n$ "), ["done", "$"]);
        assert_eq!(news(old, "echo done; x", "echo done"), [""; 0]);
        assert_eq!(news("", "hi", "hi\r\nhi\r\n"), ["hi"]);
        assert_eq!(news("> ", "a\nb", "a\r\n1\r\n> b\r\n2\r\n"), ["1", "2"]);
    }

    #[test]
    fn what_is_drawn_over_the_old_screen_is_news() {
        assert_eq!(news("one\r\ntwo\r\n", "", "\x1b[Hten"), ["ten"]);
    }
}
