//! `dsh logout`

use async_trait::async_trait;

use super::{Command, Invocation};
use crate::core::llm::Llm;
use crate::seams::launch::Exit;
use crate::support::text::printable;

/// Sign out of a provider, or remove its stored key
#[derive(clap::Args)]
pub struct Logout {
    /// As `dsh models --providers` lists it
    provider: String,
}

#[async_trait]
impl Command for Logout {
    const WORD: &str = "logout";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let told = with.need::<Llm>()?.sign_out(&with.ctx, &self.provider).await?;
        with.print(format!("{}\n", printable(&told))).await?;
        Ok(Exit::Success)
    }
}
