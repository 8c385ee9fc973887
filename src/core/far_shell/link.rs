//! A way to `sh` on another machine. That is all that a kind of remote has to provide.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::support::text::{one_line, printable};
use crate::support::words::shell_word;

const SCRIPT: &str = include_str!("far.sh");
const MARK: &str = "dsh-far:";
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
/// The most that a login may print.
const MAX_CHATTER: u64 = 1 << 20;
/// The most that is kept of a link's standard error.
pub const MAX_COMPLAINT: usize = 2000;

#[async_trait]
pub trait Transport: Send + Sync {
    async fn open(&self) -> io::Result<Link>;

    /// Gives back whatever the transport rented.
    async fn release(&self) {}
}

pub struct Link {
    /// The shell's input and output. Closing it ends the shell.
    pub stream: BufReader<UnixStream>,
    /// Awaited after the stream is closed. It gives what was written to standard error.
    pub ended: BoxFuture<'static, Vec<u8>>,
}

impl Link {
    /// Runs `far.sh`. The shell has read all of it before it answers, so what follows is data.
    pub async fn run(&mut self, arguments: &[&str]) -> io::Result<String> {
        let arguments = Vec::from_iter(arguments.iter().map(|it| shell_word(it))).join(" ");
        let typed = format!("{{ set -- {arguments}\n{SCRIPT}\nexit; }}\n");
        self.stream.write_all(typed.as_bytes()).await?;
        self.answer().await
    }

    pub async fn answer(&mut self) -> io::Result<String> {
        let mut lines = (&mut self.stream).take(MAX_CHATTER).split(b'\n');
        let listen = async {
            while let Some(line) = lines.next_segment().await? {
                if let Some(answer) = String::from_utf8_lossy(&line).strip_prefix(MARK) {
                    return Ok(printable(answer).into_owned());
                }
            }
            Err(io::Error::other("the connection closed"))
        };
        let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "it did not answer in a minute");
        timeout(ANSWER_LIMIT, listen).await.map_err(silent)?
    }

    /// What the far side, or the program that leads there, had to say.
    pub async fn close(self) -> String {
        drop(self.stream);
        in_words(&self.ended.await)
    }

    pub async fn fail(self, error: io::Error) -> io::Error {
        blame(error, self.close().await.as_bytes())
    }
}

/// The far side's own words are a better reason than "broken pipe".
pub fn blame(error: io::Error, complaint: &[u8]) -> io::Error {
    let complaint = in_words(complaint);
    if complaint.is_empty() { error } else { io::Error::other(complaint) }
}

fn in_words(complaint: &[u8]) -> String {
    one_line(&String::from_utf8_lossy(complaint))
}

/// Keeps the end, where the reason is.
pub fn note_complaint(kept: &mut Vec<u8>, more: &[u8]) {
    kept.extend_from_slice(more);
    kept.drain(..kept.len().saturating_sub(MAX_COMPLAINT));
}
