# The well-known places of a machine, by kind. `~` and variables are those of the worker, and `*`
# stands for any part of one name. A place need not exist.

# What a variable is when it is not set.
defaults:
  XDG_CONFIG_HOME: ~/.config
  XDG_CACHE_HOME: ~/.cache
  XDG_DATA_HOME: ~/.local/share
  XDG_STATE_HOME: ~/.local/state
  XDG_RUNTIME_DIR: /run/user/$UID
  TMUX_TMPDIR: /tmp
  CARGO_HOME: ~/.cargo
  RUSTUP_HOME: ~/.rustup
  PYENV_ROOT: ~/.pyenv
  NVM_DIR: ~/.nvm
  GOPATH: ~/go
  GOMODCACHE: $GOPATH/pkg/mod
  GOCACHE: $XDG_CACHE_HOME/go-build
  PIP_CACHE_DIR: $XDG_CACHE_HOME/pip
  HF_HOME: $XDG_CACHE_HOME/huggingface
  HF_HUB_CACHE: $HF_HOME/hub
  GRADLE_USER_HOME: ~/.gradle
  MAVEN_USER_HOME: ~/.m2
  npm_config_cache: ~/.npm
  npm_config_userconfig: ~/.npmrc
  CLAUDE_CONFIG_DIR: ~/.claude
  CODEX_HOME: ~/.codex
  ZDOTDIR: "~"

# Closed to commands. Where one can be read all the same, as with full access, its values are masked.
credentials:
  - ~/.ssh
  - ~/.gnupg
  - ~/.netrc
  - ~/.pgpass
  - ~/.pg_service.conf
  - ~/.my.cnf
  - ~/.mylogin.cnf
  - ~/.git-credentials
  - $XDG_CONFIG_HOME/git/credentials
  - $XDG_CONFIG_HOME/gh
  - $XDG_CONFIG_HOME/hub
  - $XDG_CONFIG_HOME/glab-cli
  # Clouds.
  - ~/.aws
  - ~/.azure
  - ~/.kube
  - ~/.oci
  - ~/.aliyun
  - ~/.s3cfg
  - ~/.boto
  - ~/.databrickscfg
  - ~/.fly/config.yml
  - ~/.pulumi/credentials.json
  - ~/.terraform.d/credentials.tfrc.json
  - ~/.terraformrc
  - ~/.vault-token
  - $XDG_CONFIG_HOME/gcloud
  - $XDG_CONFIG_HOME/doctl
  - $XDG_CONFIG_HOME/hcloud
  - $XDG_CONFIG_HOME/netlify
  - $XDG_CONFIG_HOME/.wrangler/config
  - $XDG_CONFIG_HOME/rclone
  - $XDG_CONFIG_HOME/sops
  - $XDG_CONFIG_HOME/op
  - $XDG_DATA_HOME/com.vercel.cli
  - /run/secrets
  # Package managers and registries.
  - ~/.docker/config.json
  - $XDG_CONFIG_HOME/containers/auth.json
  - $XDG_RUNTIME_DIR/containers/auth.json
  - $XDG_CONFIG_HOME/helm/registry/config.json
  - $CARGO_HOME/credentials.toml
  - $CARGO_HOME/credentials
  - ~/.pypirc
  - $XDG_CONFIG_HOME/pypoetry/auth.toml
  - $XDG_DATA_HOME/uv/credentials
  - $XDG_DATA_HOME/python_keyring
  - ~/.gem/credentials
  - $XDG_DATA_HOME/gem/credentials
  - ~/.composer/auth.json
  - $XDG_CONFIG_HOME/composer/auth.json
  - $XDG_CONFIG_HOME/dart/pub-credentials.json
  - $XDG_CONFIG_HOME/dart/pub-tokens.json
  - ~/.m2/settings-security.xml
  - ~/.sbt/.credentials
  - ~/.ivy2/.credentials
  - ~/.kaggle
  - $HF_HOME/token
  - $HF_HOME/stored_tokens
  - ~/.huggingface/token
  # Other agents.
  - $CLAUDE_CONFIG_DIR/.credentials.json
  - $CODEX_HOME/auth.json
  - $CODEX_HOME/.credentials.json
  - $CODEX_HOME/.env
  - ~/.gemini/oauth_creds.json
  - ~/.gemini/.env
  - ~/.qwen/oauth_creds.json
  - ~/.pi/agent/auth.json
  - ~/.aider.conf.yml
  - $XDG_CONFIG_HOME/github-copilot
  - $XDG_DATA_HOME/opencode/auth.json
  - $XDG_DATA_HOME/opencode/mcp-auth.json

