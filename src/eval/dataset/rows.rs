//! A file's rows as JSON values by column, whatever its format. A table's cells stay text.

use std::{collections::HashMap, path::Path};

use parquet::{
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
};
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use crate::{
    config::read_text,
    eval::{EvalError, task::text_of},
};

const MAX_BYTES: u64 = 2 << 30;

pub struct Row {
    /// Such as `line 4`.
    pub place: String,
    cells: HashMap<String, Box<RawValue>>,
}

/// `Final answer` and `final_answer` are one column.
pub fn column_key(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

impl Row {
    pub fn has(&self, column: &str) -> bool {
        self.cells.contains_key(column)
    }

    pub fn raw(&self, column: &str) -> Option<&RawValue> {
        self.cells.get(column).map(|cell| &**cell)
    }

    pub fn text(&self, column: &str) -> String {
        self.raw(column).map(text_of).unwrap_or_default()
    }

    pub fn columns(&self) -> String {
        let mut names: Vec<&str> = self.cells.keys().map(String::as_str).collect();
        names.sort_unstable();
        names.join(", ")
    }

    /// In a table, the cell holds the JSON as text.
    pub fn parse<T: DeserializeOwned + Default>(&self, column: &str) -> Result<T, String> {
        let Some(cell) = self.raw(column).filter(|cell| !["null", "\"\""].contains(&cell.get())) else {
            return Ok(T::default());
        };
        let json = if cell.get().starts_with('"') { text_of(cell) } else { cell.get().to_owned() };
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json))
            .map_err(|why| format!("in `{column}`, {why}"))
    }

    pub fn from_texts<'a>(place: String, cells: impl Iterator<Item = (&'a String, &'a str)>) -> Self {
        Self { place, cells: cells.filter_map(|(name, cell)| Some((name.clone(), to_raw_value(cell).ok()?))).collect() }
    }

    fn from_json(place: String, json: &str) -> Result<Self, String> {
        let cells: HashMap<String, _> =
            serde_json::from_str(json).map_err(|why| format!("{place}: this is not a JSON object ({why})"))?;
        Ok(Self { place, cells: cells.into_iter().map(|(name, cell)| (column_key(&name), cell)).collect() })
    }
}

pub type Visit<'a> = &'a mut dyn FnMut(Result<Row, String>);

/// A table's header is the first row that has one of the `questions` columns.
pub fn read(path: &Path, questions: &[&str], visit: Visit) -> Result<(), EvalError> {
    let file = path.metadata().map_err(|why| EvalError::at(path, why))?;
    if !file.is_file() || file.len() > MAX_BYTES {
        return Err(EvalError::at(path, "a dataset is a file of at most 2 GiB"));
    }
    let read = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "jsonl" | "ndjson" | "json" => json(&read_text(path)?, visit),
        "csv" | "tsv" | "txt" => super::table::read(&read_text(path)?, questions, visit),
        "parquet" => parquet(path, visit).map_err(|why| why.to_string()),
        _ => Err("its name must end in .jsonl, .json, .csv, .tsv or .parquet".to_owned()),
    };
    read.map_err(|why| EvalError::at(path, why))
}

fn json(text: &str, visit: Visit) -> Result<(), String> {
    // One object, laid out over several lines.
    if text.lines().find(|line| !line.trim().is_empty()).is_some_and(|line| line.trim() == "{") {
        let row = Row::from_json("line 1".to_owned(), text);
        visit(row.map_err(|why| why + "; give an array of rows, or one row on each line"));
        return Ok(());
    }
    if !text.trim_start().starts_with('[') {
        let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        lines.for_each(|(line, number)| visit(Row::from_json(format!("line {number}"), line)));
        return Ok(());
    }
    let (mut line, mut counted) = (1, 0);
    for item in serde_json::from_str::<Vec<&RawValue>>(text).map_err(|why| format!("this is not JSON: {why}"))? {
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        visit(Row::from_json(format!("line {line}"), item.get()));
    }
    Ok(())
}

fn parquet(path: &Path, visit: Visit) -> Result<(), parquet::errors::ParquetError> {
    for (row, number) in SerializedFileReader::new(std::fs::File::open(path)?)?.get_row_iter(None)?.zip(1..) {
        let cells = row?
            .into_columns()
            .into_iter()
            .filter_map(|(name, field)| Some((column_key(&name), to_raw_value(&value_of(&field)).ok()?)));
        visit(Ok(Row { place: format!("row {number}"), cells: cells.collect() }));
    }
    Ok(())
}

/// Binary cells, such as HLE's previews, are left out.
fn value_of(field: &Field) -> serde_json::Value {
    match field {
        Field::Null | Field::Bytes(_) => serde_json::Value::Null,
        Field::Str(text) => text.as_str().into(),
        Field::Float(number) => number.to_string().into(),
        Field::Double(number) => number.to_string().into(),
        Field::Group(row) => row.get_column_iter().map(|(name, field)| (name.clone(), value_of(field))).collect(),
        Field::ListInternal(list) => list.elements().iter().map(value_of).collect(),
        other => other.to_string().into(),
    }
}
