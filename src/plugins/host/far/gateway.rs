//! The far end of a link: it calls on this machine's hosts for a client that is on another.

use std::collections::{HashMap, VecDeque};
use std::env;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::messages::{FromGateway, HEARTBEAT, Reply, ToGateway};
use crate::plugins::host::client::{Connection, read_errors};
use crate::plugins::host::connect::{self, HostGone};
use crate::plugins::host::folder::HostsFolder;
use crate::plugins::host::wire::{self, ClientInfo, ClientMessage, HostMessage};
use crate::plugins::host::{login, watch};
use crate::seams::terminal::{Request, TerminalEvent};
use crate::support::task;

/// A host paints its next frame only when the last has been shown. While no more than this is on
/// its way, it is told so at once, or the echo of a key would wait a round trip for the one before.
const WINDOW: usize = 2048;

type Outbox = UnboundedSender<FromGateway>;

/// Returns when the client has gone.
pub fn serve(hosts: HostsFolder) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (outbox, queued) = unbounded_channel();
    outbox.send(FromGateway::Hello(env::current_exe()?.to_string_lossy().into_owned())).ok();
    let tell = |tasks| drop(outbox.send(FromGateway::Tasks(tasks)));
    runtime.block_on(async {
        tokio::select! {
            () = listen(&hosts, &outbox) => {}
            () = speak(queued) => {}
            () = watch::all(hosts.clone(), &tell) => {}
        }
    });
    runtime.shutdown_background();
    Ok(())
}

async fn speak(mut queued: UnboundedReceiver<FromGateway>) {
    let mut output = tokio::io::stdout();
    while let Some(message) =
        timeout(HEARTBEAT, queued.recv()).await.unwrap_or(Some(FromGateway::Heartbeat))
    {
        if wire::send_async(&mut output, &message).await.and(output.flush().await).is_err() {
            return;
        }
    }
}

async fn listen(hosts: &HostsFolder, outbox: &Outbox) {
    let mut input = BufReader::new(tokio::io::stdin());
    let mut stays = HashMap::new();
    while let Some(message) = wire::receive_known(&mut input).await {
        let hosts = hosts.clone();
        let outbox = outbox.clone();
        match message {
            ToGateway::Call(number, call) => {
                task::spawn_blocking(move || {
                    let answer = connect::carry_out(&hosts, call).map_err(|it| format!("{it:#}"));
                    drop(outbox.send(FromGateway::Reply(number, Reply::Answer(answer))));
                });
            }
            ToGateway::Attach(number, host) => {
                let (sender, from_client) = unbounded_channel();
                stays.insert(number, sender);
                let reply = move |reply| drop(outbox.send(FromGateway::Reply(number, reply)));
                task::spawn(stay(hosts, host, from_client, reply));
            }
            ToGateway::Leave(number) => drop(stays.remove(&number)),
            ToGateway::Arrive(number, _) | ToGateway::Pass(number, _) => {
                if let Some(stay) = stays.get(&number) {
                    // The host may have ended, which the client is about to hear.
                    let _ = stay.send(message);
                }
            }
        }
    }
}

async fn stay(
    hosts: HostsFolder,
    host: String,
    from_client: UnboundedReceiver<ToGateway>,
    reply: impl Fn(Reply) + Send + Sync,
) {
    let attach = async {
        let address = hosts.address(&host)?;
        let connection = task::spawn_blocking(move || connect::attach(&address)).await??;
        let Connection { socket, errors, .. } = connection;
        socket.set_nonblocking(true)?;
        anyhow::Ok((UnixStream::from_std(socket)?, errors))
    };
    let (socket, errors) = match attach.await {
        Ok(attached) => attached,
        Err(error) if error.is::<HostGone>() => return reply(Reply::Gone),
        Err(error) => return reply(Reply::Answer(Err(format!("{error:#}")))),
    };
    reply(Reply::Answer(Ok(String::new())));
    let parting = relay(socket, from_client, &reply).await;
    reply(Reply::Host(HostMessage::Errors(read_errors(errors))));
    reply(parting.map_or(Reply::Gone, Reply::Host));
}

/// Gives the host's parting words, if it had any.
async fn relay(
    socket: UnixStream,
    mut from_client: UnboundedReceiver<ToGateway>,
    reply: &(dyn Fn(Reply) + Sync),
) -> Option<HostMessage> {
    let (input, mut output) = socket.into_split();
    let (_reading, mut from_host) = wire::read_in_background(input);
    let mut window = Window::default();
    loop {
        let to_host = tokio::select! {
            message = from_host.recv() => {
                let message = message?;
                let is_answered = match &message {
                    HostMessage::Parting(_) => return Some(message),
                    HostMessage::Request(request) => window.send(request),
                    _ => false,
                };
                reply(Reply::Host(message));
                is_answered.then(|| wire::encode(&ClientMessage::Event(TerminalEvent::Drained)))
            }
            message = from_client.recv() => match message? {
                ToGateway::Arrive(_, client) => {
                    Some(wire::encode(&ClientInfo { sockets: login::sockets(), ..client }))
                }
                ToGateway::Pass(_, ClientMessage::Event(TerminalEvent::Drained)) if window.shown() => {
                    None
                }
                ToGateway::Pass(_, message) => Some(wire::encode(&message)),
                _ => None,
            },
        };
        if let Some(Ok(line)) = to_host {
            // A host that has gone is noticed by reading, once its last words are in.
            let _ = output.write_all(&line).await;
        }
    }
}

/// The requests that the client has yet to carry out. Each that was answered early has its size.
#[derive(Default)]
struct Window(VecDeque<Option<usize>>);

impl Window {
    /// Returns whether to answer the request at once.
    fn send(&mut self, request: &Request) -> bool {
        let under_way: Option<usize> = self.0.iter().copied().sum();
        let size = match (request, under_way) {
            (Request::Write(bytes), Some(before)) if before + bytes.len() <= WINDOW => {
                Some(bytes.len())
            }
            _ => None,
        };
        self.0.push_back(size);
        size.is_some()
    }

    /// The client has carried out the oldest. Returns whether that was answered already.
    fn shown(&mut self) -> bool {
        self.0.pop_front().flatten().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_request_is_answered_once_and_only_small_frames_early() {
        let mut window = Window::default();
        let frame = |size| Request::Write(vec![0; size]);
        let requests = [frame(10), frame(WINDOW), frame(1), Request::Close];
        assert_eq!(requests.each_ref().map(|it| window.send(it)), [true, false, false, false]);
        assert_eq!(requests.map(|_| window.shown()), [true, false, false, false]);
        assert!(window.send(&frame(WINDOW)));
    }
}
