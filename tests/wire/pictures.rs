use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, Rgba, RgbaImage};

use crate::support::*;

pub fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.into().write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).unwrap();
    bytes
}

pub fn with_images(images: &[&[u8]]) -> Value {
    let part = |bytes| json!({"type": "image_url", "image_url": {"url": format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(bytes))}});
    let parts: Vec<Value> =
        [json!({"type": "text", "text": "Look."})].into_iter().chain(images.iter().map(part)).collect();
    json!({"messages": [{"role": "user", "content": parts}]})
}

/// The bytes of the last picture that the model was sent.
pub fn last_sent(rhea: &Rhea) -> Vec<u8> {
    let request = rhea.backend.requests().last().unwrap().to_string();
    BASE64_STANDARD.decode(request.rsplit(";base64,").next().unwrap().split('"').next().unwrap()).unwrap()
}

fn seen(rhea: &Rhea, file: &[u8]) -> RgbImage {
    rhea.put("picture", file);
    has(&rhea.result(call("ReadImage", json!({"path": "picture"}))), "pixels");
    image::load_from_memory(&last_sent(rhea)).unwrap().into_rgb8()
}

#[test]
fn uploads_are_saved_shown_and_never_overwritten() {
    let rhea = start();
    let pictures = [10, 20].map(|shade| png(RgbImage::from_pixel(8, 8, Rgb([shade; 3]))));
    for (picture, name) in pictures.iter().zip(["image_000.png", "image_001.png"]) {
        let mut fields = with_images(&[picture]);
        fields["workspace-root"] = json!(rhea.work);
        rhea.ask([say("x")], fields).text();
        has(&rhea.backend.requests()[0].to_string(), &format!("inputs/images/{name}"));
        assert_eq!(&last_sent(&rhea), picture);
    }
    assert_eq!(["image_000.png", "image_001.png"].map(|name| rhea.read(&format!("inputs/images/{name}"))), pictures);
}

#[test]
fn bad_and_oversized_uploads_leave_no_run() {
    let rhea = start();
    let whole = png(RgbImage::from_fn(64, 64, |x, y| Rgb([(x * y) as u8; 3])));
    let mut vast = Vec::new();
    DynamicImage::new_rgb8(1, 1).write_to(&mut Cursor::new(&mut vast), ImageFormat::Bmp).unwrap();
    vast[18..26].copy_from_slice(&[10_001u32.to_le_bytes(), 10_000u32.to_le_bytes()].concat());
    let heavy = [whole.clone(), vec![0; 25 << 20]].concat();
    for (bytes, status, cause) in [
        (&b"text"[..], 400, "not a PNG"),
        (&whole[..200], 400, "decoded"),
        (&vast, 413, "100 megapixels"),
        (&heavy, 413, "25 MiB"),
    ] {
        has(rhea.post(with_images(&[&whole, bytes])).error(status), cause);
    }
    rhea.put("inputs", "a file");
    let mut blocked = with_images(&[&whole]);
    blocked["workspace-root"] = json!(rhea.work);
    has(rhea.post(blocked).error(400), "workspace-root");
    assert!(rhea.runs().is_empty());
}

#[test]
fn transparent_pictures_keep_their_ink_visible() {
    let rhea = start();
    for ink in [0, 255] {
        let picture = seen(
            &rhea,
            &png(RgbaImage::from_fn(16, 16, |x, _| if x < 8 { Rgba([ink, ink, ink, 255]) } else { Rgba([0; 4]) })),
        );
        assert!(picture[(2, 2)][0] == ink && picture[(12, 2)][0].abs_diff(ink) > 200);
    }
}

#[test]
fn sixteen_bit_pictures_keep_their_shades() {
    let rhea = start();
    for white in [65_535u32, 4095] {
        let picture = seen(&rhea, &png(ImageBuffer::from_fn(3, 1, |x, _| Luma([(x * white / 2) as u16]))));
        assert!([0, 127, 255].iter().zip(picture.pixels()).all(|(shade, pixel)| pixel[0].abs_diff(*shade) < 2));
    }
}

#[test]
fn a_hot_pixel_does_not_turn_a_picture_black() {
    let frame = ImageBuffer::from_fn(100, 100, |x, y| Luma([if x + y == 0 { u16::MAX } else { 5 * x as u16 }]));
    assert!(seen(&start(), &png(frame))[(99, 50)][0] > 240);
}

#[test]
fn rotated_pictures_are_upright() {
    let rhea = start();
    let mut jpeg = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut jpeg);
    let turn_clockwise = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    encoder.set_exif_metadata(turn_clockwise.to_vec()).unwrap();
    encoder.encode_image(&RgbImage::from_fn(64, 32, |x, _| Rgb([if x < 32 { 255 } else { 0 }; 3]))).unwrap();
    let picture = seen(&rhea, &jpeg);
    assert!(picture.dimensions() == (32, 64) && picture[(16, 8)][0] > 240 && picture[(16, 56)][0] < 15);
}

#[test]
fn large_pictures_fit_the_limits_and_follow_all_results() {
    let rhea = setup().env("LLM_IMAGE_MAX_EDGE", "200").env("LLM_IMAGE_MAX_BYTES", "8k").start();
    let mut dice = fastrand::Rng::with_seed(1);
    let picture = seen(&rhea, &png(RgbImage::from_fn(400, 300, |_, _| Rgb([dice.u8(..), dice.u8(..), dice.u8(..)]))));
    assert!(picture.width() <= 200 && picture.width() > 50 && last_sent(&rhea).len() <= 8192);

    rhea.results([calls(&[("ReadImage", json!({"path": "picture"})), ("Glob", json!({"pattern": "*"}))])]);
    let roles: Vec<Value> =
        rhea.backend.requests()[1]["messages"].as_array().unwrap().iter().map(|it| it["role"].clone()).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "tool", "user"]);
}

#[test]
fn a_shrunk_picture_has_everything_in_its_place() {
    let rhea = setup().env("LLM_IMAGE_MAX_EDGE", "250").start();
    let ramp = RgbaImage::from_fn(100, 1000, |x, y| Rgba([(y / 4) as u8, 0, 0, if x < 50 { 255 } else { 0 }]));
    let picture = seen(&rhea, &png(ramp));
    assert_eq!(picture.dimensions(), (25, 250));
    assert!((0..250).all(|y| picture[(2, y)][0].abs_diff(y as u8) < 8 && picture[(22, y)][1] > 240));
}

#[test]
fn the_model_is_told_of_frames_that_it_does_not_see() {
    let rhea = start();
    for count in [1, 2] {
        let (mut gif, mut pages) = (Vec::new(), std::io::Cursor::new(Vec::new()));
        let frames = vec![image::Frame::new(image::RgbaImage::new(1, 1)); count];
        image::codecs::gif::GifEncoder::new(&mut gif).encode_frames(frames).unwrap();
        let mut tiff = tiff::encoder::TiffEncoder::new(&mut pages).unwrap();
        (0..count).for_each(|_| tiff.write_image::<tiff::encoder::colortype::Gray8>(1, 1, &[0]).unwrap());
        for file in [gif, pages.into_inner()] {
            rhea.ask([say("x")], with_images(&[&file])).text();
            assert_eq!(rhea.backend.requests()[0].to_string().contains("only its first"), count > 1);
            rhea.put("a", file);
            assert_eq!(rhea.result(call("ReadImage", json!({"path": "a"}))).contains("only the first"), count > 1);
        }
    }
}
