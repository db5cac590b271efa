//! What people have typed on a page: the values of a form, and comments.

use hayro::{
    hayro_interpret::RectExt,
    hayro_syntax::{
        object::{self, Array, Dict, Name, Object},
        page::Page,
    },
    kurbo::Affine,
};

use super::{characters::decoded, layout::Remark};

/// A field takes what it lacks from its parents, which a damaged file may arrange in a ring.
const MOST_PARENTS: usize = 16;
const HIDDEN: u32 = 2;

pub fn of(page: &Page<'_>, onto_sheet: Affine) -> Vec<Remark> {
    let remark = |annotation: Dict<'_>| {
        let area = onto_sheet.transform_rect_bbox(annotation.get::<object::Rect>(b"Rect")?.to_kurbo());
        let (label, text) = match &*annotation.get::<Name<'_>>(b"Subtype")? {
            b"Widget" => field(&annotation)?,
            b"Link" | b"Popup" => return None,
            _ => ("Comment".to_owned(), text_of(annotation.get(b"Contents")?)?),
        };
        let is_shown = annotation.get::<u32>(b"F").unwrap_or(0) & HIDDEN == 0 && !text.trim().is_empty();
        is_shown.then(|| Remark { text: format!("[{label}: {}]", crate::text::excerpt(&text, usize::MAX)), area })
    };
    let annotations = page.raw().get::<Array<'_>>(b"Annots").unwrap_or_default();
    annotations.filter_iter::<Dict<'_>>().filter_map(remark).collect()
}

fn field(widget: &Dict<'_>) -> Option<(String, String)> {
    let family = || std::iter::successors(Some(widget.clone()), |it| it.get(b"Parent")).take(MOST_PARENTS);
    let inherited = |key: &[u8]| family().find_map(|it| text_of(it.get(key)?));
    // The buttons of a group share a value, and each has its own state.
    let value = match widget.get::<Name<'_>>(b"AS").filter(|_| inherited(b"FT").is_some_and(|kind| kind == "Btn")) {
        Some(state) => decoded(&state),
        None => inherited(b"V")?,
    };
    Some((inherited(b"T").unwrap_or_else(|| "Field".to_owned()), value))
}

fn text_of(value: Object<'_>) -> Option<String> {
    match value {
        Object::String(text) => Some(decoded(&text)),
        Object::Name(name) => Some(decoded(&name)),
        Object::Array(choices) => {
            Some(choices.filter_iter::<object::String<'_>>().map(|it| decoded(&it)).collect::<Vec<_>>().join(", "))
        }
        _ => None,
    }
}
