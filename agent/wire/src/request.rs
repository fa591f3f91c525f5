//! What an agent can be asked, and the path that asks it.

use std::time::Duration;

use crate::{
    answers::Workload,
    filter::{Filter, Period, Since},
    pod_name::PodName,
    reply::{Code, Refusal},
};

const ROOT: &str = "/api/v1/";

/// The most that Kubernetes allows a name.
const MAX_VALUE_BYTES: usize = 253;

/// Each names the type of its answer. Without a `pod`, it is about the node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// [`crate::Status`]
    Status,
    /// [`crate::Findings`]. `all` adds the latest closed ones.
    Findings { all: bool },
    /// A list of [`crate::Match`]: the pods, present or past, that [`crate::fit`].
    Pods { namespace: Option<String>, like: String },
    /// [`crate::Explanation`]
    Explain { pod: Option<PodName> },
    /// A list of [`crate::Exit`], the oldest first. A `pod` overrides the `namespace`.
    Exits { namespace: Option<String>, pod: Option<PodName>, since: Option<Duration> },
    /// [`crate::ExitTally`]
    ExitTally(Filter),
    /// [`crate::StartTally`]
    StartTally(Filter),
    /// [`crate::Timeline`]
    Timeline { pod: Option<PodName>, since: Option<Duration> },
    /// See [`crate::Download`]. The `pods` are of one namespace. Without any, it is the whole node's.
    Bundle { pods: Vec<PodName>, since: Option<Duration> },
}

impl Request {
    /// How long the agent may take, to the last byte.
    pub fn deadline(&self) -> Duration {
        Duration::from_secs(if self.reads_history() { 120 } else { 10 })
    }

    pub fn reads_history(&self) -> bool {
        matches!(self, Self::Timeline { .. } | Self::Bundle { .. })
    }

    pub fn path(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let (name, namespace, pod, since) = match self {
            Self::Status => ("status", None, None, None),
            Self::Findings { all } => {
                query.extend_pairs(all.then_some(("all", "true")));
                ("findings", None, None, None)
            }
            Self::Pods { namespace, like } => {
                query.append_pair("like", like);
                ("pods", namespace.as_ref(), None, None)
            }
            Self::Explain { pod } => ("explain", None, pod.as_ref(), None),
            Self::Exits { namespace, pod, since } => ("exits", namespace.as_ref(), pod.as_ref(), *since),
            Self::ExitTally(filter) | Self::StartTally(filter) => {
                query.extend_pairs(parameters(filter));
                (if matches!(self, Self::ExitTally(_)) { "exit-tally" } else { "start-tally" }, None, None, None)
            }
            Self::Timeline { pod, since } => ("timeline", None, pod.as_ref(), *since),
            Self::Bundle { pods, since } => {
                query.extend_pairs(pods.iter().map(|pod| ("pod", &pod.name)));
                ("bundle", pods.first().map(|pod| &pod.namespace), None, *since)
            }
        };
        query.extend_pairs(pod.map(|pod| &pod.namespace).or(namespace).map(|namespace| ("namespace", namespace)));
        query.extend_pairs(pod.map(|pod| ("pod", &pod.name)));
        query.extend_pairs(since.map(|since| ("since_seconds", since.as_secs_f64().to_string())));
        let query = query.finish();
        format!("{ROOT}{name}{}{query}", if query.is_empty() { "" } else { "?" })
    }

