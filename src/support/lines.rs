//! Protocols that send one JSON message to a line.

use std::io;

use futures::{Sink, Stream, StreamExt};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use super::file::without_bom;

/// Room for a few images.
const MOST_BYTES: usize = 64 << 20;
/// In a row.
const MOST_JUNK: usize = 10_000;

/// The lines that are not blank.
pub fn read(input: impl AsyncRead + Send) -> impl Stream<Item = io::Result<String>> + Send {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MOST_BYTES);
    FramedRead::new(input, codec).filter_map(async |line| match line {
        Ok(line) => {
            let line = without_bom(&String::from_utf8_lossy(&line)).trim().to_owned();
            (!line.is_empty()).then_some(Ok(line))
        }
        Err(AnyDelimiterCodecError::Io(error)) => Some(Err(error)),
        Err(_) => Some(Err(io::Error::other("it sent a line of over 64 MiB"))),
    })
}

/// The lines that are JSON objects. Programs also print banners and warnings, which are skipped.
pub fn messages(input: impl AsyncRead + Send) -> impl Stream<Item = io::Result<Value>> + Send {
    let mut junk = 0;
    read(input).filter_map(move |line| {
        std::future::ready(match line.map(|line| serde_json::from_str(&line)) {
            Ok(Ok(message @ Value::Object(_))) => {
                junk = 0;
                Some(Ok(message))
            }
            Ok(_) => {
                junk += 1;
                (junk > MOST_JUNK)
                    .then(|| Err(io::Error::other("it keeps printing lines that are not JSON")))
            }
            Err(error) => Some(Err(error)),
        })
    })
}

pub async fn write(output: &mut (impl AsyncWrite + Unpin), line: String) -> io::Result<()> {
    output.write_all((line + "\n").as_bytes()).await?;
    output.flush().await
}

pub fn sink(output: impl AsyncWrite + Send + Unpin) -> impl Sink<String, Error = io::Error> + Send {
    futures::sink::unfold(output, async |mut output, line| {
        write(&mut output, line).await.map(|()| output)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_an_unbroken_run_of_junk_is_an_error() {
        let junk = "log\n".repeat(MOST_JUNK);
        let text = format!("{junk}{{}}\n{junk}{{}}\n{junk}log\n");
        let heard: Vec<_> = messages(text.as_bytes()).map(|it| it.is_ok()).collect().await;
        assert_eq!(heard, [true, true, false]);
    }
}
