//! The block that `go version -m` prints: the toolchain's version and the build's settings.

use crate::image::{Image, Slice, records};
use crate::{Address, Error};

const MAGIC: &[u8; 14] = b"\xff Go buildinf:";
const HEADER_BYTES: u64 = 32;
const FLAGS_OFFSET: u64 = 15;
/// Set from Go 1.18: the two strings follow the header.
const FLAG_INLINE_STRINGS: u8 = 2;
const MAX_VERSION_BYTES: u64 = 256;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// The `N` of Go 1.N.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GoRelease(pub(crate) u32);

impl GoRelease {
    const OLDEST: Self = Self(20);
    /// The runtime's structs change without a change to the table's magic number, so later ones cannot be guessed at.
    const NEWEST: Self = Self(27);

    /// Takes `go1.22.9`, `go1.26rc1`, `go1.21.3 X:boringcrypto` and `devel go1.24-abcdef`.
    fn supported(version: &str) -> Result<Self, Error> {
        let minor = version.split_once("go1.").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
        match minor.and_then(|digits| digits.parse().ok()).map(Self) {
            None => Err(Error::Malformed { what: "its Go version is unreadable" }),
            Some(release) if release < Self::OLDEST => Err(Error::GoTooOld { version: version.to_owned() }),
            Some(release) if release > Self::NEWEST => Err(Error::GoTooNew { version: version.to_owned() }),
            Some(release) => Ok(release),
        }
    }
}

pub(crate) struct BuildInfo {
    pub(crate) version: String,
    pub(crate) release: GoRelease,
    settings: Slice,
}

impl BuildInfo {
    pub(crate) fn find(image: &mut Image) -> Result<Self, Error> {
        for header in image.elf.variables().into_iter().flat_map(|range| records(range, 16, HEADER_BYTES)) {
            if &image.array(header)? == MAGIC {
                return Self::parse(image, header);
            }
        }
        Err(Error::NotGo)
    }

    fn parse(image: &mut Image, header: Address) -> Result<Self, Error> {
        if image.u8(header.plus(FLAGS_OFFSET))? & FLAG_INLINE_STRINGS == 0 {
            return Err(Error::GoTooOld { version: "a Go before 1.18".to_owned() });
        }
        let mut at = header.plus(HEADER_BYTES);
        let version_bytes = u64::from(image.varint(&mut at)?);
        let version = image.bytes(at, version_bytes.min(MAX_VERSION_BYTES))?.escape_ascii().to_string();
        let release = GoRelease::supported(&version)?;
        at = at.plus(version_bytes);
        let len = image.varint(&mut at)?.into();
        Ok(Self { version, release, settings: Slice { start: at, len } })
    }

    pub(crate) fn setting(&self, image: &mut Image, key: &str) -> Result<Option<String>, Error> {
        if self.settings.len == 0 {
            return Ok(None);
        }
        if self.settings.len > MAX_SETTINGS_BYTES {
            return Err(Error::Malformed { what: "its build settings are implausibly long" });
        }
        let settings = image.bytes(self.settings.start, self.settings.len)?;
        let prefix = format!("build\t{key}=");
        Ok(String::from_utf8_lossy(&settings).lines().find_map(|line| line.strip_prefix(&prefix)).map(unquote))
    }
}

/// Go quotes a value that holds white space or quotes. Numeric escapes are left as they are.
fn unquote(value: &str) -> String {
    let Some(quoted) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return value.to_owned();
    };
    let mut plain = String::new();
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            plain.push(character);
            continue;
        }
        match characters.next() {
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('t') => plain.push('\t'),
            Some(literal @ ('"' | '\\')) => plain.push(literal),
            other => plain.extend(['\\'].into_iter().chain(other)),
        }
    }
    plain
}
