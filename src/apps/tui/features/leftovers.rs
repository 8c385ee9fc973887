//! When the sandbox narrows, offers to stop the jobs and terminals that it does not reach.

use std::sync::Arc;

use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::session::Logged;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::SessionId;
use crate::seams::jobs::Jobs;
use crate::seams::sandbox::{ModeSet, SandboxMode};
use crate::seams::terminals::{Owner, Terminals};
use crate::support::text::one_line;

pub struct Leftovers;

impl Plugin for Leftovers {
    const NAME: &str = "tui-leftovers";
    const ABOUT: &str = "Offers to stop what still runs under a wider sandbox";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        ctx.on(move |Logged { session, event }: &Logged| {
            if let (Some(ModeSet { mode }), Some(screen)) = (event.read(), ui.screen()) {
                let session = session.clone();
                screen.spawn(move |screen| offer(screen, session, mode));
            }
        });
        Ok(())
    }
}

async fn offer(screen: Screen, session: SessionId, mode: SandboxMode) -> anyhow::Result<()> {
    let (agent, ctx) = (screen.agent(), screen.ctx());
    let mut jobs = ctx.get::<dyn Jobs>().map(|it| it.list(&agent)).unwrap_or_default();
    jobs.retain(|job| job.mode > mode && job.is_running());
    let mut ptys = ctx.get::<dyn Terminals>().map(|it| it.all()).unwrap_or_default();
    // A persistent shell is not among them: it starts afresh under the new mode by itself.
    let driven = |owner: &Owner| matches!(owner, Owner::Agent(id) if *id == session);
    ptys.retain(|pty| driven(&pty.owner()) && pty.info().mode > mode && pty.is_running());
    if *agent.session().id() != session || jobs.is_empty() && ptys.is_empty() {
        return Ok(());
    }
    let named: Vec<_> = (jobs.iter().map(|job| format!("job {}: {}", job.id, job.title)))
        .chain(ptys.iter().map(|pty| format!("terminal {}", pty.info().name)))
        .map(|name| one_line(&name[..name.floor_char_boundary(500)]))
        .collect();
    let items = [Item::new(true, "Stop them"), Item::new(false, "Leave them running")];
    let picker = Picker::new("These still run under the wider sandbox", items)
        .intro(move |canvas| named.iter().map(|name| canvas.clip(name.clone())).collect());
    if screen.ask_unprompted(picker).await.is_some_and(|picked| picked.value) {
        for job in &jobs {
            job.stop.cancel();
        }
        for pty in &ptys {
            pty.close();
        }
    }
    Ok(())
}
