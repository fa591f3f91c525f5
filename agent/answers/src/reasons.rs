//! What the word for an end's reason means.

use plegwatch_engine::Reason;

/// A later release's word is not.
pub fn is_ordinary(word: &str) -> bool {
    Reason::ALL.iter().any(|reason| reason.is_ordinary() && reason.as_str() == word)
}
