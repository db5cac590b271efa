//! What an entry says of a work, and how that compares with a record.

use std::sync::LazyLock;

use regex::Regex;
use strsim::{damerau_levenshtein, normalized_levenshtein};

use crate::{
    paper::{
        bib::{Entry, Name},
        latex::{Macros, plain},
        literature::folded_words,
    },
    text::{excerpt, head},
    web::Paper,
};

const SIMILAR_TITLE: f64 = 0.6;
/// In a shorter word, one letter is no slip but another word.
const LEAST_MISTYPED_LETTERS: usize = 6;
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

/// Either side may have maths as LaTeX, and `&` for "and".
fn title_words(title: &str) -> Vec<String> {
    let mut words = folded_words(&plain(&title.replace('$', ""), &Macros::new()));
    words.retain(|word| !["and", "the"].contains(&&**word));
    words
}

/// But for the spacing, or one slip in one word. A first letter is no slip, as in "atypical".
fn are_the_same(a: &[String], b: &[String]) -> bool {
    let is_a_slip = |(a, b): (&String, &String)| {
        a.len() >= LEAST_MISTYPED_LETTERS
            && !format!("{a}{b}").contains(char::is_numeric)
            && a.chars().next() == b.chars().next()
            && damerau_levenshtein(a, b) == 1
    };
    let mut differing = a.iter().zip(b).filter(|(a, b)| a != b);
    a.concat() == b.concat()
        || (a.len() == b.len() && differing.next().is_some_and(is_a_slip) && differing.next().is_none())
}

impl Name {
    /// The surname is the same, and an initial if both have one.
    fn may_be(&self, author: &str) -> bool {
        let is_ideographic = |name: &str| name.chars().any(|c| c > '\u{2e80}');
        if is_ideographic(&self.full) && is_ideographic(author) {
            let letters =
                |name: &str| name.chars().filter(|c| c.is_alphabetic()).collect::<std::collections::BTreeSet<_>>();
            return letters(&self.full) == letters(author);
        }
        // Müller is also Mueller.
        let words = |name: &str| {
            folded_words(
                &["ae", "oe", "ue"]
                    .iter()
                    .fold(head(name, 200).to_lowercase(), |name, pair| name.replace(pair, &pair[..1])),
            )
        };
        let mut family = words(&self.family);
        let Some(surname) = (if is_ideographic(&self.family) { family.into_iter().next() } else { family.pop() })
        else {
            return true;
        };
        let initials = |name: &str| {
            let mut all = words(name);
            all.remove(all.iter().rposition(|word| *word == surname)?);
            Some(all.iter().filter_map(|word| word.chars().next()).collect::<Vec<_>>())
        };
        let own = initials(&self.full).unwrap_or_default();
        initials(author).is_some_and(|theirs| {
            own.is_empty() || theirs.is_empty() || own.iter().any(|letter| theirs.contains(letter))
        })
    }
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

    /// The words of our title beside those of each of the record's. Either may lack the subtitle.
    fn titles<'a>(&'a self, record: &'a Paper) -> impl Iterator<Item = [Vec<String>; 2]> {
        let (own, main) = (&*self.paper.title, |title: &'a str| title.split([':', '：']).next().unwrap_or_default());
        let theirs = record.other_titles.iter().chain([&record.title]).map(String::as_str);
        theirs
            .flat_map(move |title| [[own, title], [main(own), title], [own, main(title)]])
            .map(|pair| pair.map(title_words))
    }

    pub fn title_likeness(&self, record: &Paper) -> f64 {
        self.titles(record).map(|[a, b]| normalized_levenshtein(&a.concat(), &b.concat())).fold(0.0, f64::max)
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
        if !self.titles(record).any(|[a, b]| are_the_same(&a, &b)) {
            return match record.title.is_empty() || is_latin(&self.paper.title) != is_latin(&record.title) {
                true => Likeness::Unknown("its record has no title in the same script"),
                false => Likeness::Differs(format!("its record has the title “{}”", excerpt(&record.title, 200))),
            };
        }
        let people = || self.names.iter().filter(|name| !name.family.is_empty()).take(MOST_LISTED_AUTHORS / 2);
        if record.authors.is_empty() && people().next().is_some() {
            return Likeness::Unknown("its record names no authors");
        }
        if let Some(name) =
            people().find(|name| !record.authors.iter().take(MOST_LISTED_AUTHORS).any(|author| name.may_be(author)))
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
        let whole_title = title_words(&self.paper.title);
        let lacks_subtitle = !self.titles(record).any(|[_, theirs]| are_the_same(&whole_title, &theirs));
        match self.paper.year.zip(record.year) {
            Some((own, other)) if own > other + later || own + YEARS_APART.0 < other => {
                Likeness::Differs(format!("its record has the year {other}, not {own}"))
            }
            // Libraries drop some subtitles, and models invent some.
            _ if lacks_subtitle => Likeness::Unknown("its record lacks the subtitle"),
            _ => Likeness::Same,
        }
    }
}
