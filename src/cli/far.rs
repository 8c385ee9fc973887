//! `dsh --ssh HOST ...`: the same command line, run on another machine and shown here.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context as _;

use super::commands::hosts;
use super::{Stop, home, report, workspace};
use crate::compose::{Profile, Recipe, dotenv};
use crate::core::trust::{Trust, TrustOptions, TrustPolicy};
use crate::plugins::host::client::{FOR_CLIENT, Fleet, Launched};
use crate::plugins::host::connect::MachineCall;
use crate::plugins::host::{self, HostsFolder, MachineConfig, terminal};
use crate::seams::launch::Launch;
use crate::seams::tasks::TaskId;

pub fn run(name: &str, arguments: Vec<String>) -> Result<u8, Stop> {
    let home = home()?;
    let config = configured(&home, name)?;
    let fleet = Fleet::new(HostsFolder::of(&home));
    Ok(hosts::as_client(async {
        let machine = fleet.pin(name, config);
        machine.connect_asking(&|news| report(news)).await?;
        let mut launched = Launched::NoScreen;
        if terminal::check().is_ok() {
            let arguments = [&[FOR_CLIENT.to_owned()], &arguments[..]].concat();
            let call = MachineCall::Launch { folder: None, arguments };
            launched = Launched::read(machine.call(call).await?);
        }
        match launched {
            Launched::Host(host) => {
                hosts::show(&fleet, TaskId { machine: Some(name.to_owned()), host }).await
            }
            Launched::Board => hosts::show_board(&fleet).await,
            Launched::NoScreen => {
                let error = machine.command(arguments)?.exec();
                Err(error).with_context(|| format!("cannot reach {name}"))
            }
        }
    })?)
}

fn configured(home: &Path, name: &str) -> Result<MachineConfig, Stop> {
    let cwd = workspace(None)?;
    let options = TrustOptions { trust_policy: TrustPolicy::Ask, notices: None };
    let recipe = Recipe {
        profile: Profile::open(home, "tui")?,
        workspace: cwd.clone(),
        patches: Vec::new(),
        trust: Arc::new(Trust::open(home, options)),
        safe: false,
    };
    let env = dotenv::environment(home, &cwd, &Default::default())?;
    let launch = Launch { home: home.to_owned(), cwd, env, ..Launch::default() };
    Ok(host::machine_named(&recipe.plan()?.outline.rows(&launch)?, name)?)
}
