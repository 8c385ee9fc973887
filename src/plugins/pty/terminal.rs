//! One terminal: a process, an emulator, and the task that carries bytes between them.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::emulator::Emulator;
use super::keys;
use crate::kernel::Context;
use crate::seams::subprocess::{Activity, Process, Signal};
use crate::seams::terminal::Size;
use crate::seams::terminals::{
    Info, Owner, Pty, TerminalInput, TerminalPage, TerminalStatus, TerminalsChanged,
};
use crate::seams::tools::ToolError;
use crate::support::text::visible;

/// How much is fed at a time, which is as long as a view can be kept waiting.
const SLICE: usize = 1024;
const SMALLEST: Size = Size { columns: 2, rows: 1 };
const SMALLEST_FOR_AGENT: Size = Size { columns: 80, rows: 24 };

pub struct LocalPty {
    info: Info,
    pub owner: Mutex<Owner>,
    emulator: Mutex<Emulator>,
    status: watch::Sender<TerminalStatus>,
    orders: mpsc::UnboundedSender<Order>,
    closed: CancellationToken,
}

enum Order {
    Write(Bytes),
    Resize(Size),
    Signal(Signal),
    Terminate,
}

type Relayed = Result<Activity, ToolError>;

/// A process on its way.
pub trait Starting: Future<Output = Result<Box<dyn Process>, ToolError>> + Send + 'static {}

impl<F: Future<Output = Result<Box<dyn Process>, ToolError>> + Send + 'static> Starting for F {}

/// The side of a terminal that owns its process. Dropping it closes the terminal.
pub struct Pump {
    ctx: Context,
    pty: Arc<LocalPty>,
    orders: mpsc::UnboundedReceiver<Order>,
    /// To whoever else drives the process.
    relay: Option<mpsc::Sender<Relayed>>,
}

impl Pump {
    pub fn new(ctx: &Context, info: Info, owner: Owner, emulator: Emulator) -> Self {
        let (sender, orders) = mpsc::unbounded_channel();
        let pty = Arc::new(LocalPty {
            info,
            owner: Mutex::new(owner),
            emulator: Mutex::new(emulator),
            status: watch::Sender::new(TerminalStatus::Running),
            orders: sender,
            closed: CancellationToken::new(),
        });
        Self { ctx: ctx.clone(), pty, orders, relay: None }
    }

    pub fn pty(&self) -> Arc<LocalPty> {
        self.pty.clone()
    }

    /// A stand-in for the process, which hears all that it does.
    pub fn tap(&mut self) -> Box<dyn Process> {
        let (relay, relayed) = mpsc::channel(1);
        self.relay = Some(relay);
        let running = Some(self.pty.closed.clone().drop_guard());
        Box::new(OutputTap { pty: self.pty(), relayed, running })
    }

    /// Returns once the terminal has been closed, and its process has gone.
    pub async fn run(mut self, process: impl Starting) {
        self.announce();
        let end = match process.await {
            Ok(process) => self.attend(process).await,
            Err(error) => TerminalStatus::Failed(error.message),
        };
        self.pty.status.send_replace(end);
        self.announce();
        self.pty.closed.cancelled().await;
    }

    /// Output is taken only as fast as it is emulated, so a flood waits in the program.
    async fn attend(&mut self, mut process: Box<dyn Process>) -> TerminalStatus {
        let mut closing = false;
        loop {
            let activity = tokio::select! {
                biased;
                () = self.pty.closed.cancelled(), if !closing => {
                    closing = true;
                    process.terminate();
                    continue;
                }
                Some(order) = self.orders.recv() => {
                    match order {
                        Order::Write(input) => process.write(input),
                        Order::Resize(size) => process.resize(size),
                        Order::Signal(signal) => process.signal(signal),
                        Order::Terminate => process.terminate(),
                    }
                    continue;
                }
                activity = process.next() => activity,
            };
            let end = match &activity {
                Ok(Activity::Output(_, output)) => {
                    self.emulate(output, &*process);
                    None
                }
                Ok(Activity::Exited(exit)) => Some(TerminalStatus::Exited(exit.clone())),
                Err(error) => Some(TerminalStatus::Failed(error.message.clone())),
            };
            if let Some(relay) = &self.relay {
                // A tap that has gone has closed the terminal.
                let _ = relay.send(activity).await;
            }
            if let Some(end) = end {
                return end;
            }
            tokio::task::yield_now().await;
        }
    }

