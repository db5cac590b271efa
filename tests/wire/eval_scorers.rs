//! Each scorer on hard cases.

use crate::support::*;

/// Each case is a reference as JSON, what the model under test or its judge says, and the class that is due.
#[track_caller]
fn assert_classes(scorer: &str, cases: &'static [(&str, &str, &str)]) -> Value {
    let rows = cases
        .iter()
        .enumerate()
        .map(|(n, (reference, ..))| format!("{{\"question\": \"{n}\", \"answer\": {reference}}}\n"));
    let (it, has_a_judge) =
        (setup().file("d.jsonl", rows.collect::<String>()), !["exact", "numeric", "gaia"].contains(&scorer));
    it.always(move |request| match serde_json::from_str::<Value>(&question(request)).unwrap() {
        Value::Number(_) if has_a_judge => say("Exact Answer: something\nConfidence: 90%"),
        Value::Number(n) => say(cases[n.as_u64().unwrap() as usize].1),
        asked => match cases[asked["question"].as_str().unwrap().parse::<usize>().unwrap()].1 {
            "cut" => say("Correct").finishing("length"),
            verdict => say(verdict),
        },
    });
    it.pipe(&format!("eval d.jsonl -o out --scorer {scorer} --judge-model judge"), "");
    let results = it.json("out/results.json");
    assert_eq!(results["records"].as_array().unwrap().len(), cases.len());
    results["records"]
        .as_array()
        .unwrap()
        .iter()
        .zip(cases)
        .for_each(|(record, case)| assert_eq!(record["class"], case.2, "{case:?}"));
    results["metadata"]["summary"]["extras"].clone()
}

