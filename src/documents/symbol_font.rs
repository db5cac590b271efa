//! The Symbol font, which documents use for Greek letters and signs under codes of its own.

/// Its characters, from these codes on.
const SYMBOLS: [(usize, &str); 2] = [
    (0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
    (0xA1, "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"),
];

pub fn character(code: usize) -> Option<char> {
    SYMBOLS.iter().find_map(|(first, characters)| characters.chars().nth(code.checked_sub(*first)?))
}
