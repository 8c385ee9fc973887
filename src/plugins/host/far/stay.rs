//! A client's stay at a far host, which outlasts the link that it began on.
//!
//! The client sees one socket for all of it. What the user types is numbered, and sent again after
//! a drop until the host has taken it, and the host takes each number once.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use memchr::memmem;
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::link::Exchange;
use super::machine::{FarMachine, LinkState};
use super::messages::{Reply, ToGateway};
use super::target::{Attached, Target, attach};
use crate::plugins::host::client::{Connection, new_page};
use crate::plugins::host::wire::{
    self, ClientCall, ClientInfo, ClientMessage, DisconnectReason, HostMessage, MESSAGE,
    StartedWith, StayMark,
};
use crate::seams::tasks::{Board, Limits, TaskId};
use crate::seams::terminal::{Modes, Request, TerminalEvent};
use crate::support::task;
use crate::support::text::{one_line, printable, shortened};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// How long the rest of a paste is waited for.
const PASTING: Duration = Duration::from_millis(200);
/// A host that says nothing for this long after a key is taken for lost, be it for its link or its
/// own sake. What is long gets a second more for each `SLOWEST_LINK` bytes.
const UNHEARD: Duration = Duration::from_secs(4);
const SLOWEST_LINK: usize = 2000;
/// As plain terminals, kitty's protocol and xterm's send it.
const CTRL_C: [&[u8]; 3] = [b"\x03", b"\x1b[99;5u", b"\x1b[27;5;99~"];
const F5: &[u8] = b"\x1b[15~";

pub async fn open(machine: Arc<FarMachine>, host: String) -> anyhow::Result<Connection> {
    let exchange = match attach(&machine.gateway().await?, &host).await {
        Attached::Yes(exchange) => exchange,
        Attached::Gone => bail!("host {host} on {} has ended", machine.name),
        Attached::Refused(why) => bail!("on {}: {why}", machine.name),
        Attached::LinkLost => bail!("the link to {} dropped; try again", machine.name),
    };
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    far.set_nonblocking(true)?;
    let (input, to_client) = UnixStream::from_std(far)?.into_split();
    let task = TaskId { machine: Some(machine.name.clone()), host: host.clone() };
    task::spawn(async move {
        let mut input = BufReader::new(input);
        let client = wire::receive_up_to(MESSAGE, &mut input).await.ok()?;
        let (_reading, from_client) = wire::read_in_background(input);
        let target = Target { machine, host, session: None, start: StartedWith::default() };
        let stay = Stay {
            client,
            from_client,
            to_client,
            mark: StayMark { id: fastrand::u64(..), is_return: false },
            untaken: VecDeque::new(),
            untaken_bytes: 0,
            last_number: 0,
            board: None,
            unanswered: 0,
            stale: 0,
        };
        stay.run(target, exchange).await
    });
    Ok(Connection { task, arrival: None, socket: near, errors: None })
}

fn is_ctrl_c(event: &TerminalEvent) -> bool {
    matches!(event, TerminalEvent::Input(key) if CTRL_C.contains(&&key[..]))
}

struct Stay {
    client: ClientInfo,
    from_client: UnboundedReceiver<ClientMessage>,
    to_client: OwnedWriteHalf,
    mark: StayMark,
    untaken: VecDeque<(u64, TerminalEvent)>,
    /// At most.
    untaken_bytes: usize,
    last_number: u64,
    board: Option<Board>,
    /// How many of the host's requests the client has yet to answer.
    unanswered: usize,
    /// How many answers are still to come that the host does not wait for.
    stale: usize,
}

impl Stay {
    /// Returns, always with `None`, when the client or the host has gone.
    async fn run(mut self, mut target: Target, mut exchange: Exchange) -> Option<()> {
        let link = target.machine.subscribe();
        loop {
            self.arrive(&exchange);
            self.relay(&mut target, &mut exchange).await?;
            drop(exchange);
            let host_before = target.host.clone();
            exchange = self.wait_for_link(&mut target, link.clone()).await?;
            if target.host != host_before {
                self.start_afresh();
                self.tell(HostMessage::Replaced(target.host.clone())).await;
            }
            self.request(Request::SetModes(Modes::default())).await;
            self.request(Request::Write(new_page(self.client.size.rows))).await;
        }
    }

