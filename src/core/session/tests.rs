//! What listeners may do, and what becomes of a record that cannot be logged.

use serde::Deserialize;

use super::*;
use crate::core::agent::{Agent, InboxSpliced, Queue};
use crate::log::{Message, UserMessage};

#[derive(Serialize, Deserialize)]
struct Echo {}

impl Record for Echo {
    const TYPE: &str = "test/echo";
}

fn agent_in(ctx: &Context) -> Arc<Agent> {
    let header = Header::new("/".into(), 0);
    let reopened = Reopened { header, history: History::default(), sink: Box::new(Unstored) };
    Arc::new(Agent::new(ctx.clone(), Session::new(ctx, reopened)))
}

#[tokio::test]
async fn a_listener_may_use_the_agent_and_the_others_still_hear_events_in_order() {
    let ctx = Context::root();
    let agent = agent_in(&ctx);
    let user = agent.clone();
    ctx.on(move |logged: &Logged| {
        if logged.event.is::<InboxSpliced>() && user.withdraw().is_some() {
            user.session().append(&Echo {});
        }
    });
    let heard = Arc::new(Mutex::new(Vec::new()));
    let hearing = heard.clone();
    ctx.on(move |logged: &Logged| hearing.lock().push(logged.event.seq));

    agent.send(Queue::NextTurn, Message::user("go"));
    assert_eq!(*heard.lock(), [0, 1, 2]);
}

#[tokio::test]
async fn a_record_that_cannot_be_folded_fails_the_next_checkpoint() {
    let agent = agent_in(&Context::root());
    let session = agent.session();
    session.append_with(&UserMessage(Message::user("new")), SurfaceOp::replace(7));
    let message = session.checkpoint().unwrap_err().message;
    assert!(message.contains("`user/message` event was not logged"), "{message}");
    assert_eq!(session.history(History::next_seq), 0);
}
