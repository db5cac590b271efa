//! What the codes of TeX's fonts stand for, under the names that `metrics.txt` uses.

use std::char::REPLACEMENT_CHARACTER;

/// The font of large symbols, by code.
pub const LARGE_SYMBOLS: &str = r"()[]⌊⌋⌈⌉{}⟨⟩|‖/\()()[]⌊⌋⌈⌉{}⟨⟩/\()[]⌊⌋⌈⌉{}⟨⟩/\/\⎛⎞⎡⎤⎣⎦⎢⎥⎧⎫⎩⎭⎨⎬⎪⏐⎝⎠⎜⎟⟨⟩⨆⨆∮∮⨀⨀⨁⨁⨂⨂∑∏∫⋃⋂⨄⋀⋁∑∏∫⋃⋂⨄⋀⋁∐∐ˆˆˆ˜˜˜[]⌊⌋⌈⌉{}√√√√√";

/// Characters, each string from a code on. The first that has a code counts, and the other codes are Latin-1's.
type Stretches = &'static [(usize, &'static str)];

const OT1: Stretches =
    &[(0, "ΓΔΘΛΞΠΣΥΦΨΩﬀﬁﬂﬃﬄıȷ`´ˇ˘¯˚¸ßæœøÆŒØ\u{337}!”#$%&’"), (0x3C, "¡=¿"), (0x5C, "“]ˆ˙‘"), (0x7B, "–—˝˜¨")];
const OT1_ITALIC: Stretches = &[(0x24, "£")];
const OT1_CAPITALS: Stretches = &[(0x0B, "↑↓'¡¿"), (0x3C, "<=>")];
const OT1_TYPEWRITER: Stretches =
    &[(0x0B, "↑↓'¡¿"), (0x20, " !\""), (0x27, "'"), (0x3C, "<=>"), (0x5C, r"\]^_`"), (0x7B, "{|}~")];
const T1: Stretches = &[
    (0, "`´ˆ˜¨˝˚ˇ˘¯˙¸˛‚‹›“”„«»–—\u{200C}0ıȷﬀﬁﬂﬃﬄ"),
    (0x27, "’"),
    (0x60, "‘"),
    (0x7F, "-ĂĄĆČĎĚĘĞĹĽŁŃŇŊŐŔŘŚŠŞŤŢŰŮŸŹŽŻĲİđ§ăąćčďěęğĺľłńňŋőŕřśšşťţűůÿźžżĳ¡¿£"),
    (0xD7, "Œ"),
    (0xDF, "ẞ"),
    (0xF7, "œ"),
    (0xFF, "ß"),
];
/// As they were typed, so that code still runs.
const T1_TYPEWRITER: Stretches = &[(0x27, "'"), (0x60, "`")];
/// The signs that go with T1.
const TS1: Stretches = &[
    (0, "`´ˆ˜¨˝˚ˇ˘¯˙¸˛‚����„��––\u{200C}←→⁀⁀⁀⁀�\u{200C}␢"),
    (0x2D, "⹀"),
    (0x3C, "⟨−⟩"),
    (0x4D, "℧�◯"),
    (0x57, "Ω���⟦�⟧↑↓`�⋆⚮†"),
    (0x6C, "❧⚭♪"),
    (0x7E, "˷⹀˘ˇ˝‶†‡‖‰•℃$¢ƒ₡₩₦₲₱₤℞‽⸘₫™‱¶฿№⁒℮◦℠⁅⁆"),
    (0xAB, "🄯¬℗"),
    (0xB5, "μ¶·※¹º√¼½¾€"),
    (0xD6, "×"),
    (0xF6, "÷"),
];
/// Maths italic.
const OML: Stretches = &[
    (0, "ΓΔΘΛΞΠΣΥΦΨΩαβγδϵζηθικλμνξπρστυϕχψωεϑϖϱςφ↼↽⇀⇁��▷◁"),
    (0x3A, ".,</>⋆∂"),
    (0x5B, "♭♮♯⌣⌢ℓ"),
    (0x7B, "ıȷ℘\u{20D7}⁀"),
];
/// Maths symbols.
const OMS: Stretches = &[
    (0, "−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯◦•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻←→↑↓↔↗↘≃⇐⇒⇑⇓⇔↖↙∝′∞∈∋△▽\u{338}∣∀∃¬∅ℜℑ⊤⊥ℵ"),
    (0x5B, r"∪∩⊎∧∨⊢⊣⌊⌋⌈⌉{}⟨⟩|∥↕⇕\≀√⨿∇∫⊔⊓⊑⊒§†‡¶♣♢♡♠"),
];
const OMX: Stretches = &[(0, LARGE_SYMBOLS), (0x75, "⏐�‖↑↓����⇑⇓")];
const AMS_A: Stretches = &[
    (0, "⊡⊞⊠□■▪◊⧫↻↺⇌⇋⊟⊩⊪⊨↠↞⇇⇉⇈⇊↾⇂↿⇃↣↢⇆⇄↰↱⇝↭↫↬≗≿≳⪆⊸∴∵≑≜≾≲⪅⪕⪖⋞⋟≼≦⩽≶‵-≓≒≽≧⩾≷"),
    (0x40, "⊏⊐⊳⊲⊵⊴★≬▼▶◀→←△▲▽≖⋚⋛⪋⪌¥⇛⇚✓⊻⊼⩞∠∡∢∝⌣⌢⋐⋑⋓⋒⋏⋎⋋⋌⫅⫆≏≎⋘⋙⌜⌝®Ⓢ⋔∔∽⋍⌞⌟✠∁⊺⊚⊛⊝"),
];
const AMS_B: Stretches = &[
    (0, "≨≩≰≱≮≯⊀⊁≨≩≰≱⪇⪈⋠⋡⋨⋩⋦⋧≰≱⪵⪶⪹⪺⪉⪊≁≇╱╲⊊⊋⊈⊉⫋⫌⫋⫌⊊⊋⊈⊉∦∤∤∦⊬⊮⊭⊯⋭⋬⋪⋫↚↛⇍⇏⇎↮⋇∅"),
    (0x40, "∄𝔸𝔹ℂ𝔻𝔼𝔽𝔾ℍ𝕀𝕁𝕂𝕃𝕄ℕ𝕆ℙℚℝ𝕊𝕋𝕌𝕍𝕎𝕏𝕐ℤˆˆ˜˜�Ⅎ⅁����℧ð≂ℶℷℸ⋖⋗⋉⋊∣∥∖∼≈≊⪸⪷↶↷ϝϰ𝕜ℏℏ϶"),
];

/// The likeliest encoding of a font that cannot be told.
pub const LIKELIEST: &str = "T1";

pub fn character(encoding: &str, code: u8) -> char {
    let (changes, stretches): (Stretches, Stretches) = match encoding {
        "OT1" => (&[], OT1),
        "OT1-italic" => (OT1_ITALIC, OT1),
        "OT1-capitals" => (OT1_CAPITALS, OT1),
        "OT1-typewriter" => (OT1_TYPEWRITER, OT1),
        "T1" => (&[], T1),
        "T1-typewriter" => (T1_TYPEWRITER, T1),
        "TS1" => (&[], TS1),
        "OML" => (&[], OML),
        "OMS" => (&[], OMS),
        "OMX" => (&[], OMX),
        "AMSa" => (&[], AMS_A),
        "AMSb" => (&[], AMS_B),
        _ => return REPLACEMENT_CHARACTER,
    };
    let within = |(first, characters): &(usize, &str)| characters.chars().nth(usize::from(code).checked_sub(*first)?);
    changes.iter().chain(stretches).find_map(within).unwrap_or(code.into())
}
