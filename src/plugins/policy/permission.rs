//! Permission presets: a sandbox mode and an approval policy, chosen together.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::sandbox::{DefaultMode, Pairing};
use crate::kernel::{Context, Plugin};
use crate::seams::approval::Policy;
use crate::seams::sandbox::SandboxMode;

pub struct PermissionPresets;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Written {
    /// The preset of new sessions: read-only, workspace-write, danger-full-access or one of yours.
    default_preset: Option<String>,
    /// More presets, by name.
    #[serde(default)]
    presets: BTreeMap<String, Preset>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
struct Preset {
    /// What commands and file tools may change.
    sandbox: SandboxMode,
    /// Whether to ask about what needs approval, or reject it.
    approval: Policy,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
pub struct Config {
    default: Option<Preset>,
    presets: BTreeMap<String, Preset>,
}

impl TryFrom<Written> for Config {
    type Error = String;

    fn try_from(Written { default_preset, mut presets }: Written) -> Result<Self, String> {
        for (sandbox, approval) in [
            (SandboxMode::ReadOnly, Policy::Ask),
            (SandboxMode::WorkspaceWrite, Policy::Ask),
            (SandboxMode::DangerFullAccess, Policy::Never),
        ] {
            presets.entry(sandbox.to_string()).or_insert(Preset { sandbox, approval });
        }
        let find = |name: String| {
            presets.get(&name).copied().ok_or_else(|| {
                let known = presets.keys().cloned().collect::<Vec<_>>().join(", ");
                format!("defaultPreset is `{name}`, which is not one of: {known}")
            })
        };
        Ok(Self { default: default_preset.map(find).transpose()?, presets })
    }
}

impl Plugin for PermissionPresets {
    const NAME: &str = "permission-presets";
    const ABOUT: &str = "Pairs each sandbox mode with an approval policy";
    type Inject = ();
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (): (),
        Config { default, presets }: Config,
    ) -> anyhow::Result<()> {
        ctx.on_bail(move |_: &DefaultMode| default.map(|preset| preset.sandbox));
        ctx.on_bail(move |Pairing(mode): &Pairing| {
            let chosen = default.as_ref().filter(|preset| preset.sandbox == *mode);
            chosen.or_else(|| presets.get(&mode.to_string())).map(|preset| preset.approval)
        });
        Ok(())
    }
}
