//! Draws the dashboards from the query results that the chart's scenario saved, for want of a Grafana server.

mod canvas;
mod panels;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use plegwatch_dashboards::{Dashboard, Section};
use testbed::{Series, programs::Bundle};

use crate::{command, folders};
use canvas::{Anchor, Area, Canvas, FAINT, PANEL, TEXT};

const README_PICTURE: &str = "docs/images/pleg-lag.png";
/// Of one cell of Grafana's grid, in pixels.
const CELL: (f64, f64) = (60.0, 30.0);
const GAP: f64 = 4.0;

/// By [`plegwatch_dashboards::Query::key`].
type Results = BTreeMap<String, Vec<Series>>;

pub fn run() -> Result<()> {
    let path = testbed::folders::incident();
    let saved = fs::read(&path).with_context(|| format!("no {}: run `cargo xtask test shipped`", path.display()))?;
    let results = serde_json::from_slice(&saved)?;
    for dashboard in plegwatch_dashboards::dashboards() {
        let whole = folders::target().join("pictures").join(dashboard.name).with_extension("png");
        write_png(&draw(&dashboard, &dashboard.sections, &results)?, &whole)?;
    }
    let lag = plegwatch_dashboards::pleg_lag();
    write_png(&draw(&lag, &lag.sections[..1], &results)?, &folders::workspace().join(README_PICTURE))
}

fn draw(dashboard: &Dashboard, sections: &[Section], results: &Results) -> Result<String> {
    let panels = || sections.iter().flat_map(|section| &section.panels);
    // The first row holds the title.
    let top = |row: u32| f64::from(row + 1) * CELL.1 + GAP;
    let rows = panels().map(|panel| panel.grid.y + panel.grid.height).max().unwrap_or_default();
    let width = 24.0 * CELL.0;
    let mut canvas = Canvas::new(width, top(rows));
    canvas.text((10.0, 24.0), 18.0, TEXT, Anchor::Start, &format!("plegwatch: {}", dashboard.title));
    canvas.text((width - 10.0, 24.0), 13.0, FAINT, Anchor::End, "Drawn from real query results, not by Grafana");
    for section in sections {
        canvas.text((10.0, top(section.y) + 20.0), 14.0, TEXT, Anchor::Start, section.title);
    }
    let times = || results.values().flatten().flat_map(|series| &series.points).map(|(time, _)| *time);
    let period = (times().fold(f64::INFINITY, f64::min), times().fold(0.0, f64::max));
    for panel in panels() {
        let mut lines = Vec::new();
        for query in &panel.queries {
            let changed = || format!("\"{}\" has changed: run `cargo xtask test shipped` again", panel.title);
            let all = results.get(&query.key()).with_context(changed)?;
            lines.extend(all.iter().map(|series| panels::Line::new(&query.legend, series)));
        }
        let [x, width, height] = [panel.grid.x, panel.grid.width, panel.grid.height].map(f64::from);
        let cell = Area { x: x * CELL.0, y: top(panel.grid.y), width: width * CELL.0, height: height * CELL.1 };
        let frame = cell.inset(GAP, GAP, GAP, GAP);
        canvas.fill(frame, PANEL, 1.0);
        canvas.text((frame.x + 8.0, frame.y + 18.0), 12.5, TEXT, Anchor::Start, &panel.title);
        panels::draw(&mut canvas, panel, &lines, frame.inset(8.0, 28.0, 8.0, 8.0), period);
    }
    Ok(canvas.finish())
}

fn write_png(svg: &str, png: &Path) -> Result<()> {
    let draft = folders::target().join("picture.svg");
    fs::create_dir_all(png.with_file_name(""))?;
    fs::write(&draft, svg).with_context(|| format!("cannot write {}", draft.display()))?;
    command::run(Command::new(Bundle::conda("resvg", &["resvg"]).program("resvg")?).arg(draft).arg(png))?;
    eprintln!("wrote {}", png.display());
    Ok(())
}
