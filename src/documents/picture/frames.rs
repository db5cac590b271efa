//! Whether a file holds more than the one frame that is shown.

use image::{
    AnimationDecoder, ImageFormat,
    codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder},
};

use super::Source;

/// Only for a file whose size has been checked.
pub fn has_more(source: &mut dyn Source, format: ImageFormat) -> bool {
    source.rewind().is_ok()
        && match format {
            ImageFormat::Gif => {
                GifDecoder::new(source).is_ok_and(|it| it.into_frames().nth(1).is_some_and(|it| it.is_ok()))
            }
            ImageFormat::Png => PngDecoder::new(source).and_then(|it| it.is_apng()).unwrap_or(false),
            ImageFormat::WebP => WebPDecoder::new(source).is_ok_and(|it| it.has_animation()),
            ImageFormat::Tiff => tiff::decoder::Decoder::new(source).is_ok_and(|it| it.more_images()),
            _ => false,
        }
}
