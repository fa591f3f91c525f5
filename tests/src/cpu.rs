//! The two CPUs that the agent is built for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    Amd64,
    Arm64,
}

impl Cpu {
    pub const ALL: [Self; 2] = [Self::Amd64, Self::Arm64];
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::Amd64 };

    /// As images, Go and Debian name it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    /// As Rust, GCC and QEMU name it.
    pub const fn machine(self) -> &'static str {
        match self {
            Self::Amd64 => "x86_64",
            Self::Arm64 => "aarch64",
        }
    }
}
