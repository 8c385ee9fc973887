//! Tells the model the facts that can change under it, whenever they have.

use std::sync::Arc;

use crate::core::agent::{Agent, PreStep};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::Message;
use crate::seams::guards::CheckGuards;
use crate::seams::launch::Launch;
use crate::seams::prompt::{DATE_LABEL, SystemPrompt, UNATTENDED};
use crate::seams::run::RunStarting;

const REMOTE_LABEL: &str = "Your tools run on a remote:";

pub struct RuntimeContext;

/// The C library reads only this machine's time zone. `jiff` first lists all that there are, which
/// would take a tenth of the time to the first request.
fn local_date() -> String {
    // SAFETY: a `tm` of zeros is valid, and both pointers are to locals that outlive the call.
    let today = unsafe {
        let mut today: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut today);
        today
    };
    format!("{}-{:02}-{:02}", today.tm_year + 1900, today.tm_mon + 1, today.tm_mday)
}

impl Plugin for RuntimeContext {
    const NAME: &str = "runtime-context";
    const ABOUT: &str =
        "Tells the model the workspace, the date and the sandbox mode when they change";
    type Inject = Arc<SystemPrompt>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, prompt: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let today = |agent: &Agent| {
            let date = local_date();
            match agent.machine() {
                Some(machine) => {
                    format!("{DATE_LABEL} {date}. {REMOTE_LABEL} {machine}.")
                }
                None => format!("{DATE_LABEL} {date}. OS: {}.", std::env::consts::OS),
            }
        };
        prompt.facts.add(ctx, "date", Arc::new(today))?;
        // Kept out of the system prompt, so that sessions in any folder share a cached prefix.
        let workspace = |agent: &Agent| match (agent.cwd(), agent.here()) {
            (top, here) if top == here => format!("Workspace: {}", top.display()),
            (top, here) => {
                format!(
                    "Workspace: {}\nCurrent folder, where commands and relative paths start: {}",
                    top.display(),
                    here.display()
                )
            }
        };
        prompt.facts.add(ctx, "workspace", Arc::new(workspace))?;
        ctx.on_parallel(prompt.clone(), note_unattended);
        ctx.intercept(prompt, state_facts);
        ctx.intercept((), check_machine);
        Ok(())
    }
}

async fn note_unattended(prompt: Arc<SystemPrompt>, run: Arc<RunStarting>) -> anyhow::Result<()> {
    let fact = Arc::new(|_: &Agent| UNATTENDED.to_owned());
    Ok(prompt.facts.add(run.agent.ctx(), "unattended", fact)?)
}

/// A session's paths and plans are those of the machine that the model was last told of.
async fn check_machine((): (), mut check: CheckGuards, next: Next<CheckGuards>) -> Vec<String> {
    let agent = &check.agent;
    let told = agent.session().history(|history| {
        history.messages().rfind(|it| it.is_from(RuntimeContext::NAME)).map(|it| it.text())
    });
    let told = told.unwrap_or_default();
    let earlier = told.lines().find_map(|line| line.split_once(REMOTE_LABEL)?.1.strip_suffix('.'));
    let is_waived = agent.ctx().get::<Launch>().is_some_and(|launch| launch.flags.any_machine);
    if let Some(earlier) = earlier.map(str::trim)
        && agent.machine() != Some(earlier)
        && !is_waived
    {
        check.broken.push(format!(
            "this session's tools ran on {earlier}, and would now run on {}; start dsh with the \
            same `world`, or pass --any-machine",
            agent.machine().unwrap_or("this machine")
        ));
    }
    next.run(check).await
}

async fn state_facts(
    prompt: Arc<SystemPrompt>,
    mut event: PreStep,
    next: Next<PreStep>,
) -> Option<Vec<Message>> {
    let agent = &event.step.agent;
    let mut facts = prompt.facts.all(agent.ctx());
    facts.sort_keys();
    let facts: Vec<_> =
        facts.values().map(|fact| fact(agent)).filter(|fact| !fact.is_empty()).collect();
    event.state(RuntimeContext::NAME, &format!("<context>\n{}\n</context>", facts.join("\n")));
    next.run(event).await
}
