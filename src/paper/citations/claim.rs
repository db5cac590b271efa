//! What an entry says of a work, and how that compares with a record.

use std::sync::LazyLock;

use regex::Regex;
use strsim::normalized_levenshtein;

use crate::{
    message::{excerpt, head},
    paper::{
        bib::{Entry, Name},
        literature::folded_words,
    },
    web::Paper,
};

/// A slip of one letter passes, and a changed word does not.
const SAME_TITLE: f64 = 0.95;
const SIMILAR_TITLE: f64 = 0.6;
/// Müller and Mueller.
const SAME_NAME: f64 = 0.75;
/// OpenAlex lists no more.
const MOST_LISTED_AUTHORS: usize = 100;
/// From online to print, and from a preprint to print.
const YEARS_APART: (u64, u64) = (1, 3);

static DOI: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"10\.[0-9]{4,9}/[^ \t\r\n]+").expect("the pattern is fixed"));
static ARXIV: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i-u)(?:^|arxiv[:. ]+|arxiv\.org/(?:abs|pdf)/|^abs/)([0-9]{4}\.[0-9]{4,5}|[a-z-]+(?:\.[a-z]{2})?/[0-9]{7})",
    )
    .expect("the pattern is fixed")
});

pub struct Claim {
    pub key: String,
    pub kind: String,
    pub paper: Paper,
    names: Vec<Name>,
}

pub enum Likeness {
    Same,
    Differs(String),
    Unknown(&'static str),
}

fn is_latin(text: &str) -> bool {
    let letters = || text.chars().filter(|c| c.is_alphabetic());
    letters().filter(|c| *c < '\u{250}').count() * 2 >= letters().count()
}

impl Claim {
    pub fn of(entry: &Entry) -> Self {
        let cleaned = |name: &str| entry.field(&[name]).replace(['\\', '{', '}'], "");
        let link = Some(cleaned("url"))
            .filter(|url| url.contains("doi.org/"))
            .map(|url| percent_encoding::percent_decode_str(&url).decode_utf8_lossy().into_owned());
        let doi = [cleaned("doi")].into_iter().chain(link).find_map(|text| Some(DOI.find(&text)?.as_str().to_owned()));
        let arxiv = ["eprint", "url", "journal"]
            .into_iter()
            .find_map(|name| Some(ARXIV.captures(&cleaned(name))?[1].to_owned()));
        let mut paper = Paper::default().with_ids(&doi.unwrap_or_default(), &arxiv.unwrap_or_default());
        (paper.title, paper.year) = (head(&entry.title(), 300).to_owned(), entry.year());
        Self { key: entry.key.clone(), kind: entry.kind.clone(), paper, names: entry.authors() }
    }

    /// Either side may lack the subtitle.
    pub fn title_likeness(&self, record: &Paper) -> f64 {
        let likeness = |a: &str, b: &str| normalized_levenshtein(&folded_words(a).concat(), &folded_words(b).concat());
        let main = |title: &str| title.split([':', '：']).next().unwrap_or_default().to_owned();
        let own = &self.paper.title;
        let each = record
            .other_titles
            .iter()
            .chain([&record.title])
            .flat_map(|title| [likeness(own, title), likeness(&main(own), title), likeness(own, &main(title))]);
        each.fold(0.0, f64::max)
    }

    pub fn resembles(&self, record: &Paper) -> bool {
        self.title_likeness(record) >= SIMILAR_TITLE
    }

    fn identifiers<'a>(&'a self, record: &'a Paper) -> impl Iterator<Item = bool> {
        [(&self.paper.doi, &record.doi), (&self.paper.arxiv, &record.arxiv)]
            .into_iter()
            .filter(|(own, _)| !own.is_empty())
            .map(|(own, other)| own == other)
    }

    pub fn has_the_identifiers_of(&self, record: &Paper) -> bool {
        self.identifiers(record).all(|is_same| is_same)
    }

    pub fn shares_an_identifier(&self, record: &Paper) -> bool {
        self.identifiers(record).any(|is_same| is_same)
    }

    pub fn compare(&self, record: &Paper) -> Likeness {
        if self.title_likeness(record) < SAME_TITLE {
            return match record.title.is_empty() || is_latin(&self.paper.title) != is_latin(&record.title) {
                true => Likeness::Unknown("its record has no title in the same script"),
                false => Likeness::Differs(format!("its record has the title “{}”", excerpt(&record.title, 200))),
            };
        }
        let listed: Vec<String> =
            record.authors.iter().take(MOST_LISTED_AUTHORS).flat_map(|name| folded_words(name)).collect();
        let is_listed = |name: &&Name| {
            let words = folded_words(head(&name.family, 100));
            // A name without spaces has its surname first.
            let parts = [words.last(), words.first().filter(|_| !is_latin(&name.family))];
            words.is_empty()
                || parts
                    .into_iter()
                    .flatten()
                    .any(|part| listed.iter().any(|word| normalized_levenshtein(part, word) >= SAME_NAME))
        };
        if let Some(name) =
            self.names.iter().take(MOST_LISTED_AUTHORS / 2).find(|name| !listed.is_empty() && !is_listed(name))
        {
            return match is_latin(&name.full) == is_latin(&record.authors.concat()) {
                true => Likeness::Differs(format!(
                    "{} is not among its record's authors, {}",
                    excerpt(&name.full, 80),
                    record.byline()
                )),
                false => Likeness::Unknown("its record has the authors in another script"),
            };
        }
        let is_a_preprint = record.doi.is_empty() && !record.arxiv.is_empty();
        let later = if is_a_preprint { YEARS_APART.1 } else { YEARS_APART.0 };
        match self.paper.year.zip(record.year) {
            Some((own, other)) if own > other + later || own + YEARS_APART.0 < other => {
                Likeness::Differs(format!("its record has the year {other}, not {own}"))
            }
            _ => Likeness::Same,
        }
    }
}
