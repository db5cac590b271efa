//! From a request to a job. Everything that can be wrong with a request is found here, before a run exists.

use std::io::Cursor;

use axum::http::StatusCode;
use data_url::DataUrl;
use serde_json::{Number, Value, value::RawValue};

use super::{
    ApiError, Server,
    wire::{ChatMessage, ChatRequest, ContentPart, PartKind, Role, TextOr},
    workspace_root,
};
use crate::{
    config::{SAMPLING_PARAMETERS, Settings},
    documents::picture::{self, PictureError},
    message::{Object, excerpt},
    model::{Parameters, RESERVED_FIELDS},
    runs::{ClientTurn, Input, Job, WorkspaceChoice},
};

pub const LABEL: &str = "RH";
const MAX_LABEL_BYTES: usize = 256;
const MAX_PATH_BYTES: usize = 4096;
const MAX_IMAGE_BYTES: usize = 25 << 20;
const MAX_IMAGES: usize = 500;
const MAX_OBJECT_BYTES: usize = 1 << 20;
const MAX_STOPS: usize = 64;

/// `RH` is the default model, and `RH--NAME` any other.
pub fn backend_model<'a>(label: &'a str, default: &'a str) -> Result<&'a str, ApiError> {
    let is_a_name = |name: &&str| {
        !name.is_empty() && name.trim() == *name && label.len() <= MAX_LABEL_BYTES && !name.contains(char::is_control)
    };
    match label {
        LABEL | "researchharness" => Ok(default),
        _ => label.strip_prefix("RH--").filter(is_a_name).ok_or_else(|| {
            ApiError::invalid(
                "model",
                format!("use `RH` for the default model or `RH--NAME` for another, not `{}`", excerpt(label, 80)),
            )
        }),
    }
}

impl ChatRequest {
    pub fn image_count(&self) -> usize {
        let parts = self.messages.iter().flat_map(|messages| &messages.0).flat_map(|message| match &message.content {
            Some(TextOr::List(parts)) => parts.as_slice(),
            _ => &[],
        });
        parts.filter(|part| matches!(part.kind, PartKind::ImageUrl)).count()
    }

    /// Blocks if the request has images or a `workspace-root`.
    pub fn into_job(mut self, server: &Server) -> Result<Job, ApiError> {
        self.refuse_the_unsupported()?;
        let has_images = self.image_count() > 0;
        let settings = &server.runs.equipment.settings;
        let label = self.model.take().filter(|label| !label.is_empty()).unwrap_or_else(|| LABEL.to_owned());
        let model = backend_model(&label, &server.default_model)?.to_owned();
        let profile = server.runs.equipment.profiles.for_model(&model).clone();
        profile.check_cost_cap(&model).map_err(|why| ApiError::invalid("model", why))?;
        let mut job = Job {
            model,
            profile,
            label,
            parameters: self.parameters()?,
            response_format: object("response_format", self.response_format.as_deref())?
                .map(Value::Object)
                .filter(|format| format["type"] != "text"),
            max_answer_tokens: self.max_completion_tokens.or(self.max_tokens),
            stop: self.stop.into_iter().flat_map(TextOr::into_vec).filter(|stop| !stop.is_empty()).collect(),
            workspace: workspace_root::choose(self.workspace_root, server)?,
            instructions: Vec::new(),
            turns: Vec::new(),
        };
        if let (true, WorkspaceChoice::Given { path, .. }) = (has_images, &job.workspace) {
            workspace_root::check_room_for_uploads(path)?;
        }
        for (index, message) in self.messages.into_iter().flat_map(|messages| messages.0).enumerate() {
            add_message(&mut job, message, &format!("messages[{index}]"), settings)?;
        }
        if !job.turns.iter().any(|turn| matches!(turn, ClientTurn::User(_))) {
            return Err(ApiError::invalid("messages", "there must be a user message that is not empty"));
        }
        Ok(job)
    }

    fn refuse_the_unsupported(&self) -> Result<(), ApiError> {
        let tools_are_off = self.tool_choice.as_ref().is_some_and(|choice| choice.get() == "\"none\"");
        let offers = |tools: &Option<Vec<_>>| tools.as_ref().is_some_and(|tools| !tools.is_empty()) && !tools_are_off;
        let own_tools = "the agent has its own tools and cannot call a client's";
        let faults = [
            (self.n.is_some_and(|n| n != 1), "n", "only 1 is supported; send several requests"),
            (offers(&self.tools), "tools", own_tools),
            (offers(&self.functions), "functions", own_tools),
            (self.logprobs == Some(true), "logprobs", "an agent's answer has none"),
            (self.max_tokens == Some(0), "max_tokens", "must be at least 1"),
            (self.max_completion_tokens == Some(0), "max_completion_tokens", "must be at least 1"),
            (
                matches!(&self.stop, Some(TextOr::List(stops)) if stops.len() > MAX_STOPS),
                "stop",
                "the limit is 64 strings",
            ),
            (self.image_count() > MAX_IMAGES, "messages", "the limit is 500 images"),
            (
                self.workspace_root.as_ref().is_some_and(|path| path.len() > MAX_PATH_BYTES),
                "workspace-root",
                "the path is too long",
            ),
            (
                self.reasoning_effort.as_ref().is_some_and(|effort| effort.len() > 32),
                "reasoning_effort",
                "this is not a level",
            ),
        ];
        faults
            .into_iter()
            .find(|(found, ..)| *found)
            .map_or(Ok(()), |(_, field, why)| Err(ApiError::invalid(field, why)))
    }

