//! Decides which hosts an agent reaches, and asks the user about those that are not listed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::core::agent::{Agent, HandOver, PerAgent};
use crate::kernel::{Context, Next, NoConfig, Plugin, Service};
use crate::log::SessionId;
use crate::seams::approval::{ApprovalRequest, Approvals, Question, Rules, Verdict};
use crate::seams::launch::Notices;
use crate::seams::sandbox::{Denial, Egress, Network, SandboxPolicy, host_name};
use crate::seams::tools::{Execute, Execution, Outcome, Target, ToolError};

pub struct Gate {
    policy: Arc<dyn SandboxPolicy>,
    notices: Arc<Notices>,
    agent_egress: PerAgent<Mutex<AgentEgress>>,
    /// A job that was handed over still asks in the name of the session that started it.
    heirs: Mutex<HashMap<SessionId, SessionId>>,
}

#[derive(Default)]
struct AgentEgress {
    agent: Weak<Agent>,
    running: Vec<Weak<RunningCall>>,
    /// Allowed for the session, so that a job can reach them between calls.
    granted: Vec<String>,
}

/// A call whose body runs.
struct RunningCall {
    call: Arc<Execution>,
    over: CancellationToken,
    /// The answers by host. It is locked while the user is asked, so that many connections make
    /// one question.
    answers: tokio::sync::Mutex<HashMap<String, Result<(), ToolError>>>,
}

impl Plugin for Gate {
    const NAME: &str = "sandbox-egress";
    const ABOUT: &str = "Decides which hosts can be reached, and asks about unlisted ones";
    const PROVIDES: &[&str] = &[<dyn Egress>::NAME];
    type Inject = (Arc<dyn SandboxPolicy>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (policy, notices) = services;
        let gate = Arc::new(Self {
            policy,
            notices,
            agent_egress: PerAgent::new(ctx),
            heirs: Mutex::default(),
        });
        let listener = gate.clone();
        ctx.on(move |hand_over: &HandOver| listener.hand_over(hand_over));
        ctx.intercept(gate.clone(), Self::attend);
        Ok(ctx.provide::<dyn Egress>(gate)?)
    }
}

#[async_trait]
impl Egress for Gate {
    async fn admit(&self, call: &Execution, host: &str) -> Result<(), ToolError> {
        let agent = call.agent();
        if let Some(rules) = agent.ctx().get::<dyn Rules>() {
            rules.admit_host(call, &host_name(host).unwrap_or_default())?;
        }
        let running = self.newest(agent.session().id(), |other| other.call_id == call.call_id);
        self.decide(agent, running.as_deref(), host).await
    }

    async fn admit_process(&self, session: &SessionId, host: &str) -> Result<(), ToolError> {
        let heir = self.heirs.lock().get(session).cloned();
        let session = heir.as_ref().unwrap_or(session);
        if let Some(running) = self.newest(session, |_| true) {
            return self.admit(&running.call, host).await;
        }
        let agent = self.agent_egress.get(session).and_then(|egress| egress.lock().agent.upgrade());
        let agent = agent.ok_or_else(|| denied(host, "its session has closed"))?;
        self.decide(&agent, None, host).await
    }
}

impl Gate {
    fn hand_over(&self, HandOver { from, to }: &HandOver) {
        self.agent_egress.of(to).lock().agent = Arc::downgrade(to);
        let [from, to] = [from, to].map(|agent| agent.session().id());
        let mut heirs = self.heirs.lock();
        for heir in heirs.values_mut().filter(|heir| *heir == from) {
            heir.clone_from(to);
        }
        heirs.remove(to);
        heirs.insert(from.clone(), to.clone());
    }

    async fn attend(self: Arc<Self>, event: Execute, next: Next<Execute>) -> Outcome {
        let call = event.0.clone();
        let over = CancellationToken::new();
        let _ends = over.clone().drop_guard();
        let running = Arc::new(RunningCall { call, over, answers: Default::default() });
        {
            let agent = running.call.agent();
            let agent_egress = self.agent_egress.of(agent);
            let mut agent_egress = agent_egress.lock();
            agent_egress.agent = Arc::downgrade(agent);
            agent_egress.running.retain(|it| it.strong_count() > 0);
            agent_egress.running.push(Arc::downgrade(&running));
        }
        next.run(event).await
    }