    fn emulate(&self, output: &[u8], process: &dyn Process) {
        for slice in output.chunks(SLICE) {
            let mut emulator = self.pty.emulator.lock();
            let replies = emulator.feed(slice);
            MutexGuard::unlock_fair(emulator);
            // A persistent shell's programs were told that their terminal is dumb.
            if !replies.is_empty() && self.relay.is_none() {
                process.write(replies.into());
            }
        }
        self.pty.status.send_modify(|_| {});
        self.announce();
    }

    fn announce(&self) {
        self.ctx.emit(&TerminalsChanged { id: self.pty.info.id.clone() });
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.pty.close();
        if self.pty.is_running() {
            self.pty.status.send_replace(TerminalStatus::Failed("it was shut down".to_owned()));
        }
        self.announce();
    }
}

impl LocalPty {
    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    /// A process that has ended has no use for it.
    fn order(&self, order: Order) {
        if self.is_running() {
            let _ = self.orders.send(order);
        }
    }
}

impl Pty for LocalPty {
    fn info(&self) -> &Info {
        &self.info
    }

    fn owner(&self) -> Owner {
        self.owner.lock().clone()
    }

    fn page(&self, first: u64) -> TerminalPage {
        self.emulator.lock().page(first)
    }

    fn prompt(&self) -> String {
        self.emulator.lock().cursor_row().text()
    }

    fn status(&self) -> watch::Receiver<TerminalStatus> {
        self.status.subscribe()
    }

    fn send(&self, input: TerminalInput) {
        let modes = self.emulator.lock().modes();
        self.order(Order::Write(keys::encode(&input, modes).into()));
    }

    fn print(&self, text: &str) {
        let mut emulator = self.emulator.lock();
        let start = if emulator.cursor_row().runs.is_empty() { "" } else { "\r\n" };
        emulator.feed(format!("{start}{}", visible(text).replace('\n', "\r\n")).as_bytes());
    }

    fn fit(&self, size: Size) {
        let least =
            if matches!(self.owner(), Owner::Agent(_)) { SMALLEST_FOR_AGENT } else { SMALLEST };
        let size =
            Size { columns: size.columns.max(least.columns), rows: size.rows.max(least.rows) };
        let mut emulator = self.emulator.lock();
        if emulator.size() == size {
            return;
        }
        emulator.resize(size);
        // What the model gets from its shell must not depend on who is watching.
        if !matches!(self.owner(), Owner::Shell(_)) {
            self.order(Order::Resize(size));
        }
    }

    fn signal(&self, signal: Signal) {
        self.order(Order::Signal(signal));
    }

    fn close(&self) {
        self.closed.cancel();
    }
}

struct OutputTap {
    pty: Arc<LocalPty>,
    relayed: mpsc::Receiver<Relayed>,
    /// Closes the terminal, unless the process has ended: then its last screen stays.
    running: Option<DropGuard>,
}

#[async_trait]
impl Process for OutputTap {
    async fn next(&mut self) -> Result<Activity, ToolError> {
        let gone = || Err(ToolError::new("TERMINAL_ENDED", "the shell's terminal was shut down"));
        let activity = self.relayed.recv().await.unwrap_or_else(gone);
        if !matches!(activity, Ok(Activity::Output(..))) {
            self.running.take().map(DropGuard::disarm);
        }
        activity
    }

    fn write(&self, input: Bytes) {
        self.pty.order(Order::Write(input));
    }

    fn resize(&self, size: Size) {
        self.pty.order(Order::Resize(size));
    }

    fn signal(&self, signal: Signal) {
        self.pty.signal(signal);
    }

    fn terminate(&mut self) {
        self.pty.order(Order::Terminate);
    }
}
