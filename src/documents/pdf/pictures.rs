//! Whole pages, and the pictures embedded in them, as PNGs.

use hayro::{
    PixmapSettings, RenderCache, RenderSettings,
    hayro_interpret::{CacheKey, Image, ImageData, InterpreterSettings, LumaData},
    vello_cpu::color::AlphaColor,
};
use image::{DynamicImage, GrayImage, RgbImage, codecs::png::PngEncoder};

use crate::documents::{DocumentError, damaged, worker::Blob};

/// Smaller pictures are bullets, rules and icons.
const SMALLEST_FIGURE_EDGE: u32 = 64;
const LARGEST_FIGURE_EDGE: u32 = 2400;
const MAX_FIGURE_BYTES: usize = 48 << 20;

pub fn render(bytes: Vec<u8>, number: u32, edge: u32) -> Result<Blob, DocumentError> {
    let pdf = super::open(bytes)?;
    let page = pdf
        .pages()
        .get((number as usize).wrapping_sub(1))
        .ok_or(DocumentError::NoSuchPage(pdf.pages().len() as u32))?;
    let (width, height) = page.render_dimensions();
    let scale = edge as f32 / width.max(height);
    let canvas = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: AlphaColor::WHITE };
    let drawn =
        hayro::render(page, &RenderCache::new(), &InterpreterSettings::default(), &RenderSettings::default(), &canvas);
    Ok(Blob::new(&drawn.into_png().map_err(damaged)?))
}

/// Figures are an extra, so one that cannot be read is just left out.
pub struct Figures {
    pub found: Vec<Blob>,
    /// A logo is drawn on every page, and wanted once.
    seen: Vec<u128>,
    most: usize,
    bytes: usize,
}

impl Figures {
    pub fn up_to(most: usize) -> Self {
        Self { found: Vec::new(), seen: Vec::new(), most, bytes: 0 }
    }

    pub fn offer(&mut self, image: &Image<'_, '_>) {
        let (key, is_full) = (image.cache_key(), self.seen.len() >= self.most || self.bytes > MAX_FIGURE_BYTES);
        let Image::Raster(raster) = image else { return };
        if is_full || self.seen.contains(&key) || raster.width().min(raster.height()) < SMALLEST_FIGURE_EDGE {
            return;
        }
        self.seen.push(key);
        raster.with_rgba(
            |colour, alpha| {
                let png = to_png(colour, alpha).unwrap_or_default();
                self.bytes += png.len();
                self.found.extend((!png.is_empty()).then(|| Blob::new(&png)));
            },
            None,
        );
    }
}

fn to_png(colour: ImageData, alpha: Option<LumaData>) -> Option<Vec<u8>> {
    let mut picture: DynamicImage = match colour {
        ImageData::Rgb(data) => RgbImage::from_raw(data.width, data.height, data.data)?.into(),
        ImageData::Luma(data) => GrayImage::from_raw(data.width, data.height, data.data)?.into(),
    };
    if let Some(mask) = alpha.and_then(|mask| GrayImage::from_raw(mask.width, mask.height, mask.data)) {
        let mut masked = picture.into_rgba8();
        // A mask may have a resolution of its own.
        let scale = |at: u32, from: u32, to: u32| (u64::from(at) * u64::from(to) / u64::from(from)) as u32;
        let (width, height) = masked.dimensions();
        for (x, y, pixel) in masked.enumerate_pixels_mut() {
            pixel[3] = mask[(scale(x, width, mask.width()), scale(y, height, mask.height()))][0];
        }
        picture = masked.into();
    }
    if picture.width().max(picture.height()) > LARGEST_FIGURE_EDGE {
        picture = picture.thumbnail(LARGEST_FIGURE_EDGE, LARGEST_FIGURE_EDGE);
    }
    let mut png = Vec::new();
    picture.write_with_encoder(PngEncoder::new(&mut png)).ok().map(|()| png)
}
