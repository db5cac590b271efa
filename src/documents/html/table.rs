//! Markdown has only plain grids under one header row. Given any other table, the converter drops cells
//! or puts them in the wrong columns.

use dom_query::NodeRef;

const MAX_SPAN: usize = 100;

/// Rewrites a table as such a grid, or as plain blocks if it only lays out the page.
pub fn regularise(table: &NodeRef) {
    let parts = table.element_children();
    let rows: Vec<NodeRef> =
        parts.iter().flat_map(NodeRef::element_children).filter(|row| row.has_name("tr")).collect();
    let cells = |row: &NodeRef<'_>| row.element_children().len();
    let holds = |names: &[&str]| table.descendants_it().any(|node| names.iter().any(|name| node.has_name(name)));
    let holds_blocks = holds(&["table", "h1", "h2", "h3"]) || (holds(&["pre"]) && !holds(&["th"]));
    if holds_blocks || rows.len() < 2 || rows.iter().all(|row| cells(row) < 2) {
        let cells = rows.iter().flat_map(NodeRef::element_children).collect::<Vec<_>>();
        cells.iter().chain(&rows).chain(&parts).chain([table]).for_each(|node| node.rename("div"));
        return;
    }

    table.descendants().iter().filter(|node| node.has_name("pre")).for_each(|code| code.rename("code"));
    let mut html: String = parts
        .iter()
        .filter(|part| part.has_name("caption"))
        .map(|caption| format!("<p>{}</p>", caption.inner_html()))
        .collect();
    html += "<table>";
    // For each column, the cell that reaches down into it and for how many more rows.
    let mut spanning: Vec<(String, usize)> = Vec::new();
    for (row, tag) in rows.iter().zip(["th"].into_iter().chain(std::iter::repeat("td"))) {
        let mut column = 0;
        for cell in row.element_children() {
            let span = |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1).clamp(1, MAX_SPAN);
            column += spanning.iter().skip(column).take_while(|(_, rows_left)| *rows_left > 0).count();
            let end = column + span("colspan");
            spanning.resize(spanning.len().max(end), Default::default());
            spanning[column..end].fill((String::new(), span("rowspan")));
            spanning[std::mem::replace(&mut column, end)].0 = cell.inner_html().to_string();
        }
        html += "<tr>";
        for (content, rows_left) in &mut spanning {
            html += &format!("<{tag}>{}</{tag}>", if *rows_left > 0 { content } else { "" });
            *rows_left = rows_left.saturating_sub(1);
        }
    }
    table.replace_with_html(html + "</table>");
}
