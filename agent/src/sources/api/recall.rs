//! Reads a finished pod that was set aside, when someone asks about it by its whole name.

use std::cell::RefCell;

use anyhow::Result;
use plegwatch_engine::{ApiEvent, Event};
use tokio::sync::mpsc;

use super::{
    Api,
    view::{ANY_VERSION, View},
};
use crate::{sources::feed::Feed, state::Recall};

/// Pods of one name, each in its own namespace.
const MAX_NAMESAKES: usize = 16;

/// Never returns. A read that fails leaves the pod unknown, and the watch finds out if the server has gone.
pub async fn serve(feed: &Feed, api: &Api, view: &RefCell<View>, recalls: &mut mpsc::Receiver<Recall>) -> Result<()> {
    while let Some(Recall { namespace, name, found }) = recalls.recv().await {
        if found.is_closed() || !view.borrow().has_set_aside(&name) {
            continue;
        }
        let mut pods = Vec::new();
        let take = |pod: super::Pod| {
            let pod = pod.reduce();
            let is_meant = namespace.as_ref().is_none_or(|namespace| *namespace == pod.name.namespace);
            pods.extend((is_meant && pods.len() < MAX_NAMESAKES).then_some(pod));
            Ok(())
        };
        _ = api.list(ANY_VERSION, Some(&name), take).await;
        let mut events: Vec<_> = pods.into_iter().filter_map(|pod| view.borrow_mut().recall(pod)).collect();
        let last = events.last().and_then(|event| if let ApiEvent::Pod(pod) = event { Some(pod) } else { None });
        let last = last.map(|pod| pod.uid.clone());
        events.extend(view.borrow_mut().take_set_aside());
        for event in events {
            feed.send(Event::Api(event)).await;
        }
        _ = last.map(|uid| found.send(uid));
    }
    std::future::pending().await
}
