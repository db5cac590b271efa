//! A scripted model. It writes HTTP by hand, so that a step can break off or drip.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

type Decide = dyn Fn(&Value) -> Step + Send + Sync;

#[derive(Clone)]
pub enum Step {
    /// A streamed turn, and its finish reason.
    Turn(Value, &'static str),
    /// Pieces of a raw HTTP response, each sent after its pause. The connection then closes.
    Raw(Vec<(Duration, String)>),
    Decide(Arc<Decide>),
}

pub fn say(text: &str) -> Step {
    Step::Turn(json!({"content": text}), "stop")
}

pub fn call(name: &str, arguments: Value) -> Step {
    calls(&[(name, arguments)])
}

/// Arguments that are a string go out as they are.
pub fn calls(calls: &[(&str, Value)]) -> Step {
    let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        let id = format!("call_{}", fastrand::u64(..));
        json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    });
    Step::Turn(json!({"tool_calls": calls.collect::<Vec<_>>()}), "tool_calls")
}

pub fn bash(command: &str) -> Step {
    call("Bash", json!({"command": command}))
}

pub fn decide(decide: impl Fn(&Value) -> Step + Send + Sync + 'static) -> Step {
    Step::Decide(Arc::new(decide))
}

/// `headers` are whole lines.
pub fn http(status: u16, headers: &str, body: impl ToString) -> Step {
    Step::Raw(vec![(
        Duration::ZERO,
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{}", body.to_string()),
    )])
}

pub fn error(status: u16, message: &str) -> Step {
    http(status, "", json!({"error": {"message": message}}))
}

pub fn events(frames: &[Value]) -> Step {
    let frames = frames
        .iter()
        .map(|frame| format!("data: {}\n\n", frame.as_str().map_or_else(|| frame.to_string(), str::to_owned)));
    http(200, "content-type: text/event-stream\r\n", frames.collect::<String>())
}

pub fn chunk(delta: Value, finish: Option<&str>) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
}

impl Step {
    pub fn with(self, field: &str, value: &str) -> Self {
        let Self::Turn(mut delta, finish) = self else { panic!("not a turn") };
        delta[field] = value.into();
        Self::Turn(delta, finish)
    }

    pub fn finishing(self, finish: &'static str) -> Self {
        let Self::Turn(delta, _) = self else { panic!("not a turn") };
        Self::Turn(delta, finish)
    }

    /// The turn as a stream that reports this many prompt tokens.
    pub fn counting(self, usage: Value) -> Self {
        let Self::Turn(delta, finish) = self else { panic!("not a turn") };
        events(&[
            chunk(delta, None),
            chunk(json!({}), Some(finish)),
            json!({"choices": [], "usage": usage}),
            "[DONE]".into(),
        ])
    }
}

#[derive(Default)]
struct State {
    steps: Vec<Step>,
    heads: Vec<String>,
    requests: Vec<Value>,
}

#[derive(Clone)]
pub struct Backend {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Backend {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let backend = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), state: Arc::default() };
        let serving = backend.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let backend = serving.clone();
                thread::spawn(move || backend.answer(stream));
            }
        });
        backend
    }

    /// Forgets earlier requests. The last step repeats.
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        *self.state.lock().unwrap() = State { steps: steps.into_iter().collect(), ..State::default() };
    }

    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn count(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    pub fn heads(&self) -> Vec<String> {
        self.state.lock().unwrap().heads.clone()
    }

    fn answer(&self, mut stream: TcpStream) -> Option<()> {
        let (head, body) = read_request(&stream)?;
        let request: Value = serde_json::from_slice(&body).unwrap();
        if head.starts_with("POST /api/show ") {
            let capabilities = if request["model"] == "text-only" { ["tools"] } else { ["vision"] };
            return write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{}",
                json!({"capabilities": capabilities})
            )
            .ok();
        }
        let mut step = {
            let mut state = self.state.lock().unwrap();
            state.heads.push(head);
            state.requests.push(request.clone());
            state.steps.get(state.requests.len() - 1).or(state.steps.last())?.clone()
        };
        loop {
            step = match step {
                Step::Decide(decide) => decide(&request),
                Step::Turn(..) => {
                    step.counting(json!({"prompt_tokens": prompt_tokens(&request), "completion_tokens": 10}))
                }
                Step::Raw(pieces) => {
                    return pieces.into_iter().try_for_each(|(pause, piece)| {
                        thread::sleep(pause);
                        stream.write_all(piece.as_bytes()).ok()
                    });
                }
            }
        }
    }
}

/// Four bytes a token, and 1,000 tokens a picture.
pub fn prompt_tokens(value: &Value) -> usize {
    match value {
        Value::String(text) if text.starts_with("data:image/") => 1000,
        Value::Array(items) => items.iter().map(prompt_tokens).sum(),
        Value::Object(fields) => fields.values().map(|value| 2 + prompt_tokens(value)).sum(),
        other => other.to_string().len() / 4,
    }
}

/// The head, with `\n` between its lines, and the body.
pub fn read_request(stream: &TcpStream) -> Option<(String, Vec<u8>)> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut body =
        vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body).ok().filter(|()| !head.is_empty()).map(|()| (head.join("\n"), body))
}
