//! Adds the way out to a failure that would come again with every later request of the session.

use crate::core::agent::{Recovery, RequestFailed};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::{FailureCode, RequestContext};

const AFTER_REFUSAL: &str = "while the text that caused it is in the conversation, later requests \
    may be refused too: go back to before it with /rewind, or choose another model";

pub struct AdvicePlugin;

impl Plugin for AdvicePlugin {
    const NAME: &str = "llm-advice";
    const ABOUT: &str = "Says how to go on after a content refusal or a window that is too small";
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        ctx.intercept((), advise);
        Ok(())
    }
}

async fn advise((): (), event: RequestFailed, next: Next<RequestFailed>) -> Recovery {
    let agent = event.step.agent.clone();
    let Recovery::GiveUp(mut failure) = next.run(event).await else { return Recovery::Retry };
    let advice = if failure.code == FailureCode::content_filter() {
        Some(AFTER_REFUSAL)
    } else if failure.code == FailureCode::ContextWindowExceeded {
        let context = agent.session().latest::<RequestContext>();
        context.and_then(|context| context.window_source.how_to_raise())
    } else {
        None
    };
    if let Some(advice) = advice {
        failure.message = format!("{}; {advice}", failure.message.trim_end_matches('.'));
    }
    Recovery::GiveUp(failure)
}
