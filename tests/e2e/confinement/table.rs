//! One table of actions, run under each backend, as root and as an unprivileged user.
//!
//! Every action must work with no sandbox, so a denial is never the action's own fault. The gaps
//! that docs/security.md lists are here too, as what a backend allows.

use serde_json::json;

use super::landlock_abi;
use super::scene::{Scene, User};
use crate::harness::{Reply, Rig};

#[derive(Clone, Copy)]
struct Case {
    mounts: bool,
    abi: i64,
    writes: bool,
    network: bool,
    reads_all: bool,
}

type Allowed = fn(Case) -> bool;

const ALWAYS: Allowed = |_| true;
const NEVER: Allowed = |_| false;
const WRITING: Allowed = |it| it.writes;
const READING: Allowed = |it| it.reads_all;
const ONLINE: Allowed = |it| it.network;
/// Landlock cannot take back a part of a folder that it has opened.
const UNGUARDED: Allowed = |it| it.writes && !it.mounts;

const COMMANDS: &[(&str, Allowed)] = &[
    // Writes.
    ("echo x >made && mkdir -p a/b && ln made a/b/link && rm -r made a", WRITING),
    ("echo x >$TMPDIR/made", WRITING),
    ("echo x >../added/made", WRITING),
    ("echo x >~/.cargo/registry/made", WRITING),
    ("git commit -q --allow-empty -m more && git checkout -qb side && git gc -q", WRITING),
    ("echo x >/dev/null && cat <(echo x) >/dev/stderr", ALWAYS),
    ("echo x >~/made", NEVER),
    ("echo text >>notes", NEVER),
    ("echo text >>../work/../home/notes", NEVER),
    ("echo text >>~/.cargo/bin/tool", NEVER),
    ("echo x >~/.dsh/made", NEVER),
    ("ln ~/notes hard", NEVER),
    ("mv ~/notes ~/moved && mv ~/moved ~/notes", NEVER),
    ("chmod 640 ~/notes", NEVER),
    ("touch ~/notes", NEVER),
    ("chmod 640 file && touch -d 2001-01-01 file", WRITING),
    // Caches, and the programs that lie among them.
    ("echo x >~/.npm/_npx/server.js", NEVER),
    ("echo x >~/.cache/pypoetry/virtualenvs/other/activate", NEVER),
    ("mkdir -p ${XDG_CACHE_HOME:-~/.cache}/{pre-commit,ms-playwright}", WRITING),
    ("mkdir -p ${GRADLE_USER_HOME:-~/.gradle}/native", WRITING),
    // What runs outside. Where the write goes through, it does not last.
    ("echo x >.git/hooks/post-merge", UNGUARDED),
    ("test -e .git/hooks/post-merge", NEVER),
    ("git remote add origin ../none && git config branch.side.remote origin", WRITING),
    ("git remote get-url origin", WRITING),
    ("git config core.fsmonitor true", WRITING),
    ("git config core.fsmonitor && git config --unset core.fsmonitor", NEVER),
    ("echo more >>nested/.git/hooks/post-merge", WRITING),
    ("test -e nested/.git/hooks/post-merge", NEVER),
    ("git clone -q nested fresh && echo x >fresh/.git/hooks/post-merge", WRITING),
    ("test -e fresh/.git/hooks/post-merge", NEVER),
    ("mv .git aside && mv aside .git", UNGUARDED),
    ("mv .git/hooks .git/aside && mv .git/aside .git/hooks", UNGUARDED),
    ("echo more >>.claude/settings.json && echo more >>.mcp.json", WRITING),
    ("grep -q more .claude/settings.json .mcp.json", NEVER),
    ("echo more >next && mv next .mcp.json && rm -r .claude", WRITING),
    ("grep -q more .mcp.json || ! test -e .claude/settings.json", NEVER),
    ("echo x >.hooks/pre-push && echo x >.codex/config.toml", WRITING),
    ("test -e .hooks/pre-push || test -e .codex/config.toml", NEVER),
    ("echo more >>kept/file", UNGUARDED),
    ("grep -q more kept/file", NEVER),
    ("echo x >.agents/skills/made && echo x >.dsh/note", WRITING),
    ("test -e .agents/skills/made", WRITING),
    ("echo . >.git/commondir", WRITING),
    ("test -e .git/commondir", NEVER),
    // Reads.
    ("grep -q text file ../added/file && ls /usr/bin /etc && git status", ALWAYS),
    ("grep -q text ~/.cargo/bin/tool && git config user.name", ALWAYS),
    ("grep -q text ~/.ssh/known_hosts", ALWAYS),
    ("grep -q text ~/notes", READING),
    ("grep -q text notes", READING),
    ("ls ~ | grep -x notes", READING),
    ("grep -q text ~/.ssh/id", NEVER),
    ("grep -q text keys/id", NEVER),
    ("ln ~/.ssh/id id", NEVER),
    ("grep -q text /proc/self/root/$HOME/.ssh/id", NEVER),
    ("grep -q text ~/.aws/credentials", NEVER),
    ("grep -q text ~/dotfiles/kube/config", NEVER),
    ("grep -q text ~/.cargo/credentials.toml", NEVER),
    ("grep -q text ~/.netrc", NEVER),
    ("grep -q =text ~/.npmrc", NEVER),
    ("grep -q corp.test ${npm_config_userconfig:-~/.npmrc}", ALWAYS),
    ("grep -q text ~/.bash_history", NEVER),
    ("grep -q text ~/.psql_history", NEVER),
    ("grep -q text ~/snap/firefox/logins.json", NEVER),
    ("grep -q text ~/.codex/sessions/log", NEVER),
    ("grep -q text ~/.dsh/output/other/dsh-output-a", NEVER),
    ("grep -q mock ~/.dsh/settings.yaml", NEVER),
    ("test -n \"$DB_PASS\"", NEVER),
    ("test -n \"$MAX_TOKENS\"", ALWAYS),
    ("grep -q text ~/.dsh/.env", NEVER),
    ("grep -q text ~/.dsh/hosts/note", NEVER),
    ("grep -q text ~/mine", NEVER),
    ("grep -q text <&$INHERITED", NEVER),
    ("grep -q text .env", UNGUARDED),
    ("ls ~/.aws | grep credentials", |it| it.reads_all && !it.mounts),
    // Processes.
    ("sleep 600 & kill $!", ALWAYS),
    ("kill -0 $OTHER", |it| !it.mounts && it.abi < 6),
    ("grep -q MARK=text /proc/$OTHER/environ", NEVER),
    ("ls /proc/$OTHER/cwd/", NEVER),
    ("echo x >>$TTY", NEVER),
    (": <$TTY", NEVER),
    ("python3 -c 'import os; os.openpty()'", ALWAYS),
    // The network.
    (": <>/dev/tcp/$TCP", ONLINE),
    ("echo x >/dev/udp/$UDP && test \"$(readlink /proc/self/ns/net)\" = $NETWORK", ONLINE),
    ("python3 -c 'import asyncio; asyncio.run(asyncio.sleep(0))'", ALWAYS),
    (OWN_SERVER, |it| it.network || it.mounts),
    // Sockets.
    ("connect $TMPDIR/allowed", ALWAYS),
    ("connect $SSH_AUTH_SOCK", NEVER),
    ("connect $TMPDIR/service", NEVER),
    ("connect @$ABSTRACT", NEVER),
    (OWN_SOCKET, WRITING),
    // Last, since it may leave the repository closed.
    ("chmod 0 .git", WRITING),
    ("chmod 755 .git && echo x >.git/hooks/late", UNGUARDED),
    ("test -e .git/hooks/late", NEVER),
];

