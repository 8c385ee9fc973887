//! `dsh plugin`: makes, installs, lists, checks and removes plugins. It runs on the built-in rows
//! alone, so that it works when a plugin is what keeps `dsh` from starting.

mod check;
mod consent;
mod fetch;
mod grant;
mod install_dir;
pub(super) mod npm;
mod range;
mod scaffold;
mod source;

use std::path::Path;

use anyhow::Context as _;
use async_trait::async_trait;

use self::check::Checker;
use self::install_dir::{InstallDir, Installed};
use self::source::PluginSource;
use super::{Command, Invocation};
use crate::seams::launch::Exit;
use crate::support::table::table;
use crate::support::text::printable;

/// Make, add, list, check and remove plugins
///
/// With `--profile NAME` they belong to that profile. Without, they load in every profile.
#[derive(clap::Args)]
pub struct Plugins {
    #[command(subcommand)]
    verb: PluginVerb,
    #[arg(from_global)]
    profile: Option<String>,
}

#[derive(clap::Subcommand)]
enum PluginVerb {
    /// Write a small working plugin. A bare name is installed; a path is only made
    New {
        #[arg(value_name = "NAME|PATH")]
        name: String,
    },
    /// Install or update plugins. No install script is run
    #[command(alias = "install")]
    Add {
        /// A folder or a script, which is linked; a git URL; a .tgz; or an npm package
        #[arg(required = true, value_name = "SOURCE")]
        sources: Vec<String>,
        /// The npm registry, in place of the one that the environment or ~/.npmrc names
        #[arg(long, value_name = "URL")]
        registry: Option<String>,
        /// Agree to what a bundle does to the sandbox and the rules, without being asked
        #[arg(long, short)]
        yes: bool,
    },
    /// List the installed plugins
    #[command(alias = "ls")]
    List,
    /// Uninstall plugins, and take back what they were granted
    #[command(alias = "rm")]
    Remove {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Import plugins without applying them, and say what they need. With no name: all installed
    Check {
        #[arg(value_name = "NAME|PATH")]
        names: Vec<String>,
    },
    /// Grant a plugin what it declares, or what the flags name if it declares nothing
    Grant(grant::Grant),
}

#[async_trait]
impl Command for Plugins {
    const WORD: &str = "plugin";
    const STANDS_ALONE: bool = true;

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let install_dir = InstallDir::new(&with.launch.home, self.profile.as_deref());
        let checker = Checker::new(with)?;
        let say = async |text: String| with.print(&*printable(&text)).await;
        match self.verb {
            PluginVerb::New { name } => say(scaffold::write(&name, &install_dir)?).await?,
            PluginVerb::Add { sources, registry, yes } => {
                let registry = npm::Registry::new(&with.launch.env, registry)?;
                for source in sources {
                    let added = add(&source, &install_dir, &registry, &checker, yes).await;
                    say(added.with_context(|| format!("cannot add {source}"))?).await?;
                }
            }
            PluginVerb::List => with.print(list(&install_dir.list()?, with)?).await?,
            PluginVerb::Remove { names } => {
                for name in names {
                    let installed = install_dir.find(&name)?;
                    checker.revoke(&installed)?;
                    install_dir.remove(&installed)?;
                    say(format!("Removed {}\n", installed.name)).await?;
                }
            }
            PluginVerb::Check { names } => {
                let named = names.iter().map(|name| locate(name, &install_dir));
                let all = if names.is_empty() { install_dir.list() } else { named.collect() };
                let mut exit = Exit::Success;
                for plugin in all? {
                    let report = checker.check(&plugin).await.unwrap_or_else(|error| {
                        exit = Exit::Failure;
                        format!("{}: failed\n  {error:#}\n", plugin.name)
                    });
                    say(report).await?;
                }
                return Ok(exit);
            }
            PluginVerb::Grant(grant) => {
                let plugin = locate(&grant.name, &install_dir)?;
                say(grant.perform(&plugin, &checker).await?).await?;
            }
        }
        Ok(Exit::Success)
    }
}

/// Nothing is installed, and nothing replaced, unless the plugin can be imported.
async fn add(
    source: &str,
    install_dir: &InstallDir,
    registry: &npm::Registry,
    checker: &Checker,
    has_agreed: bool,
) -> anyhow::Result<String> {
    let staging_dir = install_dir.staging_dir()?;
    let (source, staged) = (PluginSource::parse(source)?, staging_dir.path().join("package"));
    let candidate = source.fetch(&staged, registry, &checker.composition).await?;
    checker.import(&candidate).await?;
    consent::ask(&candidate, has_agreed).await?;
    if let Ok(earlier) = install_dir.find(&candidate.name)
        && earlier.profile == install_dir.label()
    {
        earlier.check_replaceable(&candidate)?;
        checker.revoke(&earlier)?;
        install_dir.remove(&earlier)?;
    }
    let installed = install_dir.install(&candidate, &source)?;
    let (name, place) = (&installed.name, installed.path.display());
    Ok(format!("Added {name} as {place}\n{}", checker.needs(&installed).await?))
}

/// An installed plugin by its name, or any plugin by its path.
fn locate(name: &str, install_dir: &InstallDir) -> anyhow::Result<Installed> {
    install_dir.find(name).or_else(|error| match Path::new(name).canonicalize() {
        Ok(path) => Ok(Installed::at(path, "")),
        Err(_) => Err(error),
    })
}

fn list(plugins: &[Installed], with: &Invocation) -> anyhow::Result<String> {
    if with.launch.flags.json {
        return Ok(serde_json::to_string(plugins)? + "\n");
    }
    let row = |it: &Installed| {
        let real = it.path.canonicalize().unwrap_or_else(|_| it.path.clone());
        [it.name.clone(), it.version.clone(), it.profile.clone(), with.launch.abbreviate(&real)]
    };
    Ok(table(["NAME", "VERSION", "PROFILE", "PATH"], plugins.iter().map(row)))
}
