"""How each agent is installed, pointed at the scripted model, and launched.

Every agent keeps its defaults, except: the model endpoint, no telemetry, update checks or
catalogue downloads, onboarding marked as done, and permission to run shell commands.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from model_server import ShellTool

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PEERS_DIR = Path(os.environ.get("PEERS_DIR") or _CACHE / "peerbench").resolve()
FAKE_KEY = "peerbench-not-a-real-key"


@dataclass(frozen=True)
class Setup:
    url: str  # of the model server
    home: Path
    workspace: Path
    window: int | None = None  # the model's context window in tokens; None leaves the default


@dataclass(frozen=True)
class Config:
    files: dict[str, str]  # path under HOME -> content
    env: dict[str, str]


@dataclass(frozen=True)
class Agent:
    name: str
    configure: Callable[[Setup], Config]
    headless: tuple[str, ...]  # arguments that precede the task
    shell: ShellTool = ShellTool()
    has_tui: bool = True
    package: str = ""
    pin: str = ""
    companions: tuple[str, ...] = ()  # dependencies that must be held back for `pin` to run
    launcher: str = ""  # glob under node_modules
    binary: Path | None = None  # set instead of the four npm fields above

    @property
    def prefix(self) -> Path:
        """Where a peer is installed: a folder named after its command."""
        return PEERS_DIR / Path(self.launcher).name

    def executable(self) -> Path | None:
        if self.package:
            return next(self.prefix.glob(f"node_modules/{self.launcher}"), None)
        return self.binary

    def installed_version(self) -> str | None:
        manifest = self.prefix / "node_modules" / self.package / "package.json"
        return json.loads(manifest.read_text())["version"] if manifest.exists() else None


def _model_entry(setup: Setup) -> dict[str, object]:
    """The scripted model, as `dsh` and pi both list it."""
    if setup.window:
        return {"id": "mock-1", "contextWindow": setup.window}
    return {"id": "mock-1"}


def _dsh(setup: Setup) -> Config:
    settings = f"""\
llm-pi-ai:
  providers:
    mock:
      apiKeyEnv: MOCK_KEY
      api: openai-completions
      baseURL: "{setup.url}/v1"
      models: [{json.dumps(_model_entry(setup))}]
agent-default-model: {{provider: mock, model: mock-1}}
"""
    if setup.window:
        # Tokens are being counted, and they must not depend on how soon a busy machine runs git.
        settings += "first-look: {waitMs: 10000}\n"
    dsh_home = str(setup.home / ".dsh")
    env = {"DSH_HOME": dsh_home, "DSH_TELEMETRY_DISABLED": "1", "MOCK_KEY": FAKE_KEY}
    return Config({".dsh/settings.yaml": settings}, env)


def _codex(setup: Setup) -> Config:
    config = f"""\
model = "mock-1"
model_provider = "mock"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false  # syncs a catalogue at start-up
features.daemon_auto_start = false  # a background server with its own updater
features.daemon_updates = false

[model_providers.mock]
name = "mock"
base_url = "{setup.url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"

[projects."{setup.workspace}"]
trust_level = "trusted"
"""
    if setup.window:
        config = f"model_context_window = {setup.window}\n{config}"
    # No setting stops its TUI fetching announcements, so the scripted server refuses that request.
    return Config({".codex/config.toml": config}, {"MOCK_KEY": FAKE_KEY, "HTTPS_PROXY": setup.url})


def _opencode(setup: Setup) -> Config:
    model: dict[str, object] = {"name": "mock-1"}
    if setup.window:
        # It takes both limits or neither. This output limit is the one that it sends by default.
        model["limit"] = {"context": setup.window, "output": 32_000}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{setup.url}/v1", "apiKey": FAKE_KEY},
        "models": {"mock-1": model},
    }
    config = {
        "provider": {"mock": provider},
        "enabled_providers": ["mock"],
        "model": "mock/mock-1",
        "autoupdate": False,
        "share": "disabled",
    }
    switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in switches}
    env["npm_config_offline"] = "true"  # it installs its plugin SDK at start-up
    return Config({".config/opencode/opencode.json": json.dumps(config)}, env)


def _pi(setup: Setup) -> Config:
    provider = {
        "baseUrl": f"{setup.url}/v1",
        "api": "openai-completions",
        "apiKey": FAKE_KEY,
        "models": [_model_entry(setup)],
    }
    settings = {"defaultProvider": "mock", "defaultModel": "mock-1"}
    files = {
        ".pi/agent/models.json": json.dumps({"providers": {"mock": provider}}),
        ".pi/agent/settings.json": json.dumps(settings),
    }
    return Config(files, {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"})


def _claude(setup: Setup) -> Config:
    state = {
        "hasCompletedOnboarding": True,
        "projects": {str(setup.workspace): {"hasTrustDialogAccepted": True}},
    }
    settings = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}
    env = {
        "ANTHROPIC_BASE_URL": setup.url,
        "ANTHROPIC_AUTH_TOKEN": FAKE_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
    if setup.window:
        env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = str(setup.window)
    files = {".claude.json": json.dumps(state), ".claude/settings.json": json.dumps(settings)}
    return Config(files, env)


_DSH_HEADLESS = ("--profile", "headless")

PEERS = {
    agent.name: agent
    for agent in (
        Agent(
            "upstream",
            _dsh,
            _DSH_HEADLESS,
            has_tui=False,
            package="@deepseek-ai/dsh",
            pin="0.1.0-rc.8",
            # With newer ones it dies at start-up: "requires the Cordis HMR service".
            companions=(
                "@deepseek-ai/cordis@4.0.1",
                "@deepseek-ai/cordis-plugin-group@1.0.1",
                "@deepseek-ai/cordis-plugin-hmr@1.0.16",
                "@deepseek-ai/cordis-plugin-include@1.0.6",
                "@deepseek-ai/cordis-plugin-loader@1.0.2",
                "@deepseek-ai/cordis-plugin-timer@1.1.3",
            ),
            launcher=".bin/dsh",
        ),
        Agent(
            "codex",
            _codex,
            ("exec",),
            ShellTool("exec_command", "cmd"),
            package="@openai/codex",
            pin="0.177.3",
            launcher="@openai/codex-linux-*/vendor/*/bin/codex",  # skips npm's Node wrapper
        ),
        Agent(
            "opencode",
            _opencode,
            ("run",),
            package="opencode-ai",
            pin="1.19.5",
            launcher=".bin/opencode",
        ),
        Agent(
            "pi",
            _pi,
            ("--print",),
            package="@earendil-works/pi-coding-agent",
            pin="1.10.0",
            launcher=".bin/pi",
        ),
        Agent(
            "claude",
            _claude,
            ("--print",),
            ShellTool("Bash"),
            package="@anthropic-ai/claude-code",
            pin="2.1.358",
            launcher=".bin/claude",
        ),
    )
}


def product(binary: Path) -> Agent:
    """Our `dsh`: upstream's flags and settings, and a TUI when given no arguments."""
    return Agent("dsh", _dsh, _DSH_HEADLESS, binary=binary.resolve())


def choose(names: str | None, dsh: Path | None) -> list[Agent]:
    known = ({"dsh": product(dsh)} if dsh else {}) | PEERS
    chosen = []
    for name in names.split(",") if names else known:
        if name not in known:
            sys.exit("dsh needs --dsh PATH or DSH_BIN" if name == "dsh" else f"no agent {name!r}")
        executable = known[name].executable()
        if not executable or not executable.is_file():
            sys.exit(f"{executable} not found" if name == "dsh" else f"run: install-peers {name}")
        chosen.append(known[name])
    return chosen
