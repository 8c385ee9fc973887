//! The worker: this binary again, confined once, serving calls on its standard input and output.

mod children;
mod detached;
mod files;
mod inspection;
mod process;
mod terminal;
mod tunnel;
mod unattended;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::{env, io};

use bytes::Bytes;
use rustix::process::Signal;
use tokio::io::BufReader;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use self::children::Children;
use self::detached::Detached;
use self::inspection::Inspector;
use self::terminal::{Controls, Pty};
use self::tunnel::Tunnels;
use super::protocol::{
    self, FaultCode, Frame, Health, Outbox, WINDOW, WORKER_FLAG, WorkerFault, WorkerReply,
    WorkerRequest, WorkerSetup,
};
use super::sandbox::{self, Confined};
use crate::seams::checkpoints::StoreServer;
use crate::seams::sandbox::Enforcement;
use crate::seams::subprocess::Spec;
use crate::support::task;

/// A terminal's input is dropped while this much lies unread, as from a program that asks its
/// terminal questions and never reads the answers.
const MAX_UNREAD_TYPED: usize = 256 << 10;
/// A gap would corrupt what comes through a pipe, so a program this far behind is stopped instead.
const MAX_UNREAD_PIPED: usize = 128 << 20;

/// Never returns in a process that was started as a worker. It must be called while there is only
/// one thread, since Landlock confines only its caller and what that starts.
pub fn serve_if_asked(store: StoreServer) {
    let mut args = env::args_os().skip(1);
    if args.next().is_some_and(|flag| flag == WORKER_FLAG) {
        let setup = serde_json::from_slice(args.next().unwrap_or_default().as_encoded_bytes());
        let Err(error) =
            setup.map_err(Into::into).and_then(|setup| run(&setup, args.next(), store));
        eprintln!("dsh {WORKER_FLAG}: {error:#}");
        std::process::exit(1);
    }
}

fn run(
    setup: &WorkerSetup,
    handover: Option<OsString>,
    store: StoreServer,
) -> anyhow::Result<std::convert::Infallible> {
    // Leaves the user's terminal and its signals. This fails only if there is nothing to leave.
    let _ = rustix::process::setsid();
    // If `dsh` itself runs under `nohup`, its commands must not all look detached.
    // SAFETY: the default action is no handler, and there is only one thread.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
    let entering = sandbox::begin(setup, handover)?;
    sandbox::prepare()?;
    let (input, output) = take_stdio()?;
    let pty = setup.terminal.then(Pty::open).transpose()?;
    // SAFETY: the runtime has yet to be made.
    let proxy = setup.has_proxy().then(|| unsafe { tunnel::listen() }).transpose()?;
    let port = proxy.as_ref().map(TcpListener::local_addr).transpose()?.map(|it| it.port());
    // SAFETY: the runtime has yet to be made.
    let confined = unsafe { entering.finish(pty.as_ref().and_then(Pty::path), port) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(serve(input, output, confined, pty, proxy, setup.store.then_some(store)))?;
    // Dropping the runtime would also wait for searches that nobody wants any more.
    files::stop_writing();
    (store.stop)();
    std::process::exit(0)
}

/// Moves the protocol to descriptors that no child inherits.
fn take_stdio() -> io::Result<(OwnedFd, OwnedFd)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::io::ioctl_fionbio(&input, true)?;
    rustix::io::ioctl_fionbio(&output, true)?;
    Ok((input, output))
}

async fn serve(
    input: OwnedFd,
    output: OwnedFd,
    confined: Confined,
    pty: Option<Pty>,
    proxy: Option<TcpListener>,
    store: Option<StoreServer>,
) -> anyhow::Result<()> {
    let mut input = BufReader::new(pipe::Receiver::from_owned_fd_unchecked(input)?);
    let output = pipe::Sender::from_owned_fd_unchecked(output)?;
    let mut terminated = signal(SignalKind::terminate())?;
    let (outbox, queued) = Outbox::new();
    let (enforcement, plan) = (confined.enforcement.clone(), confined.plan.clone());
    let refuses = matches!(enforcement, Some(Enforcement::Unavailable { .. }));
    outbox.send(0, &WorkerReply::Ready(enforcement), Bytes::new())?;

    let controls = pty.as_ref().map(Pty::controls).transpose()?;
    // An interactive shell ignores TERM, and saves its history on HUP.
    let children =
        Children::new(if pty.is_some() { &[Signal::TERM, Signal::HUP] } else { &[Signal::TERM] });
    // The store waits for its own children, whose statuses a reaper would take from it.
    if store.is_none() {
        children.keep_reaping()?;
    }
    let detached = Arc::new(Detached::new(children.clone()));
    let finished = CancellationToken::new();
    let inspector = Inspector::new(plan.clone());
    if store.is_none() && pty.is_none() && !plan.project.is_empty() {
        let inspector = inspector.clone();
        task::spawn_blocking(move || inspector.take_first_look());
    }
    let mut worker = Worker {
        outbox,
        children: children.clone(),
        detached: detached.clone(),
        finished: finished.clone(),
        is_released: false,
        confined,
        inspector,
        store,
        tunnels: proxy.map(Tunnels::new).transpose()?,
        pty,
        controls,
        calls: HashMap::new(),
    };
    let listen = async {
        while let Ok(frame) = Frame::read(&mut input).await
            && !refuses
        {
            worker.handle(frame);
        }
    };
    tokio::select! {
        () = listen => {}
        _ = protocol::write_all(queued, output) => {}
        _ = terminated.recv() => {}
        () = finished.cancelled() => {}
    }
    if worker.is_released && !detached.end_others().await.is_empty() {
        detached.hand_over_pipes();
        return Ok(());
    }
    children.end_all().await;
    plan.remove_forbidden();
    Ok(())
}

