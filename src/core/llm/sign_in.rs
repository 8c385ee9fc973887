//! Signing in to a provider with a browser, which may be on another machine, and signing out.

use async_trait::async_trait;

use super::Llm;
use crate::kernel::Context;
use crate::seams::credentials::Credentials;

#[async_trait]
pub trait SignIn: Send + Sync {
    /// The vendor's own words for its button.
    fn label(&self) -> &'static str;

    /// What it gives, in a few words.
    fn about(&self) -> &'static str;

    /// The account that [`Account::Saved`] would sign in to again.
    fn saved_account(&self) -> Option<String> {
        None
    }

    /// Starts to listen for the browser, and opens one if this machine has a screen.
    async fn begin(&self, account: Account) -> anyhow::Result<Box<dyn SignInAttempt>>;

    /// Ends the sign-in at the vendor too, and says how that went. `None` if there was none to end.
    async fn sign_out(&self) -> anyhow::Result<Option<String>> {
        Ok(None)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Account {
    /// The one that was used before, if any was.
    Saved,
    Another,
}

/// Dropping it gives the sign-in up.
#[async_trait]
pub trait SignInAttempt: Send + Sync {
    /// For the user to open.
    fn url(&self) -> &str;

    /// The address that a browser on this machine was sent back to. Cancel safe.
    async fn returned(&self) -> String;

    /// Whether a pasted address belongs to this attempt. If not, the user may paste another.
    fn check(&self, address: &str) -> anyhow::Result<()>;

    /// Saves what the vendor gives for that address, and returns what to tell the user.
    async fn finish(&self, address: &str) -> anyhow::Result<String>;
}

impl Llm {
    /// Removes all that is stored for a provider, and returns what to tell the user.
    pub async fn sign_out(&self, ctx: &Context, provider: &str) -> anyhow::Result<String> {
        let route = self.adapter(ctx, provider)?;
        let credentials = ctx.need::<dyn Credentials>()?;
        let mut told = Vec::new();
        if let Some(sign_in) = self.sign_ins.get(ctx, provider) {
            told.extend(sign_in.sign_out().await?);
        }
        if credentials.forget_signed_in(provider).await? {
            told.push(format!("Removed the stored sign-in of {provider}."));
        }
        if let Some(name) = route.setup().await.key.name
            && credentials.forget(&name).await?
        {
            told.push(format!("Removed {name}. The key itself works until you revoke it."));
        }
        if told.is_empty() {
            told.push(format!("Nothing is stored for {provider}."));
        }
        let key = route.setup().await.key;
        if key.source.is_some() {
            told.push(format!("It still has a key: {key}."));
        }
        Ok(told.join("\n"))
    }
}
