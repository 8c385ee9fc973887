//! One file of JSON lines to a session: `<root>/<workspace>/<id>.jsonl`.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use super::reader::Reader;
use super::writer::{Writer, open_locked};
use crate::kernel::{Context, Plugin, Service};
use crate::seams::launch::{Launch, Notices};
use crate::seams::sessions::{Flow, Reopened, SessionStore, Sink, Stored};
use crate::session::{Event, Header, History, SessionId};
use crate::support::path::ConfigPath;

const EXTENSION: &str = "jsonl";

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The folder that holds the logs. A relative path starts at `$DSH_HOME`.
    #[serde(default = "default_root")]
    root: ConfigPath,
}

fn default_root() -> ConfigPath {
    "trajectories".into()
}

pub struct JsonlStore {
    root: PathBuf,
    notices: Arc<Notices>,
}

impl Plugin for JsonlStore {
    const NAME: &str = "session-persistence-jsonl";
    const ABOUT: &str = "Stores each session as an append-only file of JSON lines";
    const PROVIDES: &[&str] = &[<dyn SessionStore>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let store = Self { root: launch.home.join(&*config.root), notices };
        Ok(ctx.provide::<dyn SessionStore>(Arc::new(store))?)
    }
}

impl SessionStore for JsonlStore {
    fn create(&self, header: &Header) -> Box<dyn Sink> {
        let path = self.folder(&header.cwd).join(format!("{}.{EXTENSION}", header.id));
        Box::new(Writer::create(path, header))
    }

    fn reopen(&self, id: &str) -> anyhow::Result<Reopened> {
        let path = self.find(id)?;
        let file = open_locked(&path)?;
        let mut reader = Reader::open(&path, &file)?;
        let mut history = History::default();
        while let Some(event) = reader.next_event()? {
            history.apply(&Arc::new(event)).map_err(|error| reader.damaged(&error))?;
        }
        let (header, tail) = reader.finish();
        if tail.torn {
            self.notices.post(format!("{}: dropped a half-written last line", path.display()));
        }
        let writer = Writer::resume(&path, file, &tail)
            .with_context(|| format!("cannot repair {}", path.display()))?;
        Ok(Reopened { header, history, sink: Box::new(writer) })
    }

    fn read(&self, id: &SessionId, visit: &mut dyn FnMut(Event) -> Flow) -> anyhow::Result<()> {
        let path = self.find(&id.0)?;
        let mut reader = open(&path)?;
        while let Some(event) = reader.next_event()?
            && visit(event).is_continue()
        {}
        Ok(())
    }

    fn list(&self, cwd: &Path) -> anyhow::Result<Vec<Stored>> {
        let describe = |path: &Path| -> anyhow::Result<_> {
            let (header, _) = open(path)?.finish();
            let used = jiff::Timestamp::try_from(fs::metadata(path)?.modified()?)?;
            Ok((header.cwd == cwd).then_some((used, header.id)))
        };
        let mut found = Vec::new();
        for path in logs_in(&self.folder(cwd)) {
            match describe(&path) {
                Ok(session) => found.extend(session),
                Err(error) => self.notices.post(format!("skipped a session: {error:#}")),
            }
        }
        found.sort_by_key(|(used, _)| Reverse(*used));
        Ok(found
            .into_iter()
            .map(|(used, id)| Stored { id, used_at: used.as_millisecond() })
            .collect())
    }
}

impl JsonlStore {
    /// The name is for people and may be shared by two workspaces. The header decides.
    fn folder(&self, cwd: &Path) -> PathBuf {
        let path = cwd.to_string_lossy();
        let words: Vec<_> = path.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        let name = words.join("-");
        self.root.join(&name[name.len().saturating_sub(200)..])
    }

    /// Compares names and never builds a path from `prefix`, which the user typed.
    fn find(&self, prefix: &str) -> anyhow::Result<PathBuf> {
        let id_of =
            |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let logs = entries(&self.root).flat_map(|folder| logs_in(&folder));
        let mut found: Vec<_> = logs.filter(|path| id_of(path).starts_with(prefix)).collect();
        if let Some(exact) = found.iter().position(|path| id_of(path) == prefix) {
            return Ok(found.swap_remove(exact));
        }
        match found.as_slice() {
            [only] if !prefix.is_empty() => Ok(only.clone()),
            [first, second, ..] => {
                let (first, second) = (id_of(first), id_of(second));
                bail!("`{prefix}` could be {first} or {second}; give more of the id")
            }
            _ => bail!(
                "no session under {} has the id `{prefix}`; `dsh --resume` lists this folder's",
                self.root.display()
            ),
        }
    }
}

fn open(path: &Path) -> anyhow::Result<Reader<File>> {
    Reader::open(path, File::open(path).with_context(|| format!("cannot open {}", path.display()))?)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn logs_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| path.extension().is_some_and(|it| it == EXTENSION))
}
