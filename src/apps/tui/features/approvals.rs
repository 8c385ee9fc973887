//! Asks the user to approve a call, showing exactly what it would do and why it has to ask.

use std::sync::Arc;

use ratatui::text::Line;

use super::tasks::{Answered, Summary, ask_here_or_on_board};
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
/// Its place among the choices.
const DENY: usize = 2;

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
    let choices = choices(&question.grant_label, offers);
    let items = choices.iter().enumerate().map(|(place, choice)| {
        let label = if place == DENY { "Deny, and say why" } else { choice.label };
        Item::new(place, label).detail(&choice.covers)
    });
    let who = call.agent().label().map(|label| format!("{label}: ")).unwrap_or_default();
    let title = format!("{who}Allow {}?", format!("{} {path}", call.name).trim_end());
    let picker = Picker::new(&title, items).closing("deny");
    let summary = Summary {
        // The reason quotes the model, so it comes after the command.
        text: format!("{}\n\n{}", plain(&exact).trim_end_matches('\n'), one_line(&question.reason)),
        title,
        choices: choices.iter().map(ApprovalChoice::in_words).collect(),
    };
    let picker = picker.intro(move |canvas| {
        // The reason quotes the model, which must not be able to push the command out of sight.
        let mut why =
            canvas.readable().paragraph(Line::default(), "muted", &one_line(&question.reason));
        let overflow = why.split_off(why.len().min(REASON_ROWS));
        [why, body_rows(&exact, canvas), overflow].concat()
    });
    let place = match ask_here_or_on_board(&screen, picker, summary).await {
        Answered::Here(Some(picked)) if picked.value == DENY => {
            let field = Field::new("", "").placeholder("what to do instead, or nothing");
            let words = screen.ask(FormDialog::new("Tell the model why", [field])).await;
            return Verdict::Rejected(words.map(|[words]| words).filter(|words| !words.is_empty()));
        }
        Answered::Here(picked) => picked.map_or(DENY, |picked| picked.value),
        Answered::OnBoard(place) => place,
    };
    let ApprovalChoice { verdict, rule, .. } = &choices[place];
    if let Some(offer) = rule {
        save(call.agent(), offer.clone()).await;
    }
    verdict.clone()
}

struct ApprovalChoice {
    label: &'static str,
    /// What it agrees to or refuses from now on, if anything.
    covers: String,
    verdict: Verdict,
    rule: Option<RuleOffer>,
}

impl ApprovalChoice {
    fn in_words(&self) -> String {
        let Self { label, covers, .. } = self;
        if covers.is_empty() { (*label).to_owned() } else { format!("{label}: {covers}") }
    }
}

fn choices(grant_label: &str, offers: Vec<RuleOffer>) -> Vec<ApprovalChoice> {
    let choice = |label, covers: &str, verdict| ApprovalChoice {
        label,
        covers: one_line(covers),
        verdict,
        rule: None,
    };
    let mut choices = vec![
        choice("Allow once", "", Verdict::AllowedOnce),
        choice("Allow for this session", grant_label, Verdict::AllowedForSession),
        choice("Deny", "", Verdict::Rejected(None)),
    ];
    for offer in offers {
        let unsaved = match offer.effect {
            Effect::Allow => choice("Always allow here", &offer.covers, Verdict::AllowedOnce),
            Effect::Deny => choice("Always deny here", &offer.covers, Verdict::Rejected(None)),
        };
        choices.push(ApprovalChoice { rule: Some(offer), ..unsaved });
    }
    choices
}

/// All that `body` shows, as text.
fn plain(body: &Body) -> String {
    match body {
        Body::Output { text } | Body::Code { text, .. } => text.clone(),
        Body::Diff { path, unified } => format!("{path}\n{unified}"),
        Body::Checklist { items } => items.iter().map(|item| item.content.clone() + "\n").collect(),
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
