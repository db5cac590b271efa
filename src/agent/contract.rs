//! What a client asks of a run beyond its task: tools of its own, and a form for the answer.

use crate::tools::{ClientTool, Schema};

/// How often an answer that breaks the contract is sent back.
pub const MAX_REPAIRS: u32 = 2;

#[derive(Default, serde::Deserialize, serde::Serialize)]
pub struct Contract {
    pub tools: Vec<ClientTool>,
    /// Of the client's other tools. Ours of the same names do not take their place.
    pub withheld: Vec<String>,
    /// The run has to end in a call to one of `tools`.
    pub must_call: bool,
    pub one_call_at_a_time: bool,
    pub format: Option<Schema>,
}

impl Contract {
    /// For the system prompt.
    pub fn instruction(&self) -> Option<String> {
        match &self.format {
            _ if self.must_call => Some(self.demand_for_a_call()),
            Some(schema) => {
                Some(format!("The final answer must be JSON, and nothing else, that fits this schema: {}", schema.json))
            }
            None => None,
        }
    }

    fn demand_for_a_call(&self) -> String {
        let names: Vec<&str> = self.tools.iter().map(|tool| tool.name.as_str()).collect();
        format!("End your work with a call to {}, not with text.", names.join(" or "))
    }

    /// The answer as the client gets it, or what the model must mend.
    pub async fn accept(&self, answer: &str) -> Result<String, String> {
        if self.must_call {
            return Err(self.demand_for_a_call());
        }
        let Some(schema) = &self.format else { return Ok(answer.to_owned()) };
        let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
        let json = fenced.unwrap_or(answer).trim();
        let objection = |why| format!("The answer is not JSON that fits the schema: {why}. Give the JSON alone.");
        schema.check(json).await.map(|()| json.to_owned()).map_err(objection)
    }
}
