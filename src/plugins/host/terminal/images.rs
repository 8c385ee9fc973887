//! Reads an image on the machine that the terminal is on: a file, or the clipboard through the
//! system's own programs. All of it blocks.

use std::io::{ErrorKind, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context as _, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::seams::terminal::read_image_file;
use crate::support::path::expand;

/// Some programs spell each byte with two, and what is cut off here is too large either way.
const MOST_PRINTED: u64 = 80 << 20;
pub const NO_IMAGE: &str =
    "the clipboard holds no image; text is pasted with your terminal's own key";
/// In the order that they are wanted.
const TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "image/gif"];
/// The program that owns the clipboard may hang, and PowerShell is slow to start.
const PATIENCE: Duration = Duration::from_secs(15);
const OVER_SSH: &str = "copy the file here with scp and give its path, or run `dsh --ssh HOST` on \
    your own machine, where Ctrl+V and dropping work";
const POWERSHELL: &str = "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; \
    $image = [Windows.Forms.Clipboard]::GetImage(); if ($image) { $png = New-Object IO.MemoryStream; \
    $image.Save($png, [Drawing.Imaging.ImageFormat]::Png); [Convert]::ToBase64String($png.ToArray()) }";

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_over_ssh() -> bool {
    variable("SSH_CONNECTION").is_some()
}

pub fn from_file(path: &str) -> anyhow::Result<Vec<u8>> {
    let path = expand(path.as_ref());
    if !path.try_exists()? {
        ensure!(!is_over_ssh(), "it is not on this machine; {OVER_SSH}");
        bail!("there is no such file");
    }
    read_image_file(&path)
}

/// The first of the types on offer that a model can be sent.
pub fn best_type(offered: &str) -> Option<&'static str> {
    TYPES.into_iter().find(|wanted| offered.split_whitespace().any(|it| it == *wanted))
}

/// `None` if this machine has no program that reaches the user's clipboard.
pub fn from_clipboard_program() -> anyhow::Result<Option<Vec<u8>>> {
    if is_over_ssh() {
        // This machine's own desktop is not the user's, but a display that ssh forwards is.
        let is_forwarded = variable("DISPLAY").is_some_and(|display| !display.starts_with(':'));
        return if is_forwarded { from_x11() } else { Ok(None) };
    }
    if cfg!(target_os = "macos") {
        return from_macos();
    }
    type Reader = fn() -> anyhow::Result<Option<Vec<u8>>>;
    let readers: [(&str, Reader); 3] = [
        ("WSL_DISTRO_NAME", from_windows),
        ("WAYLAND_DISPLAY", from_wayland),
        ("DISPLAY", from_x11),
    ];
    for (sign, read) in readers {
        if variable(sign).is_some()
            && let Some(image) = read()?
        {
            return Ok(Some(image));
        }
    }
    Ok(None)
}

/// What to do when neither a program nor the terminal gives the clipboard.
pub fn advice() -> String {
    if is_over_ssh() {
        return format!("this terminal cannot send its clipboard over ssh; {OVER_SSH}");
    }
    let package = if variable("WAYLAND_DISPLAY").is_some() {
        "install wl-clipboard, or "
    } else if variable("DISPLAY").is_some() {
        "install xclip, or "
    } else {
        ""
    };
    format!("no clipboard can be reached from here; {package}save the image and give its path")
}

fn from_wayland() -> anyhow::Result<Option<Vec<u8>>> {
    let Some(offered) = output("wl-paste", &["--list-types"])? else { return Ok(None) };
    let wanted = best_type(&String::from_utf8_lossy(&offered)).context(NO_IMAGE)?;
    output("wl-paste", &["--no-newline", "--type", wanted])
}

fn from_x11() -> anyhow::Result<Option<Vec<u8>>> {
    let read = |target| output("xclip", &["-selection", "clipboard", "-out", "-target", target]);
    let Some(offered) = read("TARGETS")? else { return Ok(None) };
    read(best_type(&String::from_utf8_lossy(&offered)).context(NO_IMAGE)?)
}

fn from_macos() -> anyhow::Result<Option<Vec<u8>>> {
    let script = "the clipboard as «class PNGf»";
    let Some(printed) = output("osascript", &["-e", script])? else { return Ok(None) };
    from_apple_data(&String::from_utf8_lossy(&printed)).context(NO_IMAGE).map(Some)
}

/// AppleScript prints bytes as `«data PNGf89504E47…»`.
fn from_apple_data(printed: &str) -> Option<Vec<u8>> {
    let (_, rest) = printed.split_once("data PNGf")?;
    let digits: Vec<_> = rest.chars().map_while(|it| it.to_digit(16)).collect();
    Some(digits.chunks_exact(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect())
}

fn from_windows() -> anyhow::Result<Option<Vec<u8>>> {
    let arguments = ["-NoProfile", "-NonInteractive", "-Sta", "-Command", POWERSHELL];
    let Some(printed) = output("powershell.exe", &arguments)? else { return Ok(None) };
    let image = STANDARD.decode(printed.trim_ascii()).ok().filter(|image| !image.is_empty());
    image.context(NO_IMAGE).map(Some)
}

/// `None` if the program is not installed. One that fails prints nothing, as for an empty clipboard.
fn output(program: &str, arguments: &[&str]) -> anyhow::Result<Option<Vec<u8>>> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        spawned => spawned.with_context(|| format!("cannot run {program}"))?,
    };
    let stdout = child.stdout.take().context("it has no pipe")?;
    let (sender, printed) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let read = stdout.take(MOST_PRINTED).read_to_end(&mut bytes);
        drop(sender.send(read.map(|_| bytes)));
    })?;
    let printed = printed.recv_timeout(PATIENCE);
    // It has usually ended by now.
    let _ = child.kill();
    child.wait()?;
    Ok(Some(printed.with_context(|| format!("{program} does not answer"))??))
}

#[cfg(test)]
mod tests {
    #[test]
    fn applescripts_bytes_are_read() {
        assert_eq!(super::from_apple_data("«data PNGf89504E47»\n").unwrap(), b"\x89PNG");
        assert_eq!(super::from_apple_data(""), None);
    }
}
