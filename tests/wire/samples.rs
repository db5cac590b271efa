//! What earlier releases stored must still open, and what only others read must keep its fields. A folder of
//! `tests/samples/` is never changed: further samples, or a new version of a format, get a new one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{anthropic, runs_api::ids, support::*, tune};

/// Where the samples were written.
const THEIR_HOME: &str = "/srv/rhea";

fn sample(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(path)
}

fn with_samples() -> Setup {
    with_folder("1")
}

/// With a copy of the text files in this folder of samples.
fn with_folder(folder: &str) -> Setup {
    let (it, samples) = (setup(), sample(folder));
    for file in walkdir::WalkDir::new(&samples).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        if file.path().extension().is_some_and(|extension| extension == "bson") {
            continue;
        }
        let text = fs::read_to_string(file.path()).unwrap().replace(THEIR_HOME, it.home.to_str().unwrap());
        write(&it.home.join(file.path().strip_prefix(&samples).unwrap()), text);
    }
    it
}

/// A response with an idempotency key, its continuation and an upload.
fn assert_all_is_there(rhea: &Rhea) -> String {
    let runs = rhea.get("/v1/runs").json;
    let first = ids(&runs).pop().unwrap().to_owned();
    assert_eq!(rhea.get(&format!("{RESPONSES}/{first}")).output_text(), "Noted.");
    has(&rhea.get(&format!("{RESPONSES}/{first}/input_items")).raw, "Keep a note.");
    assert_eq!(rhea.get(&format!("/v1/runs/{first}/events")).frames().len(), 8);
    assert_eq!(rhea.get(&format!("/v1/runs/{first}/files/note.txt")).raw, "The sample is 7.");
    let again = rhea.send("POST", RESPONSES, &[("idempotency-key", "first")], r#"{"input":"Keep a note."}"#);
    assert_eq!(again.json["rhea"]["run_id"], first);
    let upload = ids(&rhea.get("/v1/files").json)[0].to_owned();
    assert_eq!(rhea.get(&format!("/v1/files/{upload}/content")).raw, "uploaded");

    rhea.respond([bash("cat note.txt"), say("x")], json!({"previous_response_id": first})).output_text();
    let sent = rhea.backend.requests().pop().unwrap();
    assert!(question(&sent) == "Keep a note." && texts(&sent, "tool")[1].contains("The sample is 7."));
    first
}

#[test]
fn runs_uploads_and_compacted_notes() {
    let it = with_samples();
    let mut input = it.json("compaction.json");
    let rhea = it.start();
    let first = assert_all_is_there(&rhea);
    assert_eq!(rhea.printed(&format!("trace export {first}")).lines().count(), 2);

    input.as_array_mut().unwrap().push(json!({"role": "user", "content": "Next."}));
    rhea.respond([say("x")], json!({"input": input})).output_text();
    has(&texts(&rhea.backend.requests()[0], "assistant")[0], "Noted.");
}

#[test]
fn a_terminals_trace() {
    let it = with_samples();
    it.run("run Next --resume traces", [say("x")]).exits(0);
    assert_eq!(texts(&it.backend.requests()[0], "user"), ["Keep", "Next"]);
}

#[test]
fn a_trimmed_trace_with_sealed_reasoning_and_a_picture() {
    let it = with_folder("2").route("/messages");
    let shown = it.pipe("trace show traces", "");
    shown.exits(0);
    ["image_000.png", "Step 0.", "2 turn(s) summarised", "Noted."].iter().for_each(|part| has(&shown.out, part));

    let assert_is_trimmed_and_whole = |request: &Value| {
        let messages = &request["messages"];
        has(messages[0]["content"][2]["source"]["data"].as_str().unwrap(), "iVBOR");
        has(&messages[1].to_string(), "the tides rise");
        let sealed = json!({"type": "thinking", "thinking": "Step 2.", "signature": "c2VhbGVkLTI="});
        assert_eq!(messages[3]["content"][0], sealed);
        lacks(&request.to_string(), "Tide 0.0");
    };
    let exported = json_lines(&it.pipe("trace export traces", "").out);
    assert_eq!(exported.iter().map(|row| &row["payload"]["protocol"]).collect::<Vec<_>>(), ["anthropic"; 5]);
    has(&exported[2]["payload"]["request_body"].to_string(), "Tide 0.0");
    assert_is_trimmed_and_whole(&exported[4]["payload"]["request_body"]);

    let steps = [
        anthropic::turn(&[anthropic::using("t9", "Read", "$OUTPUTS/steps_1.txt")], "tool_use"),
        anthropic::answer("x"),
    ];
    it.run("run Next --resume traces", steps).exits(0);
    let requests = it.backend.requests();
    assert_is_trimmed_and_whole(&requests[0]);
    assert_eq!(requests[0]["messages"][5]["content"][1], json!({"type": "redacted_thinking", "data": "opaque"}));
    has(&requests[1].to_string(), "Tide 0.0");
}

/// The first field of `old` that `new` lacks, or has with another type. A null stands for any type, and an item may
/// be matched by any other.
fn lost_field(old: &Value, new: &Value) -> Option<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().find_map(|(name, old)| {
            let below = new.get(name).map_or(Some(String::new()), |new| lost_field(old, new))?;
            Some(format!(".{name}{below}"))
        }),
        (Value::Array(old), Value::Array(new)) => old.iter().find_map(|old| {
            let losses: Option<Vec<_>> = new.iter().map(|new| lost_field(old, new)).collect();
            Some(format!("[]{}", losses?.pop().unwrap_or_default()))
        }),
        _ => (!old.is_null() && std::mem::discriminant(old) != std::mem::discriminant(new)).then(String::new),
    }
}

