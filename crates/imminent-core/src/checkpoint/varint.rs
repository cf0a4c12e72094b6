//! Unsigned LEB128 numbers. They are converted without a loop, since most times take five bytes or more.

const CONTINUATION_BITS: u64 = 0x8080_8080_8080_8080;
const MAX_LENGTH: usize = 10;

#[inline]
pub(super) fn write(value: u64, bytes: &mut Vec<u8>) {
    if value < 0x80 { bytes.push(value as u8) } else { write_long(value, bytes) }
}

fn write_long(value: u64, bytes: &mut Vec<u8>) {
    let (encoded, length) = encode(value);
    append(encoded, length, bytes);
}

/// Writes `prefix`, and then a value other than 0.
#[inline]
pub(super) fn write_prefixed(prefix: u8, value: u64, bytes: &mut Vec<u8>) {
    let (encoded, length) = encode(value);
    append(encoded << 8 | u128::from(prefix), length + 1, bytes);
}

/// A copy of fixed size needs no call.
#[inline]
fn append(encoded: u128, length: usize, bytes: &mut Vec<u8>) {
    let end = bytes.len() + length;
    bytes.extend_from_slice(&encoded.to_le_bytes());
    bytes.truncate(end);
}

/// Returns the bytes of a value other than 0 in little-endian order, and their number.
#[inline]
fn encode(value: u64) -> (u128, usize) {
    // This spreads the low 56 bits over eight bytes.
    let word = (value & 0x0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
    let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x0fff_c000_0fff_c000) << 2;
    let word = (word & 0x007f_007f_007f_007f) | (word & 0x3f80_3f80_3f80_3f80) << 1;
    if value >> 56 != 0 {
        // The highest bit is both the continuation bit of the ninth byte and the value of the tenth.
        let rest = value >> 56 | value >> 63 << 8;
        return (u128::from(word | CONTINUATION_BITS) | u128::from(rest) << 64, 9 + (value >> 63) as usize);
    }
    let unused_count = word.leading_zeros() as usize / 8;
    (u128::from(word | CONTINUATION_BITS >> (8 * unused_count) >> 8), 8 - unused_count)
}

/// Returns the number at the start of `bytes` and its length, unless it is incomplete or has more than ten bytes.
#[inline]
pub(super) fn read(bytes: &[u8]) -> Option<(u64, usize)> {
    match *bytes.first()? {
        byte @ ..0x80 => Some((byte.into(), 1)),
        _ => read_long(bytes),
    }
}

#[inline]
fn read_long(bytes: &[u8]) -> Option<(u64, usize)> {
    let Some((&word, &[ninth, tenth, ..])) = bytes.split_first_chunk() else { return read_bytewise(bytes) };
    let word = u64::from_le_bytes(word);
    let last_bits = !word & CONTINUATION_BITS;
    let word = word & (last_bits ^ last_bits.wrapping_sub(1));
    let word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
    let word = (word & 0x0fff_ffff) | (word & 0x0fff_ffff_0000_0000) >> 4;
    match (ninth, tenth) {
        _ if last_bits != 0 => Some((word, last_bits.trailing_zeros() as usize / 8 + 1)),
        (..0x80, _) => Some((word | u64::from(ninth) << 56, 9)),
        (_, ..0x80) => Some((word | u64::from(ninth & 0x7f) << 56 | u64::from(tenth) << 63, MAX_LENGTH)),
        _ => None,
    }
}

#[cold]
fn read_bytewise(bytes: &[u8]) -> Option<(u64, usize)> {
    let length = bytes.iter().take(MAX_LENGTH).position(|&byte| byte < 0x80)? + 1;
    Some((bytes[..length].iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)), length))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// postcard encodes a `u64` as LEB128.
    #[test]
    fn numbers_of_every_length_match_postcard() {
        let patterns = [u64::MAX, 1 << 63, 0xd6e8_feb8_6659_fd93];
        for value in
            patterns.into_iter().flat_map(|pattern| (0..64).map(move |shift| pattern >> shift)).chain([0])
        {
            let mut bytes = Vec::new();
            write(value, &mut bytes);
            assert_eq!(bytes, postcard::to_vec(&value).unwrap());
            assert_eq!(read(&bytes[..bytes.len() - 1]), None);
            for padding in [&[][..], &[0xff; 16]] {
                assert_eq!(read(&[&bytes, padding].concat()), Some((value, bytes.len())));
            }
        }
        assert_eq!(read(&[[0x80; 10], [0; 10]].concat()), None);
    }
}
