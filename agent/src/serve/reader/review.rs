//! Asks the API server whose a token is.

use std::{fmt, time::Duration};

use anyhow::{Context as _, Result, ensure};
use hyper::{Request, StatusCode, header};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::Client;
use plegwatch_wire::{AUDIENCE, Code, Refusal};
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::OnceCell, time::timeout};

use super::{
    keys::{self, Keys},
    token::Token,
};
use crate::{apiserver, cli::NodeOptions, clock};

const DEADLINE: Duration = Duration::from_secs(5);

/// The API server's answer to the agent, where that is no success.
#[derive(Debug)]
pub struct Rejected(pub StatusCode);

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the API server answers {}", self.0)
    }
}

/// Connects at its first use.
pub struct Reviewer {
    options: NodeOptions,
    client: OnceCell<Client>,
}

#[derive(Deserialize)]
pub struct Review {
    status: Status,
    /// By the API server's clock. A sick node's own may be wrong, and it must still answer.
    #[serde(skip)]
    at: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    authenticated: bool,
    user: User,
    audiences: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
}

impl Reviewer {
    pub fn new(options: NodeOptions) -> Self {
        Self { options, client: OnceCell::new() }
    }

    pub async fn review(&self, token: &Token) -> Result<Review> {
        let spec = json!({ "token": token.text, "audiences": [AUDIENCE] });
        let body = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": spec });
        let request = Request::post("/apis/authentication.k8s.io/v1/tokenreviews");
        let request = request.header(header::CONTENT_TYPE, "application/json").body(body.to_string().into_bytes())?;
        let (reply, at) = self.send(request).await?;
        // The reply repeats the token, and a parser's error may quote it.
        Ok(Review { at, ..serde_json::from_slice(&reply).ok().context("the API server's reply is no TokenReview")? })
    }

    pub async fn keys(&self) -> Result<Keys> {
        let (reply, date) = self.send(Request::get(keys::PATH).body(Vec::new())?).await?;
        Ok(Keys::parse(&reply, date, clock::now())?)
    }

    async fn send(&self, request: Request<Vec<u8>>) -> Result<(Vec<u8>, Timestamp)> {
        let connect = || apiserver::required_client(&self.options);
        let exchange = async {
            let response = self.client.get_or_try_init(connect).await?.send(request.map(Into::into)).await?;
            ensure!(response.status().is_success(), Rejected(response.status()));
            let date = response.headers().get(header::DATE);
            let date = date.and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
            Ok((response.into_body().collect_bytes().await?.into(), date.unwrap_or_else(Timestamp::now)))
        };
        timeout(DEADLINE, exchange).await.context("the API server does not answer")?
    }
}

impl Review {
    /// For how much longer the token is good, if it is the reader's.
    pub fn judge(&self, token: &Token, reader: &str) -> Result<Duration, Refusal> {
        // The API server itself allows a minute more: jwt.DefaultLeeway, in pkg/serviceaccount/claims.go.
        let left = Duration::try_from(token.expires.duration_since(self.at)).unwrap_or_default();
        if left.is_zero() {
            return Err(Refusal::new(Code::Unauthenticated, "the token has expired: ask for a new one"));
        }
        if !self.status.authenticated {
            return Err(Refusal::new(Code::Unauthenticated, "the API server does not accept the token"));
        }
        check_identity(&self.status.user.username, &self.status.audiences, reader)?;
        // The date is rounded down to a second.
        Ok(left.saturating_sub(Duration::from_secs(1)))
    }
}

pub fn check_identity(user: &str, audiences: &[String], reader: &str) -> Result<(), Refusal> {
    if !audiences.iter().any(|audience| audience == AUDIENCE) {
        return Err(Refusal::new(Code::Unauthenticated, format!("the token is not for the audience {AUDIENCE}")));
    }
    if user != reader {
        return Err(Refusal::new(Code::Forbidden, "the token is not of the service account that --reader names"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_review_decides_and_not_what_the_token_claims() {
        let judge = |authenticated: bool, user: &str, audience: &str, second| {
            let (expires, at) = (Timestamp::from_second(600).unwrap(), Timestamp::from_second(second).unwrap());
            let (text, key_id, audiences) = (String::new(), String::new(), vec![AUDIENCE.to_owned()]);
            let token = Token { text, key_id, user: "reader".into(), audiences, expires, lifetime: Duration::ZERO };
            let status =
                Status { authenticated, user: User { username: user.into() }, audiences: vec![audience.into()] };
            Review { status, at }.judge(&token, "reader").map(|left| left.as_secs()).map_err(|refusal| refusal.code)
        };
        assert_eq!(judge(true, "reader", AUDIENCE, 590), Ok(9));
        assert_eq!(judge(true, "reader", AUDIENCE, 600), Err(Code::Unauthenticated));
        assert_eq!(judge(false, "reader", AUDIENCE, 0), Err(Code::Unauthenticated));
        assert_eq!(judge(true, "reader", "https://kubernetes.default.svc", 0), Err(Code::Unauthenticated));
        assert_eq!(judge(true, "other", AUDIENCE, 0), Err(Code::Forbidden));
    }
}
