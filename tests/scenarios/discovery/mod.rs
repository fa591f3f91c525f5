//! Finding out what is what: a kubelet's file, the process that is the kubelet, and the socket that is its runtime.

mod binary;
mod distributions;
