//! Changes to a profile's text that keep its comments and layout.

use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::{
    agent::profile::{BUILT_IN, Profile},
    tune::Edit,
};

pub fn all(text: &str, now: &Profile) -> Vec<Edit> {
    let parse = |text: &str| text.parse::<DocumentMut>().unwrap_or_default();
    let (current, inherited) = (parse(text), parse(&now.source));
    let mut patches: Vec<(String, Item)> =
        parse(include_str!("edits.toml")).iter().map(|(reason, patch)| (reason.to_owned(), patch.clone())).collect();
    // A profile that builds on another keeps it.
    patches.retain(|(_, patch)| {
        patch.get("extends").is_none() || current.get("extends").is_none_or(|it| it.as_str() == Some("default"))
    });
    for (profile, built_in) in BUILT_IN {
        for (name, rule) in entries(parse(built_in).get("rule"))
            .filter(|(name, _)| inherited.get("rule").and_then(|it| it.get(name)).is_none())
        {
            let rules = Item::Table(Table::from_iter([(name, rule.clone())]));
            patches
                .push((format!("the rule `{name}` of `{profile}`"), Item::Table(Table::from_iter([("rule", rules)]))));
        }
    }
    let apply = |(reason, patch): (String, Item)| {
        let mut changed = current.clone();
        entries(Some(&patch)).for_each(|(key, value)| lay_over(changed.as_table_mut(), key, value));
        Edit { reason, text: changed.to_string() }
    };
    patches.into_iter().map(apply).collect()
}

fn entries(item: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    item.and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter)
}

/// Settings may be written in either letter case.
fn lay_over(table: &mut dyn TableLike, key: &str, value: &Item) {
    let own = table.iter().map(|(own, _)| own).find(|own| own.eq_ignore_ascii_case(key)).unwrap_or(key).to_owned();
    match (table.get_mut(&own), value.as_array()) {
        (Some(Item::Value(toml_edit::Value::Array(names))), Some(more)) if key == "remove_tools" => {
            let new: Vec<_> =
                more.iter().filter(|name| names.iter().all(|known| known.as_str() != name.as_str())).cloned().collect();
            names.extend(new);
        }
        _ if value.is_table_like() => {
            let mut fresh = Table::new();
            fresh.set_implicit(true);
            if let Some(inner) = table.entry(&own).or_insert(Item::Table(fresh)).as_table_like_mut() {
                entries(Some(value)).for_each(|(key, value)| lay_over(inner, key, value));
            }
        }
        _ => {
            let mut value = value.clone();
            value.as_value_mut().into_iter().for_each(|value| value.decor_mut().clear());
            table.insert(&own, value);
        }
    }
}

pub fn prunings(text: &str, original: &str) -> Vec<Edit> {
    let [now, original] = [text, original].map(|text| text.parse::<DocumentMut>().unwrap_or_default());
    let added = ["rule", "prompt"].into_iter().flat_map(|kind| {
        let original = &original;
        entries(now.get(kind))
            .filter(move |(name, _)| original.get(kind).and_then(|it| it.get(name)).is_none())
            .map(move |(name, _)| (kind, name))
    });
    let without = |(kind, name): (&str, &str)| {
        let mut pruned = now.clone();
        pruned.get_mut(kind).and_then(Item::as_table_like_mut).and_then(|table| table.remove(name));
        Edit { reason: format!("without {kind}.{name}"), text: pruned.to_string() }
    };
    added.map(without).collect()
}
