//! The requests that wait for one server: how long each may take, and whom the server's questions
//! are for. Results stay plain JSON, so that one odd part costs only itself.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    CancelledNotificationParam, ClientRequest, ProgressNotificationParam, RequestId,
};
use rmcp::service::{Peer, PeerRequestOptions, RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::elicitation;
use crate::core::agent::Step;
use crate::log::CallId;
use crate::seams::launch::Notices;
use crate::seams::tools::{Execution, Progress};
use crate::support::on_drop::OnDrop;
use crate::support::task;
use crate::support::text::{one_line, printable, shortened};

/// Progress can stretch a request's time limit to this many times its length.
const MOST_EXTENSIONS: u32 = 60;
/// How often a server may answer one request by asking for more.
const MOST_ROUNDS: usize = 10;
/// A server that wants the request again, and asks nothing, is still working on it.
const PAUSE: Duration = Duration::from_millis(250);

pub struct Requests {
    server: String,
    notices: Arc<Notices>,
    /// How long the server may be silent about a request.
    limit: Duration,
    /// The newest comes last.
    waiting: Mutex<Vec<Arc<Waiting>>>,
    progress: broadcast::Sender<ProgressNotificationParam>,
    /// How many of the server's questions are before the user. No time limit runs meanwhile.
    questions: watch::Sender<usize>,
}

/// The tool call that a request is for.
pub struct Asker {
    pub step: Step,
    pub call_id: CallId,
    /// What the model should know besides the result.
    pub remark: Mutex<String>,
}

impl Asker {
    pub fn of(call: &Execution) -> Arc<Self> {
        let call_id = call.call_id.clone();
        Arc::new(Self { step: call.step.clone(), call_id, remark: Mutex::default() })
    }

    fn show(&self, progress: &ProgressNotificationParam) {
        let total = progress.total.map(|total| format!(" of {total}")).unwrap_or_default();
        let agent = &self.step.agent;
        let message = agent.session().masked(progress.message.as_deref().unwrap_or_default());
        let message = shortened(&one_line(&printable(&message)), 200);
        let text = format!("{}{total} {message}\n", progress.progress);
        agent.ctx().emit(&Progress { call_id: self.call_id.clone(), text });
    }
}

#[derive(Default)]
struct Waiting {
    id: OnceLock<RequestId>,
    asker: Option<Arc<Asker>>,
    over: CancellationToken,
}

impl Requests {
    pub fn new(server: &str, limit: Duration, notices: Arc<Notices>) -> Self {
        Self {
            server: server.to_owned(),
            notices,
            limit,
            waiting: Mutex::default(),
            progress: broadcast::Sender::new(64),
            questions: watch::Sender::new(0),
        }
    }

    pub fn limit(&self) -> Duration {
        self.limit
    }

    pub fn hear_progress(&self, progress: ProgressNotificationParam) {
        // It may come after its request has ended.
        let _ = self.progress.send(progress);
    }

    /// Dropping this cancels the request.
    pub async fn send(
        &self,
        peer: &Peer<RoleClient>,
        method: &str,
        mut params: Value,
        asker: Option<&Arc<Asker>>,
    ) -> Result<Value, ServiceError> {
        for _ in 0..MOST_ROUNDS {
            let result = self.send_once(peer, method, &params, asker).await?;
            // With the newer handshake a server asks by its answer, and gets the request again.
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let mut responses = Map::new();
            for (key, wanted) in result["inputRequests"].as_object().into_iter().flatten() {
                if wanted["method"] != elicitation::METHOD {
                    return Err(ServiceError::UnexpectedResponse);
                }
                responses.insert(key.clone(), self.ask_user(&wanted["params"], asker).await);
            }
            if responses.is_empty() {
                sleep(PAUSE).await;
            }
            params["inputResponses"] = responses.into();
            params["requestState"] = result["requestState"].clone();
        }
        Err(ServiceError::InputRequiredRoundsExceeded { max_rounds: MOST_ROUNDS })
    }

    async fn send_once(
        &self,
        peer: &Peer<RoleClient>,
        method: &str,
        params: &Value,
        asker: Option<&Arc<Asker>>,
    ) -> Result<Value, ServiceError> {
        let request = request(method, params)?;
        let waiting = Arc::new(Waiting { asker: asker.cloned(), ..Waiting::default() });
        self.waiting.lock().push(waiting.clone());
        let _over = OnDrop(|| self.end(&waiting, peer));
        let mut progress = self.progress.subscribe();
        let mut questions = self.questions.subscribe();
        let handle =
            peer.send_request_with_option(request, PeerRequestOptions::no_options()).await?;
        waiting.id.get_or_init(|| handle.id.clone());
        let token = handle.progress_token.clone();
        let mut response = std::pin::pin!(handle.await_response());
        let began = Instant::now();
        let mut deadline = began + self.limit;
        loop {
            let is_user_asked = *questions.borrow_and_update() > 0;
            tokio::select! {
                   biased;
                   result = &mut response => {
                       waiting.over.cancel();
                       return Ok(json!(result?));
                   }
                   _ = questions.changed() => deadline = Instant::now() + self.limit,
                   heard = progress.recv() => {
                       let Some(heard) = heard.ok().filter(|it| it.progress_token == token) else {
                           continue;
                       };
                       let longest = self.limit.saturating_mul(MOST_EXTENSIONS);
                       if began.elapsed() < longest {
                           deadline = Instant::now() + self.limit;
                       }
                       if let Some(asker) = asker {
                asker.show(&heard);
            }
                   }
                   () = sleep_until(deadline), if !is_user_asked => {
                       return Err(ServiceError::Timeout { timeout: self.limit });
                   }
               }
        }
    }

    /// The server is told of a request that was given up before its answer.
    fn end(&self, waiting: &Arc<Waiting>, peer: &Peer<RoleClient>) {
        self.waiting.lock().retain(|other| !Arc::ptr_eq(other, waiting));
        if let Some(id) = waiting.id.get().filter(|_| !waiting.over.is_cancelled()) {
            let cancelled = CancelledNotificationParam::new(Some(id.clone()), None);
            let peer = peer.clone();
            task::spawn(async move { peer.notify_cancelled(cancelled).await });
        }
        waiting.over.cancel();
    }

    /// Answers a question that came as a request of its own. Only HTTP says which of ours it is
    /// about, as `origin`. Otherwise it is taken to be about the newest call.
    pub async fn elicit(&self, params: &Value, origin: Option<&RequestId>) -> Value {
        let all = self.waiting.lock().clone();
        let named = all.iter().find(|it| origin.is_some() && it.id.get() == origin);
        let Some(waiting) = named.or_else(|| all.iter().rfind(|it| it.asker.is_some())) else {
            return self.ask_user(params, None).await;
        };
        let asking = self.ask_user(params, waiting.asker.as_ref());
        waiting.over.run_until_cancelled(asking).await.unwrap_or_else(elicitation::cancelled)
    }

    async fn ask_user(&self, params: &Value, asker: Option<&Arc<Asker>>) -> Value {
        self.questions.send_modify(|count| *count += 1);
        let _answered = OnDrop(|| self.questions.send_modify(|count| *count -= 1));
        elicitation::answer(&self.server, params, asker.map(Arc::as_ref), &self.notices).await
    }
}

pub fn request(method: &str, params: &Value) -> Result<ClientRequest, ServiceError> {
    ClientRequest::deserialize(json!({"method": method, "params": params}))
        .map_err(|_| ServiceError::UnexpectedResponse)
}
