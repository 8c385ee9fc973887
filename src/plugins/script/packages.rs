//! Upstream's packages, which are built in, and where the source of an unbuilt package lies.

use std::path::{Path, PathBuf};

const SCOPE: &str = "@deepseek-ai/";
/// The others hold only types, or are plugins themselves, and export nothing here.
const BUILT_IN: [(&str, &str); 23] = [
    ("cordis", "cordis.ts"),
    ("schemastery", "packages/schemastery.ts"),
    ("dsh-agent", "packages/agent.ts"),
    ("dsh-atomic-write", "packages/atomic-write.ts"),
    ("dsh-credentials", "packages/credentials.ts"),
    ("dsh-fs", "packages/fs.ts"),
    ("dsh-home-paths", "packages/home-paths.ts"),
    ("dsh-launch-environment", "packages/launch-environment.ts"),
    ("dsh-llm", "packages/llm.ts"),
    ("dsh-native-command", "packages/native-command.ts"),
    ("dsh-sandbox", "packages/sandbox.ts"),
    ("dsh-session", "packages/session.ts"),
    ("dsh-settings", "packages/settings.ts"),
    ("dsh-skill", "packages/skill.ts"),
    ("dsh-storage", "packages/storage.ts"),
    ("dsh-storage-domain", "packages/storage.ts"),
    ("dsh-storage-json", "packages/storage.ts"),
    ("dsh-subagent", "packages/subagent.ts"),
    ("dsh-subprocess", "packages/subprocess.ts"),
    ("dsh-timeout", "packages/timeout.ts"),
    ("dsh-tools", "packages/tools.ts"),
    ("dsh-typert-protocol", "packages/typert.ts"),
    ("dsh-web", "packages/web.ts"),
];
/// What TypeScript with decorators imports once it is stripped.
const DECORATE: &str = "@oxc-project/runtime/helpers/decorate";
const BUILD_FOLDERS: [&str; 5] = ["lib/types", "lib", "dist", "build", "out"];

/// The module in `runtime/` that an import stands for.
pub fn file_of(name: &str) -> Option<&'static str> {
    let find = |name| BUILT_IN.iter().find(|(it, _)| *it == name).map(|(_, file)| *file);
    match name {
        "cordis" | "schemastery" => find(name),
        DECORATE => Some("decorate.ts"),
        _ => {
            let package = name.strip_prefix(SCOPE)?.split('/').next()?;
            Some(find(package).unwrap_or("packages/types-only.ts"))
        }
    }
}

/// Where the TypeScript lies that a build would have made `target` from: `lib/a.js` is `src/a.ts`.
pub fn source_of(package: &Path, target: &str) -> Option<PathBuf> {
    let target = Path::new(target.trim_start_matches("./"));
    let inside = BUILD_FOLDERS.iter().find_map(|folder| target.strip_prefix(folder).ok())?;
    let inside = inside.strip_prefix("src").unwrap_or(inside);
    let folders = [package.join("src"), package.to_owned()];
    let candidates = folders.iter().flat_map(|folder| {
        let built = folder.join(inside);
        let index = built.with_extension("").join("index.ts");
        [built.with_extension("ts"), built.with_extension("mts"), index]
    });
    candidates.filter_map(|path| path.canonicalize().ok()).find(|path| path.is_file())
}
