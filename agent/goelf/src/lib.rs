//! Functions, return sites and struct layouts out of a stripped Go binary, and the stacks of its goroutines.
//!
//! Everything comes from the tables that the Go runtime itself needs, so it survives stripping, and section headers
//! are never read. A probe at a wrong offset corrupts the probed process, so what cannot be proven is refused.

mod address;
mod build_info;
mod constants;
mod elf;
mod error;
mod file;
mod functions;
mod goroutines;
mod image;
mod memory;
mod module;
mod sites;
mod stack_depth;
#[cfg(test)]
mod tests;
mod types;
mod variables;

use std::collections::HashMap;
use std::fs::File;

pub use address::{Address, FileOffset};
pub use elf::Arch;
pub use error::{Error, Unproven};
pub use functions::Function;
pub use goroutines::{FunctionTable, Goroutine, GoroutineLayout, Location, NoStack, StackReader, Trace};
pub use memory::Memory;
pub use sites::ProbeSites;
pub use types::{Field, Method, StructLayout};

use build_info::BuildInfo;
use image::Image;
use module::Module;
use types::TypeIndex;

/// An executable built by Go 1.20 to 1.27 for amd64 or arm64.
pub struct GoBinary {
    image: Image,
    build_info: BuildInfo,
    module: Module,
    /// Built on first use: a caller that only asks "is this the program?" never pays for it.
    types: Option<TypeIndex>,
}

impl GoBinary {
    /// Finds the runtime's tables and proves that they describe this file's code.
    pub fn open(file: File) -> Result<Self, Error> {
        let mut image = Image::open(file)?;
        let build_info = BuildInfo::find(&mut image)?;
        let module = Module::find(&mut image, build_info.release)?;
        sites::prove_text_start(&mut image, &module)?;
        Ok(Self { image, build_info, module, types: None })
    }

    pub fn arch(&self) -> Arch {
        self.image.elf.arch
    }

    /// As the toolchain names itself, such as `go1.27.3`.
    pub fn go_version(&self) -> &str {
        &self.build_info.version
    }

    /// The ELF entry point. A process's `AT_ENTRY` minus this is its load bias.
    pub fn entry_point(&self) -> Address {
        self.image.elf.entry_point
    }

    /// Looks up functions by their full names, such as `net/http.(*Server).Serve`, whether vendored or not.
    ///
    /// Left out are names that are absent, names that several functions share (a body and its ABI wrapper), and
    /// assembly functions, whose arguments need not be in registers.
    pub fn functions(&mut self, names: &[&str]) -> Result<HashMap<String, Function>, Error> {
        functions::find(&mut self.image, &self.module, names)
    }

    /// Where probes see each call of `function` begin and end, exactly once.
    pub fn probe_sites(&mut self, function: &Function) -> Result<ProbeSites, Error> {
        sites::find(&mut self.image, &self.module, function)
    }

    /// The size and fields of the struct type `name` in the package with that import path, whether vendored or not.
    pub fn struct_layout(&mut self, package_path: &str, name: &str) -> Result<StructLayout, Error> {
        let (index, image) = self.type_index()?;
        index.struct_layout(image, package_path, name)
    }

    /// The descriptor of the pointer to that struct type. An empty interface that holds such a pointer starts with it.
    pub fn struct_pointer_type(&mut self, package_path: &str, name: &str) -> Result<Address, Error> {
        let (index, image) = self.type_index()?;
        index.struct_pointer(image, package_path, name)
    }

    /// The methods of the interface type `name` in the package with that import path, whether vendored or not.
    pub fn interface_methods(&mut self, package_path: &str, name: &str) -> Result<Vec<Method>, Error> {
        let (index, image) = self.type_index()?;
        index.interface_methods(image, package_path, name)
    }

    /// Every place among the string constants where one of `texts` stands, with its index, in the order of addresses.
    pub fn find_constants(&mut self, texts: &[&str]) -> Result<Vec<(Address, usize)>, Error> {
        constants::find(&mut self.image, &self.module, texts)
    }

    /// Frees the megabyte or two that speed up look-ups. They come back as they are needed.
    pub fn empty_caches(&mut self) {
        self.types = None;
        self.image.empty_cache();
    }

    /// The `-ldflags` of the build. Go records none under `-trimpath`; see [`Self::linker_strings`].
    pub fn linker_flags(&mut self) -> Result<Option<String>, Error> {
        self.build_info.setting(&mut self.image, "-ldflags")
    }

    /// The values given to variables with `-ldflags=-X`, which is how most programs carry their version.
    ///
    /// Stripping removes the variables' names, and a few other strings may be among the values: pick by form.
    pub fn linker_strings(&mut self) -> Result<Vec<String>, Error> {
        variables::linker_strings(&mut self.image, &self.module)
    }

    fn type_index(&mut self) -> Result<(&TypeIndex, &mut Image), Error> {
        let index = match self.types.take() {
            Some(index) => index,
            None => TypeIndex::build(&mut self.image, &self.module)?,
        };
        Ok((self.types.insert(index), &mut self.image))
    }
}

impl FunctionTable for GoBinary {
    fn locate(&mut self, instruction: Address) -> Option<Location> {
        let function = functions::containing(&mut self.image, &self.module, instruction).ok()??;
        let spans = stack_depth::read(&mut self.image, &function).ok()??;
        let span = spans.iter().find(|span| span.addresses.contains(&instruction))?;
        Some(Location { function: function.name.into(), depth_bytes: span.depth_bytes.try_into().ok()? })
    }
}

/// Builds in GOPATH mode put the vendoring package's path before an import path.
fn without_vendor_prefix(path: &str) -> &str {
    path.split_once("/vendor/").map_or(path, |(_, import_path)| import_path)
}
