//! The well-known places of a machine. `~` and variables are those of the worker.

use std::env;
use std::path::{Path, PathBuf};

use crate::seams::checkpoints::STORE_FOLDER;
use crate::support::path::expand;

pub const SECRETS: &[&str] = &[
    "~/.ssh",
    "~/.gnupg",
    "~/.password-store",
    "$XDG_DATA_HOME/keyrings",
    "~/Library/Keychains",
    "~/.netrc",
    "~/.pgpass",
    "~/.git-credentials",
    "$XDG_CONFIG_HOME/git/credentials",
    "$XDG_CONFIG_HOME/gh",
    "$XDG_CONFIG_HOME/glab-cli",
    // Clouds.
    "~/.aws",
    "~/.azure",
    "~/.kube",
    "~/.oci",
    "$XDG_CONFIG_HOME/gcloud",
    "$XDG_CONFIG_HOME/doctl",
    "$XDG_CONFIG_HOME/rclone",
    "$XDG_CONFIG_HOME/sops",
    "$XDG_CONFIG_HOME/op",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.vault-token",
    "/run/secrets",
    // Registries.
    "~/.docker/config.json",
    "$XDG_CONFIG_HOME/containers/auth.json",
    "$CARGO_HOME/credentials.toml",
    "$CARGO_HOME/credentials",
    "~/.pypirc",
    "~/.gem/credentials",
    "$XDG_CACHE_HOME/huggingface/token",
    // Other agents.
    "~/.claude/.credentials.json",
    "~/.codex/auth.json",
    "~/.gemini/oauth_creds.json",
    "$XDG_CONFIG_HOME/github-copilot",
    "$XDG_DATA_HOME/opencode/auth.json",
    "~/.pi/agent/auth.json",
    // Browsers.
    "~/.mozilla",
    "$XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/chromium",
];

/// These also name the registry to use, so they are hidden only if they hold one of the words.
pub const MIXED: &[(&str, &[&str])] = &[
    ("~/.npmrc", &["_auth", "_password"]),
    ("~/.yarnrc.yml", &["npmAuth"]),
    ("~/.m2/settings.xml", &["<password>"]),
];

/// The secrets of dsh itself, relative to `$DSH_HOME`.
pub const OWN_SECRETS: &[&str] = &[".credentials.yaml", ".env", "hosts", STORE_FOLDER];

/// In the workspace: what an agent loads, and runs outside any sandbox.
pub const AGENT_CONFIG: &[&str] = &[".dsh", ".agents", ".claude", ".codex", ".mcp.json"];

/// The user's files that run outside any sandbox. They matter if a writable folder holds the home.
pub const USER_CONFIG: &[&str] = &[
    "~/.gitconfig",
    "$XDG_CONFIG_HOME/git",
    "~/.profile",
    "~/.bash_profile",
    "~/.bashrc",
    "~/.zshenv",
    "~/.zprofile",
    "~/.zshrc",
    "$XDG_CONFIG_HOME/fish/config.fish",
];

/// Sockets of services that would type, sign or run something for whoever asks.
pub const SERVICES: &[&str] = &[
    "$SSH_AUTH_SOCK",
    "$TMUX_TMPDIR/tmux-$UID",
    "$TMUX",
    "/run/screen",
    "/tmp/.X11-unix",
    "/run/docker.sock",
    "/run/containerd",
    "/run/podman",
    "/run/dbus",
    "/run/systemd/private",
    "$XDG_RUNTIME_DIR/bus",
    "$XDG_RUNTIME_DIR/systemd",
    "$XDG_RUNTIME_DIR/gnupg",
    "$XDG_RUNTIME_DIR/keyring",
    "$XDG_RUNTIME_DIR/docker.sock",
    "$XDG_RUNTIME_DIR/podman",
    "$XDG_RUNTIME_DIR/zellij",
    "$XDG_RUNTIME_DIR/wayland-0",
];

/// They look names up on the network, so they are open only when it is.
pub const RESOLVERS: &[&str] = &["/run/nscd", "/run/systemd/resolve/io.systemd.Resolve"];
pub const USER_DATABASES: &[&str] = &["/run/systemd/userdb", "/var/lib/sss/pipes/nss"];

