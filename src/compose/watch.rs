//! The `hmr` row: applies an edit as it is saved. While a turn runs, its next step does that.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use super::composition::Composition;
use crate::core::session::Logged;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{SessionId, TurnEnd, TurnStart};
use crate::support::task;

/// Keeps the watcher's thread and its system calls out of start-up. No edit is missed meanwhile.
const HEAD_START: Duration = Duration::from_millis(250);
/// An editor saves in several steps, between which a file may be empty or gone.
const SETTLE: Duration = Duration::from_millis(60);

pub struct Watcher;

impl Plugin for Watcher {
    const NAME: &str = "hmr";
    const ABOUT: &str = "Reloads plugins, patches, presets and settings as they are saved";
    type Inject = Arc<Composition>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, composition: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (turns, running) = watch::channel(HashSet::new());
        ctx.on(move |Logged { session, event }: &Logged| {
            if event.is::<TurnStart>() {
                turns.send_if_modified(|turns| turns.insert(session.clone()));
            } else if event.is::<TurnEnd>() {
                turns.send_if_modified(|turns| turns.remove(session));
            }
        });
        ctx.spawn(async move {
            sleep(HEAD_START).await;
            if let Err(error) = follow(composition, running).await {
                tracing::warn!("edits apply only at the next step: {error:#}");
            }
        });
        Ok(())
    }
}

async fn follow(
    composition: Arc<Composition>,
    mut running: watch::Receiver<HashSet<SessionId>>,
) -> anyhow::Result<()> {
    loop {
        let (paths, touched) = (composition.seen.lock().await.paths(), Arc::new(Notify::new()));
        let (watched, signal) = (paths.clone(), touched.clone());
        let _watcher = task::spawn_blocking(move || watch(&watched, signal)).await??;
        let is_current = {
            let seen = composition.seen.lock().await;
            seen.hold() && seen.paths() == paths
        };
        if is_current {
            touched.notified().await;
        }
        sleep(SETTLE).await;
        running.wait_for(HashSet::is_empty).await?;
        composition.refresh().await;
    }
}

/// Folders are watched and not files, which editors replace. For a path that does not exist yet,
/// that is the nearest folder which does.
fn watch(paths: &[PathBuf], touched: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let paths: BTreeSet<_> = paths.iter().flat_map(|path| spellings(path)).collect();
    let around = paths.iter().filter_map(|path| path.ancestors().skip(1).find(|it| it.is_dir()));
    let listed = paths.iter().map(PathBuf::as_path).filter(|path| path.is_dir());
    let folders: BTreeSet<_> = around.chain(listed).map(Path::to_owned).collect();
    let hear = move |event: notify::Result<notify::Event>| {
        let matters = |changed: &PathBuf| {
            paths.iter().any(|it| it.starts_with(changed) || changed.parent() == Some(it))
        };
        if event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(matters)) {
            touched.notify_one();
        }
    };
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(hear, config)?;
    for folder in folders {
        if let Err(error) = watcher.watch(&folder, RecursiveMode::NonRecursive) {
            tracing::warn!("cannot watch {}: {error}", folder.display());
        }
    }
    Ok(watcher)
}

/// `path` as its folder's watcher will report it, and what it links to.
fn spellings(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    [path.ancestors().skip(1).find_map(real), path.canonicalize().ok()].into_iter().flatten()
}