    fn arrive(&self, exchange: &Exchange) {
        let client = ClientInfo { stay: Some(self.mark), ..self.client.clone() };
        exchange.send(|number| ToGateway::Arrive(number, client));
        let board = self.board.clone().map(ClientMessage::Board);
        let events = self.untaken.iter().cloned();
        let events = events.map(|(number, event)| ClientMessage::Numbered(number, event));
        for message in board.into_iter().chain(events) {
            exchange.send(|number| ToGateway::Pass(number, message));
        }
    }

    /// Returns `Some` when the host is lost.
    async fn relay(&mut self, target: &mut Target, exchange: &mut Exchange) -> Option<()> {
        let mut unheard_since = None;
        loop {
            let deadline =
                self.patience().map(|it| *unheard_since.get_or_insert_with(Instant::now) + it);
            tokio::select! {
                biased;
                reply = exchange.next() => match reply {
                    Some(Reply::Host(message)) => {
                        unheard_since = None;
                        self.hear(message, target).await?;
                    }
                    Some(Reply::Gone | Reply::Answer(_)) => return None,
                    None => return Some(()),
                },
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    return Some(());
                }
                message = self.from_client.recv() => {
                    for message in self.with_rest_of_paste(message?).await {
                        if let Some(message) = self.note(message) {
                            exchange.send(|number| ToGateway::Pass(number, message));
                        }
                    }
                }
            }
        }
    }

    /// `None` while the host owes no answer.
    fn patience(&self) -> Option<Duration> {
        self.untaken.front()?;
        Some(UNHEARD + Duration::from_secs((self.untaken_bytes / SLOWEST_LINK) as u64))
    }

    async fn hear(&mut self, message: HostMessage, target: &mut Target) -> Option<()> {
        self.mark.is_return = true;
        let is_last = matches!(message, HostMessage::Parting(_));
        match &message {
            HostMessage::Taken(taken) => {
                self.untaken.retain(|(number, _)| number > taken);
                if self.untaken.is_empty() {
                    self.untaken_bytes = 0;
                }
            }
            HostMessage::Holding(session) => target.session = session.clone(),
            HostMessage::StartedWith(start) => target.start = start.clone(),
            HostMessage::Request(_) => self.unanswered += 1,
            _ => {}
        }
        self.tell(message).await;
        (!is_last).then_some(())
    }

    /// A paste that a drop cut in two would be taken for keys, so it goes as one message.
    async fn with_rest_of_paste(&mut self, first: ClientMessage) -> Vec<ClientMessage> {
        let ClientMessage::Event(TerminalEvent::Input(mut bytes)) = first else {
            return vec![first];
        };
        let mut messages = Vec::new();
        while memmem::rfind(&bytes, PASTE_START) > memmem::rfind(&bytes, PASTE_END) {
            match timeout(PASTING, self.from_client.recv()).await {
                Ok(Some(ClientMessage::Event(TerminalEvent::Input(more)))) => bytes.extend(more),
                Ok(Some(other)) => messages.push(other),
                Ok(None) | Err(_) => break,
            }
        }
        messages.insert(0, ClientMessage::Event(TerminalEvent::Input(bytes)));
        messages
    }

    /// Keeps what must be said again after a drop, and gives what to pass on now.
    fn note(&mut self, message: ClientMessage) -> Option<ClientMessage> {
        match &message {
            ClientMessage::Event(TerminalEvent::Drained) if self.stale > 0 => {
                self.stale -= 1;
                return None;
            }
            ClientMessage::Event(TerminalEvent::Drained) => {
                self.unanswered = self.unanswered.saturating_sub(1);
            }
            ClientMessage::Event(TerminalEvent::Resized(size)) => self.client.size = *size,
            ClientMessage::Event(TerminalEvent::Answered(answers)) => {
                self.client.facts.answers = *answers;
            }
            ClientMessage::Event(
                TerminalEvent::Budget(_) | TerminalEvent::Resumed | TerminalEvent::Leaving,
            ) => {}
            ClientMessage::Event(event) => {
                self.last_number += 1;
                self.untaken_bytes += wire::encode(event).map_or(0, |line| line.len());
                self.untaken.push_back((self.last_number, event.clone()));
                return Some(ClientMessage::Numbered(self.last_number, event.clone()));
            }
            ClientMessage::Board(board) => self.board = Some(board.clone()),
            _ => {}
        }
        Some(message)
    }

    /// Keeps the user's keys meanwhile, but for the two that leave.
    async fn wait_for_link(
        &mut self,
        target: &mut Target,
        mut link: watch::Receiver<LinkState>,
    ) -> Option<Exchange> {
        self.stale += std::mem::take(&mut self.unanswered);
        // One Ctrl+C interrupts, however late. More were pressed at a frozen screen, and would quit.
        let mut has_one = false;
        self.untaken
            .retain(|(_, event)| !is_ctrl_c(event) || !std::mem::replace(&mut has_one, true));
        let name = target.machine.name.clone();
        let limits = Limits { read_only: target.start.read_only, ..Limits::default() };
        let (refusals, mut refusal) = watch::channel(String::new());
        let mut finding = pin!(target.find_again(link.clone(), refusals));
        link.mark_changed();
        loop {
            tokio::select! {
                found = &mut finding => match found {
                    Ok(exchange) => return Some(exchange),
                    Err(error) => {
                        self.tell(HostMessage::Errors(format!("dsh: {error:#}\n"))).await;
                        self.tell(HostMessage::Parting(DisconnectReason::Exited(1))).await;
                        return None;
                    }
                },
                Ok(()) = link.changed() => {
                    let cause = match &*link.borrow_and_update() {
                        LinkState::Down(cause) => cause.clone(),
                        LinkState::Up(_) | LinkState::Connecting => String::new(),
                    };
                    self.show_outage(&name, &cause).await;
                }
                Ok(()) = refusal.changed() => {
                    let cause = refusal.borrow_and_update().clone();
                    self.show_outage(&name, &cause).await;
                }
                message = self.from_client.recv() => {
                    for message in self.with_rest_of_paste(message?).await {
                        self.hear_while_down(message, limits).await?;
                    }
                }
            }
        }
    }

    async fn hear_while_down(&mut self, message: ClientMessage, limits: Limits) -> Option<()> {
        let leaves = match &message {
            ClientMessage::Event(TerminalEvent::Input(key)) if key == F5 => {
                self.tell(HostMessage::Call(u64::MAX, ClientCall::LeaveForBoard(limits))).await;
                return Some(());
            }
            ClientMessage::Event(event) => is_ctrl_c(event) || *event == TerminalEvent::Leaving,
            _ => false,
        };
        if leaves {
            self.tell(HostMessage::Parting(DisconnectReason::Detached)).await;
            return None;
        }
        self.note(message);
        Some(())
    }

    /// On the last row, with the cursor put back.
    async fn show_outage(&mut self, name: &str, cause: &str) {
        let text =
            format!("Reconnecting to {name}. Keys are kept; f5 tasks, ctrl+c leaves. {cause}");
        let text = shortened(
            &printable(&one_line(&text)),
            usize::from(self.client.size.columns).max(5) - 4,
        );
        let row = format!("\x1b7\x1b[999;1H\x1b[m\x1b[2K\x1b[7m {text} \x1b[m\x1b8");
        self.request(Request::Write(row.into_bytes())).await;
    }

    /// A new host cannot tell what the old one took, so the rest goes in its draft and is not sent.
    fn start_afresh(&mut self) {
        self.mark = StayMark { id: fastrand::u64(..), is_return: false };
        let mut typed = Vec::new();
        for (_, event) in self.untaken.drain(..) {
            if let TerminalEvent::Input(bytes) = event {
                typed.extend(bytes);
            }
        }
        let text = printable(&String::from_utf8_lossy(&typed).replace('\r', "\n")).into_owned();
        if !text.trim().is_empty() {
            let paste = [PASTE_START, text.trim_end_matches('\n').as_bytes(), PASTE_END].concat();
            self.note(ClientMessage::Event(TerminalEvent::Input(paste)));
        }
    }

    /// A request of this side's own.
    async fn request(&mut self, request: Request) {
        self.stale += 1;
        self.tell(HostMessage::Request(request)).await;
    }

    async fn tell(&mut self, message: HostMessage) {
        // A client that has gone is noticed by reading.
        let _ = wire::send_async(&mut self.to_client, &message).await;
    }
}
