//! Decodes images, and makes them small enough.

use std::io::Cursor;

use anyhow::{Context, bail};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage};

use crate::seams::attachments::ImageLimits;

const JPEG_QUALITY: u8 = 85;
/// The share of each side that is kept when an image is still too many bytes.
const SHRINK: f64 = 0.75;

pub struct Decoded {
    /// The right way up. Of an animation, the first frame.
    pub pixels: DynamicImage,
    pub format: ImageFormat,
    /// Only its EXIF data says which way is up, and servers differ on whether they read that.
    pub was_turned: bool,
}

/// The kind is told by the bytes, since names lie. The reader's own limit bounds the memory used.
pub fn decode(bytes: &[u8]) -> anyhow::Result<Decoded> {
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.context("it is not a PNG, JPEG, WebP or GIF image")?;
    let reader = || ImageReader::with_format(Cursor::new(bytes), format);
    let mut pixels = reader().decode().context("it cannot be decoded")?;
    let orientation = reader().into_decoder()?.orientation().unwrap_or(Orientation::NoTransforms);
    pixels.apply_orientation(orientation);
    Ok(Decoded { pixels, format, was_turned: orientation != Orientation::NoTransforms })
}

/// As a PNG where that is small enough, since most are screenshots and text must stay sharp.
pub fn fit(
    Decoded { pixels, format, .. }: &Decoded,
    limits: ImageLimits,
) -> anyhow::Result<Vec<u8>> {
    let (width, height) = (f64::from(pixels.width()), f64::from(pixels.height()));
    let by_area = (limits.pixels as f64 / (width * height)).sqrt();
    let mut scale = by_area.min(f64::from(limits.side) / width.max(height)).min(1.0);
    loop {
        let [width, height] = [width, height].map(|side| ((side * scale) as u32).max(1));
        let small =
            if scale < 1.0 { pixels.thumbnail_exact(width, height) } else { pixels.clone() };
        let mut bytes = Vec::new();
        if *format != ImageFormat::Jpeg {
            small.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        }
        if bytes.is_empty() || bytes.len() as u64 > limits.bytes {
            bytes = jpeg(&small)?;
        }
        if bytes.len() as u64 <= limits.bytes {
            return Ok(bytes);
        }
        if width.max(height) == 1 {
            bail!("no image fits in {} bytes", limits.bytes);
        }
        scale *= SHRINK;
    }
}

/// What is transparent becomes white. Left as it is, it would be black, like most text.
pub fn jpeg(pixels: &DynamicImage) -> anyhow::Result<Vec<u8>> {
    let rgba = pixels.to_rgba8();
    let flat = RgbImage::from_fn(rgba.width(), rgba.height(), |x, y| {
        let [red, green, blue, alpha] = rgba[(x, y)].0.map(u16::from);
        Rgb([red, green, blue].map(|channel| (255 - (255 - channel) * alpha / 255) as u8))
    });
    let mut bytes = Vec::new();
    flat.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use image::{Rgba, RgbaImage};

    use super::*;

    fn noise(width: u32, height: u32) -> Decoded {
        let mut random = fastrand::Rng::with_seed(1);
        let pixels = RgbImage::from_fn(width, height, |_, _| Rgb([0; 3].map(|_| random.u8(..))));
        Decoded { pixels: pixels.into(), format: ImageFormat::Png, was_turned: false }
    }

    #[test]
    fn each_limit_holds_and_the_shape_is_kept() {
        let roomy = ImageLimits { bytes: 1 << 20, pixels: 1 << 20, side: 1000 };
        let fitted = |limits| {
            let bytes = fit(&noise(200, 100), limits).unwrap();
            let Decoded { pixels, format, .. } = decode(&bytes).unwrap();
            assert!(bytes.len() as u64 <= limits.bytes);
            (pixels.width(), pixels.height(), format)
        };
        assert_eq!(fitted(roomy), (200, 100, ImageFormat::Png));
        assert_eq!(fitted(ImageLimits { side: 50, ..roomy }), (50, 25, ImageFormat::Png));
        assert_eq!(fitted(ImageLimits { pixels: 5000, ..roomy }), (100, 50, ImageFormat::Png));
        let (width, _, format) = fitted(ImageLimits { bytes: 3000, ..roomy });
        assert!(width < 200 && format == ImageFormat::Jpeg);
        assert!(fit(&noise(200, 1), ImageLimits { bytes: 1, ..roomy }).is_err());
    }

    #[test]
    fn transparency_turns_white_and_exif_turns_a_photo_upright() {
        let mut bytes = jpeg(&RgbaImage::from_pixel(16, 8, Rgba([0; 4])).into()).unwrap();
        let quarter_turn = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        bytes.splice(2..2, *quarter_turn);
        let Decoded { pixels, was_turned, .. } = decode(&bytes).unwrap();
        assert_eq!((pixels.width(), pixels.height(), was_turned), (8, 16, true));
        assert_eq!(pixels.to_rgb8()[(0, 0)], Rgb([255; 3]));
    }
}
