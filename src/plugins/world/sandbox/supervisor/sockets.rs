//! Lets commands connect to the Unix sockets that they made or the plan names, and to no others.

use std::collections::HashSet;
use std::path::PathBuf;

use super::Ruling;
use super::caller::{Caller, path_in};
use crate::plugins::world::sandbox::{SandboxPlan, real};

#[derive(PartialEq, Eq, Hash)]
enum Address {
    /// With links resolved.
    Named(PathBuf),
    Abstract(Vec<u8>),
    /// It is of another family.
    Other,
}

pub struct Sockets<'a> {
    plan: &'a SandboxPlan,
    judges_abstract: bool,
    own: HashSet<Address>,
}

impl<'a> Sockets<'a> {
    pub fn new(plan: &'a SandboxPlan, judges_abstract: bool) -> Self {
        Self { plan, judges_abstract, own: HashSet::new() }
    }

    pub fn bind(&mut self, caller: &Caller) -> Ruling {
        // An attempt on a name that is taken will fail, and must not make that socket a command's.
        let is_free = |address: &Address| match address {
            Address::Named(path) => !path.exists() && self.plan.lies_in_writable(path),
            Address::Abstract(name) => self.judges_abstract && !is_listed(name),
            Address::Other => false,
        };
        let address = address_of(caller).filter(is_free);
        self.own.extend(address);
        Ruling::Proceed
    }

    pub fn connect(&self, caller: &Caller) -> Ruling {
        let Some(address) = address_of(caller) else { return Ruling::Refuse(libc::EACCES) };
        let is_open = |path: &PathBuf| self.plan.sockets.iter().any(|open| path.starts_with(open));
        match &address {
            _ if self.own.contains(&address) => Ruling::Proceed,
            Address::Other => Ruling::Proceed,
            Address::Abstract(_) if !self.judges_abstract => Ruling::Proceed,
            Address::Named(path) if is_open(path) => Ruling::Proceed,
            // Programs that look for their server start it only on this answer.
            Address::Named(path) if !path.exists() => Ruling::Refuse(libc::ENOENT),
            Address::Named(_) | Address::Abstract(_) => Ruling::Refuse(libc::EACCES),
        }
    }
}

/// Both calls take `(socket, address, length)`.
fn address_of(caller: &Caller) -> Option<Address> {
    let length = (caller.integer(2) as usize).min(size_of::<libc::sockaddr_un>());
    let bytes = caller.memory(caller.arguments[1] as usize, length)?;
    let (family, name) = bytes.split_first_chunk()?;
    if i32::from(u16::from_ne_bytes(*family)) != libc::AF_UNIX {
        return Some(Address::Other);
    }
    match name {
        [0, name @ ..] => Some(Address::Abstract(name.to_vec())),
        name => Some(Address::Named(real(&caller.locate(libc::AT_FDCWD, &path_in(name))?))),
    }
}

/// Whether some socket has that abstract name. The kernel lists each NUL in one as `@`.
fn is_listed(name: &[u8]) -> bool {
    let spelled = name.iter().map(|byte| if *byte == 0 { b'@' } else { *byte });
    let line_end: Vec<u8> = b" @".iter().copied().chain(spelled).chain([b'\n']).collect();
    let listing = std::fs::read("/proc/net/unix").unwrap_or_default();
    memchr::memmem::find(&listing, &line_end).is_some()
}
