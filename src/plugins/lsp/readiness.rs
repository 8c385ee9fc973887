//! Whether a server has finished reading the project. Before then it answers from what it has seen.
//!
//! The protocol has no message for it, so it is told from three signs.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::client::Client;

/// A server may report work that it never ends.
const MOST_TASKS: usize = 100;

#[derive(Default)]
pub struct Readiness {
    /// pyright reports no progress while it lists the files, and checks none until it has.
    has_checked_a_file: bool,
    /// The tokens of the work that has begun and not ended, such as indexing.
    tasks: HashSet<String>,
    /// rust-analyzer says it outright.
    is_quiescent: Option<bool>,
    was_waited_for: bool,
}

impl Readiness {
    pub fn hear(&mut self, method: &str, params: &Value) {
        match (method, params["value"]["kind"].as_str()) {
            ("textDocument/publishDiagnostics", _) => self.has_checked_a_file = true,
            ("experimental/serverStatus", _) => self.is_quiescent = params["quiescent"].as_bool(),
            ("$/progress", Some("begin")) if self.tasks.len() < MOST_TASKS => {
                self.tasks.insert(params["token"].to_string());
            }
            ("$/progress", Some("end")) => {
                self.tasks.remove(&params["token"].to_string());
            }
            _ => {}
        }
    }

    fn is_ready(&self) -> bool {
        self.is_quiescent.unwrap_or(self.has_checked_a_file && self.tasks.is_empty())
    }

    /// Some servers give none of the signs, and are waited for only once.
    fn is_worth_waiting_for(&self) -> bool {
        let is_at_work = !self.tasks.is_empty() || self.is_quiescent == Some(false);
        !self.is_ready() && (is_at_work || !self.was_waited_for)
    }
}

impl Client {
    pub fn is_ready(&self) -> bool {
        self.shared.readiness.borrow().is_ready()
    }

    /// Says whether it became ready within `limit`. A file must have been shown to it.
    pub async fn wait_until_ready(&self, limit: Duration) -> bool {
        let mut readiness = self.shared.readiness.subscribe();
        let mut end = self.shared.end.subscribe();
        let waiting = async {
            tokio::select! {
                _ = readiness.wait_for(|it| !it.is_worth_waiting_for()) => {}
                _ = end.wait_for(Option::is_some) => {}
            }
        };
        // Whether it ran out shows in what the server has said by then.
        let _ = timeout(limit, waiting).await;
        self.shared.readiness.send_modify(|it| it.was_waited_for = true);
        self.is_ready()
    }
}
