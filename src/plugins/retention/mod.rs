//! Deletes sessions with all that belongs to them, and keeps what they leave within bounds.

mod belongings;
mod delete;
mod outputs;

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use self::belongings::Contents;
use crate::core::agent::Created;
use crate::core::session::{SessionStore, Stored};
use crate::kernel::{Context, Definition, Live, Plugin, Service};
use crate::log::SessionId;
use crate::seams::launch::Launch;
use crate::seams::retention::{Retention, Sweeping};
use crate::seams::worktrees::Removal;
use crate::support::{file, task};

pub static PLUGINS: &[Definition] = &[Definition::of::<RetentionPlugin>()];

/// In `$DSH_HOME`. Its time is that of the last sweep.
const STAMP: &str = "cache/swept";
const SWEEP_EVERY: Duration = Duration::from_hours(1);
/// How long an exit waits for a sweep. What is left is done by the next.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// For how many days the saved output of a session that is not open is kept.
    output_days: u32,
    /// Beyond this many bytes of saved output, the oldest goes.
    output_bytes: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { output_days: 14, output_bytes: 1 << 30 }
    }
}

#[derive(Clone)]
struct RetentionPlugin {
    ctx: Context,
    launch: Arc<Launch>,
    config: Live<Config>,
}

impl Plugin for RetentionPlugin {
    const NAME: &str = "retention";
    const ABOUT: &str = "Deletes sessions whole, and bounds saved output and checkpoints";
    const PROVIDES: &[&str] = &[<dyn Retention>::NAME];
    type Inject = Arc<Launch>;
    type Config = Config;

    async fn apply(ctx: &Context, launch: Arc<Launch>, config: Config) -> anyhow::Result<()> {
        let this = Self { ctx: ctx.clone(), launch, config: ctx.live(config) };
        ctx.on_parallel(this.clone(), Self::sweep_if_due);
        Ok(ctx.provide::<dyn Retention>(Arc::new(this))?)
    }
}

impl RetentionPlugin {
    async fn sweep_if_due(self, created: Arc<Created>) -> anyhow::Result<()> {
        let stamp = self.launch.home.join(STAMP);
        let age = fs::metadata(&stamp).and_then(|it| it.modified()).map(|time| time.elapsed());
        if age.as_ref().is_ok_and(|age| age.as_ref().is_ok_and(|age| *age < SWEEP_EVERY)) {
            return Ok(());
        }
        let sweeping = task::spawn(async move {
            let folder = stamp.parent().unwrap_or(&stamp);
            // A home that cannot be written is reported by what needs it more.
            let is_stamped =
                file::create_folder(folder).and_then(|()| fs::write(&stamp, "\n")).is_ok();
            // With no earlier stamp the home is new, and has nothing to sweep.
            if is_stamped
                && age.is_ok()
                && let Err(error) = self.sweep().await
            {
                tracing::warn!("not swept: {error:#}");
            }
        });
        created
            .agent
            .ctx()
            .defer(async move { drop(tokio::time::timeout(PATIENCE, sweeping).await) });
        Ok(())
    }
}

#[async_trait]
impl Retention for RetentionPlugin {
    async fn delete(
        &self,
        ids: Vec<String>,
        removal: Removal,
    ) -> (Vec<SessionId>, anyhow::Result<()>) {
        let home = self.launch.home.clone();
        let deleting = async {
            let store = self.ctx.need::<dyn SessionStore>()?;
            let work = move || {
                let (deleted, outcome) = delete::logs(&*store, &home, &ids, removal);
                outputs::remove(&home, &deleted.orphans);
                (deleted, outcome)
            };
            anyhow::Ok(task::spawn_blocking(work).await?)
        };
        match deleting.await {
            Ok((deleted, outcome)) if deleted.sessions.is_empty() => (Vec::new(), outcome),
            Ok((deleted, outcome)) => {
                (deleted.sessions.clone(), outcome.and(self.ctx.parallel(deleted).await))
            }
            Err(error) => (Vec::new(), Err(error)),
        }
    }

    async fn sweep(&self) -> anyhow::Result<()> {
        let store = self.ctx.need::<dyn SessionStore>()?;
        let config = self.config.get();
        let home = self.launch.home.clone();
        let needed = task::spawn_blocking(move || {
            let all = store.list(None)?;
            let open: Vec<_> = all.iter().filter(|stored| store.is_open(stored.id())).collect();
            let surplus = outputs::beyond(&home, config.output_days, config.output_bytes);
            if !surplus.is_empty() {
                let mut named = Contents::default();
                for stored in &open {
                    named.add(&*store, &stored.header);
                }
                outputs::remove(&home, &(&surplus - &named.belongings));
            }
            outputs::remove_empty_folders(&home);
            anyhow::Ok(with_ancestors(&open, &all))
        });
        self.ctx.parallel(Sweeping { needed: needed.await?? }).await
    }
}

fn with_ancestors(open: &[&Stored], all: &[Stored]) -> Vec<SessionId> {
    let mut needed: Vec<_> = open.iter().map(|stored| stored.id().clone()).collect();
    let mut done = 0;
    while let Some(id) = needed.get(done) {
        let stored = all.iter().find(|stored| stored.id() == id);
        let parent = stored.and_then(|stored| stored.header.parent_session.clone());
        needed.extend(parent.filter(|parent| !needed.contains(parent)));
        done += 1;
    }
    needed
}
