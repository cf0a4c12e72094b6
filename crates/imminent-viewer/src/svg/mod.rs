//! SVG documents, the color palette and text metrics. Markup is written with `maud`, which escapes all text.

mod palette;
mod text;

use maud::{Html, html};

pub use palette::render_css_variables;
pub use text::{estimate_width, format_number, shorten_labels, truncate_text};

/// An SVG image, which can be embedded in an HTML page or written as a standalone file.
pub struct SvgDocument {
    /// The width and height in pixels.
    pub size: [i32; 2],
    /// The CSS class of the root element.
    pub class: &'static str,
    /// The accessible name, written as `aria-label`.
    pub title: String,
    /// The children of the root element.
    pub content: Html,
}

impl SvgDocument {
    /// Returns an `svg` element for an HTML page. The page must supply the style sheet.
    pub fn to_element(&self) -> Html {
        self.render(html! {})
    }

    /// Returns a standalone SVG file that embeds `style` for both the light and the dark color scheme.
    pub fn to_file(&self, style: &str) -> String {
        let head = html! {
            style { (Html::from_already_escaped(palette::resolve_variables(style))) (Html::from_already_escaped(palette::resolve_variables(".sheet { fill: var(--panel) }"))) }
            rect.sheet width="100%" height="100%" {}
        };
        self.render(head).into_string() + "\n"
    }

    fn render(&self, head: Html) -> Html {
        let [width, height] = self.size;
        let element = html! {
            svg xmlns="http://www.w3.org/2000/svg" class=(self.class) width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } aria-label=(self.title) { (head) (self.content) }
        };
        // XML forbids these characters, even when escaped.
        let is_forbidden =
            |it: char| (it.is_control() && it != '\n') || matches!(it, '\u{fffe}' | '\u{ffff}');
        Html::from_already_escaped(element.into_string().replace(is_forbidden, " "))
    }
}
