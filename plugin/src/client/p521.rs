//! The curve P-521, which Go has and ring lacks. rustls's other provider has it, and takes minutes to compile.

use std::sync::{Arc, LazyLock};

use p521::{
    SecretKey,
    ecdsa::{
        self, Signature, VerifyingKey,
        signature::{Signer as _, hazmat::PrehashVerifier as _},
    },
};
use ring::digest::{self, SHA256, SHA384, SHA512};
use rustls::{
    SignatureAlgorithm, SignatureScheme,
    crypto::WebPkiSupportedAlgorithms,
    pki_types::{AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, alg_id},
    sign::{Signer, SigningKey},
};

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;
/// A handshake uses the first. A CA may sign with any: openssl's default is the last.
static CHECKS: [Algorithm; 3] = [
    &Check(&SHA512, alg_id::ECDSA_SHA512),
    &Check(&SHA384, alg_id::ECDSA_SHA384),
    &Check(&SHA256, alg_id::ECDSA_SHA256),
];

/// ring's, and these.
pub static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, and the other takes minutes to compile")]
    let of_ring = rustls::crypto::ring::default_provider().signature_verification_algorithms;
    WebPkiSupportedAlgorithms {
        all: [of_ring.all, &CHECKS].concat().leak(),
        mapping: [of_ring.mapping, &[(SCHEME, &CHECKS[..1])]].concat().leak(),
    }
});

/// `None` if it is another kind of key.
pub fn key(der: &PrivateKeyDer<'_>) -> Option<Arc<dyn SigningKey>> {
    Some(Arc::new(Key(SecretKey::from_der(der.secret_der()).ok()?.into())))
}

#[derive(Clone, Debug)]
struct Key(ecdsa::SigningKey);

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Signature =
            self.0.try_sign(message).map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}

#[derive(Debug)]
struct Check(&'static digest::Algorithm, AlgorithmIdentifier);

impl SignatureVerificationAlgorithm for Check {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let hash = digest::digest(self.0, message);
        let verify =
            || VerifyingKey::from_sec1_bytes(key)?.verify_prehash(hash.as_ref(), &Signature::from_der(signature)?);
        verify().map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}
