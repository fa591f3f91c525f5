//! The parts of a server's or a proxy's URL.

use anyhow::{Context as _, Result};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    pub fn in_url(url: &Uri) -> Option<Self> {
        let both = url.authority()?.as_str().rsplit_once('@')?.0;
        let (user, password) = both.split_once(':').unwrap_or((both, ""));
        let [user, password] = [user, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
        Some(Self { user, password })
    }

    pub fn basic(&self) -> Result<HeaderValue> {
        authorization("Basic", &STANDARD.encode(format!("{}:{}", self.user, self.password)))
    }
}

pub fn authorization(scheme: &str, secret: &str) -> Result<HeaderValue> {
    let value = HeaderValue::try_from(format!("{scheme} {}", secret.trim()));
    let mut value = value.ok().context("the token has a line break or a control character in it")?;
    value.set_sensitive(true);
    Ok(value)
}

pub fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

pub fn port(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(match url.scheme_str() {
        Some("https") => 443,
        Some("http") => 80,
        _ => 1080,
    })
}
