use crate::support::*;

const BASE: &str = r#"
tools = ["Read", "Write", "Glob", "Grep"]
remove_tools = ["Grep"]
prompt = { role = "You are terse.", extra = { text = "Mind the shell.", with = ["Bash"] } }
settings = { TEMPERATURE = 0.2, top_p = 0.5, llm_max_output_tokens = "2k" }
sampling.top_k = 5
rule.old = { on = "round", say = "Old rule." }
tool.Read = { description = "Open it.", argument_aliases = { where = "path" } }
"#;

const CHILD: &str = r#"
version = 1
extends = "base/base.toml"
add_tools = ["Grep"]
remove_rules = ["old"]
prompt = { answering = "", closing = "Be right." }
settings.temperature = 0.3
body.chat_template_kwargs = { enable_thinking = false }
tool.Read = { name = "open", aliases = ["cat"], arguments = { path = "Which" } }
tool.Write = { defaults = { overwrite = true }, hidden = true }
tool.Glob.shown_if = "list"
"#;

fn first_request(rhea: &Rhea, fields: Value) -> Value {
    rhea.ask([say("x")], fields).text();
    rhea.backend.requests().remove(0)
}

#[test]
fn layers_shape_the_prompt_the_tools_and_the_sampling() {
    let rhea = setup().file("base/base.toml", BASE).profile(CHILD).env("TOP_P", "0.9").start();
    let sent = first_request(&rhea, json!({"presence_penalty": 0.1}));
    let system = &texts(&sent, "system")[0];
    assert!(
        system.starts_with("You are terse.\nAnswer a simple") && system.contains("Be right.\n\nToday: 2"),
        "{system}"
    );
    ["shell", "Nobody", "Old rule"].iter().for_each(|gone| lacks(&sent.to_string(), gone));
    let fields = ["temperature", "top_p", "presence_penalty", "top_k", "max_tokens"].map(|name| &sent[name]);
    assert_eq!(json!(fields), json!([0.3, 0.9, 0.1, 5, 2048]));
    assert_eq!(
        (tool_names(&sent), &sent["chat_template_kwargs"]["enable_thinking"]),
        (vec!["Grep", "open"], &json!(false))
    );
    let open = &sent["tools"][1]["function"];
    assert_eq!(open["description"], "Open it.");
    assert_eq!(open["parameters"]["properties"], json!({"path": {"type": "string", "description": "Which"}}));
    let asked = first_request(&rhea, json!({"messages": [{"role": "user", "content": "List them."}]}));
    assert_eq!(tool_names(&asked), ["Glob", "Grep", "open"]);

    rhea.put("a", "old");
    let write = call("Write", json!({"path": "a", "content": "new"}));
    let results = rhea.results([
        write,
        call("cat", json!({"where": "a"})),
        call("open", json!({"file_path": "a"})),
        bash("true"),
    ]);
    assert_eq!(results[1], "new\n[Took `cat` as open. Took `where` as `path`.]");
    assert!(results[2].starts_with("new") && results[3].contains("no tool `Bash`. Use one of: Grep, open."));

    write_flat_and_compare(&rhea);
    assert_eq!(rhea.get("/v1/health").json["profile"], "profile.toml");
}

/// What `show` prints is a profile that means the same.
fn write_flat_and_compare(rhea: &Rhea) {
    let shown = rhea.printed("profile show profile.toml");
    write(&rhea.home.join("flat.toml"), &shown);
    assert_eq!(rhea.printed("profile show flat.toml").parse::<toml::Table>(), shown.parse());
}

#[test]
fn a_model_gets_the_first_profile_that_is_for_it() {
    let profile_of = |rhea: &Rhea, model: &str| {
        let id = rhea.ask([say("x")], json!({"model": format!("RH--{model}")})).json["rhea"]["run_id"].clone();
        let record = rhea.home.join("api_runs").join(id.as_str().unwrap()).join("agent_trace/api_trace.jsonl");
        json_lines(&std::fs::read_to_string(record).unwrap())[0]["payload"]["profile"].as_str().unwrap().to_owned()
    };
    let rhea = setup().profile("models = '^mine'").start();
    for (profile, models) in [
        ("profile.toml", "Mine-1b"),
        (
            "small",
            "granite-4.0-350m HuggingFaceTB/SmolLM3-3B qwen3:0.6b llama3.2:1b-instruct-q4_K_M SmolLM2-1.7B-Instruct",
        ),
        (
            "default",
            "gpt-5.4 Qwen3-30B-A3B llama-2-13b qwen3:32b gemma-3-12b glm-4.1-9b qwen2.5-7b-1m mixtral-8x22b granite-3.3-8b",
        ),
        ("literesearcher", "simplex/LiteResearcher-4B Tongyi-DeepResearch-30B-A3B"),
    ] {
        models.split(' ').for_each(|model| assert_eq!(profile_of(&rhea, model), profile, "{model}"));
    }
    assert_eq!(profile_of(&setup().flags("--profile default").start(), "granite-4.0-350m"), "default");
    assert_eq!(profile_of(&setup().flags("--profile small").start(), "gpt-5.4"), "small");
    has(&setup().flags("--profile qa --profile small").refusal().1, "small: it would never be used");
}

