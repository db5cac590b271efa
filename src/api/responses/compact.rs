//! `POST /v1/responses/compact`: the user's messages, and one item in place of everything else.

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{inputs::items_of, object::usage, order};
use crate::{
    api::{
        ApiError, blocking, ending, history, ids, job::Order, json_response, launch::Submission, wire::ResponsesRequest,
    },
    runs::{Goal, Keeping},
};

pub async fn compact(submission: Submission) -> Result<Response, ApiError> {
    let (order, body) = (order(submission.read(ResponsesRequest::parse).await?)?, submission.body.clone());
    let keeping = Keeping { is_unlisted: true, ..Keeping::default() };
    let run = submission.launch(Order { goal: Goal::Summary, keeping, ..order }, None).await?;
    let (id, report) = (run.ticket.id.clone(), run.report().await);
    let request_id = ending::request_id(&id);
    let reply = blocking(move || {
        ending::ensure_answered(&id, &report)?;
        let (item_id, sealed) = (ids::with_prefix("cmp", &id), history::seal(&id, report.outcome.text()));
        let kept =
            items_of(&body, &id)?.into_iter().filter(|item| item.get("role").is_some_and(|role| role != "assistant"));
        let output: Value =
            kept.chain([json!({"type": "compaction", "id": item_id, "encrypted_content": sealed})]).collect();
        Ok(json_response(&json!({
            "id": ids::with_prefix("resp", &id),
            "object": "response.compaction",
            "created_at": id.created.timestamp(),
            "output": output,
            "usage": usage(report.usage),
            "rhea": ending::about(&id, &report),
        })))
    });
    Ok((request_id, reply.await).into_response())
}
