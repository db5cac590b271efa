//! A stand-in for a web site or an outside service.

use std::{
    io::Write,
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

use super::backend::read_request;

#[derive(Clone)]
pub struct Visit {
    /// The request line and headers.
    pub head: String,
    pub body: Vec<u8>,
    pub at: Instant,
}

impl Visit {
    pub fn target(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }
}

type Answer = dyn Fn(&Visit) -> Vec<u8> + Send + Sync;

#[derive(Clone)]
pub struct Site {
    pub url: String,
    visits: Arc<Mutex<Vec<Visit>>>,
    answer: Arc<Mutex<Arc<Answer>>>,
}

/// `headers` are whole lines.
pub fn response(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n").as_bytes(), body.as_ref()].concat()
}

pub fn typed(media_type: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    response(200, &format!("content-type: {media_type}\r\n"), body)
}

pub fn data(status: u16, body: serde_json::Value) -> Vec<u8> {
    response(status, "content-type: application/json\r\n", body.to_string())
}

impl Site {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let missing: Arc<Answer> = Arc::new(|_| response(404, "", ""));
        let site = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            visits: Arc::default(),
            answer: Arc::new(missing.into()),
        };
        let serving = site.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let site = serving.clone();
                thread::spawn(move || {
                    let (head, body) = read_request(&stream)?;
                    let (visit, answer) =
                        (Visit { head, body, at: Instant::now() }, site.answer.lock().unwrap().clone());
                    site.visits.lock().unwrap().push(visit.clone());
                    stream.write_all(&answer(&visit)).ok()
                });
            }
        });
        site
    }

    /// Forgets earlier visits.
    pub fn answers(&self, answer: impl Fn(&Visit) -> Vec<u8> + Send + Sync + 'static) {
        *self.answer.lock().unwrap() = Arc::new(answer);
        self.visits.lock().unwrap().clear();
    }

    /// Answers each visit by the first route that its target starts with.
    pub fn serves(&self, routes: &[(&str, Vec<u8>)]) {
        let routes: Vec<_> = routes.iter().map(|(start, response)| (start.to_string(), response.clone())).collect();
        self.answers(move |visit| {
            routes
                .iter()
                .find(|(start, _)| visit.target().starts_with(start))
                .map_or(response(404, "", ""), |it| it.1.clone())
        });
    }

    pub fn visits(&self, start: &str) -> Vec<Visit> {
        self.visits.lock().unwrap().iter().filter(|visit| visit.target().starts_with(start)).cloned().collect()
    }
}
