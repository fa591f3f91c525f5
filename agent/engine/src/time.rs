//! The kernel's clock, which orders everything, and wall-clock claims, which are only data.

use std::{
    fmt,
    ops::{Add, Sub},
    time::Duration,
};

use serde::{Deserialize, Serialize};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A reading of `CLOCK_MONOTONIC`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Instant(u64);

impl Instant {
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    pub const fn as_nanos(self) -> u64 {
        self.0
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(span.as_nanos()).unwrap_or(u64::MAX)))
    }
}

/// Zero if `earlier` is in fact later.
impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    #[default]
    Nanoseconds,
    Microseconds,
    Milliseconds,
    Seconds,
}

impl Unit {
    pub const ALL: [Self; 4] = [Self::Nanoseconds, Self::Microseconds, Self::Milliseconds, Self::Seconds];

    pub const fn nanos(self) -> i128 {
        match self {
            Self::Nanoseconds => 1,
            Self::Microseconds => 1_000,
            Self::Milliseconds => 1_000_000,
            Self::Seconds => NANOS_PER_SECOND,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nanoseconds => "nanoseconds",
            Self::Microseconds => "microseconds",
            Self::Milliseconds => "milliseconds",
            Self::Seconds => "seconds",
        })
    }
}

/// A CRI time field as it crossed the wire. CRI says nanoseconds since 1970; whether it is, is the question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CriTime(pub i64);

impl CriTime {
    /// Runtimes say "never" with 0, or with Go's zero time, which overflows to a negative number.
    pub const fn is_set(self) -> bool {
        self.0 > 0
    }

    pub const fn read_as(self, unit: Unit) -> WallTime {
        WallTime(self.0 as i128 * unit.nanos())
    }
}

/// Nanoseconds since 1970, wide enough for nanoseconds that were taken for seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct WallTime(i128);

impl WallTime {
    pub const fn from_unix(seconds: i64, nanos: u32) -> Self {
        Self(seconds as i128 * NANOS_PER_SECOND + nanos as i128)
    }

    /// Decodes Go's `time.Time`, which counts from 1885 when it carries a monotonic reading and from year 1 otherwise.
    pub const fn from_go(wall: u64, ext: i64) -> Self {
        const YEAR_1_TO_1970: i128 = 62_135_596_800;
        const YEAR_1885_TO_1970: i128 = 2_682_288_000;
        let seconds = if wall >> 63 == 1 {
            ((wall << 1) >> 31) as i128 - YEAR_1885_TO_1970
        } else {
            ext as i128 - YEAR_1_TO_1970
        };
        Self(seconds * NANOS_PER_SECOND + (wall & ((1 << 30) - 1)) as i128)
    }

    pub const fn as_nanos(self) -> i128 {
        self.0
    }

    /// The CRI value that the kubelet made this status time from. Every kubelet reads those as nanoseconds.
    pub fn as_cri_time(self) -> CriTime {
        CriTime(i64::try_from(self.0).unwrap_or(0))
    }

    pub fn seconds_after(self, other: Self) -> f64 {
        (self.0 - other.0) as f64 / 1e9
    }
}

impl Sub<Duration> for WallTime {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0 - span.as_nanos().cast_signed())
    }
}

impl From<WallTime> for String {
    fn from(time: WallTime) -> Self {
        time.0.to_string()
    }
}

impl TryFrom<String> for WallTime {
    type Error = String;

    /// The bound keeps every later sum and product inside 128 bits.
    fn try_from(text: String) -> Result<Self, String> {
        let nanos = text.parse::<i128>().ok().filter(|nanos| nanos.unsigned_abs() < 1 << 94);
        nanos.map(Self).ok_or_else(|| format!("{text:?} is not a count of nanoseconds"))
    }
}

/// RFC 3339 in UTC with milliseconds, but with as many digits as the year needs. Date libraries stop at 9999.
impl fmt::Display for WallTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.0.div_euclid(1_000_000);
        let (days, of_day) = (millis.div_euclid(86_400_000), millis.rem_euclid(86_400_000));
        let (year, month, day) = civil_date(days);
        let (hour, minute, second) = (of_day / 3_600_000, of_day / 60_000 % 60, of_day / 1000 % 60);
        write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{:03}Z", of_day % 1000)
    }
}

fn civil_date(days_since_1970: i128) -> (i128, usize, i128) {
    const DAYS_IN_400_YEARS: i128 = 146_097;
    let leap = |year: i128| i128::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    let mut year = 1970 + 400 * days_since_1970.div_euclid(DAYS_IN_400_YEARS);
    let mut day = days_since_1970.rem_euclid(DAYS_IN_400_YEARS);
    while day >= 365 + leap(year) {
        day -= 365 + leap(year);
        year += 1;
    }
    let mut month = 1;
    for length in [31, 28 + leap(year), 31, 30, 31, 30, 31, 31, 30, 31, 30] {
        if day < length {
            break;
        }
        day -= length;
        month += 1;
    }
    (year, month, day + 1)
}

/// What the wall clock read at some instant, from which it is known for any other.
#[derive(Clone, Copy, Debug, Default)]
pub struct WallClock {
    at_boot: WallTime,
}

impl WallClock {
    pub fn reading(wall: WallTime, at: Instant) -> Self {
        Self { at_boot: WallTime(wall.0 - i128::from(at.0)) }
    }

    pub fn is_set(self) -> bool {
        self.at_boot != WallTime::default()
    }

    pub fn at(self, instant: Instant) -> WallTime {
        WallTime(self.at_boot.0 + i128::from(instant.0))
    }
}

/// As JSON gives a duration.
pub(crate) fn seconds(span: Duration) -> f64 {
    span.as_millis() as f64 / 1e3
}

/// A duration as a person reads it: `420ms`, `3.2s`, `4m05s`, `2h10m`.
pub struct Elapsed(pub Duration);

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            0 => write!(f, "{}ms", self.0.as_millis()),
            1..60 => write!(f, "{:.1}s", self.0.as_secs_f64()),
            seconds @ 60..3600 => write!(f, "{}m{:02}s", seconds / 60, seconds % 60),
            seconds => write!(f, "{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_print_from_before_1970_to_far_beyond_9999() {
        for (seconds, nanos, text) in [
            (0, 0, "1970-01-01T00:00:00.000Z"),
            (-1, 999_000_000, "1969-12-31T23:59:59.999Z"),
            (951_782_400, 0, "2000-02-29T00:00:00.000Z"),
            (1_798_761_599, 5_000_000, "2026-12-31T23:59:59.005Z"),
            (4_107_542_400, 0, "2100-03-01T00:00:00.000Z"),
            (146_097 * 86_400 * 142_500_000, 0, "57000001970-01-01T00:00:00.000Z"),
        ] {
            assert_eq!(WallTime::from_unix(seconds, nanos).to_string(), text);
        }
    }

    #[test]
    fn both_forms_of_a_go_time_decode() {
        let expected = WallTime::from_unix(1_700_000_000, 7);
        assert_eq!(WallTime::from_go(7, 1_700_000_000 + 62_135_596_800), expected);
        assert_eq!(WallTime::from_go(1 << 63 | (1_700_000_000 + 2_682_288_000) << 30 | 7, 12_345), expected);
    }

    #[test]
    fn gos_zero_time_is_unset() {
        assert_eq!(WallTime::from_go(0, 0).to_string(), "0001-01-01T00:00:00.000Z");
        assert!(!WallTime::from_go(0, 0).as_cri_time().is_set());
        assert!(!CriTime(-6_795_364_578_871_345_152).is_set());
    }
}
