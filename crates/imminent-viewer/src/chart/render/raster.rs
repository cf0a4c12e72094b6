//! Embeds a raster in SVG as a PNG image.

use base64::Engine;
use maud::{Html, html};

use crate::chart::data::Raster;

impl Raster {
    /// Returns an `image` element that fills the given pixel bounds.
    pub(super) fn render_image(&self, [left, right]: [f64; 2], [top, bottom]: [f64; 2]) -> Html {
        html! {
            @if let Ok(png) = self.encode_png() {
                image.raster x=(left) y=(top) width=(right - left) height=(bottom - top) preserveAspectRatio="none"
                    href={ "data:image/png;base64," (base64::prelude::BASE64_STANDARD.encode(png)) } {}
            }
        }
    }

    fn encode_png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let (mut bytes, rows) = (Vec::new(), self.pixels.len() / self.columns.max(1));
        let mut encoder = png::Encoder::new(&mut bytes, self.columns as u32, rows as u32);
        encoder.set_color(png::ColorType::Rgba);
        encoder.set_compression(png::Compression::Fast);
        encoder.write_header()?.write_image_data(self.pixels.as_flattened())?;
        Ok(bytes)
    }
}