struct Worker {
    outbox: Outbox,
    children: Arc<Children>,
    detached: Arc<Detached>,
    /// Fires when the worker has nothing left to do.
    finished: CancellationToken,
    /// Whether what is detached runs on when the worker ends.
    is_released: bool,
    confined: Confined,
    inspector: Arc<Inspector>,
    store: Option<StoreServer>,
    tunnels: Option<Arc<Tunnels>>,
    pty: Option<Pty>,
    controls: Option<Controls>,
    calls: HashMap<u32, Weak<ServedCall>>,
}

/// One request being served.
struct ServedCall {
    id: u32,
    outbox: Outbox,
    /// One permit for each frame of output that may be sent.
    window: Semaphore,
    stop: CancellationToken,
    input: mpsc::UnboundedSender<Bytes>,
    /// How many bytes wait in `input`.
    unread: AtomicUsize,
}

impl ServedCall {
    fn reply(&self, reply: &WorkerReply, data: Bytes) {
        if let Err(error) = self.outbox.send(self.id, reply, data) {
            self.fail(FaultCode::Io.fault(format!("cannot send the result: {error}")));
        }
    }

    fn answer_on_a_thread(
        self: Arc<Self>,
        work: impl FnOnce(&CancellationToken) -> Result<(WorkerReply, Bytes), WorkerFault>
        + Send
        + 'static,
    ) {
        task::spawn_blocking(move || {
            let crashed = |_| Err(FaultCode::Io.fault("the operation crashed; use bash instead"));
            match catch_unwind(AssertUnwindSafe(|| work(&self.stop))).unwrap_or_else(crashed) {
                Ok((reply, data)) => self.reply(&reply, data),
                Err(fault) => self.fail(fault),
            }
        });
    }

    fn fail(&self, fault: WorkerFault) {
        self.reply(&WorkerReply::Failed(fault), Bytes::new());
    }
}