#[test]
fn the_operators_tool_flags_hold_under_every_profile() {
    let only = setup().profile("add_tools = ['Bash']").flags("--tool Glob").start();
    assert_eq!(tool_names(&first_request(&only, json!({}))), ["Glob"]);
    let offline =
        setup().profile("tools = ['WebFetch', 'Read']").flags("--sandbox-network off --extra-tool Glob").start();
    assert_eq!(tool_names(&first_request(&offline, json!({}))), ["Glob", "Read"]);
}

#[test]
fn a_flaw_is_an_error_with_its_line() {
    let rhea = start();
    for (toml, cause) in [
        ("toolz = []", "unknown field `toolz`"),
        ("tools = ['Raed']", "no tool named \"Raed\""),
        ("[tool.Raed]", "no tool named"),
        ("tool.Read.defaults.pth = 'a'", "no argument `pth`"),
        ("tool.Read.defaults.max_chars = 'big'", "`max_chars` is of the type integer"),
        ("tool.Read.name = 'a b'", "letters, digits"),
        ("prompt.a = { text = 'x', with = ['Raed'] }", "no tool named"),
        ("prompt.a = { txt = 'x' }", "a table of `text` and `with`"),
        ("prompt.a = '{dat}'", "{dat} is not one of {date}"),
        ("rule.a = { on = 'later', say = 'x' }", "unknown variant `later`"),
        ("rule.a = { on = 'call' }", "needs `say`"),
        ("rule.a = { on = 'call', say = 'x', matches = '(' }", "unclosed group"),
        ("rule.a = { on = 'call', say = 'x', called = ['Raed'] }", "no tool named"),
        (r#"rule.a = { on = 'call', say = 'x', matches = "\brm" }"#, "single quotes"),
        ("prompt.extends = 'small'", "above the first [table]"),
        ("remove_rules = ['a']", "no rule `a`"),
        ("settings.api_base = 'http://127.0.0.1:9'", "unknown setting `api_base`"),
        ("settings.temperature = 9", "from 0 to 2"),
        ("sampling.max_tokens = 9", "under [settings]"),
        ("body.messages = []", "Rhea's own"),
        ("prices = { input = -1, output = 1 }", "0 or more"),
        ("extends = 'p.toml'", "in a circle"),
        ("extends = 'tiny'", "no profile `tiny`"),
        ("delegate = 'gone.toml'", "cannot read gone.toml"),
        ("version = 2", "reads version 1"),
        ("description = 'open", "string"),
    ] {
        write(&rhea.home.join("p.toml"), utf16(&format!("# A profile\r\n\r\n{toml}\r\n")));
        let output = rhea.cli("profile check p.toml");
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && said.contains("p.toml, line 3: ") && said.contains(cause), "{said}");
    }
    has(&setup().profile("tool.Read.name = 'Glob'").refusal().1, "both be named Glob");
    for name in rhea.printed("profile list").lines().map(|line| line.split(' ').next().unwrap()) {
        has(&rhea.printed(&format!("profile check {name}")), "is good");
    }
}

#[test]
fn prices_give_a_cost_and_a_run_can_be_capped_by_it_or_by_tokens() {
    let prices = "prices = { input = 2, cached_input = 0.2, output = 10 }";
    let usage =
        json!({"prompt_tokens": 1500, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 1000}});
    let steps = || [bash("echo 1"), bash("echo 2"), say("best")].map(|step| step.counting(usage.clone()));
    for (setting, most, termination) in
        [("MAX_RUN_COST", "0.004", "cost_limit"), ("MAX_RUN_TOKENS", "3000", "token_limit")]
    {
        let rhea = setup().profile(prices).env(setting, most).start();
        let reply = rhea.ask(steps(), json!({}));
        assert_eq!(
            (reply.text(), reply.ending().1, &reply.json["rhea"]["cost"]),
            ("best", termination, &json!(0.0066))
        );
        has(&rhea.printed("trace show last"), "4500 tokens in (3000 cached), 300 out, cost 0.0066");
    }
    assert!(start().ask(steps(), json!({})).json["rhea"].get("cost").is_none());
    has(&setup().env("MAX_RUN_COST", "1").refusal().1, "needs [prices]");
    let rhea = setup().profile(&format!("models = 'scripted'\n{prices}")).env("MAX_RUN_COST", "1").start();
    has(rhea.post(json!({"model": "RH--unpriced"})).error(400), "needs [prices]");
}

#[test]
fn literesearcher_models_get_their_own_tools_as_text() {
    let rhea = setup().env("SERPER_KEY", "k").env("MODEL_NAME", "LiteResearcher-4B").start();
    rhea.site.serves(&[("/serper", data(200, json!({"organic": [{"title": "Hit", "link": "https://example.org/"}]})))]);
    let search = r#"Hm.</think><tool_call>{"name": "search", "arguments": {"query": ["one", "two"]}}</tool_call>"#;
    assert_eq!(rhea.ask([say(search), say("Hm.\n</think>\n<answer>x</answer>")], json!({})).text(), "x");
    let sent = rhea.backend.requests().pop().unwrap();
    assert_eq!(
        (&sent["top_k"], &sent["stop"][1], rhea.site.visits("/serper").len()),
        (&json!(20), &json!("<tool_response>"), 2)
    );
    let system = &texts(&sent, "system")[0];
    assert!(system.contains("\"name\":\"visit\"") && system.lines().last().unwrap().starts_with("Current date: "));
    has(&texts(&sent, "user")[1], "\n=======\nA Google search for 'two'");
}
