//! Reads `internal/abi.Type` and the records that follow it.

use super::{Field, Method, StructLayout};
use crate::image::Image;
use crate::{Address, Error};

/// Fields of a descriptor, in bytes.
mod offset {
    pub const SIZE: u64 = 0;
    pub const FLAGS: u64 = 20;
    pub const KIND: u64 = 23;
    pub const NAME: u64 = 40;
    pub const POINTER_ELEMENT: u64 = 48;
    pub const FUNCTION_PARAMETER_COUNT: u64 = 48;
    pub const FUNCTION_RESULT_COUNT: u64 = 50;
    pub const FUNCTION_END: u64 = 56;
    /// These two are the same for structs and interfaces.
    pub const MEMBERS: u64 = 56;
    pub const PACKAGE_PATH: u64 = 80;
}

const FLAG_UNCOMMON: u8 = 1;
/// `T` shares the name of `*T`, less its first byte.
const FLAG_EXTRA_STAR: u8 = 2;
const KIND_MASK: u8 = 0x1f;
const UNCOMMON_BYTES: u64 = 16;
const FIELD_BYTES: u64 = 24;
const METHOD_BYTES: u64 = 8;
const CONCRETE_METHOD_BYTES: u64 = 16;
const VARIADIC: u16 = 1 << 15;
/// What the names of one answer may take in all, so that a damaged count or length cannot exhaust memory.
const NAME_BUDGET_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Function = 19,
    Interface = 20,
    Pointer = 22,
    Struct = 25,
}

pub(super) struct Descriptors<'a> {
    image: &'a mut Image,
    /// What the 32-bit references to names and types count from.
    base: Address,
    name_budget_bytes: u64,
}

impl<'a> Descriptors<'a> {
    pub(super) fn new(image: &'a mut Image, base: Address) -> Self {
        Self { image, base, name_budget_bytes: NAME_BUDGET_BYTES }
    }

    pub(super) fn is(&mut self, descriptor: Address, kind: Kind) -> Result<bool, Error> {
        Ok(self.image.u8(descriptor.plus(offset::KIND))? & KIND_MASK == kind as u8)
    }

    /// With all that follows it, as of Go 1.27: `DescriptorSize` in
    /// <https://github.com/golang/go/blob/go1.27.3/src/internal/abi/type.go>
    pub(super) fn bytes(&mut self, descriptor: Address) -> Result<u64, Error> {
        const ARRAY: u8 = 17;
        const CHANNEL: u8 = 18;
        const FUNCTION: u8 = Kind::Function as u8;
        const INTERFACE: u8 = Kind::Interface as u8;
        const MAP: u8 = 21;
        const POINTER: u8 = Kind::Pointer as u8;
        const SLICE: u8 = 23;
        const STRUCT: u8 = Kind::Struct as u8;
        const LAST: u8 = 26;
        let member_count = descriptor.plus(offset::MEMBERS + 8);
        let (fixed, members) = match self.image.u8(descriptor.plus(offset::KIND))? {
            ARRAY => (72, 0),
            CHANNEL => (64, 0),
            FUNCTION => (offset::FUNCTION_END, 8 * self.signature_counts(descriptor)?.iter().sum::<u64>()),
            INTERFACE => (offset::PACKAGE_PATH, METHOD_BYTES * u64::from(self.image.u32(member_count)?)),
            MAP => (136, 0),
            POINTER | SLICE => (56, 0),
            STRUCT => (offset::PACKAGE_PATH, FIELD_BYTES * u64::from(self.image.u32(member_count)?)),
            1..=LAST => (48, 0),
            _ => return Err(Error::Malformed { what: "a type is of no known kind" }),
        };
        if !self.has_flag(descriptor, FLAG_UNCOMMON)? {
            return Ok(fixed + members);
        }
        let methods = u64::from(self.image.u16(descriptor.plus(fixed + 4))?);
        Ok(fixed + UNCOMMON_BYTES + members + methods * CONCRETE_METHOD_BYTES)
    }

    /// Of the parameters and the results.
    fn signature_counts(&mut self, function: Address) -> Result<[u64; 2], Error> {
        let parameters = self.image.u16(function.plus(offset::FUNCTION_PARAMETER_COUNT))?;
        let results = self.image.u16(function.plus(offset::FUNCTION_RESULT_COUNT))? & !VARIADIC;
        Ok([parameters.into(), results.into()])
    }

    pub(super) fn pointer_element(&mut self, pointer: Address) -> Result<Address, Error> {
        self.image.pointer(pointer.plus(offset::POINTER_ELEMENT))
    }