# Closed to commands. They are too large, or too much like other text, to be masked.
private:
  - ~/.password-store
  - ~/.pki
  - $XDG_DATA_HOME/keyrings
  - $XDG_DATA_HOME/kwalletd
  - ~/Library/Keychains
  # Histories of shells, databases and interpreters.
  - $HISTFILE
  - ~/.bash_history
  - $ZDOTDIR/.zsh_history
  - ~/.*_history
  - ~/.*_history.*
  - ~/.*-history
  - ~/.history
  - ~/.histfile
  - ~/.zhistory
  - ~/.dbshell
  - ~/.bash_sessions
  - ~/.zsh_sessions
  - ~/.viminfo
  - ~/.mongodb/mongosh
  - ~/.ipython/*/history.sqlite
  - $XDG_CONFIG_HOME/nushell/history*
  - $XDG_CONFIG_HOME/pgcli
  - $XDG_DATA_HOME/fish/fish_history
  - $XDG_DATA_HOME/atuin
  - $XDG_DATA_HOME/mcfly
  - $XDG_DATA_HOME/powershell/PSReadLine
  - $XDG_STATE_HOME/*history
  - $XDG_STATE_HOME/*/history
  # Other agents' logs.
  - ~/.claude.json*
  - $CLAUDE_CONFIG_DIR/.claude.json*
  - $CLAUDE_CONFIG_DIR/backups
  - $CLAUDE_CONFIG_DIR/debug
  - $CLAUDE_CONFIG_DIR/file-history
  - $CLAUDE_CONFIG_DIR/history.jsonl
  - $CLAUDE_CONFIG_DIR/ide
  - $CLAUDE_CONFIG_DIR/paste-cache
  - $CLAUDE_CONFIG_DIR/projects
  - $CLAUDE_CONFIG_DIR/session-env
  - $CLAUDE_CONFIG_DIR/shell-snapshots
  - $CODEX_HOME/*.sqlite*
  - $CODEX_HOME/archived_sessions
  - $CODEX_HOME/history.jsonl
  - $CODEX_HOME/log
  - $CODEX_HOME/sessions
  - $CODEX_HOME/shell_snapshots
  - ~/.gemini/tmp
  - ~/.qwen/tmp
  - ~/.qwen/projects
  - ~/.pi/agent/sessions
  - ~/.continue/sessions
  - ~/.copilot
  - ~/.cursor/chats
  - $XDG_DATA_HOME/opencode/log
  - $XDG_DATA_HOME/opencode/opencode.db*
  - $XDG_DATA_HOME/opencode/storage
  - $XDG_DATA_HOME/opencode/tool-output
  - $XDG_CONFIG_HOME/*/User/globalStorage
  # Browsers and mail, as the distribution installs them.
  - ~/.mozilla
  - ~/.librewolf
  - ~/.waterfox
  - ~/.floorp
  - ~/.zen
  - ~/.thunderbird
  - ~/.mutt
  - ~/.msmtprc
  - ~/.mbsyncrc
  - ~/Maildir
  - $XDG_CONFIG_HOME/mozilla
  - $XDG_CONFIG_HOME/google-chrome*
  - $XDG_CONFIG_HOME/chromium
  - $XDG_CONFIG_HOME/BraveSoftware
  - $XDG_CONFIG_HOME/microsoft-edge*
  - $XDG_CONFIG_HOME/vivaldi*
  - $XDG_CONFIG_HOME/opera*
  - $XDG_CONFIG_HOME/evolution
  - $XDG_CONFIG_HOME/Signal
  - $XDG_CONFIG_HOME/Slack
  - $XDG_DATA_HOME/epiphany
  - $XDG_DATA_HOME/evolution
  - $XDG_DATA_HOME/qutebrowser
  - $XDG_DATA_HOME/torbrowser
  - $XDG_CACHE_HOME/mozilla
  - $XDG_CACHE_HOME/google-chrome
  - $XDG_CACHE_HOME/chromium
  - $XDG_CACHE_HOME/thunderbird
  # The same as snaps.
  - ~/snap/brave
  - ~/snap/chromium
  - ~/snap/firefox
  - ~/snap/opera*
  - ~/snap/thunderbird
  - ~/snap/vivaldi
  # The same as flatpaks.
  - ~/.var/app/org.mozilla.*
  - ~/.var/app/org.chromium.*
  - ~/.var/app/com.google.Chrome*
  - ~/.var/app/com.brave.*
  - ~/.var/app/com.microsoft.Edge*
  - ~/.var/app/com.opera.*
  - ~/.var/app/com.vivaldi.*
  - ~/.var/app/io.gitlab.librewolf*
  - ~/.var/app/io.github.ungoogled_software.*
  - ~/.var/app/app.zen_browser.*
  - ~/.var/app/eu.betterbird.*
  - ~/.var/app/org.gnome.Epiphany
  - ~/.var/app/org.gnome.Evolution
  - ~/.var/app/org.torproject.*
  # The same on a Mac.
  - ~/Library/Application Support/BraveSoftware
  - ~/Library/Application Support/Firefox
  - ~/Library/Application Support/Google/Chrome
  - ~/Library/Application Support/Microsoft Edge
  - ~/Library/Cookies
  - ~/Library/Mail
  - ~/Library/Safari
  - ~/Library/Thunderbird

