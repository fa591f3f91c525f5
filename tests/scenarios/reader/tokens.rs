//! Tokens of the test node's own service accounts.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Map, Value};
use testbed::Node;

pub fn now() -> Result<u64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs())
}

pub fn token(node: &Node, account: &str, flags: &[&str]) -> Result<String> {
    Ok(node.kubectl(&[&["create", "token", account, "--duration=1h"], flags].concat())?.trim().to_owned())
}

/// The same claims, with a signature that is made up.
pub fn forged(token: &str, number: u64) -> String {
    let signed = token.rsplit_once('.').unwrap_or_default().0;
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(number.to_be_bytes().repeat(8)))
}

/// Signed anew with the key that the testbed gave the API server, which itself grants none for under ten minutes.
pub fn altered(node: &Node, token: &str, changes: Value) -> Result<String> {
    let parts: Vec<_> = token.split('.').collect();
    let mut claims: Map<_, _> = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(parts[1])?)?;
    claims.extend(changes.as_object().cloned().unwrap_or_default());
    let signed = format!("{}.{}", parts[0], URL_SAFE_NO_PAD.encode(Value::from(claims).to_string()));
    fs::write(node.folder().join("claims"), &signed)?;
    node.run(&["openssl", "dgst", "-sha256", "-sign", "service-account.key", "-out", "signature", "claims"])?;
    // openssl writes the two numbers in DER, and a token has them as 32 bytes each.
    let parsed = node.run(&["openssl", "asn1parse", "-inform", "DER", "-in", "signature"])?;
    let numbers = parsed.lines().filter(|line| line.contains("INTEGER")).filter_map(|line| line.rsplit(':').next());
    let digits: String = numbers.map(|number| format!("{:0>64}", number.trim())).collect();
    let bytes = (0..128).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(bytes.collect::<Option<Vec<_>>>().context(parsed.clone())?)))
}
