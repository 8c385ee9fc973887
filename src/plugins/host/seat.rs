//! The place of the attached client: a port of its own, relayed over its socket.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, io};

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWrite, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::wire::{
    self, ClientCall, ClientInfo, ClientMessage, DisconnectReason, HostMessage, StartedWith,
};
use super::{LiveHost, login};
use crate::seams::launch::Launch;
use crate::seams::sandbox::SandboxMode;
use crate::seams::tasks::{Order, TaskId};
use crate::seams::terminal::{Facts, Peer, Port, Request, Size, TerminalEvent};
use crate::support::task;

/// How long a host that was started for a client is kept for it.
const RESERVATION: Duration = Duration::from_secs(30);
/// How long keys wait for what was typed on the way here. Only an app that is stuck takes so long.
const ARRIVAL: Duration = Duration::from_secs(2);

pub type CallAnswer = Result<Option<TaskId>, String>;

/// The attached client's place. Whoever takes it says why it must go.
pub struct AttachedClient {
    vacate: oneshot::Sender<DisconnectReason>,
    outbox: Arc<Outbox>,
}

/// What goes to the client besides the port's requests.
struct Outbox {
    messages: UnboundedSender<HostMessage>,
    unanswered: Mutex<HashMap<u64, oneshot::Sender<CallAnswer>>>,
}

/// How far a client that comes back by itself has got.
#[derive(Clone, Copy)]
pub struct LastStay {
    id: u64,
    taken: u64,
}

impl AttachedClient {
    pub fn vacate(self, why: DisconnectReason) {
        // The client may have left by itself.
        let _ = self.vacate.send(why);
    }

    /// It goes ahead of any request that the port is given afterwards.
    pub fn tell(&self, message: HostMessage) {
        // The client may have left.
        let _ = self.outbox.messages.send(message);
    }

    /// The answer never comes if the client leaves first.
    pub fn call(&self, host: &LiveHost, call: ClientCall) -> oneshot::Receiver<CallAnswer> {
        let number = host.calls_made.fetch_add(1, Relaxed);
        let (answer, answered) = oneshot::channel();
        if self.outbox.messages.send(HostMessage::Call(number, call)).is_ok() {
            self.outbox.unanswered.lock().insert(number, answer);
        }
        answered
    }
}

struct Seat {
    peer: Peer,
    vacated: oneshot::Receiver<DisconnectReason>,
    outbox: Arc<Outbox>,
    messages: UnboundedReceiver<HostMessage>,
}

impl Seat {
    /// Takes over from any other client, without waiting for it.
    fn take(host: &LiveHost, size: Size, facts: Facts, heir: Option<OwnedFd>) -> Self {
        let (port, peer) = Port::pair(size, facts);
        let (vacate, vacated) = oneshot::channel();
        let (sender, messages) = unbounded_channel();
        let outbox = Arc::new(Outbox { messages: sender, unanswered: Mutex::default() });
        host.seat.send_modify(|place| {
            *host.host_socket.heir.lock() = heir.map(Into::into);
            host.ports_waiting.send_modify(|count| *count += 1);
            let _ = host.arrivals.send(port);
            if let Some(old) = place.replace(AttachedClient { vacate, outbox: outbox.clone() }) {
                old.vacate(DisconnectReason::Displaced);
            }
        });
        Self { peer, vacated, outbox, messages }
    }
}

/// The seat is empty before the app hears of it, unless another client has it.
fn leave(
    host: &LiveHost,
    vacated: oneshot::Receiver<DisconnectReason>,
    events: &UnboundedSender<TerminalEvent>,
) {
    drop(vacated);
    host.seat.send_if_modified(|place| {
        place.take_if(|seat| seat.vacate.is_closed());
        if place.is_none() {
            *host.host_socket.heir.lock() = None;
        }
        place.is_none()
    });
    let _ = events.send(TerminalEvent::Closed);
}

/// Gives the app a terminal that shows nothing, for a host that was started without one. While it
/// is there the host counts as attached, and so does not end for having nothing to keep.
pub fn open_for_nobody(host: &Arc<LiveHost>, awaits_client: bool) {
    let size = Size { columns: 80, rows: 24 };
    let Seat { mut peer, mut vacated, .. } = Seat::take(host, size, Facts::default(), None);
    if !awaits_client {
        return leave(host, vacated, &peer.events);
    }
    let host = host.clone();
    task::spawn(async move {
        let discard = async {
            while peer.requests.recv().await.is_some() {
                let _ = peer.events.send(TerminalEvent::Drained);
            }
        };
        let overdue = async {
            host.host_socket.announced.cancelled().await;
            sleep(RESERVATION).await;
        };
        tokio::select! {
            _ = &mut vacated => {}
            () = discard => {}
            () = overdue => {}
        }
        leave(&host, vacated, &peer.events);
    });
}

