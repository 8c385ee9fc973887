//! Judges the system calls that Landlock cannot, on a thread of the worker that is not confined.
//!
//! The kernel stops a command at such a call and asks. A call that is let through reads its
//! arguments again, so a program that was written to swap them in between can win that race.

mod caller;
mod modes;
mod sockets;
mod terminals;

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::{fs, io, mem, thread};

use libc::c_int;
use seccompiler::{SeccompAction, SeccompCmpOp};

use self::caller::Caller;
pub use self::modes::MODE_CALLS;
use self::sockets::Sockets;
use super::plan::SandboxPlan;
use super::seccomp::{self, CallRules};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Duties {
    /// Modes, owners and times change only in writable folders.
    pub modes: bool,
    pub named_sockets: bool,
    pub abstract_sockets: bool,
    /// A command can open the terminals that it made, although `/dev/pts` is closed.
    pub terminals: bool,
}

enum Ruling {
    /// The kernel goes on with the call, under all the other rules.
    Proceed,
    Refuse(c_int),
    /// The call returns this file.
    Give {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

pub struct Supervisor {
    duties: Duties,
    listener: mpsc::Sender<OwnedFd>,
}

impl Supervisor {
    /// Call this before the thread confines itself. `None` if there is nothing to do, or no way to.
    pub fn start(plan: &Arc<SandboxPlan>, duties: Duties) -> Option<Self> {
        if duties == Duties::default() || !is_possible() {
            return None;
        }
        let (listener, received) = mpsc::channel();
        let plan = plan.clone();
        let serve = move || received.recv().map(|listener| serve(&listener, &plan, duties));
        thread::Builder::new().name("supervisor".to_owned()).spawn(serve).ok()?;
        Some(Self { duties, listener })
    }

    /// Puts this thread, and all that it starts, under supervision. That fails where something
    /// supervises it already, as some container engines do.
    pub fn attach(self) -> bool {
        listen(self.duties).is_ok_and(|listener| self.listener.send(listener).is_ok())
    }
}

/// It takes Linux 5.14 to hand a file to a caller, and the right to read a child's memory.
fn is_possible() -> bool {
    let names = rustix::system::uname();
    let release = names.release().to_string_lossy();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|it| it.parse().ok()).collect();
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    version[..] >= [5, 14][..] && !matches!(scope.trim(), "2" | "3")
}

fn calls_for(duties: Duties) -> anyhow::Result<CallRules> {
    let mut calls = CallRules::new();
    if duties.modes {
        calls.extend(MODE_CALLS.iter().map(|call| (call.number, Vec::new())));
    }
    if duties.named_sockets {
        let numbers = [libc::SYS_bind, libc::SYS_connect, libc::SYS_io_uring_setup];
        calls.extend(numbers.map(|number| (number, Vec::new())));
    }
    if duties.terminals {
        // A terminal is opened to read and write, and never created. Few other files are.
        let mask = SeccompCmpOp::MaskedEq((libc::O_ACCMODE | libc::O_CREAT) as u64);
        for (number, path) in terminals::OPEN_CALLS {
            calls.insert(*number, vec![seccomp::rule([(path + 1, mask.clone(), libc::O_RDWR)])?]);
        }
        let open_peer = seccomp::rule([(1, SeccompCmpOp::Eq, libc::TIOCGPTPEER as c_int)])?;
        calls.insert(libc::SYS_ioctl, vec![open_peer]);
    }
    Ok(calls)
}

fn listen(duties: Duties) -> anyhow::Result<OwnedFd> {
    const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;
    // The compiler has no action for asking a listener, so another stands in for it.
    let mut program = seccomp::compile(calls_for(duties)?, SeccompAction::Trace(0))?;
    for instruction in program.iter_mut().filter(|instruction| instruction.code == RETURN) {
        instruction.k = match instruction.k {
            libc::SECCOMP_RET_TRACE => libc::SECCOMP_RET_USER_NOTIF,
            // This is what it has for 32-bit programs, which should run.
            libc::SECCOMP_RET_KILL_PROCESS => libc::SECCOMP_RET_ALLOW,
            other => other,
        };
    }
    let len = program.len().try_into()?;
    let program = libc::sock_fprog { len, filter: program.as_mut_ptr().cast() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: `program` points at as many instructions as it says, and the kernel copies them.
        let fd = unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        };
        // SAFETY: the descriptor is new, and nothing else owns it.
        (fd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(fd as c_int) })
    };
    // With this flag, which Linux 5.19 added, a signal does not make the caller's wait fail.
    let listener = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|| install(0));
    listener.ok_or_else(|| io::Error::last_os_error().into())
}

fn serve(listener: &OwnedFd, plan: &SandboxPlan, duties: Duties) {
    let mut sockets = Sockets::new(plan, duties.abstract_sockets);
    loop {
        // SAFETY: it is all integers, and the kernel wants it zeroed.
        let mut question: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request fills in just such a struct.
        let status = unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut question)
        };
        if status != 0 {
            match io::Error::last_os_error().raw_os_error() {
                // A signal came, or the caller was killed first.
                Some(libc::EINTR | libc::ENOENT) => continue,
                _ => return,
            }
        }
        let caller = Caller::new(question.pid, question.data.args);
        let number = i64::from(question.data.nr);
        let ruling = match number {
            libc::SYS_bind => sockets.bind(&caller),
            libc::SYS_connect => sockets.connect(&caller),
            // A ring could connect without asking. Libraries do without one, and without a
            // terminal's peer by descriptor they open it by name.
            libc::SYS_io_uring_setup | libc::SYS_ioctl => Ruling::Refuse(libc::EPERM),
            _ => terminals::open(&caller, number)
                .or_else(|| modes::change(&caller, number, plan))
                .unwrap_or(Ruling::Refuse(libc::ENOSYS)),
        };
        answer(listener, question.id, ruling);
    }
}

/// This fails only if the caller has been killed meanwhile.
fn answer(listener: &OwnedFd, id: u64, ruling: Ruling) {
    let (error, flags) = match ruling {
        Ruling::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Ruling::Refuse(error) => (-error, 0),
        Ruling::Give { file, closes_on_exec } => {
            let gift = libc::seccomp_notif_addfd {
                id,
                flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                srcfd: file.as_raw_fd().cast_unsigned(),
                newfd: 0,
                newfd_flags: if closes_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
            };
            // SAFETY: the request reads just such a struct.
            if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &gift) }
                >= 0
            {
                return;
            }
            (-libc::EMFILE, 0)
        }
    };
    let response = libc::seccomp_notif_resp { id, val: 0, error, flags };
    // SAFETY: the request reads just such a struct.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
}
