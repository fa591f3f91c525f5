//! Counts, lists and asides.

use std::fmt::Display;

use plegwatch_answers::terminal::plain;

const NAMED: usize = 5;

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c, d, e and 7 more`.
pub fn some_of(items: impl IntoIterator<Item: Display>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(NAMED).map(|item| item.to_string()).collect();
    match items.count() {
        0 if first.is_empty() => "none".into(),
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// An aside, which stays out of the answer.
pub fn note(text: impl AsRef<str>) {
    eprintln!("{}", plain(text.as_ref()));
}
