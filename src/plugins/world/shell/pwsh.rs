//! The shell seam, served by PowerShell 7.

use super::{Config, Interpreter, Services, ShellRow};
use crate::kernel::{Context, Plugin, Service};
use crate::seams::shell::{Language, Shell};

const FLAGS: [&str; 4] = ["-NoLogo", "-NoProfile", "-NonInteractive", "-Command"];

/// By itself, PowerShell turns every failing status into 1.
const EXIT: &str = "\n\nif (-not $?) { exit ($LASTEXITCODE ? $LASTEXITCODE : 1) }";

/// As bash's does, it reads marked lines from the terminal, here descriptor 9, and prints a mark
/// with each status. A command is dot-sourced, so that what it defines stays.
const DRIVER: &str = r#"
$__dsh_handle = [Microsoft.Win32.SafeHandles.SafeFileHandle]::new(9, $false)
$__dsh_input = [IO.StreamReader]::new([IO.FileStream]::new($__dsh_handle, 'Read'))
$__dsh_text = ''
while ($true) {
    if ($__dsh_input.ReadLine() -cnotmatch '.*MARK:(.*)') { continue }
    if ($Matches[1]) { $__dsh_text += $Matches[1]; continue }
    $__dsh_bytes = [Text.Encoding]::Latin1.GetBytes([regex]::Unescape($__dsh_text))
    $__dsh_command = [Text.Encoding]::UTF8.GetString($__dsh_bytes) + "`n`n`$__dsh_ok = `$?"
    $__dsh_text, $__dsh_ok, $global:LASTEXITCODE = '', $true, 0
    try {
        do { . ([scriptblock]::Create($__dsh_command)) | Out-Default } while ($false)
    } catch {
        $__dsh_ok = $false
        [Console]::Out.WriteLine($_.Exception.GetBaseException().Message)
    }
    [Console]::Out.Write("`e]MARK;$($__dsh_ok ? 0 : $LASTEXITCODE ? $LASTEXITCODE : 1)`a")
}
"#;

/// Reads a script from descriptor 9 and runs it.
const READER: &str = r#"
$__dsh_handle = [Microsoft.Win32.SafeHandles.SafeFileHandle]::new(9, $false)
$__dsh_text = [IO.StreamReader]::new([IO.FileStream]::new($__dsh_handle, 'Read')).ReadToEnd()
. ([scriptblock]::Create($__dsh_text + 'EXIT'))
"#;

const PWSH: Interpreter = Interpreter {
    language: Language::PowerShell,
    once: |script| {
        ["pwsh"].into_iter().chain(FLAGS).map(str::to_owned).chain([script + EXIT]).collect()
    },
    piped: || with_input_moved(READER.replace("EXIT", EXIT)),
    lasting: |mark| with_input_moved(DRIVER.replace("MARK", mark)),
    env: &[("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off")],
};

/// Runs `script` with its input on descriptor 9. Only a shell of the system can move it there.
fn with_input_moved(script: String) -> Vec<String> {
    let words = ["sh", "-c", r#"exec pwsh "$@" 9<&0 </dev/null"#, "sh"].into_iter().chain(FLAGS);
    words.map(str::to_owned).chain([script]).collect()
}

pub struct PwshSandbox;

impl Plugin for PwshSandbox {
    const NAME: &str = "pwsh-sandbox";
    const ABOUT: &str = "Runs shell commands with PowerShell";
    const PROVIDES: &[&str] = &[<dyn Shell>::NAME];
    type Inject = Services;
    type Config = Config;

    async fn apply(ctx: &Context, services: Services, config: Config) -> anyhow::Result<()> {
        ShellRow::mount(ctx, services, config, PWSH)
    }
}
