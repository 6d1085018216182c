//! Skips runs of bytes, sixteen at a time. `memchr` cannot search for a range, and the parts of a
//! URL are too short to repay a call to it.

use wide::u8x16;

/// A set of bytes, as inclusive ranges.
pub(crate) type Set<const N: usize> = [(u8, u8); N];

/// The set of just these bytes.
pub(crate) const fn any_of<const N: usize>(bytes: &[u8; N]) -> Set<N> {
    let (mut set, mut index) = ([(0, 0); N], 0);
    while index < N {
        set[index] = (bytes[index], bytes[index]);
        index += 1;
    }
    set
}

/// How many bytes come before the first that is in `set`.
#[inline(always)]
pub(crate) fn run_before<const N: usize>(bytes: &[u8], set: Set<N>) -> usize {
    run(bytes, set, false)
}

/// How many bytes come before the first that is not in `set`.
#[inline(always)]
pub(crate) fn run_of<const N: usize>(bytes: &[u8], set: Set<N>) -> usize {
    run(bytes, set, true)
}

// Inlining turns the set into constants.
#[inline(always)]
fn run<const N: usize>(bytes: &[u8], set: Set<N>, inside: bool) -> usize {
    let Some(last) = bytes.last_chunk::<16>() else {
        let is_in = |byte: u8| set.iter().any(|&(low, high)| (low..=high).contains(&byte));
        return bytes.iter().take_while(|&&byte| is_in(byte) == inside).count();
    };
    let flip = if inside { 0xffff } else { 0 };
    for (index, block) in bytes.as_chunks::<16>().0.iter().enumerate() {
        let ends = members(block, set) ^ flip;
        if ends != 0 {
            return index * 16 + ends.trailing_zeros() as usize;
        }
    }
    bytes.len() - 16 + ((members(last, set) ^ flip) | 1 << 16).trailing_zeros() as usize
}

/// A bit for each byte of `block` that is in `set`.
#[inline(always)]
fn members<const N: usize>(block: &[u8; 16], set: Set<N>) -> u32 {
    let (block, mut found) = (u8x16::from_array(*block), u8x16::splat(0));
    for (low, high) in set {
        found |= if low == high {
            block.simd_eq(u8x16::splat(low))
        } else {
            let offset = block - u8x16::splat(low);
            offset.min(u8x16::splat(high - low)).simd_eq(offset)
        };
    }
    found.to_bitmask()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_the_right_byte_wherever_that_lies_in_a_block() {
        for (length, at) in (0..50).flat_map(|length| (0..=length).map(move |at| (length, at))) {
            for (stop, ends) in [(0, true), (b'`', true), (b'a', false), (b'z', false), (b'{', true), (0xe1, true)] {
                let bytes: Vec<u8> = (0..length).map(|index| if index < at { b'm' } else { stop }).collect();
                assert_eq!(run_of(&bytes, [(b'a', b'z')]), if ends { at } else { length });
                assert_eq!(run_before(&bytes, any_of(&[b'/', stop])), at);
            }
        }
    }
}
