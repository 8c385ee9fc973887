//! Confinement by Seatbelt, on macOS: the plan as a profile for `sandbox-exec`.

use std::path::Path;
use std::process::Command;

use super::plan::{PathRights, SandboxPlan};
use crate::seams::sandbox::{Finding, Level, Network, Property};

/// Of the rules that match, the last holds.
const BASE: &str = r#"(version 1)
(allow default)
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))
(deny appleevent-send lsopen job-creation)
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.pasteboard.1"))
(deny file-write*)
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (subpath "/dev/fd"))
(allow file-write* (literal "/dev/ptmx"))
(deny file-read* file-ioctl (regex #"^/dev/ttys"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys") (extension "com.apple.sandbox.pty")))
"#;

const LOOPBACK_ONLY: &str = r#"(deny network-outbound (remote ip "*:*"))
(deny network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow network-inbound (local ip "localhost:*"))
(deny network-outbound (literal "/private/var/run/mDNSResponder"))
"#;

/// Builds the wrapper. The caller appends the program to run under it.
pub fn command(plan: &SandboxPlan, network: Network) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    command.arg("-p").arg(profile(plan, network));
    command
}

fn profile(plan: &SandboxPlan, network: Network) -> String {
    let mut profile = BASE.to_owned();
    if network != Network::On {
        profile += LOOPBACK_ONLY;
    }
    for (path, &access) in &plan.rules {
        let rule = match access {
            PathRights::Write => "allow file-read-data file-write*",
            PathRights::Read => "allow file-read-data",
            PathRights::Guarded => "deny file-write*",
            PathRights::Restored => continue,
            PathRights::Secret | PathRights::Service | PathRights::Outside => {
                "deny file-read-data file-write* network-outbound"
            }
        };
        profile += &format!("({rule} (subpath {}))\n", quoted(path));
        // Rules go by path, so renaming a folder above one would carry a file out from under it.
        let is_writable = |folder: &&Path| plan.access(folder) == PathRights::Write;
        for folder in path.ancestors().skip(1).take_while(is_writable) {
            if access != PathRights::Write && folder.exists() {
                profile += &format!("(deny file-write-unlink (literal {}))\n", quoted(folder));
            }
        }
    }
    profile
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}

/// Nothing is called full that has never been seen to hold.
pub fn findings() -> Vec<Finding> {
    let findings = [
        (Property::Writes, "unverified"),
        (Property::Reads, "unverified"),
        (Property::Network, "unverified; loopback is always open"),
        (Property::Sockets, "unverified; only well-known ones"),
        (Property::Processes, "unverified"),
        (Property::Config, "unverified"),
    ];
    findings.map(|(property, reason)| property.is(Level::Partial, reason)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(rules: &[(&str, PathRights)], network: Network) -> String {
        let rules = rules.iter().map(|(path, access)| (path.into(), *access)).collect();
        profile(&SandboxPlan { rules, ..SandboxPlan::default() }, network)
            .strip_prefix(BASE)
            .unwrap()
            .to_owned()
    }

    #[test]
    fn a_deeper_rule_comes_later_and_the_folders_above_it_stay_put() {
        let given = [
            ("/usr/bin/x", PathRights::Guarded),
            ("/usr", PathRights::Write),
            ("/k", PathRights::Secret),
        ];
        let expected = r#"(deny file-read-data file-write* network-outbound (subpath "/k"))
(allow file-read-data file-write* (subpath "/usr"))
(deny file-write* (subpath "/usr/bin/x"))
(deny file-write-unlink (literal "/usr/bin"))
(deny file-write-unlink (literal "/usr"))
"#;
        assert_eq!(rules(&given, Network::On), expected);
    }

    #[test]
    fn a_path_stays_a_string_and_only_on_opens_the_network() {
        let rule = r#"(allow file-read-data (subpath "/a\\\"))(allow default)"))"#;
        for network in [Network::Off, Network::Ask] {
            let profile = rules(&[(r#"/a\"))(allow default)"#, PathRights::Read)], network);
            assert_eq!(profile, format!("{LOOPBACK_ONLY}{rule}\n"));
        }
    }
}