#[test]
fn exact_and_numeric() {
    assert_classes(
        "exact",
        &[
            (r#""007""#, "7", "wrong"),
            ("1.10", "1.10", "correct"),
            ("1000", "1,000", "correct"),
            ("10", "1,0", "wrong"),
            (r#""New York""#, "It may be Boston.\n\n**Final answer:** new  york.", "correct"),
            (r#""Paris""#, "Final answer: Paris\nFinal answer: Lyon", "wrong"),
            (r#""Paris""#, "Not Paris", "wrong"),
            (r#""C++""#, "C", "wrong"),
            (r#""A*""#, "A", "wrong"),
            (r#""char*""#, "Final answer: char**", "wrong"),
            (r#""char**""#, "Final answer: char**", "correct"),
            (r#""Ann""#, "Final answer:\nAnn\nBob", "wrong"),
            (r#""Ann\nBob""#, "Final answer:\n```\nAnn\nBob\n```", "correct"),
            (r#""Ann\nBob""#, "Final answer:\n\nAnn\nBob\nConfidence: 9%", "correct"),
            (r#""Paris""#, "### Final Answer\nParis\n\nMore?", "correct"),
            (r#""Paris""#, "Answer:\nLyon?\n**Final answer: Paris**.", "correct"),
            (r#""Paris""#, "**Answer:**\n**Final answer:** 'Paris'", "correct"),
            (r#""Paris""#, r"*Final answer: $\boxed{\text{Paris}}$*", "correct"),
            (r#""Paris""#, "* Final answer: **Paris**", "correct"),
            (r#""Paris""#, "2*3=6. Final answer: *Paris*", "correct"),
            (r#""Paris""#, "***Final answer: Paris***", "correct"),
            (r#""Paris""#, "**The final answer:\nParis**。", "correct"),
            (r#""Paris""#, "Final answer:\n$$\\boxed{Paris}$$\nSource: a map", "correct"),
            (r#""\\text{(C)}""#, r"Final answer: \text{(C)}", "correct"),
            (r#""Paris""#, "所以**最终答案：Paris**", "correct"),
            (r#""Paris""#, "**Final Answer: **Paris", "correct"),
            (r#""Paris""#, "**Final answer:**\nParis\n**Confidence level:**\nhigh", "correct"),
            (r#""New York""#, "Final answer:\nNew York.\nThis is the largest city.", "correct"),
            (r#""O'Brien""#, "“O’Brien”.", "correct"),
            (r#""""#, "Anything", "unscored"),
        ],
    );
    assert_classes(
        "numeric",
        &[
            ("1200", "Final answer: $1,200.00", "correct"),
            (r#""007""#, "7 cats", "correct"),
            ("0.001", "1e-3", "correct"),
            ("5", "-5", "wrong"),
            ("5", "-$5", "wrong"),
            ("-5", "-$5", "correct"),
            ("5", "5 million", "wrong"),
            ("5", "5k", "wrong"),
            ("5", "5²", "wrong"),
            ("5", "5 m²", "correct"),
            ("5", "less than 5", "wrong"),
            ("2", "√2", "wrong"),
            ("2", r"$\sqrt{2}$", "wrong"),
            ("2", r"2\pi", "wrong"),
            ("2", "ln 2", "wrong"),
            ("5", r"5\,\text{million}", "wrong"),
            ("300", r"300\,\mathrm{K}", "correct"),
            ("5000", r"$\lambda = 5\,000\,\Omega$", "correct"),
            ("12", "12 log files", "correct"),
            ("-42", r"-\mathbf{42}", "correct"),
            ("42", r"-\,42", "wrong"),
            ("42", r"42\sqrt{x}", "wrong"),
            ("42", "负42", "wrong"),
            ("3.141592", r"3.141\,592", "correct"),
            ("42", "Final answer:\n42\nThis is 6 times 7.", "correct"),
            ("5", r"\le 5", "wrong"),
            ("12", r"\frac{1}{2}", "wrong"),
            ("5", "–5", "wrong"),
            ("-5", "–5", "correct"),
            ("1200", r"$\boxed{1{,}200}\ \text{kg}$", "correct"),
            ("30", r"\(30^\circ\)", "correct"),
            ("1500", "1.5 × 10^3", "correct"),
            ("0.0015", r"1.5 \times 10^{-3} m", "correct"),
            ("9007199254740992", "9007199254740993", "wrong"),
            ("602000000000000000000000", "6.02e23", "correct"),
            ("12345678901", "12345678902", "wrong"),
            ("0.3", "0.30000000000000004", "correct"),
            ("5", "5 or 6", "wrong"),
            ("3", "3/4", "wrong"),
            ("1", "1e3 m", "wrong"),
            ("3.14159", "3.14", "wrong"),
        ],
    );
}

#[test]
fn gaias_rule() {
    assert_classes(
        "gaia",
        &[
            (r#""1000""#, "FINAL ANSWER: $1,000", "correct"),
            (r#""17""#, "17.0%", "correct"),
            (r#""17""#, "17 m", "wrong"),
            ("42", "**Final answer: 42**", "correct"),
            ("42", "Final answer: **42**.", "correct"),
            ("42", "Final answer:\n```text\n42\n```", "correct"),
            (r#""0.1""#, "0.10001", "wrong"),
            (r#""1,000""#, "1000", "wrong"),
            (r#""a, b; 3""#, "A;B , 3.0", "correct"),
            (r#""a, b""#, "b, a", "wrong"),
            (r#""a, b""#, "a, b, c", "wrong"),
            (r#""St. Louis, Rome""#, "St Louis, Rome", "wrong"),
            (r#""St. Louis""#, "stlouis!", "correct"),
            (r#""The Hague""#, "Hague", "wrong"),
            (r#""café""#, "cafe", "wrong"),
            (r#""rock’n""#, "rockn", "wrong"),
        ],
    );
}

#[test]
fn a_verdict_is_read_strictly() {
    assert_classes(
        "judge",
        &[
            ("1", "**Correct.**", "correct"),
            ("1", "<think>Correct? No.</think>incorrect", "wrong"),
            ("1", "Correct\n\nThe response matches.", "correct"),
            ("1", "Correct\nIncorrect", "judge_failure"),
            ("1", "Correct:\nParis\nIt says Lyon.", "judge_failure"),
            ("1", "Not correct", "judge_failure"),
            ("1", "Correct or Incorrect", "judge_failure"),
            ("1", "cut", "judge_failure"),
        ],
    );
    assert_classes(
        "browsecomp",
        &[
            ("1", "reasoning: so\ncorrect: yes\nconfidence: 9", "correct"),
            ("1", "correct: no", "wrong"),
            ("1", "correct: yes\ncorrect: no", "judge_failure"),
        ],
    );
    assert_classes(
        "xbench",
        &[
            ("1", "理由。\n结论：正确", "correct"),
            ("1", "结论: 错误", "wrong"),
            ("1", "结论: 不正确", "judge_failure"),
            (r#""something""#, "unasked", "correct"),
        ],
    );
    let hle = assert_classes(
        "hle",
        &[
            ("1", "```json\n{\"correct\": \"yes\"}\n```", "correct"),
            ("1", r#"{"correct": "no"}"#, "wrong"),
            ("1", "yes", "judge_failure"),
        ],
    );
    assert_classes("hle", &[("1", r#"{"reasoning": "\sqrt{2}", "correct": true}"#, "correct")]);
    assert!((hle["calibration_error"].as_f64().unwrap() - 0.4).abs() < 1e-6);
    let simple = assert_classes(
        "simpleqa",
        &[
            ("1", "A", "correct"),
            ("1", "B, incorrect", "wrong"),
            ("1", "C: NOT_ATTEMPTED", "unanswered"),
            ("1", "Answer", "judge_failure"),
        ],
    );
    assert_eq!(simple, json!({"correct_given_attempted": 0.5, "f_score": 1.0 / 3.0}));
}
