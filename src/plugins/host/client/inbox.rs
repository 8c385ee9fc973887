//! What a client hears from the host on its screen, and its move from that host to the next.

use std::fs::File;
use std::io::{self, BufReader};
use std::iter;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use super::calls::News;
use super::uplink::{Destination, Outlet, Uplink};
use super::{ClientEnding, Connection, Fleet, new_page, read_errors};
use crate::log::SessionId;
use crate::plugins::host::login;
use crate::plugins::host::terminal::driver::Driver;
use crate::plugins::host::terminal::own_facts;
use crate::plugins::host::terminal::tty::Tty;
use crate::plugins::host::wire::{self, ClientInfo, ClientMessage, DisconnectReason, HostMessage};
use crate::seams::tasks::{Order, TaskId};
use crate::seams::terminal::{Facts, Modes, Request, TerminalEvent};

/// Below the caret lies the footer of a screen that was not handed back.
const PAST_THE_SCREEN: &[u8] = b"\r\n\x1b[J";

pub struct Inbox {
    uplink: Arc<Uplink>,
    driver: Arc<Driver>,
    tty: Arc<Tty>,
    fleet: Arc<Fleet>,
    news: UnboundedSender<News>,
    host: Heard,
    /// Set if the terminal is to be restored and then given to this task.
    moves_to: Option<TaskId>,
}

/// Of one host.
struct Heard {
    /// It is on this machine.
    is_near: bool,
    socket: BufReader<UnixStream>,
    errors: Option<File>,
    far_errors: String,
    session: Option<SessionId>,
    /// What the user typed there for the next host.
    typed: Option<Order>,
    has_painted: bool,
    end: Option<io::Result<DisconnectReason>>,
}

impl Heard {
    fn of(Connection { task, socket, errors, .. }: Connection) -> Self {
        let socket = BufReader::new(socket);
        Self {
            is_near: task.machine.is_none(),
            socket,
            errors,
            far_errors: String::new(),
            session: None,
            typed: None,
            has_painted: false,
            end: None,
        }
    }
}

impl Inbox {
    /// Gives the first host the terminal.
    pub fn begin(
        mut first: Connection,
        uplink: Arc<Uplink>,
        driver: Arc<Driver>,
        tty: Arc<Tty>,
        fleet: Arc<Fleet>,
        news: UnboundedSender<News>,
    ) -> Self {
        let arrival = first.arrival.take();
        let inbox =
            Self { uplink, driver, tty, fleet, news, host: Heard::of(first), moves_to: None };
        inbox.introduce(&inbox.uplink.current(), Vec::from_iter(arrival));
        inbox
    }

    fn introduce(&self, outlet: &Outlet, arrival: Vec<Order>) {
        let task = outlet.task();
        let answers = self.tty.inquiry.answers();
        let facts = Facts { far_host: task.machine.is_some(), answers, ..own_facts() };
        self.driver.set_far_host(facts.far_host);
        let sockets = if task.machine.is_some() { Vec::new() } else { login::sockets() };
        outlet.send(&ClientInfo { size: self.tty.size(), facts, sockets, stay: None });
        if let Some(board) = self.fleet.board_for(&task) {
            outlet.send(&ClientMessage::Board(board));
        }
        for order in arrival {
            outlet.send(&ClientMessage::Arrival(order));
        }
    }

