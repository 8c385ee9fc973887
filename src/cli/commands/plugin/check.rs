//! Imports a plugin without applying it, and says what it needs.

use std::sync::Arc;

use anyhow::Context as _;

use super::install_dir::Installed;
use crate::cli::commands::Invocation;
use crate::compose::{Composition, ScriptRow};
use crate::kernel::Context;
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
        for row in self.composition.try_plugin(&plugin.id(), &plugin.path)?.0 {
            let manifest = self.scripts.check(&script(&row), None).await?;
            imported.push((row, manifest));
        }
        Ok(imported)
    }

    pub async fn check(&self, plugin: &Installed) -> anyhow::Result<String> {
        let (rows, remarks) = self.composition.try_plugin(&plugin.id(), &plugin.path)?;
        for row in rows {
            let checked = self.scripts.check(&script(&row), Some(&row.config)).await;
            checked.with_context(|| format!("row `{}`", row.id))?;
        }
        let remarks = String::from_iter(remarks.iter().map(|remark| format!("  {remark}\n")));
        Ok(format!("{}: ok\n{remarks}{}", plugin.name, self.needs(plugin).await?))
    }

    /// A line to each thing that it must have in order to load.
    pub async fn needs(&self, plugin: &Installed) -> anyhow::Result<String> {
        let (mut lines, mut is_granted) = (Vec::new(), true);
        for (row, manifest) in self.import(plugin).await? {
            let Manifest { mut inject, mut permissions, .. } = manifest;
            if manifest.asks_at_first_use {
                permissions = self.scripts.granted(&script(&row))?;
            }
            inject.retain(|service| !self.ctx.has(service));
            lines
                .extend(inject.iter().map(|it| format!("waits for `{it}`, which is not built in")));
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
