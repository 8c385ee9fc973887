//! Shows what a bundle would do to the sandbox and the rules, and asks before it is installed.

use std::io::{self, IsTerminal, Write};

use anyhow::{bail, ensure};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::install_dir::Installed;
use crate::compose::package::Package;
use crate::support::text::visible;

/// With `has_agreed`, the changes are only shown.
pub async fn ask(candidate: &Installed, has_agreed: bool) -> anyhow::Result<()> {
    let changes = Package::at(&candidate.path)?.safety_changes(&candidate.path)?;
    if changes.is_empty() {
        return Ok(());
    }
    let mut text =
        format!("{} changes the sandbox, the rules, or what runs outside them:\n", candidate.name);
    for change in changes {
        text += &format!("  {change}\n");
    }
    write!(io::stderr(), "{}", visible(&text))?;
    if has_agreed {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        bail!("nobody is there to agree to that; pass --yes if you do");
    }
    write!(io::stderr(), "Install it? [y/N] ")?;
    let mut answer = String::new();
    BufReader::new(tokio::io::stdin()).read_line(&mut answer).await?;
    ensure!(["y", "yes"].contains(&&*answer.trim().to_lowercase()), "you did not agree to that");
    Ok(())
}
