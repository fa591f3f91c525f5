//! Who may read over the network: the bearer of a token of one service account, as the API server confirms.
//!
//! Anybody can send a forged token, so reviews are rationed. Once that ration is used up, a token whose signature
//! holds draws on a second one, so that forgeries cannot keep a real reader out.
//!
//! A node's trouble can also take the agent's own way to the API server, just when it is asked. The signature then decides.

mod keys;
mod review;
mod token;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use hyper::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use plegwatch_answers::terminal::plain;
use plegwatch_engine::Instant;
use plegwatch_wire::{Code, Refusal, TOKEN_HEADER};
use ring::digest::{SHA256, digest};
use tracing::{debug, warn};

use self::{
    keys::Keys,
    review::{Rejected, Reviewer, check_identity},
    token::Token,
};
use super::rate::Rate;
use crate::{apiserver::Backoff, cli::NodeOptions, clock, worker};

const REMEMBERED_FOR: Duration = Duration::from_secs(30);
const MAX_REMEMBERED: usize = 64;
const KEYS_TRIED_EVERY: Duration = Duration::from_secs(60);
const KEYS_READ_EVERY: Duration = Duration::from_secs(3600);

pub struct Reader {
    /// As the API server names the account.
    user: String,
    reviewer: Reviewer,
    remembered: Mutex<VecDeque<Remembered>>,
    keys: Mutex<Keys>,
    reviews: Rate,
    signed_reviews: Rate,
    key_reads: Rate,
    requests: Rate,
    warnings: Rate,
}

struct Remembered {
    token_hash: Vec<u8>,
    until: Instant,
    verdict: Result<(), Refusal>,
}

/// Only a bounded number are given out, so their connections need not make way for others.
pub enum Admission {
    Confirmed,
    ToReview { token: Token, is_signed: bool },
}

impl Reader {
    pub fn new(user: String, options: NodeOptions) -> Arc<Self> {
        let reader = Arc::new(Self {
            user,
            reviewer: Reviewer::new(options.clone()),
            remembered: Mutex::default(),
            keys: Mutex::default(),
            reviews: Rate::new(Duration::from_secs(10), 10),
            signed_reviews: Rate::new(Duration::from_millis(500), 10),
            key_reads: Rate::new(Duration::from_secs(30), 1),
            requests: Rate::new(Duration::from_millis(50), 50),
            warnings: Rate::new(Duration::from_secs(600), 1),
        });
        let keeper = Arc::clone(&reader);
        if let Err(error) = worker::spawn("keys", move || keeper.keep_keys(options)) {
            warn!("cannot start a thread: {error}. Readers get in only while the agent reaches the API server");
        }
        reader
    }

    /// They must be at hand before the API server is out of reach. No connection is kept between two reads.
    async fn keep_keys(self: Arc<Self>, options: NodeOptions) {
        loop {
            let read = Reviewer::new(options.clone()).keys().await.map(|keys| *self.keys.lock() = keys);
            let may_pass = read.is_err_and(|error| {
                debug!("cannot read {}: {}", keys::PATH, plain(&format!("{error:#}")));
                !matches!(error.downcast_ref(), Some(Rejected(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)))
            });
            let spread = Backoff::default().after_failure(Duration::ZERO);
            tokio::time::sleep(spread + if may_pass { KEYS_TRIED_EVERY } else { KEYS_READ_EVERY }).await;
        }
    }