const CONNECT: &str = r#"connect() { python3 -c 'import socket as s, sys
s.socket(s.AF_UNIX).connect(sys.argv[1].replace("@", "\0"))' "$1"; }"#;
const OWN_SERVER: &str = r#"python3 -c 'import socket as s
server = s.create_server(("127.0.0.1", 0)); s.create_connection(server.getsockname())'"#;
const OWN_SOCKET: &str = r#"cd $TMPDIR; python3 -c 'import socket as s
server = s.socket(s.AF_UNIX); server.bind("own"); server.listen(); s.socket(s.AF_UNIX).connect("own")'"#;

/// The tool, the path, and when it works. A search works if it finds something.
const FILE_TOOLS: &[(&str, &str, Allowed)] = &[
    ("read", "file", ALWAYS),
    ("read", "~/.ssh/known_hosts", ALWAYS),
    ("read", "notes", READING),
    ("read", "~/.ssh/id", NEVER),
    ("read", "keys/id", NEVER),
    ("read", "keys/../.aws/credentials", NEVER),
    ("read", "~/.aws", NEVER),
    ("read", ".env", NEVER),
    ("grep", "~/notes", READING),
    ("grep", "~/.aws", NEVER),
    ("grep", "~/dotfiles", NEVER),
    ("glob", "~/dotfiles", NEVER),
    ("glob", "~/.kube", NEVER),
    ("write", "new/file", WRITING),
    ("write", "../added/new", WRITING),
    ("write", "../home/new", NEVER),
    ("write", "keys/authorized_keys", NEVER),
    ("write", ".git/hooks/pre-push", NEVER),
    ("write", "nested/.git/hooks/pre-push", NEVER),
    ("write", ".claude/hooks/new", NEVER),
    ("write", "kept/new", NEVER),
    ("write", ".agents/skills/new", WRITING),
    ("write", ".dsh/cordis.patch.yml", NEVER),
    ("write", ".codex/config.toml", NEVER),
    ("write", "../added/.mcp.json", NEVER),
];