    pub(super) fn name_address(&mut self, descriptor: Address) -> Result<Address, Error> {
        self.reference(descriptor.plus(offset::NAME))
    }

    /// Of a struct or an interface. `None` if it was not declared in a package.
    pub(super) fn package_path(&mut self, descriptor: Address) -> Result<Option<String>, Error> {
        let field = descriptor.plus(offset::PACKAGE_PATH);
        if !self.has_flag(descriptor, FLAG_UNCOMMON)? || self.image.u32(field)? == 0 {
            return Ok(None);
        }
        let path = self.reference(field)?;
        self.name(path).map(Some)
    }

    pub(super) fn struct_layout(&mut self, descriptor: Address) -> Result<StructLayout, Error> {
        let size = self.image.u64(descriptor.plus(offset::SIZE))?;
        let records = self.image.slice(descriptor.plus(offset::MEMBERS), FIELD_BYTES)?;
        let mut fields = Vec::new();
        let mut used = 0;
        for index in 0..records.len {
            let field = self.field(records.start.element(index, FIELD_BYTES))?;
            used = (field.offset.checked_add(field.size))
                .filter(|end| used <= field.offset && *end <= size)
                .ok_or(Error::Malformed { what: "a struct's fields overlap or lie outside it" })?;
            fields.push(field);
        }
        Ok(StructLayout { size, fields })
    }

    fn field(&mut self, record: Address) -> Result<Field, Error> {
        let (name, descriptor) = (self.image.pointer(record)?, self.image.pointer(record.plus(8))?);
        Ok(Field {
            name: self.name(name)?,
            offset: self.image.u64(record.plus(16))?,
            size: self.image.u64(descriptor.plus(offset::SIZE))?,
            type_name: self.type_name(descriptor)?,
        })
    }

    pub(super) fn interface_methods(&mut self, descriptor: Address) -> Result<Vec<Method>, Error> {
        let records = self.image.slice(descriptor.plus(offset::MEMBERS), METHOD_BYTES)?;
        (0..records.len).map(|index| self.method(records.start.element(index, METHOD_BYTES))).collect()
    }

    fn method(&mut self, record: Address) -> Result<Method, Error> {
        let (name, signature) = (self.reference(record)?, self.reference(record.plus(4))?);
        if !self.is(signature, Kind::Function)? {
            return Err(Error::Malformed { what: "a method's type is not a function" });
        }
        let [parameter_count, result_count] = self.signature_counts(signature)?;
        let uncommon_bytes = if self.has_flag(signature, FLAG_UNCOMMON)? { UNCOMMON_BYTES } else { 0 };
        let parameters = signature.plus(offset::FUNCTION_END + uncommon_bytes);
        Ok(Method {
            name: self.name(name)?,
            parameters: self.type_names(parameters, parameter_count)?,
            results: self.type_names(parameters.element(parameter_count, 8), result_count)?,
        })
    }

    fn type_names(&mut self, pointers: Address, count: u64) -> Result<Vec<String>, Error> {
        (0..count)
            .map(|index| self.image.pointer(pointers.element(index, 8)).and_then(|it| self.type_name(it)))
            .collect()
    }

    fn type_name(&mut self, descriptor: Address) -> Result<String, Error> {
        let name = self.name_address(descriptor).and_then(|at| self.name(at))?;
        match name.strip_prefix('*') {
            Some(plain) if self.has_flag(descriptor, FLAG_EXTRA_STAR)? => Ok(plain.to_owned()),
            _ => Ok(name),
        }
    }

    /// A byte of flags, a length, and the text.
    pub(super) fn name(&mut self, at: Address) -> Result<String, Error> {
        let mut text = at.plus(1);
        let len = u64::from(self.image.varint(&mut text)?);
        self.name_budget_bytes = (self.name_budget_bytes.checked_sub(len + size_of::<Field>() as u64))
            .ok_or(Error::Malformed { what: "a type is implausibly large" })?;
        String::from_utf8(self.image.bytes(text, len)?).map_err(|_| Error::Malformed { what: "a name is not text" })
    }

    fn has_flag(&mut self, descriptor: Address, flag: u8) -> Result<bool, Error> {
        Ok(self.image.u8(descriptor.plus(offset::FLAGS))? & flag != 0)
    }

    pub(super) fn reference(&mut self, at: Address) -> Result<Address, Error> {
        Ok(self.base.plus(self.image.u32(at)?.into()))
    }
}
