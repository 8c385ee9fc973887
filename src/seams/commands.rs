//! The commands that a plugin offers the user, whatever the app.
//!
//! All are seen by scope, so those of a mode come and go with it. The model sees none of them.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::core::agent::{Agent, Queue};
use crate::kernel::{Context, Event, Registry, Serial, Service};
use crate::log::{Message, Source};

const EXPANSION_START: &str = "The user's /";

#[derive(Default)]
pub struct Commands(Registry<Arc<PluginCommand>>);

impl Service for Commands {
    const NAME: &str = "commands";
}

impl Commands {
    pub fn add(&self, ctx: &Context, command: PluginCommand) -> anyhow::Result<()> {
        let name = command.name.clone();
        anyhow::ensure!(
            !name.is_empty() && name.chars().all(in_command_name),
            "`{name}` cannot be a command's name; use letters, digits, `-`, `_` and `:`"
        );
        Ok(self.0.add(ctx, &name, Arc::new(command))?)
    }

    pub fn all(&self, from: &Context) -> impl Iterator<Item = Arc<PluginCommand>> + use<> {
        self.0.all(from).into_values()
    }
}

/// For an app with no commands of its own: runs the one that the message names, or else sends it.
pub async fn submit(agent: &Arc<Agent>, message: Message) -> anyhow::Result<Option<String>> {
    let text = message.text();
    let (word, input) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
    let find = |name: &str| agent.ctx().get::<Commands>()?.0.get(agent.ctx(), name);
    let name = word.strip_prefix('/');
    if let Some(name) = name
        && find(name).is_none()
    {
        // A listener may add the command, so it is looked up again below.
        agent.ctx().serial(UnknownCommand { agent: agent.clone(), name: name.to_owned() }).await;
    }
    let Some(command) = name.and_then(find) else {
        agent.send(Queue::NextTurn, message);
        return Ok(None);
    };
    let invocation =
        Invocation { agent: agent.clone(), input: input.trim().to_owned(), user: Arc::new(NoUser) };
    command.handler.run(invocation).await
}

/// A message names a command that is not there. A listener that answers has added some meanwhile.
#[derive(Serialize)]
pub struct UnknownCommand {
    pub agent: Arc<Agent>,
    pub name: String,
}

impl Event for UnknownCommand {
    const NAME: &str = "commands/sought";
}

impl Serial for UnknownCommand {
    type Answer = ();
}

pub fn in_command_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_:".contains(c)
}

/// The app's own commands keep their names and keys.
pub struct PluginCommand {
    /// Without the slash. A keymap calls it `command.NAME`.
    pub name: String,
    pub about: String,
    /// What may follow the name: `[message]`.
    pub hint: String,
    /// Spelled as in a keymap: `ctrl+x g`.
    pub keys: Vec<String>,
    pub handler: Arc<dyn Handler>,
}

impl PluginCommand {
    pub fn new(name: &str, about: &str, hint: &str, handler: Arc<dyn Handler>) -> Self {
        Self {
            name: name.to_owned(),
            about: about.to_owned(),
            hint: hint.to_owned(),
            keys: Vec::new(),
            handler,
        }
    }
}

#[async_trait]
pub trait Handler: Send + Sync {
    /// The text, or the error, is shown to the user. It runs on a task of its own, which is dropped
    /// if the user gives up. To start a turn, send the agent a message.
    async fn run(&self, invocation: Invocation) -> anyhow::Result<Option<String>>;
}

pub struct Invocation {
    pub agent: Arc<Agent>,
    /// What followed the name.
    pub input: String,
    pub user: Arc<dyn User>,
}

impl Invocation {
    /// Sends the command as the user's message, after what `plugin` says that it stands for.
    pub fn expand(&self, plugin: &str, name: &str, meaning: &str) {
        let queue = if self.agent.is_idle() { Queue::NextTurn } else { Queue::NextStep };
        let text = format!(
            "{EXPANSION_START}{name} stands for this:\n<command name={name:?}>\n{meaning}\n</command>"
        );
        self.agent.send(Queue::NextStep, Message::context(plugin, text));
        self.agent.send(queue, Message::user(format!("/{name} {}", self.input).trim_end()));
    }
}

/// Whether [`Invocation::expand`] wrote the message. It is then part of what the user asked for.
pub fn is_expansion(message: &Message) -> bool {
    matches!(message.source, Source::Plugin { .. }) && message.text().starts_with(EXPANSION_START)
}

struct NoUser;

#[async_trait]
impl User for NoUser {
    async fn choose(&self, _: Choice) -> Option<usize> {
        None
    }
}

/// Whoever gave the command.
#[async_trait]
pub trait User: Send + Sync {
    /// The position of the chosen option, or `None` if they declined to choose.
    async fn choose(&self, choice: Choice) -> Option<usize>;
}

#[derive(Deserialize)]
pub struct Choice {
    pub title: String,
    #[serde(default)]
    pub text: String,
    pub options: Vec<String>,
}
