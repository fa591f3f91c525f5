//! Finds a declared type. The type links list only unnamed types, but `*T` is one for every declared `T`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::descriptor::{Descriptors, Kind};
use super::{Method, StructLayout, links};
use crate::image::Image;
use crate::module::Module;
use crate::{Address, Error, without_vendor_prefix};

pub(crate) struct TypeIndex {
    base: Address,
    /// Each pointer type, under a hash of its element's bare name: the names themselves would take megabytes.
    pointers: Vec<(u64, Address)>,
}

/// The descriptors of `T` and `*T`.
struct Declared {
    element: Address,
    pointer: Address,
}

impl TypeIndex {
    pub(crate) fn build(image: &mut Image, module: &Module) -> Result<Self, Error> {
        let base = module.types;
        let mut descriptors = Descriptors::new(image, base);
        let mut names = Vec::new();
        for descriptor in links::read(&mut descriptors, &module.type_links)? {
            if descriptors.is(descriptor, Kind::Pointer)? {
                names.push((descriptors.name_address(descriptor)?, descriptor));
            }
        }
        // Sorted, the names are read in one sweep of the file.
        names.sort_unstable();
        let pointers = names
            .into_iter()
            .map(|(name, pointer)| Ok((hash(bare_name(&Descriptors::new(image, base).name(name)?)), pointer)))
            .collect::<Result<_, Error>>()?;
        Ok(Self { base, pointers })
    }

    pub(crate) fn struct_layout(&self, image: &mut Image, package: &str, name: &str) -> Result<StructLayout, Error> {
        let mut descriptors = Descriptors::new(image, self.base);
        let found = self.find(&mut descriptors, Kind::Struct, package, name)?;
        descriptors.struct_layout(found.ok_or_else(|| not_found("struct", package, name))?.element)
    }

    pub(crate) fn struct_pointer(&self, image: &mut Image, package: &str, name: &str) -> Result<Address, Error> {
        let found = self.find(&mut Descriptors::new(image, self.base), Kind::Struct, package, name)?;
        Ok(found.ok_or_else(|| not_found("struct", package, name))?.pointer)
    }

    pub(crate) fn interface_methods(&self, image: &mut Image, package: &str, name: &str) -> Result<Vec<Method>, Error> {
        let mut descriptors = Descriptors::new(image, self.base);
        let found = self.find(&mut descriptors, Kind::Interface, package, name)?;
        descriptors.interface_methods(found.ok_or_else(|| not_found("interface", package, name))?.element)
    }

    fn find(
        &self,
        descriptors: &mut Descriptors<'_>,
        kind: Kind,
        package_path: &str,
        name: &str,
    ) -> Result<Option<Declared>, Error> {
        let wanted = hash(name);
        let mut found = None;
        for &(_, pointer) in self.pointers.iter().filter(|(hash, _)| *hash == wanted) {
            let element = descriptors.pointer_element(pointer)?;
            let pointer_name = descriptors.name_address(pointer)?;
            let is_match = descriptors.is(element, kind)?
                && bare_name(&descriptors.name(pointer_name)?) == name
                && descriptors.package_path(element)?.as_deref().map(without_vendor_prefix) == Some(package_path);
            // Types declared inside functions may share a name with each other, and with one outside.
            if is_match && found.replace(Declared { element, pointer }).is_some_and(|other| other.element != element) {
                return Err(Error::AmbiguousType { package_path: package_path.to_owned(), name: name.to_owned() });
            }
        }
        Ok(found)
    }
}

/// `Status` of `*container.Status`. A package's name need not be the end of its path, so it is no help.
fn bare_name(type_name: &str) -> &str {
    type_name.split_once('.').map_or(type_name, |(_, name)| name)
}

fn hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

fn not_found(kind: &'static str, package_path: &str, name: &str) -> Error {
    Error::TypeNotFound { kind, package_path: package_path.to_owned(), name: name.to_owned() }
}
