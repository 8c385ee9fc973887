//! Finding a stored session again: by its words, and by a title.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;

use crate::core::agent::Agent;
use crate::kernel::Service;
use crate::log::{Seq, SessionId, Titled};

#[async_trait]
pub trait SessionSearch: Send + Sync {
    /// Sees all that is stored by now; the first search may take long. Best match first. Dropping
    /// the future stops the work, and keeps the index of each session that was finished.
    async fn search(&self, query: SessionQuery) -> anyhow::Result<Vec<SessionHit>>;

    /// Throws the index away. The next search builds it again.
    async fn reset(&self) -> anyhow::Result<()>;
}

impl Service for dyn SessionSearch {
    const NAME: &str = "sessionQuery";
}

#[derive(Clone)]
pub struct SessionQuery {
    /// A session must hold each word, or a word that starts so, and each `"quoted phrase"`.
    pub words: String,
    pub among: SearchScope,
    pub limit: usize,
}

/// Where there are several sessions, each gives only its best hit.
#[derive(Clone)]
pub enum SearchScope {
    All,
    Workspace(PathBuf),
    Sessions(HashSet<SessionId>),
    EventsOf(SessionId),
}

#[derive(Clone, Serialize)]
pub struct SessionHit {
    pub id: SessionId,
    pub seq: Seq,
    /// Who or what said it.
    pub source: String,
    /// One line, safe to print.
    pub snippet: String,
}

#[async_trait]
pub trait Titles: Send + Sync {
    /// Asks a model what to call the session. The answer is the caller's to log.
    async fn suggest(&self, agent: &Arc<Agent>) -> anyhow::Result<Titled>;
}

impl Service for dyn Titles {
    const NAME: &str = "sessionTitle";
}
