//! `dsh plugin grant`: agrees, ahead of a run, to what the user would otherwise be asked.

use anyhow::{bail, ensure};

use super::check::{Checker, script};
use super::install_dir::Installed;
use crate::seams::scripts::Permissions;

#[derive(clap::Args)]
pub struct Grant {
    #[arg(value_name = "NAME|PATH")]
    pub name: String,
    /// A file or folder that it may read. `.` is the workspace, whichever that is
    #[arg(long, value_name = "PATH")]
    read: Vec<String>,
    /// A file or folder that it may read and change
    #[arg(long, value_name = "PATH")]
    write: Vec<String>,
    /// A host that it may connect to
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<String>,
    /// The first words of a command that it may run, or '*' for any
    #[arg(long = "command", value_name = "WORDS")]
    commands: Vec<String>,
    /// An environment variable that it may see
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Take back all that it was granted instead
    #[arg(long, conflicts_with_all = ["read", "write", "hosts", "commands", "env"])]
    revoke: bool,
}

impl Grant {
    /// Gives what to tell the user. It is an error if there was nothing to grant.
    pub async fn perform(self, plugin: &Installed, checker: &Checker) -> anyhow::Result<String> {
        let Self { read, write, hosts, commands, env, revoke, .. } = self;
        let name = &plugin.name;
        if revoke {
            checker.revoke(plugin)?;
            return Ok(format!("Took back all that {name} was granted\n"));
        }
        let named = Permissions { read, write, hosts, commands, env };
        let mut rows = checker.import(plugin).await?;
        ensure!(!rows.is_empty(), "{name} has no script, so there is nothing to grant");
        if named.is_empty() {
            rows.retain(|(_, manifest)| !manifest.permissions.is_empty());
            if rows.is_empty() {
                bail!(
                    "nothing was granted, since {name} declares no permissions; say what it may \
                    use with --read, --write, --host, --command or --env"
                );
            }
            for (row, manifest) in rows {
                checker.scripts.grant(&script(&row), &manifest.permissions)?;
            }
        } else {
            rows.retain(|(_, manifest)| manifest.asks_at_first_use);
            if rows.is_empty() {
                bail!(
                    "nothing was granted, since {name} declares its permissions and can have only \
                    those; leave the flags out to grant them"
                );
            }
            for (row, _) in rows {
                checker.scripts.grant_more(&script(&row), &named)?;
            }
        }
        Ok(format!("Granted to {name}:\n{}", checker.needs(plugin).await?))
    }
}
