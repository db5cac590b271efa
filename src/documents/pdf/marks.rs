//! What a page draws, in the order in which it draws it: letters, and the rules between them.

use hayro::{
    hayro_interpret::{
        BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
        font::{Glyph, GlyphRun},
        hayro_cmap::WritingMode,
    },
    hayro_syntax::object::{self, Dict},
    kurbo::{Affine, BezPath, Point, Rect, Shape, Vec2},
};

use super::{
    characters,
    layout::{AXIS, Letter, Rule, Sheet},
    pictures::Figures,
    tex_fonts::TexFonts,
};

/// In points.
const THICKEST_RULE: f64 = 2.5;
/// In degrees. The text behind a scan follows the scan's slant.
const SLANT: f64 = 10.0;
/// Both are far above what a page of print has. A plot may have any number of strokes.
const MOST_LETTERS: usize = 500_000;
const MOST_RULES: usize = 5000;

pub struct Marks<'a> {
    /// One for each direction of writing, by its angle in degrees.
    sheets: Vec<(f64, Sheet)>,
    /// Each with the number of letters that were drawn before it, in all directions.
    rules: Vec<(Rect, Vec<usize>)>,
    clips: Vec<Rect>,
    /// For each open span of marked content: what its letters stand for, if it says, and where they begin.
    spans: Vec<Option<(String, Vec<usize>)>>,
    last_y: f64,
    pub has_picture: bool,
    tex_fonts: &'a mut TexFonts,
    figures: &'a mut Figures,
}

impl<'a> Marks<'a> {
    pub fn new(page: Rect, figures: &'a mut Figures, tex_fonts: &'a mut TexFonts) -> Self {
        let sheets = vec![(0.0, Sheet::default())];
        Self {
            sheets,
            rules: Vec::new(),
            clips: vec![page],
            spans: Vec::new(),
            last_y: 0.0,
            has_picture: false,
            tex_fonts,
            figures,
        }
    }

    /// Each is turned so that it reads from left to right. The upright one comes first.
    pub fn into_sheets(self) -> Vec<Sheet> {
        let with_rules = |(at, (angle, sheet)): (usize, (f64, Sheet))| {
            let rule = |(area, counts): &(Rect, Vec<usize>)| Rule {
                area: upright(angle).transform_rect_bbox(*area),
                after: counts.get(at).copied().unwrap_or(0),
            };
            Sheet { rules: self.rules.iter().filter(|_| angle % 90.0 == 0.0).map(rule).collect(), ..sheet }
        };
        self.sheets.into_iter().enumerate().map(with_rules).collect()
    }

    fn counts(&self) -> Vec<usize> {
        self.sheets.iter().take(4).map(|(_, sheet)| sheet.letters.len()).collect()
    }

    fn add_rule(&mut self, area: Rect) {
        let (thickness, length) = (area.size().min_side(), area.size().max_side());
        if thickness < THICKEST_RULE && length > 2.0 * thickness && self.rules.len() < MOST_RULES {
            self.rules.push((area, self.counts()));
        }
    }

    fn clip(&self) -> Rect {
        self.clips.last().copied().unwrap_or_default()
    }

    fn letters(&mut self, angle: f64) -> &mut Vec<Letter> {
        let at = self.sheets.iter().position(|(known, _)| *known == angle).unwrap_or_else(|| {
            self.sheets.push((angle, Sheet::default()));
            self.sheets.len() - 1
        });
        &mut self.sheets[at].1.letters
    }
}

fn upright(angle: f64) -> Affine {
    Affine::rotate(-angle.to_radians())
}

fn angle_of(direction: Vec2) -> f64 {
    let angle = direction.atan2().to_degrees();
    let square = (angle / 90.0).round() * 90.0;
    if (angle - square).abs() < SLANT { square } else { angle.round() }.rem_euclid(360.0)
}

