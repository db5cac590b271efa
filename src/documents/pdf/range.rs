use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Page numbers from 1, as in `2-5,9,12-`. Kept sorted and without overlap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PageRange(Vec<(u32, u32)>);

impl PageRange {
    pub fn all() -> Self {
        Self(vec![(1, u32::MAX)])
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|(first, last)| *first..=*last)
    }

    /// What lies from `first` to `last`, if anything.
    pub fn within(&self, first: u32, last: u32) -> Option<Self> {
        let spans =
            self.0.iter().map(|span| (span.0.max(first), span.1.min(last))).filter(|(first, last)| first <= last);
        Some(Self(spans.collect())).filter(|range| !range.0.is_empty())
    }
}

impl FromStr for PageRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let span = |text: &str| {
            let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
            let last = if last.trim().is_empty() { u32::MAX } else { last.trim().parse().ok()? };
            Some((first.trim().parse().ok()?, last)).filter(|(first, last)| (1..=*last).contains(first))
        };
        let spans = text
            .split(',')
            .take(1001)
            .map(span)
            .collect::<Option<Vec<(u32, u32)>>>()
            .filter(|spans| spans.len() <= 1000);
        let mut spans = spans.ok_or("Give pages as `3`, `2-5`, `7-` or `1,4-6`, counting from 1.")?;
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        Ok(Self(spans))
    }
}

impl fmt::Display for PageRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spans = self.0.iter().map(|span| match *span {
            (first, u32::MAX) => format!("{first}-"),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        formatter.write_str(&spans.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::PageRange;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_range_holds_each_named_page_once_and_reads_back(spans in prop::collection::vec((1u32..30, 0u32..5), 1..5)) {
            let text = spans.iter().map(|(first, more)| format!(" {first} - {}", first + more)).collect::<Vec<_>>().join(",");
            let range: PageRange = text.parse().unwrap();
            let named: BTreeSet<u32> = spans.iter().flat_map(|(first, more)| *first..=first + more).collect();
            prop_assert!(range.iter().eq(named));
            prop_assert_eq!(range.to_string().parse::<PageRange>(), Ok(range));
        }
    }
}
