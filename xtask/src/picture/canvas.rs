//! The little of SVG that the pictures need.

use plegwatch_dashboards::Colour;

pub const TEXT: &str = "#d8d9df";
pub const FAINT: &str = "#8e909b";
pub const PANEL: &str = "#1b1e24";
pub const GRID: &str = "#30333b";
const BACKGROUND: &str = "#101116";

pub type Point = (f64, f64);

#[derive(Clone, Copy)]
pub struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Area {
    pub fn inset(self, left: f64, top: f64, right: f64, bottom: f64) -> Self {
        Self { x: self.x + left, y: self.y + top, width: self.width - left - right, height: self.height - top - bottom }
    }

    /// Both shares run from 0 to 1, starting at the bottom left.
    pub fn at(self, across: f64, up: f64) -> Point {
        (self.x + across * self.width, self.y + (1.0 - up) * self.height)
    }

    pub fn row(self, index: usize, height: f64) -> Self {
        Self { y: self.y + index as f64 * height, height, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

pub struct Canvas(String);

impl Canvas {
    pub fn new(width: f64, height: f64) -> Self {
        let mut canvas = Self(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="DejaVu Sans, sans-serif">"#
        ));
        canvas.fill(Area { x: 0.0, y: 0.0, width, height }, BACKGROUND, 1.0);
        canvas
    }

    pub fn fill(&mut self, Area { x, y, width, height }: Area, paint: &str, opacity: f64) {
        if width <= 0.0 {
            return;
        }
        self.0 += &format!(
            r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{paint}" opacity="{opacity}" shape-rendering="crispEdges"/>"#
        );
    }

    pub fn text(&mut self, (x, y): Point, size: f64, paint: &str, anchor: Anchor, text: &str) {
        let (anchor, text) = (format!("{anchor:?}").to_lowercase(), text.replace('&', "&amp;").replace('<', "&lt;"));
        self.0 +=
            &format!(r#"<text x="{x}" y="{y}" font-size="{size}" fill="{paint}" text-anchor="{anchor}">{text}</text>"#);
    }

    /// From a point to itself, it is a dot.
    pub fn line(&mut self, from: Point, to: Point, paint: &str, width: f64) {
        let path = format!("M{} {}L{} {}", from.0, from.1, to.0, to.1);
        self.0 += &format!(r#"<path d="{path}" stroke="{paint}" stroke-width="{width}" stroke-linecap="round"/>"#);
    }

    pub fn finish(self) -> String {
        self.0 + "</svg>"
    }
}

pub fn paint(colour: Colour) -> &'static str {
    match colour {
        Colour::Green => "#3f8f47",
        Colour::Orange => "#d9791a",
        Colour::Red => "#d2303f",
        Colour::Blue => "#3a6fc4",
        Colour::Grey => "#606060",
    }
}
