//! What must hold of our own parsers on any text, beyond their not panicking.

use std::sync::{Arc, LazyLock};

use clap::ValueEnum;
use serde_json::{Value, json, value::to_raw_value};

use crate::{
    agent::profile::Profile,
    config::Settings,
    json::to_json,
    message::{Entry, Message, Object},
    model::{ApiProtocol, Dialect, Prompt},
    paper::{self, Memory, Parsed, Project},
    tools::{self, Catalogue},
};

/// Separates the two texts of an input that has two.
const AND: &str = "\n====\n";

#[doc(hidden)]
pub fn fuzz(parser: &str, text: &str) {
    let (first, second) = text.split_once(AND).unwrap_or((text, ""));
    match parser {
        "streams" => ApiProtocol::value_variants().iter().for_each(|protocol| reply(*protocol, text)),
        "calls" => {
            let event = json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]}).to_string();
            ApiProtocol::value_variants().iter().for_each(|protocol| reply(*protocol, &event));
        }
        "patches" => patches(first, second),
        "profiles" => profile(text),
        "latex" => latex(first, second),
        _ => panic!("there is no parser `{parser}`"),
    }
}

/// Whatever is taken for a reply can be sent back, as JSON and with calls that a backend accepts.
fn reply(protocol: ApiProtocol, events: &str) {
    let parameters = json!({"properties": {"command": {"type": "string"}, "timeout": {"type": "integer"}}});
    let tools = to_raw_value(&json!([{"function": {"name": "Bash", "parameters": parameters}}])).ok();
    let (dialect, mut draft) = (Dialect { protocol, ..Dialect::default() }, Default::default());
    let mut messages = vec![Arc::new(Entry::new(1, Message::user("Go."), 0))];
    if events.lines().any(|event| protocol.format.read(event, &mut draft, &mut |_| {}).is_err()) {
        return;
    }
    let Ok(mut reply) = draft.finish(true) else { return };
    protocol
        .format
        .tidy(&mut reply, &Prompt { dialect, messages: &messages, tools: tools.as_deref(), expects_json: false });
    for (at, call) in reply.turn.calls.iter().enumerate() {
        assert!(tools::is_a_tool_name(&call.name) && reply.turn.calls[..at].iter().all(|other| other.id != call.id));
    }
    messages.push(Arc::new(Entry::new(2, Message::Assistant(reply.turn), 0)));
    let fields = Object::from_iter([("model".to_owned(), "m".into())]);
    let body = Prompt { dialect, messages: &messages, tools: tools.as_deref(), expects_json: false }.body(&fields);
    for json in [&body, &messages[1].json] {
        serde_json::from_str::<Value>(json).unwrap_or_else(|why| panic!("{why}: {json}"));
    }
}

/// An edit changes the count of lines as it says, and a paper's patches lead from one text to the other.
fn patches(before: &str, other: &str) {
    if let Ok(patch) = tools::Patch::parse(other)
        && let Ok(after) = patch.apply(before.as_bytes())
    {
        let lines = String::from_utf8(after).expect("text stays text").lines().count();
        assert!((lines + patch.removed()).abs_diff(before.lines().count() + patch.added().count()) <= 1);
    }
    let accept = |text: Option<String>, patch: &paper::Patch| patch.apply(text.as_deref()).expect("it applies");
    let patched = paper::patches("a.tex", Some(before), Some(other)).iter().fold(Some(before.to_owned()), accept);
    assert_eq!(patched.as_deref(), Some(other));
}

/// A profile that loads also loads from its flattened form, as a worker gets it.
fn profile(text: &str) {
    static SET_UP: LazyLock<(Arc<Settings>, Catalogue)> = LazyLock::new(|| {
        let settings = super::settings().expect("the settings are good");
        let catalogue = super::block_on(super::profile::catalogue(&settings, &[])).expect("no server is started");
        (settings, catalogue)
    });
    let load = |text: &str| Profile::from_text("fuzzed.toml".as_ref(), text, &SET_UP.0, &SET_UP.1);
    // `extends` would open that path.
    if !text.contains("/dev")
        && let Ok(profile) = load(text)
    {
        load(&profile.source).unwrap_or_else(|why| panic!("{why}:\n{}", profile.source));
    }
}

fn latex(main: &str, other: &str) {
    let texts = [("main.tex", main), ("other.tex", other), ("other.bib", other)];
    let project = Project { texts: texts.map(|(name, text)| (name.into(), text.into())).into(), ..Project::default() };
    let parsed = Parsed::new(&project, None);
    for note in parsed.notes(&project) {
        assert!(note.spot.line <= project.texts[&*note.spot.file].split(['\n', '\r']).count(), "{note}");
    }
    let memory = Memory::new("p", &project, &parsed);
    drop((memory.briefing(), to_json(&memory)));
}
