//! A throwaway home and workspace, pointed at a scripted model.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{Model, Reply, Run, Running, Speed, Sshd};

pub struct Rig {
    pub model: Model,
    /// Holds the others. It is outside both the workspace and `$TMPDIR`.
    pub root: PathBuf,
    /// `$DSH_HOME`
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// All that the process gets.
    pub env: BTreeMap<String, OsString>,
    cleanup: Cleanup,
}

/// A host outlives its terminal by design, so it is ended here, however the test went.
struct Cleanup(TempDir);

impl Cleanup {
    /// Those whose environment names this rig's own folder. None where there is no `/proc`.
    fn processes(&self) -> Vec<Pid> {
        let mark = format!("/{}/", self.0.path().file_name().unwrap().display());
        let ours = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let environment = fs::read(entry.path().join("environ")).ok()?;
            String::from_utf8_lossy(&environment).contains(&mark).then_some(pid)
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(ours).collect()
    }

    /// More than once, since one may have forked after it was listed.
    fn kill_all(&self) {
        for found in (0..5).map(|_| self.processes()).take_while(|found| !found.is_empty()) {
            for pid in found {
                let _ = kill_process(pid, Signal::KILL);
            }
        }
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.kill_all();
    }
}

impl Rig {
    /// The default model is `mock/mock-1`, whose retries do not wait.
    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        let cleanup = tempfile::Builder::new().prefix("dsh-test-").tempdir().unwrap();
        let root = cleanup.path().canonicalize().unwrap();
        let (home, workspace, temp) = (root.join("home/.dsh"), root.join("work"), root.join("tmp"));
        for folder in [&home, &workspace, &temp] {
            fs::create_dir_all(folder).unwrap();
        }
        let env = [
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("HOME", root.join("home").into()),
            ("TMPDIR", temp.into()),
            ("LANG", "C.UTF-8".into()),
            ("TERM", "xterm-256color".into()),
            // The machine that runs the tests may be in a cloud, with credentials of its own.
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("NO_GCE_CHECK", "true".into()),
            // It may also have an administrator's settings for Claude Code or Codex.
            ("DSH_SYSTEM_CONFIG_DIR", root.join("etc").into()),
            ("MOCK_KEY", "not-a-real-key".into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let rig = Self {
            model: Model::start(script),
            root,
            home,
            workspace,
            env,
            cleanup: Cleanup(cleanup),
        };
        rig.settings("");
        // So that the tests of the tools can be run again, with the tools at the far end of ssh.
        if std::env::var_os("DSH_TEST_OVER_SSH").is_some() {
            let mut world = Sshd::start(&rig, Speed::FULL).world();
            world["worker"] = env!("CARGO_BIN_EXE_dsh").into();
            rig.home_file("cordis.patch.yml", format!("- {{id: world, config: {world}}}"));
        }
        rig
    }

    /// Writes settings.yaml: the mock route, then `extra`. Lines of `extra` that are indented by
    /// six spaces add to the route.
    pub fn settings(&self, extra: &str) -> &Self {
        let url = &self.model.url;
        // Landlock needs nothing installed, and under it a process id means the same to the test.
        let backend = std::env::var("DSH_TEST_BACKEND").unwrap_or_else(|_| "landlock".to_owned());
        // The language servers of the machine that runs the tests must not join in.
        let lsp = if extra.contains("lsp-stdio") { "" } else { "lsp-stdio: {discover: false}\n" };
        // The branch comes a frame late, and git's version decides its name.
        let folder = if extra.contains("tui-folder") { "" } else { "tui-folder: {show: false}\n" };
        // So that the window is not shown as a guess.
        let is_set = extra.contains("      defaultContextWindow");
        let window = if is_set { "" } else { "defaultContextWindow: 262144" };
        let text = format!(
            "agent-default-model: {{provider: mock, model: mock-1}}
sandbox: {{tempRoots: [], backend: {backend}}}
{lsp}{folder}llm-pi-ai:
  providers:
    mock:
      apiKeyEnv: MOCK_KEY
      {window}
      baseURL: {url}
      models: [{{id: mock-1}}, {{id: mock-2}}]
      retryPolicy: {{maxRetries: 2, backoff: {{initialDelayMs: 1, maxDelayMs: 1}}}}
{extra}"
        );
        self.home_file("settings.yaml", text)
    }

    /// The model makes each call in a step of its own, and then says that it is done.
    pub fn calling(calls: impl IntoIterator<Item = Reply>) -> Self {
        Self::new(calls.into_iter().chain([Reply::text("Done.")]))
    }

    pub fn with_env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    /// Writes a file in the workspace.
    pub fn file(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn home_file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        self.file(self.home.join(path), content)
    }

    /// Holds up any saving of settings until it is dropped, as another dsh would.
    pub fn lock_settings(&self) -> fs::File {
        let lock = fs::File::create(self.home.join(".edit.lock")).unwrap();
        lock.lock().unwrap();
        lock
    }

    /// Reads a file of the workspace.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dsh"));
        command.args(args).current_dir(&self.workspace).env_clear().envs(&self.env);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Under `nohup` dsh would inherit an ignored SIGHUP, and rightly go on ignoring it.
        set_hangup_action(&mut command, libc::SIG_DFL);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        self.spawn(args).finish()
    }

    /// Runs a task that must complete, and returns the tool results that the model got.
    #[track_caller]
    pub fn results(&self) -> Vec<String> {
        self.run(&["run", "do it"]).succeeded();
        self.model.last().tool_results()
    }

    /// Whatever was started through this rig and still runs.
    pub fn processes(&self) -> Vec<Pid> {
        self.cleanup.processes()
    }

    pub fn kill_all(&self) {
        self.cleanup.kill_all();
    }

    pub fn log_paths(&self) -> Vec<PathBuf> {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let folders = entries(self.home.join("trajectories")).map(|entry| entry.path());
        let files = folders.flat_map(entries).map(|entry| entry.path());
        files.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect()
    }

    #[track_caller]
    pub fn log_path(&self) -> PathBuf {
        let [path] = self.log_paths().try_into().expect("there should be one session");
        path
    }

    /// The events of the one session, without its header.
    #[track_caller]
    pub fn log(&self) -> Vec<Value> {
        written_lines(self.log_path()).into_iter().skip(1).collect()
    }

    /// The header and events of each session that has begun, that of the one with no parent first.
    pub fn logs(&self) -> Vec<Vec<Value>> {
        let mut logs: Vec<_> = self.log_paths().into_iter().map(written_lines).collect();
        logs.retain(|log| !log.is_empty());
        logs.sort_by_key(|log| (log[0]["delegationDepth"].as_u64(), log[0]["createdAt"].as_u64()));
        logs
    }

    /// The `data` of each logged event of that type.
    #[track_caller]
    pub fn logged(&self, kind: &str) -> Vec<Value> {
        self.log()
            .into_iter()
            .filter(|it| it["type"] == kind)
            .map(|it| it["data"].clone())
            .collect()
    }
}

/// A running dsh may be in the middle of the last line, or of the first.
fn written_lines(log: PathBuf) -> Vec<Value> {
    let saved = fs::read(log).unwrap();
    let bytes = saved.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&saved);
    let whole = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    whole.map(|line| serde_json::from_slice(line).unwrap()).collect()
}

/// Starts the command with SIGHUP at `SIG_DFL` or `SIG_IGN`, whatever the tests themselves inherited.
pub fn set_hangup_action(command: &mut Command, action: libc::sighandler_t) {
    let set = move || {
        // SAFETY: neither action installs a handler.
        unsafe { libc::signal(libc::SIGHUP, action) };
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(set) };
}
