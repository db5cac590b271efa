//! Following the root file through its inputs and the author's macros.

use std::{collections::HashSet, sync::Arc};

use super::{
    Cursor, Document, Heading, Mention,
    live::{Literals, literals_in, live_text},
    macros::Macro,
};
use crate::paper::{
    Note, Spot,
    project::{Project, normalise},
};

const MAX_INPUT_DEPTH: usize = 32;
const MAX_MACRO_DEPTH: usize = 12;
/// Bytes read in all. Files and macros can multiply each other without being circular.
const MAX_EFFORT: usize = 64 << 20;
const COST_OF_A_STEP: usize = 64;
const MAX_NAME_CHARS: usize = 1000;
const HEADINGS: [&str; 4] = ["chapter", "section", "subsection", "subsubsection"];
const PICTURES: [&str; 11] = ["", ".pdf", ".png", ".jpg", ".jpeg", ".eps", ".svg", ".PDF", ".PNG", ".JPG", ".mps"];
const DEFINITIONS: [&str; 12] = [
    "newcommand",
    "renewcommand",
    "providecommand",
    "DeclareRobustCommand",
    "DeclareMathOperator",
    "def",
    "gdef",
    "edef",
    "NewDocumentCommand",
    "RenewDocumentCommand",
    "newenvironment",
    "renewenvironment",
];
const FLOATS: [&str; 6] = ["figure", "table", "algorithm", "listing", "wrapfigure", "wraptable"];

struct Walk<'a> {
    project: &'a Project,
    document: Document,
    /// The line that each open file has reached.
    stack: Vec<Spot>,
    /// Where relative paths start, the likeliest last.
    folders: Vec<String>,
    picture_folders: Vec<String>,
    /// Headings whose sections go on, each with the depth in `stack` of its file while that is open.
    open: Vec<(usize, Option<usize>)>,
    environments: Vec<String>,
    seen: HashSet<String>,
    literals: Literals,
    effort: usize,
    has_begun: bool,
    is_in_an_else: bool,
}

pub fn walk(project: &Project, root: &str) -> Document {
    let folders = vec![String::new(), folder_of(root).to_owned()];
    let (stack, picture_folders, open, environments, seen) = Default::default();
    let document = Document { root: Some(root.to_owned()), ..Document::default() };
    let mut walk = Walk {
        project,
        document,
        stack,
        folders,
        picture_folders,
        open,
        environments,
        seen,
        literals: literals_of(project),
        effort: 0,
        has_begun: false,
        is_in_an_else: false,
    };
    walk.read_file(root);
    walk.close_sections(0);
    if walk.effort > MAX_EFFORT {
        let why = "its inputs and macros come to over 64 MiB, so the rest was not read";
        walk.document.notes.push(Note::error(Spot::new(root, 1), why));
    }
    walk.document
}

/// They must be known before a file is read, and that file may define them or load one that does.
fn literals_of(project: &Project) -> Literals {
    let sources = project.texts.values().filter(|text| literals_in(text).next().is_some());
    sources.flat_map(|text| literals_in(&live_text(text, &Literals::new())).collect::<Vec<_>>()).collect()
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or_default(|(folder, _)| folder)
}

