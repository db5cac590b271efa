//! Running one turn's tool calls. Every call gets a result, whatever happens.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{Agent, Failure, Limit, Stop, prompt, repeats::Verdict};
use crate::{
    message::{Message, Part, ToolCall, ToolResult},
    model::Leash,
    tools::{Called, Output, ToolError},
};

const MAX_AT_ONCE: usize = 8;
/// Commands stop themselves at the deadline. This lets them hand in their output.
const WINDING_UP: Duration = Duration::from_secs(3);

impl Agent<'_> {
    /// With a `refusal`, that is every result, and nothing runs.
    pub(super) async fn answer_calls(&mut self, calls: &[ToolCall], refusal: Option<&str>) -> Result<(), Stop> {
        let toolbox = self.toolbox;
        let groups = calls.chunk_by(|a, b| toolbox.only_reads(a) && toolbox.only_reads(b));
        let (mut stop, mut pictures, mut unanswered) = (None, Vec::new(), calls.len());
        for group in groups.flat_map(|group| group.chunks(MAX_AT_ONCE)) {
            for (call, (called, took)) in group.iter().zip(self.run_together(group, refusal, &mut stop).await) {
                if let Err(ToolError::Broken(why)) = &called {
                    stop = Some(Failure::Internal(format!("the {} tool failed: {why}", call.name)).into());
                }
                let failed = called.is_err();
                let Output { text, image, was_waiting } =
                    called.unwrap_or_else(|(ToolError::Mistake(why) | ToolError::Broken(why))| {
                        format!("Error: {why}").into()
                    });
                pictures.extend(image);
                let mut result = ToolResult { call: call.clone(), text, failed };
                self.repeats.note(&result, was_waiting);
                unanswered -= 1;
                match (unanswered == 0).then(|| self.repeats.end_round()) {
                    Some(Verdict::Tell) => result.text += prompt::REPEATING,
                    Some(Verdict::Stop) => stop = stop.or(Some(Stop::Limit(Limit::Repeats))),
                    Some(Verdict::Fine) | None => {}
                }
                self.prompt.push(self.session.add_result(result, took));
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

    async fn run_together(
        &mut self,
        calls: &[ToolCall],
        refusal: Option<&str>,
        stop: &mut Option<Stop>,
    ) -> Vec<(Called, Duration)> {
        let unrun =
            |why: &str| calls.iter().map(|_| (Err(ToolError::Mistake(why.to_owned())), Duration::ZERO)).collect();
        *stop = stop.take().or_else(|| self.session.flush().err().map(Stop::from));
        let (began, leash) = (Instant::now(), &self.session.leash);
        *stop = stop.take().or((began >= leash.deadline).then_some(Stop::Limit(Limit::Time)));
        if let Some(why) = refusal.or(stop.as_ref().map(|_| "Not run: the run was stopped first.")) {
            return unrun(why);
        }
        let leash = Leash { deadline: leash.deadline + WINDING_UP, cancel: leash.cancel.clone() };
        let running = calls.iter().map(async |call| (self.toolbox.call(call, self.tools).await, began.elapsed()));
        leash.unless_stopped(join_all(running)).await.unwrap_or_else(|why| {
            *stop = Some(why.into());
            unrun("Interrupted: the run was stopped during this call.")
        })
    }
}
