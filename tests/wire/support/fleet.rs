//! Further processes beside the server under test: workers, and other fronts.

use std::io::{BufRead, BufReader};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// If this holds a `NATS_URL`, every server that a test starts is two fronts and three workers.
pub const NATS_FOR_ALL: &str = "RHEA_TEST_NATS_URL";

type Log = Arc<Mutex<String>>;

pub struct Node {
    pub process: Child,
    pub log: Log,
}

/// Returns once it is ready.
pub(super) fn launch(command: &mut Command) -> (Child, Log) {
    let mut process = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut lines, mut said) =
        (BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok), String::new());
    while !said.contains("listening") && !said.contains("slot") {
        let line = lines.next().unwrap_or_else(|| panic!("it did not start: {said}"));
        said.extend([&line, "\n"]);
    }
    let log = Arc::new(Mutex::new(said));
    let writer = log.clone();
    thread::spawn(move || lines.for_each(|line| writer.lock().unwrap().extend([&line, "\n"])));
    (process, log)
}

pub(super) fn port_in(log: &Log) -> u16 {
    let log = log.lock().unwrap();
    log.lines()
        .find(|line| line.contains("listening"))
        .unwrap()
        .rsplit(':')
        .next()
        .unwrap()
        .split('/')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

impl Node {
    pub fn start(mut command: Command) -> Self {
        let (process, log) = launch(&mut command);
        Self { process, log }
    }

    pub fn port(&self) -> u16 {
        port_in(&self.log)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Setup {
    /// Makes the command a front's, and starts the others. The tests' folders count as shared.
    pub(super) fn spread_over(&mut self, url: &str) -> Vec<Node> {
        let flags = self
            .command
            .get_args()
            .skip(1)
            .map(|it| it.to_str().unwrap().replace("--allow-workspace", "--shared-workspace"));
        let mut flags = flags.collect::<Vec<_>>().join(" ");
        if !flags.contains("--shared-workspace") && self.command.get_envs().all(|(name, _)| name != "SERVER_API_KEYS") {
            flags += " --shared-workspace-root /";
        }
        let namespace = self.home.file_name().unwrap().to_str().unwrap().replace('.', "");
        self.command.envs([("NATS_URL", url), ("NATS_NAMESPACE", &namespace), ("NATS_LEASE_SECONDS", "4")]);
        // A test that counts slots means all that there are.
        let workers = if flags.contains("--max-concurrent-runs") { 1 } else { 3 };
        let mut nodes: Vec<Node> =
            (0..workers).map(|_| Node::start(self.program(&format!("worker {flags}")))).collect();
        self.command = self.program(&format!("serve {flags}"));
        nodes.push(Node::start(self.program(&format!("serve {flags}"))));
        nodes
    }
}

impl Rhea {
    /// The first front's copies of the directories of the runs that have begun.
    pub(super) fn fetched_runs(&self) -> Vec<PathBuf> {
        let copy = |run: &Value| {
            let route = format!("/v1/runs/{}", run["id"].as_str().unwrap());
            self.send_to(self.port, "GET", &format!("{route}/files"), &[], "");
            let folders = fs::read_dir(self.home.join("api_runs"))
                .unwrap()
                .map(|folder| folder.unwrap().path().join(run["id"].as_str().unwrap()));
            folders.into_iter().find(|folder| folder.exists()).unwrap_or_default()
        };
        self.get("/v1/runs?limit=10000").json["data"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|run| !run["workspace"].is_null())
            .map(copy)
            .collect()
    }
}
