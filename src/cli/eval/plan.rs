//! What an evaluation is to do, and where it keeps its results.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use serde_json::json;

use super::flags::EvalFlags;
use crate::{
    config::{EvalSettings, Table},
    eval::{Manifest, Planned, Scorer, Shard, Solver, Task, dataset, dataset::Dataset},
    runs::digest,
};

/// A name from outside as one folder's.
fn plain(name: &str) -> String {
    let base = name.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    base.trim_start_matches('.').replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "_")
}

pub fn of_categories(tasks: &[Arc<Task>], categories: &[String]) -> Result<Vec<Arc<Task>>> {
    Ok(dataset::of_categories(tasks.to_vec(), categories, |task| &task.category)?)
}

/// The same whatever their order.
pub fn fingerprint(tasks: &[Arc<Task>]) -> String {
    let mut digests: Vec<&[u8]> = tasks.iter().map(|task| task.digest.as_bytes()).collect();
    digests.sort_unstable();
    format!("{} ({})", tasks.len(), &digest(&digests)[..12])
}

impl EvalFlags {
    pub fn dataset(&self) -> &Path {
        self.file.as_deref().or(self.layout.dataset.as_deref()).unwrap_or("".as_ref())
    }

    /// Before they are sharded.
    pub fn chosen(&self, dataset: &Dataset) -> Result<Vec<Arc<Task>>> {
        let mut tasks = of_categories(&dataset.tasks, &self.category)?;
        tasks.truncate(self.limit.map_or(usize::MAX, |limit| limit as usize));
        Ok(tasks)
    }

    pub fn shard(&self) -> Result<Shard> {
        ensure!((1..=self.shards).contains(&self.shard), "--shard must be from 1 to {}", self.shards);
        Ok(Shard { number: self.shard, count: self.shards })
    }

    /// Without the shard's own folder.
    fn home(&self, model: &str) -> PathBuf {
        let suffix = match (&self.output, &self.layout.dataset) {
            (Some(output), None) => return output.clone(),
            (_, Some(_)) => "_sglang",
            (None, None) => "",
        };
        let root = self
            .output
            .as_deref()
            .unwrap_or("eval_results".as_ref())
            .join(self.layout.experiment_name.as_deref().unwrap_or_default());
        root.join(plain(model) + suffix).join(plain(&self.dataset().file_stem().unwrap_or_default().to_string_lossy()))
    }

    pub fn folder(&self, model: &str) -> PathBuf {
        let is_its_own = self.shards == 1 || (self.output.is_some() && self.layout.dataset.is_none());
        if is_its_own {
            self.home(model)
        } else {
            self.home(model).join(format!("split{}of{}", self.shard, self.shards))
        }
    }

    fn results(&self, time: &str) -> Result<PathBuf> {
        let (shard, shards) = (self.shard, self.shards);
        Ok(match (&self.layout.ckpt, &self.layout.dataset) {
            (Some(folder), _) => {
                let usual = || format!("batch_{shard:03}_of_{shards}_{time}.json").into();
                std::path::absolute(folder.join(self.layout.ckpt_file.clone().unwrap_or_else(usual)))?
            }
            (None, Some(_)) if shards > 1 => format!("../runs/experiment_{time}_split{shard}of{shards}.json").into(),
            (None, Some(_)) => format!("runs/experiment_{time}.json").into(),
            (None, None) => "results.json".into(),
        })
    }

    pub fn manifest(
        &self,
        dataset: &Dataset,
        chosen: &[Arc<Task>],
        solvers: &[Solver],
        scorer: &Scorer,
    ) -> Result<Manifest> {
        let (settings, shard, now) = (solvers[0].settings(), self.shard()?, chrono::Utc::now());
        let time = now.format("%Y%m%d_%H%M%S").to_string();
        let mut conditions = self.trial.conditions(&solvers[0]);
        conditions.insert("tasks".to_owned(), fingerprint(chosen));
        let metadata = json!({
            "model": settings.model_name, "dataset": self.dataset().to_string_lossy(), "known_as": dataset.known_as.map(|(name, _)| name),
            "dataset_items_original": dataset.tasks.len() + dataset.repeats, "dataset_items_after_limit": chosen.len(),
            "timestamp": now.to_rfc3339(), "run_id": time,
            "temperature": settings.temperature, "top_p": settings.top_p, "presence_penalty": settings.presence_penalty,
            "max_workers": self.trial.scoring.workers(settings)?, "max_questions": self.limit,
            "planning_ports": solvers.iter().filter_map(|solver| solver.settings().api_base.as_ref()?.port()).collect::<Vec<_>>(),
            "experiment_name": self.layout.experiment_name, "ckpt_file": self.layout.ckpt_file, "ckpt_directory": self.layout.ckpt,
        });
        let planned = |task: &Arc<Task>| Planned {
            id: task.id.clone(),
            group: task.group.clone(),
            category: task.category.clone(),
        };
        Ok(Manifest {
            version: Manifest::VERSION,
            settings: conditions,
            rule: scorer.rule,
            scorer: scorer.describe(),
            tolerance: scorer.tolerance,
            rollouts: self.rollouts.unwrap_or(EvalSettings::of(settings)?.rollouts as u32),
            results: self.results(&time)?,
            metadata: serde_json::from_value(metadata)?,
            seconds: 0.0,
            tasks: chosen.iter().filter(|task| shard.has(&task.id)).map(planned).collect(),
            shard,
        })
    }
}
