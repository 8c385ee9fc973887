//! The goal's place in the status line, and the review of a plan.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::apps::tui::render::markdown;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::goal::{Goal, Phase};
use crate::seams::plan::{Review, ReviewPlan};

pub struct PlanView;

impl Plugin for PlanView {
    const NAME: &str = "tui-plan";
    const ABOUT: &str = "Shows the goal, and puts a plan to you";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        ui.show(ctx, "goal", WidgetSlot::StatusRight(15), |state, canvas| {
            let goal = state.agent.session().latest::<Goal>()?;
            match goal.phase {
                Phase::Active => Some(
                    canvas.styled("accent", format!("goal {}/{}", goal.round, goal.max_rounds)),
                ),
                Phase::Paused => Some(canvas.styled("muted", "goal paused")),
                Phase::Blocked => Some(canvas.styled("warning", "goal blocked")),
                Phase::Complete | Phase::Cleared => None,
            }
        })?;
        ctx.on_serial(ui, |ui: Arc<Ui>, asked: Arc<ReviewPlan>| async move {
            let screen = ui.screen()?;
            screen.run_dialogs(move |screen| review(screen, asked.plan.clone())).await
        });
        Ok(())
    }
}

enum PlanReviewChoice {
    Approve,
    Edit,
    SendBack,
}

async fn review(screen: Screen, plan: String) -> Review {
    let (mut review, mut is_first) =
        (Review { is_approved: false, plan, remark: String::new() }, true);
    loop {
        let plan = review.plan.clone();
        let items = [
            Item::new(PlanReviewChoice::Approve, "Approve")
                .detail("leave plan mode and carry it out"),
            Item::new(PlanReviewChoice::Edit, "Edit it").detail("in $EDITOR"),
            Item::new(PlanReviewChoice::SendBack, "Send it back").detail("and say what to change"),
        ];
        let picker = Picker::new("Go ahead with this plan?", items).closing("keep planning").intro(
            move |canvas| {
                markdown::render(&plan, canvas.readable().width, canvas.theme, canvas.highlighter)
            },
        );
        let picked = if std::mem::take(&mut is_first) {
            screen.ask_unprompted(picker).await
        } else {
            screen.ask(picker).await
        };
        match picked.map(|picked| picked.value) {
            Some(PlanReviewChoice::Approve) => return Review { is_approved: true, ..review },
            Some(PlanReviewChoice::Edit) => {
                let (sender, edited) = oneshot::channel();
                screen.request(ScreenRequest::Edit(review.plan.clone(), sender));
                match edited.await {
                    Ok(Ok(text)) if !text.trim().is_empty() => review.plan = text,
                    Ok(Err(why)) => screen.tell(Tone::Warning, why),
                    _ => {}
                }
            }
            Some(PlanReviewChoice::SendBack) => {
                let field = Field::new("", "").placeholder("what to change");
                let [remark] = screen
                    .ask(FormDialog::new("Send the plan back", [field]))
                    .await
                    .unwrap_or_default();
                return Review { remark, ..review };
            }
            None => return review,
        }
    }
}
