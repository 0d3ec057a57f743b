//! What the tooltip says, and where it points.

use web_sys::Element;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tooltip {
    /// These coordinates are in the viewport.
    pub(crate) at: [f64; 2],
    pub(crate) text: String,
}

impl Tooltip {
    pub(crate) fn above(element: &Element, text: String) -> Self {
        let bounds = element.get_bounding_client_rect();
        Self { at: [bounds.x() + bounds.width() / 2.0, bounds.y() + 4.0], text }
    }
}
