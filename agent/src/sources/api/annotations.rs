//! A pod's annotations, which are measured as they are parsed. Only the kubelet's own are kept.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};

#[derive(Clone, Default)]
pub struct Annotations {
    pub config_hash: Option<String>,
    /// Ordinary pods can carry a copy of the hash. Only a mirror can be marked as one.
    pub is_mirror: bool,
    pub bytes: u64,
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Annotations {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("annotations")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<String, String>()? {
            self.bytes += (key.len() + value.len()) as u64;
            match key.as_str() {
                "kubernetes.io/config.hash" => self.config_hash = Some(value),
                "kubernetes.io/config.mirror" => self.is_mirror = true,
                _ => {}
            }
        }
        Ok(self)
    }
}
