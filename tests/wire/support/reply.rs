//! What the server answered.

use reqwest::header::HeaderMap;
use serde_json::Value;

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub raw: String,
    pub bytes: Vec<u8>,
    /// Null for a stream.
    pub json: Value,
}

impl Reply {
    #[track_caller]
    pub fn text(&self) -> &str {
        assert_eq!(self.status, 200, "{}", self.raw);
        self.json["choices"][0]["message"]["content"].as_str().unwrap()
    }

    #[track_caller]
    pub fn id(&self) -> &str {
        assert_eq!(self.status, 200, "{}", self.raw);
        self.json["id"].as_str().unwrap()
    }

    #[track_caller]
    pub fn output_text(&self) -> &str {
        assert_eq!(self.json["status"], "completed", "{}", self.raw);
        self.json["output"].as_array().unwrap().last().unwrap()["content"][0]["text"].as_str().unwrap()
    }

    /// The finish reason and the termination.
    pub fn ending(&self) -> (&str, &str) {
        (
            self.json["choices"][0]["finish_reason"].as_str().unwrap_or(""),
            self.json["rhea"]["termination"].as_str().unwrap(),
        )
    }

    /// The message of an error that has this status and OpenAI's shape.
    #[track_caller]
    pub fn error(&self, status: u16) -> &str {
        assert_eq!(self.status, status, "{}", self.raw);
        assert!(self.json["error"]["type"].is_string() && self.json.get("choices").is_none());
        self.json["error"]["message"].as_str().unwrap()
    }

    pub fn frames(&self) -> Vec<Value> {
        let data = self.raw.lines().filter_map(|line| line.strip_prefix("data: "));
        data.map(|data| serde_json::from_str(data).unwrap_or_else(|_| data.into())).collect()
    }

    pub fn streamed(&self, field: &str) -> String {
        self.frames().iter().filter_map(|frame| frame["choices"][0]["delta"][field].as_str()).collect()
    }
}
