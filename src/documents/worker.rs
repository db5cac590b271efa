//! Both sides of the worker: the document goes in on standard input, and the result comes out as JSON.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    process::Stdio,
    sync::LazyLock,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore, time::timeout};

use super::{DocumentError, Page, PageRange, PdfText, damaged, html, office, pdf};
use crate::{config::own_program, message::to_json};

/// The first argument that makes this binary a worker.
pub const ARGUMENT: &str = "__document";
pub const MEMORY_BYTES: u64 = 2 << 30;
const MAX_INPUT_BYTES: u64 = 200 << 20;
const MAX_OUTPUT_BYTES: usize = 128 << 20;
/// Parsers recurse as deep as a document nests.
const STACK_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
enum Job {
    PdfText { pages: PageRange, max_chars: usize, max_figures: usize },
    PdfPage { number: u32, edge: u32 },
    Office,
    Html { url: String, charset: Option<String> },
}

pub enum Source {
    File(File),
    Bytes(Bytes),
}

/// Binary data inside the JSON.
#[derive(Serialize, Deserialize)]
pub struct Blob(String);

impl Blob {
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self(BASE64_STANDARD.encode(bytes))
    }

    pub fn bytes(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.0).unwrap_or_default()
    }
}

pub struct Worker {
    pub time_limit: Duration,
}

impl Worker {
    pub async fn pdf_text(
        &self,
        source: Source,
        pages: PageRange,
        max_chars: usize,
        max_figures: usize,
    ) -> Result<PdfText, DocumentError> {
        self.run(&Job::PdfText { pages, max_chars, max_figures }, source).await
    }

    /// A PNG whose longer side has `edge` pixels.
    pub async fn pdf_page(&self, source: Source, number: u32, edge: u32) -> Result<Vec<u8>, DocumentError> {
        self.run::<Blob>(&Job::PdfPage { number, edge }, source).await.map(|png| png.bytes())
    }

    pub async fn office(&self, source: Source) -> Result<String, DocumentError> {
        self.run(&Job::Office, source).await
    }

    pub async fn html(&self, bytes: Bytes, url: &str, charset: Option<String>) -> Result<Page, DocumentError> {
        self.run(&Job::Html { url: url.to_owned(), charset }, Source::Bytes(bytes)).await
    }

    async fn run<T: DeserializeOwned>(&self, job: &Job, source: Source) -> Result<T, DocumentError> {
        static SLOTS: LazyLock<Semaphore> = LazyLock::new(|| {
            Semaphore::new(std::thread::available_parallelism().map_or(2, |cores| 2 * cores.get().min(8)))
        });
        let cannot_run = |error: io::Error| DocumentError::NoWorker(error.to_string());
        let (input, bytes) = match source {
            Source::File(file) if file.metadata().map_err(cannot_run)?.len() > MAX_INPUT_BYTES => {
                return Err(DocumentError::TooLarge("the limit is 200 MiB".to_owned()));
            }
            Source::File(mut file) => file.rewind().map(|()| (Stdio::from(file), Bytes::new())).map_err(cannot_run)?,
            Source::Bytes(bytes) => (Stdio::piped(), bytes),
        };
        let _slot = SLOTS.acquire().await;
        let mut command = Command::new(own_program().map_err(cannot_run)?);
        command.arg0("rhea").args([ARGUMENT, &self.time_limit.as_secs().to_string()]);
        // Unlike its arguments, a process's environment is hidden from other processes.
        command.env_clear().envs([("JOB", to_json(job).as_str()), ("RAYON_NUM_THREADS", "1")]);
        let mut child = command
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot_run)?;
        let pipe = child.stdin.take();
        let feed = async {
            if let Some(mut pipe) = pipe {
                let _ = pipe.write_all(&bytes).await;
            }
        };
        let too_slow =
            |_| DocumentError::TooLarge(format!("reading it took over {:.0} s", self.time_limit.as_secs_f64()));
        let ((), output) =
            timeout(self.time_limit, async { tokio::join!(feed, child.wait_with_output()) }).await.map_err(too_slow)?;
        let output = output.map_err(cannot_run)?;
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| match String::from_utf8_lossy(&output.stderr) {
            said if said.contains("memory") || said.contains("stack") => {
                Err(DocumentError::TooLarge("reading it needs over 2 GiB of memory".to_owned()))
            }
            said => Err(damaged(format!("its reader stopped with {}: {said}", output.status))),
        })
    }
}

/// The worker's whole life. The caller has confined the process.
pub fn serve() -> io::Result<()> {
    let job: Job = serde_json::from_str(&std::env::var("JOB").map_err(io::Error::other)?)?;
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes)?;
    let work = move || match job {
        Job::PdfText { pages, max_chars, max_figures } => to_json(&pdf::text(bytes, &pages, max_chars, max_figures)),
        Job::PdfPage { number, edge } => to_json(&pdf::render(bytes, number, edge)),
        Job::Office => to_json(&office::markdown(&bytes)),
        Job::Html { url, charset } => to_json(&html::extract(&bytes, &url, charset.as_deref())),
    };
    let result = match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?.join() {
        Ok(result) if result.len() <= MAX_OUTPUT_BYTES => result,
        Ok(_) => to_json(&Err::<(), _>(DocumentError::TooLarge("its content is over 128 MiB".to_owned()))),
        Err(_) => to_json(&Err::<(), _>(damaged("its reader gave up"))),
    };
    io::stdout().write_all(result.as_bytes()).and_then(|()| io::stdout().flush())
}
