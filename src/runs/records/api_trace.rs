//! `api_trace.jsonl`: what the server did around the agent.

use std::{
    fs::File,
    io::{self, Write},
};

use serde_json::{Value, json};

use super::{Heading, VERSION, append_json};
use crate::{
    agent::{Failure, Outcome},
    runs::Job,
};

pub struct ApiTrace {
    file: File,
    models: Value,
    trace_path: String,
}

impl ApiTrace {
    pub fn create(heading: &Heading, job: &Job, workspace_selection: Value) -> io::Result<Self> {
        let mut file = File::create_new(heading.folder.join("api_trace.jsonl"))?;
        let models = json!({"requested_model_label": job.label, "backend_model": heading.model_name, "profile": job.profile.name});
        file.write_all(&[row("workspace_selection", &workspace_selection), row("model_selection", &models)].concat())?;
        Ok(Self { file, models, trace_path: heading.trace_path().display().to_string() })
    }

    pub fn agent_result(&mut self, outcome: &Outcome) -> Result<(), Failure> {
        let payload = json!({
            "termination": outcome.termination(),
            "result_text": outcome.answer().unwrap_or_default(),
            "error": outcome.error(),
            "trace_path": self.trace_path,
        });
        self.append("agent_result", &payload)
    }

    pub fn wrapper(&mut self, event: &str, mut payload: Value) -> Result<(), Failure> {
        payload["enabled"] = true.into();
        for (name, value) in self.models.as_object().into_iter().flatten() {
            payload[name] = value.clone();
        }
        self.append(event, &payload)
    }

    fn append(&mut self, event: &str, payload: &Value) -> Result<(), Failure> {
        self.file.write_all(&row(event, payload)).map_err(Failure::unrecorded)
    }
}

fn row(event: &str, payload: &Value) -> Vec<u8> {
    #[derive(serde::Serialize)]
    struct Row<'a> {
        version: u64,
        timestamp: i64,
        event: &'a str,
        payload: &'a Value,
    }
    let mut line = Vec::with_capacity(512);
    append_json(&mut line, &Row { version: VERSION, timestamp: chrono::Utc::now().timestamp(), event, payload });
    line.push(b'\n');
    line
}
