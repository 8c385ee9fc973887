//! Tasks on other machines. One link to each, through ssh or its like, ends in a gateway: a dsh that
//! calls on that machine's hosts for the client. Keys and logs never cross it.

mod command;
mod gateway;
mod link;
mod login_shell;
mod machine;
mod messages;
pub mod stay;
mod target;

use std::{env, process};

pub use self::machine::FarMachine;
use self::messages::GATEWAY_FLAG;
use super::HostsFolder;

/// On the far side: serves a client, or runs its command, if that is what this process is for.
///
/// # Safety
///
/// The process must have only one thread.
pub unsafe fn serve_if_asked(hosts: fn() -> anyhow::Result<HostsFolder>) {
    let mut args = env::args_os().skip(1);
    let Some(flag) = args.next().filter(|it| it == GATEWAY_FLAG || it == command::FLAG) else {
        return;
    };
    for (name, value) in login_shell::environment() {
        // SAFETY: passed on to the caller.
        unsafe { env::set_var(name, value) };
    }
    let outcome = if flag == GATEWAY_FLAG {
        hosts().and_then(gateway::serve)
    } else {
        Err(command::run(&args.next().unwrap_or_default()))
    };
    if let Err(error) = &outcome {
        eprintln!("dsh: {error:#}");
    }
    process::exit(outcome.is_err().into());
}
