//! The browser's part of a sign-in: where it is sent, and the address that it comes back to.

use std::collections::HashMap;
use std::process::Stdio;

use anyhow::{Context as _, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::seams::launch::Launch;
use crate::support::browser_return;
use crate::support::text::{one_line, shortened};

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

    pub async fn returned(&self) -> String {
        let belongs = |address: &Url| self.parameters(address.as_str()).is_ok();
        browser_return::heard(&self.listener, &self.address, &belongs).await.into()
    }

    /// The query of an address as people paste it, if it belongs to this sign-in.
    pub fn parameters(&self, pasted: &str) -> anyhow::Result<HashMap<String, String>> {
        let url = Url::parse(&browser_return::pasted(pasted)).ok();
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
