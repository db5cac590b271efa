//! From a file to tasks. Every bad row is found here, before any model is called.

mod rows;
mod sets;
mod table;

use std::{collections::HashMap, path::Path, sync::Arc};

use clap::Args;
use serde_json::{Value, value::to_raw_value};
pub use sets::ANSWER_DUMPS;

use self::{
    rows::{Row, column_key},
    sets::Set,
};
use super::{
    EvalError, Rule, Task,
    task::{Content, Relative, text_of},
};
use crate::runs::digest;

const MAX_FAULTS_SHOWN: usize = 10;
const QUESTIONS: [&str; 3] = ["question", "problem", "prompt"];
const GAIAS_PLACEHOLDER: &str = "0-0-0-0-0";

// Which column holds what, where the usual names do not tell.
#[derive(Args, Clone, Default)]
pub struct Columns {
    /// The column with the question
    #[arg(long, value_name = "NAME")]
    question_column: Option<String>,
    /// The column with the reference answer
    #[arg(long, value_name = "NAME")]
    answer_column: Option<String>,
    /// The column with each task's id
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// The column by which results are broken down
    #[arg(long, value_name = "NAME")]
    category_column: Option<String>,
}

pub struct Dataset {
    /// The public set that it is, and that set's rule.
    pub known_as: Option<(&'static str, Rule)>,
    pub tasks: Vec<Arc<Task>>,
    /// Rows that repeated an earlier one.
    pub repeats: usize,
}

impl Dataset {
    pub fn load(path: &Path, columns: &Columns) -> Result<Self, EvalError> {
        let folder = path.parent().unwrap_or(path);
        let given = columns.question_column.as_deref().map(column_key);
        let questions = given.as_deref().map_or(QUESTIONS.to_vec(), |name| vec![name]);
        let (mut dataset, mut faults) = (Self { known_as: None, tasks: Vec::new(), repeats: 0 }, Vec::new());
        let mut places = HashMap::<String, (String, usize)>::new();
        let mut add = |row: Row| {
            let set = Set::of(&row).filter(|_| given.is_none() && columns.answer_column.is_none());
            dataset.known_as = dataset.known_as.or(set.map(|set| (set.name, set.rule)));
            let task = task_of(&row, set, columns, folder).map_err(|why| format!("{}: {why}", row.place))?;
            match places.get(&task.id) {
                _ if task.id == GAIAS_PLACEHOLDER => {}
                Some((_, at)) if dataset.tasks[*at].digest == task.digest => dataset.repeats += 1,
                Some((place, _)) => {
                    return Err(format!("{}: {place} has the same id or question, and differs otherwise", row.place));
                }
                None => {
                    places.insert(task.id.clone(), (row.place, dataset.tasks.len()));
                    dataset.tasks.push(Arc::new(task));
                }
            }
            Ok(())
        };
        rows::read(path, &questions, &mut |row| faults.extend(row.and_then(&mut add).err()))?;
        if !faults.is_empty() {
            let count = faults.len();
            faults.truncate(MAX_FAULTS_SHOWN);
            return Err(EvalError::at(path, format!("{count} bad row(s)\n  {}", faults.join("\n  "))));
        }
        if dataset.tasks.is_empty() { Err(EvalError::at(path, "it has no questions")) } else { Ok(dataset) }
    }
}

fn task_of(row: &Row, set: Option<&Set>, columns: &Columns, folder: &Path) -> Result<Task, String> {
    let column = |given: &Option<String>, usual: &[&str]| match given.as_deref().map(column_key) {
        Some(name) if row.has(&name) => Ok(name),
        Some(name) => Err(format!("there is no column `{name}`; the row has {}", row.columns())),
        None => Ok(usual.iter().find(|name| row.has(name)).map_or_default(|name| (*name).to_owned())),
    };
    // A table's unnamed index column must not stand for a missing one.
    let text = |name: String| if name.is_empty() { String::new() } else { row.text(&name) };
    let as_json = |text: &str| to_raw_value(text).map_err(|why| why.to_string());
    let (question, answer) = match set {
        // GAIA's test split has `?` for its private answers.
        Some(set) => (
            set.text(row, set.question)?,
            as_json(Some(set.text(row, set.answer)?).filter(|it| it != "?").as_deref().unwrap_or_default())?,
        ),
        None => {
            let answer =
                Some(column(&columns.answer_column, &["answer", "final_answer"])?).filter(|name| !name.is_empty());
            (
                question_in(row, &column(&columns.question_column, &QUESTIONS)?)?,
                answer.and_then(|name| row.raw(&name)).map_or_else(|| as_json(""), |json| Ok(json.to_owned()))?,
            )
        }
    };
    if question.trim().is_empty() {
        return Err(format!(
            "it has no question; its columns are {}, and --question-column names another",
            row.columns()
        ));
    }
    let mut files: std::collections::BTreeMap<Relative, Content> = row.parse("files")?;
    let attachment = Some(row.text("file_name")).filter(|name| !name.is_empty());
    for name in attachment.iter() {
        files.insert(name.clone().try_into()?, Content::Copied { from: name.into() });
    }
    let mut contents = Vec::new();
    for (name, content) in &mut files {
        if let Content::Copied { from } = content {
            *from = folder.join(Relative::try_from(from.display().to_string())?.0);
        }
        let bytes = content.bytes().map_err(|why| format!("its file {} cannot be read: {why}", name.0.display()))?;
        contents.push(digest(&[name.0.as_os_str().as_encoded_bytes(), &bytes]));
    }
    if let Some(name) =
        files.keys().find(|name| name.0.ancestors().skip(1).any(|above| files.contains_key(&Relative(above.into()))))
    {
        return Err(format!("its file {} lies in a folder that is a file too", name.0.display()));
    }
    let image = Some(row.text("image")).filter(|it| !it.is_empty()).map(|it| picture(&it, folder)).transpose()?;
    let asked =
        digest(&[question.trim().as_bytes(), contents.concat().as_bytes(), image.as_deref().unwrap_or_default()]);
    let id = Some(text(column(&columns.id_column, &["question_id", "id", "task_id"])?)).filter(|id| !id.is_empty());
    let id = id.unwrap_or_else(|| asked[..16].to_owned());
    let category = match set.filter(|_| columns.category_column.is_none()) {
        Some(set) => set.category_of(row),
        None => text(column(&columns.category_column, &["category"])?),
    };
    let group = Some(row.text("group")).filter(|group| !group.is_empty()).unwrap_or_else(|| id.clone());
    let json = |column| row.raw(column).map_or_default(|json| json.get());
    Ok(Task {
        digest: digest(&[&id, &asked, &text_of(&answer), json("checks"), json("modified_days_ago")].map(str::as_bytes)),
        question: question.trim().to_owned(),
        modified_days_ago: row.parse("modified_days_ago")?,
        checks: row.parse("checks")?,
        solution: Some(row.text("solution")).filter(|command| !command.is_empty() && row.has("checks")),
        id,
        answer,
        category,
        group,
        attachment,
        image,
        files,
    })
}

/// All of them, if no category is named.
pub fn of_categories<T>(
    mut tasks: Vec<T>,
    names: &[String],
    category: impl Fn(&T) -> &str,
) -> Result<Vec<T>, EvalError> {
    let is_in = |task: &T, name: &String| category(task).eq_ignore_ascii_case(name);
    if let Some(name) = names.iter().find(|name| !tasks.iter().any(|task| is_in(task, name))) {
        return Err(EvalError(format!("no task has the category {name}")));
    }
    tasks.retain(|task| names.is_empty() || names.iter().any(|name| is_in(task, name)));
    Ok(tasks)
}

/// From the column, which may hold a conversation, or else from `messages`.
fn question_in(row: &Row, column: &str) -> Result<String, String> {
    let cell = row.raw(column).filter(|_| !column.is_empty());
    match cell.filter(|it| it.get().starts_with(['[', '{'])).and_then(|it| serde_json::from_str(it.get()).ok()) {
        Some(Value::Array(items)) if items.iter().any(|it| it["role"] == "user") => Ok(first_user_message(&items)),
        Some(Value::Array(items)) if matches!(items[..], [Value::String(_)]) => Ok(row.text(column)),
        Some(other) if other != serde_json::json!([]) => Err(format!(
            "`{column}` is not text; give one object for each task, as pandas does with orient=\"records\""
        )),
        _ => cell.map(text_of).filter(|it| !it.is_empty()).map(Ok).unwrap_or_else(|| {
            // LiteResearcher's sets have their instructions before the question.
            let text = first_user_message(&row.parse::<Vec<Value>>("messages")?);
            Ok(text.split_once("User:").map_or(&*text, |(_, question)| question).to_owned())
        }),
    }
}

fn first_user_message(messages: &[Value]) -> String {
    match messages.iter().find(|it| it["role"] == "user").map(|it| &it["content"]) {
        Some(Value::String(text)) => text.clone(),
        // With a picture left out, it would be another question.
        Some(Value::Array(parts)) => {
            parts.iter().map(|part| part["text"].as_str()).collect::<Option<Vec<_>>>().unwrap_or_default().join("\n")
        }
        _ => String::new(),
    }
}

/// From a data URL, bare base64, or a file beside the dataset.
fn picture(cell: &str, folder: &Path) -> Result<Vec<u8>, String> {
    let encoded = cell.strip_prefix("data:").and_then(|url| url.split_once(',')).map_or(cell, |(_, data)| data);
    let beside = || std::fs::read(folder.join(Relative::try_from(cell.to_owned()).ok()?.0)).ok();
    let bytes = data_url::forgiving_base64::decode_to_vec(encoded.as_bytes()).ok().or_else(beside);
    bytes
        .filter(|bytes| image::guess_format(bytes).is_ok())
        .ok_or_else(|| "`image` is neither a picture in base64 nor the name of one".to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_cells_survive_any_separator(answer in "[0a,;|\t\" é]{0,3}[0é]\n?[1]", separator in "[,;\t|]") {
            let file = tempfile::Builder::new().suffix(".csv").tempfile()?;
            let mut table = csv::WriterBuilder::new().delimiter(separator.as_bytes()[0]).from_path(&file)?;
            [["Question", "Answer"], ["Why, then?", &answer]].iter().try_for_each(|row| table.write_record(row))?;
            table.flush()?;
            let dataset = Dataset::load(file.path(), &Columns::default())?;
            prop_assert_eq!(text_of(&dataset.tasks[0].answer), answer.trim());
        }

        #[test]
        fn any_table_gives_tasks_or_names_a_line(body in "[a,\"\n é]{1,24}") {
            let file = tempfile::Builder::new().suffix(".csv").tempfile()?;
            std::fs::write(&file, format!("question,answer\nq,a\n{body}"))?;
            prop_assert!(Dataset::load(file.path(), &Columns::default()).err().is_none_or(|error| error.0.contains("line ")));
        }
    }
}
