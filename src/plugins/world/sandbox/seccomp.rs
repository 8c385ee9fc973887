//! Refuses the system calls that would get round the other rules.

use std::collections::BTreeMap;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, c_int};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::supervisor::MODE_CALLS;

/// By the number of the call. With no rules, every use of it matches.
pub type CallRules = BTreeMap<i64, Vec<SeccompRule>>;

/// Which Internet sockets can be made.
#[derive(Clone, Copy, PartialEq)]
pub enum Internet {
    None,
    /// The only kind that Landlock can hold to a port.
    Tcp,
    /// Every kind is allowed, since they lead nowhere in a namespace of the worker's own.
    Any,
}

pub fn restrict(internet: Internet) -> anyhow::Result<()> {
    let families: &[c_int] = match internet {
        Internet::None => &[AF_UNIX, AF_NETLINK],
        _ => &[AF_UNIX, AF_NETLINK, AF_INET, AF_INET6],
    };
    // Each rule describes a call to refuse. The arguments are `socket(family, type, protocol)`.
    let mut sockets = vec![rule(families.iter().map(|family| (0, Ne, *family)))?];
    // io_uring is refused, because it can make sockets without calling `socket`.
    let mut refused = BTreeMap::from([(libc::SYS_io_uring_setup, Vec::new())]);
    if internet == Internet::Tcp {
        for family in [AF_INET, AF_INET6] {
            sockets.push(rule([(0, Eq, family), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)])?);
            for kind in (0..16).filter(|kind| *kind != libc::SOCK_STREAM) {
                sockets.push(rule([(0, Eq, family), (1, MaskedEq(15), kind)])?);
            }
        }
        // TCP Fast Open is refused, because it connects without calling `connect`.
        for (call, flags_argument) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            let fast = libc::MSG_FASTOPEN;
            refused.insert(call, vec![rule([(flags_argument, MaskedEq(fast as u64), fast)])?]);
        }
    }
    refused.insert(libc::SYS_socket, sockets);
    refuse(refused, libc::ENETUNREACH)
}

/// Landlock has no say over modes, owners and times.
pub fn refuse_changes_of_mode() -> anyhow::Result<()> {
    refuse(MODE_CALLS.iter().map(|call| (call.number, Vec::new())).collect(), libc::EACCES)
}

/// A pair that is connected from the start, as between a parent and its child, can still be made.
pub fn refuse_unix_sockets() -> anyhow::Result<()> {
    let sockets = (libc::SYS_socket, vec![rule([(0, Eq, AF_UNIX)])?]);
    refuse([sockets, (libc::SYS_io_uring_setup, Vec::new())].into(), libc::EACCES)
}

fn refuse(calls: CallRules, error: c_int) -> anyhow::Result<()> {
    let program = compile(calls, SeccompAction::Errno(error.cast_unsigned()))?;
    Ok(seccompiler::apply_filter(&program)?)
}

pub fn compile(mut calls: CallRules, action: SeccompAction) -> anyhow::Result<BpfProgram> {
    if cfg!(target_arch = "x86_64") {
        // The x32 ABI has the same calls under numbers with this bit set.
        const X32: i64 = 0x4000_0000;
        calls.extend(calls.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let arch = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(calls, SeccompAction::Allow, action, arch)?.try_into()?)
}

/// Matches a call whose arguments, by position, all compare so.
pub fn rule(
    all: impl IntoIterator<Item = (u8, SeccompCmpOp, c_int)>,
) -> anyhow::Result<SeccompRule> {
    let conditions = all.into_iter().map(|(argument, comparison, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
    });
    Ok(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?)
}
