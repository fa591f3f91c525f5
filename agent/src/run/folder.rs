//! The state folder as its one writer has it: locked, listed, and kept within its limit.

use std::{
    collections::BTreeSet,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::DirBuilderExt as _,
    path::Path,
};

use plegwatch_engine::snapshot::Inheritance;

use crate::{
    archive::{
        Archive, batches, notes, pasts,
        segment::{self, Part, Segment},
    },
    clock, disk,
};

#[derive(Default)]
pub struct Folder {
    /// The folder itself, so that the lock needs no write, and no file that could be removed.
    lock: Option<File>,
    last_number: u64,
}

impl Folder {
    /// Brings the archive's list of segments up to date, and returns those that were new to it and are damaged. The
    /// first time, it also leaves the inheritance there.
    pub fn open(&mut self, archive: &Archive) -> io::Result<Vec<u64>> {
        let path = &archive.folder;
        let is_first = archive.segments.lock().is_none();
        if !self.lock.as_ref().is_some_and(|lock| disk::is_at(lock, path)) {
            self.lock = None;
            archive.segments.lock().iter_mut().for_each(Vec::clear);
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            let lock = File::open(path)?;
            disk::lock(&lock)?;
            self.lock = Some(lock);
        }
        let mut numbers = BTreeSet::new();
        for entry in fs::read_dir(path)? {
            numbers.extend(entry?.file_name().to_str().and_then(segment::number_in));
        }
        self.last_number = numbers.last().map_or(self.last_number, |last| self.last_number.max(*last));

        let (mut segments, mut damaged, mut inheritance) = (Vec::new(), Vec::new(), None);
        for number in numbers.into_iter().rev() {
            let file = |part: Part| fs::symlink_metadata(part.path(path, number)).ok().filter(fs::Metadata::is_file);
            let sizes = Part::ALL.map(|part| file(part).map(|file| file.len()));
            if is_unbegun(path, number, sizes.map(Option::unwrap_or_default)) {
                // Without a file of this format, it is another's.
                _ = sizes.iter().any(Option::is_some).then(|| remove(archive, number));
                continue;
            }
            let mut segment = archive.update(number, |known| known.clone()).unwrap_or_else(|| {
                let segment = read(archive, number, &mut inheritance);
                damaged.extend(segment.is_damaged.then_some(number));
                segment
            });
            segment.sizes = sizes.map(Option::unwrap_or_default);
            segments.push(segment);
            archive.health.moved_on(clock::now());
        }
        segments.reverse();
        if is_first {
            // One that a kill has ended at its beginning may lack its snapshot, or what its own run had inherited.
            let newest = segments.iter().rfind(|segment| segment.period.is_some_and(|it| it.until != it.from));
            let pods = newest.and_then(|segment| pasts::read(&Part::History.path(path, segment.number)));
            *archive.inheritance.lock() = Some(Inheritance { pods, ..inheritance.unwrap_or_default() });
        }
        *archive.segments.lock() = Some(segments);
        Ok(damaged)
    }

    /// The size of its disk. Fails if that is full.
    pub fn capacity(&self) -> io::Result<u64> {
        disk::capacity(self.lock.as_ref().ok_or(ErrorKind::NotFound)?)
    }

    pub fn next_number(&self) -> u64 {
        self.last_number + 1
    }

    pub fn add(&mut self, archive: &Archive, segment: Segment) {
        self.last_number = segment.number;
        archive.segments.lock().get_or_insert_default().push(segment);
    }
}

/// A kill came before its index had a whole batch. The history is only begun after that, so beside one it is damage.
fn is_unbegun(folder: &Path, number: u64, [index, history]: [u64; 2]) -> bool {
    let first_batch = || batches::read(disk::private().read(true).open(Part::Index.path(folder, number))).next();
    history == 0 && (index == 0 || first_batch().is_none())
}

/// Each segment repeats the open findings, so those of the newest that can be read are inherited.
fn read(archive: &Archive, number: u64, inheritance: &mut Option<Inheritance>) -> Segment {
    let (mut segment, mut own) = (Segment::new(number), Inheritance::default());
    let kinds = [&["begin", "until"][..], &notes::NEWS].concat();
    let index = disk::private().read(true).open(Part::Index.path(&archive.folder, number));
    let outcome = notes::read(index, &kinds, "", |note| {
        segment.note(&note);
        note.pass_on(&mut own);
    });
    *inheritance = inheritance.take().or(segment.period.map(|_| own));
    segment.is_damaged = outcome.is_err() || segment.period.is_none();
    segment
}

/// Removes the segments that are least worth keeping, and never the newest.
pub fn trim(archive: &Archive, limit: u64) -> io::Result<()> {
    let mut size: u64 = archive.segments.lock().iter().flatten().map(Segment::size).sum();
    if size > limit {
        for segment in segment::by_worth(&archive.segments(), limit / 2).iter().skip(1).rev() {
            if size > limit {
                remove(archive, segment.number)?;
                size -= segment.size();
            }
        }
    }
    Ok(())
}

pub fn remove(archive: &Archive, number: u64) -> io::Result<()> {
    archive.segments.lock().iter_mut().for_each(|all| all.retain(|segment| segment.number != number));
    let paths = Part::ALL.map(|part| part.path(&archive.folder, number));
    paths.iter().filter(|path| path.is_file()).try_for_each(fs::remove_file)
}
