//! Runs the command hooks that were written for Claude Code and Codex.

mod dialect;
mod file;
mod hook_events;
mod payload;
mod run;
mod scripts;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use self::dialect::Dialect;
use self::file::{Hook, HookOrigin, HooksFile, Skipped};
use crate::core::trust::{Trust, TrustedFiles};
use crate::kernel::{Context, Definition, Live, Next, Plugin, Registry, Service};
use crate::seams::guards::CheckGuards;
use crate::seams::launch::{Launch, Notices};
use crate::support::file::{Fault, read_plain};
use crate::support::path::ConfigPath;

pub const PLUGINS: &[Definition] = &[
    Definition::of::<Sources>(),
    Definition::of::<ClaudeBridge>(),
    Definition::of::<CodexBridge>(),
];

const PROJECT_FILES: &[&str] =
    &[".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json"];

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// Whether to look for hooks where Claude Code and Codex keep them.
    discover: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { discover: true }
    }
}

struct Sources {
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    trust: Arc<Trust>,
    config: Live<Config>,
    of_rows: Registry<Vec<Arc<Hook>>>,
    of_projects: TrustedFiles,
    /// As they were at the start, before any model could have written to them.
    of_user: Vec<Arc<Hook>>,
    /// What is wrong with the files of the user and of rows, which are read once.
    faults: Mutex<Vec<String>>,
}

impl Service for Sources {
    const NAME: &str = "hooks";
}

impl Plugin for Sources {
    const NAME: &str = "hooks";
    const ABOUT: &str = "Finds and runs Claude Code's and Codex's hooks";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>, Arc<Trust>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (launch, notices, trust) = services;
        let mut this = Self {
            launch,
            notices,
            trust,
            config: ctx.live(config),
            of_rows: Registry::default(),
            of_projects: TrustedFiles::new("hooks", PROJECT_FILES, effects),
            of_user: Vec::new(),
            faults: Mutex::default(),
        };
        if this.discovers() {
            let (claude, codex) = (this.launch.claude_home(), this.launch.codex_home());
            for (path, dialect) in [
                (claude.join("settings.json"), Dialect::Claude),
                (codex.join("hooks.json"), Dialect::Codex),
            ] {
                let hooks = this.load(&path, read_plain(&path), HookOrigin::of(dialect));
                this.of_user.extend(hooks);
            }
        }
        let this = Arc::new(this);
        hook_events::mount(ctx, this.clone());
        ctx.intercept(this.clone(), Self::check);
        Ok(ctx.provide(this)?)
    }
}

impl Sources {
    fn discovers(&self) -> bool {
        self.config.get().discover && !self.trust.is_closed()
    }

    /// Blocks.
    fn found_for(&self, folder: &Path) -> Vec<Arc<Hook>> {
        if !self.discovers() {
            return Vec::new();
        }
        let mut hooks = self.of_user.clone();
        if folder.join(".claude") != self.launch.claude_home() {
            for (path, text) in self.of_projects.read(folder, &self.trust, &self.notices) {
                hooks.extend(self.load(
                    &path,
                    Ok(Some(text)),
                    HookOrigin::of(Dialect::of_file(&path)),
                ));
            }
        }
        hooks
    }

    fn load(
        &self,
        path: &Path,
        text: Result<Option<String>, Fault>,
        origin: HookOrigin,
    ) -> Vec<Arc<Hook>> {
        let parsed = text.and_then(|text| file::parse(path, &text.unwrap_or_default(), origin));
        match parsed {
            Ok(HooksFile { hooks, skipped }) => {
                for Skipped { why, is_broken_guard } in skipped {
                    let problem = format!("{}: {why}", path.display());
                    self.notices.post(&problem);
                    if is_broken_guard {
                        self.faults.lock().push(problem);
                    }
                }
                hooks
            }
            Err(fault) => {
                let problem = format!("{fault} (its hooks are left out)");
                self.notices.post(&problem);
                self.faults.lock().push(problem);
                Vec::new()
            }
        }
    }

    /// Any file that cannot be read may have held a guard.
    async fn check(
        self: Arc<Self>,
        mut check: CheckGuards,
        next: Next<CheckGuards>,
    ) -> Vec<String> {
        check.broken.extend(self.faults.lock().iter().cloned());
        if self.discovers() {
            check.broken.extend(self.of_projects.faults_in(check.agent.project()));
        }
        next.run(check).await
    }
}

fn effects(path: &Path, text: &str) -> Result<Vec<String>, Fault> {
    let HooksFile { hooks, skipped } =
        file::parse(path, text, HookOrigin::of(Dialect::of_file(path)))?;
    let runs = hooks.iter().map(|hook| format!("runs `{}` at {}", hook.line(), hook.hook_event));
    Ok(runs.chain(skipped.into_iter().map(|it| it.why)).collect())
}

/// Upstream's row for one file.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Bridge<const CODEX: bool> {
    /// The file, from the workspace. Without it the row adds nothing to what is found.
    config_path: Option<ConfigPath>,
    /// What ${CLAUDE_PLUGIN_ROOT} stands for.
    plugin_root: Option<ConfigPath>,
    /// What ${CLAUDE_PROJECT_DIR} stands for.
    project_dir: Option<ConfigPath>,
    /// The model that hooks are told of.
    model: Option<String>,
    /// For a hook with no timeout of its own (600000).
    default_timeout_ms: Option<u64>,
}

type ClaudeBridge = Bridge<false>;
type CodexBridge = Bridge<true>;

impl<const CODEX: bool> Plugin for Bridge<CODEX> {
    const NAME: &str = if CODEX { "hooks-codex" } else { "hooks-claude-code" };
    const ABOUT: &str = "The hooks of one file";
    type Inject = Arc<Sources>;
    type Config = Self;

    async fn apply(ctx: &Context, sources: Arc<Sources>, row: Self) -> anyhow::Result<()> {
        let place = |path: Option<ConfigPath>| -> Option<PathBuf> {
            Some(sources.launch.cwd.join(&*path?))
        };
        let Some(path) = place(row.config_path) else { return Ok(()) };
        let origin = HookOrigin {
            dialect: if CODEX { Dialect::Codex } else { Dialect::Claude },
            plugin_root: place(row.plugin_root),
            project_dir: place(row.project_dir),
            model: row.model,
            timeout_ms: row.default_timeout_ms,
        };
        let text = read_plain(&path)
            .transpose()
            .with_context(|| format!("there is no file {}", path.display()))?;
        Ok(sources.of_rows.add(ctx, &ctx.row_id(), sources.load(&path, text.map(Some), origin))?)
    }
}
