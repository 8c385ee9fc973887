//! Tells the model of the errors that its edits bring in. No edit waits for them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use gen_lsp_types::Diagnostic;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{mpsc, watch};

use super::client::{Client, Published};
use super::document::MOST_BYTES;
use super::{Failed, Servers};
use crate::core::agent::{Agent, PerAgent, PreStep, TurnStopping};
use crate::kernel::{Context, Next, Plugin};
use crate::log::Message;
use crate::seams::fs::Saved;
use crate::support::text::{printable, shortened};

const MOST_TOLD: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How long the end of a turn waits for a server's word on the last edits, in milliseconds.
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
    files: Mutex<HashMap<String, Edited>>,
}

struct Edited {
    client: Arc<Client>,
    /// The messages that are no news.
    known: Vec<String>,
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
        let waiting = tokio::time::timeout(
            Duration::from_millis(self.config.wait_ms),
            outstanding.wait_for(|count| *count == 0),
        );
        step.cancel.run_until_cancelled(waiting).await.map(drop)?;
        self.news(&step.agent)
    }

    fn news(&self, agent: &Agent) -> Option<Message> {
        let findings = self.each.get(agent.session().id())?.findings.clone();
        // What a server said of an earlier edit may have been mended by a later one.
        if *findings.outstanding.borrow() > 0 {
            return None;
        }
        let mut lines = Vec::new();
        for (path, Edited { client, known }) in findings.files.lock().iter_mut() {
            let Some(Published { errors, .. }) =
                client.shared.published.borrow().get(path).cloned()
            else {
                continue;
            };
            let mut old = std::mem::replace(known, errors.iter().map(words_of).collect());
            let is_new = |error: &&Diagnostic| {
                old.iter()
                    .position(|it| *it == words_of(error))
                    .map(|at| old.swap_remove(at))
                    .is_none()
            };
            let name = Path::new(path).strip_prefix(agent.cwd()).unwrap_or(path.as_ref()).display();
            let line = |error: &Diagnostic| error.range.start.line.saturating_add(1);
            lines.extend(
                errors
                    .iter()
                    .filter(is_new)
                    .map(|error| format!("\n{name}:{}: {}", line(error), words_of(error))),
            );
        }
        lines.truncate(MOST_TOLD);
        (!lines.is_empty()).then(|| {
            Message::context(
                Self::NAME,
                format!("A language server finds new errors after your edits:{}", lines.concat()),
            )
        })
    }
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
                self.examine(client, path, &before, &after).await;
            }
            self.outstanding.send_modify(|count| *count -= 1);
        }
    }

    /// The first time, the server sees the file as it was, so that old errors can be told apart.
    async fn examine(&self, client: Arc<Client>, path: String, before: &[u8], after: &[u8]) {
        let errors_in = async |content| {
            let version = client.documents.lock().await.show(&client, &path, content);
            client.errors(&path, version).await
        };
        if !self.files.lock().get(&path).is_some_and(|it| Arc::ptr_eq(&it.client, &client)) {
            let Some(old) =
                (if before.is_empty() { Some(Vec::new()) } else { errors_in(before).await })
            else {
                return;
            };
            self.files.lock().insert(
                path.clone(),
                Edited { client: client.clone(), known: old.iter().map(words_of).collect() },
            );
        }
        errors_in(after).await;
    }
}

fn words_of(error: &Diagnostic) -> String {
    let text = match &error.message {
        gen_lsp_types::Message::String(text) => text,
        gen_lsp_types::Message::MarkupContent(markup) => &markup.value,
    };
    shortened(&printable(text.lines().next().unwrap_or_default()), 300)
}
