//! The headers that stand before each message to and from a language server.

use anyhow::{Context as _, ensure};
use bytes::{Buf, Bytes, BytesMut};
use httparse::Status;

use crate::support::http::header_slots;
use crate::support::json_rpc::Message;

const MOST_MESSAGE_BYTES: usize = 32 << 20;
const MOST_HEADER_BYTES: usize = 8 << 10;

pub fn encode(message: Message) -> Bytes {
    let body = message.encode();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into()
}

/// Takes the next message off `input`, if all of it is there.
pub fn decode(input: &mut BytesMut) -> anyhow::Result<Option<Message>> {
    // Some servers greet on standard output before they start.
    let name = b"content-length:";
    let mut windows = input.windows(name.len()).take(MOST_HEADER_BYTES);
    let start = windows.position(|it| it.eq_ignore_ascii_case(name)).unwrap_or(input.len());
    let mut slots = header_slots();
    let Status::Complete((head_length, headers)) =
        httparse::parse_headers(&input[start..], &mut slots)?
    else {
        ensure!(input.len() < MOST_HEADER_BYTES, "it sent no header");
        return Ok(None);
    };
    let length = headers.first().and_then(|it| str::from_utf8(it.value).ok()?.parse().ok());
    let length: usize = length
        .filter(|length| *length <= MOST_MESSAGE_BYTES)
        .context("it gave no length, or one over 32 MiB")?;
    if input.len() < start + head_length + length {
        return Ok(None);
    }
    input.advance(start + head_length);
    Ok(Some(Message::parse(&input.split_to(length))?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_bytes};

    /// The messages that came before any failure.
    fn read(bytes: &[u8], size: usize) -> Vec<Message> {
        let mut input = BytesMut::new();
        let mut messages = Vec::new();
        for piece in bytes.chunks(size) {
            input.extend_from_slice(piece);
            while let Some(decoded) = decode(&mut input).transpose() {
                let Ok(message) = decoded else { return messages };
                messages.push(message);
            }
        }
        messages
    }

    #[test]
    fn fuzz_messages_are_the_same_wherever_the_reads_end() {
        let messages = || [1, 2].map(|id| Message::request(id, "你好", "Content-Length: 1".into()));
        let good = [Bytes::from("Starting\n")].into_iter().chain(messages().map(encode));
        let good: Vec<u8> = good.flatten().collect();
        each_seed(1000, |rng| {
            let size = rng.usize(1..40);
            assert_eq!(read(&good, size), messages());
            let spoilt = spoil_bytes(rng, &good);
            assert_eq!(read(&spoilt, size), read(&spoilt, 1000));
        });
    }
}
