//! Reaches a machine through a program that runs a command there: `ssh`, `docker exec` and so on.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::time::timeout;

use super::link::{Link, MAX_COMPLAINT, Transport};
use crate::support::child::Tail;

const EXIT_LIMIT: Duration = Duration::from_secs(2);

/// The first value of an option wins, so these come after the user's own.
const SSH_OPTIONS: [&str; 5] = [
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oConnectTimeout=20",
    "-oServerAliveInterval=15",
    "-oServerAliveCountMax=3",
];

/// Only plain words are added to it, so it does not matter whether the program joins and splits its
/// arguments, as `ssh` does, nor what the login shell is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefix {
    /// The program and its arguments.
    start: Vec<String>,
    /// Set if the program is `ssh`. It comes after the options.
    ssh_host: Option<String>,
    /// The program may ask the user for a password, or whether to trust the machine.
    may_ask: bool,
}

/// The keys of the settings that each name a way to a machine.
#[derive(Default)]
pub struct PrefixKeys {
    pub ssh: Option<String>,
    pub docker: Option<String>,
    pub kubectl: Option<String>,
    pub prefix: Option<Vec<String>>,
    pub args: Vec<Argument>,
}

/// YAML takes the port in `[-p, 2222]` for a number.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "each argument must be a word; put it in quotes")]
pub enum Argument {
    Word(String),
    Number(u64),
}

impl PrefixKeys {
    /// One for each key that is set, with the name that it gives the machine.
    pub fn named_prefixes(self) -> Result<Vec<(String, Prefix)>, String> {
        let args = Vec::from_iter(self.args.into_iter().map(|it| match it {
            Argument::Word(word) => word,
            Argument::Number(number) => number.to_string(),
        }));
        let around = |before: &[&str], after: &[&str]| {
            let args = args.iter().map(String::as_str);
            let start = before.iter().copied().chain(args).chain(after.iter().copied());
            Prefix { start: start.map(str::to_owned).collect(), ssh_host: None, may_ask: false }
        };
        let mut found = Vec::new();
        if let Some(host) = self.ssh.as_deref().map(str::trim) {
            found.push((host, Prefix { ssh_host: Some(host.to_owned()), ..around(&["ssh"], &[]) }));
        }
        if let Some(container) = self.docker.as_deref().map(str::trim) {
            found.push((container, around(&["docker", "exec", "-i"], &["--", container])));
        }
        if let Some(pod) = self.kubectl.as_deref().map(str::trim) {
            found.push((pod, around(&["kubectl", "exec", "-i"], &[pod, "--"])));
        }
        if let Some(words) = &self.prefix {
            let words = Vec::from_iter(words.iter().map(String::as_str));
            found.push((words.first().copied().unwrap_or_default(), around(&words, &[])));
        }
        let checked = |(name, prefix): (&str, Prefix)| {
            if name.is_empty() || name.starts_with('-') || name.contains(char::is_whitespace) {
                return Err(format!(
                    "`{name}` is not a name; give one word, and the rest in `args`"
                ));
            }
            Ok((name.to_owned(), prefix))
        };
        found.into_iter().map(checked).collect()
    }
}

impl Prefix {
    pub fn is_ssh(&self) -> bool {
        self.ssh_host.is_some()
    }

    /// A worker runs the model's commands and nothing of the user's, so it gets no agent.
    pub fn for_worker(self) -> Self {
        self.with_ssh_option("-oForwardAgent=no")
    }

    /// For as long as nothing else has the terminal.
    pub fn asking(self) -> Self {
        Self { may_ask: true, ..self }
    }

    /// The last of `-t` and `-T` wins, so [`Self::words`] leaves this one alone.
    pub fn with_terminal(self) -> Self {
        self.with_ssh_option("-t")
    }

    fn with_ssh_option(mut self, option: &str) -> Self {
        if self.is_ssh() {
            self.start.push(option.to_owned());
        }
        self
    }

    /// The program and all of its arguments.
    pub fn words(&self) -> Vec<&str> {
        let mut words = Vec::from_iter(self.start.iter().map(String::as_str));
        if let Some(host) = &self.ssh_host {
            if words.last() != Some(&"-t") {
                words.push("-T");
            }
            if !self.may_ask {
                words.push("-oBatchMode=yes");
            }
            words.extend(SSH_OPTIONS);
            words.extend(["--", host]);
        }
        words
    }

    /// What is added to its arguments is run on that machine.
    pub fn command(&self) -> std::process::Command {
        let mut words = self.words().into_iter();
        let mut command = std::process::Command::new(words.next().unwrap_or_default());
        command.args(words);
        command
    }
}

#[async_trait]
impl Transport for Prefix {
    async fn open(&self) -> io::Result<Link> {
        let (ours, theirs) = UnixStream::pair()?;
        let theirs = theirs.into_std()?;
        theirs.set_nonblocking(false)?;
        let theirs = OwnedFd::from(theirs);
        let mut command = Command::from(self.command());
        command.arg("sh").kill_on_drop(true);
        // In a group of its own it is spared the user's ctrl+c, but cannot read the terminal.
        if !self.may_ask {
            command.process_group(0);
        }
        command.stdin(theirs.try_clone()?).stdout(theirs).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| {
            let program = command.as_std().get_program().display();
            io::Error::other(format!("cannot run `{program}` here: {error}"))
        })?;
        let complaint = child.stderr.take().map(|stderr| Tail::of(stderr, MAX_COMPLAINT));
        let ended = Box::pin(async move {
            // If it is stuck, dropping it kills it.
            let status = timeout(EXIT_LIMIT, child.wait()).await;
            let Some(mut complaint) = complaint else { return Vec::new() };
            match (complaint.text().await, status) {
                (said, Ok(Ok(status))) if said.is_empty() && !status.success() => {
                    format!("the connection closed ({status})").into_bytes()
                }
                (said, _) => said.into_bytes(),
            }
        });
        Ok(Link { stream: BufReader::new(ours), ended })
    }
}
