//! `dsh session prune`

use super::delete::delete;
use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::session::{Stored, now};
use crate::log::Millis;
use crate::seams::launch::Exit;
use crate::seams::retention::Retention;
use crate::seams::worktrees::Removal;
use crate::support::text::visible;

const HOUR: Millis = 60 * 60 * 1000;

/// Delete the old sessions of every folder, with all that belongs to them. Open ones stay
#[derive(clap::Args)]
pub struct Prune {
    /// Those not used for this many hours, days or weeks, such as 12h, 30d or 8w
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Millis,
    /// Only name them
    #[arg(long)]
    dry_run: bool,
}

impl Prune {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let newest = now() - self.older_than;
        let old: Vec<String> = in_store(with, move |store| {
            let is_old = |stored: &Stored| {
                // A subagent goes with the session that it worked for.
                let parent = stored.header.parent_session.as_ref();
                let has_employer =
                    stored.header.is_subagent() && parent.is_some_and(|id| store.has(id));
                stored.used_at < newest && !has_employer && !store.is_open(stored.id())
            };
            Ok(store.list(None)?.into_iter().filter(is_old).map(|it| it.header.id.0).collect())
        })
        .await?;
        if self.dry_run {
            for id in old {
                with.print(format!("would delete {}\n", visible(&id))).await?;
            }
            return Ok(Exit::Success);
        }
        delete(with, old, Removal::IfSpent).await?;
        with.need::<dyn Retention>()?.sweep().await?;
        Ok(Exit::Success)
    }
}

/// There is no `m`, which one user would mean as minutes and another as months.
fn parse_age(text: &str) -> Result<Millis, &'static str> {
    let units = [("h", HOUR), ("d", 24 * HOUR), ("w", 7 * 24 * HOUR)];
    let in_unit = |(unit, length): (&str, Millis)| {
        let count: u32 = text.trim().strip_suffix(unit)?.trim().parse().ok()?;
        Some(Millis::from(count) * length)
    };
    units.into_iter().find_map(in_unit).ok_or("give a whole number and h, d or w, such as 30d")
}
