//! Starts a process, and relays its output and its end.

use std::future::pending;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use bytes::{Buf, Bytes};
use futures::future::join;
use rustix::buffer::spare_capacity;
use rustix::process::{Pid, WaitStatus};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::{mpsc, oneshot};

use super::ServedCall;
use super::children::Children;
use super::detached::Detached;
use super::terminal::Pty;
use super::unattended::environment_of;
use crate::plugins::world::protocol::{FaultCode, MAX_OUTPUT, WorkerFault, WorkerReply, expand};
use crate::seams::subprocess::{Exit, Spec, Stream};
use crate::support::task;

const CHUNK: usize = 64 << 10;

pub struct StartedProcess {
    pid: Pid,
    status: oneshot::Receiver<WaitStatus>,
    sources: Vec<OutputPipe>,
    /// Without it, input goes to the first source, which is then a terminal.
    input: Option<OutputPipe>,
    grace: Duration,
    children: Arc<Children>,
}

pub fn start(
    spec: &Spec,
    pty: &mut Option<Pty>,
    children: &Arc<Children>,
) -> Result<StartedProcess, WorkerFault> {
    let mut attempt = || {
        let cwd = expand(&spec.cwd);
        ensure!(
            cwd.is_dir(),
            "there is no folder {}; leave the folder out to run in the workspace",
            cwd.display()
        );
        let (id, ends, input) = match spec.terminal {
            Some(terminal) => {
                let pty = pty.take().context("this worker has no terminal")?;
                pty.spawn(spec, &cwd, terminal).map(|(id, end)| (id, vec![end], None))?
            }
            None => on_pipes(spec, &cwd)?,
        };
        let pid = Pid::from_raw(id.cast_signed()).context("the process has no id")?;
        let sources = [Stream::Stdout, Stream::Stderr].into_iter().zip(ends).map(OutputPipe::new);
        let sources = sources.collect::<io::Result<_>>()?;
        let input = input.map(|pipe| OutputPipe::new((Stream::Stdout, pipe))).transpose()?;
        let (status, children) = (children.status_of(pid), children.clone());
        Ok(StartedProcess { pid, status, sources, input, grace: spec.grace, children })
    };
    attempt().map_err(|error| {
        FaultCode::Spawn.fault(format!("cannot start {}: {error:#}", spec.program))
    })
}

/// Asks for nothing that `posix_spawn` cannot do, so that the worker is never forked.
fn on_pipes(spec: &Spec, cwd: &Path) -> anyhow::Result<(u32, Vec<OwnedFd>, Option<OwnedFd>)> {
    let mut command = Command::new(&spec.program);
    command.args(&spec.args).current_dir(cwd).process_group(0);
    for (name, value) in environment_of(spec) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.stdin(if spec.piped_input { Stdio::piped() } else { Stdio::null() });
    let (stdout, their_stdout) = io::pipe()?;
    let mut ends = vec![stdout.into()];
    if spec.merged_output {
        command.stderr(their_stdout.try_clone()?);
    } else {
        let (stderr, their_stderr) = io::pipe()?;
        command.stderr(their_stderr);
        ends.push(stderr.into());
    }
    let child = command.stdout(their_stdout).spawn()?;
    Ok((child.id(), ends, child.stdin.map(Into::into)))
}

impl StartedProcess {
    /// It leads a process group of the same id.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Returns once all of its output has been sent.
    pub async fn attend(
        mut self,
        call: &ServedCall,
        input: mpsc::UnboundedReceiver<Bytes>,
        detached: &Detached,
    ) -> Option<Exit> {
        let end = async {
            tokio::select! {
                status = &mut self.status => return status,
                () = call.stop.cancelled() => self.children.terminate(self.pid, self.grace).await,
            }
            (&mut self.status).await
        };
        let pipe = self.input.take();
        let feed = async {
            match pipe {
                // It is closed when its input ends.
                Some(pipe) => pipe.feed(call, input).await,
                None => self.sources[0].feed(call, input).await,
            }
        };
        let relay = async {
            let output = task::join_all(self.sources.iter().map(|source| source.forward(call)));
            join(output, feed).await;
            pending().await
        };
        let status = tokio::select! { status = end => status, never = relay => never };

        // All that the process wrote is in the pipes by now, whoever else still holds them.
        for source in self.sources {
            let (rest, open) = source.drain();
            if !rest.is_empty() {
                call.reply(&WorkerReply::Output(source.stream), rest.into());
            }
            if open {
                // A background child must neither block nor die of SIGPIPE.
                detached.discard_output(source);
            }
        }
        status.ok().map(exit_of)
    }
}

