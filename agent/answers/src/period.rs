//! The time that a question is about: as people type it, and as an answer states it.

use std::time::Duration;

use jiff::{Timestamp, civil::DateTime, fmt::rfc2822, tz::Offset};
use plegwatch_wire::{Period, Since};

use crate::{arguments::duration, terminal::span};

/// RFC 3339 as for kubectl, a date, or what `kubectl describe`, Alertmanager or a link of Grafana shows.
pub fn time(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let in_utc = text.strip_suffix("UTC").map(str::trim_end);
    let bare = in_utc.unwrap_or(text).replace(" +", "+").replace(" -", "-");
    let unix = || match (text.len(), text.parse().ok()?) {
        (10, seconds) => Timestamp::from_second(seconds).ok(),
        (13, milliseconds) => Timestamp::from_millisecond(milliseconds).ok(),
        _ => None,
    };
    let without_zone = || {
        let time = Offset::UTC.to_timestamp(bare.parse::<DateTime>().ok()?).ok()?;
        in_utc.is_none().then(|| eprintln!("{text} names no time zone, so it is taken as {time}."));
        Some(time)
    };
    let described = || Some(rfc2822::parse(text).ok()?.timestamp());
    bare.parse().ok().or_else(unix).or_else(described).or_else(without_zone).ok_or_else(|| {
        let hint = if duration(text).is_ok() { ". A duration goes with --since" } else { "" };
        format!("write a time like 2026-12-24T18:00:00Z, '2026-12-24 19:00+01:00' or 2026-12-24{hint}")
    })
}

/// The value of `--since`, where `--since-time` exists too.
pub fn since(text: &str) -> Result<Duration, String> {
    duration(text).map_err(|remedy| format!("{remedy}. A time by the clock goes with --since-time"))
}

/// From the flags. Without a start, it is `usual` long.
pub fn of(
    since: Option<Duration>,
    since_time: Option<Timestamp>,
    until: Option<Timestamp>,
    usual: Option<Duration>,
) -> Result<Period, String> {
    let before = |until: Timestamp, usual: Duration| Since::Time(until.checked_sub(usual).unwrap_or_default());
    let usual = usual.map(|usual| until.map_or(Since::Ago(usual), |until| before(until, usual)));
    let period = Period { since: since_time.map(Since::Time).or(since.map(Since::Ago)).or(usual), until };
    let now = Timestamp::now();
    match (period.start(now), until) {
        (Some(start), Some(until)) if until <= start => {
            Err(format!("the period ends at {until:.0}, which is not after its start at {start:.0}"))
        }
        (Some(start), _) if start > now => Err(format!("the period starts at {start:.0}, and it is only {now:.0}")),
        _ => Ok(period),
    }
}

/// For a request that takes only a duration. The node's clock may differ, so [`by_the_clock`] has the last word.
pub fn ample_duration(period: Period) -> Option<Duration> {
    const SKEW: Duration = Duration::from_secs(600);
    period.since.map(|since| match since {
        Since::Ago(span) => span,
        Since::Time(time) => Duration::try_from(Timestamp::now().duration_since(time)).unwrap_or_default() + SKEW,
    })
}

/// Whether `time` is within those of the period's ends that are given by the clock.
pub fn by_the_clock(period: Period, time: &str) -> bool {
    Period { since: period.since.filter(|since| matches!(since, Since::Time(_))), ..period }
        .contains(time, Timestamp::now())
}

/// Such as ` in the last 1h00m`. It is empty for all time.
pub fn phrase(period: Period) -> String {
    const DAY_SECONDS: u64 = 86_400;
    match (period.since, period.start(Timestamp::now()), period.until) {
        (Some(Since::Ago(ago)), _, None)
            if ago.as_secs() > DAY_SECONDS && ago.as_secs().is_multiple_of(DAY_SECONDS) =>
        {
            format!(" in the last {} days", ago.as_secs() / DAY_SECONDS)
        }
        (Some(Since::Ago(ago)), _, None) => format!(" in the last {}", span(ago.as_secs_f64())),
        (_, Some(start), Some(until)) => format!(" from {start:.0} to {until:.0}"),
        (_, Some(start), None) => format!(" since {start:.0}"),
        (_, None, Some(until)) => format!(" before {until:.0}"),
        (_, None, None) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_people_type_and_paste_it() {
        for text in [
            "2026-12-24T00:00:00Z",
            " 2026-12-24t00:00:00.000z\r",
            "2026-12-24 01:00+01:00",
            "2026-12-23 19:00:00 -0500",
            "2026-12-24 00:00:00 +0000 UTC",
            "2026-12-24 00:00 UTC",
            "2026-12-24",
            "Thu, 24 Dec 2026 01:00:00 +0100",
            "1798070400",
            "1798070400000",
        ] {
            assert_eq!(time(text).map(|time| time.to_string()).as_deref(), Ok("2026-12-24T00:00:00Z"), "{text}");
        }
        for text in ["", "monday", "12/24/2026", "2026-13-01", "14:00", "2026-12-24 10:00 CET"] {
            assert!(time(text).is_err(), "{text}");
        }
        assert!(time("7d").unwrap_err().contains("--since"));
    }

    #[test]
    fn a_period_is_never_empty_and_the_usual_one_ends_where_it_is_told_to() {
        let [early, late, future] =
            ["2020-01-01T00:00Z", "2020-01-01T01:00Z", "9000-01-01T00:00Z"].map(|it| time(it).ok());
        let period = of(None, None, late, Some(Duration::from_secs(3600))).unwrap();
        assert_eq!(period, Period { since: early.map(Since::Time), until: late });
        assert!(by_the_clock(period, "2020-01-01T00:00:00.000Z") && !by_the_clock(period, "2020-01-01T01:00:00.000Z"));
        assert!(of(None, late, early, None).is_err() && of(None, future, None, None).is_err());
        assert!(of(Some(Duration::from_secs(60)), None, late, None).is_err());
    }
}
