//! One client's stay: a port of its own, relayed over its socket.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;

use super::wire::{self, ClientInfo, DisconnectReason, HostMessage, MESSAGE};
use super::{LiveHost, login};
use crate::seams::terminal::{Peer, Port, Request, TerminalEvent};
use crate::support::task;

/// The attached client's place. Whoever takes it says why it must go.
pub struct AttachedClient(oneshot::Sender<DisconnectReason>);

impl AttachedClient {
    pub fn vacate(self, why: DisconnectReason) {
        // The client may have left by itself.
        let _ = self.0.send(why);
    }
}

/// Takes over from any other client, without waiting for it.
pub fn open(
    host: &Arc<LiveHost>,
    socket: BufReader<UnixStream>,
    ClientInfo { size, facts, sockets }: ClientInfo,
) -> io::Result<()> {
    let heir = socket.get_ref().as_fd().try_clone_to_owned()?;
    login::adopt(&host.host_socket.address, &sockets);
    let ((port, peer), (seat, vacated)) = (Port::pair(size, facts), oneshot::channel());
    host.seat.send_modify(|place| {
        *host.host_socket.heir.lock() = Some(heir.into());
        let _ = host.arrivals.send(port);
        if let Some(old) = place.replace(AttachedClient(seat)) {
            old.vacate(DisconnectReason::Displaced);
        }
    });
    task::spawn(relay(host.clone(), socket, peer, vacated));
    Ok(())
}

async fn relay(
    host: Arc<LiveHost>,
    socket: BufReader<UnixStream>,
    Peer { events, requests }: Peer,
    mut vacated: oneshot::Receiver<DisconnectReason>,
) {
    let early = io::Cursor::new(socket.buffer().to_vec());
    let mut socket = socket.into_inner();
    // An owned half would shut the socket down as it is dropped, before the exit status is sent.
    let (input, output) = socket.split();
    let mut input = BufReader::new(early.chain(input));
    let listen = async {
        while let Ok(event) = wire::receive_up_to(MESSAGE, &mut input).await {
            let _ = events.send(event);
        }
    };
    let (part, parted) = oneshot::channel();
    let mut speak = std::pin::pin!(speak(&host, output, requests, parted));
    let why = tokio::select! {
        why = &mut vacated => why.ok(),
        _ = &mut speak => None,
        () = listen => None,
    };
    drop(vacated);
    // The seat is empty before the app hears of it, unless another client has it.
    host.seat.send_if_modified(|place| {
        place.take_if(|seat| seat.0.is_closed());
        if place.is_none() {
            *host.host_socket.heir.lock() = None;
        }
        place.is_none()
    });
    let _ = events.send(TerminalEvent::Closed);
    if why.is_some_and(|why| part.send(why).is_ok()) {
        // For a stalled client this waits until it wakes or dies, and holds up nothing.
        let _ = speak.await;
    }
}

async fn speak(
    host: &LiveHost,
    mut socket: impl AsyncWrite + Unpin,
    mut requests: UnboundedReceiver<Request>,
    mut parted: oneshot::Receiver<DisconnectReason>,
) -> io::Result<()> {
    let mut session = host.session.subscribe();
    session.mark_changed();
    loop {
        let message = tokio::select! {
            biased;
            Ok(()) = session.changed() => HostMessage::Holding(session.borrow_and_update().clone()),
            why = &mut parted => HostMessage::Parting(why.map_err(io::Error::other)?),
            Some(request) = requests.recv() => HostMessage::Request(request),
        };
        socket.write_all(&wire::encode(&message)?).await?;
        if matches!(message, HostMessage::Parting(_)) {
            return Ok(());
        }
    }
}
