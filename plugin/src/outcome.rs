//! The exit codes. They are public.

use std::fmt;

use plegwatch_answers::terminal::Style;

/// The worst is last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    #[default]
    Fine,
    Unknown,
    Trouble,
}

impl Outcome {
    pub fn code(self) -> u8 {
        match self {
            Self::Fine => 0,
            Self::Trouble => 3,
            Self::Unknown => 4,
        }
    }

    pub fn style(self) -> Style {
        match self {
            Self::Fine => Style::Good,
            Self::Unknown => Style::Warning,
            Self::Trouble => Style::Bad,
        }
    }

    pub fn health(self) -> Option<bool> {
        (self != Self::Unknown).then_some(self == Self::Fine)
    }

    pub fn of_health(healthy: Option<bool>) -> Self {
        healthy.map_or(Self::Unknown, |healthy| if healthy { Self::Fine } else { Self::Trouble })
    }
}

/// An error with a code of its own. Any other means that the question could not be asked, which is 1.
#[derive(Debug)]
pub enum Stop {
    Usage(String),
    Unknown(String),
}

impl Stop {
    pub fn code(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Unknown(_) => Outcome::Unknown.code(),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Usage(message) | Self::Unknown(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Stop {}
