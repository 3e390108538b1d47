//! Counts the numbers in Parquet's mixture of runs and bit-packed groups without writing them out.

use std::ops::Range;

/// Adds to `counts[n]` how often `n` stands at the given positions. `None` if the data is damaged.
pub fn count(mut data: &[u8], width: usize, positions: Range<usize>, counts: &mut [u64]) -> Option<()> {
    let mut at = 0;
    while at < positions.end {
        let header = varint(&mut data).filter(|_| width <= 32)?;
        let packed = header & 1 == 1;
        let length = if packed { (header >> 1) * 8 } else { header >> 1 };
        let inside = positions.start.saturating_sub(at).min(length)..length.min(positions.end - at);
        if packed {
            // The last group may be cut short, but not within the values that are there.
            (data.len() * 8 >= inside.end * width).then_some(())?;
            count_packed(data, width, inside, counts)?;
            data = data.get(length / 8 * width..).unwrap_or_default();
        } else {
            let value = data
                .split_off(..width.div_ceil(8))?
                .iter()
                .rev()
                .fold(0, |value, byte| value << 8 | usize::from(*byte));
            *counts.get_mut(value)? += inside.len() as u64;
        }
        at += length;
    }
    Some(())
}

fn varint(data: &mut &[u8]) -> Option<usize> {
    let bytes = data.split_off(..=data.iter().take(5).position(|byte| *byte < 0x80)?)?;
    Some(bytes.iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)))
}

fn unpack(data: &[u8], width: usize, position: usize) -> usize {
    let (byte, shift) = (position * width / 8, position * width % 8);
    let word = data.iter().skip(byte).take(5).rev().fold(0_u64, |word, byte| word << 8 | u64::from(*byte));
    (word >> shift & ((1 << width) - 1)) as usize
}

fn count_packed(data: &[u8], width: usize, positions: Range<usize>, counts: &mut [u64]) -> Option<()> {
    // Whole groups of eight go the quick way, provided that a word can be read past their end.
    let readable_groups =
        if width == 1 { data.len() } else { data.len().saturating_sub(8).checked_div(width).unwrap_or(0) };
    let groups = positions.start.div_ceil(8)..(positions.end / 8).min(readable_groups);
    let edges = if groups.is_empty() {
        [positions, 0..0]
    } else {
        [positions.start..groups.start * 8, groups.end * 8..positions.end]
    };
    for position in edges.into_iter().flatten() {
        *counts.get_mut(unpack(data, width, position))? += 1;
    }
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                _ if groups.is_empty() => Some(()),
                1 => count_bits(&data[groups], counts),
                $($width => count_groups::<$width>(data, groups, counts),)*
                _ => None,
            }
        };
    }
    by_width!(2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32)
}

fn count_bits(bytes: &[u8], counts: &mut [u64]) -> Option<()> {
    let ones: u64 = bytes.iter().map(|byte| u64::from(byte.count_ones())).sum();
    *counts.first_mut()? += 8 * bytes.len() as u64 - ones;
    if ones > 0 {
        *counts.get_mut(1)? += ones;
    }
    Some(())
}

fn count_groups<const WIDTH: usize>(data: &[u8], groups: Range<usize>, counts: &mut [u64]) -> Option<()> {
    for group in groups {
        let bytes = &data[group * WIDTH..group * WIDTH + WIDTH + 8];
        for member in 0..8 {
            let word = u64::from_le_bytes(*bytes[member * WIDTH / 8..].first_chunk()?);
            *counts.get_mut((word >> (member * WIDTH % 8) & ((1 << WIDTH) - 1)) as usize)? += 1;
        }
    }
    Some(())
}
