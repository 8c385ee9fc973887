//! The start of every HTTP client.

use reqwest::{Client, ClientBuilder};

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
