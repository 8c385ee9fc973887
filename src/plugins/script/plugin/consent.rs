//! Asks the user for what a plugin that declares nothing is about to use, and remembers a yes.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use reqwest::Url;

use super::agents;
use super::bridge::PluginBridge;
use super::call_frame::CallContext;
use crate::core::agent::Step;
use crate::plugins::script::grants::GrantRequest;
use crate::plugins::script::permits;
use crate::seams::scripts::{Manifest, Permissions, Script, Thrown};
use crate::seams::shell::Language;
use crate::support::task;
use crate::support::text::visible;

/// To run one of these is to run whatever it is given.
const RUNNERS: [&str; 12] = [
    "sh", "bash", "dash", "zsh", "fish", "pwsh", "env", "xargs", "nohup", "timeout", "nice", "sudo",
];

#[derive(Clone, Copy)]
pub enum Need<'a> {
    /// `entry` is the folder or file that would cover `path`.
    Path {
        path: &'a str,
        entry: &'a str,
        is_write: bool,
    },
    Host(&'a Url),
    /// A program and its arguments.
    Command(&'a [String]),
    /// A script for the shell, which may be more than plain words.
    Script(&'a str),
    /// What only the grant of any command allows, in words that follow "may not".
    AnyCommand(&'a str),
    Variable(&'a str),
}

impl Need<'_> {
    fn check(self, has: &Permissions) -> Result<(), Thrown> {
        match self {
            Self::Path { path, is_write, .. } => {
                let verb = if is_write { "write" } else { "read" };
                let is_granted = permits::beyond(&self.wanted(), has).is_empty();
                let refused = || permits::denial(&format!("{verb} {path}"), verb);
                is_granted.then_some(()).ok_or_else(refused)
            }
            Self::Host(url) => permits::connect(has, url),
            Self::Command(words) => permits::command(has, words, Language::Bash).map(drop),
            Self::Script(text) => permits::script(has, text, Language::Bash).map(drop),
            Self::AnyCommand(deed) => permits::any_command(has, deed),
            Self::Variable(name) if has.env.iter().any(|it| it == name) => Ok(()),
            Self::Variable(name) => Err(permits::unseen(name)),
        }
    }

    /// The one entry that the user is asked for.
    fn wanted(self) -> Permissions {
        let mut wanted = Permissions::default();
        match self {
            Self::Path { entry, is_write: true, .. } => wanted.write.push(entry.to_owned()),
            Self::Path { entry, .. } => wanted.read.push(entry.to_owned()),
            Self::Host(url) => wanted.hosts.extend(host_entry(url)),
            Self::Command(words) => wanted.commands.push(command_entry(words)),
            Self::Script(text) => {
                wanted.commands.push(command_entry(&permits::words(text).unwrap_or_default()));
            }
            Self::AnyCommand(_) => wanted.commands.push(permits::ANYTHING.to_owned()),
            Self::Variable(name) => wanted.env.push(name.to_owned()),
        }
        wanted
    }

    /// What brought the question up, where the entry is wider than that.
    fn occasion(self) -> Option<String> {
        match self {
            Self::Path { path, .. } => Some(path.to_owned()),
            Self::Command(words) => Some(shell_words::join(words)),
            Self::Script(text) | Self::AnyCommand(text) => Some(text.to_owned()),
            Self::Host(_) | Self::Variable(_) => None,
        }
    }
}

/// The ports of one machine can be quite different services. A host that is spelled as a pattern
/// would be taken for one.
fn host_entry(url: &Url) -> Option<String> {
    let host = url.host_str().filter(|host| !host.contains('*'))?;
    let is_by_port = url.port().is_some() || url.domain().is_none_or(|it| it == "localhost");
    match url.port_or_known_default() {
        Some(port) if is_by_port => Some(format!("{host}:{port}")),
        _ => Some(host.to_owned()),
    }
}

fn command_entry(words: &[String]) -> String {
    let is_plain = |program: &&String| {
        !RUNNERS.contains(&program.rsplit('/').next().unwrap_or_default()) && !program.contains('=')
    };
    match words.first().filter(is_plain) {
        Some(program) if permits::words(program).is_some_and(|it| it == words[..1]) => {
            program.clone()
        }
        Some(program) => format!("'{}'", program.replace('\'', r"'\''")),
        None => permits::ANYTHING.to_owned(),
    }
}

/// What follows "wants to".
fn in_words(wanted: &Permissions) -> String {
    let place = |entry: &String| match entry.as_str() {
        "." => "the files of the workspace".to_owned(),
        _ if entry.starts_with(['/', '~']) => entry.clone(),
        _ => format!("{entry} in the workspace"),
    };
    let program = |entry: &String| match entry.as_str() {
        permits::ANYTHING => "run any command".to_owned(),
        _ => format!("run {entry}, with any arguments"),
    };
    let mut deeds = Vec::from_iter(wanted.read.iter().map(|it| format!("read {}", place(it))));
    deeds.extend(wanted.write.iter().map(|it| format!("read and change {}", place(it))));
    deeds.extend(wanted.hosts.iter().map(|host| format!("connect to {host}")));
    deeds.extend(wanted.commands.iter().map(program));
    deeds.extend(wanted.env.iter().map(|name| format!("see the variable {name}")));
    on_one_line(&deeds.join(", and "))
}

fn on_one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

pub struct Consent {
    pub script: Script,
    held: Mutex<Held>,
    /// No question is put until `apply` is over, since start-up would wait for the answer.
    is_loading: AtomicBool,
    /// What the user has said no to. Its lock keeps the questions to one at a time.
    declined: tokio::sync::Mutex<Vec<Permissions>>,
}

struct Held {
    permissions: Permissions,
    stage: Stage,
}

enum Stage {
    /// It has what an earlier version was granted, and this is what it has been refused.
    Importing(Vec<Permissions>),
    Declared,
    AsksAtFirstUse,
}

impl Consent {
    pub fn new(script: Script, granted: Permissions) -> Self {
        let held = Mutex::new(Held { permissions: granted, stage: Stage::Importing(Vec::new()) });
        Self { script, held, is_loading: AtomicBool::new(true), declined: Default::default() }
    }

    pub fn is_importing(&self) -> bool {
        matches!(self.held.lock().stage, Stage::Importing(_))
    }

    pub fn asks_at_first_use(&self) -> bool {
        matches!(self.held.lock().stage, Stage::AsksAtFirstUse)
    }

    pub fn finish_loading(&self) {
        self.is_loading.store(false, Ordering::Relaxed);
    }
}

impl PluginBridge {
    pub fn permissions(&self) -> Permissions {
        self.consent.held.lock().permissions.clone()
    }

    /// From now on it may do more than compute. One that declares has exactly what it declared.
    pub fn begin(&self, manifest: Manifest) {
        let mut held = self.consent.held.lock();
        if !manifest.asks_at_first_use {
            *held = Held { permissions: manifest.permissions, stage: Stage::Declared };
            return;
        }
        let earlier = std::mem::replace(&mut held.stage, Stage::AsksAtFirstUse);
        drop(held);
        if let Stage::Importing(refused) = earlier {
            for wanted in refused {
                self.leave_for_later(wanted);
            }
        }
    }

    /// Returns once the plugin has what it needs, which may take a question to the user.
    pub async fn require(&self, call_context: &CallContext, need: Need<'_>) -> Result<(), Thrown> {
        let Err(denial) = need.check(&self.permissions()) else { return Ok(()) };
        let wanted = need.wanted();
        if wanted.is_empty() {
            return Err(denial);
        }
        match &mut self.consent.held.lock().stage {
            Stage::Declared => return Err(denial),
            Stage::Importing(refused) => {
                if !refused.contains(&wanted) {
                    refused.push(wanted.clone());
                }
                return Err(permits::refusal(self.advice(&wanted)));
            }
            Stage::AsksAtFirstUse => {}
        }
        let mut declined = self.consent.declined.lock().await;
        // An earlier question, `/grant` or another process may have settled it meanwhile.
        self.refresh_grants(Permissions::default()).await?;
        if need.check(&self.permissions()).is_ok() {
            return Ok(());
        }
        let answer = if declined.contains(&wanted) {
            Some(false)
        } else {
            self.ask(call_context, need, &wanted).await
        };
        match answer {
            Some(true) => return self.refresh_grants(wanted).await,
            _ if call_context.cancel.is_cancelled() => return Err(agents::interrupted()),
            Some(false) if !declined.contains(&wanted) => declined.push(wanted.clone()),
            _ => {}
        }
        let advice = self.advice(&wanted);
        self.leave_for_later(wanted);
        Err(permits::refusal(advice))
    }

    /// `None` if nobody can be asked.
    async fn ask(&self, call: &CallContext, need: Need<'_>, wanted: &Permissions) -> Option<bool> {
        if self.consent.is_loading.load(Ordering::Relaxed) {
            return None;
        }
        let agent = agents::current(self, call).ok()?;
        let step = Step { agent, at: call.at, cancel: call.cancel.clone() };
        let mut text = format!("It wants to {}.", in_words(wanted));
        if let Some(occasion) = need.occasion() {
            let occasion = &occasion[..occasion.floor_char_boundary(300)];
            text += &format!(" This time: {}", on_one_line(occasion));
        }
        let header = format!("Plugin {}", self.id);
        step.confirm(&header, text, ["Do not allow it", "Allow it from now on, in every project"])
            .await
    }

    /// Stores `more`, and takes up all that is stored.
    async fn refresh_grants(&self, more: Permissions) -> Result<(), Thrown> {
        let grants = self.engine.grants.clone();
        let script = self.consent.script.clone();
        let stored = task::spawn_blocking(move || {
            if !more.is_empty() {
                grants.add(&script, &more)?;
            }
            grants.of(&script)
        });
        let granted = stored.await??;
        self.consent.held.lock().permissions = granted;
        Ok(())
    }

    /// A plugin may swallow the error, so the user is told as well.
    fn leave_for_later(&self, wanted: Permissions) {
        self.warn(&self.advice(&wanted));
        let script = self.consent.script.clone();
        let request = GrantRequest { row: self.ctx.clone(), script, wanted, is_first_use: true };
        self.engine.grants.grant_request(request);
    }

    fn advice(&self, wanted: &Permissions) -> String {
        let command = self.engine.grants.command_for(&self.consent.script, wanted);
        let deed = in_words(wanted);
        format!("it may not {deed}; allow that with /grant or `{}`", on_one_line(&command))
    }
}
