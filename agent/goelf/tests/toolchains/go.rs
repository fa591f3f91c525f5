//! Go toolchains, run on the specimen.

use std::path::{Path, PathBuf};
use std::process::Command;

use goelf::Arch;
use testbed::programs;

pub const STAMPED_VERSION: &str = "v1.2.3-stamped";
/// The last release that ships `objdump` and `nm` compiled. Later ones spend a minute building them.
const RELEASE_WITH_TOOLS: &str = "1.24";

#[derive(Clone, Copy, Debug)]
pub struct Build {
    pub arch: Arch,
    pub is_pie: bool,
    pub linker: Linker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linker {
    Internal,
    External,
}

/// The folder of its programs.
pub struct Go(PathBuf);

impl Go {
    pub fn fetch(release: &str) -> Self {
        let go = Self(programs::go(release).unwrap());
        let version = run(go.command("go").arg("version"));
        assert!(version.contains(&format!(" go{release}.")), "{version}");
        go
    }

    /// The stripped program, and the same with its symbols.
    pub fn build_twins(&self, build: Build, folder: &Path) -> (PathBuf, PathBuf) {
        let (arch, c_compiler) = match build.arch {
            Arch::Amd64 => ("amd64", "x86_64-linux-gnu-gcc"),
            Arch::Arm64 => ("arm64", "aarch64-linux-gnu-gcc"),
        };
        let (link_mode, cgo) = if build.linker == Linker::External { ("external", "1") } else { ("internal", "0") };
        let link = |name: &str, strip: u8| {
            let mut go = self.command("go");
            go.envs([("GOARCH", arch), ("CC", c_compiler), ("CGO_ENABLED", cgo)]);
            go.args(["build", "-buildvcs=false", "-buildmode", if build.is_pie { "pie" } else { "exe" }]);
            // The program holds these flags. At one length in both twins, they move nothing.
            go.arg(format!("-ldflags=-s={strip} -w -linkmode={link_mode} -X main.version={STAMPED_VERSION}"));
            run(go.arg("-o").arg(folder.join(name)));
            folder.join(name)
        };
        (link("stripped", 1), link("twin", 0))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.0.join(program));
        command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/toolchains/specimen"));
        command.env_clear().envs([("PATH", "/usr/bin:/bin"), ("GOTOOLCHAIN", "local"), ("GOPROXY", "off")]);
        command.env("HOME", testbed::folders::cache().join("go"));
        command
    }
}

/// What `go tool ARGUMENTS PROGRAM` prints.
pub fn inspect(arguments: &[&str], program: &Path) -> String {
    run(Go::fetch(RELEASE_WITH_TOOLS).command("go").arg("tool").args(arguments).arg(program))
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
