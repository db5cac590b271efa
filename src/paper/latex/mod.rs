//! A paper's structure, from following its root file as TeX would. Conditions other than `\iffalse` are not judged,
//! so both of their branches count.

mod cursor;
mod live;
mod macros;
mod plain;
mod walk;

use std::ops::Range;

pub use cursor::Cursor;
pub use macros::Macros;
pub use plain::plain;

use super::{
    Note, Spot,
    project::{Project, extension},
};

#[derive(Default)]
pub struct Document {
    pub root: Option<String>,
    /// The class comes first. Each has its options.
    pub packages: Vec<(String, Vec<String>)>,
    pub title: String,
    /// All that TeX would obey of the files, in its order.
    pub text: String,
    /// Where in `text` the document's body begins.
    pub body: usize,
    pub summary: Range<usize>,
    pub headings: Vec<Heading>,
    pub macros: Macros,
    pub labels: Vec<Mention>,
    /// Of figures, tables and the like, which the text should refer to.
    pub float_labels: Vec<Mention>,
    pub references: Vec<Mention>,
    pub citations: Vec<Mention>,
    pub bibitems: Vec<Mention>,
    /// The paths of those that were found.
    pub pictures: Vec<String>,
    /// Their paths.
    pub bibliographies: Vec<String>,
    /// Files that `filecontents` writes: each name, where its text begins, and that text.
    pub embedded: Vec<(String, Spot, String)>,
    pub names_a_bibliography: bool,
    /// In an `\else`, or in options where `label` may mean something else. They satisfy a reference, and clash with none.
    pub possible_labels: Vec<Mention>,
    /// Of labels that are another document's, or that a macro builds.
    pub label_starts: std::collections::BTreeSet<String>,
    /// The files that were read, in order.
    pub files: Vec<String>,
    pub notes: Vec<Note>,
}

pub struct Heading {
    /// As LaTeX.
    pub name: String,
    /// A chapter is 0, and a section 1.
    pub depth: usize,
    pub spot: Spot,
    /// The last line of it, with its subsections, in its own file.
    pub last_line: usize,
    /// In `Document::text`, with its subsections.
    pub content: Range<usize>,
}

#[derive(Clone)]
pub struct Mention {
    pub key: String,
    pub spot: Spot,
}

impl Document {
    /// From `root`, or else from the likeliest file.
    pub fn parse(project: &Project, root: Option<&str>) -> Self {
        root.or_else(|| find_root(project)).map(|root| walk::walk(project, root)).unwrap_or_default()
    }

    /// The main one, unless only another, such as a supplement, reads any of `paths`.
    pub fn that_reads(project: &Project, paths: &[String]) -> Self {
        let (main, reads) =
            (Self::parse(project, None), |document: &Self| document.files.iter().any(|file| paths.contains(file)));
        let roots = project
            .texts
            .iter()
            .filter(|(path, text)| !reads(&main) && extension(path) == "tex" && text.contains("\\documentclass"));
        roots.map(|(path, _)| Self::parse(project, Some(path))).find(reads).unwrap_or(main)
    }

    pub fn class(&self) -> &str {
        self.packages.first().map_or("", |(name, _)| name)
    }

    pub fn options_of(&self, package: &str) -> Option<&[String]> {
        self.packages.iter().find(|(name, _)| name == package).map(|(_, options)| &options[..])
    }

    pub fn plain(&self, text: &str) -> String {
        plain(text, &self.macros)
    }
}

fn find_root(project: &Project) -> Option<&str> {
    let sources = project.texts.iter().filter(|(path, _)| matches!(&*extension(path), "tex" | "ltx"));
    let rank = |(path, text): &(&String, &String)| {
        let live = if text.contains("\\document") { live::live_text(text, &Default::default()) } else { String::new() };
        let class = live.split_once("\\documentclass").and_then(|(_, rest)| Cursor::new(rest).argument());
        let is_whole = class.is_some_and(|class| !["standalone", "subfiles"].contains(&class.trim()));
        // A wrapper may leave the class to a file that it inputs.
        let is_a_root = is_whole || (class.is_none() && live.contains("\\begin{document}"));
        (!is_a_root, path.rsplit('/').next() != Some("main.tex"), path.matches('/').count())
    };
    sources.min_by_key(rank).map(|(path, _)| &**path)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn soup() -> impl Strategy<Value = String> {
        let pieces = r"\section \input \input{main} \input{other} \def\a \newcommand{\b}[2] \a \b #1 #2 { } [ ] * % \ \verb | \url \iffalse \fi \begin{verbatim} \end{verbatim} \begin{abstract} \end{abstract} \abstract \begin{document} \end{document} \cite \label \' $ é 😀 x \endinput \begin{filecontents}";
        let pieces: Vec<_> = pieces.split(' ').chain([" ", "\n", "\r\n"]).collect();
        prop::collection::vec(prop::sample::select(pieces), 0..40).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

        #[test]
        fn any_text_parses_to_places_that_exist(main in soup(), other in soup()) {
            prop_assert_eq!(live::live_text(&main, &Default::default()).matches('\n').count(), main.matches('\n').count());
            let project = Project { texts: [("main.tex".into(), main), ("other.tex".into(), other)].into(), ..Project::default() };
            let document = Document::parse(&project, Some("main.tex"));
            document.plain(&document.text[document.summary.clone()]);
            for heading in &document.headings {
                document.plain(&document.text[heading.content.clone()]);
                let lines = project.texts[&*heading.spot.file].split('\n').count();
                prop_assert!(heading.spot.line <= heading.last_line && heading.last_line <= lines);
            }
        }
    }
}
