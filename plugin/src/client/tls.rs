//! TLS to the API server, with the kubeconfig's certificates.

use std::{fs, io, sync::Arc};

use anyhow::{Context as _, Result, bail, ensure};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use kube::config::Cluster;
use rustls::{
    CertificateError, ClientConfig, Error, InconsistentKeys, RootCertStore,
    client::danger::ServerCertVerifier,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject as _},
    sign::{CertifiedKey, SingleCertAndKey},
};

use super::{p521, trust::Trust};

/// A user's, in PEM.
pub struct Certificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct Tls {
    config: ClientConfig,
    server_name: Option<ServerName<'static>>,
}

impl Tls {
    pub fn new(cluster: &Cluster, certificate: Option<&Certificate>) -> Result<Self> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier(cluster)?);
        let config = match certificate {
            Some(own) => {
                builder.with_client_cert_resolver(Arc::new(own.load().context("cannot use your credentials")?))
            }
            None => builder.with_no_client_auth(),
        };
        let server_name = cluster.tls_server_name.clone().map(ServerName::try_from).transpose();
        Ok(Self { config, server_name: server_name.context("tls-server-name is no host's name")? })
    }

    /// For plain HTTP, which must work on a machine that has no CA.
    pub fn unused() -> Result<Self> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        Ok(Self {
            config: builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth(),
            server_name: None,
        })
    }

    /// It leaves a connection to an `http://` URL as it is.
    pub fn around<C>(&self, connector: C) -> HttpsConnector<C> {
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(self.config.clone()).https_or_http();
        if let Some(name) = self.server_name.clone() {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        builder.enable_http1().wrap_connector(connector)
    }
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, and the other takes minutes to compile")]
    let ring = rustls::crypto::ring::default_provider();
    Arc::new(CryptoProvider { signature_verification_algorithms: *p521::ALGORITHMS, ..ring })
}

fn verifier(cluster: &Cluster) -> Result<Arc<dyn ServerCertVerifier>> {
    let (data, path) = (cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref());
    Ok(match (pem("certificate-authority", data, path)?, cluster.insecure_skip_tls_verify == Some(true)) {
        (Some(_), true) => bail!("there is both a certificate-authority and insecure-skip-tls-verify: take one out"),
        (None, true) => Arc::new(Trust::Anyone),
        (Some(pem), false) => {
            let trust = Trust::in_these(CertificateDer::pem_slice_iter(&pem).flatten().collect());
            Arc::new(trust.context("the certificate-authority holds no certificate in PEM")?)
        }
        (None, false) => Arc::new(
            rustls_platform_verifier::Verifier::new(provider())
                .context("neither the kubeconfig nor this machine has a CA: pass --certificate-authority")?,
        ),
    })
}

impl Certificate {
    fn load(&self) -> Result<SingleCertAndKey> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&self.chain).flatten().collect();
        ensure!(!chain.is_empty(), "the client-certificate holds no certificate in PEM");
        let der = PrivateKeyDer::from_pem_slice(&self.key).ok();
        let der = der.context("the client-key holds no key in PEM, or one that needs a password")?;
        let key = provider().key_provider.load_private_key(der.clone_key()).ok().or_else(|| p521::key(&der));
        let key = key.context("the client-key is not RSA of 2048 to 4096 bits, P-256, P-384, P-521 or Ed25519")?;
        let certified = CertifiedKey::new(chain, key);
        // Any other error is for the server to judge. rustls cannot read X.509 version 1, which MicroK8s issues.
        let is_mismatch = certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into());
        ensure!(!is_mismatch, "the client-key is not that of the client-certificate");
        Ok(certified.into())
    }
}

/// What a setting holds in base64, or else in the file that it names.
pub fn pem(setting: &str, data: Option<&str>, path: Option<&str>) -> Result<Option<Vec<u8>>> {
    match (data, path) {
        (Some(data), _) => {
            STANDARD.decode(data).ok().with_context(|| format!("{setting}-data is not base64")).map(Some)
        }
        (None, Some(path)) => fs::read(path).with_context(|| format!("cannot read the {setting} {path}")).map(Some),
        (None, None) => Ok(None),
    }
}

/// `None` unless the error is about the server's certificate.
pub fn explain(mut error: &(dyn std::error::Error + 'static)) -> Option<String> {
    // An I/O error leaves what it wraps out of the chain of causes.
    while let Some(inner) = error.downcast_ref().and_then(io::Error::get_ref) {
        error = inner;
    }
    let Error::InvalidCertificate(fault) = error.downcast_ref()? else { return None };
    Some(match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "its certificate is signed by an unknown authority: check the kubeconfig's certificate-authority".into()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!("{fault}: use one of those names, or --tls-server-name")
        }
        _ => format!("its certificate is refused: {fault}"),
    })
}
