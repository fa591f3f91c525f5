//! Asks many nodes, a bounded number at a time.

use futures_util::{StreamExt as _, stream};
use indicatif::{ProgressBar, ProgressStyle};

use super::Asker;
use crate::{
    cluster::nodes::Node,
    gap::{Coverage, Failure},
};

impl Asker {
    /// Hands each answer to `keep` as it arrives. Only what that keeps stays in memory.
    pub async fn survey<'a, T>(
        &self,
        nodes: &'a [Node],
        ask: impl AsyncFn(&'a Node) -> Result<T, Failure>,
        mut keep: impl FnMut(&'a Node, T, &mut Coverage),
    ) -> Coverage {
        let (left_out, nodes): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| node.is_left_out);
        // It draws only where standard error is a terminal.
        let is_worth_a_bar = self.shows_progress && nodes.len() > 1;
        let progress = if is_worth_a_bar { ProgressBar::new(nodes.len() as u64) } else { ProgressBar::hidden() };
        if let Ok(style) = ProgressStyle::with_template("Asking the agents {bar:30} {pos}/{len}") {
            progress.set_style(style);
        }
        progress.tick();
        let ask = &ask;
        let asking = stream::iter(nodes).map(|node| async move { (node, ask(node).await) });
        let mut replies = asking.buffer_unordered(self.options.parallel.into());
        let mut coverage = Coverage::default();
        coverage.left_out = left_out.into_iter().map(|node| node.name.clone()).collect();
        while let Some((node, reply)) = replies.next().await {
            coverage.asked += 1;
            match reply {
                Ok(answer) => {
                    coverage.answered += 1;
                    keep(node, answer, &mut coverage);
                }
                Err(failure) => coverage.add(node, failure),
            }
            progress.inc(1);
        }
        progress.finish_and_clear();
        coverage
    }
}
