//! Runs `notifyCommand` for a user who is not looking.

use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;
use tokio::time::sleep;

use super::LiveHost;
use crate::support::task;

pub enum News {
    Question,
    TurnEnded { trouble: Option<String> },
}

#[derive(Clone, Copy, Default)]
pub struct Questions {
    pub open: usize,
    /// How many there have been, so that a new one is told from the one before.
    pub asked: u64,
}

impl LiveHost {
    /// A user in a detached tmux, or behind a dead link, still counts as attached. So a question is
    /// also announced once it has gone unanswered for a while.
    pub(super) async fn announce_questions(self: Arc<Self>) {
        let mut questions = self.questions.subscribe();
        let mut seat = self.seat.subscribe();
        let mut announced = 0;
        loop {
            let is_new = |it: &Questions| it.open > 0 && it.asked > announced;
            let Ok(asked) = questions.wait_for(is_new).await.map(|it| it.asked) else { return };
            let overdue = async {
                match self.config.get().patience() {
                    Some(patience) => sleep(patience).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                _ = questions.wait_for(|it| it.open == 0 || it.asked != asked) => continue,
                _ = seat.wait_for(Option::is_none) => {}
                () = overdue => {}
            }
            announced = asked;
            self.call_back(News::Question);
        }
    }

    pub(super) fn call_back(&self, news: News) {
        let script = self.config.get().notify_command.clone();
        if script.trim().is_empty() {
            return;
        }
        let (event, message) = match news {
            News::Question => ("question", "dsh needs an answer".to_owned()),
            News::TurnEnded { trouble: None } => ("done", "dsh has finished".to_owned()),
            News::TurnEnded { trouble: Some(why) } => ("failed", format!("dsh stopped: {why}")),
        };
        let session = self.session.borrow().clone().map(|id| id.0).unwrap_or_default();
        let mut command = Command::new("sh");
        command.args(["-c", &script]).current_dir(&self.launch.cwd).stderr(Stdio::null());
        command.env("DSH_EVENT", event).env("DSH_MESSAGE", message.replace('\0', ""));
        command.env("DSH_HOST", &self.host_socket.address.id).env("DSH_SESSION", session);
        command.env("DSH_FOLDER", &self.launch.cwd).kill_on_drop(true);
        let notices = self.notices.clone();
        task::spawn(async move {
            match command.status().await {
                Ok(status) if status.success() => {}
                Ok(status) => notices.post(format!("host.notifyCommand failed ({status})")),
                Err(error) => notices.post(format!("cannot run host.notifyCommand: {error}")),
            }
        });
    }
}