impl<'a> Device<'a> for Marks<'_> {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let (glyphs, clip) = (run.glyphs(), self.clip().inflate(1.0, 1.0));
        let Some(first) = glyphs.first() else { return };
        // A glyph is drawn on a square of 1,000 units.
        let [a, b, c, d, ..] = (props.transform * first.transform()).as_coeffs().map(|it| it * 1000.0);
        let (along, up) = (Vec2::new(a, b), Vec2::new(c, d));
        let size = along.normalize().cross(up).abs();
        let is_within = |area: Rect, placed: Affine| {
            let origin = props.transform * placed * Point::ZERO;
            area.contains(origin) || area.contains(origin + 0.5 * (along + up))
        };
        if !glyphs.iter().any(|glyph| is_within(clip, glyph.transform())) || !size.is_normal() {
            return;
        }
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let angle = angle_of(if is_vertical { -up } else { along });
        let slant = (upright(angle) * along.to_point()).to_vec2();
        let level = if is_vertical { Affine::IDENTITY } else { Affine::skew(0.0, -slant.y / slant.x) };
        let (mut drawn_y, page) = (self.last_y, self.clips[0].inflate(1.0, 1.0));
        let told = match &**first {
            Glyph::Type3(_) => self.tex_fonts.tell(glyphs, &props.paint),
            Glyph::Outline(_) => Vec::new(),
        };
        let (turn, letters) = (level * upright(angle) * props.transform, self.letters(angle));
        // What a cell or a plot cuts off is kept, since half a number is worse than none.
        let shown = glyphs.iter().enumerate().filter(|(_, glyph)| is_within(page, glyph.transform()));
        for (at, glyph) in shown.take(MOST_LETTERS.saturating_sub(letters.len())) {
            let told = told.get(at).copied().flatten();
            let (place, text) = (turn * glyph.transform(), characters::of(glyph, told));
            let Point { x, mut y } = place * Point::ZERO;
            let advance = match &**glyph {
                Glyph::Outline(outline) => outline.advance_width(),
                Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let width = if is_vertical { size } else { f64::from(advance.unwrap_or(500.0)) * place.as_coeffs()[0] };
            if let Some(ink) = characters::hanging_ink(glyph, told, &text) {
                y = (place * ink.center()).y + AXIS * size;
            }
            let last_y = std::mem::replace(&mut drawn_y, y);
            // Behind a scan, each word has a size and a line of its own guessing.
            let is_guessed = |last: &&Letter| {
                matches!(mode, DrawMode::Invisible) && (last_y - y).abs() < 0.5 * size && last.left < x
            };
            let (y, size) = letters.last().filter(is_guessed).map_or((y, size), |last| (last.y, last.size));
            letters.push(Letter { text, left: x, right: x + width.abs(), y, size, folded: 0.0 });
        }
        self.last_y = drawn_y;
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        if self.rules.len() >= MOST_RULES {
            return;
        }
        let edges = match mode {
            DrawMode::Fill(_) => vec![path.control_box()],
            _ => path.segments().take(MOST_RULES).map(|edge| edge.bounding_box()).collect(),
        };
        edges.into_iter().for_each(|edge| self.add_rule(props.transform.transform_rect_bbox(edge)));
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        // dvips draws a rule as one stretched pixel.
        if image.width().max(image.height()) == 1 {
            return self.add_rule(props.transform.transform_rect_bbox(Rect::new(0.0, 0.0, 1.0, 1.0)));
        }
        self.has_picture = true;
        self.figures.offer(&image);
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.clips.push(self.clip().intersect(clip.path.control_box()));
    }

    fn pop_clip(&mut self) {
        self.clips.truncate(self.clips.len().max(2) - 1);
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let meant = properties.and_then(|it| it.get::<object::String<'_>>(b"ActualText"));
        self.spans.push(meant.map(|text| (characters::decoded(&text), self.counts())));
    }

    fn end_marked_content(&mut self) {
        let Some((mut meant, counts)) = self.spans.pop().flatten() else { return };
        for ((_, sheet), start) in self.sheets.iter_mut().zip(counts) {
            let drawn = sheet.letters.split_off(start.min(sheet.letters.len()));
            let whole = drawn.into_iter().reduce(|whole, next| whole.spanning(&next));
            sheet.letters.extend(whole.map(|whole| Letter { text: std::mem::take(&mut meant), ..whole }));
        }
    }

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_transparency_group(&mut self) {}
}
