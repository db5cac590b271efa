//! TeX's bitmap fonts, which give neither their name nor their letters. A font is told by the measures of its glyphs.

mod encodings;
mod metrics;

use std::collections::HashMap;

use hayro::{
    hayro_interpret::{
        BlendMode, CacheKey, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, LumaData, Paint, SoftMask,
        font::{Glyph, GlyphRun, PositionedGlyph},
        hayro_cmap::BfString,
    },
    kurbo::{Affine, BezPath, Rect},
};

pub use self::encodings::LARGE_SYMBOLS;
use self::metrics::{Bitmap, FAMILIES, Fit};

/// A family whose shapes are no further than this behind the best one's may be the right one too.
const NEAR_MISS: f64 = 0.08;
/// Far above what a letter has at the resolution of any printer.
const MOST_PIXELS: u64 = 1 << 20;

/// What a glyph was found to be.
#[derive(Clone, Copy)]
pub struct Told {
    pub character: char,
    /// On a square of 1,000 units. `None` if it is no bitmap.
    pub ink: Option<Rect>,
}

struct Measured {
    code: u8,
    ink: Option<Rect>,
    /// For want of a font that fits.
    guess: char,
    /// One for each family.
    fits: Vec<Option<Fit>>,
}

#[derive(Default)]
pub struct TexFonts {
    glyphs: HashMap<u128, Measured>,
    /// Some glyph fits no font, or fonts that disagree.
    pub has_guessed: bool,
}

impl TexFonts {
    /// One for each glyph of a run, or `None` where the font's own word stands.
    pub fn tell<'a>(&mut self, run: &[PositionedGlyph<'a>], paint: &Paint<'a>) -> Vec<Option<Told>> {
        let keys: Vec<_> = run.iter().map(|glyph| self.measure(glyph, paint)).collect();
        // A run is in one font. A space fits any.
        let inked: Vec<_> = keys.iter().flatten().map(|key| &self.glyphs[key]).filter(|it| it.ink.is_some()).collect();
        let fit = |at: usize| inked.iter().try_fold(Fit::ANY, |sum, glyph| sum.and(glyph.fits[at]?));
        let mut fitting: Vec<_> =
            FAMILIES.iter().enumerate().filter_map(|(at, family)| Some((fit(at)?.distance, family.encoding))).collect();
        fitting.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut encodings: Vec<_> =
            fitting.iter().filter(|it| it.0 < fitting[0].0 + NEAR_MISS).map(|it| it.1).collect();
        encodings.dedup();
        let mut told = |key: &u128| {
            let Measured { code, ink, guess, .. } = self.glyphs[key];
            let mut readings = encodings.iter().map(|encoding| encodings::character(encoding, code));
            let first = readings.next().filter(|_| ink.is_some());
            self.has_guessed |= first.map_or(guess != ' ', |first| readings.any(|other| other != first));
            Told { character: first.unwrap_or(guess), ink }
        };
        keys.iter().map(|key| key.as_ref().map(&mut told)).collect()
    }

    /// Returns the key of its measures.
    fn measure<'a>(&mut self, glyph: &Glyph<'a>, paint: &Paint<'a>) -> Option<u128> {
        let (Glyph::Type3(glyph), Ok(code)) = (glyph, u8::try_from(glyph.char_code())) else { return None };
        // Ghostscript names each bitmap after its code, whatever it shows.
        let said = glyph.as_unicode();
        let is_its_code = said == Some(BfString::Char(code.into()));
        // pdfTeX's names, such as `a97`, are also those of Zapf's dingbats, and a converter may have taken them so.
        let is_misread = matches!(said, Some(BfString::Char('\u{2460}'..='\u{27BF}')));
        if said.is_some() && !is_its_code && !is_misread {
            return None;
        }
        let key = glyph.cache_key() ^ u128::from(code);
        let measured = self.glyphs.entry(key).or_insert_with(|| {
            let mut ink = Ink::default();
            glyph.interpret(&mut ink, Affine::IDENTITY, Affine::IDENTITY, paint);
            let (Ink(bitmap), width) = (ink, glyph.advance_width().unwrap_or_default().into());
            let fits = FAMILIES.iter().map(|family| family.fit(code, width, bitmap.as_ref()?)).collect();
            let guess = if is_its_code { code.into() } else { encodings::character(encodings::LIKELIEST, code) };
            Measured { code, ink: bitmap.map(|it| it.area), guess, fits }
        });
        (said.is_none() || measured.ink.is_some()).then_some(key)
    }
}

fn shape(pixels: &LumaData) -> [f64; 9] {
    let (width, height, mut ninths) = (pixels.width as usize, pixels.height as usize, [0.0; 9]);
    for (y, row) in pixels.data.chunks_exact(width.max(1)).take(height).enumerate() {
        // Each pixel counts as three by three, since it may lie across two ninths, and a dash is only a few thick.
        for column in 0..3 {
            let ink = (column * width..(column + 1) * width).filter(|x| row[x / 3] > 127).count() as f64;
            (0..3).for_each(|part| ninths[3 * ((3 * y + part) / height) + column] += ink);
        }
    }
    let all = ninths.iter().sum::<f64>().max(1.0);
    ninths.map(|ink| ink / all)
}

/// Takes the bitmap that a glyph draws.
#[derive(Default)]
struct Ink(Option<Bitmap>);

impl<'a> Device<'a> for Ink {
    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let (width, height) = (image.width(), image.height());
        let area = props.transform.transform_rect_bbox(Rect::new(0.0, 0.0, width.into(), height.into()));
        if let Image::Stencil(stencil) = image
            && u64::from(width) * u64::from(height) <= MOST_PIXELS
        {
            stencil.with_stencil(|pixels, _| self.0 = Some(Bitmap { area, shape: shape(&pixels) }), None);
        }
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {}
    fn draw_glyph_run(&mut self, _: &GlyphRun<'_, 'a>, _: DrawProps<'a>, _: &DrawMode) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_transparency_group(&mut self) {}
}
