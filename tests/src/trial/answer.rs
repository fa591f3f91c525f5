//! An answer of `explain --json`. It is declared apart from the agent's own type, as a user's program would.

use std::time::{Duration, SystemTime};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::period::{self, Period};

pub struct Question {
    /// From the question to its reply.
    pub asked: Period,
    /// Null if the agent knew no such pod.
    pub reply: Value,
    /// The error says why the reply is no answer.
    pub answer: Result<Answer, String>,
}

#[derive(Deserialize)]
pub struct Answer {
    pub verdict: Verdict,
    pub stage: Stage,
    pub deaths: Vec<Death>,
    pub spans: Option<Vec<Span>>,
    pub restarts: Option<Vec<Restarts>>,
}

#[derive(Deserialize)]
pub struct Verdict {
    pub healthy: Option<bool>,
    pub summary: String,
    pub next_step: Option<String>,
}

#[derive(Deserialize)]
pub struct Stage {
    pub name: String,
    #[serde(rename = "age_seconds", deserialize_with = "seconds")]
    pub age: Duration,
    pub waiting_for: Option<String>,
}

#[derive(Deserialize)]
pub struct Death {
    pub container: String,
    pub container_id: String,
    #[serde(deserialize_with = "time")]
    pub at: SystemTime,
    pub reason: String,
    pub exit_code: i64,
    pub ran_seconds: Option<f64>,
    /// Its time is the API's, which is rounded down to a second.
    #[serde(default)]
    pub reported: bool,
}

#[derive(Deserialize)]
pub struct Span {
    pub stage: String,
    #[serde(deserialize_with = "time")]
    pub began_at: SystemTime,
    #[serde(rename = "seconds", deserialize_with = "seconds")]
    pub length: Duration,
}

#[derive(Deserialize)]
pub struct Restarts {
    pub container: String,
    pub count: u32,
    pub reasons: Vec<Reason>,
}

#[derive(Deserialize)]
pub struct Reason {
    pub reason: String,
    pub count: u32,
}

impl Question {
    pub fn new(asked: Period, reply: Value) -> Self {
        Self { asked, answer: Answer::deserialize(&reply).map_err(|error| error.to_string()), reply }
    }
}

impl Span {
    pub fn period(&self) -> Period {
        Period { from: self.began_at, to: self.began_at + self.length }
    }
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SystemTime, D::Error> {
    period::parse(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}
