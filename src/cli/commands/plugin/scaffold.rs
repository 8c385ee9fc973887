//! `dsh plugin new`: a plugin that works as it is, with what an editor needs to check its types.

use std::fs;

use anyhow::{Context as _, ensure};
use serde_json::json;

use super::install_dir::InstallDir;
use super::npm::check_name;
use crate::compose::package::MANIFEST;
use crate::seams::scripts::TYPINGS;
use crate::support::path;

const MAIN: &str = include_str!("../../../../assets/examples/starter.ts");
/// What the starter calls itself and its tool.
const PLACEHOLDERS: [&str; 2] = ["'starter'", "starter_greet"];

/// Gives what to tell the user.
pub fn write(name: &str, install_dir: &InstallDir) -> anyhow::Result<String> {
    let is_path = name.contains('/');
    let folder =
        if is_path { path::expand(name.as_ref()) } else { install_dir.plugins().join(name) };
    let own = if is_path {
        folder.file_name().unwrap_or_default().to_string_lossy()
    } else {
        name.into()
    };
    check_name(&own)?;
    ensure!(folder.symlink_metadata().is_err(), "{} already exists", folder.display());
    if !is_path {
        install_dir.open_profile()?;
    }
    let ([plugin, tool], stem) = (PLACEHOLDERS, own.replace(['-', '.'], "_"));
    let main = MAIN.replace(tool, &format!("{stem}_greet")).replace(plugin, &format!("'{own}'"));
    let manifest = json!({ "name": own, "version": "0.1.0", "type": "module", "main": "index.ts" });
    let options = json!({
        "strict": true, "noEmit": true, "module": "preserve", "target": "esnext", "lib": ["esnext"], "types": [],
    });
    let [manifest, tsconfig] =
        [manifest, json!({ "compilerOptions": options })].map(|it| format!("{it:#}\n"));
    let files = [
        ("dsh.d.ts", TYPINGS),
        ("tsconfig.json", &tsconfig),
        ("index.ts", &main),
        (MANIFEST, &manifest),
    ];
    (fs::create_dir_all(&folder))
        .and_then(|()| files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text)))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let next = if is_path {
        format!("Load it with `dsh plugin add {name}`.")
    } else {
        "It loads now, and again each time that you save it.".to_owned()
    };
    Ok(format!(
        "Wrote {}\nIt gives the model a tool, {stem}_greet. {next}\n",
        folder.join("index.ts").display()
    ))
}