#[track_caller]
fn assert_keeps_its_fields(path: &str, new: &Value) {
    let old = serde_json::from_slice(&fs::read(sample(path)).unwrap()).unwrap();
    assert_eq!(lost_field(&old, new), None);
}

#[test]
fn an_evaluations_results_keep_their_fields() {
    let it = with_samples();
    let steps = [call("Write", json!({"path": "note.txt", "content": "7"})), say("secret0")];
    it.run("eval tasks.jsonl --limit 1 --profile hinted.toml --tool Write -o out", steps).exits(0);
    assert_keeps_its_fields("2/evaluation/results.json", &it.json("out/results.json"));
}

#[test]
fn a_tunings_result_keeps_its_fields() {
    let it = tune::with_tasks();
    it.always(|request| tune::model(request, "check your result"));
    it.pipe(tune::SWEEP, "").exits(0);
    assert_keeps_its_fields("2/tuning/result.json", &it.json("out/result.json"));
}

#[test]
fn an_evaluation_and_its_profile() {
    let it = with_samples();
    let ran = it.run("eval tasks.jsonl --limit 2 --profile hinted.toml --tool Write -o evaluation", []);
    has(ran.exits(0), "2 rollout(s) done before");
    has(&ran.out, "100.0%");
}

#[test]
fn a_tuning_that_was_killed() {
    let it = with_samples();
    it.always(|request| tune::model(request, "nothing helps"));
    it.pipe("tune sweep tasks.jsonl --profile tuned.toml -o tuning --repeats 1 --max-evaluations 224", "").exits(1);
    assert_eq!(it.json("tuning/result.json")["conclusion"]["spent"]["evaluations"], it.backend.count() + 3);
}

#[test]
fn a_papers_settings_memory_and_conversation() {
    let rhea = with_samples().paper("serve").start();
    let config = rhea.get("/api/config/p1").json;
    assert_eq!(json!([config["model"], config["has_api_key"]]), json!(["chosen", true]));
    has(&rhea.get("/api/memory/p1").raw, "Tides");
    has(&rhea.get("/api/conversation/p1").raw, "Noted.");
}

/// Each file is a collection, as `mongodump` would write it.
#[cfg(feature = "mongodb")]
#[test]
#[ignore = "needs mongod, which scripts/test installs"]
fn a_papers_documents_in_mongodb() {
    let mongo = Mongo::start();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let database = mongodb::Client::with_uri_str(&mongo.url).await.unwrap().database("sharelatex");
        for name in ["researchkitConfig", "researchkitMemory", "researchkitConversations"] {
            let bytes = fs::read(sample(&format!("2/mongodb/{name}.bson"))).unwrap();
            let document = mongodb::bson::Document::from_reader(&bytes[..]).unwrap();
            database.collection(name).insert_one(document).await.unwrap();
        }
    });
    let rhea = setup().paper("serve").env("MONGODB_URL", &mongo.url).start();
    let config = rhea.get("/api/config/p1").json;
    assert_eq!(json!([config["model"], config["has_api_key"]]), json!(["chosen", true]));
    has(&rhea.get("/api/memory/p1").raw, "Tides");
    let messages = &rhea.get("/api/conversation/p1").json["messages"];
    assert_eq!(messages[1]["patches"][0]["replacement_text"], "They are low.\n");

    rhea.tell([say("x")], json!({"files": {}, "config": {"base_url": rhea.backend.url}}));
    assert_eq!(texts(&rhea.backend.requests()[0], "tool"), ["Edited main.tex."]);
    assert_eq!(rhea.get("/api/conversation/p1/list").json["conversations"][0]["message_count"], 5);
}

#[test]
#[ignore = "needs nats-server"]
fn a_queue_with_its_runs_and_a_waiting_job() {
    let cluster = Cluster::with(1, "authorization { user: rhea, password: open-sesame-1 }").unwrap();
    let it = with_samples().env("NATS_URL", &cluster.url);
    it.pipe("worker --check", "").exits(0);
    with_jetstream(&cluster.url, async |jetstream| {
        for message in json_lines(&fs::read_to_string(it.home.join("nats.jsonl")).unwrap()) {
            let mut headers = async_nats::HeaderMap::new();
            for (name, value) in message["headers"].as_object().unwrap() {
                headers.insert(name.as_str(), value.as_str().unwrap());
            }
            let payload = message["text"]
                .as_str()
                .map_or_else(|| hex::decode(message["hex"].as_str().unwrap()).unwrap(), Vec::from);
            let subject = message["subject"].as_str().unwrap().to_owned();
            jetstream.publish_with_headers(subject, headers, payload.into()).await.unwrap().await.unwrap();
        }
    });
    it.backend.script([say("At last.")]);
    let (_worker, rhea) = (Node::start(it.program("worker")), it.start());
    eventually(|| rhea.get("/v1/runs").json["data"][0]["status"] == "completed");
    assert_eq!(rhea.backend.requests().iter().map(question).collect::<Vec<_>>(), ["Still waiting."]);
    assert_all_is_there(&rhea);
}

#[test]
fn what_a_newer_release_wrote_is_refused_by_name() {
    let newer = r#"{"version": 2, "shape": "another"}"#;
    let it = with_samples()
        .file("evaluation/eval.json", newer)
        .file("tuning/tune.json", newer)
        .file("traces/session_state_z.json", newer);
    for command in [
        "eval judge evaluation",
        "tune sweep tasks.jsonl --profile tuned.toml -o tuning",
        "run Next --resume traces/session_state_z.json",
    ] {
        has(it.pipe(command, "").exits(2), "a newer Rhea");
    }
}
