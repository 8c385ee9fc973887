//! The `host` section of the settings.

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::core::far_shell::prefix::{Argument, Prefix, PrefixKeys};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// Keep working when the terminal goes. Off, all runs in one process. Applies at the next start.
    pub enabled: bool,
    /// How many minutes a detached host waits with nothing running before it exits. 0 is for ever.
    idle_minutes: f64,
    /// A shell command to run, while detached, when an answer is needed or a turn ends.
    pub notify_command: String,
    /// It also runs while attached, once a question has waited this many seconds. 0 is never.
    notify_after_seconds: f64,
    /// Other machines whose tasks are on the board, each under the name that `--ssh` takes.
    #[serde(deserialize_with = "machines")]
    #[schemars(with = "BTreeMap<String, Option<WrittenMachine>>")]
    pub machines: IndexMap<String, MachineConfig>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WrittenMachine {
    /// The host, as you would name it to ssh. By default it is the machine's own name.
    ssh: Option<String>,
    /// A running container.
    docker: Option<String>,
    /// A pod.
    kubectl: Option<String>,
    /// Words that run a command there, with its input and output: [podman, exec, -i, dev]
    prefix: Option<Vec<String>>,
    /// More arguments for ssh, docker exec or kubectl exec.
    args: Vec<Argument>,
    /// The folder that tasks start in there. By default it is the one that a login starts in.
    workspace: Option<String>,
    /// A dsh of this version that is installed there, to use in place of a copy.
    worker: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MachineConfig {
    pub prefix: Prefix,
    pub workspace: Option<String>,
    pub worker: Option<String>,
}

impl MachineConfig {
    pub fn ssh(host: &str) -> Result<Self, String> {
        Self::of(host, WrittenMachine::default())
    }

    fn of(name: &str, written: WrittenMachine) -> Result<Self, String> {
        let WrittenMachine { mut ssh, docker, kubectl, prefix, args, workspace, worker } = written;
        if docker.is_none() && kubectl.is_none() && prefix.is_none() {
            ssh.get_or_insert_with(|| name.to_owned());
        }
        let prefixes = PrefixKeys { ssh, docker, kubectl, prefix, args }.named_prefixes()?;
        match <[_; 1]>::try_from(prefixes) {
            Ok([(_, prefix)]) => Ok(Self { prefix, workspace, worker }),
            Err(_) => Err(format!("give {name} only one of ssh, docker, kubectl and prefix")),
        }
    }
}

/// A name with nothing after it is a host that ssh knows.
fn machines<'a, D: Deserializer<'a>>(
    deserializer: D,
) -> Result<IndexMap<String, MachineConfig>, D::Error> {
    let written: Option<IndexMap<String, Option<WrittenMachine>>> =
        Deserialize::deserialize(deserializer)?;
    let mut machines = IndexMap::new();
    for (name, written) in written.unwrap_or_default() {
        let machine = MachineConfig::of(&name, written.unwrap_or_default());
        machines.insert(name, machine.map_err(de::Error::custom)?);
    }
    Ok(machines)
}

impl Default for Config {
    fn default() -> Self {
        Self {
            enabled: true,
            idle_minutes: 30.0,
            notify_command: String::new(),
            notify_after_seconds: 60.0,
            machines: IndexMap::new(),
        }
    }
}

impl Config {
    pub fn idle_limit(&self) -> Option<Duration> {
        limit(self.idle_minutes * 60.0)
    }

    pub fn patience(&self) -> Option<Duration> {
        limit(self.notify_after_seconds)
    }
}

fn limit(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero())
}
