//! What a service account's token says of itself. None of it is to be believed before a review.

use std::time::Duration;

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};

pub struct Token {
    /// A secret: it goes to the API server and nowhere else.
    pub text: String,
    pub key_id: String,
    pub user: String,
    pub audiences: Vec<String>,
    pub expires: Timestamp,
    /// From when it was issued.
    pub lifetime: Duration,
}

#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    kid: String,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    aud: Vec<String>,
    exp: i64,
    #[serde(default)]
    iat: i64,
}

impl Token {
    pub fn parse(text: &str) -> Option<Self> {
        let [header, claims, _] = text.split('.').collect::<Vec<_>>()[..] else { return None };
        let (Header { kid }, Claims { sub, aud, exp, iat }) = (json(header)?, json(claims)?);
        let expires = Timestamp::from_second(exp).ok()?;
        let lifetime = Duration::from_secs(exp.abs_diff(iat));
        Some(Self { text: text.to_owned(), key_id: kid, user: sub, audiences: aud, expires, lifetime })
    }

    /// What is signed, and the signature.
    pub fn signature(&self) -> Option<(&[u8], Vec<u8>)> {
        let (signed, signature) = self.text.rsplit_once('.')?;
        Some((signed.as_bytes(), bytes(signature)?))
    }
}

pub fn bytes(base64: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(base64).ok()
}

fn json<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&bytes(part)?).ok()
}
