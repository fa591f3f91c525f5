//! Reads the kubeconfig as kubectl does.

use std::{env, fs, io::ErrorKind, net::IpAddr, path::PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use http::Uri;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use crate::connection::Connection;

pub async fn load(options: &Connection) -> Result<Config> {
    let mut config = match read(options)? {
        Some(file) => select(file, options).await?,
        None if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
            Config::incluster().context("there is no kubeconfig, and this pod's service account cannot be used")?
        }
        None => bail!("there is no kubeconfig: set KUBECONFIG, pass --kubeconfig, or write ~/.kube/config"),
    };
    let user = &mut config.auth_info;
    // The client would send the newline at the file's end too.
    if let Some(path) = user.token_file.take().filter(|_| user.token.is_none()) {
        let token = fs::read_to_string(&path).with_context(|| format!("cannot read the token file {path}"))?;
        user.token = Some(token.trim().into());
    }
    user.impersonate = options.as_user.clone().or(user.impersonate.take());
    user.impersonate_uid = options.as_uid.clone().or(user.impersonate_uid.take());
    if !options.as_group.is_empty() {
        user.impersonate_groups = Some(options.as_group.clone());
    }
    // The client's own retries would take a node that cannot be reached, which is a 503, for a busy server.
    config.default_retry = false;
    let name = concat!("kubectl-plegwatch/", env!("CARGO_PKG_VERSION"));
    config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(name)));
    Ok(config)
}

/// `None` if no file exists. Only `--kubeconfig` must name one that does.
pub fn read(options: &Connection) -> Result<Option<Kubeconfig>> {
    let named = options.kubeconfig.clone().filter(|path| !path.is_empty()).map(PathBuf::from);
    let paths: Vec<PathBuf> = match (&named, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => env::split_paths(&list).collect(),
        (None, None) => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let file = match Kubeconfig::read_from(&path) {
            Ok(file) => file,
            Err(KubeconfigError::ReadConfig(cause, _)) if cause.kind() == ErrorKind::NotFound && named.is_none() => {
                continue;
            }
            Err(KubeconfigError::ReadConfig(cause, _)) => bail!("cannot read {}: {cause}", path.display()),
            // The parser's error would quote the file, and so its token.
            Err(_) => bail!("{} is not a valid kubeconfig: `kubectl config view` says why", path.display()),
        };
        merged = Some(merged.unwrap_or_default().merge(file).with_context(|| path.display().to_string())?);
    }
    Ok(merged)
}

async fn select(file: Kubeconfig, options: &Connection) -> Result<Config> {
    let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
    let choice = KubeConfigOptions {
        context: given(&options.context).or(given(&file.current_context)),
        cluster: given(&options.cluster),
        user: given(&options.user),
    };
    let Some(context) = file.contexts.iter().find(|context| Some(&context.name) == choice.context.as_ref()) else {
        let names: Vec<_> = file.contexts.iter().map(|context| context.name.as_str()).collect();
        let problem = choice.context.map_or("no current context".into(), |name| format!("no context {name}"));
        bail!("the kubeconfig has {problem}: choose one with --context. It has: {}", names.join(", "));
    };
    // The client would go on as nobody.
    if let Some(user) = choice.user.as_ref().filter(|user| !file.auth_infos.iter().any(|known| known.name == **user)) {
        bail!("the kubeconfig has no user {user}: `kubectl config get-users` lists them");
    }
    let cluster = choice.cluster.as_ref().or(context.context.as_ref().map(|context| &context.cluster));
    let cluster = file.clusters.iter().find(|known| Some(&known.name) == cluster);
    let has_own_proxy = cluster.and_then(|known| given(&known.cluster.as_ref()?.proxy_url)).is_some();

    let loaded = Config::from_custom_kubeconfig(file, &choice).await;
    let mut config = loaded.map_err(|error| anyhow!("cannot use the kubeconfig: {error}"))?;
    if !has_own_proxy {
        config.proxy_url = config.proxy_url.and_then(|proxy| proxy_from_environment(proxy, &config.cluster_url));
    }
    Ok(config)
}

/// Go's rules for `HTTPS_PROXY`: it is for HTTPS alone, never for this machine, and its scheme may be left out.
/// <https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config.ProxyFunc>
fn proxy_from_environment(proxy: Uri, server: &Uri) -> Option<Uri> {
    let host = server.host()?.trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    if is_local || server.scheme_str() != Some("https") {
        return None;
    }
    if proxy.scheme().is_some() { Some(proxy) } else { format!("http://{proxy}").parse().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn https_proxy_applies_where_it_does_for_kubectl() {
        let applied = |proxy, server| {
            proxy_from_environment(Uri::from_static(proxy), &Uri::from_static(server)).map(|proxy| proxy.to_string())
        };
        for proxy in ["http://proxy.invalid:3128", "proxy.invalid:3128"] {
            assert_eq!(applied(proxy, "https://api.invalid").as_deref(), Some("http://proxy.invalid:3128/"));
        }
        for server in ["https://127.0.0.1:6443", "https://localhost", "https://[::1]:6443", "http://api.invalid"] {
            assert_eq!(applied("http://proxy.invalid:3128", server), None, "{server}");
        }
    }
}
