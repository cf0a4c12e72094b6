//! Makes a copy of the Python extension module loadable by a process that has no Python.

const SECTION_DYNAMIC_SYMBOLS: usize = 11;
const SECTION_HEADER_SIZE: usize = 64;
const SYMBOL_SIZE: usize = 24;
const BINDING_WEAK: u8 = 2;

/// Marks the undefined symbols of Python's C API as weak, so that the loader resolves them to null. The simulator uses
/// none of them. Returns `None` unless `library` is a little-endian, 64-bit ELF file with a dynamic symbol table.
pub fn weaken_python_symbols(library: &mut [u8]) -> Option<()> {
    for offset in find_python_symbols(library)? {
        // The high half of `st_info` is the binding.
        let info = library.get_mut(offset + 4)?;
        *info = BINDING_WEAK << 4 | *info & 0xf;
    }
    Some(())
}

/// Returns the offset of each such symbol's entry.
fn find_python_symbols(library: &[u8]) -> Option<Vec<usize>> {
    library.starts_with(b"\x7fELF\x02\x01").then_some(())?;
    let read_field = |offset: usize, size: usize| {
        Some(
            library
                .get(offset..)?
                .get(..size)?
                .iter()
                .rev()
                .fold(0, |value, &byte| value << 8 | usize::from(byte)),
        )
    };
    let (e_shoff, e_shnum) = (read_field(0x28, 8)?, read_field(0x3c, 2)?);
    let get_header = |index| e_shoff + index * SECTION_HEADER_SIZE;
    let header =
        (0..e_shnum).map(get_header).find(|it| read_field(it + 4, 4) == Some(SECTION_DYNAMIC_SYMBOLS))?;
    let (sh_offset, sh_size, sh_link) =
        (read_field(header + 0x18, 8)?, read_field(header + 0x20, 8)?, read_field(header + 0x28, 4)?);
    let names = library.get(read_field(get_header(sh_link) + 0x18, 8)?..)?;
    let is_python_symbol = |&offset: &usize| {
        let (name, st_shndx) =
            (read_field(offset, 4).and_then(|st_name| names.get(st_name..)), read_field(offset + 6, 2));
        st_shndx == Some(0) && name.is_some_and(|name| name.starts_with(b"Py") || name.starts_with(b"_Py"))
    };
    Some((sh_offset..sh_offset + sh_size).step_by(SYMBOL_SIZE).filter(is_python_symbol).collect())
}
