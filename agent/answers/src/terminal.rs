//! Writing for people: colour where it is wanted, and other people's text kept as text.

use std::{
    borrow::Cow,
    env,
    fmt::{Display, Write as _},
    io::{self, IsTerminal as _, Write as _},
    time::Duration,
};

use plegwatch_engine::Elapsed;
use serde::Serialize;

const WIDTH: usize = 110;

/// Escapes whatever could move the cursor, start a line or reverse the text.
pub fn plain(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        // JSON's form, so that escaped JSON is still JSON.
        _ = if unsafe_char(c) { write!(escaped, "\\u{:04x}", u32::from(c)) } else { escaped.write_char(c) };
    }
    escaped.into()
}

pub fn span(seconds: f64) -> String {
    Elapsed(Duration::try_from_secs_f64(seconds).unwrap_or_default()).to_string()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Strong,
    Faint,
    Good,
    Warning,
    Bad,
}

/// A page of output. All text that goes in is escaped.
pub struct Page {
    text: String,
    colour: bool,
}

impl Page {
    pub fn for_stdout() -> Self {
        let unwanted = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self::new(io::stdout().is_terminal() && !unwanted)
    }

    pub fn new(colour: bool) -> Self {
        Self { text: String::new(), colour }
    }

    pub fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        let code = match style {
            Style::Plain => "",
            Style::Strong => "1",
            Style::Faint => "2",
            Style::Good => "32",
            Style::Warning => "33",
            Style::Bad => "1;31",
        };
        let text = text.to_string();
        _ = if self.colour && !code.is_empty() {
            write!(self.text, "\x1b[{code}m{}\x1b[0m", plain(&text))
        } else {
            self.text.write_str(&plain(&text))
        };
        self
    }

    pub fn end_line(&mut self) -> &mut Self {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
        self
    }

    /// A label, and text that wraps beside it.
    pub fn paragraph(&mut self, label: &str, style: Style, text: &str) -> &mut Self {
        let indent = label.chars().count();
        self.put(Style::Faint, label);
        let mut line = String::new();
        for word in text.split(' ') {
            // A command stays on one line, so that it can be pasted.
            let is_in_command = line.matches('`').count() % 2 == 1;
            if !line.is_empty() && !is_in_command && indent + line.chars().count() + word.chars().count() > WIDTH {
                self.put(style, line.trim_end()).end_line().put(Style::Plain, " ".repeat(indent));
                line.clear();
            }
            _ = write!(line, "{word} ");
        }
        self.put(style, line.trim_end()).end_line()
    }

    /// Rows in aligned columns.
    pub fn table(&mut self, indent: &str, rows: &[Vec<(Style, String)>]) -> &mut Self {
        let width = |text: &str| plain(text).chars().count();
        let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest =
            |column| rows.iter().filter_map(|row| row.get(column)).map(|(_, text): &(_, String)| width(text)).max();
        let widths: Vec<usize> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
        for row in rows {
            self.put(Style::Plain, indent);
            for ((style, text), column) in row.iter().zip(&widths) {
                self.put(*style, text).put(Style::Plain, " ".repeat(column + 2 - width(text)));
            }
            self.end_line();
        }
        self
    }

    pub fn titled_table(&mut self, titles: &[&str], rows: impl IntoIterator<Item = Vec<(Style, String)>>) -> &mut Self {
        let titles = titles.iter().map(|title| (Style::Faint, (*title).to_owned())).collect();
        self.table("", &[titles].into_iter().chain(rows).collect::<Vec<_>>())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn print(&self) -> io::Result<()> {
        io::stdout().write_all(self.text.as_bytes())
    }
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut page = Page::new(false);
    for line in serde_json::to_string_pretty(value)?.lines() {
        page.put(Style::Plain, line).end_line();
    }
    page.print()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_drive_the_terminal() {
        let mut page = Page::new(true);
        page.put(Style::Good, "a\x1b[2J\n\u{9b}\u{202e}é");
        assert_eq!(page.text, "\x1b[32ma\\u001b[2J\\u000a\\u009b\\u202eé\x1b[0m");
    }

    #[test]
    fn a_command_is_not_wrapped() {
        let (words, command) = ("word ".repeat(WIDTH / 5 - 2), format!("`umount {}`", "/long".repeat(30)));
        let mut page = Page::new(false);
        page.paragraph("", Style::Plain, &format!("{words}{command} frees it"));
        assert_eq!(page.text, format!("{words}{command}\nfrees it\n"));
    }

    #[test]
    fn columns_line_up() {
        let row = |cells: [&str; 2]| cells.map(|cell| (Style::Plain, cell.to_owned())).to_vec();
        let mut page = Page::new(false);
        page.table(" ", &[row(["é", "1"]), row(["long", "2"])]);
        assert_eq!(page.text, " é     1\n long  2\n");
    }
}
