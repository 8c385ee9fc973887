//! What a client sends to the host on its screen, and holds back while it moves to another.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;

use super::Connection;
use crate::plugins::host::wire::{self, ClientMessage};
use crate::seams::tasks::TaskId;
use crate::seams::terminal::TerminalEvent;

/// The sending half of one connection.
pub struct Outlet {
    task: Mutex<TaskId>,
    socket: UnixStream,
    /// Held for the whole of a message, which may block.
    sending: Mutex<()>,
    last_key: Mutex<Option<Instant>>,
}

impl Outlet {
    pub fn of(connection: &Connection) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            task: Mutex::new(connection.task.clone()),
            socket: connection.socket.try_clone()?,
            sending: Mutex::default(),
            last_key: Mutex::default(),
        }))
    }

    pub fn task(&self) -> TaskId {
        self.task.lock().clone()
    }

    pub fn set_host(&self, host: String) {
        self.task.lock().host = host;
    }

    /// When the user last typed for this host.
    pub fn last_key(&self) -> Option<Instant> {
        *self.last_key.lock()
    }

    /// Blocks. A host that has gone is noticed by reading, once its last words are in.
    pub fn send(&self, message: &impl Serialize) {
        let _sending = self.sending.lock();
        let _ = wire::send(&self.socket, message);
    }

    pub fn close(&self) {
        // It fails only if the host closed first.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

/// Where the terminal goes once the host on the screen has handed it back.
pub enum Destination {
    Task(Connection),
    /// Its host needs another program, which must find the terminal restored.
    Outside(TaskId),
}

pub struct Uplink {
    current: watch::Sender<Arc<Outlet>>,
    next: Mutex<Option<Destination>>,
    /// From when the user chose another task, their keys are for that one.
    held: Mutex<Option<Vec<TerminalEvent>>>,
}

impl Uplink {
    pub fn new(first: &Connection) -> io::Result<Self> {
        let current = watch::Sender::new(Outlet::of(first)?);
        Ok(Self { current, next: Mutex::default(), held: Mutex::default() })
    }

    pub fn current(&self) -> Arc<Outlet> {
        self.current.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Outlet>> {
        self.current.subscribe()
    }

    /// Blocks.
    pub fn tell(&self, event: TerminalEvent) {
        if !matches!(event, TerminalEvent::Input(_)) {
            return self.current().send(&ClientMessage::Event(event));
        }
        if let Some(held) = self.held.lock().as_mut() {
            return held.push(event);
        }
        let outlet = self.current();
        *outlet.last_key.lock() = Some(Instant::now());
        outlet.send(&ClientMessage::Event(event));
    }

    pub fn head_for(&self, destination: Destination) {
        self.held.lock().get_or_insert_default();
        *self.next.lock() = Some(destination);
    }

    /// Gives up any move.
    pub fn stay(&self) {
        self.next.lock().take();
    }

    pub fn take_destination(&self) -> Option<Destination> {
        self.next.lock().take()
    }

    /// Blocks. The new host gets the keys that were held, before any others.
    pub fn arrive(&self, outlet: Arc<Outlet>) {
        let mut held = self.held.lock();
        self.current.send_replace(outlet.clone()).close();
        for event in held.take().unwrap_or_default() {
            outlet.send(&ClientMessage::Event(event));
        }
    }
}