    fn parameters(&mut self) -> Result<Parameters, ApiError> {
        let omitted = self.omitted_parameters.take().map_or_else(Vec::new, TextOr::into_vec);
        if omitted.iter().any(|name| !SAMPLING_PARAMETERS.contains(&name.as_str())) {
            return Err(ApiError::invalid(
                "omit-generate-params",
                format!("it may name only {}", SAMPLING_PARAMETERS.join(", ")),
            ));
        }
        let mut sampling = Object::new();
        for (name, given, range) in [
            ("temperature", &self.temperature, 0.0..=2.0),
            ("top_p", &self.top_p, 0.0..=1.0),
            ("presence_penalty", &self.presence_penalty, -2.0..=2.0),
            ("frequency_penalty", &self.frequency_penalty, -2.0..=2.0),
        ] {
            if given.as_ref().and_then(Number::as_f64).is_some_and(|number| !range.contains(&number)) {
                return Err(ApiError::invalid(name, format!("must be from {} to {}", range.start(), range.end())));
            }
            sampling.extend(given.clone().map(|number| (name.to_owned(), number.into())));
        }
        sampling.extend(self.seed.map(|seed| ("seed".to_owned(), seed.into())));
        sampling.extend(self.reasoning_effort.take().map(|effort| ("reasoning_effort".to_owned(), effort.into())));

        let extra = object("llm-extra-body", self.extra_body.as_deref())?.unwrap_or_default();
        match RESERVED_FIELDS.into_iter().find(|name| extra.contains_key(*name)) {
            Some(name) => Err(ApiError::invalid("llm-extra-body", format!("it may not set `{name}`"))),
            None => Ok(Parameters { sampling, extra, omitted }),
        }
    }
}

fn object(field: &str, json: Option<&RawValue>) -> Result<Option<Object>, ApiError> {
    let parse = |json: &RawValue| match json.get() {
        text if text.len() > MAX_OBJECT_BYTES => Err(ApiError::invalid(field, "the limit is 1 MiB")),
        text => serde_json::from_str(text)
            .map_err(|_| ApiError::invalid(field, "must be an object, nested at most 127 deep")),
    };
    json.map(parse).transpose()
}

fn add_message(job: &mut Job, message: ChatMessage, field: &str, settings: &Settings) -> Result<(), ApiError> {
    if message.tool_calls.is_some_and(|calls| !calls.is_empty()) {
        return Err(ApiError::invalid(&format!("{field}.tool_calls"), "the history may hold only text and images"));
    }
    let mut inputs = match message.content.or(message.refusal.map(TextOr::Text)) {
        None if message.role == Role::Assistant => Vec::new(),
        None => return Err(ApiError::invalid(&format!("{field}.content"), "it is missing")),
        Some(TextOr::Text(text)) => vec![Input::Text(text)],
        Some(TextOr::List(parts)) => {
            let read = |(index, part)| input(part, message.role, &format!("{field}.content[{index}]"), settings);
            parts.into_iter().enumerate().map(read).collect::<Result<_, _>>()?
        }
    };
    // Several backends refuse an empty message.
    inputs.retain(|input| !matches!(input, Input::Text(text) if text.trim().is_empty()));
    let text = |inputs: Vec<Input>| {
        let texts =
            inputs.into_iter().filter_map(|input| if let Input::Text(text) = input { Some(text) } else { None });
        texts.collect::<Vec<_>>().join("\n")
    };
    match message.role {
        _ if inputs.is_empty() => {}
        Role::System | Role::Developer => job.instructions.push(text(inputs)),
        Role::User => job.turns.push(ClientTurn::User(inputs)),
        Role::Assistant => job.turns.push(ClientTurn::Assistant(text(inputs))),
    }
    Ok(())
}

fn input(part: ContentPart, role: Role, field: &str, settings: &Settings) -> Result<Input, ApiError> {
    let missing = |name| ApiError::invalid(&format!("{field}.{name}"), "it is missing");
    match part.kind {
        PartKind::Text | PartKind::Refusal => part.text.map(Input::Text).ok_or_else(|| missing("text")),
        PartKind::ImageUrl if role != Role::User => {
            Err(ApiError::invalid(field, "only a user message may hold an image"))
        }
        PartKind::ImageUrl => upload(
            &part.image_url.ok_or_else(|| missing("image_url"))?.url,
            &format!("{field}.image_url.url"),
            settings,
        ),
    }
}

fn upload(url: &str, field: &str, settings: &Settings) -> Result<Input, ApiError> {
    let invalid = |why: &str| ApiError::invalid(field, why);
    let url = DataUrl::process(url)
        .map_err(|_| invalid("send the image as data:image/...;base64,...; links and paths are not fetched"))?;
    let (bytes, _) = url.decode_to_vec().map_err(|_| invalid("the base64 is not valid"))?;
    if bytes.len() > MAX_IMAGE_BYTES {
        return Err(invalid("the limit is 25 MiB an image").with_status(StatusCode::PAYLOAD_TOO_LARGE));
    }
    match picture::prepare(Cursor::new(&bytes), settings) {
        Ok(picture) => Ok(Input::Upload { bytes, picture }),
        Err(error @ PictureError::TooManyPixels(..)) => {
            Err(invalid(&error.to_string()).with_status(StatusCode::PAYLOAD_TOO_LARGE))
        }
        Err(error) => Err(invalid(&error.to_string())),
    }
}
