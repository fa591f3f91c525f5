//! Member offsets out of the kernel's BTF.
//!
//! BTF libraries build every one of the kernel's 100,000 types on the heap. This indexes the file in place.

use anyhow::{Context as _, Result, ensure};

const MAGIC: u16 = 0xeb9f;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const ENUM: u32 = 6;
/// Typedef, volatile, const, restrict and type tag: other names for a type.
const ALIASES: [u32; 5] = [8, 9, 10, 11, 18];
/// How deep anonymous members may nest. It also ends the loops of a damaged file.
const MAX_NESTING: u32 = 8;

pub struct Btf<'a> {
    types: &'a [u8],
    strings: &'a [u8],
    /// Where each type's record starts. IDs count from 1.
    starts: Vec<usize>,
    /// The named structs and enums, which are a tenth of the types.
    declared: Vec<Type<'a>>,
}

#[derive(Clone, Copy)]
struct Type<'a> {
    name: u32,
    kind: u32,
    has_bitfields: bool,
    size_or_target: u32,
    items: &'a [u8],
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(4 * index..)?.first_chunk()?))
}

impl<'a> Type<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let info = word(bytes, 1)?;
        let (kind, count) = (info >> 24 & 0x1f, (info & 0xffff) as usize);
        let item_bytes = match kind {
            1 | 14 | 17 => 4,
            3 => 12,
            STRUCT | UNION | 15 | 19 => 12 * count,
            ENUM | 13 => 8 * count,
            2 | 7..=12 | 16 | 18 => 0,
            _ => return None,
        };
        let items = bytes.get(12..12 + item_bytes)?;
        Some(Self {
            name: word(bytes, 0)?,
            kind,
            has_bitfields: info >> 31 == 1,
            size_or_target: word(bytes, 2)?,
            items,
        })
    }
}

impl<'a> Btf<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        ensure!(file.first_chunk() == Some(&MAGIC.to_ne_bytes()), "it is not BTF");
        let section = |index| {
            let body = file.get(word(file, 1)? as usize..)?;
            body.get(word(file, index)? as usize..)?.get(..word(file, index + 1)? as usize)
        };
        let (types, strings) = section(2).zip(section(4)).context("it is truncated")?;
        let (mut starts, mut declared) = (Vec::new(), Vec::new());
        let mut start = 0;
        while start < types.len() {
            let ty = Type::parse(&types[start..]).context("it holds a kind of type that is unknown here")?;
            if matches!(ty.kind, STRUCT | ENUM) && ty.name != 0 {
                declared.push(ty);
            }
            starts.push(start);
            start += 12 + ty.items.len();
        }
        Ok(Self { types, strings, starts, declared })
    }

    pub fn offset(&self, structure: &str, member: &str) -> Result<u64> {
        let found = self.named(STRUCT, structure).find_map(|ty| self.member_offset(ty, member, MAX_NESTING));
        found.with_context(|| format!("this kernel has no {structure}.{member}"))
    }

    pub fn size(&self, structure: &str) -> Result<u64> {
        let found = self.named(STRUCT, structure).next().with_context(|| format!("this kernel has no {structure}"))?;
        Ok(found.size_or_target.into())
    }

    pub fn enum_value(&self, enumeration: &str, name: &str) -> Result<u64> {
        let mut items = self.named(ENUM, enumeration).flat_map(|ty| ty.items.chunks(8));
        let item = items.find(|item| word(item, 0).is_some_and(|at| self.is_called(at, name)));
        item.and_then(|item| word(item, 1)).map(u64::from).with_context(|| format!("this kernel has no {name}"))
    }

    fn named(&self, kind: u32, name: &str) -> impl Iterator<Item = Type<'a>> {
        self.declared.iter().copied().filter(move |ty| ty.kind == kind && self.is_called(ty.name, name))
    }

    fn is_called(&self, at: u32, name: &str) -> bool {
        let rest = self.strings.get(at as usize..).and_then(|text| text.strip_prefix(name.as_bytes()));
        rest.is_some_and(|rest| rest.first() == Some(&0))
    }

    fn by_id(&self, id: u32) -> Option<Type<'a>> {
        Type::parse(&self.types[*self.starts.get((id as usize).checked_sub(1)?)?..])
    }

    fn member_offset(&self, ty: Type<'a>, name: &str, nesting: u32) -> Option<u64> {
        let nesting = nesting.checked_sub(1)?;
        if ALIASES.contains(&ty.kind) {
            return self.member_offset(self.by_id(ty.size_or_target)?, name, nesting);
        }
        let members = if matches!(ty.kind, STRUCT | UNION) { ty.items } else { &[] };
        members.chunks(12).find_map(|member| {
            let bits = word(member, 2)? & if ty.has_bitfields { 0x00ff_ffff } else { u32::MAX };
            let within = match word(member, 0)? {
                0 => self.member_offset(self.by_id(word(member, 1)?)?, name, nesting)?,
                at => self.is_called(at, name).then_some(0)?,
            };
            Some(u64::from(bits / 8) + within)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `struct outer { int first; const union { struct { int pad, inner; }; }; }` and `enum e { seven = 7 }`.
    fn sample() -> Vec<u8> {
        let strings = b"\0outer\0first\0inner\0pad\0e\0seven\0";
        let types: &[&[u32]] = &[
            &[0, 1 << 24, 4, 32],
            &[0, STRUCT << 24 | 2, 8, 19, 1, 0, 13, 1, 32],
            &[0, UNION << 24 | 1, 8, 0, 2, 0],
            &[0, 10 << 24, 3],
            &[1, STRUCT << 24 | 2, 16, 7, 1, 0, 0, 4, 64],
            &[23, ENUM << 24 | 1, 4, 25, 7],
        ];
        let types = types.concat();
        let [type_bytes, string_bytes] = [4 * types.len(), strings.len()].map(|len| u32::try_from(len).unwrap());
        let header = [u32::from(MAGIC) | 1 << 16, 24, 0, type_bytes, type_bytes, string_bytes];
        header.iter().chain(&types).flat_map(|word| word.to_ne_bytes()).chain(*strings).collect()
    }

    #[test]
    fn members_are_found_inside_anonymous_ones() {
        let file = sample();
        let btf = Btf::parse(&file).unwrap();
        assert_eq!(btf.offset("outer", "inner").unwrap(), 12);
        assert_eq!(btf.size("outer").unwrap(), 16);
        assert_eq!(btf.enum_value("e", "seven").unwrap(), 7);
        assert_eq!(btf.offset("outer", "inn").unwrap_err().to_string(), "this kernel has no outer.inn");
    }

    #[test]
    fn every_truncation_is_refused() {
        let file = sample();
        assert!((0..file.len()).all(|len| Btf::parse(&file[..len]).is_err()));
    }
}