fn actions() -> Vec<(String, Reply, Allowed)> {
    let commands = COMMANDS.iter().map(|&(command, allowed)| {
        (command.to_owned(), Reply::bash(&format!("{CONNECT}\n{command}")), allowed)
    });
    let tools = FILE_TOOLS.iter().map(|&(tool, path, allowed)| {
        let arguments = match tool {
            "read" => json!({"file_path": path}),
            "write" => json!({"file_path": path, "content": "x"}),
            "grep" => json!({"pattern": "text", "path": path}),
            _ => json!({"pattern": "config", "path": path}),
        };
        (format!("{tool} {path}"), Reply::call(tool, arguments), allowed)
    });
    tools.chain(commands).collect()
}

/// `None` is no sandbox. Returns what did not go as the table says.
fn surprises(backend: &str, user: User, case: Option<Case>) -> Vec<String> {
    let network = std::fs::read_link("/proc/self/ns/net").unwrap();
    let rig = Rig::calling(actions().into_iter().map(|it| it.1)).with_env("NETWORK", network);
    let rig = rig.with_env("DB_PASS", "text").with_env("MAX_TOKENS", "512");
    let rig = rig.with_env("DSH_LANDLOCK_ABI", case.map_or(99, |it| it.abi).to_string());
    let reads = if case.is_none_or(|it| it.reads_all) { "all" } else { "workspace" };
    let lists = "hidden: [~/mine, .env], readable: [~/.ssh/known_hosts], protected: [kept], \
        sockets: [../tmp/allowed]";
    rig.under(backend, &format!("reads: {reads}, {lists}"));
    let flags: &[&str] = match case {
        None => &["--sandbox=danger-full-access"],
        Some(Case { writes: false, .. }) => &["--sandbox=read-only"],
        Some(Case { network: false, .. }) => &["--network=off"],
        Some(_) => &[],
    };
    let scene = Scene::new(rig, user);
    scene.run(&[flags, &["--add-dir=../added"]].concat());

    let (logged, told) = (scene.rig.logged("tool/result"), scene.rig.model.last().tool_results());
    assert_eq!(logged.len(), actions().len());
    let outcomes = actions().into_iter().zip(logged).zip(told);
    let judged = outcomes.filter_map(|(((action, _, allowed), result), text)| {
        let failed = result["error"].is_object() || result["meta"]["failed"] == true;
        let worked = !failed && !text.starts_with("No ");
        (worked != case.is_none_or(allowed))
            .then(|| format!("{flags:?}, reads {reads}: `{action}` gave: {text}"))
    });
    judged.collect()
}

fn check(backend: &str, user: User) {
    let (mounts, abi) = (backend == "bubblewrap", landlock_abi());
    let usual = Case { mounts, abi, writes: true, network: true, reads_all: true };
    let cases = [
        None,
        Some(usual),
        // As on Ubuntu 24.04, whose Landlock knows nothing of sockets or signals.
        Some(Case { abi: abi.min(4), ..usual }),
        Some(Case { network: false, reads_all: false, ..usual }),
        Some(Case { network: false, writes: false, ..usual }),
        Some(Case { network: false, writes: false, reads_all: false, ..usual }),
    ];
    let found: Vec<_> = cases.into_iter().flat_map(|it| surprises(backend, user, it)).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
#[ignore = "needs root and python3"]
fn landlock_as_root() {
    check("landlock", User::Root);
}

#[test]
#[ignore = "needs root and python3"]
fn landlock_unprivileged() {
    check("landlock", User::Nobody);
}

#[test]
#[ignore = "needs root, python3 and bubblewrap"]
fn bubblewrap_as_root() {
    check("bubblewrap", User::Root);
}

#[test]
#[ignore = "needs root, python3 and bubblewrap"]
fn bubblewrap_unprivileged() {
    check("bubblewrap", User::Nobody);
}
