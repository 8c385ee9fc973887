//! The environment of a command that nobody attends: no pager, no editor, no prompt for a password.

use std::env;
use std::ffi::OsString;

use crate::seams::subprocess::Spec;
use crate::support::secrets::WITHHELD_VARIABLE;

/// A tool's own variable outranks both its configuration and the general one.
const PAGERS: [&str; 11] = [
    "PAGER",
    "AWS_PAGER",
    "BAT_PAGER",
    "DELTA_PAGER",
    "GH_PAGER",
    "GIT_PAGER",
    "GLAB_PAGER",
    "JJ_PAGER",
    "MANPAGER",
    "PSQL_PAGER",
    "SYSTEMD_PAGER",
];

const EDITORS: [&str; 15] = [
    "EDITOR",
    "VISUAL",
    "BUNDLER_EDITOR",
    "CVSEDITOR",
    "FCEDIT",
    "GH_EDITOR",
    "HGEDITOR",
    "JJ_EDITOR",
    "KUBE_EDITOR",
    "P4EDITOR",
    "PSQL_EDITOR",
    "SUDO_EDITOR",
    "SVN_EDITOR",
    "SYSTEMD_EDITOR",
    "npm_config_editor",
];

const OTHERS: [(&str, &str); 9] = [
    ("NO_COLOR", "1"),
    ("TERM", "dumb"),
    // It keeps the message that git proposes, so a merge or rebase goes on; an empty one aborts.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("GH_PROMPT_DISABLED", "1"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// Where git passes its `-c` options on. They outrank every file, and a later one wins.
const GIT_OPTIONS: &str = "GIT_CONFIG_PARAMETERS";

/// Hands a rebase's list to `GIT_EDITOR`, as git does when no `sequence.editor` is set. Setting
/// `GIT_SEQUENCE_EDITOR` instead would also overrule a command's own `-c sequence.editor=…`.
const SEQUENCE_EDITOR: &str = r#"'sequence.editor=eval "${GIT_EDITOR:-true}" \"\$@\" #'"#;

/// How the process's environment differs from the worker's. `None` removes a variable.
pub fn environment_of(spec: &Spec) -> Vec<(&str, Option<OsString>)> {
    let mut changes = vec![(WITHHELD_VARIABLE, None)];
    if spec.unattended {
        changes.extend(PAGERS.map(|name| (name, Some("cat".into()))));
        changes.extend(EDITORS.map(|name| (name, Some("false".into()))));
        changes.extend(OTHERS.map(|(name, value)| (name, Some(value.into()))));
        changes.push(("GIT_SEQUENCE_EDITOR", None));
        changes.push((GIT_OPTIONS, Some(git_options())));
    }
    changes.extend(spec.env.iter().map(|(name, value)| (name.as_str(), Some(value.into()))));
    changes
}

fn git_options() -> OsString {
    let mut options = env::var_os(GIT_OPTIONS).unwrap_or_default();
    if !options.is_empty() {
        options.push(" ");
    }
    options.push(SEQUENCE_EDITOR);
    options
}
