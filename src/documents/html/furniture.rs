//! Removing what surrounds a page's content: scripts, menus, banners and lists of links.

use dom_query::{Document, NodeRef};

/// A class or id with one of these words is furniture if its text is mostly links.
const SUSPECT_WORDS: &str = "nav navbar navigation navheader navfooter menu mainmenu breadcrumb breadcrumbs header \
                             footer sidebar toc share social related promo advert ads pagination";
const SUSPECT_TAGS: [&str; 3] = ["header", "footer", "aside"];
const CONSENT_BYTES: usize = 1500;

/// What was removed, and may yet matter if nothing else is there.
#[derive(Default)]
pub struct Remains {
    pub has_scripts: bool,
    pub noscript: String,
    pub refresh: Option<String>,
}

pub fn remove(document: &Document) -> Remains {
    let (mut remains, mut unvisited) = (Remains::default(), document.root().element_children());
    let page_bytes = document.select_single("body").nodes().first().map_or(0, text_bytes);
    while let Some(node) = unvisited.pop() {
        let attribute = |name| node.attr(name).unwrap_or_default().to_ascii_lowercase();
        let goes = match &*node.node_name().unwrap_or_default() {
            "script" => {
                remains.has_scripts = true;
                !attribute("type").starts_with("math/tex")
            }
            "noscript" => {
                remains
                    .noscript
                    .insert_str(0, &if node.first_element_child().is_some() { node.inner_html() } else { node.text() });
                true
            }
            "meta" if attribute("http-equiv") == "refresh" => {
                remains.refresh = node
                    .attr("content")
                    .and_then(|it| Some(it.split_once('=')?.1.trim_matches([' ', '\'', '"']).to_owned()));
                true
            }
            "style" | "template" | "select" => true,
            "html" | "body" | "main" | "article" => false,
            tag => is_furniture(&node, tag, page_bytes),
        };
        if goes {
            node.remove_from_parent();
        } else {
            unvisited.extend(node.element_children());
        }
    }
    remains
}

fn is_furniture(node: &NodeRef, tag: &str, page_bytes: usize) -> bool {
    let names = [node.attr("class"), node.attr("id")]
        .into_iter()
        .flatten()
        .map(|name| name.to_ascii_lowercase())
        .collect::<Vec<_>>()
        .join(" ");
    let is_named =
        |words: &str| names.split([' ', '-', '_']).any(|name| words.split_whitespace().any(|word| word == name));
    let role = node.attr("role").unwrap_or_default();
    if tag == "a" || tag == "span" {
        // Permalink signs, and the second, drawn copy of a formula.
        return names.split(' ').any(|name| ["headerlink", "katex-html", "mathjax_preview"].contains(&name));
    }
    let is_block = ["div", "section", "ul", "table", "form"].contains(&tag) && !names.is_empty();
    let is_suspect = SUSPECT_TAGS.contains(&tag) || (is_block && is_named(SUSPECT_WORDS));
    let is_navigation = tag == "nav" || ["navigation", "search"].contains(&&*role);
    // A paper's "informed consent" is prose.
    let is_consent = is_block
        && ((is_named("cookie cookies") && is_named("banner bar notice popup dialog consent"))
            || (is_named("consent") && is_named("banner bar popup dialog")));
    if !(is_suspect || is_navigation || is_consent) {
        return false;
    }
    let (bytes, inside) = (text_bytes(node), node.descendants());
    let link_bytes: usize = inside.iter().filter(|node| node.has_name("a")).map(text_bytes).sum();
    // On an index page, the links are the content.
    let is_content =
        bytes * 10 > page_bytes * 8 || inside.iter().any(|node| node.has_name("h1") || node.has_name("main"));
    !is_content && (is_navigation || (is_consent && bytes < CONSENT_BYTES) || link_bytes * 2 > bytes)
}

fn text_bytes(node: &NodeRef) -> usize {
    let is_code =
        |node: &NodeRef| node.parent().is_some_and(|parent| parent.has_name("script") || parent.has_name("style"));
    node.descendants_it().filter(|node| node.is_text() && !is_code(node)).map(|text| text.text().trim().len()).sum()
}
