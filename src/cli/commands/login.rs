//! `dsh login`

use std::io::{self, IsTerminal, Write};

use anyhow::{bail, ensure};
use async_trait::async_trait;
use futures::StreamExt;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::{Command, Invocation};
use crate::core::llm::{Account, DefaultModel, KeyStatus, Llm, SignInAttempt};
use crate::seams::credentials::{Credentials, Secret, key_name_for};
use crate::seams::launch::Exit;
use crate::seams::settings::{SettingChange, Settings};
use crate::support::file::without_bom;
use crate::support::lines;
use crate::support::text::printable;

const MOST_BYTES: u64 = 64 << 10;

/// Sign in to ChatGPT or OpenRouter, or store a provider's API key, typed unseen or piped in
#[derive(clap::Args)]
pub struct Login {
    /// As `dsh models --providers` lists it; without one, the default
    provider: Option<String>,
    /// Sign in to another ChatGPT account or workspace than last time
    #[arg(long)]
    another_account: bool,
}

#[async_trait]
impl Command for Login {
    const WORD: &str = "login";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let default = with.need::<dyn DefaultModel>()?.choice().provider;
        let id = self.provider.unwrap_or_else(|| default.clone());
        let llm = with.need::<Llm>()?;
        let key = llm.adapter(&with.ctx, &id)?.setup().await.key;
        // What is piped in is a key, if the provider takes one.
        let wants_browser = key.signs_in || io::stdin().is_terminal();
        let told = match llm.sign_ins.get(&with.ctx, &id).filter(|_| wants_browser) {
            Some(vendor) => {
                let account = if self.another_account { Account::Another } else { Account::Saved };
                let attempt = vendor.begin(account).await?;
                match wait_for_browser(&*attempt, &key).await? {
                    Answer::Address(address) => attempt.finish(&address).await?,
                    Answer::Key(typed) => KeyPlace::of(&id, key)?.store(with, typed).await?,
                }
            }
            None => {
                let place = KeyPlace::of(&id, key)?;
                place.store(with, read_key(&format!("Key for {id} (not shown): ")).await?).await?
            }
        };
        let listed = llm.adapter(&with.ctx, &id)?.models().into_iter().next();
        let model = listed.map_or("MODEL".to_owned(), |it| it.id);
        let flag = if id == default { String::new() } else { format!(" --model {id}/{model}") };
        with.print(printable(&format!("{told}\nTo try it: dsh doctor{flag}\n")).as_bytes()).await?;
        Ok(Exit::Success)
    }
}

/// Where a route's key is stored.
struct KeyPlace<'a> {
    route: &'a str,
    name: String,
    /// The route's settings do not have this name yet.
    is_new: bool,
}

impl<'a> KeyPlace<'a> {
    fn of(route: &'a str, key: KeyStatus) -> anyhow::Result<Self> {
        match key {
            KeyStatus { name: Some(name), .. } => Ok(Self { route, name, is_new: false }),
            KeyStatus { signs_in: true, .. } => bail!("{route} takes no key: `dsh login chatgpt`"),
            KeyStatus { source: Some(source), .. } => {
                bail!(
                    "{route} takes its key from {source}; to store one, give the route `apiKeyEnv`"
                )
            }
            KeyStatus { needed: true, .. } => {
                bail!("set {route}'s `apiKeyEnv` to a name, such as MY_KEY")
            }
            _ => Ok(Self { route, name: key_name_for(route), is_new: true }),
        }
    }

    /// Returns what to tell the user.
    async fn store(self, with: &Invocation, key: Secret) -> anyhow::Result<String> {
        with.need::<dyn Credentials>()?.store(&self.name, key).await?;
        if self.is_new {
            let path = ["llm-pi-ai", "providers", self.route, "apiKeyEnv"];
            let change = SettingChange::set(&path, self.name.clone());
            with.need::<dyn Settings>()?.save(vec![change]).await?;
        }
        let file = with.launch.abbreviate(&with.launch.home.join(".credentials.yaml"));
        Ok(format!("Saved as {} in {file}.", self.name))
    }
}

enum Answer {
    Address(String),
    Key(Secret),
}

/// Waits until the browser comes back, or the user pastes where it ended.
async fn wait_for_browser(attempt: &dyn SignInAttempt, key: &KeyStatus) -> anyhow::Result<Answer> {
    let _unseen = io::stdin().is_terminal().then(Unseen::begin).transpose()?;
    let or_key = if key.signs_in { "" } else { "\nAn API key will do as well." };
    writeln!(
        io::stderr(),
        "Open this in a browser, on any machine:\n\n{}\n\n\
        If it ends at a page that does not load, paste that page's address here.{or_key}\n\
        Waiting. What you paste is not shown.",
        printable(attempt.url())
    )?;
    let mut pasted = Box::pin(lines::read(tokio::io::stdin()));
    loop {
        let line = tokio::select! {
            address = attempt.returned() => return Ok(Answer::Address(address)),
            Some(line) = pasted.next() => line?,
        };
        match attempt.check(&line) {
            Ok(()) => return Ok(Answer::Address(line)),
            Err(_) if !key.signs_in && line.starts_with("sk-") => {
                return key_in(&line).map(Answer::Key);
            }
            Err(problem) => writeln!(io::stderr(), "Still waiting: {problem}")?,
        }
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
    key_in(&String::from_utf8_lossy(&bytes))
}

fn key_in(text: &str) -> anyhow::Result<Secret> {
    let key = Secret::new(without_bom(text));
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
