//! Pictures as a person's viewer would show them, small enough to send to a model.

mod decode;
mod frames;
mod resize;

use std::{
    io::{BufRead, Seek, SeekFrom},
    sync::LazyLock,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{
    DynamicImage, ExtendedColorType, ImageFormat, RgbImage, RgbaImage, codecs::png::PngEncoder, metadata::Orientation,
};
use tokio::sync::{Semaphore, SemaphorePermit};

use self::{
    decode::Decoded,
    resize::{GREY, RGB, shrink},
};
use crate::config::Settings;

const LOWEST_JPEG_QUALITY: u8 = 55;

#[derive(Debug, thiserror::Error)]
pub enum PictureError {
    #[error("it is not a PNG, JPEG, WebP, GIF, TIFF or BMP picture")]
    Format,
    #[error("it has {0}x{1} pixels, and the limit is 100 megapixels, and a million pixels an edge")]
    TooManyPixels(u32, u32),
    #[error("the picture cannot be decoded ({0}); convert it to an ordinary PNG")]
    Damaged(String),
}

fn damaged(error: impl ToString) -> PictureError {
    PictureError::Damaged(error.to_string())
}

pub struct Picture {
    pub data_url: String,
    /// The usual file extension of the source's real format.
    pub extension: &'static str,
    /// Upright width and height of the source.
    pub size: (u32, u32),
    pub sent_size: (u32, u32),
    pub contrast_stretched: bool,
    pub has_more_frames: bool,
}

/// A decoded picture can take hundreds of megabytes, so only one per core is decoded at a time.
pub async fn decoding_slot() -> SemaphorePermit<'static> {
    static SLOTS: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))));
    SLOTS.acquire().await.expect("the semaphore is never closed")
}

/// As a trait object, so that the decoders are compiled once.
pub trait Source: BufRead + Seek {}

impl<T: BufRead + Seek> Source for T {}

pub fn prepare(source: &mut dyn Source, settings: &Settings) -> Result<Picture, PictureError> {
    let max_edge = settings.image_max_edge as u32;
    let Decoded { format, orientation, size, stored_colour, mut image } = decode::decode(source, max_edge)?;
    let contrast_stretched = image.as_mut_luma16().is_some_and(|grey| stretch_if_dim(grey));
    let has_more_frames = frames::has_more(source, format);
    let picture = |sent_format: ImageFormat, bytes: &[u8], sent_size| {
        let data_url = format!("data:{};base64,{}", sent_format.to_mime_type(), BASE64_STANDARD.encode(bytes));
        Picture {
            data_url,
            extension: format.extensions_str()[0],
            size,
            sent_size,
            contrast_stretched,
            has_more_frames,
        }
    };

    let is_fit_to_send = matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
        && !image.has_alpha()
        && matches!(stored_colour, ExtendedColorType::L8 | ExtendedColorType::Rgb8)
        && orientation == Orientation::NoTransforms
        && size.0.max(size.1) <= max_edge
        && source.seek(SeekFrom::End(0)).map_err(damaged)? <= settings.image_max_bytes;
    if is_fit_to_send {
        let mut bytes = Vec::new();
        source.rewind().and_then(|()| source.read_to_end(&mut bytes)).map_err(damaged)?;
        return Ok(picture(format, &bytes, size));
    }

    let mut small: DynamicImage = match image.color() {
        colour if colour.has_alpha() => shrink(RGB, flatten(&image.into_rgba8()), max_edge)?.into(),
        colour if colour.has_color() => shrink(RGB, image.into_rgb8(), max_edge)?.into(),
        _ => shrink(GREY, image.into_luma8(), max_edge)?.into(),
    };
    small.apply_orientation(orientation);
    let mut small = small.into_rgb8();
    loop {
        // Plots and screenshots keep their sharp edges as PNG; a picture that had to shrink has lost them already.
        let try_png = format != ImageFormat::Jpeg && small.dimensions() == size;
        if let Some((format, bytes)) = encode(&small, try_png, settings)? {
            return Ok(picture(format, &bytes, small.dimensions()));
        }
        let edge = small.width().max(small.height()) * 3 / 4;
        small = shrink(RGB, small, edge)?;
    }
}

/// Instruments store 10 to 14 bits in 16, which looks black at face value. A few hot pixels do not count.
fn stretch_if_dim(samples: &mut [u16]) -> bool {
    let mut counts = vec![0usize; 1 << 16];
    samples.iter().for_each(|sample| counts[usize::from(*sample)] += 1);
    let mut brighter = 0;
    let bright = counts.iter().rposition(|count| {
        brighter += count;
        brighter > samples.len() / 5000
    });
    let white = bright.filter(|level| *level > 0).or_else(|| counts.iter().rposition(|count| *count > 0)).unwrap_or(0);
    let dim = (1..1 << 14).contains(&white);
    if dim {
        samples.iter_mut().for_each(|sample| *sample = (usize::from(*sample) * 0xFFFF / white).min(0xFFFF) as u16);
    }
    dim
}

/// Lays the picture on white, or on dark grey if everything drawn in it is nearly white.
fn flatten(image: &RgbaImage) -> RgbImage {
    let shows_on_white = image.pixels().any(|pixel| pixel[3] > 32 && pixel.0[..3].iter().any(|channel| *channel < 220));
    let background = if shows_on_white { 255 } else { 48 };
    let mut flat = RgbImage::new(image.width(), image.height());
    for (to, from) in flat.pixels_mut().zip(image.pixels()) {
        let alpha = u32::from(from[3]);
        to.0 = [0, 1, 2].map(|channel| ((u32::from(from[channel]) * alpha + background * (255 - alpha)) / 255) as u8);
    }
    flat
}

/// The best encoding within the byte limit, if there is one at this size.
fn encode(
    image: &RgbImage,
    try_png: bool,
    settings: &Settings,
) -> Result<Option<(ImageFormat, Vec<u8>)>, PictureError> {
    let fits = |bytes: &[u8]| bytes.len() as u64 <= settings.image_max_bytes;
    let mut bytes = Vec::new();
    if try_png {
        image.write_with_encoder(PngEncoder::new(&mut bytes)).map_err(damaged)?;
        if fits(&bytes) {
            return Ok(Some((ImageFormat::Png, bytes)));
        }
    }
    let best = settings.image_jpeg_quality as u8;
    for quality in (LOWEST_JPEG_QUALITY.min(best)..=best).rev().step_by(15) {
        bytes.clear();
        let encoder = jpeg_encoder::Encoder::new(&mut bytes, quality);
        encoder
            .encode(image, image.width() as u16, image.height() as u16, jpeg_encoder::ColorType::Rgb)
            .map_err(damaged)?;
        if fits(&bytes) {
            return Ok(Some((ImageFormat::Jpeg, bytes)));
        }
    }
    Ok(None)
}
