//! What the real Helm renders from the chart. No cluster is needed.

mod access;
mod alerts;
mod neighbour;
mod panels;
mod release;
mod state;
mod upgrade;
