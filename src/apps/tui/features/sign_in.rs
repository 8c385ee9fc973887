//! `/login` and `/logout`.

use std::sync::Arc;

use anyhow::{Context as _, ensure};

use super::default_model::{Chosen, adopt};
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::quantity;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::core::llm::{Account, Llm, SignIn, SignInAttempt};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::ModelChoice;

pub struct SignIns;

impl Plugin for SignIns {
    const NAME: &str = "tui-sign-in";
    const ABOUT: &str = "Signs in to a provider with a browser, and out again";
    type Inject = (Arc<Ui>, Arc<Llm>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, llm): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let login = Command::flow("provider.login", "Sign in to a provider", llm.clone(), login);
        let logout = Command::flow("provider.logout", "Sign out of a provider", llm, logout);
        ui.add(ctx, [login.slash("login", "[provider]"), logout.slash("logout", "[provider]")])
    }
}

/// A list item for each provider that has a sign-in.
pub fn offers(llm: &Llm, ctx: &Context) -> Vec<Item<String>> {
    let all = llm.sign_ins.all(ctx).into_iter();
    all.map(|(id, sign_in)| Item::new(id, sign_in.label()).detail(sign_in.about())).collect()
}

async fn login(llm: Arc<Llm>, screen: Screen, mut provider: String) -> anyhow::Result<()> {
    if provider.is_empty() {
        let picker = Picker::new("Sign in", offers(&llm, screen.ctx()));
        let Some(picked) = screen.ask(picker.note("/provider takes an API key")).await else {
            return Ok(());
        };
        provider = picked.value;
    }
    sign_in(&llm, &screen, &provider).await
}

async fn logout(llm: Arc<Llm>, screen: Screen, mut provider: String) -> anyhow::Result<()> {
    if provider.is_empty() {
        let mut items = Vec::new();
        for (id, route) in llm.ready(screen.ctx()).await {
            let key = route.setup().await.key;
            if key.source.is_some() {
                items.push(Item::new(id.clone(), &id).detail(&key.to_string()));
            }
        }
        ensure!(!items.is_empty(), "no provider has a sign-in or a key");
        let Some(picked) = screen.ask(Picker::new("Sign out", items)).await else { return Ok(()) };
        provider = picked.value;
    }
    let told = screen.run_to_completion("Signing out", llm.sign_out(screen.ctx(), &provider));
    screen.tell(Tone::Info, told.await?);
    Ok(())
}

/// Signs in, and then offers the provider's models.
pub async fn sign_in(llm: &Llm, screen: &Screen, provider: &str) -> anyhow::Result<()> {
    let vendor = llm.sign_ins.get(screen.ctx(), provider);
    let vendor = vendor
        .with_context(|| format!("`{provider}` has no sign-in; /provider takes an API key"))?;
    let Some(account) = choose_account(screen, &*vendor).await else { return Ok(()) };
    let Some(attempt) = screen.wait(vendor.label(), vendor.begin(account)).await else {
        return Ok(());
    };
    let attempt = attempt?;
    screen.tell(Tone::Info, format!("Open this in a browser, on any machine:\n{}", attempt.url()));
    let address = tokio::select! {
        address = attempt.returned() => Some(address),
        address = pasted_address(screen, vendor.label(), &*attempt) => address,
    };
    let Some(address) = address else { return Ok(()) };
    let told = screen.run_to_completion("Signing in", attempt.finish(&address)).await?;
    drop(attempt);
    screen.tell(Tone::Info, told);
    choose_model(llm, screen, provider).await
}

async fn choose_account(screen: &Screen, vendor: &dyn SignIn) -> Option<Account> {
    let Some(saved) = vendor.saved_account() else { return Some(Account::Saved) };
    let items = [Item::new(Account::Saved, &saved), Item::new(Account::Another, "Another account")];
    Some(screen.ask(Picker::new(vendor.label(), items)).await?.value)
}

/// `None` if the user gives up.
async fn pasted_address(
    screen: &Screen,
    title: &str,
    attempt: &dyn SignInAttempt,
) -> Option<String> {
    const INTRO: &str = "Waiting for the browser. If it ends at a page that does not load, paste \
        that page's address here. Enter alone copies the link above.";
    let mut error = String::new();
    loop {
        let form = FormDialog::new(title, [Field::new("Address", "")]).intro(INTRO).error(&error);
        let [address] = screen.ask(form).await?;
        if address.is_empty() {
            screen.request(ScreenRequest::Copy(attempt.url().to_owned()));
            screen.tell(Tone::Info, "Sent the link to your terminal's clipboard.");
            continue;
        }
        match attempt.check(&address) {
            Ok(()) => return Some(address),
            Err(problem) => error = problem.to_string(),
        }
    }
}

async fn choose_model(llm: &Llm, screen: &Screen, provider: &str) -> anyhow::Result<()> {
    let models = llm.adapter(screen.ctx(), provider)?.models();
    let items = models.iter().map(|model| {
        let pick = (model.id.clone(), Chosen::Picked);
        Item::new(pick, &model.id).aside(&quantity(model.context_window))
    });
    let picker = Picker::new("Model", items)
        .note("also the default from now on")
        .or_typed(|id| Item::new((id.to_owned(), Chosen::Typed), id).aside("as typed"));
    let Some(picked) = screen.ask(picker).await else { return Ok(()) };
    let (model, chosen) = picked.value;
    let choice = ModelChoice { provider: provider.to_owned(), model, reasoning_effort: None };
    adopt(screen, choice, chosen, Vec::new()).await
}
