//! The `world` row's keys.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::e2b;
use crate::core::far_shell::prefix::{Argument, Prefix, PrefixKeys};

/// A misspelt key must not leave commands running on this machine, so it is an error.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Written {
    /// Work on this host, as you would name it to ssh.
    ssh: Option<String>,
    /// Work in this running container.
    docker: Option<String>,
    /// Work in this pod.
    kubectl: Option<String>,
    /// Work wherever these words run a command, with its input and output: [podman, exec, -i, dev]
    prefix: Option<Vec<String>>,
    /// Work in a disposable E2B sandbox.
    e2b: Option<e2b::Config>,
    /// More arguments for ssh, docker exec or kubectl exec.
    args: Vec<Argument>,
    /// The folder to work in there, if its path is not the same as here.
    workspace: Option<String>,
    /// A dsh of this version that is installed there, to use in place of a copy.
    worker: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct Config(pub Option<Destination>);

#[derive(Clone, PartialEq)]
pub struct Destination {
    /// For people.
    pub name: String,
    pub route: RemoteRoute,
    pub workspace: Option<PathBuf>,
    pub worker: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RemoteRoute {
    Prefix(Prefix),
    E2b(e2b::Config),
}

impl TryFrom<Written> for Config {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { ssh, docker, kubectl, prefix, e2b, args, workspace, worker } = written;
        let has_details = workspace.is_some() || worker.is_some() || !args.is_empty();
        let prefixes = PrefixKeys { ssh, docker, kubectl, prefix, args }.named_prefixes()?;
        let prefixes = prefixes.into_iter();
        let prefixes = prefixes.map(|(name, it)| (name, RemoteRoute::Prefix(it.for_worker())));
        let rented = e2b.map(|config| ("e2b".to_owned(), RemoteRoute::E2b(config)));
        let mut routes = prefixes.chain(rented);
        let (name, route) = match (routes.next(), routes.next()) {
            (Some(only), None) => only,
            (None, _) if !has_details => return Ok(Self(None)),
            _ => return Err("give exactly one of ssh, docker, kubectl, prefix and e2b".to_owned()),
        };
        let workspace = workspace.map(|path| PathBuf::from_iter(PathBuf::from(path.trim()).iter()));
        if let Some(path) = workspace.as_ref().filter(|path| !path.is_absolute()) {
            return Err(format!("workspace is {}; give its whole path on {name}", path.display()));
        }
        Ok(Self(Some(Destination { name, route, workspace, worker })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(yaml: &str) -> Result<String, String> {
        let Config(chosen) = serde_yaml::from_str(yaml).map_err(|error| error.to_string())?;
        let RemoteRoute::Prefix(prefix) = chosen.unwrap().route else { panic!() };
        Ok(prefix.words().join(" "))
    }

    #[test]
    fn each_kind_of_remote_becomes_a_prefix() {
        assert_eq!(
            command("{docker: ' dev', args: [-u, 1000]}").unwrap(),
            "docker exec -i -u 1000 -- dev"
        );
        assert_eq!(
            command("{kubectl: web, args: [-n, qa]}").unwrap(),
            "kubectl exec -i -n qa web --"
        );
        assert_eq!(command("{prefix: [lxc, exec, a, --]}").unwrap(), "lxc exec a --");
    }

    #[test]
    fn a_slip_never_means_this_machine() {
        for yaml in [
            "{shh: box}",
            "{ssh: box, docker: dev}",
            "{workspace: /srv}",
            "{ssh: ''}",
            "{ssh: -p 22 box}",
            "{prefix: []}",
            "{ssh: box, workspace: ~/app}",
        ] {
            assert!(command(yaml).is_err(), "{yaml}");
        }
    }
}
