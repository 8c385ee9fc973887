//! `dsh login`

use std::io::{self, IsTerminal, Write};

use anyhow::{bail, ensure};
use async_trait::async_trait;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::{Command, Invocation};
use crate::core::llm::{DefaultModel, KeyStatus, Llm};
use crate::seams::credentials::{Credentials, Secret, key_name_for};
use crate::seams::launch::Exit;
use crate::seams::settings::{SettingChange, Settings};
use crate::support::file::without_bom;
use crate::support::text::printable;

const MOST_BYTES: u64 = 64 << 10;

/// Store a provider's API key, typed unseen or piped in
#[derive(clap::Args)]
pub struct Login {
    /// As `dsh models --providers` lists it; without one, the default
    provider: Option<String>,
}

#[async_trait]
impl Command for Login {
    const WORD: &str = "login";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let default = with.need::<dyn DefaultModel>()?.choice().provider;
        let id = self.provider.unwrap_or_else(|| default.clone());
        let route = with.need::<Llm>()?.adapter(&with.ctx, &id)?;
        let (name, is_new) = match route.setup().await.key {
            KeyStatus { name: Some(name), .. } => (name, false),
            KeyStatus { source: Some(source), .. } => {
                bail!("{id} takes its key from {source}; to store one, give the route `apiKeyEnv`")
            }
            KeyStatus { needed: true, .. } => {
                bail!("set {id}'s `apiKeyEnv` to a name, such as MY_KEY")
            }
            _ => (key_name_for(&id), true),
        };
        let key = read_key(&format!("Key for {id} (not shown): ")).await?;
        with.need::<dyn Credentials>()?.store(&name, key).await?;
        if is_new {
            let change =
                SettingChange::set(&["llm-pi-ai", "providers", &id, "apiKeyEnv"], name.clone());
            with.need::<dyn Settings>()?.save(vec![change]).await?;
        }
        let model = route.models().into_iter().next().map_or("MODEL".to_owned(), |it| it.id);
        let flag = if id == default { String::new() } else { format!(" --model {id}/{model}") };
        let file = with.launch.abbreviate(&with.launch.home.join(".credentials.yaml"));
        let told = format!("Saved as {name} in {file}.\nTo try it: dsh doctor{flag}\n");
        with.print(printable(&told).as_bytes()).await?;
        Ok(Exit::Success)
    }
}

async fn read_key(prompt: &str) -> anyhow::Result<Secret> {
    let (mut input, mut bytes) = (BufReader::new(tokio::io::stdin()).take(MOST_BYTES), Vec::new());
    if io::stdin().is_terminal() {
        let _unseen = Unseen::begin()?;
        write!(io::stderr(), "{}", printable(prompt))?;
        input.read_until(b'\n', &mut bytes).await?;
    } else {
        input.read_to_end(&mut bytes).await?;
    }
    let key = Secret::new(without_bom(&String::from_utf8_lossy(&bytes)));
    ensure!(!key.expose().is_empty(), "no key was given, so nothing was saved");
    ensure!(
        key.expose().bytes().all(|byte| byte.is_ascii_graphic()),
        "that is not one word of ASCII, as a key is, so nothing was saved; give the key alone"
    );
    Ok(key)
}

/// Turns echo off until it is dropped, which a signal does too.
struct Unseen(Termios);

impl Unseen {
    fn begin() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut quiet = before.clone();
        quiet.local_modes.remove(LocalModes::ECHO);
        tcsetattr(io::stdin(), OptionalActions::Now, &quiet)?;
        Ok(Self(before))
    }
}

impl Drop for Unseen {
    fn drop(&mut self) {
        // Flushed, so that the rest of a paste does not reach the shell.
        let _ = tcsetattr(io::stdin(), OptionalActions::Flush, &self.0);
        let _ = writeln!(io::stderr());
    }
}
