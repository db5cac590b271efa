//! An agent with a typed tool of its own, whose steps are printed as they happen.
#![allow(clippy::print_stdout)]

use rhea::{Agent, Event};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Sample {
    /// Such as `A-17`
    label: String,
}

async fn weigh(Sample { label }: Sample) -> Result<f64, String> {
    if label == "A-17" { Ok(3.25) } else { Err(format!("there is no sample {label}")) }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rhea::init();
    tokio::runtime::Runtime::new()?.block_on(async {
        let builder = Agent::builder().workspace("./workspace").built_in_tools(["Bash"]);
        let agent = builder.tool("weigh", "Give a sample's mass in grams.", weigh).build().await?;

        let mut run = agent.start("What does sample A-17 weigh?");
        loop {
            tokio::select! {
                _ = tokio::signal::ctrl_c() => run.cancel(),
                event = run.next_event() => match event {
                    Some(Event::ToolResult { name, text, .. }) => println!("{name}: {text:?}"),
                    Some(_) => {}
                    None => break,
                },
            }
        }
        println!("{:?}", run.finish().await?.text);
        Ok(())
    })
}
