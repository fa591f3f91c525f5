//! Each type of panel, much as Grafana lays it out.

use plegwatch_dashboards::{Panel, PanelType, Unit};
use testbed::{Prometheus, Series};

use super::canvas::{Anchor, Area, Canvas, FAINT, GRID, TEXT, paint};

const PALETTE: [&str; 6] = ["#5794f2", "#f2cc0c", "#b877d9", "#73bf69", "#6ed0e0", "#ff9830"];
const SMALL: f64 = 11.0;
const ROW: f64 = 24.0;
const STEP: f64 = Prometheus::INTERVAL.as_secs_f64();

/// The first and the last time that any panel shows.
type Period = (f64, f64);

pub struct Line<'a> {
    name: String,
    series: &'a Series,
}

impl<'a> Line<'a> {
    pub fn new(legend: &str, series: &'a Series) -> Self {
        let fill = |name: String, (label, value): (_, &String)| name.replace(&format!("{{{{{label}}}}}"), value);
        Self { name: series.labels.iter().fold(legend.to_owned(), fill), series }
    }

    fn last(&self) -> f64 {
        self.series.points.last().map_or(f64::NAN, |(_, value)| *value)
    }
}

pub fn draw(canvas: &mut Canvas, panel: &Panel, lines: &[Line], area: Area, period: Period) {
    match panel.panel_type {
        _ if lines.is_empty() => canvas.text(area.at(0.5, 0.5), 14.0, FAINT, Anchor::Middle, panel.when_empty),
        PanelType::Stat => stat(canvas, panel, lines, area),
        PanelType::BarGauge => bars(canvas, panel, lines, area),
        PanelType::Table { labels, value } => table(canvas, panel, lines, area, labels, value),
        PanelType::TimeSeries => graph(canvas, panel, lines, area, period),
        PanelType::Heatmap => heatmap(canvas, panel, lines, area, period),
        PanelType::StateTimeline => timeline(canvas, panel, lines, area, period),
    }
}

fn stat(canvas: &mut Canvas, panel: &Panel, lines: &[Line], area: Area) {
    let width = area.width / lines.len() as f64;
    for (index, line) in lines.iter().enumerate() {
        let tile = Area { x: area.x + index as f64 * width, width: width - 2.0, ..area };
        canvas.fill(tile, paint(panel.colour_of(line.last())), 1.0);
        canvas.text(tile.at(0.5, 0.78), SMALL, "white", Anchor::Middle, &line.name);
        let text = shown(panel, line.last());
        canvas.text(
            tile.at(0.5, 0.33),
            f64::min(34.0, 1.5 * width / text.len() as f64),
            "white",
            Anchor::Middle,
            &text,
        );
    }
}

fn bars(canvas: &mut Canvas, panel: &Panel, lines: &[Line], area: Area) {
    let full = if panel.unit == Unit::Share { 1.0 } else { lines.iter().map(Line::last).fold(1e-9, f64::max) };
    for (index, line) in lines.iter().enumerate() {
        let row = area.row(index, f64::min(ROW, area.height / lines.len() as f64));
        let track = row.inset(150.0, 2.0, 60.0, 2.0);
        canvas.text(row.at(0.0, 0.3), SMALL, TEXT, Anchor::Start, &line.name);
        canvas.fill(track, GRID, 1.0);
        canvas.fill(
            Area { width: track.width * line.last() / full, ..track },
            paint(panel.colour_of(line.last())),
            1.0,
        );
        canvas.text(row.at(1.0, 0.3), SMALL, TEXT, Anchor::End, &shown(panel, line.last()));
    }
}

fn table(canvas: &mut Canvas, panel: &Panel, lines: &[Line], area: Area, labels: &[&str], value: Option<&str>) {
    let columns = (labels.len() + usize::from(value.is_some())) as f64;
    let put = |canvas: &mut Canvas, row, column: usize, paint, text: &str| {
        canvas.text(area.row(row, ROW).at(column as f64 / columns + 0.005, 0.3), SMALL, paint, Anchor::Start, text);
    };
    for (column, heading) in labels.iter().chain(&value).enumerate() {
        put(canvas, 0, column, FAINT, heading);
    }
    for (line, row) in lines.iter().zip(1..) {
        let strip = area.row(row, ROW);
        canvas.line(strip.at(0.0, 1.0), strip.at(1.0, 1.0), GRID, 1.0);
        for (column, label) in labels.iter().enumerate() {
            put(canvas, row, column, TEXT, line.series.labels.get(*label).map_or("-", String::as_str));
        }
        if value.is_some() {
            let cell = strip.inset(strip.width * (1.0 - 1.0 / columns), 1.0, 0.0, 1.0);
            canvas.fill(cell, paint(panel.colour_of(line.last())), 1.0);
            put(canvas, row, labels.len(), "white", &shown(panel, line.last()));
        }
    }
}

