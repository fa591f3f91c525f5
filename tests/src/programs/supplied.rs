//! Programs that no package has. Whoever runs the tests names each in a variable.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplied {
    /// With `pinns` beside it.
    Crio,
    Kubelet,
    /// For the arm64 guest.
    Arm64Kubelet,
}

impl Supplied {
    pub fn variable(self) -> &'static str {
        match self {
            Self::Crio => "PLEGWATCH_TEST_CRIO",
            Self::Kubelet => "PLEGWATCH_TEST_KUBELET",
            Self::Arm64Kubelet => "PLEGWATCH_TEST_ARM64_KUBELET",
        }
    }

    /// An empty variable counts as unset.
    pub fn is_given(self) -> bool {
        env::var_os(self.variable()).is_some_and(|value| !value.is_empty())
    }

    pub fn file(self) -> Result<PathBuf> {
        let variable = self.variable();
        let named = env::var_os(variable).filter(|_| self.is_given());
        let file = path::absolute(named.with_context(|| format!("this needs a binary: name it in {variable}"))?)?;
        ensure!(file.is_file(), "{variable} must name a binary, and {} is no file", file.display());
        let lacks_pinns = self == Self::Crio && !file.with_file_name("pinns").is_file();
        ensure!(!lacks_pinns, "CRI-O needs its pinns: put that beside {}", file.display());
        Ok(file)
    }
}
