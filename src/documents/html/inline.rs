//! Rewriting the elements whose meaning the Markdown converter would lose.

use dom_query::NodeRef;
use reqwest::Url;

use crate::text::raised;

use super::table;

/// Call it on children before their parents.
pub fn simplify(node: &NodeRef, base: Option<&Url>) {
    let Some(tag) = node.node_name().filter(|_| node.is_element()) else { return };
    let target = |attribute| {
        let url =
            node.attr(attribute).filter(|target| !target.starts_with('#')).and_then(|target| base?.join(&target).ok());
        url.filter(|url| ["http", "https", "mailto", "ftp"].contains(&url.scheme()))
    };
    let parts = || node.element_children().iter().map(|part| part.text().trim().to_owned()).collect::<Vec<_>>();
    match &*tag {
        "a" => match target("href").filter(|_| !node.text().trim().is_empty()) {
            Some(url) => {
                node.remove_attr("title");
                node.set_attr("href", url.as_str());
            }
            None => node.rename("span"),
        },
        // An image without a description is decoration.
        "img" => match (node.attr_or("alt", "").trim(), target("src")) {
            (alt, Some(url)) if alt.len() > 12 || node.parent().is_some_and(|parent| parent.has_name("figure")) => {
                become_text(node, &format!("![{alt}]({url})"));
            }
            (alt, _) => become_text(node, alt),
        },
        "iframe" | "frame" | "embed" => {
            become_text(node, &target("src").map(|url| format!(" [Embedded: {url} ] ")).unwrap_or_default())
        }
        "svg" => become_text(node, &node.attr_or("aria-label", "")),
        "sup" if node.text().starts_with('[') => node.rename("span"),
        "sup" | "sub" if !node.text().trim().is_empty() => {
            become_text(node, &raised(if &*tag == "sup" { '^' } else { '_' }, node.text().trim()))
        }
        "del" | "s" | "strike" => become_text(node, &format!("~~{}~~", node.text())),
        "script" => become_text(node, &format!("${}$", node.text().trim())),
        "math" => {
            let annotation = node
                .descendants_it()
                .find(|part| part.has_name("annotation") && part.attr_or("encoding", "").contains("tex"));
            let tex = node.attr("alttext").or(annotation.map(|it| it.text())).unwrap_or_else(|| node.text());
            become_text(node, &format!("${}$", tex.trim()));
        }
        "msqrt" => become_text(node, &format!("\\sqrt{{{}}}", node.text())),
        "mfrac" | "mroot" | "msup" | "msub" | "msubsup" | "munder" | "mover" | "munderover" => {
            match (&*tag, &parts()[..]) {
                ("mfrac", [above, below]) => become_text(node, &format!("\\frac{{{above}}}{{{below}}}")),
                ("mroot", [base, degree]) => become_text(node, &format!("\\sqrt[{degree}]{{{base}}}")),
                ("msup" | "mover", [base, above]) => become_text(node, &(base.clone() + &raised('^', above))),
                (_, [base, below]) => become_text(node, &(base.clone() + &raised('_', below))),
                (_, [base, below, above]) => {
                    become_text(node, &(base.clone() + &raised('_', below) + &raised('^', above)))
                }
                _ => {}
            }
        }
        // Sortable tables hide a key beside each value.
        "span"
            if is_hidden(node)
                && node.parent().is_some_and(|cell| cell.has_name("td") && cell.text() != node.text()) =>
        {
            node.remove_from_parent()
        }
        "span" if is_hidden(node) => become_text(node, &format!(" {} ", node.text())),
        "span" if ["cell", "gridcell", "columnheader", "rowheader"].contains(&&*node.attr_or("role", "")) => {
            node.append_child(&node.tree.new_text(" | "))
        }
        "pre" | "code" => flatten_code(node),
        "table" => table::regularise(node),
        _ => {}
    }
}

fn is_hidden(node: &NodeRef) -> bool {
    node.has_attr("hidden") || node.attr("style").is_some_and(|style| style.replace(' ', "").contains("display:none"))
}

fn become_text(node: &NodeRef, text: &str) {
    node.replace_with(&node.tree.new_text(text));
}

/// Markup inside code would come out as asterisks and brackets that are not in the code.
fn flatten_code(code: &NodeRef) {
    let children = code.element_children();
    // The inner element names the language.
    if children.is_empty() || matches!(&children[..], [only] if only.has_name("code")) {
        return;
    }
    for part in code.descendants().iter().rev() {
        if part.has_name("br") || ((part.has_name("div") || part.has_name("p")) && !part.text().ends_with('\n')) {
            part.append_child(&code.tree.new_text("\n"));
        }
    }
    code.set_text(code.text());
}
