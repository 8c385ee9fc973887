//! Runs one command of the user's in a terminal pane, on the machine that has the files.

use std::path::Path;

use anyhow::{Context as _, bail};

use super::{TerminalPanes, pane_id};
use crate::apps::tui::state::screen::Screen;
use crate::seams::subprocess::Exit;
use crate::seams::terminals::{self, TerminalStatus};
use crate::support::words::shell_word;

/// Editors differ in how they are told of a line. As for git, the variable may hold arguments too.
const EDITOR: &str = r#"editor=${VISUAL:-${EDITOR:-vi}}
program=${editor%% *}
case ${program##*/} in
  code|code-insiders|codium|cursor|windsurf) set -- --goto "$file:$line" ;;
  hx|helix|subl|zed) set -- "$file:$line" ;;
  idea|kate|mate|pycharm) set -- --line "$line" "$file" ;;
  *) set -- "+$line" "$file" ;;
esac
eval "$editor" '"$@"'"#;

pub struct Ended {
    pub exit: Exit,
    /// What its terminal held at the end.
    pub text: String,
}

impl Ended {
    pub fn is_success(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}

/// The pane closes if the command succeeds, and otherwise stays to be read.
pub async fn run_in_pane(screen: &Screen, name: &str, script: String) -> anyhow::Result<Ended> {
    let panes = screen.ctx().get::<TerminalPanes>().context("the `tui-terminals` row is off")?;
    let pty = panes.terminals.run_own(&screen.agent(), name.to_owned(), script);
    screen.with(|state| panes.show(state, pty.clone()));
    let status = pty.status().wait_for(|it| *it != TerminalStatus::Running).await?.clone();
    let TerminalStatus::Exited(exit) = status else { bail!("{name} {status}") };
    let ended = Ended { exit, text: terminals::text(pty.page(0).used()) };
    if ended.is_success() {
        screen.with(|state| state.panes.close_if(|id| id == pane_id(&*pty)));
    }
    Ok(ended)
}

/// Returns whether the editor ended well. A relative path starts in the workspace.
pub async fn open_editor(screen: &Screen, path: &Path, line: usize) -> anyhow::Result<bool> {
    // So that a name which starts with `-` or `+` is no option.
    let file = Path::new(".").join(path);
    let script = format!("file={} line={line}\n{EDITOR}", shell_word(&file.to_string_lossy()));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(run_in_pane(screen, &name, script).await?.is_success())
}
