//! The public keys with which the API server signs tokens. A good signature admits nobody: it only earns a review
//! while forged tokens have used up the others.

use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::Deserialize;

use super::token::{Token, bytes};

/// Every service account may read it, by the default role `system:service-account-issuer-discovery`.
pub const PATH: &str = "/openid/v1/jwks";

#[derive(Default, Deserialize)]
pub struct Keys {
    keys: Vec<Key>,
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
}