pub struct OutputPipe {
    stream: Stream,
    fd: AsyncFd<OwnedFd>,
}

impl OutputPipe {
    fn new((stream, fd): (Stream, OwnedFd)) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is owned.
        Ok(Self { stream, fd: unsafe { AsyncFd::register(fd) }? })
    }

    pub async fn read_to_end(&self) {
        while self.read().await.is_some() {}
    }

    /// Starts a reader that outlives the worker, and ends when the last writer does.
    pub fn hand_over(&self) -> io::Result<()> {
        let pipe = self.fd.get_ref().try_clone()?;
        rustix::io::ioctl_fionbio(&pipe, false)?;
        let mut reader = Command::new("cat");
        reader.current_dir("/").stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null());
        reader.spawn().map(drop)
    }

    /// Cancel safe: what has been read has been sent.
    async fn forward(&self, call: &ServedCall) {
        while let Ok(permit) = call.window.acquire().await
            && let Some(data) = self.read().await
        {
            permit.forget();
            call.reply(&WorkerReply::Output(self.stream), data.into());
        }
    }

    /// `None` at the end, which a terminal reports as an error.
    async fn read(&self) -> Option<Vec<u8>> {
        // A source that is always ready must not keep the only thread to itself.
        tokio::task::coop::consume_budget().await;
        let read = |fd: &OwnedFd| {
            let mut data = Vec::with_capacity(CHUNK);
            rustix::io::read(fd, spare_capacity(&mut data))?;
            Ok(data)
        };
        self.fd.async_io(Interest::READABLE, read).await.ok().filter(|data| !data.is_empty())
    }

    /// What can be read without waiting, and whether more may follow.
    fn drain(&self) -> (Vec<u8>, bool) {
        let mut data = Vec::new();
        while data.len() + CHUNK <= MAX_OUTPUT {
            data.reserve_exact(CHUNK);
            match rustix::io::read(&self.fd, spare_capacity(&mut data)) {
                Ok(1..) => {}
                ended => return (data, ended == Err(rustix::io::Errno::AGAIN)),
            }
        }
        (data, true)
    }

    /// Returns at the end of the input, which is an empty piece.
    async fn feed(&self, call: &ServedCall, mut input: mpsc::UnboundedReceiver<Bytes>) {
        while let Some(mut data) = input.recv().await
            && !data.is_empty()
        {
            call.unread.fetch_sub(data.len(), Ordering::Relaxed);
            while !data.is_empty() {
                let write = |fd: &OwnedFd| Ok(rustix::io::write(fd, &data)?);
                let Ok(written) = self.fd.async_io(Interest::WRITABLE, write).await else { return };
                data.advance(written);
            }
        }
    }
}

fn exit_of(status: WaitStatus) -> Exit {
    let Some(signal) = status.terminating_signal() else {
        return Exit::Code(status.exit_status().unwrap_or(1));
    };
    let name = match signal {
        libc::SIGHUP => "SIGHUP",
        libc::SIGINT => "SIGINT",
        libc::SIGQUIT => "SIGQUIT",
        libc::SIGILL => "SIGILL",
        libc::SIGTRAP => "SIGTRAP",
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGKILL => "SIGKILL",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGALRM => "SIGALRM",
        libc::SIGTERM => "SIGTERM",
        other => return Exit::Signal(other.to_string()),
    };
    Exit::Signal(name.to_owned())
}
