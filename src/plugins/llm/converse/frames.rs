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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_bytes};

    fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
        let mut sum = flate2::Crc::new();
        sum.update(&bytes);
        bytes.extend(sum.sum().to_be_bytes());
        bytes
    }

    fn frame(headers: &[u8], payload: &str) -> Vec<u8> {
        let lengths = [16 + headers.len() + payload.len(), headers.len()];
        let prelude = with_checksum(lengths.map(|it| (it as u32).to_be_bytes()).concat());
        with_checksum([&prelude[..], headers, payload.as_bytes()].concat())
    }

    /// The data of the events that came before any failure.
    fn read(bytes: &[u8], size: usize) -> Vec<String> {
        let mut frames = Frames::default();
        let events = bytes.chunks(size).map_while(|piece| frames.push(piece).ok());
        events.flatten().map(|event| event.data).collect()
    }

    #[test]
    fn fuzz_frames_are_whole_wherever_the_reads_end_and_a_spoilt_one_is_never_passed_on() {
        let headers = b"\x0b:event-type\x07\x00\x08metadata";
        let payloads =
            [r#"{"text": "你好"}"#, "", r#"{"stopReason": "end_turn"}"#].map(String::from);
        let good: Vec<u8> = payloads.iter().flat_map(|it| frame(headers, it)).collect();
        each_seed(1000, |rng| {
            let size = rng.usize(1..200);
            assert_eq!(read(&good, size), payloads);
            let spoilt = spoil_bytes(rng, &good);
            if spoilt[0] == 0 {
                assert!(payloads.starts_with(&read(&spoilt, size)));
            }
            // The checksums are right here, so the headers are read too.
            let odd = read(&frame(&spoil_bytes(rng, headers), "{}"), size);
            assert!(odd.is_empty() || odd == ["{}"], "{odd:?}");
        });
    }
}
