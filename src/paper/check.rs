//! A paper as it was parsed, and the faults in it that need no model and no network.

use std::collections::{HashMap, HashSet};

use super::{
    Note, Spot,
    bib::{Bibliography, Entry},
    latex::{Document, Mention},
    project::{Project, extension},
};

/// A bibliography with more unused entries than this is a library that the paper draws on.
const MAX_UNUSED_ENTRIES: usize = 100;

const MAX_LABEL_STARTS: usize = 100;

pub struct Parsed {
    pub document: Document,
    /// Of the files that the document names, or of all if it names none.
    pub bibliography: Bibliography,
    heeds_case: bool,
}

impl Parsed {
    pub fn new(project: &Project, root: Option<&str>) -> Self {
        let document = Document::parse(project, root);
        let uses_biber = document
            .options_of("biblatex")
            .is_some_and(|options| !options.iter().any(|it| it.replace(' ', "").starts_with("backend=bibtex")));
        let mut bibliography = Bibliography::new(uses_biber);
        let mut seen = HashSet::new();
        let all = project.texts.keys().filter(|path| !document.names_a_bibliography && extension(path) == "bib");
        for path in document.bibliographies.iter().chain(all).filter(|path| seen.insert(*path)) {
            bibliography.read(Spot::new(path, 1), project.texts.get(path).map_or_default(String::as_str));
        }
        for (_, spot, text) in document.embedded.iter().filter(|(name, ..)| extension(name) == "bib") {
            bibliography.read(spot.clone(), text);
        }
        if !uses_biber {
            let why = "BibTeX has no comments, so it drops what follows the `%` in this entry";
            bibliography.notes.extend(bibliography.commented.iter().map(|spot| Note::warning(spot.clone(), why)));
        }
        Self { heeds_case: uses_biber, document, bibliography }
    }

    /// BibTeX ignores a key's letter case, and Biber does not.
    fn as_matched(&self, key: &str) -> String {
        if self.heeds_case { key.to_owned() } else { key.to_lowercase() }
    }

    /// The entries that would be printed, and the others.
    pub fn cited_and_not(&self) -> (Vec<&Entry>, Vec<&Entry>) {
        let mut cited: HashSet<String> = self.document.citations.iter().map(|it| self.as_matched(&it.key)).collect();
        let entries = &self.bibliography.entries;
        let parents: Vec<String> = entries
            .iter()
            .filter(|it| cited.contains(&self.as_matched(&it.key)))
            .map(|it| self.as_matched(it.field(&["crossref"])))
            .collect();
        cited.extend(parents);
        entries
            .iter()
            .partition(|entry| cited.contains("*") || names_of(entry).any(|key| cited.contains(&self.as_matched(key))))
    }

    /// In the order of files and lines.
    pub fn notes(&self, project: &Project) -> Vec<Note> {
        let Self { document, bibliography, .. } = self;
        let is_read = |note: &&Note| {
            document.files.iter().chain(&document.bibliographies).any(|path| **path == *note.spot.file)
                || !project.texts.contains_key(&*note.spot.file)
        };
        let mut notes: Vec<Note> =
            project.notes.iter().filter(is_read).chain(&document.notes).chain(&bibliography.notes).cloned().collect();

        let (labels, references) =
            (&keys(&document.labels) | &keys(&document.possible_labels), keys(&document.references));
        let is_defined = |key: &str| {
            document.label_starts.iter().take(MAX_LABEL_STARTS).any(|start| key.starts_with(start))
                || labels.contains(key)
                || ["LastPage", "TotPages", "firstpage", "lastpage"].contains(&key)
        };
        let undefined = document.references.iter().filter(|it| !is_defined(&it.key));
        notes.extend(undefined.map(|it| Note::error(it.spot.clone(), format!("no label `{}` is defined", it.key))));
        let unused = document.float_labels.iter().filter(|it| !references.contains(&*it.key));
        notes.extend(unused.map(|it| Note::warning(it.spot.clone(), format!("nothing refers to `{}`", it.key))));
        notes.extend(duplicates("label", document.labels.iter().map(|it| (it.key.clone(), &it.spot))));

        let items = keys(&document.bibitems);
        let known: HashSet<String> =
            bibliography.entries.iter().flat_map(names_of).chain(["*"]).map(|key| self.as_matched(key)).collect();
        let unknown = document
            .citations
            .iter()
            .filter(|it| !items.contains(&*it.key) && !known.contains(&self.as_matched(&it.key)));
        notes.extend(
            unknown.map(|it| Note::error(it.spot.clone(), format!("no bibliography entry has the key `{}`", it.key))),
        );
        // BibTeX takes keys that differ only in case for the same.
        notes.extend(duplicates("key", bibliography.entries.iter().map(|it| (it.key.to_lowercase(), &it.spot))));
        notes.extend(duplicates("key", document.bibitems.iter().map(|it| (it.key.clone(), &it.spot))));
        let cited = keys(&document.citations);
        let items = document
            .bibitems
            .iter()
            .filter(|it| !cited.contains(&*it.key) && !cited.contains("*"))
            .map(|it| (&it.key, &it.spot));
        match &self.cited_and_not().1.iter().map(|it| (&it.key, &it.spot)).chain(items).collect::<Vec<_>>()[..] {
            many @ [(_, spot), ..] if many.len() > MAX_UNUSED_ENTRIES => notes.push(Note::warning(
                (*spot).clone(),
                format!("{} entries are never cited, of which this is the first", many.len()),
            )),
            few => notes.extend(
                few.iter().map(|(key, spot)| Note::warning((*spot).clone(), format!("`{key}` is never cited"))),
            ),
        }
        notes.sort();
        notes.dedup();
        notes
    }
}

fn keys(mentions: &[Mention]) -> HashSet<&str> {
    mentions.iter().map(|it| &*it.key).collect()
}

fn names_of(entry: &Entry) -> impl Iterator<Item = &str> {
    entry.field(&["ids"]).split(',').map(str::trim).filter(|alias| !alias.is_empty()).chain([&*entry.key])
}

fn duplicates<'a>(what: &str, named: impl Iterator<Item = (String, &'a Spot)>) -> Vec<Note> {
    let mut first = HashMap::new();
    let repeated = named.filter_map(|(key, spot)| match first.get(&key) {
        Some(earlier) => Some(Note::error(spot.clone(), format!("the {what} `{key}` is also at {earlier}"))),
        None => first.insert(key, spot).and(None),
    });
    repeated.collect()
}
