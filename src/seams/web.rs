//! Searching the web.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;

use super::tools::{Execution, ToolError};
use crate::kernel::{Registry, Service};

#[derive(Default)]
pub struct Web {
    pub searchers: Registry<Arc<dyn Searcher>>,
}

impl Service for Web {
    const NAME: &str = "web";
}

#[async_trait]
pub trait Searcher: Send + Sync {
    /// The user has given it an address, so it is the one to use unless they name another.
    fn is_preferred(&self) -> bool;

    /// Best first. It asks the network policy before it connects.
    async fn search(&self, call: &Execution, query: &str) -> Result<Vec<Source>, ToolError>;
}

#[derive(Serialize)]
pub struct Source {
    pub url: String,
    pub title: String,
    pub snippet: String,
}
