//! Token counts.

use std::ops::AddAssign;

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Includes the tokens read from a cache and written to one.
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
    pub reasoning_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.prompt_tokens += other.prompt_tokens;
        self.completion_tokens += other.completion_tokens;
        self.cached_tokens += other.cached_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.reasoning_tokens += other.reasoning_tokens;
    }
}

impl Serialize for Usage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("prompt_tokens", &self.prompt_tokens)?;
        map.serialize_entry("completion_tokens", &self.completion_tokens)?;
        map.serialize_entry("total_tokens", &(self.prompt_tokens + self.completion_tokens))?;
        if self.cached_tokens + self.cache_write_tokens > 0 {
            let mut details = json!({"cached_tokens": self.cached_tokens});
            if self.cache_write_tokens > 0 {
                details["cache_write_tokens"] = self.cache_write_tokens.into();
            }
            map.serialize_entry("prompt_tokens_details", &details)?;
        }
        if self.reasoning_tokens > 0 {
            map.serialize_entry("completion_tokens_details", &json!({"reasoning_tokens": self.reasoning_tokens}))?;
        }
        map.end()
    }
}

impl Usage {
    /// Reads back what `serialize` wrote.
    pub fn from_json(json: &Value) -> Self {
        let count = |pointer| json.pointer(pointer).and_then(Value::as_u64).unwrap_or_default();
        Self {
            prompt_tokens: count("/prompt_tokens"),
            completion_tokens: count("/completion_tokens"),
            cached_tokens: count("/prompt_tokens_details/cached_tokens"),
            cache_write_tokens: count("/prompt_tokens_details/cache_write_tokens"),
            reasoning_tokens: count("/completion_tokens_details/reasoning_tokens"),
        }
    }
}