    fn newest(
        &self,
        id: &SessionId,
        fits: impl Fn(&Execution) -> bool,
    ) -> Option<Arc<RunningCall>> {
        let running = self.agent_egress.get(id)?.lock().running.clone();
        let mut running = running.iter().rev().filter_map(Weak::upgrade);
        running.find(|candidate| !candidate.over.is_cancelled() && fits(&candidate.call))
    }

    async fn decide(
        &self,
        agent: &Agent,
        running: Option<&RunningCall>,
        host: &str,
    ) -> Result<(), ToolError> {
        let host = host_name(host).ok_or_else(|| denied(host, "that is not a host's name"))?;
        let allowed = self.policy.network(agent);
        let is_listed = allowed.domains.iter().any(|domain| domain.covers(&host));
        let known = is_listed || self.is_granted(agent, &host);
        let decision = match (allowed.network, running) {
            (Network::On, _) => Ok(()),
            (Network::Off, _) => Err(denied(&host, "the network is off")),
            (Network::Ask, _) if known => Ok(()),
            (Network::Ask, None) => Err(denied(&host, UNLISTED)),
            (Network::Ask, Some(running)) => {
                let answer = running.over.run_until_cancelled(self.ask_once(running, &host)).await;
                answer.unwrap_or_else(|| Err(denied(&host, UNLISTED)))
            }
        };
        if let (Err(error), Some(running)) = (&decision, running) {
            running.call.scope.replace_denial(Some(Denial::Host(error.message.clone())));
        }
        decision
    }

    /// Whether the user has allowed this host for the rest of the session.
    fn is_granted(&self, agent: &Agent, host: &str) -> bool {
        let Some(egress) = self.agent_egress.get(agent.session().id()) else { return false };
        egress.lock().granted.iter().any(|granted| granted == host)
    }

    async fn ask_once(&self, running: &RunningCall, host: &str) -> Result<(), ToolError> {
        let mut answers = running.answers.lock().await;
        if let Some(answer) = answers.get(host) {
            return answer.clone();
        }
        // If the call ends before the user answers, this is the denial that it reports.
        let waiting = Denial::Host(denied(host, "the user had yet to answer").message);
        let earlier = running.call.scope.replace_denial(Some(waiting));
        let verdict = ask(&running.call, host).await;
        running.call.scope.replace_denial(earlier);
        let answer = match verdict {
            Verdict::AllowedOnce => Ok(()),
            Verdict::AllowedForSession => {
                self.agent_egress.of(running.call.agent()).lock().granted.push(host.to_owned());
                Ok(())
            }
            Verdict::Rejected(Some(words)) => {
                Err(denied(host, &format!("the user refused, and said: {words}")))
            }
            Verdict::Rejected(None) | Verdict::Cancelled => Err(denied(host, "the user refused")),
            Verdict::Forbidden => Err(denied(host, UNLISTED)),
            Verdict::Unavailable => {
                self.notices.post(format!(
                    "{host} is not an allowed domain, and nobody can be asked here; to allow it, \
                    add it to `--network`"
                ));
                Err(denied(host, UNLISTED))
            }
        };
        answers.insert(host.to_owned(), answer.clone());
        answer
    }
}

const UNLISTED: &str = "it is not an allowed domain";

async fn ask(call: &Arc<Execution>, host: &str) -> Verdict {
    let Some(approvals) = call.agent().ctx().get::<dyn Approvals>() else {
        return Verdict::Unavailable;
    };
    let Target::Run(tool) = &call.target else {
        return Verdict::Unavailable;
    };
    let question = Question {
        reason: format!("Wants to connect to {host}, which is not an allowed domain"),
        grant_label: format!("connections to {host}"),
        grant_key: format!("network {host}"),
    };
    let preview = tool.preview(call).await;
    approvals
        .request(ApprovalRequest { call: call.clone(), question, preview, offers: Vec::new() })
        .await
}

fn denied(host: &str, why: &str) -> ToolError {
    ToolError::new("NETWORK_DENIED", format!("the connection to {host} was denied: {why}"))
}
