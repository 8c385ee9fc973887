//! What the session has cost: in the status line, and by model under `/cost`.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::quantity;
use crate::core::session::{Flow, SessionStore};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{Event, RequestContext};
use crate::seams::cost::{Cost, Tally, Total};
use crate::support::table::table;

pub struct CostDisplay;

impl Plugin for CostDisplay {
    const NAME: &str = "tui-cost";
    const ABOUT: &str = "Shows what the session has cost";
    type Inject = (Arc<Ui>, Arc<dyn SessionStore>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, store): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        ui.show(ctx, "cost", WidgetSlot::StatusRight(30), |state, canvas| {
            let total = state.agent.session().history(Total::of)?;
            Some(canvas.styled("muted", total.to_string()))
        })?;
        let command = Command::flow("cost.show", "Show tokens and cost by model", store, show);
        ui.add(ctx, [command.slash("cost", "")])
    }
}

#[derive(Default)]
struct Bill {
    model: String,
    lines: IndexMap<String, Tally>,
}

impl Bill {
    fn add(&mut self, event: &Event) {
        if let Some(RequestContext { provider, model, .. }) = event.read() {
            self.model = format!("{provider}/{model}");
        }
        let purpose = event.read::<Cost>().and_then(|cost| cost.purpose);
        let name = purpose.map_or_else(|| self.model.clone(), |purpose| purpose.to_string());
        self.lines.entry(name).or_default().add(event);
    }
}

async fn show(store: Arc<dyn SessionStore>, screen: Screen, _: String) -> anyhow::Result<()> {
    let read = screen.with_agent(move |agent| {
        let (session, mut bill) = (agent.session(), Bill::default());
        if session.latest::<RequestContext>().is_some() {
            store.read(session.id(), &mut |event| {
                bill.add(&event);
                Flow::Continue(())
            })?;
        }
        anyhow::Ok(bill.lines)
    });
    let mut lines = read.await??;
    lines.retain(|_, tally| tally.steps > 0 || tally.usd.is_some());
    let rows = lines.iter().map(|(name, tally)| {
        let figure = |count| if tally.steps > 0 { quantity(count) } else { String::new() };
        let cost = tally.total().map_or("not reported".to_owned(), |total| total.to_string());
        let Tally { steps, input, cached, output, .. } = *tally;
        [name.clone(), figure(steps), figure(input), figure(cached), figure(output), cost]
    });
    let text = table(["", "steps", "in", "cached", "out", "cost"], rows);
    screen.tell(Tone::Info, if text.is_empty() { "Nothing has been sent yet" } else { &text });
    Ok(())
}
