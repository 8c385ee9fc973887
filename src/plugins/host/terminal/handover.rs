//! Work that passes to another program: the editor, the shell and tmux.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fs, mem, ptr};

use anyhow::{Context, Result, ensure};

use crate::support::file::without_bom;

/// The user's editor, as a shell command.
pub fn editor() -> String {
    let named = |name| env::var(name).ok().filter(|command| !command.trim().is_empty());
    named("VISUAL").or_else(|| named("EDITOR")).unwrap_or_else(|| "vi".into())
}

/// Lets the user change `text` in `editor`.
pub fn edit(editor: &str, text: &str) -> Result<String> {
    let editor = editor.trim();
    let mut file = tempfile::Builder::new()
        .prefix("dsh-")
        .suffix(".md")
        .tempfile()
        .context("cannot create a file for the editor; check $TMPDIR")?;
    file.write_all(text.as_bytes()).context("cannot write the file for the editor")?;
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(file.path())
        .spawn()
        .and_then(wait_in_foreground)
        .with_context(|| format!("cannot run the editor `{editor}`"))?;
    ensure!(
        status.code() != Some(127),
        "the editor `{editor}` was not found; set $VISUAL or $EDITOR"
    );
    ensure!(status.success(), "the editor `{editor}` failed ({status}), so the text is unchanged");

    // Read by path, since many editors save by replacing the file.
    let saved = fs::read(file.path()).context("cannot read what the editor saved")?;
    let saved = without_bom(&String::from_utf8_lossy(&saved)).replace("\r\n", "\n");
    // Editors end the last line whether or not the user did.
    Ok(saved.strip_suffix('\n').filter(|_| !text.ends_with('\n')).unwrap_or(&saved).to_owned())
}

/// Waits for `child` while ignoring Ctrl+C and Ctrl+\, which are meant for it but reach us too.
fn wait_in_foreground(mut child: Child) -> io::Result<ExitStatus> {
    // SAFETY: all zeroes is a valid `sigaction`, the pointers are to live values, and the only
    // handlers installed are `SIG_IGN` and the ones that were there before.
    unsafe {
        let mut ignore: libc::sigaction = mem::zeroed();
        ignore.sa_sigaction = libc::SIG_IGN;
        let handlers = [libc::SIGINT, libc::SIGQUIT].map(|signal| {
            let mut handler = mem::zeroed();
            libc::sigaction(signal, &ignore, &mut handler);
            (signal, handler)
        });
        let status = child.wait();
        for (signal, handler) in handlers {
            libc::sigaction(signal, &handler, ptr::null_mut());
        }
        status
    }
}

/// Stops the whole job, and returns when it is continued, or at once where no shell could do that.
pub fn suspend() {
    // The group's signal may go to another thread while this one runs on. So this thread keeps a
    // signal of its own pending: either that stops it, or the SIGCONT has already discarded it.
    // SAFETY: the set is initialised before use, and the thread's mask ends as it began.
    unsafe {
        let (mut stop, mut mask) = (mem::zeroed(), mem::zeroed());
        libc::sigemptyset(&mut stop);
        libc::sigaddset(&mut stop, libc::SIGTSTP);
        libc::pthread_sigmask(libc::SIG_BLOCK, &stop, &mut mask);
        libc::raise(libc::SIGTSTP);
        libc::kill(0, libc::SIGTSTP);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
    }
}

pub fn fill_tmux_buffer(text: &str) -> io::Result<()> {
    let mut tmux = Command::new("tmux")
        .args(["load-buffer", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let written = tmux.stdin.take().map_or(Ok(()), |mut input| input.write_all(text.as_bytes()));
    let status = tmux.wait()?;
    if status.success() { written } else { Err(io::Error::other(status.to_string())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_editor_takes_arguments_and_may_save_with_a_bom_and_crlf() {
        let editor = r#"printf '\357\273\277%s\r\n%s\r\n' one 'two words' >"#;
        assert_eq!(edit(editor, "draft").unwrap(), "one\ntwo words");
    }

    #[test]
    fn text_that_is_left_alone_comes_back_unchanged() {
        for text in ["", "$(a) `b`", "a\n\n"] {
            assert_eq!(edit("true", text).unwrap(), text);
        }
    }

    #[test]
    fn a_missing_or_failing_editor_is_named() {
        let error = |editor| edit(editor, "draft").unwrap_err().to_string();
        assert!(error("/no/such/editor 2>/dev/null").contains("not found; set $VISUAL"));
        assert!(error("false").contains("`false` failed"));
    }
}
