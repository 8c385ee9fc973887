//! `/compact`

use std::sync::Arc;

use anyhow::Context as _;
use tokio_util::sync::CancellationToken;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::compaction::{Compact, Compacted};
use crate::support::task;

pub struct CompactCommand;

impl Plugin for CompactCommand {
    const NAME: &str = "tui-compact";
    const ABOUT: &str = "Compacts the context on demand";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        let command = Command::flow("chat.compact", "Summarise to make room", (), compact);
        ui.add(ctx, [command.slash("compact", "[focus]")])
    }
}

async fn compact((): (), screen: Screen, focus: String) -> anyhow::Result<()> {
    let agent = screen.agent();
    let (ctx, cancel) = (agent.ctx().clone(), CancellationToken::new());
    let work = cancel
        .clone()
        .run_until_cancelled_owned(async move { ctx.serial(Compact { agent, focus }).await });
    let _cancel = cancel.drop_guard();
    // A task of its own, since it writes to the log.
    let Some(done) = screen.wait("Compacting", task::spawn(work)).await else { return Ok(()) };
    let absent = "no row compacts; enable `compaction-basic`";
    match done?.flatten().context(absent)?? {
        Compacted::Logged => {}
        Compacted::Later => screen.tell(Tone::Info, "compacting before the next request"),
        Compacted::TooShort => screen.tell(Tone::Info, "there is too little to compact"),
    }
    Ok(())
}
