//! Tells the model of the errors that its edits bring in. No edit waits for them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use gen_lsp_types::{Diagnostic, FileChangeType};
use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{mpsc, watch};

use super::client::Client;
use super::document::MOST_BYTES;
use super::{Failed, Servers};
use crate::core::agent::{Agent, PerAgent, PreStep, TurnStopping};
use crate::kernel::{Context, Next, Plugin};
use crate::log::Message;
use crate::seams::fs::Saved;
use crate::support::text::{printable, shortened};
use crate::support::words::counted;

const MOST_TOLD: usize = 20;
const NAMES_BYTES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How long the end of a turn waits for a server's word on each edit that is left, in milliseconds.
    wait_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { wait_ms: 3000 }
    }
}

pub(super) struct Diagnostics {
    servers: Arc<Servers>,
    config: Config,
    each: PerAgent<DiagnosticsWatch>,
}

struct DiagnosticsWatch {
    edits: mpsc::UnboundedSender<(String, Bytes, Bytes)>,
    findings: Arc<Findings>,
}

#[derive(Default)]
struct Findings {
    /// How many edits the server has yet to speak on.
    outstanding: watch::Sender<usize>,
    files: Mutex<IndexMap<String, Edited>>,
}

struct Edited {
    client: Arc<Client>,
    /// The messages that are no news.
    known: Vec<String>,
    /// Its text, until the model has been told what the server makes of it.
    untold: Option<Bytes>,
    /// The server has seen no edit since it last looked at this file.
    is_current: bool,
}

impl Edited {
    /// `None` if the server has yet to speak of the file.
    fn errors(&self, path: &str) -> Option<Vec<Diagnostic>> {
        Some(self.client.shared.published.borrow().get(path)?.errors.clone())
    }

    fn new_among<'a>(&self, errors: &'a [Diagnostic]) -> Vec<&'a Diagnostic> {
        let mut old = self.known.clone();
        let is_new = |error: &&Diagnostic| {
            let words = words_of(error);
            old.iter().position(|it| *it == words).map(|at| old.swap_remove(at)).is_none()
        };
        errors.iter().filter(is_new).collect()
    }

    /// A server follows only the files that are open, and a later edit may have mended this one.
    fn needs_second_look(&self, path: &str) -> bool {
        let is_closed = !self.client.shared.shown.lock().contains(path);
        let has_news = || self.errors(path).is_some_and(|all| !self.new_among(&all).is_empty());
        !self.is_current && self.untold.is_some() && is_closed && has_news()
    }
}

impl Plugin for Diagnostics {
    const NAME: &str = "lsp-diagnostics";
    const ABOUT: &str = "Tells the model what a language server makes of its edits";
    type Inject = Arc<Servers>;
    type Config = Config;

    async fn apply(ctx: &Context, servers: Arc<Servers>, config: Config) -> anyhow::Result<()> {
        let this = Arc::new(Self { servers, config, each: PerAgent::new(ctx) });
        ctx.intercept(this.clone(), Self::saved);
        ctx.intercept(
            this.clone(),
            |this: Arc<Self>, mut event: PreStep, next: Next<PreStep>| async move {
                event.messages.extend(this.news(&event.step.agent));
                next.run(event).await
            },
        );
        ctx.on_serial(this, Self::stopping);
        Ok(())
    }
}

