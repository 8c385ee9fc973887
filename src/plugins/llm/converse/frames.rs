//! Splits a response into AWS's binary event frames.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use bytes::BytesMut;

use crate::log::{Failure, FailureCode};
use crate::plugins::llm::transport::{Framing, ServerEvent, SplitCharacters, Splitter};

pub struct Frames {
    decoder: MessageFrameDecoder,
    pending: BytesMut,
    /// A frame begins with its length, and so with a zero. Anything else is a proxy's words.
    is_binary: Option<bool>,
    text: Splitter,
    characters: SplitCharacters,
}

impl Default for Frames {
    fn default() -> Self {
        Self {
            decoder: MessageFrameDecoder::new_with_size_limits(),
            pending: BytesMut::new(),
            is_binary: None,
            text: Splitter::default(),
            characters: SplitCharacters::default(),
        }
    }
}

impl Framing for Frames {
    fn push(&mut self, bytes: &[u8]) -> Result<Vec<ServerEvent>, Failure> {
        self.is_binary = self.is_binary.or(bytes.first().map(|&byte| byte == 0));
        if self.is_binary == Some(false) {
            return self.text.push(bytes);
        }
        self.pending.extend_from_slice(bytes);
        let broken = |error| {
            let message = format!("the server sent a broken event frame: {error}");
            Failure::new(FailureCode::MalformedResponse, message)
        };
        let mut events = Vec::new();
        while let DecodedFrame::Complete(frame) =
            self.decoder.decode_frame(&mut self.pending).map_err(broken)?
        {
            let header = |name: &str| {
                let header = frame.headers().iter().find(|it| it.name().as_str() == name)?;
                Some(header.value().as_string().ok()?.as_str().to_owned())
            };
            let payload = || self.characters.mend(frame.payload()).into_owned();
            let name = header(":event-type").or_else(|| header(":exception-type"));
            events.push(ServerEvent {
                name: name.unwrap_or_else(|| "error".to_owned()),
                data: header(":error-message").unwrap_or_else(payload),
            });
        }
        Ok(events)
    }

    fn finish(&mut self) -> Option<ServerEvent> {
        self.text.finish()
    }

    fn stray(&self) -> &str {
        self.text.stray()
    }
}
