//! The API's texts and times, as they are kept.

use plegwatch_engine::WallTime;

const MAX_MESSAGE_CHARS: usize = 512;

pub fn bounded(text: &str) -> String {
    text.chars().take(MAX_MESSAGE_CHARS).collect()
}

/// A run that never began has the first second of 1970.
pub fn time(text: Option<&String>) -> Option<WallTime> {
    let seconds = text?.parse::<jiff::Timestamp>().ok()?.as_second();
    (seconds > 0).then(|| WallTime::from_unix(seconds, 0))
}
