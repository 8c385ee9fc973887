//! What passes between a client and a gateway: lines of JSON. Each exchange has a number, which the
//! client chooses, so that several share one link.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::plugins::host::connect::MachineCall;
use crate::plugins::host::wire::{ClientInfo, ClientMessage, HostMessage};
use crate::seams::tasks::Task;

pub const GATEWAY_FLAG: &str = "--gateway";
/// A gateway says something at least this often, so that a dead link is known by its silence.
pub const HEARTBEAT: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub enum ToGateway {
    Call(u64, MachineCall),
    /// Begins a stay at the host with that id.
    Attach(u64, String),
    Arrive(u64, ClientInfo),
    Pass(u64, ClientMessage),
    Leave(u64),
}

#[derive(Serialize, Deserialize)]
pub enum FromGateway {
    /// Its first message, with the path of its program.
    Hello(String),
    Heartbeat,
    Tasks(Vec<Task>),
    Reply(u64, Reply),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// To a call, or to the start of a stay.
    Answer(Result<String, String>),
    /// There is no such host, or no longer.
    Gone,
    Host(HostMessage),
}
