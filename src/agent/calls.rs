//! Running one turn's tool calls. Every call gets a result, whatever happens.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{Agent, Failure, Limit, Stop, profile::Moment, prompt, repeats::Verdict, steering::Subject};
use crate::{
    json::to_json,
    message::{Image, Message, Part, ToolCall, ToolResult},
    model::Leash,
    tools::{Called, Handover, Output, ToolError},
};

const MAX_AT_ONCE: usize = 8;
/// Commands stop themselves at the deadline. This lets them hand in their output.
const WINDING_UP: Duration = Duration::from_secs(3);
const STOPPED_FIRST: &str = "Not run: the run was stopped first.";

/// What one turn's calls have led to, beside their results.
#[derive(Default)]
struct Aftermath {
    stop: Option<Stop>,
    pictures: Vec<Image>,
    for_client: Vec<ToolCall>,
}

impl Agent<'_> {
    /// Returns the calls that are the client's to answer. With a `refusal`, that is every result, and nothing runs.
    pub(super) async fn answer_calls(
        &mut self,
        calls: &[ToolCall],
        refusal: Option<&str>,
    ) -> Result<Vec<ToolCall>, Stop> {
        let toolbox = self.toolbox.clone();
        let groups = calls.chunk_by(|a, b| toolbox.only_reads(a) && toolbox.only_reads(b));
        let (mut after, mut unanswered) = (Aftermath::default(), calls.len());
        for group in groups.flat_map(|group| group.chunks(MAX_AT_ONCE)) {
            for (call, (called, took)) in group.iter().zip(self.run_together(group, refusal, &mut after.stop).await) {
                unanswered -= 1;
                let called = match called {
                    Ok(Output { handover: Some(Handover::Client(theirs)), .. }) => {
                        if !self.contract.one_call_at_a_time || after.for_client.is_empty() {
                            after.for_client.push(ToolCall { id: call.id.clone(), ..theirs });
                            continue;
                        }
                        Err(ToolError::Mistake("Not run: call these tools one at a time.".to_owned()))
                    }
                    called => called,
                };
                let mut result = self.result_of(call, called, &mut after).await;
                match (unanswered == 0).then(|| self.repeats.end_round(self.profile.settings.max_repeats)) {
                    Some(Verdict::Tell) => result.text += prompt::REPEATING,
                    Some(Verdict::Stop) => _ = after.stop.get_or_insert(Stop::Limit(Limit::Repeats)),
                    Some(Verdict::Fine) | None => {}
                }
                self.prompt.push(self.session.add_result(result, took));
            }
        }
        // A tool that asks the model itself counts against the run's caps too.
        self.session.usage += std::mem::take(&mut self.tools.aside().usage);
        for call in after.for_client.extract_if(.., |_| after.stop.is_some()) {
            let result = ToolResult { call, text: format!("Error: {STOPPED_FIRST}"), failed: true };
            self.prompt.push(self.session.add_result(result, Duration::ZERO));
        }
        // Backends take pictures only from the user, and only after all of a turn's results.
        if !after.pictures.is_empty() {
            let labelled = after
                .pictures
                .into_iter()
                .flat_map(|image| [Part::Text(format!("[{}]", image.path)), Part::Image(image)]);
            self.append(Message::User(labelled.collect()));
        }
        after.stop.map_or(Ok(after.for_client), Err)
    }

    async fn result_of(&mut self, call: &ToolCall, called: Called, after: &mut Aftermath) -> ToolResult {
        if let Err(ToolError::Broken(why)) = &called {
            after.stop = Some(Failure::Internal(format!("the {} tool failed: {why}", call.name)).into());
        }
        let failed = called.is_err();
        let Output { text, images, was_waiting, command_failed, .. } =
            called.unwrap_or_else(|error| format!("Error: {}", error.into_text()).into());
        after.pictures.extend(images);
        let mut result = ToolResult { call: call.clone(), text, failed };
        self.repeats.note(&result, was_waiting);
        if !self.profile.rules.is_empty() {
            let tool = self.toolbox.name_of(call).to_owned();
            self.steering.note(Subject {
                tool,
                failed: failed || command_failed,
                text: result.text.clone(),
                strings: Vec::new(),
            });
            let advice = self.consult(Moment::Result, |steering| steering.latest()).await;
            advice.words.iter().for_each(|words| result.text = format!("{}\n[{words}]", result.text.trim_end()));
            after.stop = after.stop.take().or(advice.stop.map(|_| Stop::Limit(Limit::Rule)));
        }
        result
    }

    async fn run_together(
        &mut self,
        calls: &[ToolCall],
        refusal: Option<&str>,
        stop: &mut Option<Stop>,
    ) -> Vec<(Called, Duration)> {
        let unrun = |why: &str| (Err(ToolError::Mistake(why.to_owned())), Duration::ZERO);
        *stop = stop.take().or_else(|| self.session.flush().err().map(Stop::from));
        let began = Instant::now();
        *stop = stop.take().or((began >= self.session.leash.deadline).then_some(Stop::Limit(Limit::Time)));
        if let Some(why) = refusal.or(stop.as_ref().map(|_| STOPPED_FIRST)) {
            return calls.iter().map(|_| unrun(why)).collect();
        }
        let objections = self.objections(calls, stop).await;
        let leash =
            Leash { deadline: self.session.leash.deadline + WINDING_UP, cancel: self.session.leash.cancel.clone() };
        let running = calls.iter().zip(objections).map(async |(call, objection)| match objection {
            Some(why) => unrun(&why),
            None => (self.toolbox.call(call, self.tools).await, began.elapsed()),
        });
        let mut results = leash.unless_stopped(join_all(running)).await.unwrap_or_else(|why| {
            *stop = Some(why.into());
            calls.iter().map(|_| unrun("Interrupted: the run was stopped during this call.")).collect()
        });
        for (called, took) in &mut results {
            if let Ok(Output { handover: Some(Handover::Helper { task, specialist }), .. }) = called {
                (*called, *took) = (self.delegate(std::mem::take(task), *specialist, stop).await, began.elapsed());
            }
        }
        results
    }

    /// For each call, why the rules keep it from running.
    async fn objections(&mut self, calls: &[ToolCall], stop: &mut Option<Stop>) -> Vec<Option<String>> {
        let (toolbox, mut objections) = (self.toolbox.clone(), Vec::new());
        for call in calls {
            let subject = |_: &_| {
                let arguments = toolbox.arguments_of(call);
                let strings = arguments.values().filter_map(|it| it.as_str()).map(str::to_owned).collect();
                Subject { tool: toolbox.name_of(call).to_owned(), failed: false, text: to_json(&arguments), strings }
            };
            let advice = self.consult(Moment::Call, subject).await;
            *stop = stop.take().or(advice.stop.map(|_| Stop::Limit(Limit::Rule)));
            let objection = (!advice.words.is_empty()).then(|| format!("Not run. {}", advice.words.join(" ")));
            let objection = objection.or(stop.as_ref().map(|_| STOPPED_FIRST.to_owned()));
            if objection.is_none() && !self.profile.rules.is_empty() {
                self.steering.count(toolbox.name_of(call));
            }
            objections.push(objection);
        }
        objections
    }
}
