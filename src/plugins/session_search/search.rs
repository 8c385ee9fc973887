//! Searches whichever store is mounted. It touches no file until someone searches.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use rusqlite::ErrorCode;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::index::Index;
use super::words;
use crate::core::session::SessionStore;
use crate::kernel::{Context, Plugin, Service};
use crate::seams::launch::{Launch, Notices};
use crate::seams::retention::Deleted;
use crate::seams::session_search::{SearchScope, SessionHit, SessionQuery, SessionSearch};
use crate::support::file;
use crate::support::path::ConfigPath;
use crate::support::task;

/// The number is the layout's, so that two releases do not keep rebuilding each other's.
const FILE: &str = "session-search-1.sqlite";

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The folder that holds the index. A relative path starts at `$DSH_HOME`.
    #[serde(default = "default_root")]
    root: ConfigPath,
}

fn default_root() -> ConfigPath {
    "cache".into()
}

#[derive(Clone)]
pub struct SqliteSearch {
    path: PathBuf,
    store: Arc<dyn SessionStore>,
    notices: Arc<Notices>,
}

impl Plugin for SqliteSearch {
    const NAME: &str = "session-query-sqlite";
    const ABOUT: &str = "Full-text search of stored sessions";
    const PROVIDES: &[&str] = &[<dyn SessionSearch>::NAME];
    type Inject = (Arc<dyn SessionStore>, Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (store, launch, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let this = Self { path: launch.home.join(&*config.root).join(FILE), store, notices };
        ctx.on_parallel(this.clone(), Self::forget);
        Ok(ctx.provide::<dyn SessionSearch>(Arc::new(this))?)
    }
}

#[async_trait]
impl SessionSearch for SqliteSearch {
    async fn search(&self, query: SessionQuery) -> anyhow::Result<Vec<SessionHit>> {
        ensure!(!words::terms(&query.words).is_empty(), "give a word or a number to search for");
        let (this, cancel) = (self.clone(), CancellationToken::new());
        let _stop_if_dropped = cancel.clone().drop_guard();
        task::spawn_blocking(move || this.with_index(|index| this.run(index, &query, &cancel)))
            .await?
    }

    async fn reset(&self) -> anyhow::Result<()> {
        let this = self.clone();
        task::spawn_blocking(move || this.remove()).await?
    }
}

impl SqliteSearch {
    fn run(
        &self,
        index: &mut Index,
        query: &SessionQuery,
        cancel: &CancellationToken,
    ) -> anyhow::Result<Vec<SessionHit>> {
        let mut list = |cwd| -> anyhow::Result<_> {
            let stored = self.store.list(cwd)?;
            index.prune(cwd, &stored)?;
            Ok(stored)
        };
        let stored = match &query.among {
            SearchScope::All => list(None)?,
            SearchScope::Workspace(cwd) => list(Some(cwd))?,
            SearchScope::Sessions(ids) => {
                list(None)?.into_iter().filter(|stored| ids.contains(stored.id())).collect()
            }
            SearchScope::EventsOf(id) => vec![self.store.find(&id.0)?],
        };
        for session in &stored {
            if let Some(trouble) = index.catch_up(&*self.store, session, cancel)? {
                self.notices.post(format!("{trouble:#}; it is searched only up to there"));
            }
        }
        Ok(index.search(query, &stored)?)
    }

    async fn forget(self, deleted: Arc<Deleted>) -> anyhow::Result<()> {
        task::spawn_blocking(move || {
            if self.path.exists() {
                let ids: Vec<_> = deleted.sessions.iter().map(|id| id.0.clone()).collect();
                self.with_index(|index| Ok(index.forget(&ids)?))
            } else {
                Ok(())
            }
        })
        .await?
    }

    /// Blocks. An index that turns out to be broken is replaced, and `work` is done again.
    fn with_index<T>(&self, work: impl Fn(&mut Index) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let attempt = || {
            let unusable = || format!("cannot use the search index {}", self.path.display());
            match file::create_private(&self.path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => drop(created.with_context(unusable)?),
            }
            let done = Index::open(&self.path).map_err(Into::into).and_then(|mut it| work(&mut it));
            done.map_err(|it| if it.is::<rusqlite::Error>() { it.context(unusable()) } else { it })
        };
        match attempt() {
            Err(error) if error.downcast_ref().is_some_and(is_broken) => {
                self.remove().and_then(|()| attempt())
            }
            done => done,
        }
    }

    fn remove(&self) -> anyhow::Result<()> {
        let is_gone = |error: &io::Error| error.kind() == ErrorKind::NotFound;
        match fs::remove_file(&self.path) {
            Err(error) if is_gone(&error) => Ok(()),
            other => other.with_context(|| format!("cannot delete {}", self.path.display())),
        }
    }
}

/// `Unknown` is SQLite's plain error, which a missing table gives.
fn is_broken(error: &rusqlite::Error) -> bool {
    use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
    let code = error.sqlite_error_code();
    matches!(code, None | Some(ConstraintViolation | DatabaseCorrupt | NotADatabase | Unknown))
}
