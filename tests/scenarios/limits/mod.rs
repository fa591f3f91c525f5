//! Every queue, table and request has a bound. These scenarios go past each, and expect the agent to go on.

mod overflow;
mod pod_list;
mod requests;
