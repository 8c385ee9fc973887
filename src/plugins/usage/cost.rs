//! Logs what each reply cost, at the price of that moment.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::core::agent::Agent;
use crate::core::llm::{Llm, Purpose};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::StepId;
use crate::seams::cost::{Billed, Cost, Dollars, Used};

pub struct UsageCost;

impl Plugin for UsageCost {
    const NAME: &str = "usage-cost";
    const ABOUT: &str = "Logs what each reply cost";
    type Inject = Arc<Llm>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, llm: Arc<Llm>, _: NoConfig) -> anyhow::Result<()> {
        let till = Arc::new(CostLock::default());
        let billed = till.clone();
        ctx.on(move |Billed { agent, purpose, usd }: &Billed| {
            billed.charge(agent, None, Some(*purpose), *usd)
        });
        ctx.on(move |used: &Used| {
            if let Some(usd) = used.cost(&llm).filter(|_| !used.usage.estimated) {
                till.charge(&used.agent, used.at, used.purpose, usd);
            }
        });
        Ok(())
    }
}

/// A title may arrive at the same moment as a step, and both add to one total.
#[derive(Default)]
struct CostLock(Mutex<()>);

impl CostLock {
    /// What a subagent spends is also spent by each agent above it.
    fn charge(
        &self,
        agent: &Arc<Agent>,
        mut at: Option<StepId>,
        mut purpose: Option<Purpose>,
        usd: Dollars,
    ) {
        let _adding = self.0.lock();
        for session in agent.lineage().map(|agent| agent.session()) {
            let (before, steps) = (session.latest::<Cost>())
                .map_or_else(Default::default, |cost| (cost.total_usd, cost.priced_steps));
            let (total_usd, priced_steps) = (before + usd, steps + u64::from(at.is_some()));
            session.append(&Cost { at, purpose, usd, total_usd, priced_steps });
            (at, purpose) = (None, Some(Purpose::Subagent));
        }
    }
}
