//! Reads a response through a protocol's decoder, within time limits.

use std::collections::VecDeque;
use std::time::Duration;

use futures::{Stream, StreamExt};
use tokio::time::{Instant, timeout, timeout_at};

use super::base_url::BaseUrl;
use super::events::{Framing, ServerEvent, Splitter};
use super::reader::Body;
use super::refusal::{is_page, refusal};
use crate::core::llm::Chunk;
use crate::log::{Failure, FailureCode};
use crate::support::task;

/// How long a server gets to send what follows a whole reply: its usage, the end of its response.
const GRACE: Duration = Duration::from_secs(2);
/// Signatures and the like are kept without becoming chunks, so only this bounds them. A token
/// takes some hundred bytes on the wire, and a reply may have some hundred thousand.
const MAX_BYTES: usize = 512 << 20;

/// A protocol's reading of one reply.
pub trait Decoder: Send + 'static {
    fn framing(&self) -> Box<dyn Framing> {
        Box::new(Splitter::default())
    }

    /// Told the response's `Server` header before any event.
    fn served_by(&mut self, _server: &str) {}

    /// Yields only chunks that carry something, since each one restarts the idle limit.
    fn event(&mut self, event: &ServerEvent) -> Result<Vec<Chunk>, Failure>;

    fn progress(&self) -> ReplyProgress;

    /// The last chunks, or `None` if the reply may not end here.
    fn finish(&mut self) -> Option<Vec<Chunk>>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyProgress {
    #[default]
    Open,
    /// The model has stopped, and the server may have more to say.
    Whole,
    Done,
}

#[derive(Clone, Copy)]
pub struct StreamTimeouts {
    pub first_token: Duration,
    pub idle: Duration,
}

impl StreamTimeouts {
    pub(super) fn no_first_token(&self) -> Failure {
        let message = format!(
            "the model did not begin its reply within {:?}; if it needs longer, raise the route's \
            `firstTokenTimeoutMs`",
            self.first_token
        );
        Failure::new(FailureCode::Timeout, message)
    }

    fn stalled(&self) -> Failure {
        let message = format!(
            "the reply stalled for {:?}; if that is normal here, raise the route's \
            `streamIdleTimeoutMs`",
            self.idle
        );
        Failure::new(FailureCode::Timeout, message)
    }
}

pub(super) struct ReplyStream {
    /// `None` once nothing more is to be read.
    body: Option<Body>,
    splitter: Box<dyn Framing>,
    decoder: Box<dyn Decoder>,
    ready: VecDeque<Result<Chunk, Failure>>,
    limits: StreamTimeouts,
    deadline: Instant,
    begun: bool,
    received: usize,
    /// The last event, if it meant nothing to the decoder. It may say why the reply ended.
    ignored: String,
    base: BaseUrl,
}

impl ReplyStream {
    pub fn new(
        body: Body,
        decoder: Box<dyn Decoder>,
        limits: StreamTimeouts,
        deadline: Instant,
        base: BaseUrl,
    ) -> Self {
        let (splitter, (ready, ignored)) = (decoder.framing(), Default::default());
        Self {
            body: Some(body),
            splitter,
            decoder,
            ready,
            limits,
            deadline,
            begun: false,
            received: 0,
            ignored,
            base,
        }
    }

    pub fn chunks(self) -> impl Stream<Item = Result<Chunk, Failure>> {
        futures::stream::unfold(self, |mut reply| async {
            while reply.ready.is_empty() {
                let body = reply.body.take()?;
                if let Err(failure) = reply.read(body).await {
                    reply.ready.push_back(Err(failure));
                }
            }
            Some((reply.ready.pop_front()?, reply))
        })
    }

