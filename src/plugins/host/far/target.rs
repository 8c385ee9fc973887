//! Finds a far host, at first and after each drop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use tokio::sync::watch;
use tokio::time::sleep;

use super::link::{Exchange, Gateway};
use super::machine::{FarMachine, LinkState};
use super::messages::{Reply, ToGateway};
use crate::log::SessionId;
use crate::plugins::host::client::{FOR_CLIENT, for_resuming};
use crate::plugins::host::connect::MachineCall;
use crate::plugins::host::wire::StartedWith;

/// How long to wait before trying a host that would not let the client in.
const RETRY: Duration = Duration::from_secs(2);

pub enum Attached {
    Yes(Exchange),
    Gone,
    Refused(String),
    LinkLost,
}

pub async fn attach(gateway: &Arc<Gateway>, host: &str) -> Attached {
    let mut exchange = gateway.begin(|number| ToGateway::Attach(number, host.to_owned()));
    match exchange.next().await {
        Some(Reply::Answer(Ok(_))) => Attached::Yes(exchange),
        Some(Reply::Answer(Err(why))) => Attached::Refused(why),
        Some(Reply::Gone | Reply::Host(_)) => Attached::Gone,
        None => Attached::LinkLost,
    }
}

/// What it takes to find the task again.
pub struct Target {
    pub machine: Arc<FarMachine>,
    pub host: String,
    pub session: Option<SessionId>,
    pub start: StartedWith,
}

impl Target {
    /// Waits for the link, and starts the host again if it has ended meanwhile, as an idle one does.
    pub async fn find_again(
        &mut self,
        mut link: watch::Receiver<LinkState>,
        refusals: watch::Sender<String>,
    ) -> anyhow::Result<Exchange> {
        let mut may_restart = true;
        loop {
            let is_up = |it: &LinkState| matches!(it, LinkState::Up(gateway) if !gateway.is_lost());
            let LinkState::Up(gateway) = link.wait_for(is_up).await?.clone() else { continue };
            match attach(&gateway, &self.host).await {
                Attached::Yes(exchange) => return Ok(exchange),
                Attached::LinkLost => {}
                Attached::Refused(why) => {
                    refusals.send_replace(why);
                    sleep(RETRY).await;
                }
                Attached::Gone if may_restart => {
                    match self.machine.call(self.restart_call()?).await {
                        Ok(host) => (self.host, may_restart) = (host, false),
                        Err(_) if gateway.is_lost() => {}
                        Err(error) => return Err(error),
                    }
                }
                Attached::Gone => bail!("the host has ended"),
            }
        }
    }

    fn restart_call(&self) -> anyhow::Result<MachineCall> {
        let mut arguments = vec![FOR_CLIENT.to_owned()];
        let StartedWith { folder, arguments: typed, inherited, workspace, .. } = self.start.clone();
        match (&self.session, typed) {
            (Some(session), _) => {
                arguments.extend(for_resuming(inherited));
                arguments.extend([format!("--cwd={workspace}"), format!("--session-id={session}")]);
            }
            (None, Some(typed)) => {
                arguments.extend(typed.into_iter().skip_while(|it| it == FOR_CLIENT))
            }
            (None, None) => bail!("the host has ended"),
        }
        Ok(MachineCall::Launch { folder, arguments })
    }
}