    /// Blocks, carrying out the hosts' requests. Keys are read until `reading` is dropped.
    pub fn follow(mut self, reading: impl Sized) -> ClientEnding {
        let driver = self.driver.clone();
        let mut handed_back = false;
        let served = driver.serve(iter::from_fn(|| {
            let request = self.next_request();
            handed_back = request == Some(Request::Close);
            request
        }));
        drop(reading);
        if served.is_err() {
            return ClientEnding::TerminalLost;
        }
        if let Some(task) = self.moves_to {
            self.uplink.current().close();
            return ClientEnding::Moved(task);
        }
        driver.tell(TerminalEvent::Drained);
        while self.receive().is_some() {}

        let errors = read_errors(self.host.errors) + &self.host.far_errors;
        let orphan = self.host.session.filter(|_| !handed_back);
        match self.host.end.and_then(Result::ok) {
            Some(DisconnectReason::Exited(status)) => {
                ClientEnding::Exited { status, errors, orphan }
            }
            Some(DisconnectReason::Detached) => ClientEnding::Detached,
            Some(DisconnectReason::Displaced) => ClientEnding::Displaced,
            Some(DisconnectReason::Moved(host)) => {
                ClientEnding::Moved(TaskId { host, ..self.uplink.current().task() })
            }
            None => ClientEnding::Crashed { errors, orphan },
        }
    }

    /// A host that lets go of the terminal is followed by the next, if the user has chosen one.
    fn next_request(&mut self) -> Option<Request> {
        loop {
            let request = self.receive();
            if !matches!(request, None | Some(Request::Close)) {
                if !std::mem::replace(&mut self.host.has_painted, true) {
                    let _ = self.news.send(News::Painted);
                }
                return request;
            }
            if self.host.has_painted && request.is_none() {
                let _ = self.tty.write(PAST_THE_SCREEN);
            }
            match self.uplink.take_destination() {
                Some(Destination::Task(next)) => self.move_to(next).ok()?,
                Some(Destination::Outside(task)) => {
                    self.moves_to = Some(task);
                    return request;
                }
                None => return request,
            }
        }
    }

    fn move_to(&mut self, mut next: Connection) -> io::Result<()> {
        self.tty.set_modes(Modes::default())?;
        self.tty.write(&new_page(self.tty.size().rows))?;
        let outlet = Outlet::of(&next)?;
        let mut arrival = Vec::from_iter(next.arrival.take());
        // A far host may send the user to the board of this machine, and must not type there.
        let may_type =
            self.host.is_near || next.task.machine == self.uplink.current().task().machine;
        if let Some(typed) = self.host.typed.take().filter(|_| may_type) {
            arrival.retain(|order| !matches!(order, Order::Type { .. }));
            arrival.push(typed);
        }
        self.introduce(&outlet, arrival);
        self.uplink.arrive(outlet);
        self.host = Heard::of(next);
        Ok(())
    }

    /// `None` once the host has no more to say.
    fn receive(&mut self) -> Option<Request> {
        let host = &mut self.host;
        let is_near = host.is_near;
        while host.end.is_none() {
            match wire::receive(&mut host.socket) {
                Ok(HostMessage::Request(request)) => return Some(request),
                Ok(HostMessage::Holding(session)) => host.session = session,
                Ok(HostMessage::TypedOnTheWay { sent, draft }) => {
                    host.typed = Some(Order::Type { sent, draft });
                }
                Ok(HostMessage::Errors(errors)) => host.far_errors = errors,
                Ok(HostMessage::Replaced(id)) => self.uplink.current().set_host(id),
                Ok(HostMessage::Parting(reason)) => host.end = Some(Ok(reason)),
                Ok(HostMessage::Call(number, call)) => {
                    let _ = self.news.send(News::Call(self.uplink.current(), number, call));
                }
                // These end up in commands that the client runs, so no other machine may choose them.
                Ok(HostMessage::Machines(machines)) if is_near => {
                    let _ = self.news.send(News::Machines(machines));
                }
                Ok(HostMessage::StartedWith(start)) if is_near => {
                    self.fleet.note_flags(start.inherited)
                }
                Ok(
                    HostMessage::Machines(_)
                    | HostMessage::StartedWith(_)
                    | HostMessage::Taken(_)
                    | HostMessage::Ready,
                ) => {}
                // It may be a newer host's request, and each of those waits for its answer.
                Err(error) if wire::is_unknown(&error) => return Some(Request::Write(Vec::new())),
                Err(error) => host.end = Some(Err(error)),
            }
        }
        None
    }
}
