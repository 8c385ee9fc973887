//! Runs a program on behalf of `dsh` itself, within an agent's sandbox, and collects what it prints.

use std::time::Duration;

use super::sandbox::SandboxPolicy;
use super::subprocess::{Activity, Exit, Spec, Stream, Subprocess};
use crate::core::agent::Agent;

const MOST_BYTES: usize = 16 << 20;

/// Its standard output, or `None` if it is missing, fails, or prints too much. Dropping the future
/// ends the program.
pub async fn output(agent: &Agent, program: &str, args: &[&str]) -> Option<Vec<u8>> {
    let subprocess = agent.ctx().get::<dyn Subprocess>()?;
    let confinement = agent.ctx().get::<dyn SandboxPolicy>()?.confinement(agent);
    let spec = Spec {
        program: program.to_owned(),
        args: args.iter().map(|&arg| arg.to_owned()).collect(),
        cwd: agent.here(),
        grace: Duration::from_millis(100),
        ..Spec::default()
    };
    let mut process = subprocess.spawn(&confinement, spec).await.ok()?;
    let mut printed = Vec::new();
    while printed.len() <= MOST_BYTES {
        match process.next().await.ok()? {
            Activity::Output(Stream::Stdout, data) => printed.extend(data),
            Activity::Output(Stream::Stderr, _) => {}
            Activity::Exited(exit) => return (exit == Exit::Code(0)).then_some(printed),
        }
    }
    None
}