fn graph(canvas: &mut Canvas, panel: &Panel, lines: &[Line], area: Area, period: Period) {
    let plot = time_axis(canvas, area.inset(54.0, 6.0, 0.0, 18.0), period);
    let values = || lines.iter().flat_map(|line| &line.series.points).map(|(_, value)| *value);
    let (low, high) = (values().fold(0.0, f64::min), values().fold(1e-3, f64::max));
    let place = |(time, value)| plot.at(share(time, period), share(value, (low, high)));
    let mut level = |value, paint| canvas.line(place((period.0, value)), place((period.1, value)), paint, 1.0);
    let ticks = [low, f64::midpoint(low, high), high];
    ticks.iter().for_each(|tick| level(*tick, GRID));
    for (value, colour) in panel.thresholds.steps.iter().filter(|(value, _)| *value <= high) {
        level(*value, paint(*colour));
    }
    for tick in ticks {
        canvas.text((plot.x - 6.0, place((period.0, tick)).1 + 4.0), SMALL, FAINT, Anchor::End, &shown(panel, tick));
    }
    let mut legend = area.at(0.0, 0.0);
    for (line, any) in lines.iter().zip(PALETTE.iter().cycle()) {
        let own = panel.line_colours.iter().find(|(name, _)| *name == line.name);
        let paint = own.map_or(*any, |(_, colour)| paint(*colour));
        let mut previous = None;
        for &point in &line.series.points {
            let from = previous.replace(point).filter(|(time, _)| point.0 - time <= STEP).unwrap_or(point);
            canvas.line(place(from), place(point), paint, 2.5);
        }
        let room = 6.2 * line.name.len() as f64 + 14.0;
        if legend.0 + room <= area.x + area.width + 14.0 {
            canvas.text(legend, SMALL, paint, Anchor::Start, &line.name);
        }
        legend.0 += room;
    }
}

fn heatmap(canvas: &mut Canvas, panel: &Panel, lines: &[Line], area: Area, period: Period) {
    let plot = time_axis(canvas, area.inset(54.0, 0.0, 0.0, 0.0), period);
    let mut buckets: Vec<_> = lines.iter().map(|line| (line.name.parse().unwrap_or(f64::INFINITY), line)).collect();
    buckets.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let most = lines.iter().flat_map(|line| &line.series.points).map(|(_, value)| *value).fold(1e-9, f64::max);
    for (index, (bound, line)) in buckets.iter().enumerate() {
        let row = plot.row(index, plot.height / buckets.len() as f64);
        if index % 2 == 1 {
            canvas.text((row.x - 6.0, row.y + row.height), SMALL, FAINT, Anchor::End, &shown(panel, *bound));
        }
        for (position, (time, up_to_here)) in line.series.points.iter().enumerate() {
            let below = buckets.get(index + 1).and_then(|(_, line)| line.series.points.get(position));
            let own = up_to_here - below.map_or(0.0, |(_, value)| *value);
            canvas.fill(step_of(row, *time, period), PALETTE[5], (own / most).max(0.0).sqrt());
        }
    }
}

fn timeline(canvas: &mut Canvas, panel: &Panel, lines: &[Line], area: Area, period: Period) {
    let plot = time_axis(canvas, area.inset(130.0, 0.0, 0.0, 0.0), period);
    for (index, line) in lines.iter().enumerate() {
        let row = plot.row(index, plot.height / lines.len() as f64).inset(0.0, 1.0, 0.0, 1.0);
        canvas.text((area.x, row.at(0.0, 0.5).1 + 4.0), SMALL, TEXT, Anchor::Start, &line.name);
        for (time, value) in &line.series.points {
            canvas.fill(step_of(row, *time, period), paint(panel.colour_of(*value)), 1.0);
        }
        canvas.text(
            (row.x + row.width - 12.0, row.at(0.0, 0.5).1 + 4.0),
            SMALL,
            "white",
            Anchor::End,
            &shown(panel, line.last()),
        );
    }
}

/// Returns the area above it.
fn time_axis(canvas: &mut Canvas, area: Area, (start, end): Period) -> Area {
    canvas.text(area.at(0.0, 0.0), SMALL, FAINT, Anchor::Start, &format!("{:.0} s ago", end - start));
    canvas.text(area.at(1.0, 0.0), SMALL, FAINT, Anchor::End, "now");
    area.inset(0.0, 0.0, 0.0, 16.0)
}

fn step_of(row: Area, time: f64, period: Period) -> Area {
    let [from, to] = [time, f64::min(time + STEP, period.1)].map(|time| row.at(share(time, period), 0.0).0);
    Area { x: from, width: to - from, ..row }
}

fn share(value: f64, (low, high): (f64, f64)) -> f64 {
    (value - low) / (high - low)
}

fn shown(panel: &Panel, value: f64) -> String {
    if let Some((_, word, _)) = panel.words.iter().find(|(number, ..)| f64::from(*number) == value) {
        return (*word).to_owned();
    }
    let (number, suffix) = match panel.unit {
        Unit::Count => (value, ""),
        Unit::Seconds if value != 0.0 && value.abs() < 1.0 => (value * 1e3, " ms"),
        Unit::Seconds if value.abs() >= 3600.0 => (value / 3600.0, " h"),
        Unit::Seconds => (value, " s"),
        Unit::PerSecond => (value, "/s"),
        Unit::Share | Unit::Cores => (value * 100.0, "%"),
        Unit::Bytes => (value / f64::from(1 << 20), " MiB"),
    };
    let scale = if number.abs() < 10.0 { 100.0 } else { 1.0 };
    format!("{}{suffix}", (number * scale).round() / scale)
}
