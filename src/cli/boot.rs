//! Mounts the rows, runs the app, and takes everything down again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::signals::Signals;
use crate::cli::commands::Parsed;
use crate::compose::{ComposedOutline, Composition};
use crate::kernel::Context;
use crate::plugins::host::HostSocket;
use crate::seams::launch::{App, CleanExit, Exit, Launch, Notices};
use crate::support::task;

const GRACE: Duration = Duration::from_secs(5);
/// Even a forced exit waits this long, so that the terminal is put back as it was.
const LAST_CALL: Duration = Duration::from_millis(250);

pub fn run(
    launch: Launch,
    notices: Arc<Notices>,
    plan: ComposedOutline,
    host_socket: Option<Arc<HostSocket>>,
    command: Option<Parsed>,
) -> anyhow::Result<u8> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let (root, stop) = (Context::root(), CancellationToken::new());
    host_socket.map(|host_socket| root.provide(host_socket)).transpose()?;
    let app = start(root.clone(), launch, notices, plan, command, stop.clone());
    let status = runtime.block_on(supervise(app, root, stop));
    // A thread may be blocked for good, as one that reads a silent stdin is.
    runtime.shutdown_background();
    status
}

async fn start(
    root: Context,
    launch: Launch,
    notices: Arc<Notices>,
    plan: ComposedOutline,
    command: Option<Parsed>,
    stop: CancellationToken,
) -> anyhow::Result<Exit> {
    Composition::mount(&root, launch, notices, plan).await?;
    if let Some(command) = command {
        return command.run(root, stop).await;
    }
    let app = root.need::<dyn App>().map_err(|why| anyhow!("cannot start: {why}"))?;
    let exit = app.run(stop.clone()).await?;
    if !stop.is_cancelled() {
        root.emit(&CleanExit);
    }
    Ok(exit)
}

/// The app and the disposers run as tasks, so that signals are heard even if one of them blocks.
async fn supervise(
    app: impl Future<Output = anyhow::Result<Exit>> + Send + 'static,
    root: Context,
    stop: CancellationToken,
) -> anyhow::Result<u8> {
    let mut signals = Signals::listen().context("cannot listen for signals")?;
    let close = || {
        let root = root.clone();
        task::spawn(async move { root.close().await })
    };
    let app = task::spawn(app);
    let running = app.abort_handle();
    let mut orderly = std::pin::pin!(async {
        let outcome = app.await;
        if timeout(GRACE, close()).await.is_err() {
            tracing::warn!("a plugin did not unload in time");
        }
        outcome.context("the app crashed")?
    });
    let status = tokio::select! {
        outcome = &mut orderly => return outcome.map(|exit| exit as u8),
        status = signals.next() => status,
    };
    stop.cancel();
    tokio::select! {
        _ = &mut orderly => return Ok(status),
        _ = signals.next() => {}
        () = sleep(GRACE) => {}
    }
    // Dropping the app drops its port to the terminal. A second `close` passes a stuck disposer.
    running.abort();
    let _ = timeout(LAST_CALL, futures::future::join(orderly, close())).await;
    Ok(status)
}
