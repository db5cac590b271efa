//! Pictures as a person's viewer would show them, small enough to send to a model.

use std::{
    io::{BufRead, Cursor, Seek},
    sync::LazyLock,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer, images};
use image::{
    ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage, RgbaImage, metadata::Orientation,
};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::config::Settings;

pub const MAX_PIXELS: u64 = 100_000_000;
/// Room for `MAX_PIXELS` of 16-bit RGBA.
const MAX_DECODED_BYTES: u64 = MAX_PIXELS * 8;
const LOWEST_JPEG_QUALITY: u8 = 55;

#[derive(Debug, thiserror::Error)]
pub enum PictureError {
    #[error("it is not a PNG, JPEG, WebP, GIF, TIFF or BMP picture")]
    Format,
    #[error("it has {0}x{1} pixels, and the limit is 100 megapixels")]
    TooManyPixels(u32, u32),
    #[error("the picture cannot be decoded: {0}")]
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
}

/// A decoded picture can take hundreds of megabytes, so only one per core is decoded at a time.
pub async fn decoding_slot() -> SemaphorePermit<'static> {
    static SLOTS: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))));
    SLOTS.acquire().await.expect("the semaphore is never closed")
}

pub fn prepare(mut source: impl BufRead + Seek, settings: &Settings) -> Result<Picture, PictureError> {
    let (format, orientation, mut image) = decode(&mut source)?;
    let max_edge = settings.image_max_edge as u32;
    let upright = |(width, height)| match orientation {
        Orientation::NoTransforms
        | Orientation::Rotate180
        | Orientation::FlipHorizontal
        | Orientation::FlipVertical => (width, height),
        _ => (height, width),
    };
    let size = upright((image.width(), image.height()));
    let picture = |format: ImageFormat, bytes: &[u8], sent_size, contrast_stretched, extension| {
        let data_url = format!("data:{};base64,{}", format.to_mime_type(), BASE64_STANDARD.encode(bytes));
        Picture { data_url, extension, size, sent_size, contrast_stretched }
    };
    let extension = format.extensions_str()[0];

    let already_fits = matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
        && matches!(image.color(), ColorType::L8 | ColorType::Rgb8)
        && orientation == Orientation::NoTransforms
        && size.0.max(size.1) <= max_edge
        && source.seek(std::io::SeekFrom::End(0)).map_err(damaged)? <= settings.image_max_bytes;
    if already_fits {
        let mut bytes = Vec::new();
        source.rewind().and_then(|()| source.read_to_end(&mut bytes)).map_err(damaged)?;
        return Ok(picture(format, &bytes, size, false, extension));
    }

    let stretched = image.as_mut_luma16().is_some_and(|grey| stretch_if_dim(grey));
    let opaque = if image.has_alpha() { flatten(&image.into_rgba8()) } else { image.into_rgb8() };
    let mut small = DynamicImage::from(shrink(opaque, max_edge)?);
    small.apply_orientation(orientation);
    let mut small = small.into_rgb8();
    // Plots and screenshots keep their sharp edges as PNG; a picture that had to shrink has lost them already.
    let try_png = format != ImageFormat::Jpeg && small.dimensions() == size;
    loop {
        if let Some((format, bytes)) = encode(&small, try_png, settings)? {
            return Ok(picture(format, &bytes, small.dimensions(), stretched, extension));
        }
        let edge = small.width().max(small.height()) * 3 / 4;
        small = shrink(small, edge)?;
    }
}

fn decode(source: impl BufRead + Seek) -> Result<(ImageFormat, Orientation, DynamicImage), PictureError> {
    let mut reader = ImageReader::new(source).with_guessed_format().map_err(damaged)?;
    let format = reader.format().filter(ImageFormat::reading_enabled).ok_or(PictureError::Format)?;
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(2 * MAX_DECODED_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    match decoder.dimensions() {
        (0, _) | (_, 0) => return Err(damaged("it has no pixels")),
        (width, height) if u64::from(width) * u64::from(height) > MAX_PIXELS => {
            return Err(PictureError::TooManyPixels(width, height));
        }
        _ => {}
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((format, orientation, DynamicImage::from_decoder(decoder).map_err(damaged)?))
}

/// Instruments store 10 to 14 bits in 16, which looks black at face value.
fn stretch_if_dim(samples: &mut [u16]) -> bool {
    let brightest = samples.iter().max().map_or(0, |sample| u32::from(*sample));
    let dim = (1..1 << 14).contains(&brightest);
    if dim {
        samples.iter_mut().for_each(|sample| *sample = (u32::from(*sample) * 0xFFFF / brightest) as u16);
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

fn shrink(image: RgbImage, max_edge: u32) -> Result<RgbImage, PictureError> {
    let longest = image.width().max(image.height());
    if longest <= max_edge {
        return Ok(image);
    }
    let scale = |edge| ((u64::from(edge) * u64::from(max_edge) / u64::from(longest)) as u32).max(1);
    let mut small = RgbImage::new(scale(image.width()), scale(image.height()));
    let from = images::ImageRef::new(image.width(), image.height(), &image, PixelType::U8x3).map_err(damaged)?;
    let mut to =
        images::Image::from_slice_u8(small.width(), small.height(), &mut small, PixelType::U8x3).map_err(damaged)?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Hamming));
    Resizer::new().resize(&from, &mut to, &options).map_err(damaged)?;
    Ok(small)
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
        image.write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).map_err(damaged)?;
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
