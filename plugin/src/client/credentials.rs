//! Which of a user's credentials kubectl would send. The rules are those of `HTTPWrappersForConfig`, in
//! k8s.io/client-go/transport.

use std::fs;

use anyhow::{Context as _, Result, bail, ensure};
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{AuthInfo, AuthProviderConfig};
use secrecy::{ExposeSecret as _, SecretString};
use serde_json::Value;

use super::{
    helper,
    tls::{Certificate, pem},
    url::{self, Login},
};
use crate::kubeconfig::Access;

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<Certificate>,
    pub expires: Option<Timestamp>,
}

impl Credentials {
    /// It may run a helper, and so block for long.
    pub fn of(access: &Access) -> Result<Self> {
        // A user's credentials never go out in the clear. `kubectl proxy` adds its own.
        let mut credentials = if url::is_https(&access.server) { Self::of_user(access)? } else { Self::default() };
        if let Some(login) = Login::in_url(&access.server) {
            credentials.authorization = Some(login.basic()?);
        }
        Ok(credentials)
    }

    fn of_user(Access { cluster, user, .. }: &Access) -> Result<Self> {
        let bearer = |token: String| url::authorization("Bearer", &token);
        let password = || text(&user.password).unwrap_or_default();
        let login = user.username.clone().map(|user| Login { user, password: password() });
        let authorization = match (token(user)?, login, &user.auth_provider) {
            (Some(_), Some(_), _) => bail!("there is both a token and a username: take one out"),
            (Some(token), ..) => Some(bearer(token)?),
            (_, Some(login), _) => Some(login.basic()?),
            (.., Some(provider)) => Some(bearer(id_token(provider)?)?),
            _ => None,
        };
        let certificate = certificate(user)?;
        match user.exec.as_ref().filter(|_| authorization.is_none() && certificate.is_none()) {
            None => Ok(Self { authorization, certificate, expires: None }),
            Some(helper) => {
                let helper::Granted { token, certificate, expires } = helper::run(helper, cluster)?;
                Ok(Self { authorization: token.map(bearer).transpose()?, certificate, expires })
            }
        }
    }
}

/// The file's is the fresher, so the other only stands in for it.
fn token(user: &AuthInfo) -> Result<Option<String>> {
    let Some(path) = &user.token_file else { return Ok(text(&user.token)) };
    let read = || {
        let token = fs::read_to_string(path).with_context(|| format!("cannot read the token file {path}"))?;
        ensure!(!token.trim().is_empty(), "the token file {path} is empty");
        Ok(token)
    };
    read().or_else(|error| text(&user.token).ok_or(error)).map(Some)
}

/// Renewing it is left to kubectl, which also saves the new refresh token. The old one may be good only once.
fn id_token(provider: &AuthProviderConfig) -> Result<String> {
    ensure!(provider.name == "oidc", "kubectl has dropped the auth-provider {}: use its exec plugin", provider.name);
    let is_fresh = |token: &&String| expiry(token).is_none_or(|second| second > Timestamp::now().as_second());
    let token = provider.config.get("id-token").filter(is_fresh).cloned();
    token.context("the kubeconfig's OIDC token has expired: run `kubectl version`, which renews it")
}

fn expiry(web_token: &str) -> Option<i64> {
    let claims = URL_SAFE_NO_PAD.decode(web_token.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()
}

fn certificate(user: &AuthInfo) -> Result<Option<Certificate>> {
    let chain = pem("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
    let Some(chain) = chain else { return Ok(None) };
    let key = pem("client-key", text(&user.client_key_data).as_deref(), user.client_key.as_deref())?;
    Ok(Some(Certificate { chain, key: key.context("there is a client-certificate and no client-key")? }))
}

fn text(secret: &Option<SecretString>) -> Option<String> {
    secret.as_ref().map(|secret| secret.expose_secret().to_owned())
}
