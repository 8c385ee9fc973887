//! What ties a host to the login that started it: that login's sockets, and logind.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs};

use super::folder::{Address, SOCKET_PATH};

const AGENT: &str = "SSH_AUTH_SOCK";
/// Variables that name a socket which dies with the login, and the file that stands in for each.
const SOCKETS: [(&str, &str); 3] =
    [(AGENT, "ssh"), ("VSCODE_IPC_HOOK_CLI", "code"), ("VSCODE_GIT_IPC_HANDLE", "git")];
const LOGIND_WARNING: &str = "logind has KillUserProcesses on, so dsh will end when you log out or \
    the link drops; run `loginctl enable-linger` once, and start it with \
    `systemd-run --user --scope dsh`";

/// This process's own.
pub fn sockets() -> Vec<(String, OsString)> {
    let own = |(name, _): (&str, _)| Some((name.to_owned(), env::var_os(name)?));
    SOCKETS.into_iter().filter_map(own).filter(|(_, path)| !path.is_empty()).collect()
}

/// What a host sets those variables to. A later client may have an agent where the first has none.
pub fn stand_ins(address: &Address) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let wanted = SOCKETS.into_iter().filter(|(name, _)| *name == AGENT || env::var(name).is_ok());
    let links = wanted.map(|(name, kind)| (name, address.file(kind)));
    links.filter(|(_, link)| link.as_os_str().len() <= SOCKET_PATH)
}

/// Points the stand-ins at a client's sockets. One that the client lacks stays as it is.
pub fn adopt(address: &Address, sockets: &[(String, OsString)]) {
    for (name, kind) in SOCKETS {
        let (link, fresh) = (address.file(kind), address.file("link"));
        if let Some((_, target)) = sockets.iter().find(|(it, path)| it == name && *path != link)
            && let Err(error) = symlink(target, &fresh).and_then(|()| fs::rename(&fresh, &link))
        {
            tracing::warn!("cannot refresh {name}: {error}");
        }
    }
}

/// Blocks. Gives its warning once on a machine.
pub fn logind_warning(address: &Address, user: &str) -> Option<&'static str> {
    fs::read_to_string("/proc/self/cgroup").ok().filter(|group| group.contains("/session-"))?;
    let roots = ["/usr/lib", "/usr/local/lib", "/run", "/etc"].map(PathBuf::from);
    let main = roots.iter().map(|root| root.join("systemd/logind.conf")).rfind(|it| it.exists());
    let folders = roots.iter().flat_map(|root| fs::read_dir(root.join("systemd/logind.conf.d")));
    let drop_ins: BTreeMap<_, _> =
        folders.flatten().flatten().map(|entry| (entry.file_name(), entry.path())).collect();
    let files = main.into_iter().chain(drop_ins.into_values());
    let files = files.filter(|path| path.extension().is_some_and(|it| it == "conf"));
    let config = Vec::from_iter(files.flat_map(fs::read_to_string)).join("\n");
    let marker = address.folder.path().join("warned-of-logind");
    (kills_at_logout(&config, user) && fs::File::create_new(marker).is_ok())
        .then_some(LOGIND_WARNING)
}

/// The stock file shows the distribution's default as a comment.
fn kills_at_logout(config: &str, user: &str) -> bool {
    let value = |key: &str| {
        let mut pairs = config.lines().filter_map(|line| line.split_once('='));
        pairs.rfind(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    };
    let lists_user = |list: &str| list.split_whitespace().any(|name| name == user);
    if lists_user(value("KillExcludeUsers").unwrap_or("root")) {
        return false;
    }
    if let Some(only) = value("KillOnlyUsers").filter(|list| !list.is_empty()) {
        return lists_user(only);
    }
    let switch = value("KillUserProcesses").or_else(|| value("#KillUserProcesses"));
    switch.is_some_and(|it| ["yes", "true", "on", "1"].contains(&&*it.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logind_is_read_as_it_reads_itself() {
        for (config, user, kills) in [
            ("", "ann", false),
            ("[Login]\n#KillUserProcesses=no\n", "ann", false),
            ("[Login]\n#KillUserProcesses=yes\n", "ann", true),
            ("KillUserProcesses=no\n#KillUserProcesses=yes", "ann", false),
            ("KillUserProcesses=no\r\n KillUserProcesses = True \r\n", "ann", true),
            ("KillUserProcesses=yes", "root", false),
            ("KillUserProcesses=yes\nKillExcludeUsers=bo ann", "ann", false),
            ("KillUserProcesses=yes\nKillOnlyUsers=bo", "ann", false),
            ("KillOnlyUsers=bo ann", "ann", true),
        ] {
            assert_eq!(kills_at_logout(config, user), kills, "{config:?} for {user}");
        }
    }
}