# These stay readable, and the secrets in them are masked in results.
settings:
  - ~/.profile
  - ~/.bash_profile
  - ~/.bash_aliases
  - ~/.bashrc
  - ~/.env
  - ~/.envrc
  - ~/.secrets
  - $ZDOTDIR/.zshenv
  - $ZDOTDIR/.zprofile
  - $ZDOTDIR/.zshrc
  - $XDG_CONFIG_HOME/fish/config.fish
  - $XDG_CONFIG_HOME/environment.d/*
  - ~/.gitconfig
  - $CLAUDE_CONFIG_DIR/settings.json
  - $CODEX_HOME/config.toml
  - ~/.cursor/mcp.json
  - ~/.gemini/settings.json
  - $XDG_CONFIG_HOME/opencode/opencode.json*

# Settings that may have a secret among them. Commands then see a copy without it: by a mount, or
# else through the variables, in which `{copy}` is the copy and `{home}` is a home that holds it.
# With no mount and no variable, the file stays readable and is masked in results.
mixed:
  - file: $npm_config_userconfig
    variables: {npm_config_userconfig: "{copy}"}
  - file: ~/.m2/settings.xml
    variables: {MAVEN_OPTS: "{current} -Duser.home={home}"}
  # Its private folder, below, links to the copy.
  - file: $GRADLE_USER_HOME/gradle.properties
  - file: $XDG_CONFIG_HOME/pip/pip.conf
    variables: {PIP_CONFIG_FILE: "{copy}"}
  - file: ~/.pip/pip.conf
    variables: {PIP_CONFIG_FILE: "{copy}"}
  - file: ~/.bundle/config
    variables: {BUNDLE_USER_CONFIG: "{copy}"}
  - file: ~/.yarnrc
  - file: ~/.yarnrc.yml
  - file: ~/.bunfig.toml
  - file: ~/.condarc
  - file: ~/.gemrc
  - file: ~/.nuget/NuGet/NuGet.Config
  - file: $CARGO_HOME/config.toml
  - file: $XDG_CONFIG_HOME/go/env
  - file: $XDG_CONFIG_HOME/pnpm/rc
  - file: $XDG_CONFIG_HOME/uv/uv.toml

# All that commands can read of `$DSH_HOME`, besides their own session's saved output.
ownReadable: [AGENTS.md, skills, commands, agents, plugins, .agent-presets, themes]
# What dsh takes its orders from, in `$DSH_HOME`.
ownControls:
  [settings.yaml, preferences.yaml, cordis.patch.yml, trusted.json, plugins, .agent-presets]

# In a project: what makes an agent run something outside any sandbox. Skills and prompts do not.
projectControls:
  - .dsh/settings.yaml
  - .dsh/cordis.patch.yml
  - .dsh/plugins
  - .dsh/.agent-presets
  - .mcp.json
  - .claude/settings.json
  - .claude/settings.local.json
  - .claude/hooks
  - .codex/config.toml
  - .codex/hooks.json
  - .codex/hooks
  - .codex/rules
  - .cursor/hooks.json
  - .cursor/mcp.json
  - .gemini/settings.json
  - .opencode/plugin
  - .opencode/plugins
  - .pi/extensions

# The user's files that run outside any sandbox. They matter if a writable folder holds the home.
userControls:
  - ~/.gitconfig
  - $XDG_CONFIG_HOME/git
  - ~/.profile
  - ~/.bash_profile
  - ~/.bashrc
  - $ZDOTDIR/.zshenv
  - $ZDOTDIR/.zprofile
  - $ZDOTDIR/.zshrc
  - $XDG_CONFIG_HOME/fish/config.fish
  - $XDG_CONFIG_HOME/autostart
  - $XDG_CONFIG_HOME/systemd/user

# Sockets of services that would type, sign or run something for whoever asks.
services:
  - $SSH_AUTH_SOCK
  - $TMUX_TMPDIR/tmux-$UID
  - $TMUX
  - /run/screen
  - /tmp/.X11-unix
  - /run/docker.sock
  - /run/containerd
  - /run/podman
  - /run/dbus
  - /run/systemd/private
  - $XDG_RUNTIME_DIR/bus
  - $XDG_RUNTIME_DIR/systemd
  - $XDG_RUNTIME_DIR/gnupg
  - $XDG_RUNTIME_DIR/keyring
  - $XDG_RUNTIME_DIR/docker.sock
  - $XDG_RUNTIME_DIR/podman
  - $XDG_RUNTIME_DIR/zellij
  - $XDG_RUNTIME_DIR/wayland-0
# These look names up on the network, so they are open only when it is.
resolvers: [/run/nscd, /run/systemd/resolve/io.systemd.Resolve]
userDatabases: [/run/systemd/userdb, /var/lib/sss/pipes/nss]

# Open in Workspace Write.
devices: [/dev/nvidia*, /dev/dri, /dev/kfd, /dev/dxg, /dev/accel]

# Download caches, which commands share with you. A missing one is made if its program is in `$PATH`.
sharedCaches:
  cargo: [$CARGO_HOME/registry, $CARGO_HOME/git]
  npm: [$npm_config_cache/_cacache]
  pnpm: [$XDG_DATA_HOME/pnpm/store]
  yarn: [$XDG_CACHE_HOME/yarn, ~/.yarn/berry]
  bun: [~/.bun/install/cache]
  deno: [$XDG_CACHE_HOME/deno]
  python3: [$PIP_CACHE_DIR]
  poetry: [$XDG_CACHE_HOME/pypoetry/artifacts, $XDG_CACHE_HOME/pypoetry/cache]
  hf: [$HF_HUB_CACHE, $HF_HOME/datasets, $HF_HOME/xet]
  go: [$GOCACHE, $GOMODCACHE, $GOPATH/pkg/sumdb]
  mvn: [~/.m2/repository]
  gradle: [$GRADLE_USER_HOME/caches, $GRADLE_USER_HOME/wrapper]
  dotnet: [~/.nuget/packages]
  zig: [$XDG_CACHE_HOME/zig]
  ccache: [$XDG_CACHE_HOME/ccache]
  sccache: [$XDG_CACHE_HOME/sccache]
# These are shared if they exist. Without the locks, cargo inside and outside would not take turns.
sharedIfPresent:
  - $CARGO_HOME/.package-cache
  - $CARGO_HOME/.package-cache-mutate
  - $XDG_CACHE_HOME/torch/hub/checkpoints
  - ~/Library/Caches/go-build
  - ~/Library/Caches/pip
# Installed programs in the shared caches. They are read-only where a mount can make them so.
programs:
  - $GRADLE_USER_HOME/wrapper/dists/*/*/*/bin
  - $GRADLE_USER_HOME/wrapper/dists/*/*/*/lib
  - $GRADLE_USER_HOME/wrapper/dists/*/*/*/init.d
  - $GOMODCACHE/golang.org/toolchain@*

# Caches that hold programs which you run later. Each variable is pointed at a folder that only
# commands use, with links to the shared caches and, for reading, to what is installed already.
privateCaches:
  XDG_CACHE_HOME:
    - ms-playwright/*-*
    - Cypress/*
    - puppeteer/*/*
    - node/corepack/v1/*/*
    - pypoetry/virtualenvs/*-py*
    - torch/hub/*
    - whisper/*
  npm_config_cache: []
  GRADLE_USER_HOME: [gradle.properties, init.d, init.gradle*, jdks/*-*]
  MAVEN_USER_HOME: [wrapper/dists/*/*]
