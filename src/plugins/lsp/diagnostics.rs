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
use tokio::time::{Instant, timeout_at};

use super::client::Client;
use super::document::{MOST_BYTES, MOST_OPEN};
use super::{Failed, Servers};
use crate::core::agent::{Agent, PerAgent, PreStep, TurnStopping};
use crate::kernel::{Context, Next, Plugin};
use crate::log::Message;
use crate::seams::fs::Saved;
use crate::support::task;
use crate::support::text::{printable, shortened};
use crate::support::words::counted;

const MOST_TOLD: usize = 20;
const NAMES_BYTES: usize = 2000;
/// All of them must stay open until the server has spoken of them.
const MOST_AT_ONCE: usize = MOST_OPEN / 2;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The end of a turn waits for a server until it has been silent for this many milliseconds.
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
    edits: mpsc::UnboundedSender<Edit>,
    findings: Arc<Findings>,
}

struct Edit {
    path: String,
    before: Bytes,
    after: Bytes,
}

struct Progress {
    /// How many edits the server has yet to speak on.
    outstanding: usize,
    /// When an edit was last made or spoken on.
    at: Instant,
}

impl Default for Progress {
    fn default() -> Self {
        Self { outstanding: 0, at: Instant::now() }
    }
}

#[derive(Default)]
struct Findings {
    progress: watch::Sender<Progress>,
    files: Mutex<IndexMap<String, Edited>>,
}

/// The errors that a file had before it was edited.
enum Baseline {
    /// They are known from an earlier edit.
    Kept,
    Found(Vec<String>),
    Unanswered,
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
            watch.findings.note_progress(|outstanding| outstanding + 1);
            let edit = Edit { path: path.clone(), before: before.clone(), after: after.clone() };
            drop(watch.edits.send(edit));
        }
        next.run(saved).await
    }

    async fn stopping(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let step = &stopping.0;
        let findings = self.each.get(step.agent.session().id())?.findings.clone();
        let patience = Duration::from_millis(self.config.wait_ms);
        step.cancel.run_until_cancelled(findings.wait(patience)).await?;
        self.news(&step.agent)
    }

    fn news(&self, agent: &Agent) -> Option<Message> {
        let findings = self.each.get(agent.session().id())?.findings.clone();
        // What a server said of an earlier edit may have been mended by a later one.
        if findings.progress.borrow().outstanding > 0 {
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
    fn note_progress(&self, recount: impl FnOnce(usize) -> usize) {
        self.progress.send_modify(|it| {
            *it = Progress { outstanding: recount(it.outstanding), at: Instant::now() };
        });
    }

    /// Waits for as long as the server gets on. The time that it had while the model was answering
    /// counts, so a server that is stuck does not hold up an answer that the user has already read.
    async fn wait(&self, patience: Duration) {
        let mut progress = self.progress.subscribe();
        loop {
            let Progress { outstanding, at } = *progress.borrow_and_update();
            if outstanding == 0 || timeout_at(at + patience, progress.changed()).await.is_err() {
                return;
            }
        }
    }

    /// Servers pause before each check, pylsp for half a second. So all the edits that are waiting
    /// go to the server together, and each file only in its latest state.
    async fn follow(
        self: Arc<Self>,
        servers: Arc<Servers>,
        agent: Arc<Agent>,
        mut edits: mpsc::UnboundedReceiver<Edit>,
    ) {
        while let Some(first) = edits.recv().await {
            let mut batch: Vec<(Arc<Client>, Edit)> = Vec::new();
            let mut taken = 0;
            let mut next = Some(first);
            while let Some(edit) = next {
                taken += 1;
                let path = Path::new(&edit.path);
                if let Some((_, earlier)) = batch.iter_mut().find(|(_, it)| it.path == edit.path) {
                    earlier.after = edit.after;
                } else if let Ok(client) = servers.client_for(&agent, path, Failed::LeaveIt).await {
                    batch.push((client, edit));
                }
                next = if batch.len() < MOST_AT_ONCE { edits.try_recv().ok() } else { None };
            }
            self.examine(batch).await;
            while edits.is_empty()
                && let Some((client, path, text)) = self.take_second_look()
            {
                self.check(&client, &path, &text).await;
            }
            self.note_progress(|outstanding| outstanding - taken);
        }
    }

    /// Every old text is checked before any new one is shown, since one edit may break another file.
    async fn examine(&self, batch: Vec<(Arc<Client>, Edit)>) {
        let baselines =
            task::join_all(batch.iter().map(|(client, edit)| self.baseline(client, edit)));
        let baselines = baselines.await;
        let mut checks = Vec::new();
        for ((client, edit), baseline) in batch.iter().zip(baselines) {
            let mut files = self.files.lock();
            match baseline {
                Baseline::Kept => {}
                Baseline::Unanswered => continue,
                Baseline::Found(known) => {
                    let client = client.clone();
                    let edited = Edited { client, known, untold: None, is_current: true };
                    files.insert(edit.path.clone(), edited);
                }
            }
            for (path, edited) in files.iter_mut() {
                edited.is_current = *path == edit.path;
                if edited.is_current {
                    edited.untold = Some(edit.after.clone());
                }
            }
            checks.push(self.check(client, &edit.path, &edit.after));
        }
        task::join_all(checks).await;
    }

    /// The first time, the server sees the file as it was, so that old errors can be told apart.
    async fn baseline(&self, client: &Arc<Client>, edit: &Edit) -> Baseline {
        if self.files.lock().get(&edit.path).is_some_and(|it| Arc::ptr_eq(&it.client, client)) {
            return Baseline::Kept;
        }
        if edit.before.is_empty() {
            client.announce([&PathBuf::from(&edit.path)], FileChangeType::Created);
            return Baseline::Found(Vec::new());
        }
        match self.check(client, &edit.path, &edit.before).await {
            Some(old) => Baseline::Found(old.iter().map(words_of).collect()),
            None => Baseline::Unanswered,
        }
    }

    async fn check(&self, client: &Client, path: &str, text: &[u8]) -> Option<Vec<Diagnostic>> {
        let errors = client.errors_in(path, text).await?;
        self.note_progress(|outstanding| outstanding);
        Some(errors)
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

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_time_that_a_silent_server_has_had_counts_against_the_wait() {
        let findings = Findings::default();
        let patience = Duration::from_millis(5);
        findings.note_progress(|_| 1);
        assert!(findings.wait(Duration::from_hours(1)).now_or_never().is_none());
        tokio::time::sleep(patience * 2).await;
        assert!(findings.wait(patience).now_or_never().is_some());
    }
}
