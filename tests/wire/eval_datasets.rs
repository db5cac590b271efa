//! The files that `rhea eval` reads. Every row here is made up.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::{
    data_type::{ByteArray, ByteArrayType},
    file::writer::SerializedFileWriter,
    schema::parser::parse_message_type,
};
use sha2::{Digest, Sha256};

use crate::support::*;

/// The results, and the agent's last request.
fn evaluate(it: Setup, name: &str, flags: &str) -> (Value, Value) {
    it.always(|_| say("007"));
    it.pipe(format!("eval {name} -o out {flags}").trim_end(), "").exits(0);
    (it.json("out/results.json"), it.backend.requests().into_iter().find(|it| it["model"] == "scripted").unwrap())
}

fn parquet(row: &[(&str, &str)]) -> Vec<u8> {
    let fields: String = row.iter().map(|(name, _)| format!("required binary {name} (STRING);")).collect();
    let schema = Arc::new(parse_message_type(&format!("message row {{{fields}}}")).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for (_, value) in row {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&[ByteArray::from(*value)], None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn files_as_people_save_them_give_the_same_task() {
    let files: [(&str, Vec<u8>, &str); 12] = [
        ("d.jsonl", "\u{FEFF}\r\n{\"Question\": \" Wer, Jürgen? \", \"answer\": \"007\"}\r\n\r\n{\"question\": \"Wer, Jürgen?\", \"answer\": \"007\"}".into(), ""),
        ("d.json", r#"[{"messages": [{"role": "user", "content": "Rules. User: Wer, Jürgen?"}], "answer": "007"}]"#.into(), ""),
        ("d.csv", "question,answer\n\"Wer, Jürgen?\",007\n".into(), ""),
        ("D.CSV", "\u{FEFF}sep=;\r\nQuestion;;\r\n;;\r\nQUESTION ; Answer;\r\nWer, Jürgen?;007;\r\n;;\r\n".into(), ""),
        ("d.tsv", utf16("\tquestion\tanswer\r\n0\tWer, Jürgen?\t007\r\n"), ""),
        ("d.csv", "question|answer\rWer, Jürgen?|007".into(), ""),
        ("d.csv", "Frage;Richtige Antwort\nWer, Jürgen?;007".into(), "--question-column frage --answer-column Richtige-Antwort"),
        ("d.csv", "question;answer\nWer, Jürgen?;007\n\u{FEFF}Question;Answer\n".into(), ""),
        ("d.json", "{\n  \"question\": \"Wer, Jürgen?\",\n  \"answer\": \"007\"\n}".into(), ""),
        ("d.jsonl", r#"{"prompt": [{"role": "user", "content": [{"text": "Wer, Jürgen?"}]}], "answer": "007"}"#.into(), ""),
        ("d.parquet", parquet(&[("question", "Wer, Jürgen?"), ("answer", "007")]), ""),
        ("d.json", "{\"prompt\": \"Wer, Jürgen?\", \"answer\": [\"007\"]}\n".into(), ""),
    ];
    for (name, bytes, flags) in files {
        let (results, request) = evaluate(setup().file(name, &bytes), name, flags);
        let judged: Vec<_> =
            results["records"].as_array().unwrap().iter().map(|it| (&it["judge"]["reference"], &it["class"])).collect();
        assert_eq!(
            (judged, question(&request)),
            (vec![(&json!("007"), &json!("correct"))], "Wer, Jürgen?".to_owned()),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn a_table_with_tabs_and_no_quoting_keeps_its_quotes() {
    let (_, request) = evaluate(setup().file("d.tsv", "question\tanswer\r\n\"Hamlet\" is by?\t007\r\n"), "d.tsv", "");
    assert_eq!(question(&request), "\"Hamlet\" is by?");
}

#[test]
fn a_bad_row_is_named_before_any_call() {
    let good = r#"{"question": "a", "answer": 1}"#;
    for (name, text, why) in [
        ("d.jsonl", format!("{good}\n\n{{\"question\": "), "line 3: this is not a JSON object"),
        ("d.json", format!("[\n{good},\n{{\"answer\": 2}}]"), "line 3: it has no question"),
        ("d.jsonl", format!("{good}\n{}", good.replace('1', "2")), "line 2: line 1 has the same id or question"),
        ("d.jsonl", r#"{"question": "a", "files": {"../x": ""}}"#.to_owned(), "relative path"),
        ("d.jsonl", r#"{"question": "a", "file_name": "gone.pdf"}"#.to_owned(), "gone.pdf cannot be read"),
        ("d.jsonl", r#"{"question": "a", "checks": [{"check": "sayz"}]}"#.to_owned(), "unknown variant `sayz`"),
        (
            "d.jsonl",
            r#"{"question": "a", "checks": [{"check": "called", "tool": "bash"}]}"#.to_owned(),
            "no tool named",
        ),
        ("d.csv", "question,answer\n\"a\nb\",1\n\nWhy, then?,2".to_owned(), "line 5: it has 3 cell(s)"),
        ("d.csv", "question,answer\na,\"1\nb,2\n".to_owned(), "line 2: a quote is not closed"),
        ("d.csv", "question,answer\n\"Hamlet\" is by?,1".to_owned(), "line 2: a quote is not closed"),
        ("d.tsv", "question\tanswer\n\"a\t1\nb\t5\"".to_owned(), "line 2: a quote joins several rows"),
        ("d.json", r#"{"question": {"0": "a", "1": "b"}}"#.to_owned(), "`question` is not text"),
        ("d.json", r#"{"question": ["a", "b"], "answer": [1, 2]}"#.to_owned(), "`question` is not text"),
        ("d.json", format!("{{\n\"data\": [\n{good}]}}"), "its columns are data"),
        ("d.csv", "q,a\n1,2".to_owned(), "--question-column"),
        ("d.parquet", "PAR1".to_owned(), "Parquet"),
        ("d.xlsx", String::new(), "must end in"),
    ] {
        let it = setup().file(name, text);
        has(it.pipe(&format!("eval {name}"), "").exits(2), why);
        assert!(it.backend.count() == 0 && !it.home.join("eval_results").exists());
    }
}

#[test]
fn the_public_sets_are_known_by_their_columns() {
    let seal = |text: &str, key: &[u8]| {
        BASE64_STANDARD.encode(text.bytes().zip(key.iter().cycle()).map(|(a, b)| a ^ b).collect::<Vec<_>>())
    };
    let (hashed, mut png) = (Sha256::digest("bird"), std::io::Cursor::new(Vec::new()));
    image::RgbImage::new(4, 4).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let picture = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png.into_inner()));
    let gaia = ["t1", "0-0-0-0-0"].map(
        |id| json!({"task_id": id, "Question": "Which?", "Level": 2, "Final answer": "007", "file_name": "a.txt"}),
    );
    let hle = [
        ("id", "h"),
        ("question", "Which?"),
        ("image", &*picture),
        ("answer", "007"),
        ("answer_type", "exactMatch"),
        ("rationale", "Spoiler"),
        ("category", "Math"),
    ];
    let sets: [(&str, &str, Vec<u8>, &str, &str); 6] = [
        ("GAIA", "d.jsonl", lines_of(gaia).into(), "level 2", "The attached file is a.txt"),
        ("HLE", "d.parquet", parquet(&hle), "Math", "data:image/png"),
        (
            "BrowseComp",
            "d.csv",
            format!(
                "problem,answer,problem_topic,canary\n{},{},Art,bird",
                seal("Which?", &hashed),
                seal("007", &hashed)
            )
            .into(),
            "Art",
            "Exact Answer",
        ),
        (
            "xbench",
            "d.csv",
            format!(
                "\u{FEFF}id,prompt,answer,reference_steps,canary\n1,{},{},Spoiler,bird",
                seal("Which?", b"bird"),
                seal("007", b"bird")
            )
            .into(),
            "",
            "最终答案",
        ),
        (
            "SimpleQA",
            "d.csv",
            "metadata,problem,answer\n\"{'topic': 'Music', 'urls': ['Spoiler']}\",Which?,007".into(),
            "Music",
            "",
        ),
        (
            "FRAMES",
            "d.tsv",
            "\tPrompt\tAnswer\treasoning_types\twiki_links\n0\tWhich?\t007\tNumerical | Tabular\t['Spoiler']".into(),
            "Numerical",
            "",
        ),
    ];
    for (set, name, bytes, category, shown) in sets {
        let (results, request) = evaluate(setup().file(name, bytes).file("a.txt", "x"), name, "--judge-model judge");
        let (metadata, request) = (&results["metadata"], request.to_string());
        assert_eq!((&metadata["known_as"], &metadata["judge_summary"]["correct"]), (&json!(set), &json!(1)));
        assert_eq!(metadata["summary"]["categories"][category][0], 1, "{set}");
        ["Which?", shown].iter().for_each(|part| has(&request, part));
        lacks(&request, "Spoiler");
    }
}