impl Worker {
    fn handle(&mut self, Frame { call: id, message, data }: Frame<WorkerRequest>) {
        match (message, self.calls.get(&id).and_then(Weak::upgrade)) {
            (WorkerRequest::Spawn(spec), _) => self.spawn(id, spec),
            (WorkerRequest::File(op), _) => {
                let ((call, _), plan) = (self.begin(id), self.confined.plan.clone());
                call.answer_on_a_thread(move |stop| files::perform(op, &data, &plan, stop));
            }
            (WorkerRequest::Inspect(op), _) => {
                let ((call, _), inspector) = (self.begin(id), self.inspector.clone());
                call.answer_on_a_thread(move |_| Ok((inspector.perform(op)?, Bytes::new())));
            }
            (WorkerRequest::Store, _) => {
                let (call, _) = self.begin(id);
                let Some(StoreServer { answer, .. }) = self.store else {
                    return call.fail(FaultCode::Io.fault("this worker keeps no checkpoints"));
                };
                task::spawn_blocking(move || {
                    let crashed = |_| Err(anyhow::anyhow!("it crashed; please report this"));
                    match catch_unwind(AssertUnwindSafe(|| answer(&data))).unwrap_or_else(crashed) {
                        Ok(answer) => call.reply(&WorkerReply::Relayed, answer.into()),
                        Err(error) => call.fail(FaultCode::Io.fault(format!("{error:#}"))),
                    }
                });
            }
            (WorkerRequest::Check, _) => {
                let idle = !self.children.reap();
                let health = Health { outdated: self.confined.is_outdated(idle), idle };
                self.begin(id).0.reply(&WorkerReply::Health(health), Bytes::new());
            }
            (WorkerRequest::IsReplaceable, _) => {
                let is_in_use = self.children.reap() || self.confined.holds_ipc_objects();
                let inspector = self.inspector.clone();
                self.begin(id).0.answer_on_a_thread(move |_| {
                    let is_replaceable = !is_in_use && !inspector.knows_more_than_the_disk();
                    Ok((files::done(&is_replaceable)?, Bytes::new()))
                });
            }
            (WorkerRequest::CloseTerminal, _) => {
                // The call is stopped next, which would end the detached processes too.
                self.calls.clear();
                let detached = self.detached.clone();
                let finished = self.finished.clone();
                task::spawn(async move {
                    if detached.end_others().await.is_empty() {
                        finished.cancel();
                    }
                });
            }
            (WorkerRequest::Release, _) => {
                // Nothing may escape a sandbox, whatever the other side asks for.
                self.is_released = self.confined.enforcement.is_none();
                let (call, _) = self.begin(id);
                let detached = self.detached.clone();
                task::spawn(async move {
                    call.reply(&WorkerReply::Released(detached.end_others().await), Bytes::new());
                });
            }
            (WorkerRequest::Tunnel(op), _) => {
                let ((call, _), Some(tunnels)) = (self.begin(id), self.tunnels.clone()) else {
                    return;
                };
                task::spawn(async move {
                    match call.stop.run_until_cancelled(tunnels.perform(id, op, data)).await {
                        Some(Ok(data)) => call.reply(&WorkerReply::Relayed, data),
                        Some(Err(error)) => call.fail(FaultCode::Io.fault(error.to_string())),
                        None => {}
                    }
                });
            }
            (WorkerRequest::CloseTunnel, _) => {
                if let Some(tunnels) = &self.tunnels {
                    tunnels.close(id);
                }
            }
            (WorkerRequest::Input, Some(call)) => self.pass_input(&call, data),
            // Either fails only if the program has gone.
            (WorkerRequest::Resize { rows, cols }, _) => {
                drop(self.controls.as_ref().map(|it| it.resize(rows, cols)))
            }
            (WorkerRequest::Signal(signal), _) => {
                drop(self.controls.as_ref().map(|it| it.signal(signal)))
            }
            (WorkerRequest::Ack, Some(call)) => call.window.add_permits(WINDOW / 2),
            (WorkerRequest::Stop, Some(call)) => call.stop.cancel(),
            (WorkerRequest::Input | WorkerRequest::Ack | WorkerRequest::Stop, _) => {}
        }
    }

    fn spawn(&mut self, id: u32, spec: Spec) {
        let (call, input) = self.begin(id);
        let plan = self.confined.plan.clone();
        let is_command = spec.unattended && spec.terminal.is_none();
        if is_command {
            self.inspector.take_first_look();
        }
        let started = match process::start(&spec, &mut self.pty, &self.children) {
            Ok(started) => started,
            Err(fault) => return call.fail(fault),
        };
        let pid = started.pid();
        if is_command {
            self.inspector.note_command(pid);
        }
        let detached = self.detached.clone();
        if spec.terminal.is_some() {
            detached.set_terminal_shell(pid);
        }
        task::spawn(async move {
            let exit = started.attend(&call, input, &detached).await;
            plan.remove_forbidden();
            if spec.detaches && !call.stop.is_cancelled() {
                detached.add_group(pid);
            }
            if let Some(exit) = exit {
                let reply = WorkerReply::Exited { exit, has_detached: detached.has_new() };
                call.reply(&reply, Bytes::new());
            }
        });
    }

    fn pass_input(&self, call: &ServedCall, data: Bytes) {
        let unread = call.unread.load(Ordering::Relaxed);
        if self.controls.is_some() && unread >= MAX_UNREAD_TYPED {
            return;
        }
        if unread >= MAX_UNREAD_PIPED {
            call.fail(FaultCode::Io.fault("it does not read its input, and was stopped"));
            return call.stop.cancel();
        }
        call.unread.fetch_add(data.len(), Ordering::Relaxed);
        drop(call.input.send(data));
    }

    fn begin(&mut self, id: u32) -> (Arc<ServedCall>, mpsc::UnboundedReceiver<Bytes>) {
        let (input, typed) = mpsc::unbounded_channel();
        let (window, stop) = (Semaphore::new(WINDOW), CancellationToken::new());
        let (outbox, unread) = (self.outbox.clone(), AtomicUsize::new(0));
        let call = Arc::new(ServedCall { id, outbox, window, stop, input, unread });
        self.calls.retain(|_, call| call.strong_count() > 0);
        self.calls.insert(id, Arc::downgrade(&call));
        (call, typed)
    }
}
