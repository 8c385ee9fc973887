//! `dsh --ssh HOST ...`: the same command line, run on another machine and shown here.

use std::env;
use std::ffi::OsString;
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

/// It is not parsed here, since only the dsh on that machine can tell whether its paths are right.
pub struct FarLine {
    machine: String,
    arguments: Vec<String>,
    /// Those of its flags that hold an agent back, which tasks that are started later get too.
    limits: Vec<String>,
}

impl FarLine {
    /// `None` if the line has no `--ssh`.
    pub(super) fn find(line: &[OsString]) -> Result<Option<Self>, Stop> {
        let is_ssh =
            |word: &OsString| word == "--ssh" || word.as_encoded_bytes().starts_with(b"--ssh=");
        if !line.iter().take_while(|word| *word != "--").any(is_ssh) {
            return Ok(None);
        }
        let words: Option<Vec<_>> = line.iter().skip(1).map(|word| word.to_str()).collect();
        let words = words.ok_or_else(|| Stop::usage("with `--ssh`, arguments must be UTF-8"))?;
        let mut words = words.into_iter();
        let mut far = Self { machine: String::new(), arguments: Vec::new(), limits: Vec::new() };
        while let Some(word) = words.next() {
            let (flag, joined) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
            let mut value = || {
                let missing = || Stop::usage(format!("`{flag}` needs a value; see `dsh --help`"));
                joined.or_else(|| words.next()).ok_or_else(missing)
            };
            match flag {
                "--ssh" => far.machine = value()?.to_owned(),
                "--cwd" | "--add-dir" => {
                    far.arguments.push(format!("{flag}={}", with_tilde(value()?)))
                }
                "--network" | "--max-cost" | "--max-steps" => {
                    far.limit(format!("{flag}={}", value()?))
                }
                "--safe-mode" | "--plain" => far.limit(word.to_owned()),
                "--" => {
                    far.arguments.extend([word].into_iter().chain(&mut words).map(str::to_owned))
                }
                _ => far.arguments.push(word.to_owned()),
            }
        }
        Ok(Some(far))
    }

    fn limit(&mut self, flag: String) {
        self.limits.push(flag.clone());
        self.arguments.push(flag);
    }
}

/// The user's shell has made `~/shop` a path of this machine's home, and they meant the other's.
fn with_tilde(path: &str) -> String {
    let home = env::home_dir().filter(|home| home.parent().is_some());
    match home.and_then(|home| Path::new(path).strip_prefix(home).ok()) {
        Some(inside) => format!("~/{}", inside.display()),
        None => path.to_owned(),
    }
}

pub fn run(FarLine { machine, arguments, limits }: FarLine) -> Result<u8, Stop> {
    let name = machine.as_str();
    let home = home()?;
    let config = configured(&home, name)?;
    let fleet = Fleet::new(HostsFolder::of(&home));
    fleet.note_flags(limits);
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
                let error = machine.command(arguments).await?.exec();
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
