//! A dashboard, and the layout of its panels.

use std::time::Duration;

use crate::{GridPosition, Panel};

pub const COLUMNS: u32 = 24;

#[derive(Clone, Debug)]
pub struct Dashboard {
    /// The stem of its file's name.
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub scope: Scope,
    /// The time range that it opens with, in whole hours.
    pub range: Duration,
    pub sections: Vec<Section>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Opens on every node.
    Fleet,
    /// Reads raw series, so it offers no "All": on a large cluster that would be half a million of them.
    PickedNodes,
    /// Picks namespaces and workloads in place of nodes.
    Workloads,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub title: &'static str,
    /// The grid row of its heading, which is one row high.
    pub y: u32,
    pub panels: Vec<Panel>,
}

impl Dashboard {
    pub fn panels(&self) -> impl Iterator<Item = &Panel> {
        self.sections.iter().flat_map(|section| &section.panels)
    }

    pub fn file_name(&self) -> String {
        format!("{}.json", self.name)
    }
}

/// Stacks sections, and lines of panels within them, from the top down.
#[derive(Default)]
pub struct Layout {
    sections: Vec<Section>,
    bottom: u32,
}

impl Layout {
    pub fn section(mut self, title: &'static str) -> Self {
        self.sections.push(Section { title, y: self.bottom, panels: Vec::new() });
        self.bottom += 1;
        self
    }

    /// Each panel comes with its width.
    pub fn line(mut self, height: u32, panels: impl IntoIterator<Item = (u32, Panel)>) -> Self {
        let (mut x, y) = (0, self.bottom);
        let placed = panels.into_iter().map(|(width, panel)| {
            let grid = GridPosition { x, y, width, height };
            x += width;
            Panel { grid, ..panel }
        });
        match self.sections.last_mut() {
            Some(section) => section.panels.extend(placed),
            None => unreachable!("a layout begins with a section"),
        }
        self.bottom += height;
        self
    }

    pub fn finish(self) -> Vec<Section> {
        self.sections
    }
}
