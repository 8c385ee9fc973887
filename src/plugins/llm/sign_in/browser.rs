//! The browser's part of a sign-in: where it is sent, and the address that it comes back to.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::seams::launch::Launch;
use crate::support::http;
use crate::support::text::{one_line, shortened};

/// Browsers open connections that they never use.
const PATIENCE: Duration = Duration::from_secs(2);

/// Text that nobody can guess, and that needs no escaping in an address.
pub fn random_text() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).map_err(|_| anyhow!("the system gives no randomness"))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

/// The public half of a PKCE verifier, by the method S256.
pub fn challenge_of(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))
}

/// Opens `url` if the user sits at this machine. They are shown it anyway, so failing is fine.
pub fn open(url: &Url, launch: &Launch) {
    let is_set = |name| launch.env.in_process(name).is_some();
    let program = match launch.env.in_process("BROWSER") {
        Some(program) => program,
        None if is_set("SSH_CONNECTION") => return,
        None if cfg!(target_os = "macos") => "open",
        None if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => "xdg-open",
        None => return,
    };
    let mut command = Command::new(program);
    command.arg(url.as_str()).current_dir("/").process_group(0);
    let _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

pub struct Callback {
    listener: TcpListener,
    address: Url,
    /// What the vendor must send back as `state`. Without it, the path must be one nobody can guess.
    state: Option<String>,
}

impl Callback {
    /// `host` is how the vendor wants loopback to be spelt.
    pub async fn listen(host: &str, path: &str, state: Option<String>) -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await;
        let listener = listener.context("cannot listen for the browser")?;
        let address =
            Url::parse(&format!("http://{host}:{}{path}", listener.local_addr()?.port()))?;
        Ok(Self { listener, address, state })
    }

    pub fn address(&self) -> &str {
        self.address.as_str()
    }

    /// Any page or program can reach the port, so only a request that belongs here ends the wait.
    pub async fn returned(&self) -> String {
        loop {
            if let Some(address) = self.hear().await {
                return address;
            }
        }
    }

    async fn hear(&self) -> Option<String> {
        let (mut socket, _) = self.listener.accept().await.ok()?;
        let head = tokio::time::timeout(PATIENCE, http::read_head(&mut socket)).await.ok()?.ok()?;
        let target = str::from_utf8(&head).ok()?.split(' ').nth(1)?;
        let address = String::from(self.address.join(target).ok()?);
        let belongs = self.parameters(&address).is_ok();
        let (status, text) = if belongs {
            ("200 OK", "You can close this page and go back to dsh.")
        } else {
            ("404 Not Found", "This is not the sign-in that dsh is waiting for.")
        };
        let page = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n\
            cache-control: no-store\r\nconnection: close\r\n\r\n{text}",
            text.len()
        );
        let _ = socket.write_all(page.as_bytes()).await;
        belongs.then_some(address)
    }

    /// The query of an address as people paste it, if it belongs to this sign-in.
    pub fn parameters(&self, pasted: &str) -> anyhow::Result<HashMap<String, String>> {
        let joined: String = pasted.split_whitespace().collect();
        let bare = joined.trim_matches(['"', '\'', '<', '>', '\u{feff}']);
        // Some browsers hide the scheme.
        let url = Url::parse(&format!("http://{}", bare.trim_start_matches("http://"))).ok();
        let url = url.filter(|url| url.path() == self.address.path()).with_context(|| {
            format!("that is not the address; the browser ends at one that starts {}", self.address)
        })?;
        let parameters: HashMap<_, _> = url.query_pairs().into_owned().collect();
        let has_answer = parameters.contains_key("code") || parameters.contains_key("error");
        let has_state = self.state.is_none() || parameters.get("state") == self.state.as_ref();
        ensure!(
            has_answer && has_state,
            "that address is cut short, or is from an earlier try; paste the whole of the newest"
        );
        Ok(parameters)
    }
}

/// The one-time code among a callback's parameters, or why the vendor gave none.
pub fn code_in(parameters: &HashMap<String, String>) -> anyhow::Result<&str> {
    if let Some(error) = parameters.get("error") {
        let reason = parameters.get("error_description").unwrap_or(error);
        bail!("the sign-in was refused: {}", shortened(&one_line(reason), 300));
    }
    Ok(parameters.get("code").context("the address has no code")?)
}