    /// Puts `body` back if there is more to read.
    async fn read(&mut self, mut body: Body) -> Result<(), Failure> {
        let cut_short = match timeout_at(self.deadline, body.next()).await {
            Ok(Some(Ok(bytes))) => {
                self.received += bytes.len();
                if self.received > MAX_BYTES {
                    let message = "the server sent over 512 MiB for one reply, which was stopped";
                    return Err(Failure::new(
                        FailureCode::Other("REPLY_TOO_LONG".to_owned()),
                        message,
                    ));
                }
                let events = self.splitter.push(&bytes)?;
                self.decode(events)?;
                if self.decoder.progress() == ReplyProgress::Done {
                    // Only a response that was read to its end frees its connection for reuse.
                    task::spawn(timeout(GRACE, body.count()));
                    return self.finish();
                }
                // A flood of pings is always ready, and so would never time out above.
                if Instant::now() < self.deadline {
                    self.body = Some(body);
                    return Ok(());
                }
                Some(self.too_slow())
            }
            Ok(None) => None,
            Ok(Some(Err(cause))) => {
                let message = format!("the connection broke during the reply: {cause}");
                Some(Failure::new(FailureCode::Transport, message))
            }
            Err(_) => Some(self.too_slow()),
        };
        let last = self.splitter.finish();
        self.decode(last)?;
        match cut_short {
            Some(failure) if self.decoder.progress() == ReplyProgress::Open => Err(failure),
            _ => self.finish(),
        }
    }

    fn decode(&mut self, events: impl IntoIterator<Item = ServerEvent>) -> Result<(), Failure> {
        for event in events {
            let before = self.decoder.progress();
            if before == ReplyProgress::Done {
                break;
            }
            let chunks = self.decoder.event(&event)?;
            let after = self.decoder.progress();
            if chunks.is_empty() && after == before {
                self.ignored = event.data;
                continue;
            }
            // A server that carries on after its finish reason gets the full wait again.
            let wait = if after == before { self.limits.idle } else { GRACE.min(self.limits.idle) };
            (self.begun, self.deadline) = (true, Instant::now() + wait);
            self.ignored.clear();
            self.ready.extend(chunks.into_iter().map(Ok));
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Failure> {
        let stray = self.splitter.stray();
        if !self.begun && is_page(stray) {
            let (base, page) = (&self.base, refusal(None, stray).message);
            let message = format!("{base} answered with {page}; {}", base.advice());
            return Err(Failure::new(FailureCode::InvalidConfig, message));
        }
        let Some(chunks) = self.decoder.finish() else {
            let said = if stray.is_empty() { &self.ignored } else { stray };
            let words = if said.is_empty() { "" } else { "; it last sent: " };
            let message = format!("the server ended the reply before it was finished{words}{said}");
            return Err(Failure::new(FailureCode::StreamClosed, message));
        };
        self.ready.extend(chunks.into_iter().map(Ok));
        Ok(())
    }

    fn too_slow(&self) -> Failure {
        if self.begun { self.limits.stalled() } else { self.limits.no_first_token() }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    /// Takes in anything, and yields nothing.
    struct Silent;

    impl Framing for Silent {
        fn push(&mut self, _: &[u8]) -> Result<Vec<ServerEvent>, Failure> {
            Ok(Vec::new())
        }

        fn finish(&mut self) -> Option<ServerEvent> {
            None
        }

        fn stray(&self) -> &str {
            ""
        }
    }

    impl Decoder for Silent {
        fn framing(&self) -> Box<dyn Framing> {
            Box::new(Self)
        }

        fn event(&mut self, _: &ServerEvent) -> Result<Vec<Chunk>, Failure> {
            Ok(Vec::new())
        }

        fn progress(&self) -> ReplyProgress {
            ReplyProgress::Open
        }

        fn finish(&mut self) -> Option<Vec<Chunk>> {
            None
        }
    }

    #[tokio::test]
    async fn a_flood_that_yields_no_chunk_is_stopped() {
        let body = futures::stream::repeat(Ok(Bytes::from(vec![0; 1 << 20]))).boxed();
        let (wait, base) = (Duration::from_mins(1), BaseUrl::parse("http://a.test").unwrap());
        let limits = StreamTimeouts { first_token: wait, idle: wait };
        let reply = ReplyStream::new(body, Box::new(Silent), limits, Instant::now() + wait, base);
        let chunks: Vec<_> = reply.chunks().collect().await;
        assert!(matches!(&chunks[..], [Err(it)] if it.code.to_string() == "REPLY_TOO_LONG"));
    }
}
