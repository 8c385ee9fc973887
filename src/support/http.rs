//! The start of every HTTP client, and the heads of the few messages that we read ourselves.

use std::io;

use reqwest::{Client, ClientBuilder};
use tokio::io::{AsyncRead, AsyncReadExt};

pub const MOST_HEAD_BYTES: usize = 64 << 10;

/// For a client that another crate builds.
pub fn choose_cryptography() {
    // An error means that a provider is installed already.
    #[expect(deprecated, reason = "the other provider is far slower to build and to start")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Loading root certificates takes milliseconds and fails on a machine that has none, so a client
/// that will speak only plain HTTP goes without.
pub fn builder(secure: bool) -> ClientBuilder {
    choose_cryptography();
    let builder = Client::builder().user_agent(concat!("dsh/", env!("CARGO_PKG_VERSION")));
    if secure { builder } else { builder.tls_certs_only([]) }
}

/// Room for the headers of a head that is to be parsed.
pub fn header_slots<'a>() -> [httparse::Header<'a>; 128] {
    [httparse::EMPTY_HEADER; 128]
}

/// Reads a request's or a response's head, and not a byte of what follows it.
pub async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if head.len() >= MOST_HEAD_BYTES {
            return Err(io::Error::other("the HTTP head is too long"));
        }
        head.push(stream.read_u8().await?);
    }
    Ok(head)
}
