//! Which API server to ask, and as whom, from the kubeconfig and the flags. The rules are those of
//! `DirectClientConfig`, in k8s.io/client-go/tools/clientcmd.

mod files;

use std::{collections::BTreeMap, env};

use anyhow::{Context as _, Result, bail, ensure};
use http::Uri;
use kube::{
    Config,
    config::{AuthInfo, Cluster},
};
use serde::{Deserialize, de::DeserializeOwned};

use self::files::{Entry, Merged};
use crate::connection::Connection;

pub struct Access {
    pub server: Uri,
    pub cluster: Cluster,
    pub user: AuthInfo,
    pub namespace: Option<String>,
}

#[derive(Default, Deserialize)]
struct Context {
    cluster: Option<String>,
    user: Option<String>,
    namespace: Option<String>,
}

pub fn contexts(flags: &Connection) -> Result<Vec<String>> {
    Ok(files::read(flags.kubeconfig.as_deref())?.unwrap_or_default().contexts.into_keys().collect())
}

pub fn load(flags: &Connection) -> Result<Access> {
    let file = files::read(flags.kubeconfig.as_deref())?;
    let (has_file, file) = (file.is_some(), file.unwrap_or_default());
    let context = context(&file, flags)?;
    let mut cluster: Cluster = choose(&file.clusters, "cluster", &flags.cluster, &context.cluster)?;
    let mut user: AuthInfo = choose(&file.users, "user", &flags.user, &context.user)?;

    let pod = Config::incluster();
    let pods_namespace =
        pod.as_ref().ok().map(|pod| given(&env::var("POD_NAMESPACE").ok()).unwrap_or(pod.default_namespace.clone()));
    if cluster.server.is_none() && given(&flags.server).is_none() {
        let pod = match (pod, &context.cluster) {
            (Ok(pod), _) => pod,
            (_, Some(name)) => bail!("the kubeconfig has no server for cluster {name}: choose another with --cluster"),
            _ if has_file => return Err(no_context(&file, "no current context")),
            (Err(error), _) if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                return Err(error).context("there is no kubeconfig, and this pod's service account cannot be used");
            }
            _ => bail!("there is no kubeconfig: set KUBECONFIG, pass --kubeconfig, or write ~/.kube/config"),
        };
        let certificate_authority = pod.root_cert_file.map(|path| path.display().to_string());
        cluster = Cluster { server: Some(pod.cluster_url.to_string()), certificate_authority, ..Cluster::default() };
        // The kubeconfig's user was meant for another server.
        user = if given(&flags.token).is_some() { AuthInfo::default() } else { pod.auth_info };
    }
    override_cluster(&mut cluster, flags);
    override_user(&mut user, flags);
    ensure!(
        user.impersonate.is_some() || !impersonates_more_than_a_name(&user),
        "a group, a UID or an extra field can be impersonated only with a user: add --as"
    );
    let server = url(cluster.server.as_deref().unwrap_or_default())?;
    Ok(Access { server, cluster, user, namespace: context.namespace.or(pods_namespace) })
}

/// None is needed where the flags say it all.
fn context(file: &Merged, flags: &Connection) -> Result<Context> {
    let Some(name) = given(&flags.context).or(file.current_context.clone()) else { return Ok(Context::default()) };
    let what = format!("context {name}");
    file.contexts.get(&name).ok_or_else(|| no_context(file, &format!("no {what}")))?.decode(&what)
}

fn no_context(file: &Merged, problem: &str) -> anyhow::Error {
    let names: Vec<_> = file.contexts.keys().map(String::as_str).collect();
    let names = if names.is_empty() { "none".into() } else { names.join(", ") };
    anyhow::anyhow!("the kubeconfig has {problem}: choose one with --context. It has: {names}")
}

/// What a flag names must exist. What the context names may be missing, and come from other flags.
fn choose<T: DeserializeOwned + Default>(
    entries: &BTreeMap<String, Entry>,
    kind: &str,
    flag: &Option<String>,
    of_context: &Option<String>,
) -> Result<T> {
    let name = given(flag).or(of_context.clone()).unwrap_or_default();
    match entries.get(&name) {
        Some(entry) => entry.decode(&format!("{kind} {name}")),
        None if given(flag).is_none() => Ok(T::default()),
        None => bail!("the kubeconfig has no {kind} {name}: `kubectl config get-{kind}s` lists them"),
    }
}

fn override_cluster(cluster: &mut Cluster, flags: &Connection) {
    // The file's name is for the file's server.
    if given(&flags.server).is_some() || given(&flags.tls_server_name).is_some() {
        cluster.tls_server_name = given(&flags.tls_server_name);
    }
    replace(&mut cluster.server, &flags.server);
    if flags.insecure_skip_tls_verify || given(&flags.certificate_authority).is_some() {
        cluster.insecure_skip_tls_verify = Some(flags.insecure_skip_tls_verify);
        cluster.certificate_authority = given(&flags.certificate_authority);
        cluster.certificate_authority_data = None;
    }
    if flags.disable_compression {
        cluster.disable_compression = Some(true);
    }
}

fn override_user(user: &mut AuthInfo, flags: &Connection) {
    replace(&mut user.token, &flags.token);
    replace(&mut user.username, &flags.username);
    replace(&mut user.password, &flags.password);
    replace(&mut user.impersonate, &flags.as_user);
    replace(&mut user.impersonate_uid, &flags.as_uid);
    if let Some(path) = given(&flags.client_certificate) {
        (user.client_certificate, user.client_certificate_data) = (Some(path), None);
    }
    if let Some(path) = given(&flags.client_key) {
        (user.client_key, user.client_key_data) = (Some(path), None);
    }
    if !flags.as_group.is_empty() {
        user.impersonate_groups = Some(flags.as_group.clone());
    }
    let mut extra = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in flags.as_user_extra.iter().cloned() {
        extra.entry(key).or_default().push(value);
    }
    user.impersonate_user_extra.get_or_insert_default().extend(extra);
}

fn impersonates_more_than_a_name(user: &AuthInfo) -> bool {
    user.impersonate_uid.is_some()
        || user.impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty())
        || user.impersonate_user_extra.as_ref().is_some_and(|extra| !extra.is_empty())
}

fn replace<T: From<String>>(setting: &mut Option<T>, flag: &Option<String>) {
    *setting = given(flag).map(T::from).or(setting.take());
}

/// A script passes an empty flag for a variable that is not set.
fn given(flag: &Option<String>) -> Option<String> {
    flag.clone().filter(|value| !value.is_empty())
}

/// kubectl takes a bare `HOST:PORT` for plain HTTP.
fn url(server: &str) -> Result<Uri> {
    let whole = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    let url = whole.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")));
    url.with_context(|| {
        format!("the server {} is no URL: write https://HOST:PORT", plegwatch_wire::without_credentials(&whole))
    })
}