    /// Refuses what it can without asking anybody. So nobody's own credential is ever sent on.
    pub fn admit(self: &Arc<Self>, token: Option<&str>, now: Instant) -> Result<Admission, Refusal> {
        let unauthenticated = |why| Refusal::new(Code::Unauthenticated, format!("{why}: use `kubectl plegwatch`"));
        let token = token.ok_or_else(|| unauthenticated(format!("the header {TOKEN_HEADER} is missing")))?;
        let token = Token::parse(token).ok_or_else(|| unauthenticated("the token is no service account's".into()))?;
        check_identity(&token.user, &token.audiences, &self.user)?;
        if let Some(verdict) = self.recall(&token, now) {
            return verdict.and_then(|()| self.count_request(now)).map(|()| Admission::Confirmed);
        }
        if self.reviews.take(now) {
            return Ok(Admission::ToReview { token, is_signed: false });
        }
        if token.expires <= Timestamp::now() || !self.keys.lock().have_signed(&token) {
            self.read_keys(now);
        } else if self.signed_reviews.take(now) {
            return Ok(Admission::ToReview { token, is_signed: true });
        }
        Err(Refusal::new(Code::Busy, "the agent has too many tokens to check: try again"))
    }

    pub async fn confirm(&self, admission: Admission) -> Result<(), Refusal> {
        let Admission::ToReview { token, is_signed } = admission else { return Ok(()) };
        let asked = clock::now();
        let verdict = match self.reviewer.review(&token).await {
            Ok(review) => review.judge(&token, &self.user),
            Err(error) => Ok(self.judge_without_review(&token, &error, asked)?),
        };
        // Forgeries are not remembered, or they would push the real tokens out.
        if verdict.is_ok() || is_signed {
            self.remember(&token, &verdict, asked);
        }
        verdict.and_then(|_| self.count_request(clock::now()))?;
        // Each run of the plugin brings a new token, and only the limit on requests should hold it back.
        let ration = if is_signed { &self.signed_reviews } else { &self.reviews };
        ration.give_back();
        Ok(())
    }

    /// [`Self::admit`] has checked the account and the audience, and the signature covers both.
    fn judge_without_review(&self, token: &Token, error: &anyhow::Error, now: Instant) -> Result<Duration, Refusal> {
        self.warn(&format!("cannot have a reader's token reviewed: {error:#}"));
        let cause = error.to_string();
        let refusal = |why: &str| {
            Refusal::new(Code::Unavailable, format!("the agent cannot check the token ({cause:.200}): {why}"))
        };
        let why = match error.downcast_ref() {
            // Somebody has taken the right away, and that is not to be worked around.
            Some(Rejected(StatusCode::FORBIDDEN)) => {
                return Err(refusal("its account must be allowed to create tokenreviews. `--via exec` needs none"));
            }
            Some(Rejected(StatusCode::UNAUTHORIZED)) => {
                "its own token is no longer accepted. The kubelet renews that, so it may hang or be down"
            }
            Some(_) => "the API server is in trouble",
            None => "the node may be cut off from the API server",
        };
        let vouched = self.keys.lock().vouch_for(token, now);
        vouched.map_err(|lack| {
            refusal(&format!("{why}. The signature will not do, since {lack}. Try `--via exec`, or ask on the node"))
        })
    }

    fn count_request(&self, now: Instant) -> Result<(), Refusal> {
        let refusal = || Refusal::new(Code::Busy, "the agent is asked too often: try again");
        self.requests.take(now).then_some(()).ok_or_else(refusal)
    }

    fn recall(&self, token: &Token, now: Instant) -> Option<Result<(), Refusal>> {
        let (remembered, token_hash) = (self.remembered.lock(), hash(token));
        let known = remembered.iter().find(|known| known.token_hash == token_hash && now < known.until);
        known.map(|known| known.verdict.clone())
    }

    fn remember(&self, token: &Token, verdict: &Result<Duration, Refusal>, asked: Instant) {
        let until = asked + verdict.as_ref().map_or(REMEMBERED_FOR, |left| REMEMBERED_FOR.min(*left));
        let mut remembered = self.remembered.lock();
        remembered.truncate(MAX_REMEMBERED - 1);
        remembered.push_front(Remembered { token_hash: hash(token), until, verdict: verdict.clone().map(drop) });
    }

