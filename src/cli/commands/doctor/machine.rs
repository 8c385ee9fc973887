//! The checks that need no model.

use std::io::{self, IsTerminal};

use super::{CheckResult, CheckStatus};
use crate::cli::commands::Invocation;
use crate::kernel::FiberState;
use crate::seams::launch::{Environment, Notices};
use crate::seams::sandbox::{Enforcement, Level, Sandbox};
use crate::seams::terminal::Facts;

pub fn configuration(with: &Invocation) -> Vec<CheckResult> {
    const CHECK: &str = "configuration";
    let (problems, home) = (with.ctx.problems(), with.launch.abbreviate(&with.launch.home));
    let mut remarks = with.ctx.get::<Notices>().map(|it| it.take()).unwrap_or_default();
    remarks.retain(|remark| !problems.contains(remark));
    let mut findings: Vec<_> = (problems.iter().map(|it| CheckStatus::Fail.of(CHECK, it)))
        .chain(remarks.iter().map(|it| CheckStatus::Warn.of(CHECK, it)))
        .collect();
    if findings.is_empty() {
        let rows = with.ctx.rows().iter().filter(|row| row.state == FiberState::Active).count();
        findings.push(
            CheckStatus::Ok.of(CHECK, format!("{rows} rows load; the settings are in {home}")),
        );
    }
    findings
}

pub async fn sandbox(with: &Invocation) -> Vec<CheckResult> {
    const CHECK: &str = "sandbox";
    let probed = match with.need::<dyn Sandbox>() {
        Ok(sandbox) => sandbox.probe().await,
        Err(error) => Enforcement::Unavailable { reason: error.to_string() },
    };
    let (backend, passed_over, findings) = match probed {
        Enforcement::Enforced { backend, passed_over, findings } => {
            (backend, passed_over, findings)
        }
        Enforcement::Unavailable { reason } => return vec![CheckStatus::Fail.of(CHECK, reason)],
    };
    let is_whole = findings.iter().all(|it| it.level == Level::Full);
    let lines = findings
        .iter()
        .map(|it| format!("\n{:<11}{:<9}{}", it.property.name(), it.level.name(), it.reason));
    let status = if is_whole { CheckStatus::Ok } else { CheckStatus::Warn };
    let finding = status.of(CHECK, backend + &lines.collect::<String>());
    let fix = passed_over.filter(|_| !is_whole).map(|why| {
        let read = |path: &str| std::fs::read_to_string(path).ok();
        format!("{why}; {}", how_to_get_bubblewrap(&why, read))
    });
    vec![CheckResult { fix, ..finding }]
}

/// `read` gives the text of a file of this machine.
fn how_to_get_bubblewrap(why: &str, read: impl Fn(&str) -> Option<String>) -> &'static str {
    let is = |setting: &str, value: &str| {
        read(&format!("/proc/sys/{setting}")).is_some_and(|text| text.trim() == value)
    };
    if why.contains("not installed") {
        "install the package `bubblewrap` with apt, dnf, pacman or apk"
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "AppArmor denies it user namespaces; as root, put `abi <abi/4.0>, profile bwrap \
        /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, and run \
        `apparmor_parser -r /etc/apparmor.d/bwrap`"
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "as root, run `sysctl kernel.unprivileged_userns_clone=1`"
    } else if is("user/max_user_namespaces", "0") {
        "as root, run `sysctl user.max_user_namespaces=15000`"
    } else if read("/.dockerenv").or_else(|| read("/run/.containerenv")).is_some() {
        "a container denies it namespaces, unless that is started with `--security-opt \
        seccomp=unconfined --security-opt apparmor=unconfined --security-opt \
        systempaths=unconfined`, which weakens the container"
    } else {
        "it needs user namespaces; `bwrap --ro-bind / / --unshare-all true` shows what is wrong"
    }
}

pub fn terminal(env: &Environment) -> CheckResult {
    const CHECK: &str = "terminal";
    if !io::stdin().is_terminal() {
        return CheckStatus::Skip
            .of(CHECK, "standard input is not a terminal; `dsh run` needs none");
    }
    let facts = Facts::gather(|name| env.in_process(name).map(str::to_owned));
    let size = rustix::termios::tcgetwinsize(io::stdin()).map(|it| (it.ws_col, it.ws_row));
    let (columns, rows) = size.unwrap_or_default();
    let through = if facts.tmux { ", in tmux" } else { "" };
    let detail = format!("TERM={}, {columns}x{rows}{through}", facts.term);
    let fix = match () {
        () if matches!(&*facts.term, "" | "dumb") => "set TERM, such as to xterm-256color",
        () if !facts.utf8 => "the locale is not UTF-8, so marks are drawn in ASCII; set LANG",
        () if columns < 40 || rows < 10 => "the window is small; enlarge it, or use --plain",
        () => return CheckStatus::Ok.of(CHECK, detail),
    };
    CheckStatus::Warn.of(CHECK, detail).fix(fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_on_bubblewrap_follows_the_cause() {
        for (why, file, text, advice) in [
            ("bubblewrap is not installed", "", "", "install the package"),
            ("no uid map", "apparmor_restrict_unprivileged_userns", "1\n", "apparmor_parser"),
            ("no namespace", "max_user_namespaces", "0\n", "max_user_namespaces="),
            ("no namespace", "/.dockerenv", "", "--security-opt"),
        ] {
            let read = |path: &str| path.ends_with(file).then(|| text.to_owned());
            assert!(how_to_get_bubblewrap(why, read).contains(advice), "{file}");
        }
    }
}
