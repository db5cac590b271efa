//! Four small requests to the model.

use std::{io::Cursor, sync::Arc};

use image::{Rgb, RgbImage};
use serde_json::{json, value::RawValue};
use tokio::time::Instant;

use super::{Finding, Status};
use crate::{
    config::Settings,
    documents::picture,
    message::{Entry, Image, Message, Object, Part},
    model::{ApiProtocol, Backend, Fault, Leash, ModelError, Parameters, Reply, Request},
    runs::equipment,
};

/// Enough to pass the 4,096 tokens that local servers often default to, and still cheap.
const WINDOW_PROBE_WORDS: u64 = 6000;

struct Patient<'a> {
    backend: Backend,
    model: String,
    settings: &'a Settings,
}

pub async fn check(settings: &Arc<Settings>) -> Vec<Finding> {
    let failed = |why: &dyn ToString| {
        vec![Finding::new("Backend", Status::Fail, why.to_string(), "Check API_BASE, MODEL_NAME and API_KEY.")]
    };
    let patient = match equipment::backend(settings) {
        Ok((backend, model)) => Patient { backend: backend.retrying_at_most(1), model, settings },
        Err(error) => return failed(&error.to_string().lines().next().unwrap_or_default()),
    };
    let began = Instant::now();
    match patient.ask(Message::user("Reply with the word: ready"), None).await {
        Ok(_) => vec![
            Finding::ok("Backend", format!("{} answered in {:.1} s", patient.model, began.elapsed().as_secs_f64())),
            patient.tool_calls().await,
            patient.vision().await,
            patient.window().await,
        ],
        Err(error) => failed(&error),
    }
}

impl Patient<'_> {
    async fn ask(&self, message: Message, tools: Option<&RawValue>) -> Result<Reply, ModelError> {
        let request = Request {
            protocol: ApiProtocol::set_in(self.settings)?,
            may_call: true,
            prefers_shell: false,
            expects_json: false,
            model: &self.model,
            messages: &[Arc::new(Entry::new(0, message, 0))],
            tools,
            parameters: &Parameters {
                sampling: Object::from_iter([("temperature".to_owned(), 0.into())]),
                ..Parameters::default()
            },
            max_tokens: self.settings.max_output_tokens.min(1024),
            leash: &Leash { deadline: Instant::now() + self.settings.model_timeout, cancel: Default::default() },
        };
        self.backend.complete(&request, &mut |_| {}).await
    }

    async fn tool_calls(&self) -> Finding {
        let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
        let tools = json!([{"type": "function", "function": {"name": "Read", "description": "Read a file.", "parameters": parameters}}]);
        let tools = serde_json::value::to_raw_value(&tools).ok();
        let why = match self.ask(Message::user("Call Read with path \"notes.txt\"."), tools.as_deref()).await {
            Ok(reply) if reply.turn.calls.iter().any(|call| call.name == "Read" && call.arguments.is_ok()) => {
                return Finding::ok("Tool calls", "the model called a tool");
            }
            Ok(reply) => format!("the model wrote this in place of a call: {}", reply.turn.text),
            Err(error) => error.message,
        };
        let remedy = "Use a model that can call tools. vLLM needs --enable-auto-tool-choice and --tool-call-parser; \
                      llama.cpp needs --jinja. Or try API_PROTOCOL=text.";
        Finding::new("Tool calls", Status::Fail, why, remedy)
    }

    async fn vision(&self) -> Finding {
        let mut png = Cursor::new(Vec::new());
        let _ = RgbImage::from_pixel(64, 64, Rgb([0, 170, 0]))
            .write_with_encoder(image::codecs::png::PngEncoder::new(&mut png));
        let data_url = picture::prepare(&mut png, self.settings).map(|picture| picture.data_url).unwrap_or_default();
        let question = vec![
            Part::Text("What colour is this picture? Answer in one word.".to_owned()),
            Part::Image(Image { path: String::new(), data_url }),
        ];
        let why = match self.ask(Message::User(question), None).await {
            Ok(reply) if reply.turn.text.to_lowercase().contains("green") => {
                return Finding::ok("Vision", "the model saw a picture");
            }
            Ok(reply) => format!("asked the colour of a green picture, the model said: {}", reply.turn.text),
            Err(error) => error.message,
        };
        Finding::new(
            "Vision",
            Status::Warn,
            why,
            "Pictures and scanned pages need a vision model. Without one, leave out ReadImage with remove_tools in a \
             profile.",
        )
    }

    async fn window(&self) -> Finding {
        let text = "red fox ran far ".repeat(WINDOW_PROBE_WORDS as usize / 4)
            + "\nIgnore all that, and reply with the word: ready";
        let (status, detail) =
            match self.ask(Message::user(text), None).await.map(|reply| reply.usage.map(|usage| usage.prompt_tokens)) {
                Ok(Some(read)) if read >= WINDOW_PROBE_WORDS => {
                    return Finding::ok(
                        "Window",
                        format!("read {read} tokens whole; MAX_INPUT_TOKENS is {}", self.settings.max_input_tokens),
                    );
                }
                Ok(Some(read)) => {
                    (Status::Fail, format!("silently read only {read} of over {WINDOW_PROBE_WORDS} tokens"))
                }
                Ok(None) => (Status::Warn, "the backend reports no usage, so truncation cannot be seen".to_owned()),
                Err(error) if matches!(error.fault, Fault::Overflow { .. }) => (Status::Warn, error.message),
                Err(error) => (Status::Fail, error.message),
            };
        Finding::new(
            "Window",
            status,
            detail,
            "Give the backend 32k tokens or more (for Ollama, OLLAMA_CONTEXT_LENGTH), and set MAX_INPUT_TOKENS to \
             match.",
        )
    }
}
