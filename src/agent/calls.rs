//! Running one turn's tool calls. Every call gets a result, whatever happens.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::{FutureExt, future::join_all};
use tokio::time::Instant;

use super::{Agent, Failure, Stop, prompt};
use crate::{
    message::{Message, Part, ToolCall, ToolResult},
    model::Finish,
    tools::{Called, ToolError},
};

const MAX_AT_ONCE: usize = 8;

impl Agent<'_> {
    pub(super) async fn answer_calls(&mut self, calls: &[ToolCall], finish: Finish) -> Result<(), Stop> {
        let toolbox = self.toolbox;
        let groups = calls.chunk_by(|a, b| toolbox.only_reads(a) && toolbox.only_reads(b));
        let (mut stop, mut pictures) = (None, Vec::new());
        for group in groups.flat_map(|group| group.chunks(MAX_AT_ONCE)) {
            let unrun =
                |why: &str| group.iter().map(|_| (Err(ToolError::Mistake(why.to_owned())), Duration::ZERO)).collect();
            let results: Vec<(Called, Duration)> = match stop {
                _ if finish == Finish::Length => unrun(prompt::CALL_CUT_OFF),
                Some(_) => unrun("Not run: the run was stopped first."),
                None => {
                    self.session.flush()?;
                    let running = join_all(group.iter().map(|call| self.timed(call)));
                    self.session.leash.unless_stopped(running).await.unwrap_or_else(|why| {
                        stop = Some(why.into());
                        unrun("Interrupted: the run was stopped during this call.")
                    })
                }
            };
            for (call, (called, took)) in group.iter().zip(results) {
                let (text, failed) = match called {
                    Ok(output) => {
                        pictures.extend(output.image);
                        (output.text, false)
                    }
                    Err(ToolError::Mistake(why)) => (format!("Error: {why}"), true),
                    Err(ToolError::Broken(why)) => {
                        stop = Some(Failure::Internal(format!("the {} tool failed: {why}", call.name)).into());
                        (format!("Error: {why}"), true)
                    }
                };
                self.prompt.push(self.session.add_result(ToolResult { call: call.clone(), text, failed }, took));
            }
        }
        // Backends take pictures only from the user, and only after all of a turn's results.
        if !pictures.is_empty() {
            let labelled =
                pictures.into_iter().flat_map(|image| [Part::Text(format!("[{}]", image.path)), Part::Image(image)]);
            self.append(Message::User(labelled.collect()));
        }
        stop.map_or(Ok(()), Err)
    }

    async fn timed(&self, call: &ToolCall) -> (Called, Duration) {
        let began = Instant::now();
        let called = AssertUnwindSafe(self.toolbox.call(call, self.tools)).catch_unwind().await;
        (called.unwrap_or_else(|_| Err(ToolError::Broken("it panicked".to_owned()))), began.elapsed())
    }
}
