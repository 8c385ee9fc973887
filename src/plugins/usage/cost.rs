//! Logs what each reply cost, at the price of that moment.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::cost::{Cost, Used};
use crate::seams::llm::Llm;

pub struct UsageCost;

impl Plugin for UsageCost {
    const NAME: &str = "usage-cost";
    const ABOUT: &str = "Logs what each reply cost";
    type Inject = Arc<Llm>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, llm: Arc<Llm>, _: NoConfig) -> anyhow::Result<()> {
        // A title may arrive at the same moment as a step, and both add to one total.
        let adding = Mutex::new(());
        ctx.on(move |used: &Used| {
            let Some(usd) = used.cost(&llm).filter(|_| !used.usage.estimated) else { return };
            let (session, _adding) = (used.agent.session(), adding.lock());
            let (before, steps) = (session.latest::<Cost>())
                .map_or_else(Default::default, |cost| (cost.total_usd, cost.priced_steps));
            session.append(&Cost {
                at: used.at,
                purpose: used.purpose,
                usd,
                total_usd: before + usd,
                priced_steps: steps + u64::from(used.at.is_some()),
            });
        });
        Ok(())
    }
}