    pub fn from_path(path: &str) -> Result<Self, Refusal> {
        let (route, query) = path.split_once('?').unwrap_or((path, ""));
        let query = Parameters(form_urlencoded::parse(query.as_bytes()).into_owned().collect());
        Ok(match route.strip_prefix(ROOT).unwrap_or_default() {
            "status" => Self::Status,
            "findings" => Self::Findings { all: query.parsed("all", "true or false")?.unwrap_or(false) },
            "pods" => Self::Pods { namespace: query.text("namespace")?, like: query.required("like")? },
            "explain" => Self::Explain { pod: query.pod()? },
            "exits" => Self::Exits { namespace: query.namespace_alone()?, pod: query.pod()?, since: query.since()? },
            "exit-tally" => Self::ExitTally(query.filter()?),
            "start-tally" => Self::StartTally(query.filter()?),
            "timeline" => Self::Timeline { pod: query.pod()?, since: query.since()? },
            "bundle" => Self::Bundle { pods: query.pods()?, since: query.since()? },
            _ => {
                let version = env!("CARGO_PKG_VERSION");
                let message = format!("the agent, plegwatch {version}, does not know {route:.80}: upgrade it");
                return Err(Refusal::new(Code::UnknownRequest, message));
            }
        })
    }
}

fn parameters(Filter { namespace, pod, workload, period }: &Filter) -> impl Iterator<Item = (&str, String)> {
    let since = period.since.map(|since| match since {
        Since::Ago(span) => ("since_seconds", span.as_secs_f64().to_string()),
        Since::Time(time) => ("since_time", time.to_string()),
    });
    let others = [
        ("namespace", namespace.clone()),
        ("pod", pod.clone()),
        ("workload_kind", workload.as_ref().map(|workload| workload.kind.clone())),
        ("workload", workload.as_ref().map(|workload| workload.name.clone())),
        ("until_time", period.until.map(|until| until.to_string())),
    ];
    others.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(since)
}

struct Parameters(Vec<(String, String)>);

impl Parameters {
    fn texts(&self, name: &str) -> Result<Vec<String>, Refusal> {
        let given = self.0.iter().filter(|(key, value)| key == name && !value.is_empty());
        let bounded = |value: &String| (value.len() <= MAX_VALUE_BYTES).then(|| value.clone());
        given.map(|(_, value)| bounded(value).ok_or_else(|| must_be(name, "no longer than a name can be"))).collect()
    }

    fn text(&self, name: &str) -> Result<Option<String>, Refusal> {
        Ok(self.texts(name)?.pop())
    }

    fn required(&self, name: &str) -> Result<String, Refusal> {
        self.text(name)?.ok_or_else(|| must_be(name, "given"))
    }

    fn parsed<T: std::str::FromStr>(&self, name: &str, form: &str) -> Result<Option<T>, Refusal> {
        self.text(name)?.map(|text| text.parse().map_err(|_| must_be(name, form))).transpose()
    }

    fn pods(&self) -> Result<Vec<PodName>, Refusal> {
        self.texts("pod")?
            .into_iter()
            .map(|name| Ok(PodName { namespace: self.required("namespace")?, name }))
            .collect()
    }

    fn pod(&self) -> Result<Option<PodName>, Refusal> {
        Ok(self.pods()?.pop())
    }

    fn namespace_alone(&self) -> Result<Option<String>, Refusal> {
        Ok(if self.pod()?.is_some() { None } else { self.text("namespace")? })
    }

    fn filter(&self) -> Result<Filter, Refusal> {
        let time = |name| self.parsed(name, "a time in RFC 3339");
        let since = time("since_time")?.map(Since::Time).or(self.since()?.map(Since::Ago));
        let with_kind = |name| Ok(Workload { kind: self.required("workload_kind")?, name, through: None });
        Ok(Filter {
            namespace: self.text("namespace")?,
            pod: self.pod()?.map(|pod| pod.name),
            workload: self.text("workload")?.map(with_kind).transpose()?,
            period: Period { since, until: time("until_time")? },
        })
    }

    fn since(&self) -> Result<Option<Duration>, Refusal> {
        let (name, form) = ("since_seconds", "a number, and not negative");
        let span = |seconds| Duration::try_from_secs_f64(seconds).map_err(|_| must_be(name, form));
        self.parsed(name, form)?.map(span).transpose()
    }
}

fn must_be(name: &str, form: &str) -> Refusal {
    Refusal::new(Code::BadRequest, format!("the parameter `{name}` must be {form}"))
}
