//! The public keys with which the API server signs tokens. A good signature earns a review while forged tokens have
//! used up the others, and stands in for one that the API server cannot give.

use std::time::Duration;

use jiff::Timestamp;
use plegwatch_engine::Instant;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::Deserialize;

use super::token::{Token, bytes};

/// Every service account may read it, by the default role `system:service-account-issuer-discovery`.
pub const PATH: &str = "/openid/v1/jwks";
/// A key may have been withdrawn since it was read.
const TRUSTED_FOR: Duration = Duration::from_secs(24 * 3600);
/// Only a review shows that an account has been deleted. So without one, a token must be as short as the plugin's.
const LONGEST_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Default, Deserialize)]
pub struct Keys {
    keys: Vec<Key>,
    /// When they were read, by the API server's clock and by the agent's. A sick node's date may be wrong.
    #[serde(skip)]
    read: (Timestamp, Instant),
}

/// A JSON Web Key, RFC 7518 section 6.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    kid: String,
    alg: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

impl Keys {
    pub fn parse(json: &[u8], date: Timestamp, now: Instant) -> serde_json::Result<Self> {
        Ok(Self { read: (date, now), ..serde_json::from_slice(json)? })
    }

    /// For how much longer the token is good, or why these keys cannot say.
    pub fn vouch_for(&self, token: &Token, now: Instant) -> Result<Duration, &'static str> {
        let (date, age) = (self.read.0, now - self.read.1);
        if self.keys.is_empty() || age > TRUSTED_FOR {
            return Err("it has not read the signing keys in the last day");
        }
        if !self.have_signed(token) {
            return Err("no key that it knows has signed the token");
        }
        // The date is rounded down to a second.
        let life = Duration::try_from(token.expires.duration_since(date)).unwrap_or_default();
        match life.saturating_sub(age + Duration::from_secs(1)) {
            Duration::ZERO => Err("the token has expired"),
            _ if token.lifetime > LONGEST_LIFETIME => Err("the token lasts over ten minutes"),
            left => Ok(left),
        }
    }

    pub fn have_signed(&self, token: &Token) -> bool {
        self.keys.iter().find(|key| key.kid == token.key_id).and_then(|key| key.verify(token)).is_some()
    }
}

impl Key {
    fn verify(&self, token: &Token) -> Option<()> {
        let (signed, signature) = token.signature()?;
        let curve = match self.alg.as_str() {
            "RS256" => {
                let key = RsaPublicKeyComponents { n: bytes(&self.n)?, e: bytes(&self.e)? };
                return key.verify(&signature::RSA_PKCS1_2048_8192_SHA256, signed, &signature).ok();
            }
            "ES256" => &signature::ECDSA_P256_SHA256_FIXED,
            "ES384" => &signature::ECDSA_P384_SHA384_FIXED,
            _ => return None,
        };
        let uncompressed_point = [vec![4], bytes(&self.x)?, bytes(&self.y)?].concat();
        UnparsedPublicKey::new(curve, uncompressed_point).verify(signed, &signature).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The test nodes sign with ES256, and most clusters with this. openssl made these, with a key that was not kept.
    #[test]
    fn an_rsa_signature_is_told_from_a_forgery() {
        let (keys, token) = include_str!("rsa_sample.txt").trim().split_once('\n').unwrap();
        let keys: Keys = serde_json::from_str(keys).unwrap();
        assert!(keys.have_signed(&Token::parse(token).unwrap()));
        let forged = format!("{}.{}", token.rsplit_once('.').unwrap().0, "A".repeat(342));
        assert!(!keys.have_signed(&Token::parse(&forged).unwrap()));
    }

    #[test]
    fn keys_vouch_only_for_a_short_token_by_the_servers_clock_and_only_for_a_day() {
        let (keys, token) = include_str!("rsa_sample.txt").trim().split_once('\n').unwrap();
        let vouch = |age: u64, left: u64| {
            let token = Token { lifetime: Duration::from_secs(left.max(600)), ..Token::parse(token).unwrap() };
            let (date, read) = (token.expires - Duration::from_secs(age + left), Instant::default());
            let keys = Keys::parse(keys.as_bytes(), date, read).unwrap();
            keys.vouch_for(&token, read + Duration::from_secs(age)).map(|left| left.as_secs())
        };
        assert_eq!([vouch(0, 600), vouch(86_000, 5)], [Ok(599), Ok(4)]);
        assert_eq!(vouch(3600, 0), Err("the token has expired"));
        assert_eq!(vouch(0, 3600), Err("the token lasts over ten minutes"));
        assert_eq!(vouch(87_000, 600), Err("it has not read the signing keys in the last day"));
    }
}
