//! Where a paper is going, by its class and packages.

use serde::{Deserialize, Serialize};

use super::latex::Document;

#[derive(Deserialize, Serialize)]
pub struct Venue {
    pub name: String,
    pub doc_class: String,
    /// The usual one for a submission's main text. A call for papers may differ.
    pub page_limit: Option<u32>,
    pub anonymous: bool,
}

/// The start of a class's or a package's name, the venue, its page limit, and the options that name the authors of a
/// paper that is otherwise anonymous.
const VENUES: [(&str, &str, Option<u32>, &[&str]); 22] = [
    ("neurips", "NeurIPS", Some(9), &["final", "preprint", "nonanonymous"]),
    ("nips", "NeurIPS", Some(9), &["final", "preprint"]),
    ("icml", "ICML", Some(8), &["accepted", "preprint"]),
    ("iclr", "ICLR", Some(9), &["final"]),
    ("tmlr", "TMLR", None, &["accepted", "preprint"]),
    ("colm", "COLM", Some(9), &["final", "preprint"]),
    ("acl", "ACL", Some(8), &[]),
    ("emnlp", "EMNLP", Some(8), &[]),
    ("naacl", "NAACL", Some(8), &[]),
    ("aaai", "AAAI", Some(7), &[]),
    ("cvpr", "CVPR", Some(8), &[]),
    ("iccv", "ICCV", Some(8), &[]),
    ("jmlr", "JMLR", None, &[]),
    ("acmart", "ACM", None, &[]),
    ("ieee", "IEEE", None, &[]),
    ("revtex", "APS (REVTeX)", None, &[]),
    ("elsarticle", "Elsevier", None, &[]),
    ("llncs", "Springer LNCS", None, &[]),
    ("aastex", "AAS", None, &[]),
    ("mnras", "MNRAS", None, &[]),
    ("achemso", "ACS", None, &[]),
    ("amsart", "AMS", None, &[]),
];
/// Any document may use these.
const MERE_HELPERS: [&str; 2] = ["ieeetrantools", "jmlrutils"];

impl Venue {
    pub fn of(document: &Document) -> Option<Self> {
        let doc_class = Some(document.class().to_owned()).filter(|class| !class.is_empty())?;
        let known = document.packages.iter().find_map(|(package, options)| {
            let package = Some(package.to_lowercase()).filter(|package| !MERE_HELPERS.contains(&&**package))?;
            Some((VENUES.iter().find(|(start, ..)| package.starts_with(start))?, options))
        });
        let Some(((start, name, page_limit, naming), options)) = known else {
            return Some(Self { name: "Unknown".to_owned(), doc_class, page_limit: None, anonymous: false });
        };
        let has = |wanted: &[&str]| options.iter().any(|option| wanted.contains(&option.trim_end_matches("=true")));
        // For ACM, `review` only numbers the lines.
        let anonymous = has(&["anonymous", "submission", "doubleblind"])
            || (has(&["review"]) && page_limit.is_some())
            || (!naming.is_empty() && !has(naming) && !document.text.contains(&format!("\\{start}finalcopy")));
        Some(Self { name: (*name).to_owned(), doc_class, page_limit: *page_limit, anonymous })
    }

    /// What its reviewers are usually asked to look for.
    pub fn checklist(&self) -> Vec<String> {
        let own: &[&str] = match &*self.name {
            "NeurIPS" => &[
                "the paper checklist is filled in",
                "limitations are discussed",
                "results have error bars",
                "compute, data and code are described",
                "broader impacts are considered",
            ],
            "ICML" => &["there is an impact statement", "the experiments can be reproduced from the text"],
            "ICLR" | "TMLR" | "COLM" => {
                &["the experiments can be reproduced from the text", "ethical concerns are addressed"]
            }
            "ACL" | "EMNLP" | "NAACL" => {
                &["there is a Limitations section", "data, licences and annotation are described"]
            }
            "AAAI" => &["the reproducibility checklist is filled in"],
            "ACM" => &["there are CCS concepts and keywords", "each figure has a \\Description"],
            "IEEE" => &["there are index terms", "the abstract has no citations, symbols or undefined abbreviations"],
            _ => &["the methods can be reproduced from the text", "limitations are stated"],
        };
        let limit = self.page_limit.map(|pages| format!("the main text is likely to fit {pages} pages"));
        let blind = self.anonymous.then(|| "nothing in the text, thanks or links identifies the authors".to_owned());
        own.iter().map(|point| (*point).to_owned()).chain(limit).chain(blind).collect()
    }
}