fn items(list: Option<&str>) -> impl Iterator<Item = &str> {
    list.unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn is_a_citation(name: &str) -> bool {
    let others = [
        "newcites",
        "citestyle",
        "setcitestyle",
        "citetext",
        "citename",
        "citeindextrue",
        "citenumfont",
        "citenamefont",
    ];
    (name.contains("cite") || name.starts_with("Cite")) && !name.contains('@') && !others.contains(&name)
}

fn is_a_reference(name: &str) -> bool {
    let stem = name.trim_end_matches("range").strip_suffix("ref").map(str::to_lowercase);
    stem.is_some_and(|stem| {
        ["", "eq", "page", "auto", "autopage", "c", "cpage", "labelc", "name", "namec", "v", "vpage", "sub", "f"]
            .contains(&&*stem)
    })
}

fn is_a_shorthand(name: &str, own: &Macro) -> bool {
    let has_a_key = |name: &str| is_a_reference(name) || is_a_citation(name) || name == "label";
    let mut body = Cursor::new(&own.body);
    let mut commands = std::iter::from_fn(|| body.next_command());
    !has_a_key(name) && own.arguments > 0 && !own.body.contains('@') && commands.any(|(_, name)| has_a_key(name))
}

impl Walk<'_> {
    fn spot(&self) -> Spot {
        self.stack.last().cloned().unwrap_or_else(|| Spot::new("", 1))
    }

    fn read_file(&mut self, path: &str) {
        let Some(source) = self.project.texts.get(path) else { return };
        if self.seen.insert(path.to_owned()) {
            self.document.files.push(path.to_owned());
            self.note_embedded(path, source);
        }
        self.stack.push(Spot { file: Arc::from(path), line: 1 });
        self.effort += source.len();
        self.read(live_text(source, &self.literals).trim_end(), 0);
        let (depth, last_line) = (Some(self.stack.len() - 1), self.spot().line);
        for (at, file) in self.open.iter_mut().filter(|(_, file)| *file == depth) {
            (self.document.headings[*at].last_line, *file) = (last_line, None);
        }
        self.stack.pop();
        self.document.text.push('\n');
    }

    fn note_embedded(&mut self, path: &str, source: &str) {
        const OPENING: &str = "\\begin{filecontents";
        for (at, _) in source.match_indices(OPENING).take(20) {
            let mut cursor = Cursor::new(source[at + OPENING.len()..].trim_start_matches(['*', '}']));
            let Some(name) = cursor.argument().map(|name| self.path_in(name)) else { continue };
            let text = cursor.rest().split("\\end{filecontents").next().unwrap_or_default();
            self.document.embedded.push((
                name,
                Spot::new(path, source[..at].matches('\n').count() + 1),
                text.to_owned(),
            ));
        }
    }

    /// At `depth` 0 the text is a file's. Deeper, it is a macro's, and all of it is at the line of the call.
    fn read(&mut self, text: &str, depth: usize) {
        let (mut cursor, mut passed) = (Cursor::new(text), 0);
        let mut pass = |walk: &mut Self, end: usize| {
            if let (0, Some(spot)) = (depth, walk.stack.last_mut()) {
                spot.line += memchr::memchr_iter(b'\n', &text.as_bytes()[passed..end]).count();
                walk.document.text += &text[passed..end];
            }
            passed = end;
        };
        while let Some((start, name)) = cursor.next_command() {
            pass(self, start);
            self.effort += std::mem::take(&mut cursor.effort) + 1;
            let is_the_end = match name {
                // One that has company on its line stands in a condition.
                "endinput" => {
                    matches!(text[..start].trim_end_matches([' ', '\t', '\u{feff}']).bytes().last(), None | Some(b'\n'))
                }
                "end" => cursor.clone().between('{', b'}', 9) == Some("document"),
                _ => false,
            };
            if (is_the_end && depth == 0) || self.effort > MAX_EFFORT {
                return;
            }
            let alias =
                self.document.macros.get(name).and_then(Macro::alias).filter(|it| *it != "relax").map(str::to_owned);
            self.obey(alias.as_deref().unwrap_or(name), alias.is_some(), &mut cursor, depth);
        }
        pass(self, text.len());
    }

    fn obey(&mut self, name: &str, is_an_alias: bool, cursor: &mut Cursor, depth: usize) {
        match name {
            "documentclass" if !self.document.packages.is_empty() => drop(cursor.argument()),
            "documentclass" | "usepackage" | "RequirePackage" => self.load(cursor),
            _ if DEFINITIONS.contains(&name) => self.document.macros.extend(Macro::read(name, cursor)),
            "let" => self.document.macros.extend([Macro::read_alias(cursor, &self.document.macros)]),
            "else" | "fi" => self.is_in_an_else = name == "else",
            "IfFileExists" if depth < MAX_MACRO_DEPTH => {
                let path = self.path_in(cursor.token());
                let (present, absent) = (cursor.token(), cursor.token());
                let branch = if self.find(&path, &["", ".tex"]).is_some() { present } else { absent };
                self.read(branch, depth + 1);
            }
            "newtcbtheorem" => self
                .document
                .label_starts
                .extend(std::iter::from_fn(|| cursor.argument()).nth(3).map(|start| format!("{start}:"))),
            "string" | "noexpand" => drop(cursor.token()),
            "title" | "icmltitle" => self.document.title = cursor.argument().unwrap_or_default().to_owned(),
            "abstract" if depth == 0 => {
                let start = self.document.text.len() + "\\abstract".len();
                self.effort += COST_OF_A_STEP;
                let mut ahead = cursor.clone();
                if ahead.group().is_some_and(|text| !text.contains("\\input") && !text.contains("\\end")) {
                    self.summary_ends_at(start, start + ahead.at - cursor.at);
                }
            }
            "begin" => self.begin(cursor, depth),
            "end" => {
                let name = cursor.group().unwrap_or_default();
                if name == "abstract" && self.document.summary.is_empty() {
                    self.document.summary.end = self.document.text.len();
                }
                self.environments.pop_if(|open| open == name.trim_end_matches('*'));
            }
            "input" | "include" | "subfile" | "InputIfFileExists" | "import" | "subimport" => {
                self.input(name, cursor, depth)
            }
            "label" => self.label(cursor.argument()),
            "lstinputlisting" => self.label_among(cursor.option()),
            "hyperref" => self.mention(|it| &mut it.references, cursor.option().into_iter()),
            "bibitem" => self.mention(|it| &mut it.bibitems, cursor.argument().into_iter()),
            "externaldocument" => self.document.label_starts.extend([cursor.option().unwrap_or_default().to_owned()]),
            "graphicspath" => {
                let mut folders = Cursor::new(cursor.group().unwrap_or_default());
                self.picture_folders =
                    std::iter::from_fn(|| folders.group()).take(50).map(|folder| self.path_in(folder)).collect();
            }
            "includegraphics" | "includesvg" | "includepdf" => {
                cursor.argument().into_iter().for_each(|path| self.picture(path))
            }
            "bibliography" | "addbibresource" => items(cursor.argument()).for_each(|path| self.bibliography(path)),
            _ if HEADINGS.contains(&name) => self.heading(name, cursor),
            // A redefinition may call what it replaces, through an alias.
            _ if !(is_an_alias && (is_a_reference(name) || is_a_citation(name)))
                && self.expand(name, cursor, depth) => {}
            _ if is_a_reference(name) => {
                let keys = cursor.argument();
                if name.to_lowercase().contains('c') {
                    self.mention(|it| &mut it.references, items(keys));
                } else {
                    self.mention(|it| &mut it.references, keys.into_iter());
                }
                if name.ends_with("range") {
                    self.mention(|it| &mut it.references, cursor.group().into_iter());
                }
            }
            _ if is_a_citation(name) => {
                let _volume = name.to_lowercase().contains("volcite").then(|| cursor.argument());
                let lists = std::iter::from_fn(|| cursor.argument()).take(if name.ends_with("cites") { 50 } else { 1 });
                // REVTeX merges entries with a star, and puts notes on them in brackets.
                let keys = lists.flat_map(|list| items(Some(list.rsplit(']').next().unwrap_or(list))));
                self.mention(
                    |it| &mut it.citations,
                    keys.map(|key| if key == "*" { key } else { key.trim_start_matches('*') }),
                );
            }
            _ => {}
        }
    }

    fn summary_ends_at(&mut self, start: usize, end: usize) {
        if self.document.summary.is_empty() {
            self.document.summary = start..end;
        }
    }

    /// Returns whether it is the author's macro.
    fn expand(&mut self, name: &str, cursor: &mut Cursor, depth: usize) -> bool {
        let Some(own) = self.document.macros.get(name) else { return false };
        // Without a command of its own it adds nothing to its arguments, which are then read at their own lines.
        let matters = own.body.contains('\\') || !own.body.contains('#');
        if matters && depth < MAX_MACRO_DEPTH {
            let expanded = own.expand(cursor);
            self.effort += expanded.len() + own.body.len() + COST_OF_A_STEP;
            self.read(&expanded, depth + 1);
        }
        true
    }

    fn load(&mut self, cursor: &mut Cursor) {
        let options: Vec<String> = items(cursor.option()).map(|option| option.replace(' ', "")).collect();
        for package in items(cursor.group()) {
            self.effort += COST_OF_A_STEP * options.len();
            let name = package.rsplit('/').next().unwrap_or(package);
            self.document.packages.push((name.to_owned(), options.clone()));
            let own = self.find(package, &[".sty", ".cls"]).and_then(|path| self.project.texts.get(&path));
            self.effort += own.map_or(0, String::len);
            own.into_iter().for_each(|source| self.skim(&live_text(source, &self.literals)));
        }
    }

    /// A style file rebuilds much of LaTeX, so only its picture folders and its shorthands for references count.
    fn skim(&mut self, style: &str) {
        if let Some((_, rest)) = style.split_once("\\graphicspath") {
            self.obey("graphicspath", false, &mut Cursor::new(rest), 0);
        }
        let mut cursor = Cursor::new(style);
        while let Some((_, command)) = cursor.next_command().filter(|_| self.effort <= MAX_EFFORT) {
            let defines = DEFINITIONS.contains(&command);
            match defines.then(|| Macro::read(command, &mut cursor)).flatten() {
                Some((name, _)) if command == "providecommand" && self.document.macros.contains_key(&name) => {}
                Some((name, own)) if is_a_shorthand(&name, &own) => _ = self.document.macros.insert(name, own),
                Some((name, _)) if command == "renewcommand" => _ = self.document.macros.remove(&name),
                _ => {}
            }
            self.effort += std::mem::take(&mut cursor.effort);
        }
    }

    fn begin(&mut self, cursor: &mut Cursor, depth: usize) {
        let Some(name) = cursor.group() else { return };
        match name {
            "document" if !self.has_begun => (self.has_begun, self.document.body) = (true, self.document.text.len()),
            "abstract" => self.summary_ends_at(self.document.text.len(), self.document.text.len()),
            _ => {}
        }
        self.environments.push(name.trim_end_matches('*').to_owned());
        if !self.expand(&Macro::of_environment(name), cursor, depth) {
            self.label_among(cursor.clone().option());
        }
    }

    fn heading(&mut self, command: &str, cursor: &mut Cursor) {
        // A label or a citation in the title is still to be read.
        let mut ahead = Cursor { effort: 0, ..cursor.clone() };
        let name = ahead.argument();
        self.effort += ahead.effort + COST_OF_A_STEP;
        let Some((name, depth)) = name.zip(HEADINGS.iter().position(|it| *it == command)) else { return };
        self.close_sections(depth);
        let (spot, start) = (self.spot(), self.document.text.len());
        self.open.push((self.document.headings.len(), Some(self.stack.len() - 1)));
        let name = crate::text::head(name, MAX_NAME_CHARS).to_owned();
        self.document.headings.push(Heading { name, depth, last_line: spot.line, spot, content: start..start });
    }

    fn close_sections(&mut self, depth: usize) {
        let headings = &mut self.document.headings;
        while let Some((at, file)) = self.open.pop_if(|(at, _)| headings[*at].depth >= depth) {
            let heading = &mut headings[at];
            heading.content.end = self.document.text.len();
            if let Some(reached) = file.and_then(|file| self.stack.get(file)) {
                heading.last_line = heading.spot.line.max(reached.line - 1);
            }
        }
    }

    /// A key that is built by a macro cannot be known.
    fn mention<'t>(&mut self, list: fn(&mut Document) -> &mut Vec<Mention>, keys: impl Iterator<Item = &'t str>) {
        let spot = self.spot();
        for key in keys.map(str::trim).filter(|key| !key.is_empty() && !key.contains(['\\', '#'])) {
            self.effort += COST_OF_A_STEP;
            list(&mut self.document).push(Mention { key: key.to_owned(), spot: spot.clone() });
        }
    }

    fn label(&mut self, key: Option<&str>) {
        self.document.label_starts.extend(key.and_then(|key| key.split_once('\\')).map(|(start, _)| start.to_owned()));
        if self.is_in_an_else {
            return self.mention(|it| &mut it.possible_labels, key.into_iter());
        }
        self.mention(|it| &mut it.labels, key.into_iter());
        if self.environments.last().is_some_and(|name| FLOATS.contains(&&**name)) {
            self.mention(|it| &mut it.float_labels, key.into_iter());
        }
    }

    fn label_among(&mut self, options: Option<&str>) {
        self.effort += options.map_or(COST_OF_A_STEP, str::len);
        let value = items(options).find_map(|option| option.strip_prefix("label")?.trim_start().strip_prefix('='));
        self.mention(|it| &mut it.possible_labels, value.map(|key| key.trim().trim_matches(['{', '}'])).into_iter());
    }

    /// With the author's macros filled in.
    fn path_in(&self, written: &str) -> String {
        let jobname = self
            .document
            .root
            .as_deref()
            .unwrap_or_default()
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches(".tex");
        let (mut cursor, mut path, mut passed) = (Cursor::new(written), String::new(), 0);
        while let Some((start, name)) = cursor.next_command().filter(|_| path.len() < MAX_NAME_CHARS) {
            let own = self.document.macros.get(name).map(|own| &*own.body).or((name == "jobname").then_some(jobname));
            path.extend([&written[passed..start], own.unwrap_or(&written[start..cursor.at])]);
            passed = cursor.at;
        }
        (path + &written[passed..]).replace(['"', '{', '}'], "").trim().to_owned()
    }

    fn find(&mut self, path: &str, endings: &[&str]) -> Option<String> {
        self.effort += COST_OF_A_STEP * endings.len();
        let places = self
            .folders
            .iter()
            .rev()
            .flat_map(|folder| endings.iter().map(move |ending| format!("{folder}/{path}{ending}")));
        places.filter_map(|place| normalise(&place)).find(|place| self.project.has(place))
    }

    /// `None` if it is no fault, or if that cannot be told.
    fn missing(&self, what: &str, path: &str) -> Option<String> {
        let is_outside = path.starts_with('/')
            || self.folders.last().and_then(|folder| normalise(&format!("{folder}/{path}"))).is_none();
        let is_written = self.document.embedded.iter().any(|(name, ..)| name.starts_with(path));
        (!is_outside && !is_written && !path.contains(['\\', '#'])).then(|| format!("the {what} `{path}` is missing"))
    }

    fn input(&mut self, command: &str, cursor: &mut Cursor, depth: usize) {
        let folder = command.ends_with("import").then(|| self.path_in(cursor.argument().unwrap_or_default()));
        let written = cursor.group().unwrap_or_else(|| {
            let bare = cursor.rest().trim_start_matches(' ').split(['\n', ' ', '\\', '}']).next().unwrap_or_default();
            if command == "input" { bare } else { "" }
        });
        let name = self.path_in(written);
        let path = folder.as_ref().map_or(name.clone(), |folder| format!("{}/{name}", folder.trim_end_matches('/')));
        let (spot, found) = (self.spot(), self.find(&path, &[".tex", ""]));
        match found {
            _ if name.is_empty() => {}
            Some(found) if self.stack.iter().any(|open| *open.file == found) => {
                self.document.notes.push(Note::error(spot, format!("`{found}` is input in a circle")))
            }
            Some(_) if self.stack.len() + depth >= MAX_INPUT_DEPTH => {
                self.document.notes.push(Note::error(spot, "inputs are nested over 32 deep"))
            }
            Some(found) => {
                let is_a_base = folder.is_some() || command == "subfile";
                self.folders.extend(is_a_base.then(|| folder_of(&found).to_owned()));
                self.read_file(&found);
                self.folders.pop_if(|_| is_a_base);
            }
            None if command == "InputIfFileExists" => {}
            None => {
                // A preamble may input the files of the TeX distribution.
                let note = if self.has_begun || path.contains('/') { Note::error } else { Note::warning };
                self.document.notes.extend(self.missing("input", &path).map(|why| note(spot, why)));
            }
        }
    }

    fn picture(&mut self, written: &str) {
        let path = self.path_in(written);
        if self.project.origin.is_none() || path.starts_with("example-") {
            return;
        }
        let places: Vec<String> = [""]
            .into_iter()
            .chain(self.picture_folders.iter().map(|it| &**it))
            .map(|folder| format!("{folder}{path}"))
            .collect();
        if let Some(found) = places.iter().find_map(|place| self.find(place, &PICTURES)) {
            self.document.pictures.push(found);
        } else if places.iter().all(|place| self.missing("figure", place).is_some()) {
            self.document.notes.extend(self.missing("figure", &path).map(|why| Note::error(self.spot(), why)));
        }
    }

    fn bibliography(&mut self, written: &str) {
        let (path, spot) = (self.path_in(written), self.spot());
        self.document.names_a_bibliography = true;
        let typeset = self.document.root.as_ref().map(|root| format!("{}.bbl", root.trim_end_matches(".tex")));
        match (self.find(&path, &[".bib", ""]), typeset.filter(|file| self.project.has(file))) {
            (Some(found), _) => self.document.bibliographies.push(found),
            // A submission often has only what BibTeX wrote.
            (None, Some(file)) if !self.seen.contains(&file) => self.read_file(&file),
            (None, Some(_)) => {}
            (None, None) => {
                self.document.notes.extend(self.missing("bibliography", &path).map(|why| Note::warning(spot, why)))
            }
        }
    }
}
