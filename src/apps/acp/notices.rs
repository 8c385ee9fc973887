//! Brings notices to the editor, whose user does not see standard error.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{ContentChunk, Notice, NoticeSeverity, SessionUpdate};
use indexmap::IndexSet;
use tokio::io::AsyncWriteExt;

use super::Acp;
use super::sessions::AcpSession;
use crate::core::trust::Trust;
use crate::support::text::{fenced, printable};

impl Acp {
    /// Never returns.
    pub(super) async fn relay_notices<T>(&self) -> T {
        loop {
            self.notices.posted().await;
            self.deliver_notices();
            let lines = std::mem::take(&mut self.undelivered.lock().to_stderr);
            // Notices that nobody reads are no reason to stop.
            let _ = tokio::io::stderr().write_all(lines.as_bytes()).await;
        }
    }

    /// A notice names no session, so it goes to those that are answering a prompt. With none, it
    /// waits for the next prompt, unless the client can show a notice at any time.
    pub(super) fn deliver_notices(&self) {
        // Held throughout, so that a prompt's answer cannot overtake a notice that is on its way.
        let mut undelivered = self.undelivered.lock();
        for notice in self.notices.take() {
            undelivered.to_stderr += &format!("dsh: {}\n", printable(&notice));
            undelivered.to_client.insert(notice);
        }
        let open = Vec::from_iter(self.sessions.lock().values().cloned());
        let is_prompting = |session: &&Arc<AcpSession>| session.prompting.lock().is_some();
        let mut hearers = Vec::from_iter(open.iter().filter(is_prompting));
        if hearers.is_empty() {
            hearers
                .extend(open.iter().filter(|it| it.abilities.shows_notices && it.is_announced()));
        }
        if hearers.is_empty() {
            return;
        }
        let notices = std::mem::take(&mut undelivered.to_client);
        for session in hearers {
            let held = self.held_back_from(session);
            let mut told_of_files = session.told_of_files.lock();
            for notice in held.iter().filter(|it| told_of_files.insert((*it).clone())) {
                session.notify(NoticeSeverity::Warning, notice);
            }
            for notice in notices.iter().filter(|it| !told_of_files.contains(*it)) {
                session.notify(NoticeSeverity::Warning, notice);
            }
        }
    }

    /// An editor keeps one process for many sessions, and each needs to hear what is still wrong.
    pub(super) fn expect_new_session(&self) {
        if std::mem::replace(&mut self.undelivered.lock().has_had_session, true) {
            self.notices.forget_told();
        }
    }

    /// These are posted once for the process, and each session in that folder needs to hear of them.
    fn held_back_from(&self, session: &AcpSession) -> Vec<String> {
        let held = self.ctx.get::<Trust>().map(|trust| trust.held()).unwrap_or_default();
        let folder = session.agent.session_folder();
        let its_own = held.iter().filter(|held| folder.starts_with(&held.claim.folder));
        its_own.map(|held| held.notice.clone()).collect()
    }
}

#[derive(Default)]
pub struct Undelivered {
    to_client: IndexSet<String>,
    to_stderr: String,
    has_had_session: bool,
}

impl AcpSession {
    pub fn notify(&self, severity: NoticeSeverity, text: &str) {
        let text = printable(text);
        if self.abilities.shows_notices {
            return self.send([SessionUpdate::Notice(Notice::new(severity, text))]);
        }
        // A message is Markdown, and a notice may quote a file or a server.
        let block = fenced("text", &format!("dsh: {text}"));
        let chunk = ContentChunk::new(format!("\n\n{}\n\n", block.trim_end()).into());
        self.send([SessionUpdate::AgentMessageChunk(chunk)]);
    }
}
