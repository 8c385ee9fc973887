//! Holds the manual to the code: its reference is generated, and its examples are run.

mod examples;
mod fields;
mod reference;

use std::path::Path;
use std::sync::Arc;

use super::{ComposedOutline, Composition, Profile, Recipe};
use crate::core::trust::{Trust, TrustOptions, TrustPolicy};
use crate::kernel::Context;
use crate::seams::launch::{Launch, Notices};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");

/// The interface's rows, with `home` as the workspace too.
fn plan(home: &Path) -> (ComposedOutline, Launch) {
    let recipe = Recipe {
        profile: Profile::open(home, "tui").unwrap(),
        workspace: home.into(),
        patches: Vec::new(),
        trust: Trust::open(home, TrustOptions { trust_policy: TrustPolicy::Closed, notices: None })
            .into(),
        safe: false,
    };
    (recipe.plan().unwrap(), Launch { home: home.into(), cwd: home.into(), ..Launch::default() })
}

async fn mount(home: &Path) -> Context {
    let (root, (plan, launch)) = (Context::root(), plan(home));
    Composition::mount(&root, launch, Arc::<Notices>::default(), plan).await.unwrap();
    root
}