pub async fn open(
    host: &Arc<LiveHost>,
    mut socket: BufReader<UnixStream>,
    ClientInfo { size, facts, sockets, stay }: ClientInfo,
) -> io::Result<()> {
    let last = *host.last_stay.lock();
    let same = last.filter(|last| stay.is_some_and(|stay| stay.id == last.id));
    if same.is_none() && stay.is_some_and(|stay| stay.is_return) {
        let parting = HostMessage::Parting(DisconnectReason::Displaced);
        return wire::send_async(&mut socket, &parting).await;
    }
    if same.is_none() {
        *host.last_stay.lock() = stay.map(|stay| LastStay { id: stay.id, taken: 0 });
    }
    let heir = socket.get_ref().as_fd().try_clone_to_owned()?;
    login::adopt(&host.host_socket.address, &sockets);
    let seat = Seat::take(host, size, facts, Some(heir));
    task::spawn(relay(host.clone(), socket, seat));
    Ok(())
}

async fn relay(host: Arc<LiveHost>, socket: BufReader<UnixStream>, seat: Seat) {
    let Seat { peer: Peer { events, requests }, mut vacated, outbox, messages } = seat;
    let early = io::Cursor::new(socket.buffer().to_vec());
    let mut socket = socket.into_inner();
    // An owned half would shut the socket down as it is dropped, before the exit status is sent.
    let (input, mut output) = socket.split();
    let mut input = BufReader::new(early.chain(input));
    let listen = async {
        while let Some(message) = wire::receive_known(&mut input).await {
            hear(&host, message, &events, &outbox).await;
        }
    };
    let (part, parted) = oneshot::channel();
    let mut speak = std::pin::pin!(speak(&host, &mut output, requests, messages, parted));
    let why = tokio::select! {
        // What a client sent before it left is heard before its leaving is.
        biased;
        why = &mut vacated => why.ok(),
        () = listen => None,
        _ = &mut speak => None,
    };
    leave(&host, vacated, &events);
    outbox.unanswered.lock().clear();
    if why.is_some_and(|why| part.send(why).is_ok()) {
        // For a stalled client this waits until it wakes or dies, and holds up nothing.
        let _ = speak.await;
    }
}

async fn hear(
    host: &Arc<LiveHost>,
    message: ClientMessage,
    events: &UnboundedSender<TerminalEvent>,
    outbox: &Outbox,
) {
    match message {
        ClientMessage::Event(event) => drop(events.send(event)),
        ClientMessage::Numbered(number, event) => {
            if let Some(stay) = host.last_stay.lock().as_mut().filter(|stay| number > stay.taken) {
                stay.taken = number;
                let _ = events.send(event);
            }
            let _ = outbox.messages.send(HostMessage::Taken(number));
        }
        ClientMessage::Board(board) => host.show_board(board),
        ClientMessage::Arrival(order) => {
            let is_typing = matches!(order, Order::Type { .. });
            let host = host.clone();
            let arriving = task::spawn(async move {
                // The app closes dialogs when it hears that the last terminal went, so that comes first.
                let _ = host.ports_waiting.subscribe().wait_for(|count| *count == 0).await;
                if let Err(refusal) = host.carry_out(order).await {
                    host.notices.post_again(refusal);
                }
            });
            // The keys that follow carry on from that text, so they must not overtake it.
            if is_typing {
                let _ = timeout(ARRIVAL, arriving).await;
            }
        }
        ClientMessage::Answer(number, answer) => {
            if let Some(asker) = outbox.unanswered.lock().remove(&number) {
                let _ = asker.send(answer);
            }
        }
    }
}

async fn speak(
    host: &LiveHost,
    socket: &mut (dyn AsyncWrite + Send + Unpin),
    mut requests: UnboundedReceiver<Request>,
    mut messages: UnboundedReceiver<HostMessage>,
    mut parted: oneshot::Receiver<DisconnectReason>,
) -> io::Result<()> {
    let mut session = host.session.subscribe();
    session.mark_changed();
    wire::send_async(socket, &HostMessage::StartedWith(started_with(&host.launch))).await?;
    let mut config = host.config.clone();
    wire::send_async(socket, &HostMessage::Machines(config.get().machines.clone())).await?;
    loop {
        let message = tokio::select! {
            biased;
            Ok(()) = session.changed() => HostMessage::Holding(session.borrow_and_update().clone()),
            why = &mut parted => HostMessage::Parting(why.map_err(io::Error::other)?),
            Some(message) = messages.recv() => message,
            Some(request) = requests.recv() => HostMessage::Request(request),
            config = config.changed() => HostMessage::Machines(config.machines.clone()),
        };
        wire::send_async(socket, &message).await?;
        if matches!(message, HostMessage::Parting(_)) {
            return Ok(());
        }
    }
}

fn started_with(launch: &Launch) -> StartedWith {
    let arguments = env::args_os().skip(1).map(|word| word.display().to_string());
    StartedWith {
        folder: env::current_dir().ok().filter(|folder| folder.to_str().is_some()),
        arguments: launch.flags.task.is_none().then(|| arguments.collect()),
        inherited: launch.flags.inherited.clone(),
        workspace: launch.cwd.display().to_string(),
        read_only: launch.flags.agent.sandbox == Some(SandboxMode::ReadOnly),
    }
}
