//! In OpenDocument, a cell without a style has that of its row or of its column.

use std::borrow::Cow;

use super::{Styles, attribute};
use crate::text::pattern;

pub const CELL_STYLES: &str = "table-cell";

#[derive(Default)]
struct Table<'a> {
    /// Each style with the number of the column that follows it, since one may be repeated.
    columns: Vec<(usize, Option<&'a str>)>,
    row: Option<&'a str>,
    column: usize,
}

impl<'a> Table<'a> {
    /// The styles of the next cells, each with the number of cells that it covers.
    fn styles(&self, count: usize) -> impl Iterator<Item = (&'a str, usize)> {
        let (mut start, end) = (self.column, self.column.saturating_add(count));
        std::iter::from_fn(move || {
            let column = self.columns.get(self.columns.partition_point(|(end, _)| *end <= start));
            let (next, style) = column.copied().unwrap_or((end, None));
            let covered = next.min(end) - start;
            start += covered;
            (covered > 0).then_some((self.row.or(style).unwrap_or("Default"), covered))
        })
    }
}

/// Names the style in each cell that has content. One that is repeated under several styles is written for each.
pub fn with_cell_styles<'a>(xml: &'a str, styles: &Styles) -> Cow<'a, str> {
    if !styles.has_a_look_in(CELL_STYLES) {
        return xml.into();
    }
    let (mut named, mut done, mut tables) = (String::new(), 0, Vec::<Table>::new());
    for found in pattern!(r"<(/?table:(?:table|table-column|table-row|(?:covered-)?table-cell))(?:[\s/][^>]*)?>")
        .captures_iter(xml)
    {
        let (start, (tag, [name])) = (found.get_match().start(), found.extract());
        let count = attribute(tag, "table:number-columns-repeated").and_then(|it| it.parse().ok()).unwrap_or(1);
        let of_cells = attribute(tag, "table:default-cell-style-name");
        match (name, tables.last_mut()) {
            _ if start < done => {}
            ("table:table", _) => tables.push(Table::default()),
            ("/table:table", _) => drop(tables.pop()),
            ("table:table-column", Some(table)) => {
                let first = table.columns.last().map_or(0, |(end, _)| *end);
                table.columns.push((first.saturating_add(count), of_cells));
            }
            ("table:table-row", Some(table)) => (table.row, table.column) = (of_cells, 0),
            ("table:table-cell" | "table:covered-table-cell", Some(table)) => {
                if name == "table:table-cell" && !tag.ends_with("/>") && !tag.contains("table:style-name=") {
                    let whole = pattern!(r"(?s)^.*?</table:table-cell>");
                    let content = if count > 1 { whole.find(&xml[start..]) } else { None };
                    let end = start + content.map_or(tag.len(), |content| content.end());
                    let rest = pattern!(r#"\stable:number-columns-repeated="\d*""#)
                        .replace(&xml[start + 1 + name.len()..end], "");
                    named += &xml[done..start];
                    for (style, count) in table.styles(count) {
                        let repeats = if count > 1 {
                            format!(r#" table:number-columns-repeated="{count}""#)
                        } else {
                            String::new()
                        };
                        named += &format!(r#"<{name} table:style-name="{style}"{repeats}{rest}"#);
                    }
                    done = end;
                }
                table.column = table.column.saturating_add(count);
            }
            _ => {}
        }
    }
    (named + &xml[done..]).into()
}