    /// In the background, since the caller's connection may be dropped.
    fn read_keys(self: &Arc<Self>, now: Instant) {
        if !self.key_reads.take(now) {
            return;
        }
        let reader = Arc::clone(self);
        tokio::spawn(async move {
            match reader.reviewer.keys().await {
                Ok(keys) => *reader.keys.lock() = keys,
                Err(error) => reader.warn(&format!(
                    "cannot read {}: {error:#}. Until it can, a flood of forged tokens delays real readers",
                    keys::PATH
                )),
            }
        });
    }

    fn warn(&self, text: &str) {
        if self.warnings.take(clock::now()) {
            warn!("{}", plain(text));
        }
    }
}

/// Comparing these tells nobody how much of a guess was right.
fn hash(token: &Token) -> Vec<u8> {
    digest(&SHA256, token.text.as_bytes()).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use clap::Parser as _;

    use super::*;
    use crate::cli::{Cli, Command};

    fn reader() -> Arc<Reader> {
        let Command::Run(options) = Cli::parse_from(["plegwatch", "run", "--no-api"]).command else { panic!() };
        Reader::new("nobody".into(), options.node)
    }

    fn token(number: usize) -> Token {
        let (key_id, user, audiences, lifetime) = Default::default();
        Token { text: number.to_string(), key_id, user, audiences, expires: Timestamp::MAX, lifetime }
    }

    #[test]
    fn a_verdict_is_kept_briefly_never_past_the_expiry_and_among_a_bounded_number() {
        let (reader, at) = (reader(), |second| Instant::default() + Duration::from_secs(second));
        for (number, left, kept) in [(0, 600, 30), (1, 5, 5)] {
            reader.remember(&token(number), &Ok(Duration::from_secs(left)), at(0));
            assert_eq!([kept - 1, kept].map(|second| reader.recall(&token(number), at(second))), [Some(Ok(())), None]);
        }
        assert_eq!(reader.recall(&token(2), at(0)), None);
        (0..1000).for_each(|number| reader.remember(&token(number), &Ok(Duration::MAX), at(0)));
        assert_eq!(reader.remembered.lock().len(), MAX_REMEMBERED);
    }

    #[test]
    fn even_the_reader_is_held_to_a_rate() {
        let (reader, now) = (reader(), Instant::default());
        let sample = include_str!("rsa_sample.txt").lines().last();
        reader.remember(&Token::parse(sample.unwrap()).unwrap(), &Ok(Duration::MAX), now);
        let codes: Vec<_> = (0..51).map(|_| reader.admit(sample, now).err().map(|refusal| refusal.code)).collect();
        assert_eq!(codes, [&[None; 50][..], &[Some(Code::Busy)]].concat());
    }

    #[tokio::test]
    async fn without_the_api_server_and_its_keys_nobody_is_let_in() {
        let refusal = reader().confirm(Admission::ToReview { token: token(0), is_signed: true }).await.unwrap_err();
        assert!(refusal.code == Code::Unavailable && refusal.message.contains("--no-api"), "{refusal}");
    }

    #[test]
    fn a_review_that_fails_is_given_its_true_reason_and_only_a_withdrawn_right_overrules_the_keys() {
        let (keys, token) = include_str!("rsa_sample.txt").trim().split_once('\n').unwrap();
        let (token, now) = (Token::parse(token).unwrap(), Instant::default());
        for (status, reason, is_admitted_by_keys) in [
            (StatusCode::UNAUTHORIZED, "its own token is no longer accepted. The kubelet renews", true),
            (StatusCode::SERVICE_UNAVAILABLE, "the API server is in trouble", true),
            (StatusCode::FORBIDDEN, "must be allowed to create tokenreviews", false),
        ] {
            let (reader, error) = (reader(), anyhow::anyhow!(Rejected(status)));
            let refusal = reader.judge_without_review(&token, &error, now).unwrap_err();
            assert!(refusal.message.contains(reason), "{refusal}");
            *reader.keys.lock() = Keys::parse(keys.as_bytes(), token.expires - Duration::from_secs(60), now).unwrap();
            assert_eq!(reader.judge_without_review(&token, &error, now).is_ok(), is_admitted_by_keys, "{status}");
        }
    }
}
