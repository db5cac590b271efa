//! Rebuilding the model requests that a trace records.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Value, json};

use super::stored::{ReadError, StoredTrace, message_of};
use crate::{
    message::{Entry, Message},
    model::{Dialect, Prompt},
};

/// One request to the backend, as it was sent.
pub struct StoredCall<'a> {
    pub row: &'a Value,
    /// The body's fields other than the messages and tools.
    pub fields: &'a Value,
    pub messages: &'a [Value],
    /// The same messages, to be spelt in `dialect`.
    entries: &'a [Arc<Entry>],
    dialect: Dialect,
    /// Null if none were offered.
    pub tools: &'a Value,
    /// The row and the message, unless the call failed.
    pub reply: Option<(&'a Value, Value)>,
}

impl StoredTrace {
    /// The call whose `event_index` is `row`, as `rhea trace export` gives it.
    pub fn call_at(&self, row: u64) -> Result<Option<Value>, ReadError> {
        let mut found = None;
        self.for_each_call(|call| {
            found = found.take().or_else(|| (call.row["event_index"] == row).then(|| call.as_llm_call()));
            Ok::<_, ReadError>(())
        })?;
        Ok(found)
    }

    /// Hands over one call at a time, since all of them together are quadratic in the run's length.
    pub fn for_each_call<E: From<ReadError>>(
        &self,
        mut visit: impl FnMut(StoredCall) -> Result<(), E>,
    ) -> Result<(), E> {
        let by_index: HashMap<_, _> = self.rows.iter().map(|row| (row["event_index"].as_u64(), row)).collect();
        let (mut fields, mut tools, mut messages) = (&Value::Null, &Value::Null, Vec::new());
        let (mut dialect, mut entries) = (Dialect::default(), Vec::new());
        for (at, row) in self.rows.iter().enumerate().filter(|(_, row)| row["capture_type"] == "llm_call") {
            let fault = |why: &str| ReadError::Row(self.path.clone(), at + 1, why.to_owned());
            let request = &row["payload"]["request"];
            let keep = request["keep"].as_u64().ok_or_else(|| fault("Rhea did not write this call"))?;
            messages.truncate(keep as usize);
            entries.truncate(keep as usize);
            for index in request["rows"].as_array().into_iter().flatten() {
                let found = by_index.get(&index.as_u64()).and_then(|row| Some((message_of(row)?, row["error"] != "")));
                let (message, failed) = found.ok_or_else(|| fault("this call refers to a row that is missing"))?;
                entries.push(Arc::new(Entry::new(0, Message::from_chat_json(&message, failed), 0)));
                messages.push(message);
            }
            if let Some(changed) = request.get("dialect") {
                dialect = serde_json::from_value(changed.clone()).map_err(|_| fault("its protocol is unknown"))?;
            }
            fields = request.get("fields").unwrap_or(fields);
            tools = request.get("tools").unwrap_or(tools);
            let reply =
                self.rows.get(at + 1).filter(|_| row["error"] == "").and_then(|next| Some((next, message_of(next)?)));
            visit(StoredCall { row, fields, messages: &messages, entries: &entries, dialect, tools, reply })?;
        }
        Ok(())
    }
}

impl StoredCall<'_> {
    /// The call's row, with the payload spelt out as ResearchHarness writes it.
    pub fn as_llm_call(&self) -> Value {
        let mut row = self.row.clone();
        let response = match &self.reply {
            Some((reply_row, message)) => json!({
                "status": "ok",
                "finish_reason": reply_row["finish_reason"],
                "content": message["content"],
                "tool_calls": message.get("tool_calls").unwrap_or(&json!([])),
                "reasoning_content": message.get("reasoning_content").or(message.get("reasoning")),
                "raw_message": message,
                "usage": row["payload"]["usage"],
            }),
            None => json!({"status": "error", "error": row["error"]}),
        };
        row["payload"] = json!({
            "model_name": row["model_name"],
            "request_messages": self.messages,
            "tools_enabled": !self.tools.is_null(),
            "native_tools": self.tools.as_array().unwrap_or(&Vec::new()),
            "response": response,
            "purpose": row["payload"]["purpose"],
            "request_fields": self.fields,
        });
        if self.dialect != Dialect::default() {
            let tools = serde_json::value::to_raw_value(self.tools).ok().filter(|_| !self.tools.is_null());
            let prompt =
                Prompt { dialect: self.dialect, messages: self.entries, tools: tools.as_deref(), expects_json: false };
            let body = self.fields.as_object().and_then(|fields| serde_json::from_str(&prompt.body(fields)).ok());
            row["payload"]["protocol"] = json!(self.dialect.protocol);
            row["payload"]["request_body"] = body.unwrap_or_default();
        }
        row
    }

    /// The request and its reply as one training example. A failed or doubted call gives none.
    pub fn as_chat(&self) -> Option<Value> {
        let (_, reply) = self.reply.as_ref().filter(|(row, _)| row["payload"]["purpose"] != "check")?;
        let mut example = json!({"messages": self.messages.iter().chain([reply]).collect::<Vec<_>>()});
        if !self.tools.is_null() {
            example["tools"] = self.tools.clone();
        }
        Some(example)
    }
}
