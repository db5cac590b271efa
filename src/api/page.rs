//! Lists, a page at a time.

use axum::response::Response;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, json_response};

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct Page {
    /// From 1 to 10,000; 20 by default.
    limit: Option<usize>,
    /// The last id of the page before.
    pub after: Option<String>,
    pub order: Option<Order>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Asc,
    Desc,
}

impl Page {
    pub fn unknown_cursor() -> ApiError {
        ApiError::invalid("after", "it is not in this list")
    }

    /// `all` come oldest first, and leave newest first unless the page says otherwise.
    pub fn select<T>(
        &self,
        mut all: Vec<T>,
        id_of: impl Fn(&T) -> &str,
    ) -> Result<std::iter::Skip<std::vec::IntoIter<T>>, ApiError> {
        if self.order != Some(Order::Asc) {
            all.reverse();
        }
        let cursor = self
            .after
            .as_ref()
            .map(|after| all.iter().position(|item| id_of(item) == after).ok_or_else(Self::unknown_cursor));
        Ok(all.into_iter().skip(cursor.transpose()?.map_or(0, |at| at + 1)))
    }

    /// A list with a hole in it would pass for whole.
    pub fn reply_unless_broken(
        &self,
        items: impl Iterator<Item = std::io::Result<Value>>,
    ) -> Result<Response, ApiError> {
        let mut fault = None;
        let reply = self.reply(items.map_while(|item| item.map_err(|error| fault = Some(error)).ok()).fuse());
        fault.map_or(reply, |error| Err(error.into()))
    }

    pub fn reply(&self, mut items: impl Iterator<Item = Value>) -> Result<Response, ApiError> {
        let limit = Some(self.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
        let data: Vec<Value> =
            items.by_ref().take(limit.ok_or_else(|| ApiError::invalid("limit", "must be from 1 to 10000"))?).collect();
        let [first_id, last_id] =
            [data.first(), data.last()].map(|item| item.and_then(|item| item["id"].as_str()).unwrap_or_default());
        let has_more = items.next().is_some();
        Ok(json_response(
            &json!({"object": "list", "first_id": first_id, "last_id": last_id, "has_more": has_more, "data": data}),
        ))
    }
}
