//! `dsh session export`

use std::path::{Path, PathBuf};

use crate::cli::commands::Invocation;
use crate::seams::export::{ExportFormat, Exports};
use crate::seams::launch::Exit;

/// Write a session as Markdown, JSON lines or one HTML page, with keys redacted
#[derive(clap::Args)]
pub struct Export {
    /// An id, or the start of one
    id: String,
    /// The default is what the file's name ends in, or else markdown
    #[arg(short, long, ignore_case = true)]
    format: Option<ExportFormat>,
    /// Write to this file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let usual =
            if with.launch.flags.json { ExportFormat::Jsonl } else { ExportFormat::Markdown };
        let format =
            self.format.or(self.output.as_deref().and_then(ExportFormat::of_file)).unwrap_or(usual);
        let file = self.output.filter(|path| path != Path::new("-"));
        with.need::<dyn Exports>()?.write(self.id, format, file).await.map(|()| Exit::Success)
    }
}
