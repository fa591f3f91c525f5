//! Compiles the two programs that the library runs. Cargo gives a library no way to depend on its own package's
//! binaries, and the workload must be static, since its image holds no C library.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for program in ["keeper", "workload"] {
        println!("cargo::rerun-if-changed={program}");
        let status = Command::new(env::var("RUSTC")?)
            .args(["--edition=2024", "-Ctarget-feature=+crt-static", "-Cstrip=symbols", "--crate-name", program])
            .arg(format!("{program}/main.rs"))
            .arg("-o")
            .arg(out.join(program))
            .status()?;
        if !status.success() {
            return Err(format!("cannot compile the {program}; it links statically, which needs libc6-dev").into());
        }
    }
    Ok(())
}
