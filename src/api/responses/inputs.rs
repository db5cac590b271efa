//! `GET /v1/responses/{id}/input_items`.

use axum::{extract::Query, response::Response};
use serde_json::{Value, json};

use crate::{
    api::{ApiError, Checked, Target, blocking, ids, page::Page, wire},
    runs::RunId,
};

pub async fn list_inputs(
    Target { server, owner, id }: Target,
    Checked(Query(page)): Checked<Query<Page>>,
) -> Result<Response, ApiError> {
    let (record, request) = super::stored(&server, &owner, &id).await?;
    blocking(move || {
        let items = items_of(&request, &record.id)?;
        page.reply(page.select(items, |item| item["id"].as_str().unwrap_or_default())?)
    })
    .await
}

/// A request's `input`, with what the short forms leave out filled in.
pub fn items_of(request: &[u8], run: &RunId) -> Result<Vec<Value>, ApiError> {
    let mut items = match wire::parse::<Value>(request)?["input"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        text => vec![json!({"role": "user", "content": text})],
    };
    for (number, item) in items.iter_mut().filter_map(Value::as_object_mut).enumerate() {
        item.retain(|_, value| !value.is_null());
        let (role, kind) =
            (item.get("role").cloned(), if item.contains_key("role") { "message" } else { "item_reference" });
        item.entry("type").or_insert(kind.into());
        item.entry("id").or_insert(ids::numbered("in", run, number).into());
        item.entry("status").or_insert("completed".into());
        if let Some(content) = item.get_mut("content").filter(|content| content.is_string()) {
            *content = match role.is_some_and(|role| role == "assistant") {
                true => json!([{"type": "output_text", "text": content, "annotations": []}]),
                false => json!([{"type": "input_text", "text": content}]),
            };
        }
    }
    Ok(items)
}
