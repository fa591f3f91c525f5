//! What a panel shows, apart from how Grafana spells it.

use crate::{Query, Span};

#[derive(Clone, Debug)]
pub struct Panel {
    pub title: String,
    pub description: String,
    pub panel_type: PanelType,
    pub unit: Unit,
    pub grid: GridPosition,
    pub queries: Vec<Query>,
    pub thresholds: Thresholds,
    /// Words and colours that stand for particular values.
    pub words: &'static [(u8, &'static str, Colour)],
    /// By legend. Other series get Grafana's colours in turn.
    pub colours: Vec<(&'static str, Colour)>,
    /// Leaves out of the legend the series that are 0 throughout, where those are most of a long list.
    pub hides_zeros: bool,
    /// In a table, the heading and the unit of each query's values. With none, it shows only labels.
    pub columns: Vec<(&'static str, Unit)>,
    /// What an empty result means.
    pub when_empty: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PanelType {
    Stat,
    /// A row for each series: these labels, then its values. Grafana's bar gauge would cut the names.
    Table {
        labels: &'static [&'static str],
    },
    TimeSeries,
    /// Stacked, over time.
    Bars,
    /// Of cumulative buckets, a series for each `le`.
    Heatmap,
    StateTimeline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    /// Always in seconds, so that an axis has round steps.
    Seconds,
    /// Seconds that may come to hours, shown in their largest whole unit.
    Age,
    /// A sum of seconds, shown as hours:minutes:seconds.
    TotalTime,
    PerSecond,
    /// From 0 to 1, shown as a percentage.
    Share,
    /// Of one core, shown as a percentage.
    Cores,
    Bytes,
}

/// In Grafana's grid, which is 24 columns wide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GridPosition {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Green,
    Orange,
    Red,
    /// Neither good nor bad.
    Blue,
    /// Unknown, or off.
    Grey,
    /// Only tells series apart.
    Rgb(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub base: Colour,
    /// Ascending. Each colour holds from its value on.
    pub steps: &'static [(f64, Colour)],
}

impl Thresholds {
    pub const NEUTRAL: Self = Self { base: Colour::Blue, steps: &[] };
}

impl PanelType {
    pub fn span(self) -> Span {
        match self {
            Self::Stat | Self::Table { .. } => Span::Instant,
            Self::TimeSeries | Self::Bars | Self::Heatmap | Self::StateTimeline => Span::Range,
        }
    }
}

impl Panel {
    pub(crate) fn new(panel_type: PanelType, unit: Unit, title: &str) -> Self {
        Self {
            title: title.to_owned(),
            description: String::new(),
            panel_type,
            unit,
            grid: GridPosition::default(),
            queries: Vec::new(),
            thresholds: Thresholds::NEUTRAL,
            words: &[],
            colours: Vec::new(),
            hides_zeros: false,
            columns: Vec::new(),
            when_empty: "No data",
        }
    }

    pub(crate) fn about(self, description: &str) -> Self {
        Self { description: description.to_owned(), ..self }
    }

    pub(crate) fn query(mut self, legend: &str, expr: String) -> Self {
        self.queries.push(Query { expr, legend: legend.to_owned(), span: self.panel_type.span() });
        self
    }

    pub(crate) fn thresholds(self, thresholds: Thresholds) -> Self {
        Self { thresholds, ..self }
    }

    pub(crate) fn words(self, words: &'static [(u8, &'static str, Colour)]) -> Self {
        Self { words, ..self }
    }

    pub(crate) fn column(mut self, heading: &'static str, unit: Unit, expr: String) -> Self {
        self.columns.push((heading, unit));
        self.query("", expr)
    }

    pub(crate) fn colours(self, colours: impl Into<Vec<(&'static str, Colour)>>) -> Self {
        Self { colours: colours.into(), ..self }
    }

    pub(crate) fn hiding_zeros(self) -> Self {
        Self { hides_zeros: true, ..self }
    }

    pub(crate) fn when_empty(self, when_empty: &'static str) -> Self {
        Self { when_empty, ..self }
    }

    /// The colour that a value gets.
    pub fn colour_of(&self, value: f64) -> Colour {
        if value.is_nan() {
            return Colour::Grey;
        }
        let word = self.words.iter().find(|(number, ..)| f64::from(*number) == value).map(|(.., colour)| *colour);
        let step = self.thresholds.steps.iter().rfind(|(from, _)| value >= *from).map(|(_, colour)| *colour);
        word.or(step).unwrap_or(self.thresholds.base)
    }
}
