//! Overleaf's side of the paper service, and a real MongoDB.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use super::*;

pub const CIPHER: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

impl Setup {
    /// `rhea paper SUBCOMMAND` in place of `rhea serve`.
    pub fn paper(mut self, subcommand: &str) -> Self {
        self.command = self.program(&format!("paper {subcommand} --port 0"));
        self.env("RESEARCHKIT_CONFIG_ENCRYPTION_KEY", CIPHER)
    }
}

pub struct Told(pub Vec<(String, Value)>);

impl Told {
    pub fn all(&self, name: &str) -> Vec<&Value> {
        self.0.iter().filter(|(own, _)| own == name).map(|(_, data)| data).collect()
    }

    pub fn text(&self) -> String {
        self.all("response").iter().map(|it| it["content"].as_str().unwrap()).collect()
    }

    pub fn closed(&self) -> Vec<&Value> {
        self.all("action").into_iter().filter(|it| it["status"] != "started").collect()
    }

    /// With each patch to `path` accepted, as the panel does it.
    pub fn accepted(&self, path: &str, text: &str) -> String {
        let mut units: Vec<u16> = text.encode_utf16().collect();
        for patch in self.all("patch").into_iter().filter(|patch| patch["file_path"] == path) {
            let [from, to] = ["selection_from", "selection_to"].map(|name| patch[name].as_u64().unwrap() as usize);
            assert_eq!(String::from_utf16(&units[from..to]).unwrap(), patch["original_text"]);
            units.splice(from..to, patch["replacement_text"].as_str().unwrap().encode_utf16());
        }
        String::from_utf16(&units).unwrap()
    }
}

/// The proxy sends every key.
pub fn chat_body(fields: Value) -> Value {
    let nulls = "conversation_id selected_text file_path selection_from selection_to cursor_line line_from line_to files config";
    let mut body = json!({"project_id": "p1", "message": "Do it."});
    nulls.split(' ').for_each(|name| body[name] = Value::Null);
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    body
}

pub fn replace(path: &str, old: &str, new: &str) -> Step {
    call("str_replace_editor", json!({"command": "str_replace", "path": path, "old_str": old, "new_str": new}))
}

impl Rhea {
    pub fn api(&self, path: &str, body: Value) -> Reply {
        self.send("POST", &format!("/api/{path}"), &[], body.to_string())
    }

    pub fn tell(&self, steps: impl IntoIterator<Item = Step>, fields: Value) -> Told {
        self.backend.script(steps);
        let reply = self.api("chat", chat_body(fields));
        let frames = reply.raw.split("\n\n").filter_map(|frame| {
            let (name, data) = frame.strip_prefix("event: ")?.split_once("\ndata:")?;
            Some((name.to_owned(), serde_json::from_str(data).unwrap_or_else(|_| data.trim().into())))
        });
        let told = Told(frames.collect());
        assert_eq!(told.0.last(), Some(&("done".to_owned(), "".into())), "{}", reply.raw);
        told
    }
}

pub struct Mongo {
    pub url: String,
    process: Child,
    _folder: TempDir,
}

impl Mongo {
    pub fn start() -> Self {
        let (folder, port) =
            (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let mut command = Command::new("mongod");
        command
            .args(["--bind_ip", "127.0.0.1", "--nounixsocket", "--port", &port.to_string(), "--dbpath"])
            .arg(folder.path());
        let mongo = Self {
            url: format!("mongodb://127.0.0.1:{port}/sharelatex"),
            process: command.stdout(Stdio::null()).spawn().unwrap(),
            _folder: folder,
        };
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        mongo
    }
}

impl Drop for Mongo {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
