//! Reads and writes the ZIP archive that an FMU is.

use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter, ZipFileHeaderRecord, ZipSliceArchive};

const MAX_ENTRIES: usize = 100_000;
/// The limit on the size of an archive, and on the total size of its entries.
pub const MAX_BYTES: u64 = 4 << 30;
/// The Unix time of every written entry, so that archives are reproducible. It is the start of 2000.
const TIMESTAMP: i64 = 946_684_800;

pub type Archive = ZipSliceArchive<Vec<u8>>;

/// A file or a directory in an archive.
pub struct Entry<'a> {
    /// A relative path without `..`.
    pub path: PathBuf,
    pub header: ZipFileHeaderRecord<'a>,
    archive: &'a Archive,
}

pub fn parse_archive(bytes: Vec<u8>) -> Result<Archive, String> {
    ZipArchive::from_slice(bytes).map_err(describe_error)
}

/// Returns the entries, if their paths, their number and their declared sizes are valid.
pub fn list_entries(archive: &Archive) -> Result<Vec<Entry<'_>>, String> {
    let (mut headers, mut entries, mut total_bytes) = (archive.entries(), Vec::new(), 0_u64);
    while let Some(header) = headers.next_entry().map_err(describe_error)? {
        if entries.len() == MAX_ENTRIES {
            return Err(format!("it has more than {MAX_ENTRIES} entries, which is the limit"));
        }
        let name = String::from_utf8_lossy(header.file_path().as_bytes());
        let path = convert_path(&name)
            .ok_or_else(|| format!("its entry {name:?} has a path outside the archive"))?;
        total_bytes = total_bytes.saturating_add(header.uncompressed_size_hint());
        entries.push(Entry { path, header, archive });
    }
    if total_bytes > MAX_BYTES {
        return Err(format!("it extracts to {total_bytes} bytes, and the limit is {MAX_BYTES}"));
    }
    Ok(entries)
}

/// Returns `None` if `name` is absolute on any platform, or has a `..`. Some tools separate with backslashes.
fn convert_path(name: &str) -> Option<PathBuf> {
    let (name, has_drive) = (name.replace('\\', "/"), name.get(1..2) == Some(":"));
    let components = Path::new(&name).components().filter(|component| *component != Component::CurDir);
    components.map(|it| (matches!(it, Component::Normal(_)) && !has_drive).then_some(it)).collect()
}

fn describe_error(error: rawzip::Error) -> String {
    format!("it is not a valid ZIP archive ({error})")
}

impl Entry<'_> {
    /// Decompresses the entry. It fails at a wrong checksum, and as soon as the content exceeds its declared size.
    pub fn copy_to(&self, writer: &mut dyn Write) -> io::Result<()> {
        let entry = self.archive.get_entry(self.header.wayfinder()).map_err(io::Error::other)?;
        let reader: Box<dyn Read> = match self.header.compression_method() {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            method => {
                return Err(io::Error::other(format!("FMI does not allow its compression method {method}")));
            }
        };
        let size = self.header.uncompressed_size_hint();
        if io::copy(&mut entry.verifying_reader(reader).take(size + 1), writer)? != size {
            return Err(io::Error::other(format!("its length differs from the declared {size} bytes")));
        }
        Ok(())
    }
}

/// Returns an archive of files, each given by its path, its Unix permissions and its content.
pub fn write_archive<'a>(
    files: impl Iterator<Item = (String, u32, &'a [u8])>,
) -> Result<Vec<u8>, rawzip::Error> {
    let timestamp = rawzip::time::UtcDateTime::from_unix(TIMESTAMP);
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (path, permissions, bytes) in files {
        let builder = archive.new_file(path.as_str()).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, configuration) =
            builder.last_modified(timestamp).unix_permissions(permissions).start()?;
        // The simulator is most of the archive, and higher levels take several times as long.
        let mut writer = configuration.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(bytes)?;
        let (encoder, descriptor) = writer.finish()?;
        encoder.finish()?;
        entry.finish(descriptor)?;
    }
    archive.finish()
}
