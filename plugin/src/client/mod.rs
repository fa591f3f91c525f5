//! The connection to the API server, by the route that kubectl would take and as the same user.
//!
//! kube's own client differs from client-go in its proxies, its certificates and its credential helpers, and has no
//! setting for any of them. So it is given a connection that is put together here.

mod credentials;
mod helper;
mod lookup;
mod p521;
mod proxy;
mod tls;
mod trust;
mod url;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow};
use futures_util::{
    FutureExt as _,
    future::{BoxFuture, Shared},
};
use http::{HeaderValue, header};
use hyper_util::{
    client::legacy::{
        self,
        connect::{
            Connect, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioTimer},
};
use jiff::Timestamp;
use kube::{Config, client::ConfigExt as _};
use tower::{BoxError, ServiceBuilder};

use self::{credentials::Credentials, lookup::Lookup, proxy::Proxy, tls::Tls};
use crate::kubeconfig::Access;

const OWN_NAME: &str = concat!("kubectl-plegwatch/", env!("CARGO_PKG_VERSION"));
/// It is shared among a name's addresses, so that one that is dead leaves time for the next.
const CONNECT_DEADLINE: Duration = Duration::from_secs(30);

/// Every request waits for the same login, so a helper runs once however many nodes are asked. So does one that fails.
type Login = Shared<BoxFuture<'static, Result<LoggedIn, String>>>;

pub struct Client {
    route: Arc<Route>,
    login: Mutex<Login>,
}

struct Route {
    access: Access,
    proxy: Option<Proxy>,
    lookup: Lookup,
}

#[derive(Clone)]
struct LoggedIn {
    client: kube::Client,
    until: Option<Timestamp>,
}

impl Client {
    /// Logs in, which may take a person minutes, so that no request's deadline runs meanwhile. It sends nothing.
    pub async fn new(access: Access) -> Result<Self> {
        let proxy = proxy::choose(&access.server, access.cluster.proxy_url.as_deref())?;
        let route = Arc::new(Route { access, proxy, lookup: Lookup::default() });
        let client = Self { login: Mutex::new(log_in(&route)), route };
        client.current().await?;
        Ok(client)
    }

    /// Logs in again once the credentials have expired.
    pub async fn current(&self) -> Result<kube::Client> {
        let login = {
            let mut login = self.login.lock().unwrap_or_else(PoisonError::into_inner);
            let until = login.peek().and_then(|outcome| outcome.as_ref().ok()?.until);
            if until.is_some_and(|until| until <= Timestamp::now()) {
                *login = log_in(&self.route);
            }
            login.clone()
        };
        Ok(login.await.map_err(|error| anyhow!(error))?.client)
    }

    /// The server and the proxy, without their passwords.
    pub fn describe(&self) -> String {
        let server = plegwatch_wire::without_credentials(&self.route.access.server.to_string());
        let proxy = self.route.proxy.as_ref().map(|proxy| format!(" through the proxy {}", proxy.url));
        server + &proxy.unwrap_or_default()
    }
}

fn log_in(route: &Arc<Route>) -> Login {
    let route = Arc::clone(route);
    let login = async move {
        let shared = Arc::clone(&route);
        let credentials = tokio::task::spawn_blocking(move || Credentials::of(&shared.access)).await?;
        let credentials = credentials.context("cannot use your credentials")?;
        // One that arrives expired shows that a clock is wrong, and the next would be no better.
        let until = credentials.expires.filter(|expires| *expires > Timestamp::now());
        anyhow::Ok(LoggedIn { client: route.connect(credentials)?, until })
    };
    login.map(|outcome| outcome.map_err(|error| format!("{error:#}"))).boxed().shared()
}

impl Route {
    fn connect(&self, credentials: Credentials) -> Result<kube::Client> {
        let Access { server, cluster, user, .. } = &self.access;
        let mut config = Config::new(server.clone());
        // Of these, the client reads only whom to impersonate.
        config.auth_info = user.clone();
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(OWN_NAME)));
        config.headers.extend(credentials.authorization.map(|value| (header::AUTHORIZATION, value)));

        let needs_tls = url::is_https(server) || self.proxy.as_ref().is_some_and(|proxy| url::is_https(&proxy.url));
        let tls = if needs_tls { Tls::new(cluster, credentials.certificate.as_ref())? } else { Tls::unused()? };
        let mut tcp = HttpConnector::new_with_resolver(self.lookup.clone());
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_DEADLINE));
        match self.proxy.clone() {
            None => over(tls.around(tcp), &config),
            Some(Proxy { url, login }) if url.scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) => {
                let socks = login.into_iter().fold(SocksV5::new(url, tcp), |it, to| it.with_auth(to.user, to.password));
                over(tls.around(socks), &config)
            }
            Some(Proxy { url, login }) => {
                let header = login.map(|login| login.basic()).transpose()?;
                over(tls.around(header.into_iter().fold(Tunnel::new(url, tls.around(tcp)), Tunnel::with_auth)), &config)
            }
        }
    }
}

/// It never retries: a node that cannot be reached is a 503, which would be taken for a busy server.
fn over(connector: impl Connect + Clone + Send + Sync + 'static, config: &Config) -> Result<kube::Client> {
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(config.extra_headers_layer().context("the name to impersonate cannot be sent")?)
        .map_err(BoxError::from)
        .service(legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector));
    Ok(kube::Client::new(service, &config.default_namespace))
}

/// Why a request got no answer, in the words that help most.
pub fn cause(error: kube::Error) -> String {
    let error = anyhow::Error::new(error);
    error.chain().find_map(tls::explain).unwrap_or_else(|| error.root_cause().to_string())
}
