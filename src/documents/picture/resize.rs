use fast_image_resize::{
    FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
};
use image::{ImageBuffer, Pixel};

use super::{PictureError, damaged};

pub type Size = (u32, u32);

/// The largest size of the same shape with no edge over `max_edge`.
pub fn fit((width, height): Size, max_edge: u32) -> Size {
    let longest = u64::from(width.max(height).max(max_edge));
    let scale = |edge| ((u64::from(edge) * u64::from(max_edge) / longest) as u32).max(1);
    (scale(width), scale(height))
}

/// `P` is the resizer's name for `Colour`.
pub fn shrink<Colour: Pixel<Subpixel = u8>, P: PixelTrait>(
    image: ImageBuffer<Colour, Vec<u8>>,
    max_edge: u32,
) -> Result<ImageBuffer<Colour, Vec<u8>>, PictureError> {
    let size = fit(image.dimensions(), max_edge);
    if size == image.dimensions() {
        return Ok(image);
    }
    let mut small = ImageBuffer::new(size.0, size.1);
    resample::<P>(&mut Resizer::new(), (&image, image.dimensions()), (&mut small, size))?;
    Ok(small)
}

pub fn resample<P: PixelTrait>(
    resizer: &mut Resizer,
    from: (&[u8], Size),
    to: (&mut [u8], Size),
) -> Result<(), PictureError> {
    let from = TypedImageRef::<P>::from_buffer(from.1.0, from.1.1, from.0).map_err(damaged)?;
    let mut to = TypedImage::<P>::from_buffer(to.1.0, to.1.1, to.0).map_err(damaged)?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Hamming));
    resizer.resize_typed(&from, &mut to, &options).map_err(damaged)
}
