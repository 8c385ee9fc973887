//! Asks the user to approve a call, showing exactly what it would do and why it has to ask.

use std::sync::Arc;

use ratatui::text::Line;

use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::body_rows;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::core::agent::Agent;
use crate::core::session::now;
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::Body;
use crate::seams::approval::{ApprovalRequest, Effect, RuleOffer, Rules, Verdict};
use crate::seams::launch::Notices;
use crate::support::text::one_line;

const REASON_ROWS: usize = 2;

pub struct ApprovalDialog;

impl Plugin for ApprovalDialog {
    const NAME: &str = "tui-approvals";
    const ABOUT: &str = "Asks for approval on the screen";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        ctx.intercept(ui, |ui: Arc<Ui>, request, next: Next<ApprovalRequest>| async move {
            let Some(screen) = ui.screen() else { return next.run(request).await };
            let id = request.call.call_id.clone();
            let verdict = screen.run_dialogs(|screen| ask(screen, request)).await;
            screen.post(move |state| {
                if let Some(card) = state.transcript.card(&id) {
                    card.restart_clock(now());
                }
            });
            verdict.unwrap_or(Verdict::Cancelled)
        });
        Ok(())
    }
}

async fn ask(
    screen: Screen,
    ApprovalRequest { call, question, preview, offers }: ApprovalRequest,
) -> Verdict {
    let exact = preview.unwrap_or_else(|| Body::Code {
        language: "json".to_owned(),
        text: format!("{:#}", call.arguments),
    });
    let path = if let Body::Diff { path, .. } = &exact { path.as_str() } else { "" };
    let mut items = vec![
        Item::new((Verdict::AllowedOnce, None), "Allow once"),
        Item::new((Verdict::AllowedForSession, None), "Allow for this session")
            .detail(&question.grant_label),
        Item::new((Verdict::Rejected(Some(String::new())), None), "Deny, and say why"),
    ];
    items.extend(offers.into_iter().map(|offer| {
        let (verdict, label) = match offer.effect {
            Effect::Allow => (Verdict::AllowedOnce, "Always allow here"),
            Effect::Deny => (Verdict::Rejected(None), "Always deny here"),
        };
        let covers = one_line(&offer.covers).to_string();
        Item::new((verdict, Some(offer)), label).detail(&covers)
    }));
    let who = call.agent().label().map(|label| format!("{label}: ")).unwrap_or_default();
    let title = format!("{who}Allow {}?", format!("{} {path}", call.name).trim_end());
    let picker = Picker::new(&title, items).closing("deny");
    let picker = picker.intro(move |canvas| {
        // The reason quotes the model, which must not be able to push the command out of sight.
        let mut why =
            canvas.readable().paragraph(Line::default(), "muted", &one_line(&question.reason));
        let overflow = why.split_off(why.len().min(REASON_ROWS));
        [why, body_rows(&exact, canvas), overflow].concat()
    });
    match screen.ask_unprompted(picker).await.map(|picked| picked.value) {
        Some((Verdict::Rejected(_), None)) => {
            let field = Field::new("", "").placeholder("what to do instead, or nothing");
            let words = screen.ask(FormDialog::new("Tell the model why", [field])).await;
            Verdict::Rejected(words.map(|[words]| words).filter(|words| !words.is_empty()))
        }
        Some((verdict, Some(offer))) => {
            save(call.agent(), offer).await;
            verdict
        }
        Some((verdict, None)) => verdict,
        None => Verdict::Rejected(None),
    }
}

async fn save(agent: &Agent, offer: RuleOffer) {
    let Some((rules, notices)) = agent.ctx().get::<dyn Rules>().zip(agent.ctx().get::<Notices>())
    else {
        return;
    };
    let covers = offer.covers.clone();
    notices.post(match rules.save(agent, offer).await {
        Ok(()) => format!("saved in the settings, under approval-rules: {covers}"),
        Err(error) => format!("the rule for {covers} is not saved: {error:#}"),
    });
}
