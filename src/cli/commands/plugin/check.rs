//! Imports a plugin without applying it, and says what it needs.

use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use indexmap::IndexSet;

use super::install_dir::Installed;
use crate::cli::commands::Invocation;
use crate::compose::{Composition, ScriptRow};
use crate::kernel::Context;
use crate::plugins::script::Engine;
use crate::seams::scripts::{Manifest, Script, Scripts};

pub struct Checker {
    ctx: Context,
    pub composition: Arc<Composition>,
    pub scripts: Arc<dyn Scripts>,
}

impl Checker {
    pub fn new(with: &Invocation) -> anyhow::Result<Self> {
        Ok(Self { ctx: with.ctx.clone(), composition: with.need()?, scripts: with.need()? })
    }

    /// Its config is left out of this, since the user may have yet to write one.
    pub async fn import(&self, plugin: &Installed) -> anyhow::Result<Vec<(ScriptRow, Manifest)>> {
        let mut imported = Vec::new();
        let mut failures = IndexSet::new();
        for row in self.composition.try_plugin(&plugin.id(), &plugin.path)?.0 {
            match self.scripts.check(&script(&row), None).await {
                Ok(manifest) => imported.push((row, manifest)),
                Err(error) => {
                    failures.insert(format!("row `{}`: {error}", row.id));
                    failures
                        .extend(self.lacks(&row, None).await?.iter().map(|it| format!("it {it}")));
                }
            }
        }
        if !failures.is_empty() {
            return Err(anyhow!(Vec::from_iter(failures).join("\n  ")));
        }
        Ok(imported)
    }

    async fn lacks(
        &self,
        row: &ScriptRow,
        injected: Option<Vec<String>>,
    ) -> anyhow::Result<Vec<String>> {
        self.ctx.need::<Engine>()?.lacks(&self.ctx, &row.main, &row.modules, injected).await
    }

    pub async fn check(&self, plugin: &Installed) -> anyhow::Result<String> {
        let needs = self.needs(plugin).await?;
        let (rows, remarks) = self.composition.try_plugin(&plugin.id(), &plugin.path)?;
        for row in rows {
            let checked = self.scripts.check(&script(&row), Some(&row.config)).await;
            checked.with_context(|| format!("row `{}`", row.id))?;
        }
        let remarks = String::from_iter(remarks.iter().map(|remark| format!("  {remark}\n")));
        Ok(format!("{}: ok\n{remarks}{needs}", plugin.name))
    }

    /// A line to each thing that it must have in order to load.
    pub async fn needs(&self, plugin: &Installed) -> anyhow::Result<String> {
        let (mut lines, mut is_granted) = (Vec::new(), true);
        for (row, manifest) in self.import(plugin).await? {
            let Manifest { inject, mut permissions, .. } = manifest;
            if manifest.asks_at_first_use {
                permissions = self.scripts.granted(&script(&row))?;
            }
            lines.extend(self.lacks(&row, Some(inject)).await?);
            let lacking = self.scripts.ungranted(&script(&row), &permissions)?;
            let verb = if lacking.is_empty() { "may" } else { "asks to" };
            lines.extend(permissions.lines().iter().map(|line| format!("{verb} {line}")));
            is_granted &= lacking.is_empty();
        }
        if !is_granted {
            let name = &plugin.name;
            lines
                .push(format!("it loads once you agree, with /grant or `dsh plugin grant {name}`"));
        }
        Ok(lines.iter().map(|line| format!("  {line}\n")).collect())
    }

    /// Grants go by path, and the next plugin to lie there must not inherit them.
    pub fn revoke(&self, plugin: &Installed) -> anyhow::Result<()> {
        self.scripts.revoke_within(&plugin.path)
    }
}

pub fn script(row: &ScriptRow) -> Script {
    Script::Path(row.main.clone())
}
