//! Follows this machine's hosts. Each tells of its own changes, so nothing is asked twice.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::io::BufReader;
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connect;
use super::folder::{Address, HostsFolder};
use super::wire::{self, Hello, MESSAGE, PROTOCOL, Purpose, Welcome};
use crate::seams::tasks::{HostStatus, Task, TaskId};
use crate::support::task;

/// How often to look for what nobody announces.
const POLL: Duration = Duration::from_secs(2);
/// How long a host that closed the connection gets to finish ending.
const ENDING: Duration = Duration::from_millis(50);
/// How long the first list waits for a host that is slow to answer.
const FIRST_LIST: Duration = Duration::from_millis(250);

/// What is known of a host. `Err` is why it tells nothing.
pub type Sight = Result<HostStatus, String>;

/// How a host went.
#[derive(PartialEq, Eq)]
pub enum Gone {
    Ended,
    Died,
}

/// Calls `tell` with the list of tasks whenever it changes. Never returns.
pub async fn all(folder: HostsFolder, tell: &(dyn Fn(Vec<Task>) + Sync)) {
    let touched = Arc::new(Notify::new());
    // If the user has no watches left, the folder is polled.
    let watcher = watch_folder(&folder, touched.clone()).ok();
    let (sightings, mut seen) = unbounded_channel();
    let mut followed = HashMap::<String, DropGuard>::new();
    let mut sights = BTreeMap::<String, Sight>::new();
    let first_list_due = Instant::now() + FIRST_LIST;
    let mut told: Option<BTreeMap<String, Sight>> = None;
    let checks_for_stops = watch::Sender::new(false);
    let mut must_list = true;
    loop {
        if std::mem::take(&mut must_list) {
            let addresses = folder.addresses();
            followed.retain(|id, _| addresses.iter().any(|address| address.id == *id));
            sights.retain(|id, _| followed.contains_key(id));
            // A host that is alone is the one on the screen, and its client sleeps while it does.
            checks_for_stops.send_replace(addresses.len() > 1);
            for address in addresses {
                let sightings = sightings.clone();
                followed.entry(address.id.clone()).or_insert_with(|| {
                    let id = address.id.clone();
                    spawn_follower(address, checks_for_stops.subscribe(), move |sight| {
                        let _ = sightings.send((id.clone(), sight));
                    })
                });
            }
        }
        while let Ok((id, sight)) = seen.try_recv() {
            note(&mut sights, &followed, id, sight);
        }
        let is_whole = sights.len() == followed.len();
        let may_tell = told.is_some() || is_whole || Instant::now() >= first_list_due;
        if may_tell && told.as_ref() != Some(&sights) {
            tell(sights.iter().map(as_task).collect());
            told = Some(sights.clone());
        }
        tokio::select! {
            () = touched.notified() => must_list = true,
            () = sleep(POLL), if watcher.is_none() => must_list = true,
            () = sleep_until(first_list_due), if told.is_none() => {}
            Some((id, sight)) = seen.recv() => note(&mut sights, &followed, id, sight),
        }
    }
}

fn note(
    sights: &mut BTreeMap<String, Sight>,
    followed: &HashMap<String, DropGuard>,
    id: String,
    sight: Sight,
) {
    if followed.contains_key(&id) {
        sights.insert(id, sight);
    }
}

fn as_task((host, sight): (&String, &Sight)) -> Task {
    Task { id: TaskId { machine: None, host: host.clone() }, status: sight.clone() }
}

fn watch_folder(folder: &HostsFolder, touched: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    folder.create()?;
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(move |_| touched.notify_one(), config)?;
    watcher.watch(folder.path(), RecursiveMode::NonRecursive)?;
    Ok(watcher)
}

fn spawn_follower(
    address: Address,
    checks_for_stops: watch::Receiver<bool>,
    tell: impl Fn(Sight) + Send + Sync + 'static,
) -> DropGuard {
    let stop = CancellationToken::new();
    task::spawn(stop.clone().run_until_cancelled_owned(async move {
        match follow(&address, checks_for_stops, &tell).await {
            // One that had no session is no loss.
            Gone::Died if address.noted_session().is_some() => tell(Err("dead".to_owned())),
            Gone::Died => address.clear(),
            Gone::Ended => {}
        }
    }));
    stop.drop_guard()
}

/// Calls `tell` with each status of that host, until it has gone.
pub async fn one(address: &Address, tell: &(dyn Fn(Sight) + Sync)) -> Gone {
    follow(address, watch::channel(true).1, tell).await
}

async fn follow(
    address: &Address,
    checks_for_stops: watch::Receiver<bool>,
    tell: &(dyn Fn(Sight) + Sync),
) -> Gone {
    loop {
        let pause = match connect::connect(address) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Gone::Ended,
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => return Gone::Died,
            Err(error) => Err(error.into()),
            Ok(socket) => listen(address, socket, checks_for_stops.clone(), tell).await,
        };
        sleep(pause.unwrap_or_else(|_| {
            tell(Err("out of reach".to_owned()));
            POLL
        }))
        .await;
    }
}

/// Returns when the host closes the connection, with how long to wait before the next.
async fn listen(
    address: &Address,
    socket: UnixStream,
    mut checks_for_stops: watch::Receiver<bool>,
    tell: &(dyn Fn(Sight) + Sync),
) -> anyhow::Result<Duration> {
    let hello =
        Hello { keeps_watching: true, ..connect::hello(address, &socket, Purpose::Status)? };
    wire::send(&socket, &hello)?;
    socket.set_nonblocking(true)?;
    let mut lines = BufReader::new(tokio::net::UnixStream::from_std(socket.try_clone()?)?);
    let mut pause = ENDING;
    let mut last: Sight = Err("not answering".to_owned());
    let sight_now = |last: &Sight| match connect::stopped_process(&socket) {
        Some(_) => Err("stopped".to_owned()),
        None => last.clone(),
    };
    if connect::stopped_process(&socket).is_some() {
        tell(sight_now(&last));
    }
    loop {
        let mut next = pin!(wire::receive_up_to::<Welcome>(MESSAGE, &mut lines));
        let welcome = loop {
            let must_check = *checks_for_stops.borrow_and_update() || last.is_err();
            tokio::select! {
                Ok(()) = checks_for_stops.changed() => {}
                welcome = &mut next => break welcome,
                () = sleep(POLL), if must_check => tell(sight_now(&last)),
            }
        };
        let Ok(welcome) = welcome else { return Ok(pause) };
        // A host with another protocol may answer only once, and is then asked again and again.
        if welcome.as_ref().is_ok_and(|greeting| greeting.protocol != Some(PROTOCOL)) {
            pause = POLL;
        }
        last = welcome.map(|greeting| greeting.status);
        tell(last.clone());
    }
}
