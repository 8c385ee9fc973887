//! Writing a session out for people or programs, with keys redacted.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use clap::ValueEnum;

use crate::kernel::Service;

#[async_trait]
pub trait Exports: Send + Sync {
    /// `id` may be the start of one. With no file, it goes to standard output.
    async fn write(
        &self,
        id: String,
        format: ExportFormat,
        file: Option<PathBuf>,
    ) -> anyhow::Result<()>;
}

impl Service for dyn Exports {
    const NAME: &str = "sessionExport";
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    #[value(alias = "md")]
    Markdown,
    Jsonl,
    #[value(alias = "htm")]
    Html,
}

impl ExportFormat {
    pub fn of_file(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }
}
