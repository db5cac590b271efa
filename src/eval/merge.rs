//! `rhea eval merge`.

use std::path::{Path, PathBuf};

use super::{EvalError, Manifest, Shard, Store, record::Record};

/// All the shards of one evaluation as one. Traces stay where they are.
pub fn merge(shards: &[PathBuf], output: &Path) -> Result<Store, EvalError> {
    let mut parts = shards.iter().map(|folder| Store::read(folder)).collect::<Result<Vec<_>, _>>()?;
    parts.sort_by_key(|part| part.manifest.shard.number);
    let first = &parts.first().ok_or_else(|| EvalError("there is nothing to merge".to_owned()))?.manifest;
    for part in &parts {
        let mut changes = first.differences(&part.manifest);
        changes.extend(
            (first.rollouts != part.manifest.rollouts || first.shard.count != part.manifest.shard.count)
                .then(|| "it has other rollouts or shards".to_owned()),
        );
        if !changes.is_empty() {
            return Err(EvalError::at(&part.folder, format!("it is of another evaluation: {}", changes.join("; "))));
        }
    }
    let numbers: Vec<u64> = parts.iter().map(|part| part.manifest.shard.number).collect();
    if !numbers.iter().copied().eq(1..=first.shard.count) {
        return Err(EvalError(format!(
            "each of the {} shards is needed once, and these are {numbers:?}",
            first.shard.count
        )));
    }
    let mut manifest =
        Manifest { shard: Shard { number: 1, count: 1 }, results: "results.json".into(), ..first.clone() };
    manifest.tasks = parts.iter().flat_map(|part| part.manifest.tasks.clone()).collect();
    manifest.seconds = parts.iter().map(|part| part.manifest.seconds).sum();
    let mut merged = Store::begin(output, manifest)?;
    for part in &parts {
        for mark in part.marks() {
            let record = part.record(mark).map_err(|why| EvalError::at(&part.folder, why))?;
            merged.add(&Record {
                trace: record.trace.as_ref().map(|trace| part.folder.join(trace).display().to_string()),
                ..record
            })?;
        }
    }
    Ok(merged)
}