/// Download caches, by the program that uses them. None holds configuration, or is in the `PATH`.
pub const CACHES: &[(&str, &[&str])] = &[
    ("cargo", &["$CARGO_HOME/registry", "$CARGO_HOME/git"]),
    ("npm", &["$npm_config_cache", "$XDG_CACHE_HOME/node-gyp"]),
    ("pnpm", &["$XDG_DATA_HOME/pnpm/store", "$XDG_CACHE_HOME/pnpm"]),
    ("yarn", &["$XDG_CACHE_HOME/yarn", "~/.yarn/berry"]),
    ("bun", &["~/.bun/install/cache"]),
    ("deno", &["$XDG_CACHE_HOME/deno"]),
    ("python3", &["$PIP_CACHE_DIR"]),
    ("uv", &["$UV_CACHE_DIR"]),
    ("poetry", &["$XDG_CACHE_HOME/pypoetry"]),
    ("go", &["$GOCACHE", "$GOMODCACHE", "$GOPATH/pkg/sumdb"]),
    ("gopls", &["$XDG_CACHE_HOME/gopls"]),
    ("pylsp", &["$XDG_CACHE_HOME/jedi"]),
    ("mvn", &["~/.m2/repository"]),
    ("dotnet", &["~/.nuget/packages"]),
    ("zig", &["$XDG_CACHE_HOME/zig"]),
    ("ccache", &["$XDG_CACHE_HOME/ccache"]),
    ("sccache", &["$XDG_CACHE_HOME/sccache"]),
];

/// Without them, cargo inside and cargo outside would not wait for each other.
pub const CACHE_LOCKS: &[&str] =
    &["$CARGO_HOME/.package-cache", "$CARGO_HOME/.package-cache-mutate"];

/// The folders of `/` that stay readable when reads are confined.
pub const SYSTEM: &[&str] = &[
    "bin",
    "sbin",
    "lib",
    "lib32",
    "lib64",
    "libx32",
    "usr",
    "etc",
    "opt",
    "nix",
    "gnu",
    "snap",
    "proc",
    "sys",
    "dev",
    "run",
    "System",
    "Library",
    "Applications",
    "private",
];

/// What stays readable besides, with the caches and the folders in the `PATH`.
pub const TOOLCHAINS: &[&str] = &[
    "/var/run",
    "/etc/resolv.conf",
    "/home/linuxbrew",
    "~/.gitconfig",
    "$XDG_CONFIG_HOME/git",
    "$CARGO_HOME",
    "$RUSTUP_HOME",
    "$GOPATH",
    "$GOROOT",
    "$JAVA_HOME",
    "$VIRTUAL_ENV",
    "$CONDA_PREFIX",
    "$PYENV_ROOT",
    "$NVM_DIR",
    "~/.npmrc",
    "~/.volta",
    "~/.bun",
    "~/.deno",
    "~/.rbenv",
    "~/.sdkman",
    "~/.asdf",
    "~/.nix-profile",
    "~/.local/lib",
    "$XDG_CONFIG_HOME/pip",
    "$XDG_CONFIG_HOME/uv",
    "$XDG_CONFIG_HOME/mise",
    "$XDG_DATA_HOME/uv",
    "$XDG_DATA_HOME/pnpm",
    "$XDG_DATA_HOME/mise",
    "$XDG_DATA_HOME/fnm",
    "$XDG_DATA_HOME/pipx",
    "~/.agents/skills",
];

const MAC: bool = cfg!(target_os = "macos");

const DEFAULTS: &[(&str, &str)] = &[
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_RUNTIME_DIR", "/run/user/$UID"),
    ("TMUX_TMPDIR", "/tmp"),
    ("CARGO_HOME", "~/.cargo"),
    ("RUSTUP_HOME", "~/.rustup"),
    ("PYENV_ROOT", "~/.pyenv"),
    ("NVM_DIR", "~/.nvm"),
    ("GOPATH", "~/go"),
    ("GOMODCACHE", "$GOPATH/pkg/mod"),
    ("GOCACHE", if MAC { "~/Library/Caches/go-build" } else { "$XDG_CACHE_HOME/go-build" }),
    ("PIP_CACHE_DIR", if MAC { "~/Library/Caches/pip" } else { "$XDG_CACHE_HOME/pip" }),
    ("UV_CACHE_DIR", "$XDG_CACHE_HOME/uv"),
    ("npm_config_cache", "~/.npm"),
];

/// `None` if it starts with a variable that names no absolute path.
pub fn locate(place: &str) -> Option<PathBuf> {
    let place = place.replace("$UID", &rustix::process::getuid().as_raw().to_string());
    let Some(variable) = place.strip_prefix('$') else {
        return Some(expand(Path::new(&place))).filter(|path| path.is_absolute());
    };
    let (name, rest) = variable.split_once('/').unwrap_or((variable, ""));
    let set = env::var(name).ok().filter(|value| value.starts_with('/'));
    let base = match set {
        // `$TMUX` holds the socket, and then a process and a session, with commas between.
        Some(value) if name == "TMUX" => value.split(',').next()?.into(),
        Some(value) => value.into(),
        None => locate(DEFAULTS.iter().find(|(known, _)| *known == name)?.1)?,
    };
    Some(base.join(rest).components().collect())
}

pub fn all(places: &[&str]) -> impl Iterator<Item = PathBuf> {
    places.iter().filter_map(|place| locate(place))
}

pub fn search_path() -> Vec<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).filter(|folder| folder.is_absolute()).collect()
}
