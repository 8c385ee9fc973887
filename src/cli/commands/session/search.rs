//! `dsh session search`

use serde::Serialize;

use super::in_store;
use crate::cli::commands::Invocation;
use crate::seams::launch::{Exit, Notices};
use crate::seams::session_search::{SearchScope, SessionHit, SessionQuery, SessionSearch};
use crate::support::table::table;

/// Search what was said and done in the sessions of every folder
#[derive(clap::Args)]
pub struct SearchCommand {
    /// Each must occur in the session, as a word or the start of one. "A phrase" keeps its quotes
    #[arg(value_name = "WORD", required_unless_present = "rebuild")]
    words: Vec<String>,
    /// Only this folder's sessions
    #[arg(long, conflicts_with = "within")]
    here: bool,
    /// List the matches within one session
    #[arg(long = "in", value_name = "ID")]
    within: Option<String>,
    /// The most matches to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Throw the index away first
    #[arg(long)]
    rebuild: bool,
}

#[derive(Serialize)]
struct TitledHit {
    #[serde(flatten)]
    hit: SessionHit,
    title: Option<String>,
}

impl SearchCommand {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let index = with.need::<dyn SessionSearch>()?;
        if self.rebuild {
            index.reset().await?;
        }
        if self.words.is_empty() {
            with.need::<Notices>()?.post("the index is gone; the next search builds it again");
            return Ok(Exit::Success);
        }
        let among = match self.within {
            Some(id) => {
                SearchScope::EventsOf(in_store(with, move |it| it.find(&id)).await?.header.id)
            }
            None if self.here => SearchScope::Workspace(with.launch.cwd.clone()),
            None => SearchScope::All,
        };
        let hits = index
            .search(SessionQuery { words: self.words.join(" "), among, limit: self.limit })
            .await?;
        let found: Vec<_> = in_store(with, move |store| {
            Ok(hits.into_iter().map(|hit| TitledHit { title: store.title(&hit.id), hit }).collect())
        })
        .await?;
        if with.launch.flags.json {
            with.print(serde_json::to_string(&found)? + "\n").await?;
        } else if found.is_empty() {
            with.need::<Notices>()?.post("no session has all of those words");
        } else {
            let row = |TitledHit { hit, .. }| [hit.id.0, hit.seq.to_string(), hit.snippet];
            with.print(table(["ID", "SEQ", "MATCH"], found.into_iter().map(row))).await?;
        }
        Ok(Exit::Success)
    }
}
