//! How far a long job is: a bar on a terminal, and now and then a line in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

const LINE_EVERY: Duration = Duration::from_secs(30);

pub struct Meter {
    bar: ProgressBar,
    last_line: Instant,
}

impl Meter {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:20.cyan/dim} {pos}/{len}, {eta} left  {wide_msg}")
            .expect("the template is fixed");
        Self { bar: ProgressBar::no_length().with_style(style), last_line: Instant::now() }
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| eprintln!("{line}"));
    }

    pub fn show(&mut self, done: u64, planned: u64, words: String) {
        let is_new = self.bar.length() != Some(planned) || done < self.bar.position();
        self.bar.set_length(planned);
        self.bar.set_position(done);
        // What was done before says nothing of the pace.
        if is_new {
            self.bar.reset_eta();
        }
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_EVERY {
            self.last_line = Instant::now();
            eprintln!("{done}/{planned}, {} left  {words}", HumanDuration(self.bar.eta()));
        }
        self.bar.set_message(words);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// `None` if Ctrl-C or SIGTERM came first.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> std::io::Result<Option<T>> {
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    Ok(tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => None,
        _ = terminate.recv() => None,
        done = work => Some(done),
    })
}
