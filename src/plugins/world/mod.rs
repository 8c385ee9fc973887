//! The execution world: a confined worker that runs commands and touches files.
//!
//! [`worker`] is the far side of the [`protocol`], and all the rest is this side.

mod connection;
mod fs;
mod inspection;
mod local;
mod protocol;
mod proxy;
mod remote;
mod sandbox;
mod setup;
mod shell;
mod starter;
mod subprocess;
pub mod worker;
mod workers;

pub use self::remote::scrub_if_asked;
use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<starter::World>(),
    Definition::of::<sandbox::requirements::SandboxLocal>(),
    Definition::of::<inspection::SandboxInspection>(),
    Definition::of::<subprocess::WorkerSubprocess>(),
    Definition::of::<fs::FsSandbox>(),
    Definition::of::<shell::BashSandbox>(),
    Definition::of::<shell::PwshSandbox>(),
];
