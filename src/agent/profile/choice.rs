//! Which profile a model gets.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use super::{Profile, ProfileError, layers};
use crate::{
    config::{Pattern, Settings},
    tools::Catalogue,
};

/// The profiles of one server. The first whose pattern matches a model is that model's.
pub struct Profiles {
    matched: Vec<(Pattern, Candidate)>,
    otherwise: Candidate,
    settings: Arc<Settings>,
    catalogue: Catalogue,
}

/// Compiling a profile's patterns takes longer than the rest of start-up, so one that nobody named waits for its use.
struct Candidate {
    name: String,
    loaded: OnceLock<Arc<Profile>>,
}

impl Profiles {
    pub fn load(names: &[String], settings: &Arc<Settings>, catalogue: Catalogue) -> Result<Self, ProfileError> {
        let mut matched = Vec::new();
        for (at, name) in names.iter().enumerate() {
            let profile = Profile::load(name, settings, &catalogue)?;
            // A built-in profile is named in order to have it whatever the model.
            let models = profile.models.clone().filter(|_| layers::built_in(name).is_none());
            let candidate = Candidate { name: name.clone(), loaded: Arc::new(profile).into() };
            match (models, names.get(at + 1)) {
                (Some(models), _) => matched.push((models, candidate)),
                (None, None) => {
                    return Ok(Self { matched, otherwise: candidate, settings: settings.clone(), catalogue });
                }
                (None, Some(next)) => {
                    let why = format!(
                        "it would never be used, since {name} comes first and is for every model; to combine profiles, use `extends`"
                    );
                    return Err(ProfileError::Whole { profile: next.clone(), why });
                }
            }
        }
        matched
            .extend(layers::BUILT_IN.iter().filter_map(|(name, text)| Some((models_of(text)?, Candidate::new(name)))));
        Ok(Self { matched, otherwise: Candidate::new(layers::DEFAULT), settings: settings.clone(), catalogue })
    }

    pub fn for_model(&self, model: &str) -> Result<Arc<Profile>, ProfileError> {
        let suited = self.matched.iter().find(|(models, _)| models.is_in(model));
        let Candidate { name, loaded } = suited.map_or(&self.otherwise, |(_, candidate)| candidate);
        if let Some(profile) = loaded.get() {
            return Ok(profile.clone());
        }
        let profile = Profile::load(name, &self.settings, &self.catalogue)?;
        Ok(loaded.get_or_init(|| Arc::new(profile)).clone())
    }
}

impl Candidate {
    fn new(name: &str) -> Self {
        Self { name: name.to_owned(), loaded: OnceLock::new() }
    }
}

fn models_of(built_in: &str) -> Option<Pattern> {
    #[derive(Deserialize)]
    struct Heading {
        models: Pattern,
    }
    let before_the_tables = built_in.split("\n[").next()?;
    toml::from_str::<Heading>(before_the_tables).ok().map(|heading| heading.models)
}
