//! Signing in with a browser, against stand-ins for the vendors.

mod chatgpt;
mod openai;
mod openrouter;

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use ring::digest::{SHA256, digest};

use crate::harness::{Rig, Tui};

/// Wide enough for a link to stay on one row.
const COLUMNS: u16 = 700;

/// Over SSH, so that no browser is opened on the machine that runs the tests.
fn remote_rig() -> Rig {
    Rig::new([]).with_env("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.2 22")
}

/// The first link that the user is asked to open.
#[track_caller]
fn link(tui: &mut Tui) -> String {
    link_after(tui, 0)
}

#[track_caller]
fn link_after(tui: &mut Tui, earlier: usize) -> String {
    let find = |tui: &mut Tui| {
        let text = tui.text();
        let mut links = text.split_whitespace().filter(|word| word.contains("code_challenge="));
        let link = links.nth(earlier)?;
        // The request to paste comes after the link, so the link is then whole.
        text.split_once(link)?.1.contains("paste").then(|| link.to_owned())
    };
    find(tui.wait_until("a link", |tui| find(tui).is_some())).unwrap()
}

fn query_of(address: &str) -> HashMap<String, String> {
    Url::parse(address).unwrap().query_pairs().into_owned().collect()
}

fn challenge_of(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))
}

/// Goes where a browser on this machine would be sent, and returns the response.
fn visit(address: &str) -> String {
    let url = Url::parse(address).unwrap();
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    let target = format!("{}?{}", url.path(), url.query().unwrap_or_default());
    write!(stream, "GET {target} HTTP/1.1\r\nhost: {}\r\n\r\n", url.authority()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn credentials(rig: &Rig) -> String {
    rig.read(rig.home.join(".credentials.yaml"))
}
