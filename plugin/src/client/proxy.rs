//! Which proxy kubectl would use. No crate has Go's rules for `NO_PROXY`, whose dots and ports differ from curl's.
//! <https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config>

use std::{env, net::IpAddr};

use anyhow::{Context as _, Result};
use http::Uri;
use ipnet::IpNet;

use super::url::{self, Login};

#[derive(Clone)]
pub struct Proxy {
    /// With its port, and without the login.
    pub url: Uri,
    pub login: Option<Login>,
}

/// The kubeconfig's own `proxy-url` is used whatever the environment says.
pub fn choose(server: &Uri, own: Option<&str>) -> Result<Option<Proxy>> {
    let variable = |name: &str| {
        [name, &name.to_lowercase()].into_iter().find_map(|name| env::var(name).ok().filter(|it| !it.is_empty()))
    };
    let name = if url::is_https(server) { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let (source, address) = match (own, variable(name)) {
        (Some(own), _) => ("the kubeconfig's proxy-url", own.to_owned()),
        (None, Some(address)) if !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => (name, address),
        _ => return Ok(None),
    };
    let advice = || format!("{source} is no proxy's URL: write http://, https:// or socks5://, and then HOST:PORT");
    parse(address.trim()).with_context(advice).map(Some)
}

fn parse(address: &str) -> Option<Proxy> {
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
    let scheme = ["http", "https", "socks5", "socks5h"].into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
    let whole: Uri = format!("{scheme}://{rest}").parse().ok()?;
    let url = format!("{scheme}://{}:{}", whole.host()?, url::port(&whole)).parse().ok()?;
    Some(Proxy { url, login: Login::in_url(&whole) })
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let (address, port) = (host.parse::<IpAddr>().ok(), url::port(server).to_string());
    let covers = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        // The colons of a bare IPv6 address set off no port.
        let with_port = entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err());
        let (name, only_port) = with_port.unwrap_or((entry, ""));
        let fits = match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
            (Some(address), _) => name.trim_matches(['[', ']']).parse() == Ok(address),
            (None, Some(parent)) => host.ends_with(&format!(".{parent}")),
            (None, None) => !name.is_empty() && format!(".{host}").ends_with(&format!(".{name}")),
        };
        entry == "*" || fits && (only_port.is_empty() || only_port == port)
    };
    let is_local = host == "localhost" || address.is_some_and(|address| address.is_loopback());
    is_local || no_proxy.to_lowercase().split(',').map(str::trim).any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The scenarios compare the forms that a test node can have with kubectl's choice.
    #[test]
    fn ipv6_and_this_machine_are_exempt_as_for_kubectl() {
        for (server, no_proxy, expected) in [
            ("https://127.0.0.9:6443", "", true),
            ("https://localhost", "", true),
            ("https://[::1]:6443", "", true),
            ("https://[fd00::1]", "fd00:0::1", true),
            ("https://[fd00::1]", "fd00::/8", true),
            ("https://[fd00::1]", "[fd00::1]:443", true),
            ("https://[fd00::1]", "[fd00::1]:6443,fd00::2,10.0.0.0/8", false),
            ("https://api.invalid.", ",", false),
        ] {
            assert_eq!(is_exempt(&Uri::from_static(server), no_proxy), expected, "{server} {no_proxy}");
        }
    }

    #[test]
    fn a_proxy_has_its_schemes_port_and_keeps_its_login_out_of_its_url() {
        let proxy = parse("SOCKS5://me:p%40ss@proxy.invalid").unwrap();
        assert_eq!(proxy.url, "socks5://proxy.invalid:1080");
        assert_eq!(proxy.login.unwrap().password, "p@ss");
        assert!(parse("ftp://proxy.invalid").is_none());
    }
}