# These would lead a tool past its private folder, to one that it cannot write.
overruledVariables: [UV_CACHE_DIR, PRE_COMMIT_HOME]

# The folders of `/` that stay readable when reads are confined.
system:
  [bin, sbin, lib, lib32, lib64, libx32, usr, etc, opt, nix, gnu, snap, proc, sys, dev, run,
   System, Library, Applications, private]
# What stays readable besides, with the caches and the folders in `$PATH`.
toolchains:
  - /var/run
  - /etc/resolv.conf
  - /home/linuxbrew
  - ~/.gitconfig
  - $XDG_CONFIG_HOME/git
  - $CARGO_HOME
  - $RUSTUP_HOME
  - $GOPATH
  - $GOROOT
  - $JAVA_HOME
  - $GRADLE_USER_HOME
  - ~/.m2
  - $VIRTUAL_ENV
  - $CONDA_PREFIX
  - $PYENV_ROOT
  - $NVM_DIR
  - $npm_config_userconfig
  - ~/.volta
  - ~/.bun
  - ~/.deno
  - ~/.rbenv
  - ~/.sdkman
  - ~/.asdf
  - ~/.nix-profile
  - ~/.local/lib
  - $XDG_CONFIG_HOME/pip
  - $XDG_CONFIG_HOME/uv
  - $XDG_CONFIG_HOME/mise
  - $XDG_DATA_HOME/uv
  - $XDG_DATA_HOME/pnpm
  - $XDG_DATA_HOME/mise
  - $XDG_DATA_HOME/fnm
  - $XDG_DATA_HOME/pipx
  - ~/.agents/skills