impl Diagnostics {
    async fn saved(self: Arc<Self>, saved: Saved, next: Next<Saved>) -> Vec<String> {
        let Saved { agent, path, before, after, .. } = &saved;
        let fits =
            before.len().max(after.len()) <= MOST_BYTES && Path::new(path).starts_with(agent.cwd());
        if fits && !self.servers.candidates(Path::new(path)).is_empty() {
            let watch = self.each.get_or_insert_with(agent, |ctx| {
                let ((edits, queue), findings) =
                    (mpsc::unbounded_channel(), Arc::<Findings>::default());
                ctx.spawn(findings.clone().follow(self.servers.clone(), agent.clone(), queue));
                DiagnosticsWatch { edits, findings }
            });
            watch.findings.outstanding.send_modify(|count| *count += 1);
            drop(watch.edits.send((path.clone(), before.clone(), after.clone())));
        }
        next.run(saved).await
    }

    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let step = &stopping.0;
        let mut outstanding =
            self.each.get(step.agent.session().id())?.findings.outstanding.subscribe();
        let patience = Duration::from_millis(self.config.wait_ms);
        // A server takes the edits one by one, so the wait goes on for as long as it gets on.
        while *outstanding.borrow_and_update() > 0 {
            let waiting = tokio::time::timeout(patience, outstanding.changed());
            step.cancel.run_until_cancelled(waiting).await?.ok()?.ok()?;
        }
        self.news(&step.agent)
    }

    fn news(&self, agent: &Agent) -> Option<Message> {
        let findings = self.each.get(agent.session().id())?.findings.clone();
        // What a server said of an earlier edit may have been mended by a later one.
        if *findings.outstanding.borrow() > 0 {
            return None;
        }
        let mut found = Vec::new();
        for (path, edited) in findings.files.lock().iter_mut() {
            let Some(errors) = edited.errors(path) else { continue };
            let name = Path::new(path).strip_prefix(agent.cwd()).unwrap_or(path.as_ref());
            for error in edited.new_among(&errors) {
                let line = error.range.start.line.saturating_add(1);
                found.push((name.display().to_string(), format!("{line}: {}", words_of(error))));
            }
            edited.known = errors.iter().map(words_of).collect();
            edited.untold = None;
        }
        (!found.is_empty()).then(|| Message::context(Self::NAME, report(&found)))
    }
}

/// `found` has each error's file and words. Beyond the first few, only the files are named.
fn report(found: &[(String, String)]) -> String {
    let (told, rest) = found.split_at(found.len().min(MOST_TOLD));
    let mut text = "A language server finds new errors after your edits:".to_owned();
    for (file, words) in told {
        text += &format!("\n{file}:{words}");
    }
    if !rest.is_empty() {
        let mut files = Vec::from_iter(rest.iter().map(|(file, _)| file.as_str()));
        files.dedup();
        let count = counted(rest.len(), ["more error", "more errors"]);
        text += &format!("\n[and {count}, in {}]", shortened(&files.join(", "), NAMES_BYTES));
    }
    text
}

impl Findings {
    async fn follow(
        self: Arc<Self>,
        servers: Arc<Servers>,
        agent: Arc<Agent>,
        mut edits: mpsc::UnboundedReceiver<(String, Bytes, Bytes)>,
    ) {
        while let Some((path, before, after)) = edits.recv().await {
            if let Ok(client) = servers.client_for(&agent, Path::new(&path), Failed::LeaveIt).await
            {
                self.examine(client, path, &before, after).await;
            }
            while edits.is_empty()
                && let Some((client, path, text)) = self.take_second_look()
            {
                client.errors_in(&path, &text).await;
                // Whoever waits sees that the server is getting on.
                self.outstanding.send_modify(|_| {});
            }
            self.outstanding.send_modify(|count| *count -= 1);
        }
    }

    /// The first time, the server sees the file as it was, so that old errors can be told apart.
    async fn examine(&self, client: Arc<Client>, path: String, before: &[u8], after: Bytes) {
        if !self.files.lock().get(&path).is_some_and(|it| Arc::ptr_eq(&it.client, &client)) {
            let mut known = Vec::new();
            if before.is_empty() {
                client.announce([&PathBuf::from(&path)], FileChangeType::Created);
            } else {
                let Some(old) = client.errors_in(&path, before).await else { return };
                known.extend(old.iter().map(words_of));
            }
            let edited = Edited { client: client.clone(), known, untold: None, is_current: true };
            self.files.lock().insert(path.clone(), edited);
        }
        for (other, edited) in self.files.lock().iter_mut() {
            edited.is_current = *other == path;
            if edited.is_current {
                edited.untold = Some(after.clone());
            }
        }
        client.errors_in(&path, &after).await;
    }

    /// The next file to open again, with its text.
    fn take_second_look(&self) -> Option<(Arc<Client>, String, Bytes)> {
        let mut files = self.files.lock();
        let (path, edited) = files.iter_mut().find(|(path, it)| it.needs_second_look(path))?;
        edited.is_current = true;
        Some((edited.client.clone(), path.clone(), edited.untold.clone()?))
    }
}

fn words_of(error: &Diagnostic) -> String {
    let text = match &error.message {
        gen_lsp_types::Message::String(text) => text,
        gen_lsp_types::Message::MarkupContent(markup) => &markup.value,
    };
    shortened(&printable(text.lines().next().unwrap_or_default()), 300)
}
