//! Waits for a command, until it ends or goes on as a job.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;

use super::Started;
use super::denial::{note_denial, note_denial_after_success};
use super::watch::Watch;
use crate::seams::jobs::Jobs;
use crate::seams::shell::{End, MovedBy, Ran, SplitOutput, Streams};
use crate::seams::subprocess::{Activity, Stream};
use crate::seams::tools::{Execution, ToolError};

#[derive(Clone, Copy)]
pub enum Patience {
    KillAfter(Duration),
    /// It goes on as a job.
    MoveAfter(Duration),
}

/// With `jobs`, the user may move the command to the background at any time.
pub async fn attend(
    call: &Execution,
    mut started: Started,
    streams: Streams,
    patience: Patience,
    jobs: Option<Arc<dyn Jobs>>,
) -> Result<Ran, ToolError> {
    let mut output = started.capture();
    let mut apart = (streams == Streams::Apart)
        .then(|| SplitOutput { stdout: started.capture(), stderr: started.capture() });
    let mut watch = match patience {
        Patience::KillAfter(timeout) => Watch::new(call, Some(timeout)),
        Patience::MoveAfter(_) => Watch::new(call, None),
    };
    let mut moved = std::pin::pin!(async {
        let Some(jobs) = jobs else { return pending().await };
        let by = until_moved(&jobs.offer(call.agent()), patience).await;
        (jobs, by)
    });
    let end = loop {
        let activity = tokio::select! {
            biased;
            (jobs, by) = &mut moved, if !watch.has_stopped_it() => {
                // A program is given nothing now, so its job has the output from the start.
                let so_far = match streams {
                    Streams::Interleaved => output.take().finish(),
                    Streams::Apart => String::new(),
                };
                let job = jobs.start(call.agent(), started.into_work(output, &so_far));
                return Ok(Ran::new(so_far, End::Moved(job, by)));
            }
            activity = watch.next(&mut *started.process) => activity?,
        };
        let (stream, data) = match activity {
            Activity::Output(stream, data) => (stream, data),
            Activity::Exited(exit) => break watch.end(exit),
        };
        watch.show(&data);
        output.push(&data);
        match (&mut apart, stream) {
            (Some(apart), Stream::Stdout) => apart.stdout.push(&data),
            (Some(apart), Stream::Stderr) => apart.stderr.push(&data),
            (None, _) => {}
        }
    };

    let output = output.finish();
    if end.is_failure() {
        note_denial(call, &started.within, &output);
    } else {
        note_denial_after_success(call, &started.within, &started.script, &output);
    }
    Ok(Ran { output, apart, detached_in_vain: started.has_detached_in_vain(), end })
}

async fn until_moved(offer: &Notify, patience: Patience) -> MovedBy {
    let overdue = async {
        let Patience::MoveAfter(wait) = patience else { return pending().await };
        sleep(wait).await;
        MovedBy::Timeout(wait)
    };
    tokio::select! {
        () = offer.notified() => MovedBy::User,
        by = overdue => by,
    }
}
